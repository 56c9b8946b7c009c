"""Generated kernels give the same bits on the emulator as on real runtimes, and raise no alarm."""

import os

import numpy as np
import pytest

from clref.layouts.system.worker import Worker
from clref.opencl_backend.runtime.connection import Connection
from clref.opencl_backend.runtime.discovery import find_device
from clref.opencl_backend.runtime.programs import build, find_entry
from clref.reference.emulator import operations
from clref.reference.emulator.program import translation_of
from tests.reference.emulator.programs import emulate
from tests.reference.emulator.random_kernels import generate

EXACT = ("-w", "-cl-fp32-correctly-rounded-divide-sqrt")
# Intel's optimiser rearranges sums of floats. Without its own, PoCL cannot link an id in a helper function.
OPTIONS = {"pocl": EXACT, "intel": (*EXACT, "-cl-opt-disable")}


@pytest.fixture(scope="module")
def worker():
    """A process of its own, since such kernels can crash a runtime, as they do PoCL's usual method."""
    with Worker() as started:
        yield started


def on_device(identity, options, kernel):
    """Runs in the worker. `open_device` would measure the device anew, since PoCL's method has changed."""
    os.environ["POCL_WORK_GROUP_METHOD"] = "cbs"
    device = Connection(identity)
    buffers = {key: device.allocate(each.nbytes, each) for key, each in kernel.values.items()}
    entry = find_entry(build(device.context, kernel.text, options), "k")
    device.launch(entry, list(buffers.values()), (kernel.size,), (kernel.local,))
    return {key: device.read(each).tobytes() for key, each in buffers.items()}


def disagreements(worker, name, seed):
    kernel = generate(seed, has_half=name == "intel")
    result = emulate(kernel.text, kernel.size, kernel.local, **kernel.values)
    theirs = worker.call(on_device, find_device(name).identity, OPTIONS[name], kernel)
    differing = [key for key, raw in theirs.items() if raw != result.after[key].tobytes()]
    return differing + [each.text for each in result.observations]


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(each, marks=pytest.mark.slow) for each in range(3, 12))]
)
def test_a_generated_kernel_agrees_with_pocl(worker, seed):
    assert disagreements(worker, "pocl", seed) == []


@pytest.mark.intel
@pytest.mark.parametrize("seed", range(1000, 1016))
def test_a_generated_kernel_agrees_with_intel(worker, seed):
    assert disagreements(worker, "intel", seed) == []


def test_a_wrong_instruction_is_noticed(worker, monkeypatch):
    monkeypatch.setitem(operations._PLAIN, "xor", np.bitwise_or)
    translation_of.cache_clear()
    try:
        assert "out" in disagreements(worker, "pocl", 2)
    finally:
        translation_of.cache_clear()
