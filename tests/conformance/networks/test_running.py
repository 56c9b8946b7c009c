"""Planned networks on a device."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

from clref import OpenCL, Reference, assert_buffers_equal, strategies
from clref.networks import Network, PlannedNetwork, compare_network, run_network_case
from clref.opencl_backend.runtime.device import Device

ALEXNET = Path(__file__).parents[3] / "examples" / "alexnet.py"
RANDOM = np.random.default_rng(5)
IMAGES = RANDOM.standard_normal((2, 1, 5, 6, 6), np.float32)
WEIGHTS = RANDOM.standard_normal((3, 10, 3, 3), np.float32)


def inception(format):
    network = Network()
    x = network.input("x", f"f32:{format}:1x5x6x6")
    joined = network.concatenation(*(network.activation(x, function=name) for name in ("relu", "tanh")))
    mixed = network.convolution(joined, WEIGHTS, input_offset=-1, name="mixed")
    network.output(mixed)
    network.crop(mixed, offsets={"f": 1}, name="tail")
    network.pooling(mixed, size=2, output=f"f32:{format}:1x3x5x5:x=1+2,fill=-1", name="pooled")
    return network


@pytest.mark.parametrize("format", ["bfyx", "b_fs_yx_fsv16", "yxfb"])
def test_each_way_of_running_gives_the_same_bytes(format):
    network, engine = inception(format), OpenCL()
    planned = PlannedNetwork(network)
    runs = [planned.run({"x": image}) for image in IMAGES]
    for image, outputs in zip(IMAGES, runs, strict=True):
        expected = network.run(Reference(), {"x": image})
        tensors = [each.tensor(image, network.nodes["x"].layout) for each in (engine, Reference())]
        others = [network.run(engine, {"x": image}), *(planned.run({"x": each}) for each in tensors)]
        for got in (outputs, *others):
            assert list(got) == ["mixed", "tail", "pooled"]
            assert all(np.array_equal(got[name].raw(), expected[name].raw()) for name in expected)
    assert compare_network(network, {"x": IMAGES[0]}, save_to=None)


def test_a_run_reads_nothing_back_and_leaves_the_weights_alone(monkeypatch):
    planned = PlannedNetwork(inception("bfyx"), kernels={"mixed": "convolution_bfyx_padded"})
    planned.run({"x": IMAGES[0]})
    launched, launch = [], Device.launch

    def counted(self, kernel, *args):
        launched.append(kernel.function_name)
        return launch(self, kernel, *args)

    monkeypatch.setattr(Device, "launch", counted)
    monkeypatch.setattr(Device, "read", None)
    outputs = planned.run({"x": IMAGES[1]})
    assert planned.plan.setup
    assert sum(name.startswith("reorder") for name in launched) == len(outputs)


def test_garbage_around_an_input_tensor_does_not_reach_stored_padding():
    network = Network()
    x = network.input("x", "f32:bfyx:1x1x1x1:y=1,x=1")
    network.convolution(x, np.ones((1, 1, 3, 3), np.float32), input_offset=-1, name="c")
    planned = PlannedNetwork(network, kernels={"c": "convolution_bfyx_padded"})
    dirty = OpenCL().from_bytes(np.full(9, 2, np.float32), x.layout)
    assert planned.run({"x": dirty})["c"].numpy().item() == 2


@settings(max_examples=15)
@given(strategies.networks(format="b_fs_yx_fsv16", dtype="f16"))
def test_a_user_gets_what_the_comparison_saw(case):
    report = run_network_case(case)
    assert report.passed, report
    outputs = PlannedNetwork(case.network, kernels=case.kernels, specialised=False).run(case.inputs)
    for name, tensor in outputs.items():
        assert_buffers_equal(tensor.raw(), report.outputs[name], tensor.layout, lanes="untouched")


@pytest.mark.parametrize(
    "options", [["--small"], pytest.param([], marks=pytest.mark.slow)], ids=["small", "full"]
)
def test_alexnet(options, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["alexnet.py", *options])
    assert runpy.run_path(str(ALEXNET))["main"]() == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("bfyx: pass: 14 of 14 layers agree")
    assert lines[3].startswith("b_fs_yx_fsv16: pass: 14 of 14 layers agree")
    # The formats agree with each other too, on a result that is neither flat nor saturated.
    assert lines[1] == lines[4]
    assert 0.01 < float(lines[1].split()[-1]) < 0.99
