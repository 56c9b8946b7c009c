"""Run one configuration many times: on other values, amid other garbage, and into another pre-fill."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clref.conformance.core.allocation import Garbage
from clref.conformance.core.case import Compiled, Fusing, Symptom
from clref.conformance.core.comparison import Fault
from clref.conformance.core.report import Report, judge
from clref.conformance.executors.panel import Panel
from clref.conformance.generation.values import FINITE, WIDE, ValueKind
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.leeway import Leeway
from clref.conformance.specs.samples import Sampler, Share, allowing_any_order
from clref.conformance.specs.sensitivity import guessed_allowances
from clref.conformance.specs.spec import Spec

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
    share: Share
    runs: list[Run] = field(default_factory=list)
    """Those that a diagnosis may need, with the first that failed."""
    is_telling: bool = False
    """Whether an output of zeros would have failed."""
    excused: int = 0
    """Runs that passed only because the order of a sum is free."""
    left_out: int = 0
    """Sets of values for which the truth, or a part of it, overflows or is undefined."""
    lacks_real_values: bool = False
    """Whether they were left out because nothing says how far a result may be off."""
    doubt: str = ""
    """Why a result that differs only slightly can be called neither right nor wrong."""

    @property
    def failed(self) -> bool:
        return any(run.failed for run in self.runs)

    @property
    def shown(self) -> Run:
        """A wrong result tells more than a fault that was only observed."""
        return min(self.runs, key=lambda run: (not run.is_wrong, not run.failed))

    @property
    def is_hasty(self) -> bool:
        """Whether more reruns for rounding might have let it pass."""
        report = self.shown.report
        has_rounded = any(
            each.measured is not None and each.measured.any() for each in report.case.tolerances.values()
        )
        return has_rounded and all(each.kind is Fault.WRONG for each in report.findings)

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
        if not report.findings:
            return report
        if report.unmeasured and _may_have_rounded(report, kind):
            return report.with_allowances(guessed_allowances(truth, config, report.case))
        lenient = allowing_any_order(truth, config, kind, report.case)
        return report if lenient is report.case else report.with_tolerances(lenient.tolerances)

    return excuse


def _may_have_rounded(report: Report, kind: ValueKind) -> bool:
    """Whole results from small integers are exact in any order."""
    return kind in FINITE or any(
        (each[np.isfinite(each)] % 1).any() for each in report.case.expected.values()
    )


def _only_fusing_exceeds_ulp(panel: Panel, spec: Spec, report: Report) -> bool:
    """A stated `ulp` was found on a device that either fuses or does not, so the other way is a new run."""
    case = report.case
    is_stated = all(
        each.ulp and not (each.measure or each.rtol or each.atol) for each in case.tolerances.values()
    )
    is_default = spec.values == "auto" and spec.emulation.fusing is Fusing.BOTH
    if not (report.findings and report.execution.compiled.has_fusable and is_stated and is_default):
        return False
    return judge(case.with_other_fusing(), panel.emulator).passed


def try_config(
    panel: Panel, truth: Truth, config: Config, seed: int, share: Share, leeway: Leeway | None = None
) -> Outcome:
    """`leeway` hears of every run that passes."""
    outcome, room = Outcome(config, share), _KEPT_FAILURES if config.slots <= _KEPT_SLOTS else 1
    sampler = Sampler(truth, config, seed, panel.can_emulate, share)
    is_dense = all(
        config.layouts[role].size_slots == config.layouts[role].count for role in truth.spec.inputs
    )
    for turn, (kind, garbage, case) in enumerate(sampler):
        report = panel.judge(case, excuse_for(truth, config, kind))
        if _only_fusing_exceeds_ulp(panel, truth.spec, report):
            report = panel.judge(case.with_measured_rounding(), excuse_for(truth, config, kind))
        if report.unmeasured and not sampler.counts_unmeasured(kind):
            if kind in FINITE and all(each.kind is Fault.WRONG for each in report.findings):
                outcome.lacks_real_values = True
                continue
            if report.passed and not config.is_far:
                outcome.doubt = report.unmeasured
        run, tolerances = Run(kind, garbage, report), report.case.tolerances
        outcome.is_telling = outcome.is_telling or any(
            dataclasses.replace(tolerances[name], measured=None).rejects_zeros(each)
            for name, each in case.expected.items()
        )
        outcome.excused += kind in WIDE and not run.failed and tolerances is not case.tolerances
        if leeway and not run.failed and kind not in WIDE:
            leeway.add(config, kind, report)
        wrong_runs = sum(each.is_wrong for each in outcome.runs)
        is_baseline = turn == 0 or (turn == 2 and room > 1)
        has_room = run.is_wrong and wrong_runs < room
        if is_baseline or has_room or report.error or (run.failed and not outcome.failed):
            outcome.runs.append(run)
        if report.error or (turn >= 2 and wrong_runs + has_room >= room):
            break
        # Real values add little to a failure that is known, and each may cost many reruns.
        sampler.wants_real_values = not outcome.failed
        # Without padding or spare lanes, garbage lies only out of bounds.
        sampler.wants_all_garbage = outcome.failed or not (is_dense and panel.sees_every_stray_read(case))
    outcome.left_out = sampler.left_out
    outcome.lacks_real_values |= sampler.lacks_real_values
    return outcome
