"""The worker processes that cases run in."""

import atexit
import contextlib
import dataclasses
import functools
import os
import queue
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from clref.conformance.core import python_loader as functions
from clref.conformance.core.allocation import inner
from clref.conformance.executors.signature import check_signature
from clref.conformance.specs.config import Case
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.runs import CRASHED, HUNG, Execute, Outcome, Run, try_case
from clref.conformance.specs.spec import UserFunction
from clref.conformance.verify import buffers
from clref.layouts.dtypes import Array
from clref.layouts.errors import DeviceError, Error
from clref.layouts.integers import ceil_div
from clref.layouts.launch.source import UserKernel
from clref.layouts.layout import Layout
from clref.layouts.system.worker import InlineWorker, Worker, WorkerLost
from clref.opencl_backend.runtime.discovery import Candidate, candidates, find_device
from clref.opencl_backend.user import launching as user_launch
from clref.opencl_backend.user import oclgrind as sanitizer
from clref.opencl_backend.user.building import Lacks, Launch

_Result = TypeVar("_Result")
BUILD_SECONDS = 300
SANITIZED_ELEMENTS = 2**13
_BATCH = 12
_MOST_CRASHES = 4
_idle: list[Worker] = []
"""Workers that outlive a run, since PoCL takes a second to warm up."""


class Loaded(NamedTuple):
    """One launch, built and ready."""

    execute: Execute
    clash: str = ""
    sub_group_size: int = 0
    is_batched: bool = False
    asks_for_size: bool = False


class Station:
    """One worker, which runs one kernel."""

    def __init__(self, kernel: UserKernel | UserFunction, device: Candidate | None, timeout: float) -> None:
        self.device, self.timeout, self.is_suspect = device, timeout, False
        portable = kernel if isinstance(kernel, UserKernel) else functions.by_name(kernel)
        self.kernel = portable or kernel
        self.worker: InlineWorker = Worker() if portable else InlineWorker()
        with contextlib.suppress(IndexError):
            self.worker = _idle.pop() if device else self.worker
        self.simulator, self._cleanup = Worker(), contextlib.ExitStack()

    @functools.cached_property
    def log(self) -> Path:
        """Where the simulator writes."""
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()), "oclgrind.log")

    def load(
        self,
        launches: Sequence[Launch],
        layouts: Sequence[Mapping[str, Layout]],
        guard_bytes: int | None = None,
    ) -> Iterator[Loaded]:
        """Build the launches together, and hand them out one by one."""
        for index, (launch, tensors) in enumerate(zip(launches, layouts, strict=True)):
            guard = buffers.guard_bytes_for(tensors) if guard_bytes is None else guard_bytes
            # Asked each time, so that a worker which has crashed builds again outside the kernel's timeout.
            try:
                if isinstance(self.kernel, UserFunction):
                    self.worker.call(functions.check_loads, self.kernel, timeout=BUILD_SECONDS)
                    yield Loaded(self._caller(functions.call_kernel, self.kernel, tensors, guard))
                    continue
                assert self.device
                batch = user_launch.Batch(self.device.index, self.kernel, tuple(launches))
                built = self.worker.call(user_launch.prepare, batch, index, timeout=BUILD_SECONDS)
            except WorkerLost as lost:
                raise DeviceError(f"the kernel could not be built: {lost}") from None
            clash = check_signature(self.kernel.entry, built.parameters, launch, tensors)
            yield Loaded(self._caller(user_launch.execute, batch, index, tensors, guard), clash, *built[1:])

    def _caller(self, function: Callable[..., dict[str, Array]], *args: object) -> Execute:
        def execute(before: Mapping[str, Array]) -> dict[str, Array]:
            changed = self.worker.call(function, *args, dict(before), timeout=self.timeout)
            # What reached the far end of a guard may have gone on into the worker's own memory.
            for role, raw in changed.items():
                self.is_suspect |= any(
                    (raw[end] != before[role][end]).any() for end in (slice(256), slice(-256, None))
                )
            return {**before, **changed}

        return execute

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *rest: object) -> None:
        self.simulator.close()
        self._cleanup.close()
        # After an interrupt the worker may still be in the middle of a call.
        is_idle = kind is None or (isinstance(kind, type) and issubclass(kind, Error))
        if is_idle and self.device and not self.is_suspect and isinstance(self.worker, Worker):
            _idle.append(self.worker)
        else:
            self.worker.close()


