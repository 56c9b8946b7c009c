"""The emulator with all its checks, beside Oclgrind with its checks for races and uninitialised values."""

import shutil
import statistics
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.bench import Bench, Row, WrongResult, require_same
from benchmarks.oclgrind import simulate
from clref.cli.render import say
from clref.layouts.dtypes import Array
from clref.layouts.launch.program import TENSOR, Argument, KernelProgram, Launch
from clref.layouts.launch.source import KernelSource
from clref.reference.emulator import running
from clref.reference.emulator.settings import HostBuffer, Settings

ITEMS, GROUP = 102_400, 256
_ROUNDS = 9


class Work(NamedTuple):
    name: str
    inputs: Mapping[str, Array]
    expected: Array

    @property
    def text(self) -> str:
        return (Path(__file__).parent / "kernels" / f"{self.name}.cl").read_text()

    @property
    def buffers(self) -> dict[str, Array]:
        return {**self.inputs, "out": np.zeros_like(self.expected)}


def run(bench: Bench) -> Iterator[Row]:
    """Both sides are timed by the CPU time of one thread, without building the kernel."""
    if not shutil.which("oclgrind-kernel"):
        say("the emulator was not timed, since its peer is missing; install Oclgrind", error=True)
        return
    for work in works():
        yield Row("emulator", work.name, "Oclgrind", emulator_seconds(work), _oclgrind_seconds(work))


def works() -> Iterator[Work]:
    """The floats are small integers, so that every order of summation gives the same bits."""
    random = np.random.default_rng(0)
    values = random.integers(-99, 100, ITEMS).astype(np.float32)
    yield Work("copy", {"in": values}, values.reshape(25, 16, -1).swapaxes(1, 2).ravel())
    yield Work("reduction", {"in": values}, values.reshape(-1, GROUP).sum(axis=1))
    starts = random.integers(1, 100, ITEMS, np.int32)
    yield Work("divergent", {"in": starts}, np.array(list(map(_collatz_steps, starts.tolist())), np.int32))
    image, weights = values[: 2 * 64 * 64], random.integers(-9, 10, 25 * 2 * 3 * 3).astype(np.float32)
    padded = np.pad(image.reshape(2, 64, 64), ((0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    sums = np.einsum("fyxrc,ofrc->oyx", windows, weights.reshape(25, 2, 3, 3))
    yield Work("convolution", {"in": image, "weights": weights}, sums.ravel())


def _collatz_steps(n: int) -> int:
    steps = 0
    while n != 1 and steps < 32:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def emulator_seconds(work: Work) -> float:
    """As in a verdict, the inputs are read-only, and the output is watched for undefined values."""
    buffers = {name: HostBuffer(each.view(np.uint8), is_written=False) for name, each in work.inputs.items()}
    buffers["out"] = HostBuffer(work.buffers["out"].view(np.uint8), results=lambda: np.ones(1, bool))
    launch = Launch("k", tuple(Argument(TENSOR, name) for name in buffers), (ITEMS,), (GROUP,))
    program = KernelProgram(KernelSource(work.text, ()), "", (launch,), False, 0)
    samples = []
    for _ in range(1 + _ROUNDS):
        started = time.process_time()
        result = running.run(program, buffers, Settings())
        samples.append(time.process_time() - started)
    if result.observations:
        raise WrongResult(f"the emulator accuses the sound {work.name}: {result.observations[0].text}")
    require_same(result.after["out"].view(work.expected.dtype), work.expected, f"the emulator's {work.name}")
    return statistics.median(samples[1:])


def _oclgrind_seconds(work: Work) -> float:
    """A launch of one group has the same start, build and printing, so its time is taken off."""
    whole, fixed = (simulate(work.text, size, GROUP, work.buffers) for size in (ITEMS, GROUP))
    if whole.log:
        raise WrongResult(f"Oclgrind accuses the sound {work.name}: {whole.log[:300]}")
    require_same(whole.after["out"], work.expected, f"Oclgrind's {work.name}")
    return whole.seconds - fixed.seconds
