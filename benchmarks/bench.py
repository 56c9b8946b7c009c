"""Timing, checking and the rows that every family of benchmarks yields."""

import functools
import itertools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clref import Layout, OpenCL
from clref.layouts.dtypes import BF16, Array
from clref.layouts.problem import Op, Problem, planar_layout
from clref.opencl_backend.engine import DeviceTensor
from clref.reference.ops import evaluate

_ROUNDS = 5
_CALLS = 10
_PAGE_BYTES = 4096
_HOLD_CYCLES = 4_000_000
# A chain of dependent steps, each of a few cycles.
_HOLD = """__kernel void hold(__global uint* sink, int steps) {
    uint value = 1;
    for (int step = 0; step < steps; step++) value = value * value + step;
    *sink = value;
}"""


@dataclass(frozen=True)
class Row:
    family: str
    work: str
    peer: str
    ours: float
    theirs: float
    unit: str = "s"

    @property
    def ratio(self) -> float:
        """Above 1, clref is the better."""
        return self.theirs / self.ours


class WrongResult(Exception):
    """A result that was about to be timed is wrong."""


def require_same(actual: Array, expected: Array, what: object) -> None:
    if actual.shape != expected.shape or not np.array_equal(
        actual.view(f"u{actual.itemsize}"), expected.view(f"u{expected.itemsize}")
    ):
        raise WrongResult(f"{what} differs from the reference")


def in_turn(calls: Sequence[Callable[[], object]]) -> Callable[[], object]:
    """A call that makes the next of these each time."""
    turns = itertools.cycle(calls)
    return lambda: next(turns)()


def host_seconds(call: Callable[[], object], rounds: int = 9) -> float:
    """The median wall time of a call, after one to warm up."""
    call()
    samples = []
    for _ in range(rounds):
        started = time.perf_counter()
        call()
        samples.append(time.perf_counter() - started)
    return statistics.median(samples)


