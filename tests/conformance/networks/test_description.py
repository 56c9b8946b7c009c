"""The graph as a description. Nothing here needs a device."""

import pickle

import numpy as np
import pytest

from clref import Error, Layout, Reference
from clref.networks import Network

IMAGE = "f32:bfyx:1x2x3x3"


@pytest.fixture
def network():
    network = Network()
    network.input("image", IMAGE)
    return network


def test_a_network_gives_the_known_answer():
    network = Network()
    row = network.input("row", "f32:bfyx:1x1x1x3")
    sums = network.convolution(row, np.ones((1, 1, 1, 3), np.float32), input_offset=(0, -1), format="yxfb")
    network.fully_connected(sums, [[1, 10, 100]], bias=[0.5], name="total")
    outputs = network.run(Reference(), {"row": np.float32([1, 2, 3]).reshape(1, 1, 1, 3)})
    assert {name: tensor.numpy().item() for name, tensor in outputs.items()} == {"total": 563.5}


def test_a_result_follows_its_input_unless_told_otherwise(network):
    blocked = network.reorder(network.nodes["image"], format="b_fs_yx_fsv16", dtype="f16")
    assert network.lrn(blocked, size=3).layout == Layout.parse("f16:b_fs_yx_fsv16:1x2x3x3")
    assert network.lrn(blocked, size=3, output="f16:byxf:1x2x3x3:x=1").layout.padding("x") == (1, 1)
    assert list(network.nodes) == ["image", "reorder", "lrn", "lrn_2"]


def test_the_outputs_are_the_unread_layers_and_the_marked_nodes(network):
    first = network.reorder(network.nodes["image"], name="first")
    network.reorder(first, name="left")
    network.reorder(first, name="right")
    assert network.outputs == ("left", "right")
    network.output(first)
    assert network.outputs == ("first", "left", "right")


def test_a_constant_is_a_copy(network):
    weights = np.ones((1, 2, 1, 1), np.float32)
    network.convolution(network.nodes["image"], weights, name="sum")
    weights[:] = 0
    result = network.run(Reference(), {"image": np.ones((1, 2, 3, 3), np.float32)})["sum"]
    assert (result.numpy() == 2).all()


def test_it_prints_and_pickles(network):
    network.convolution(network.nodes["image"], np.ones((4, 2, 1, 1), np.float32), name="c")
    assert repr(pickle.loads(pickle.dumps(network))).splitlines() == [
        "image = input: f32:bfyx:1x2x3x3",
        "c.weights = constant: f32:bfyx:4x2x1x1",
        "c = convolution(image, c.weights): f32:bfyx:1x4x3x3",
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda n, x: n.convolution(x, np.ones((1, 5, 1, 1), np.float32), name="c"),
            "layer c: .* 2 features",
        ),
        (lambda n, x: n.convolution(x), "needs a tensor for weights"),
        (lambda n, x: n.lrn(x, 3), "give its parameters by name"),
        (lambda n, x: n.lrn(x, sise=3), "the nearest is size"),
        (lambda n, x: n.reorder(x, name="image"), "already has a node named 'image'"),
        (lambda n, x: n.reorder(x, name="a\x1b[2J"), "printable"),
        (lambda n, x: n.reorder(x, format="bfxy2"), "unknown format"),
        (lambda n, x: n.reorder(x, format="bfyx", output=IMAGE), "only one of"),
        (lambda n, x: n.reorder(Network().input("image", IMAGE)), "no node of this network"),
        (lambda n, x: n.reorder("image"), "data type"),
        (lambda n, x: n.constant(np.ones(3, np.float32), IMAGE), "shape"),
        (lambda n, x: n.output("image"), "no node of this network"),
        (lambda n, x: n.run(Reference(), {}), "has no layer"),
    ],
)
def test_a_bad_call_is_explained_and_adds_nothing(network, call, message):
    with pytest.raises(Error, match=message):
        call(network, network.nodes["image"])
    assert list(network.nodes) == ["image"]


def test_an_unknown_op_suggests_the_nearest(network):
    with pytest.raises(AttributeError, match="convolution"):
        network.convolve  # noqa: B018


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "needs a value for its input image"),
        ({"imago": 0}, "the nearest is image"),
        ({"image": np.zeros((1, 2, 3, 3))}, "input image: the array is float64"),
        ({"image": Reference().tensor(np.zeros((1, 2, 3, 3), np.float32), "f32:yxfb:1x2x3x3")}, "reorder it"),
        (np.zeros(3), "as a dict"),
    ],
)
def test_bad_inputs_are_explained(network, inputs, message):
    network.reorder(network.nodes["image"])
    with pytest.raises(Error, match=message):
        network.run(Reference(), inputs)
