"""From the failures of a sweep to one report: the smallest case, its condition and its cause."""

import contextlib
import dataclasses

from clref.conformance.core.archive import Archive
from clref.conformance.core.case import Case, Executor, Symptom
from clref.conformance.core.report import Report
from clref.conformance.core.summary import Failure
from clref.conformance.diagnosis.causes import measured_causes, simulated_causes
from clref.conformance.diagnosis.conditions import separating_condition
from clref.conformance.diagnosis.experiments import Dependence, experiment, try_schedules
from clref.conformance.diagnosis.simplest_values import with_simplest_values
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.outcome import Outcome, run_sample
from clref.conformance.specs.samples import Sample
from clref.conformance.specs.space import Space
from clref.conformance.specs.sweep import Sweep
from clref.conformance.verify.smallest import smallest_failure
from clref.conformance.verify.wording import failure_report
from clref.layouts.errors import InputError


def explain(sweep: Sweep, space: Space, tries: int) -> tuple[Failure, Archive]:
    """`tries` is how many more configurations may be built."""
    truth, device = sweep.truth, sweep.route.device
    # On PoCL, a configuration that cannot share a program costs several that can.
    is_batched = any(each.compiled.is_batched for each in sweep.outcomes.values())
    is_slow = device and device.description.platform == "PoCL" and not is_batched
    budget = tries // 3 if is_slow and len(sweep.outcomes) > sweep.pool.size else tries
    sweep.allow_more_crashes()
    smallest_failure(sweep, space, budget * 5 // 8)
    condition = None if sweep.stopped else separating_condition(sweep, space, tries // 4)
    # The search for a condition may have come upon a smaller failure.
    shown, outcomes = smallest_failure(sweep, space, budget // 8), list(sweep.outcomes.values())
    dependence, has_passed = Dependence(), False
    with sweep.pool.borrow() as worker:
        executor = sweep.route.executor(worker)
        if shown.mishap is not Symptom.HUNG and not shown.compiled.clash:
            # What is reported and saved is a run of the user's source on its own.
            alone = sweep.try_config(executor, shown.config)
            shown, has_passed = alone if alone.failed else shown, not alone.failed
            dependence = experiment(truth.spec, shown.shown.report, executor)
        if not (causes := simulated_causes(truth, shown, outcomes)):
            try_schedules(space, shown.config, shown.shown.report, executor, dependence)
            causes = measured_causes(shown, outcomes, dependence)
        report, values = shown.shown.report, list[str]()
        if tries and not (has_passed or dependence.differing_runs or report.execution.observations):
            report, values = with_simplest_values(report, lambda case: _rerun(truth, shown, case, executor))
    depends = dependence.lines()
    if has_passed:
        depends.append("the result varies: this case passed when it ran again")
    failure = failure_report(shown, report, values, outcomes, condition, depends, causes)
    saved = report.archive()
    saved.description["cause"] = {key: failure.details[key] for key in ("cause", "explanation", "condition")}
    if dependence.other is not None:
        another = {
            f"another_{name}": raw
            for name, raw in dependence.other.actual.items()
            if name in report.case.expected
        }
        saved = Archive(saved.description, {**saved.arrays, **another})
    return failure, saved


def _rerun(truth: Truth, shown: Outcome, case: Case, executor: Executor) -> Report | None:
    # Simpler values may be ones that the user's function was never meant for.
    with contextlib.suppress(InputError):
        expected = truth(shown.config, case.inputs)
        case = dataclasses.replace(case, expected=expected, tolerances=truth.spec.tolerances)
        return run_sample(executor, truth, shown.config, Sample(shown.shown.kind, shown.shown.garbage, case))
    return None
