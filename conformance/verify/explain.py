"""From the failures of a sweep to one report: the smallest case, its condition and its cause."""

import contextlib
import dataclasses
import functools

from clref.conformance.core.archive import Archive, write_case
from clref.conformance.core.case import Case, Symptom
from clref.conformance.core.report import Report, judge
from clref.conformance.core.summary import Failure
from clref.conformance.diagnosis.causes import measured_causes, simulated_causes
from clref.conformance.diagnosis.conditions import separating_condition
from clref.conformance.diagnosis.dependencies import needed_inputs
from clref.conformance.diagnosis.experiments import Dependence, experiment, try_schedules
from clref.conformance.diagnosis.followed_up import ignored_inputs, surplus_items
from clref.conformance.diagnosis.locating import Located, locate, with_observations
from clref.conformance.diagnosis.simplest_values import with_simplest_values
from clref.conformance.executors.gauge import Gauge
from clref.conformance.executors.panel import Panel
from clref.conformance.generation.shrink import VALUE_TRIES
from clref.conformance.generation.values import ValueKind
from clref.conformance.specs.config import Config
from clref.conformance.specs.domains import is_within
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.outcome import Outcome, excuse_for, try_config
from clref.conformance.specs.space import Space
from clref.conformance.specs.spec import Spec
from clref.conformance.specs.sweep import Sweep
from clref.conformance.specs.two_truths import expectation
from clref.conformance.verify.smallest import smallest_failure
from clref.conformance.verify.wording import axis_legend, failure_report, ways_back
from clref.layouts.errors import BuildError, EmulatorLimit, InputError

_MANY_STEPS = 20_000


def explain(sweep: Sweep, space: Space, tries: int) -> tuple[Failure, Archive]:
    """`tries` is how many more configurations may be built."""
    shown, condition = _narrow_down(sweep, space, tries)
    truth, config, outcomes = sweep.truth, shown.config, list(sweep.outcomes.values())
    dependence, has_passed = Dependence(), False
    with sweep.pool.borrow() as worker:
        panel = Panel(sweep.route, worker, sweep.ledger)
        if shown.compiled.is_batched and shown.mishap is not Symptom.HUNG and not shown.compiled.clash:
            # What is reported and saved is a run of the user's source on its own.
            alone = try_config(panel, truth, config, sweep.seed, shown.share)
            shown, has_passed = alone if alone.failed else shown, not alone.failed
        report, values = shown.shown.report, list[str]()
        executor, excuse = panel.executor_of(report), excuse_for(truth, config, shown.shown.kind)
        needs = functools.partial(needed_inputs, truth, config, report.case.inputs)
        located = locate(panel, report, needs, excuse)
        if not shown.compiled.clash:
            dependence = experiment(truth.spec, report, executor)
        if not (causes := simulated_causes(truth, shown, outcomes)):
            try_schedules(space, config, report, executor, dependence)
            if located.traces:
                dependence.surplus_items = surplus_items(report, located, panel.emulator)
                dependence.ignored_inputs = ignored_inputs(truth, config, report, located.traces[0], executor)
            causes = measured_causes(shown, outcomes, dependence, located.observations)
        if tries and not (has_passed or dependence.differing_runs or located.observations):
            rerun = functools.partial(_rerun, panel, truth, config, shown.shown.kind, report)
            is_costly = (
                panel.gauge and panel.gauge.reruns > 1
            ) or report.execution.coverage.steps > _MANY_STEPS
            fixed = _fixed_inputs(truth.spec, config)
            report, values = with_simplest_values(
                report, rerun, VALUE_TRIES // (5 if is_costly else 1), fixed
            )
        report = _with_room_of_reference(panel, report)
        hints = ways_back(shown, outcomes, space) + _about_the_tolerance(panel, report)
    depends = dependence.lines()
    if has_passed:
        depends.append("the result varies: this case passed when it ran again")
    report = with_observations(report, located)
    legend = axis_legend(truth.spec, config)
    failure = failure_report(
        shown, report, values, outcomes, condition, depends, causes, located, hints, legend
    )
    saved = _archive(report, truth.spec, failure, located, dependence)
    if located.disagrees and sweep.route.device:
        failure.replay_options = ("--device", sweep.route.device.description.name)
    return failure, saved