class Bench:
    """One device. On a GPU both sides are timed alike: calls are queued while a kernel holds the device, so
    that no host overhead counts, and then run back to back between two device events.
    """

    def __init__(self, device: str | None) -> None:
        self.engine = OpenCL(device, specialised=True)
        self.device = self.engine.device
        self.is_gpu = self.device.description.is_gpu
        cl = self.device.cl
        self.device.queue = cl.CommandQueue(
            self.device.context, properties=cl.command_queue_properties.PROFILING_ENABLE
        )
        self._random = np.random.default_rng(0)
        self._sink = self.device.allocate(4)

    @functools.cached_property
    def torch(self) -> Any:
        import torch

        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        return torch

    def random(self, layout: Layout) -> Array:
        """Normal values for floats, any value for integers, ±1 for bits. A prime period keeps this quick."""
        count = min(layout.count, 1_000_003)
        if layout.dtype.is_float:
            values = self._random.standard_normal(count, np.float32).astype(layout.dtype.numpy)
        else:
            values = self._random.integers(-100, 100, count).astype(layout.dtype.numpy)
        if layout.dtype.name == "bin":
            values = np.where(values > 0, np.int8(1), np.int8(-1))
        return np.resize(values, layout.shape)

    def on_torch(self, array: Array) -> Any:
        if array.dtype == BF16.numpy:
            return self.torch.from_numpy(array.view(np.int16)).cuda().view(self.torch.bfloat16)
        return self.torch.from_numpy(array).cuda()

    def compiled(self, function: Callable[..., Any]) -> Any:
        self.torch.compiler.reset()
        return self.torch.compile(function, dynamic=False)

    def seconds(self, call: Callable[[], object]) -> float:
        """The median device time of a call that enqueues OpenCL work."""
        cl, queue, hold = self.device.cl, self.device.queue, self.device.kernel(_HOLD, "hold")
        steps, samples = np.int32(_HOLD_CYCLES // 4 if self.is_gpu else 0), []
        for _ in range(1 + _ROUNDS):
            start = self.device.launch(hold, [self._sink, steps], (1,), (1,))
            for _ in range(_CALLS):
                call()
            end = self.device.launch(hold, [self._sink, np.int32(0)], (1,), (1,))
            cl.wait_for_events([end])
            samples.append((end.profile.start - start.profile.end) * 1e-9 / _CALLS)
        queue.finish()
        return float(statistics.median(samples[1:]))

    def torch_seconds(self, call: Callable[[], object]) -> float:
        cuda, samples = self.torch.cuda, []
        call()
        for _ in range(1 + _ROUNDS):
            start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
            cuda._sleep(_HOLD_CYCLES)
            start.record()
            for _ in range(_CALLS):
                call()
            end.record()
            end.synchronize()
            samples.append(start.elapsed_time(end) * 1e-3 / _CALLS)
        return float(statistics.median(samples[1:]))

    def copy_seconds(self, moved_bytes: int, sets: int = 1) -> float:
        """The time of a device copy that reads and writes `moved_bytes` in all: the quicker of two kinds.

        The copies take turns among `sets` pairs of buffers. They leave out a last part of a page, which can
        slow them by a fifth.
        """
        size = moved_bytes // 2 // _PAGE_BYTES * _PAGE_BYTES
        content = np.resize(self._random.integers(0, 256, 1_000_003, np.uint8), size)
        device, copy = self.device, functools.partial(self.device.cl.enqueue_copy, self.device.queue)
        pairs = [(device.allocate(content.size), device.allocate(content.size, content)) for _ in range(sets)]
        seconds = self.seconds(in_turn([functools.partial(copy, *pair) for pair in pairs]))
        if self.is_gpu:
            sources = [self.on_torch(content) for _ in range(sets)]
            copies = [functools.partial(self.torch.empty_like(held).copy_, held) for held in sources]
            seconds = min(seconds, self.torch_seconds(in_turn(copies)))
        return seconds

    def time_op(
        self,
        op: Op,
        inputs: Mapping[str, tuple[Array, Layout]],
        output: Layout | None = None,
        batched: Sequence[str] = ("input",),
        axis: int = 0,
    ) -> tuple[float, DeviceTensor]:
        """The time of an op and its result, after the first and last batch item have matched the reference.

        `batched` names the inputs that have the output's batch. With none, the whole result is compared.
        The items lie along `axis`.
        """
        tensors = {role: self.engine.tensor(*given) for role, given in inputs.items()}
        layouts = {role: layout for role, (_, layout) in inputs.items()}
        result = self.engine.run(op, tensors, output)
        ends = sorted({0, result.layout.shape[axis] - 1}) if batched else slice(None)
        items = (*[slice(None)] * axis, ends)
        arrays = {role: array[items] if role in batched else array for role, (array, _) in inputs.items()}
        actual = result.numpy()[items]
        sample = Problem(
            op,
            {role: planar_layout(layouts[role]).replace(shape=array.shape) for role, array in arrays.items()},
            planar_layout(result.layout).replace(shape=actual.shape),
        )
        arithmetic = self.engine.executable(op, layouts, output).choice.arithmetic
        require_same(actual, evaluate(sample, arrays, arithmetic), f"{op.name} into {result.layout}")
        return self.seconds(lambda: self.engine.run(op, tensors, result)), result

    def require_close(self, result: DeviceTensor, peer: Any) -> None:
        """The whole result against the peer's, which shows that both did the same work.

        The peer rounds in its own order: a few units in the last place of the largest value cover that, and
        the batch items of `time_op` are the exact check.
        """
        ours, theirs = self.on_torch(result.numpy()).float().flatten(), peer.float().flatten()
        tolerance = {"f32": 1e-4, "f16": 4e-3, "bf16": 3.2e-2}[result.layout.dtype.name]
        if not (ours - theirs).abs().max() <= tolerance * theirs.abs().max():
            raise WrongResult(f"{result.layout} is far from the peer's result")
