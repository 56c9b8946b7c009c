"""Run one configuration many times: on other values, amid other garbage, and into another pre-fill."""

from dataclasses import dataclass, field
from typing import NamedTuple

from clref.conformance.core.allocation import Garbage
from clref.conformance.core.case import Compiled, Executor, Symptom
from clref.conformance.core.report import Report, judge
from clref.conformance.generation.values import ValueKind
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.samples import Sample, allowing_any_order, samples

_KEPT_SLOTS = 2**16
_KEPT_FAILURES = 4


class Run(NamedTuple):
    kind: ValueKind
    garbage: Garbage
    report: Report

    @property
    def failed(self) -> bool:
        return not self.report.passed


@dataclass
class Outcome:
    config: Config
    runs: list[Run] = field(default_factory=list)
    """Those that a diagnosis may need, with the first that failed."""
    is_telling: bool = False
    """Whether an output of zeros would have failed."""
    excused: int = 0
    """Runs that passed only because the order of a sum is free."""
    is_sanitized: bool = False
    unfinished: str = ""
    """Why a check that was asked for could not be made."""

    @property
    def failed(self) -> bool:
        return any(run.failed for run in self.runs)

    @property
    def shown(self) -> Run:
        return next((run for run in self.runs if run.failed), self.runs[0])

    @property
    def mishap(self) -> Symptom:
        """Why some run gave no result, if one did not."""
        last = self.runs[-1].report
        return last.symptom if last.error else Symptom.NONE

    @property
    def compiled(self) -> Compiled:
        return self.runs[0].report.execution.compiled


def run_sample(executor: Executor, truth: Truth, config: Config, sample: Sample) -> Report:
    report = judge(sample.case, executor)
    if report.findings and (lenient := allowing_any_order(truth, config, sample)) is not sample.case:
        return judge(lenient, lambda case: report.execution)
    return report


def try_config(executor: Executor, truth: Truth, config: Config, seed: int) -> Outcome:
    outcome, room = Outcome(config), _KEPT_FAILURES if config.slots <= _KEPT_SLOTS else 1
    for turn, sample in enumerate(samples(truth, config, seed)):
        report = run_sample(executor, truth, config, sample)
        case = report.case
        outcome.is_telling |= any(
            case.tolerances[name].rejects_zeros(each) for name, each in case.expected.items()
        )
        outcome.excused += report.passed and case is not sample.case
        is_baseline = turn == 0 or (turn == 2 and room > 1)
        if (
            is_baseline
            or report.error
            or (not report.passed and sum(each.failed for each in outcome.runs) < room)
        ):
            outcome.runs.append(Run(sample.kind, sample.garbage, report))
        if report.error:
            break
    return outcome