def _narrow_down(sweep: Sweep, space: Space, tries: int) -> tuple[Outcome, str | None]:
    """The smallest failure, and the condition under which cases fail."""
    device = sweep.route.device or sweep.ledger.stand_in
    # On PoCL, a configuration that cannot share a program costs several that can.
    is_batched = any(each.compiled.is_batched for each in sweep.outcomes.values())
    is_slow = device and device.description.platform == "PoCL" and not is_batched
    budget = tries // 3 if is_slow and len(sweep.outcomes) > sweep.pool.size else tries
    sweep.allow_more_crashes()
    smallest_failure(sweep, space, budget * 5 // 8)
    condition = None if sweep.stopped else separating_condition(sweep, space, tries // 4)
    # The search for a condition may have come upon a smaller failure.
    shown = smallest_failure(sweep, space, budget // 8)
    while not (shown := sweep.confirmed(shown)).failed:
        shown, condition = smallest_failure(sweep, space, 0), None
    return shown, condition


def _fixed_inputs(spec: Spec, config: Config) -> list[str]:
    """Values shrink toward 0, which these inputs may not hold."""
    made = [role for role in spec.inputs if spec.tensors[role].make]
    return made + [role for role, (low, high) in config.ranges.items() if not low <= 0 <= high]


def _with_room_of_reference(panel: Panel, report: Report) -> Report:
    """A saved case does not hold the kernel of `against`, so that kernel's rounding is measured now."""
    if report.case.reference and not report.error:
        with contextlib.suppress(EmulatorLimit, BuildError):
            allowances = Gauge(report.case, panel.emulator).reference_allowances()
            measured = {
                name: each for name, each in allowances.items() if report.case.tolerances[name].measure
            }
            if not (lenient := report.with_allowances(measured)).passed:
                return lenient
    return report


def _rerun(
    panel: Panel, truth: Truth, config: Config, kind: ValueKind, first: Report, case: Case
) -> Report | None:
    if not is_within(config, case.inputs):
        return None
    # Simpler values may be ones that the user's function was never meant for.
    with contextlib.suppress(InputError, EmulatorLimit):
        expected, tolerances, reference = expectation(truth, config, case.inputs, kind)
        report = judge(
            dataclasses.replace(case, expected=expected, tolerances=tolerances, reference=reference),
            panel.executor_of(first),
        )
        return excuse_for(truth, config, kind)(panel.measured(report))
    return None


def _about_the_tolerance(panel: Panel, report: Report) -> list[str]:
    """Advice is given only if measuring has shown that the kernel's own rounding is all that is wrong."""
    tolerances = report.case.tolerances
    if report.symptom is not Symptom.WRONG or any(each.measure for each in tolerances.values()):
        return []
    if not panel.measured(report.with_tolerances(report.case.with_measured_rounding().tolerances)):
        return []
    return [
        "in this case the kernel's own rounding can explain the error; to have that measured in every case, "
        "leave out values, rtol, atol and ulp"
    ]


def _archive(
    report: Report, spec: Spec, failure: Failure, located: Located, dependence: Dependence
) -> Archive:
    case = dataclasses.replace(report.case, emulation=spec.emulation)
    saved = write_case(case, report.execution, report.findings)
    cause = {key: failure.details[key] for key in ("cause", "explanation", "condition")}
    traces = [{"lines": each.lines, "read": each.read} for each in located.traces]
    description = {
        **saved.description,
        "cause": cause,
        "locations": failure.details["locations"],
        "traces": traces,
    }
    others = {} if dependence.other is None else dependence.other.actual
    return Archive(
        description,
        {**saved.arrays, **{f"another_{name}": others[name] for name in others.keys() & case.expected}},
    )