class Bench:
    """Runs cases on several stations at once, and remembers every outcome."""

    def __init__(self, truth: Truth, device: Candidate | None, jobs: int, seed: int, sanitize: bool) -> None:
        spec = truth.spec
        self.truth, self.seed = truth, seed
        self.outcomes: dict[str, Outcome] = {}
        self.stopped = ""
        """Why no more cases are started."""
        self._oclgrind = sanitizer.find_oclgrind() if sanitize else None
        self.station = Station(spec.kernel, device, spec.timeout)
        more = jobs - 1 if isinstance(self.station.worker, Worker) else 0
        self._stations = [self.station, *(Station(spec.kernel, device, spec.timeout) for _ in range(more))]
        self._crashes, self._lock = 0, threading.Lock()

    def run(self, cases: Sequence[Case], done: Callable[[], None] = lambda: None) -> list[Outcome]:
        """The outcomes in the order of the cases, without those that a stop kept from running."""
        new = list({case.key: case for case in cases if case.key not in self.outcomes}.values())
        count = min(len(new), ceil_div(len(new), _BATCH * len(self._stations)) * len(self._stations))
        waiting: queue.SimpleQueue[list[Case]] = queue.SimpleQueue()
        for batch in [new[start::count] for start in range(count)] + [[]] * len(self._stations):
            waiting.put(batch)

        def work(station: Station) -> None:
            try:
                while batch := waiting.get():
                    self._run_batch(station, batch, done)
            except BaseException:
                self.stopped = "the run was given up"
                raise

        if len(self._stations) == 1:
            work(self.station)
        else:
            with ThreadPoolExecutor(len(self._stations)) as pool:
                try:
                    list(pool.map(work, self._stations))
                except KeyboardInterrupt:
                    self.stopped = "the run was given up"
                    raise
        return [self.outcomes[case.key] for case in cases if case.key in self.outcomes]

    def allow_more_crashes(self) -> None:
        """Each costs a new worker, so a sweep stops after a few; shrinking gets as many again."""
        if self._crashes >= _MOST_CRASHES and self.stopped.endswith(CRASHED):
            self._crashes, self.stopped = 0, ""

    def run_alone(self, case: Case) -> tuple[Outcome, Execute]:
        """In a program of its own, which stays loaded for experiments."""
        loaded = next(self.station.load([case.launch], [case.layouts]))
        return self._try(self.station, loaded, case), loaded.execute

    def _run_batch(self, station: Station, cases: list[Case], done: Callable[[], None]) -> None:
        loading = station.load([case.launch for case in cases], [case.layouts for case in cases])
        for case in cases:
            if self.stopped:
                return
            outcome = self._try(station, next(loading), case)
            with self._lock:
                self.outcomes[case.key] = outcome
                self._crashes += outcome.mishap == CRASHED
                if outcome.mishap == HUNG or self._crashes >= _MOST_CRASHES:
                    self.stopped = f"the kernel {HUNG if outcome.mishap == HUNG else CRASHED}"
                elif outcome.clash and outcome.failed:
                    self.stopped = "an argument has the wrong type"
                done()

    def _try(self, station: Station, loaded: Loaded, case: Case) -> Outcome:
        outcome = try_case(loaded.execute, self.truth, case, self.seed)
        outcome.clash, outcome.is_batched, outcome.is_emulated = (
            loaded.clash,
            loaded.is_batched,
            bool(loaded.sub_group_size),
        )
        is_small = max(layout.count for layout in case.layouts.values()) <= SANITIZED_ELEMENTS
        if (
            self._oclgrind
            and is_small
            and outcome.mishap in ("", CRASHED)
            and isinstance(station.kernel, UserKernel)
        ):
            outcome.objections = sanitized(station, case.launch, loaded, outcome.shown)
        return outcome

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *rest: object) -> None:
        for station in self._stations:
            station.__exit__(kind)


def sanitized(
    station: Station, launch: Launch, loaded: Loaded, run: Run, must_finish: bool = False
) -> list[str] | None:
    """Oclgrind's objections to a run; None if it did not finish."""
    launch = dataclasses.replace(launch, sub_group_size=loaded.sub_group_size)
    bare = {role: inner(raw, run.guard_bytes) for role, raw in run.before.items()}
    arguments = sanitizer.find_oclgrind(), station.log, station.kernel, launch, run.layouts, bare
    try:
        return station.simulator.call(sanitizer.sanitize, *arguments, timeout=6 * station.timeout)
    except WorkerLost as lost:
        if must_finish:
            raise DeviceError(f"Oclgrind did not finish: {lost}") from None
        return None


def on_capable_device(
    kernel: UserKernel | UserFunction, wanted: str | int | None, work: Callable[[Candidate | None], _Result]
) -> _Result:
    """Work on the usual device or, unless the user chose it, on one that has what it lacks."""
    if isinstance(kernel, UserFunction):
        return work(None)
    device = find_device(wanted)
    try:
        return work(device)
    except Lacks as lacks:
        able = [
            each for each in candidates() if lacks.args[1] in each.description.features and not each.broken
        ]
        if not able or device in able or wanted is not None or os.environ.get("CLREF_DEVICE"):
            raise
        return work(able[0])


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()
