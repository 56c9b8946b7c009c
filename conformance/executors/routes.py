"""Choose what runs a case."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from clref.conformance.core.case import BuiltIn, Case, Executor, Program
from clref.conformance.core.pool import Pool
from clref.conformance.core.python_loader import UserFunction, by_name
from clref.conformance.core.report import Report, judge
from clref.conformance.executors.built_in import BuiltInExecutor, with_expectation
from clref.conformance.executors.in_python import PythonExecutor
from clref.conformance.executors.on_device import DeviceExecutor
from clref.layouts.launch.program import KernelProgram
from clref.layouts.launch.source import KernelSource
from clref.layouts.system.worker import InlineWorker
from clref.opencl_backend.runtime.description import Identity
from clref.opencl_backend.runtime.device import Device, open_device
from clref.opencl_backend.runtime.discovery import Candidate, candidates, find_device
from clref.opencl_backend.selection.selector import Choice, Preferences, select
from clref.opencl_backend.user.building import Lacks

Wanted: TypeAlias = Device | Identity | str | int | None
"""A device as a caller may name it."""
UNSEEN_GUARDS = "writes just outside a buffer, since the probe found that this device does not show them"
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Route:
    """Where a user's kernel runs: on a device or, without one, in Python."""

    device: Candidate | None
    is_isolated: bool = True

    @property
    def name(self) -> str | None:
        return str(self.device.description) if self.device else None

    def pool(self, jobs: int) -> Pool:
        return Pool(jobs if self.is_isolated else 0, self.device and self.device.identity.library)

    def executor(self, worker: InlineWorker, together: Sequence[Program] = ()) -> Executor:
        return DeviceExecutor(worker, self.device, together) if self.device else PythonExecutor(worker, None)

    @contextlib.contextmanager
    def alone(self) -> Iterator[Executor]:
        with self.pool(1) as pool, pool.borrow() as worker:
            yield self.executor(worker)


def on_capable_route(
    kernel: KernelSource | KernelProgram | UserFunction, wanted: Wanted, work: Callable[[Route], _Result]
) -> _Result:
    """Work on the usual device or, unless the user chose it, on one that has what it lacks."""
    if isinstance(kernel, UserFunction):
        return work(Route(None, by_name(kernel) is not None))
    device = find_device(wanted.identity if isinstance(wanted, Device) else wanted)
    try:
        return work(Route(device))
    except Lacks as lacks:
        if wanted is not None or os.environ.get("CLREF_DEVICE"):
            raise
        for other in candidates():
            has_it = lacks.need in other.description.features or getattr(other.traits, lacks.need, False)
            if has_it and not other.broken and other != device:
                return work(Route(other))
        raise


def run_case(case: Case, device: Wanted = None, choice: Choice | None = None) -> Report:
    """Run a case of `strategies.cases` or `strategies.spec_cases`, and compare every allocation whole."""
    if isinstance(case.program, BuiltIn):
        device = open_device(device)
        choice = choice or select(case.problem, device.description, Preferences(case.kernel))
        return judge(with_expectation(case, choice), BuiltInExecutor(device, choice))

    def run(route: Route) -> Report:
        with route.alone() as executor:
            return judge(case, executor)

    return on_capable_route(case.program, device, run)
