"""A failure in words and as data, and what a run did not check."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clref.conformance.core.case import Symptom
from clref.conformance.core.comparison import Fault
from clref.conformance.core.report import Report
from clref.conformance.core.summary import Failure
from clref.conformance.core.tolerance import distance
from clref.conformance.diagnosis.causes import Cause
from clref.conformance.diagnosis.simulation import listing
from clref.conformance.executors.routes import UNSEEN_GUARDS, Route
from clref.conformance.specs.config import SUB_GROUP_SIZE
from clref.conformance.specs.outcome import Outcome
from clref.conformance.specs.space import Space
from clref.conformance.specs.sweep import SANITIZED_ELEMENTS

_NEAR_ULP = 64


def describe_causes(causes: Sequence[Cause]) -> list[str]:
    if not causes:
        return ["cause: unexplained"]
    lines = [f"cause: {causes[0]}", f"  ({causes[0].evidence})"]
    return lines + [f"  fits just as well: {each}" for each in causes[1:]]


def cause_details(causes: Sequence[Cause]) -> dict[str, Any]:
    return {
        "cause": causes[0].name if causes else "unexplained",
        "explanation": causes[0].text if causes else None,
        "also_fits": [{"cause": each.name, "explanation": each.text} for each in causes[1:]],
    }


def failure_report(
    shown: Outcome,
    report: Report,
    values: list[str],
    outcomes: Sequence[Outcome],
    condition: str | None,
    depends: list[str],
    causes: Sequence[Cause],
) -> Failure:
    """`report` is on the run to show, and `values` says how its values were shrunk."""
    run, config, case = shown.shown, shown.config, report.case
    if condition:
        when = f" when {condition}"
    else:
        when = " in every case" if len(outcomes) > 1 and all(each.failed for each in outcomes) else ""
    lines = [f"{case.origin.name}: fails{when}", f"smallest failing case: {config}".strip(), *case.describe()]
    if case.inputs:
        lines.append(f"  inputs: {run.kind}, amid {run.garbage}")
    lines += [*(f"  {each}" for each in values), *report.describe(), *depends, *describe_causes(causes)]
    if not causes and (hint := _hint(shown, outcomes)):
        lines.append(f"  ({hint})")
    details = {
        **cause_details(causes),
        "condition": condition,
        "sizes": dict(config.sizes),
        "tensors": {role: str(layout) for role, layout in config.layouts.items()},
        "global_size": config.launch.global_size if config.launch else (),
        "local_size": config.launch.local_size if config.launch else None,
        "error": report.error or None,
        "findings": [each.to_json() for each in report.findings],
        "depends_on": depends,
        "sanitizer": [each.text for each in report.execution.observations] if shown.is_sanitized else None,
    }
    return Failure("\n".join(lines), details=details)


def _hint(shown: Outcome, outcomes: Sequence[Outcome]) -> str | None:
    findings = [each for outcome in outcomes for run in outcome.runs for each in run.report.findings]
    if findings and all(each.kind is Fault.WRONG and each.layout.dtype.is_float for each in findings):
        pairs = [
            (each.expected.view(each.layout.dtype.numpy), each.actual.view(each.layout.dtype.numpy))
            for each in findings
        ]
        if (worst := max(int(np.max(distance(*pair))) for pair in pairs)) <= _NEAR_ULP:
            return f"the differences are {worst} ULP at most; if a*b+c may be fused, set ulp"
    if shown.config.launch and not shown.is_sanitized and shown.mishap in (Symptom.NONE, Symptom.CRASHED):
        return "--sanitize looks for races and for accesses out of bounds"
    return None


def not_checked(space: Space, route: Route, outcomes: Sequence[Outcome], sanitize: bool) -> list[str]:
    spec, gaps = space.spec, []
    if not route.device:
        gaps.append("reads out of bounds that do not reach the result")
    elif not sanitize:
        gaps.append("reads out of bounds and races that do not reach the result (--sanitize)")
    elif missed := sum(not each.is_sanitized for each in outcomes):
        gaps.append(
            f"{missed} cases under Oclgrind, being over {SANITIZED_ELEMENTS:,} elements or unfinished"
        )
    if not route.is_isolated:
        gaps.append("crashes and hangs: only a function at the top level of a module can run in a worker")
    if route.device and not route.device.traits.sees_guards:
        gaps.append(UNSEEN_GUARDS)
    if spec.values == "exact":
        gaps.append('rounding, overflow, NaN and the sign of zero (values = "any")')
    elif excused := sum(each.excused for each in outcomes):
        gaps.append(
            f"the last bits of {excused} runs, where the order of a sum matters beyond ulp = {spec.ulp}"
        )
    if bare := [role for role, tensor in spec.tensors.items() if not tensor.pad]:
        gaps.append(f"padding on {listing(bare)} (pad)")
    reached = [
        f"{name}={max(each.config.sizes[name] for each in outcomes)}" for name in space.ranges if outcomes
    ]
    if reached:
        gaps.append(f"sizes above {' '.join(reached)} ([sizes])")
    highs = {name: high for name, (_, high) in spec.sizes.items()}
    joint = max((math.prod(each.config.sizes[name] for name in highs) for each in outcomes), default=0)
    if len(highs) > 1 and 0 < joint < math.prod(highs.values()):
        gaps.append(f"{' * '.join(highs)} above {joint:,} (raise the lower ends in [sizes])")
    if any(each.compiled.sub_group_size for each in outcomes):
        sizes = "; sizes 8, 16 and 32 were tried" if SUB_GROUP_SIZE in space.knobs else ""
        gaps.append(f"the alignment of sub-group block reads and writes, which were emulated{sizes}")
    return gaps
