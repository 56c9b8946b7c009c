"""Run one configuration many times: on other values, amid other garbage, and into another pre-fill."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from clref.conformance.core.allocation import Garbage
from clref.conformance.core.case import Compiled, Symptom
from clref.conformance.core.report import Report, judge
from clref.conformance.executors.panel import Panel
from clref.conformance.generation.values import ValueKind
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.samples import allowing_any_order, samples

_KEPT_SLOTS = 2**16
_KEPT_FAILURES = 4


class Run(NamedTuple):
    kind: ValueKind
    garbage: Garbage
    report: Report

    @property
    def failed(self) -> bool:
        return not self.report.passed

    @property
    def is_wrong(self) -> bool:
        return bool(self.report.findings or self.report.error)


@dataclass
class Outcome:
    config: Config
    runs: list[Run] = field(default_factory=list)
    """Those that a diagnosis may need, with the first that failed."""
    is_telling: bool = False
    """Whether an output of zeros would have failed."""
    excused: int = 0
    """Runs that passed only because the order of a sum is free."""

    @property
    def failed(self) -> bool:
        return any(run.failed for run in self.runs)

    @property
    def shown(self) -> Run:
        """A wrong result tells more than a fault that was only observed."""
        return min(self.runs, key=lambda run: (not run.is_wrong, not run.failed))

    @property
    def mishap(self) -> Symptom:
        """Why some run gave no result, if one did not."""
        last = self.runs[-1].report
        return last.symptom if last.error else Symptom.NONE

    @property
    def compiled(self) -> Compiled:
        return self.runs[0].report.execution.compiled


def excuse_for(truth: Truth, config: Config, kind: ValueKind) -> Callable[[Report], Report]:
    """Judges a failed run again, with the room that is too costly to work out for every run."""

    def excuse(report: Report) -> Report:
        if (
            report.findings
            and (lenient := allowing_any_order(truth, config, kind, report.case)) is not report.case
        ):
            return judge(lenient, lambda case: report.execution)
        return report

    return excuse


def try_config(panel: Panel, truth: Truth, config: Config, seed: int) -> Outcome:
    outcome, room = Outcome(config), _KEPT_FAILURES if config.slots <= _KEPT_SLOTS else 1
    for turn, (kind, garbage, case) in enumerate(samples(truth, config, seed)):
        run = Run(kind, garbage, panel.judge(case, excuse_for(truth, config, kind)))
        tolerances = run.report.case.tolerances
        outcome.is_telling |= any(
            tolerances[name].rejects_zeros(each) for name, each in case.expected.items()
        )
        outcome.excused += not run.failed and tolerances is not case.tolerances
        is_baseline = turn == 0 or (turn == 2 and room > 1)
        has_room = run.is_wrong and sum(each.is_wrong for each in outcome.runs) < room
        if is_baseline or has_room or run.report.error or (run.failed and not outcome.failed):
            outcome.runs.append(run)
        if run.report.error:
            break
    return outcome
