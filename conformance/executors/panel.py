"""Judge a case of a user's kernel on everything that its route names."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from clref.conformance.core.case import BuiltIn, Case, Coverage, Execution, Executor, Fusing, Program
from clref.conformance.core.comparison import Fault
from clref.conformance.core.report import Report, judge
from clref.conformance.executors.built_in import BuiltInExecutor, with_expectation
from clref.conformance.executors.emulated import EMULATOR, emulate
from clref.conformance.executors.emulated_device import open_backend_device
from clref.conformance.executors.gauge import Gauge
from clref.conformance.executors.in_python import PythonExecutor
from clref.conformance.executors.on_device import DeviceExecutor
from clref.conformance.executors.routes import Route, Wanted, on_capable_route
from clref.layouts.errors import BuildError, DeviceError, EmulatorLimit, first_error
from clref.layouts.launch.observation import Hazard, SourceLine
from clref.layouts.launch.program import KernelProgram
from clref.layouts.system.worker import InlineWorker, WorkerLost
from clref.opencl_backend.runtime.discovery import Candidate, find_device
from clref.opencl_backend.selection.selector import Choice, Preferences, select
from clref.opencl_backend.user.building import Lacks
from clref.reference.emulator.rounding import Noise


@dataclass
class Ledger:
    """What the emulator has covered over a whole run, and where it had to give up."""

    lines: dict[SourceLine, bool] = field(default_factory=dict)
    arms: dict[SourceLine, bool] = field(default_factory=dict)
    allowed: dict[tuple[Hazard, SourceLine], None] = field(default_factory=dict)
    limit: EmulatorLimit | None = None
    limit_bytes: int = 0
    """The size of the smallest case that met the limit. Larger ones are not even tried."""
    stand_in: Candidate | None = None
    is_known_faulty: bool = False
    """Whether a case has failed, with all the reruns that rounding is due."""

    def add(self, coverage: Coverage) -> None:
        for known, new in ((self.lines, coverage.lines), (self.arms, coverage.arms)):
            known.update({at: is_met or known.get(at, False) for at, is_met in new.items()})
        self.allowed |= dict.fromkeys((each.hazard, each.remarks[0].at) for each in coverage.allowed)


class Panel:
    """The executors of a route, on one worker. `together` are programs that will soon run."""

    def __init__(
        self, route: Route, worker: InlineWorker, ledger: Ledger, together: Sequence[Program] = ()
    ) -> None:
        self.route, self.worker, self.ledger, self._together = route, worker, ledger, together
        self._other: Executor | None = None
        self.gauge: Gauge | None = None
        """The latest. It serves all runs on the same values."""

    def can_emulate(self, program: Program) -> bool:
        """As far as is known."""
        return isinstance(program, KernelProgram) and not self.ledger.limit

    def sees_every_stray_read(self, case: Case) -> bool:
        is_alone = self.route.emulates and not self.route.device and not self.ledger.limit
        return is_alone and not case.emulation.allow

    def emulator(self, case: Case, noise: Noise | None = None) -> Execution:
        try:
            return self.worker.call(emulate, case, noise)
        except WorkerLost as lost:
            raise EmulatorLimit(f"the emulator did not finish: {lost}") from None

    def executor_of(self, report: Report) -> Executor:
        return self.emulator if report.device == EMULATOR else self._other_executor()

    def judge(self, case: Case, excuse: Callable[[Report], Report] = lambda report: report) -> Report:
        """The first report that fails even after `excuse`, or else the last.

        Raises `EmulatorLimit` if the emulator cannot run the case and nothing may take its place.
        """
        route, report, limit = self.route, None, None
        if route.emulates:
            try:
                if not (report := self.judge_emulated(case, excuse)) or not route.device:
                    return report
            except (EmulatorLimit, BuildError) as error:
                limit = error
        if limit and not route.device:
            report = self._stood_in(case, limit)
        else:
            report = judge(case, self._other_executor())
        # Only now is it known that the source is not at fault.
        if isinstance(limit, BuildError):
            reason = first_error(limit)
            self.ledger.limit = EmulatorLimit(f"the emulator's compiler refuses the kernel: {reason}")
        report = excuse(self.measured(report))
        if limit and report and route.needs_emulator:
            raise limit
        return report

    def judge_emulated(
        self, case: Case, excuse: Callable[[Report], Report] = lambda report: report
    ) -> Report:
        """With both ways of fusing in turn, if the case asks for that and the kernel can tell."""
        ledger = self.ledger
        self._require_within_limit(case)
        fusing = case.emulation.fusing
        ways = (Fusing.SEPARATE, Fusing.FUSED) if fusing is Fusing.BOTH else (fusing,)
        try:
            for way in ways:
                report = excuse(self.measured(judge(case.with_fusing(way), self.emulator)))
                ledger.add(report.execution.coverage)
                if not report or not report.execution.compiled.has_fusable:
                    break
        except EmulatorLimit as limit:
            ledger.limit, ledger.limit_bytes = limit, _size_bytes(case)
            raise
        return report

    def measured(self, report: Report) -> Report:
        """The report with an allowance for the kernel's own rounding, if it needs one and may have one."""
        case, ledger = report.case, self.ledger
        wrong = [each.tensor for each in report.findings if each.kind is Fault.WRONG]
        if not any(case.tolerances[name].measure for name in wrong):
            return report
        if not isinstance(case.program, KernelProgram):
            return dataclasses.replace(report, unmeasured="a Python callable cannot be emulated")
        try:
            if not (self.gauge and self.gauge.serves(case)):
                self._require_within_limit(case)
                self.gauge = Gauge(
                    case, self.emulator, report.execution if report.device == EMULATOR else None
                )
            report = self.gauge.judge(report, ledger.is_known_faulty)
            if report.findings and report.device != EMULATOR and case.program.source.relaxing_option:
                report = self._relaxed(report, case)
        except (EmulatorLimit, BuildError) as error:
            return dataclasses.replace(report, unmeasured=f"the emulator cannot run the case: {error}")
        ledger.is_known_faulty |= bool(report.findings)
        return report

    def _relaxed(self, report: Report, case: Case) -> Report:
        """Rough functions excuse a device, but only if the kernel is right with exact ones."""
        if self.measured(judge(case, self.emulator)).findings:
            return report
        return Gauge(case, self.emulator, is_relaxed=True).judge(report, self.ledger.is_known_faulty)

    def _require_within_limit(self, case: Case) -> None:
        if self.ledger.limit and _size_bytes(case) >= self.ledger.limit_bytes:
            raise self.ledger.limit

    def _stood_in(self, case: Case, limit: EmulatorLimit | BuildError) -> Report:
        if self.route.needs_emulator:
            raise limit
        try:
            return judge(case, self._other_executor())
        except (DeviceError, BuildError) as error:
            # A source that neither can build is at fault, and the emulator's log is the same everywhere.
            if isinstance(limit, BuildError):
                raise limit from None
            if isinstance(error, Lacks | BuildError):
                raise
            raise EmulatorLimit(f"{limit}; and no device can stand in: {error}") from None

    def _other_executor(self) -> Executor:
        if self._other is None:
            device = self.route.device
            if not device and self.route.emulates:
                device = self.ledger.stand_in = self.route.stand_in or find_device()
            self._other = (
                DeviceExecutor(self.worker, device, self._together)
                if device
                else PythonExecutor(self.worker, None)
            )
        return self._other


def _size_bytes(case: Case) -> int:
    return sum(each.layout.size_bytes for each in case.bindings)


@contextlib.contextmanager
def panel_for(route: Route) -> Iterator[Panel]:
    with route.pool(1) as pool, pool.borrow() as worker:
        yield Panel(route, worker, Ledger())


def run_case(case: Case, device: Wanted = None, choice: Choice | None = None) -> Report:
    """Run a case that `strategies.cases` or `strategies.spec_cases` drew, and compare every byte of it."""
    if isinstance(case.program, BuiltIn):
        device = open_backend_device(device)
        choice = choice or select(case.problem, device.description, Preferences(case.kernel))
        return judge(with_expectation(case, choice), BuiltInExecutor(device, choice))

    def run(route: Route) -> Report:
        with panel_for(route) as panel:
            return panel.judge(case)

    return on_capable_route(case.program, device, run)
