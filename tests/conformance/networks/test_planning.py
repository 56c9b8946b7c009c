"""Plans for a described device. Nothing here needs a real one."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings

from clref import Error, strategies
from clref.networks import Network, plan_network
from clref.opencl_backend.networks.plan import Action
from clref.opencl_backend.runtime.description import DeviceDescription

PADDED = "convolution_bfyx_padded"


def start(layout="f32:bfyx:1x4x6x6"):
    network = Network()
    return network, network.activation(network.input("x", layout), function="relu", name="a")


def convolve(network, source, name="c", window=3):
    weights = np.ones((2, source.layout.shape[1], window, window), np.float32)
    return network.convolution(source, weights, input_offset=-(window // 2), name=name)


def layout(plan, name):
    return str(plan.places[name].layout).split(":", 2)[2]


def steps(plan, action):
    return [step.output for step in plan.steps if step.action is action]


def test_the_producer_writes_the_padding_of_all_its_readers():
    network, a = start()
    convolve(network, a), convolve(network, a, "wide", 5)
    plan = plan_network(network, kernels={"c": PADDED, "wide": PADDED})
    assert layout(plan, "a") == "1x4x6x6:y=2,x=2"
    assert steps(plan, Action.REORDER) == []
    assert plan.buffers[plan.places["a"].buffer].prepared == plan.places["a"].layout


def test_an_input_is_copied_once_for_readers_that_want_the_same_padding():
    network = Network()
    x = network.input("x", "f32:bfyx:1x4x6x6")
    convolve(network, x), convolve(network, x, "d")
    plan = plan_network(network, kernels={"c": PADDED, "d": PADDED})
    assert steps(plan, Action.REORDER) == ["x'"]
    assert (layout(plan, "x"), layout(plan, "x'")) == ("1x4x6x6", "1x4x6x6:y=1,x=1")


@pytest.mark.parametrize(("stated", "copies"), [("y=1,x=3", []), ("y=1,x=1,fill=1", ["a'"]), ("y=1", ["a'"])])
def test_stated_padding_is_kept(stated, copies):
    network = Network()
    a = network.reorder(network.input("x", "f32:bfyx:1x4x6x6"), output=f"f32:bfyx:1x4x6x6:{stated}", name="a")
    convolve(network, a)
    plan = plan_network(network, kernels={"c": PADDED})
    assert (plan.places["a"].layout, steps(plan, Action.REORDER)) == (a.layout, copies)


def test_weights_are_reordered_once_however_many_layers_share_them():
    network, a = start()
    weights = network.constant(np.ones((4, 4, 1, 1), np.float32), name="w")
    network.convolution(network.convolution(a, weights, name="c"), weights, name="d")
    plan = plan_network(network, kernels={"c": PADDED, "d": PADDED})
    assert [str(step) for step in plan.setup] == ["w' = reorder_general(w)"]
    assert plan.places["w'"].layout.format.name == "os_iyx_osv16"


def test_an_input_is_reordered_to_the_format_of_a_kernel():
    network, a = start("f32:bfyx:8x8x1x1")
    network.fully_connected(a, np.ones((8, 8), np.float32), name="fc")
    plan = plan_network(network, kernels={"fc": "fb_io_b8_f8"})
    assert plan.places["a'"].layout.format.name == "fb"


@pytest.mark.parametrize("format", ["bfyx", "b_fs_yx_fsv16", "bf8_xy16"])
def test_nested_concatenations_share_one_buffer(format):
    network = Network()
    x = network.input("x", f"f32:{format}:1x5x2x2")
    a, b, c = (network.activation(x, function="abs", name=name) for name in "abc")
    network.concatenation(network.concatenation(a, b, name="inner"), c, name="outer")
    plan = plan_network(network)
    assert steps(plan, Action.IN_PLACE) == ["inner", "outer"]
    assert [layout(plan, name) for name in "abc"] == ["1x5x2x2:f=0+10", "1x5x2x2:f=5", "1x5x2x2:f=10+0"]
    assert len(plan.buffers) == 2


def test_parts_are_written_inside_the_padding_that_the_next_kernel_wants():
    network, a = start()
    parts = [network.activation(a, function="abs", name=name) for name in "pq"]
    convolve(network, network.concatenation(*parts, name="joined"))
    plan = plan_network(network, kernels={"c": PADDED})
    assert (layout(plan, "q"), steps(plan, Action.REORDER)) == ("1x4x6x6:f=4+0,y=1,x=1", [])


def test_a_part_that_cannot_lie_in_place_is_copied_into_its_box():
    network, a = start()
    network.concatenation(network.nodes["x"], a, name="joined")
    plan = plan_network(network)
    assert (steps(plan, Action.REORDER), plan.places["x'"].owner) == (["x'"], "joined")
    assert plan.places["a"].owner == "joined"


def test_a_neighbour_is_not_zero_padding():
    network, a = start()
    convolve(network, network.crop(a, offsets={"y": 1, "x": 1}, upper={"y": 1, "x": 1}, name="middle"))
    assert steps(plan_network(network, kernels={"c": "convolution_general"}), Action.IN_PLACE) == ["middle"]
    plan = plan_network(network, kernels={"c": PADDED})
    assert (steps(plan, Action.IN_PLACE), layout(plan, "middle")) == ([], "1x4x4x4:y=1,x=1")


@pytest.mark.parametrize(
    "grow",
    [
        lambda n, a: n.concatenation(a, a),
        lambda n, a: n.concatenation(a, n.activation(a, function="abs"), format="byxf"),
        lambda n, a: n.crop(a, sizes={"f": 1}, format="byxf"),
        lambda n, a: n.crop(a, sizes={"f": 1}, output="f32:bfyx:1x1x6x6:x=1"),
    ],
)
def test_what_cannot_be_in_place_runs_its_kernel(grow):
    network, a = start()
    grow(network, a)
    assert steps(plan_network(network), Action.IN_PLACE) == []


def test_a_kernel_that_takes_no_padding_stops_a_concatenation_in_place():
    network, a = start("f32:fb:8x8x1x1")
    parts = [network.fully_connected(a, np.ones((8, 8), np.float32), name=n, format="fb") for n in "pq"]
    network.concatenation(*parts, name="joined")
    plan = plan_network(network, kernels={"p": "fb_io_b8_f8", "q": "fully_connected_general"})
    assert (plan.places["p"].owner, plan.places["q"].owner) == ("p", "joined")


def test_a_forced_kernel_and_a_stand_in_are_not_planned_away():
    network, a = start()
    network.activation(network.crop(a, sizes={"f": 1}, name="cut"), function="abs", name="last")
    assert steps(plan_network(network), Action.IN_PLACE) == ["cut"]
    assert steps(plan_network(network, kernels={"cut": "crop_general"}), Action.IN_PLACE) == []
    plan = plan_network(network, stand_ins=["last"])
    assert (steps(plan, Action.STAND_IN), layout(plan, "cut")) == (["last"], "1x1x6x6")


def test_a_long_chain_needs_two_buffers_besides_its_input():
    network, node = start()
    for _ in range(20):
        node = network.activation(node, function="abs")
    assert len(plan_network(network).buffers) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernels": {"b": PADDED}}, "unknown layer 'b'"),
        ({"kernels": {"x": PADDED}}, "unknown layer 'x'"),
        ({"kernels": {"a": PADDED}}, "layer a: .* a kernel of convolution"),
        ({"kernels": {"c": "convolution_fsv16"}}, "layer c: the forced kernel .* not bfyx"),
        ({"deny": "lrn_generl"}, "unknown kernel"),
    ],
)
def test_bad_options_are_explained(options, message):
    network, a = start()
    convolve(network, a)
    with pytest.raises(Error, match=message):
        plan_network(network, **options)


@settings(max_examples=60)
@given(strategies.networks())
def test_a_plan_repeats_and_no_step_writes_a_buffer_that_it_reads(case):
    plan = case.plan(DeviceDescription())
    assert str(plan) == str(case.plan(DeviceDescription()))
    for step in (step for step in itertools.chain(plan.setup, plan.steps) if step.choice):
        assert plan.places[step.output].buffer not in [plan.places[n].buffer for n in step.inputs.values()]
        assert step.choice.problem.inputs == {role: plan.places[n].layout for role, n in step.inputs.items()}
    for place in plan.places.values():
        assert place.layout.size_bytes <= plan.buffers[place.buffer].size_bytes
