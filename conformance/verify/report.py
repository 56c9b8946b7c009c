"""A failure in words and as data, and what a run did not check."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clref.conformance.core.python_loader import by_name
from clref.conformance.core.summary import Failure
from clref.conformance.diagnosis.causes import Cause
from clref.conformance.diagnosis.simulation import listing
from clref.conformance.specs.builder import Space
from clref.conformance.specs.config import SUB_GROUP_SIZE, Case
from clref.conformance.specs.expectation import distance
from clref.conformance.specs.runs import Outcome, Run
from clref.conformance.specs.spec import Spec, UserFunction
from clref.conformance.specs.sweep import SANITIZED_ELEMENTS
from clref.opencl_backend.user.building import Launch

_NEAR_ULP = 64


def describe_case(case: Case) -> list[str]:
    lines = [f"  {role}: {layout}" for role, layout in case.layouts.items()]
    return lines + [f"  {describe_launch(case.launch)}"] * bool(case.launch.global_size)


def describe_launch(launch: Launch) -> str:
    sizes = {"global": launch.global_size, "local": launch.local_size}
    words = [f"{name} size {', '.join(map(str, each))}" for name, each in sizes.items() if each]
    words += ["work-items in descending order"] * launch.backwards
    return "; ".join(words + [f"sub-groups of {launch.sub_group_size}"] * bool(launch.sub_group_size))


def describe_run(run: Run, objections: Sequence[str] | None = None) -> list[str]:
    return [
        *map(str, filter(None, [run.mishap])),
        *map(str, run.findings),
        *(f"Oclgrind: {each}" for each in objections or ()),
    ]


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
    spec: Spec,
    shown: Outcome,
    outcomes: Sequence[Outcome],
    condition: str | None,
    depends: list[str],
    causes: Sequence[Cause],
) -> Failure:
    run, case = shown.shown, shown.case
    is_always = len(outcomes) > 1 and all(each.failed for each in outcomes)
    lines = [
        f"{spec.name}: "
        + (f"fails when {condition}" if condition else "fails in every case" if is_always else "fails")
    ]
    lines += [f"smallest failing case: {case}".strip(), *describe_case(case)]
    lines += [f"  inputs: {run.sample.name}, amid {run.garbage}"] * bool(spec.inputs)
    lines += [*describe_run(run, shown.objections), *depends, *describe_causes(causes)]
    if not causes and (hint := _hint(spec, shown, outcomes)):
        lines.append(f"  ({hint})")
    details = {
        **cause_details(causes),
        "condition": condition,
        "sizes": case.sizes,
        "tensors": {role: str(layout) for role, layout in case.layouts.items()},
        "global_size": case.launch.global_size,
        "local_size": case.launch.local_size,
        "error": str(run.mishap) if run.mishap else None,
        "findings": [each.to_json() for each in run.findings],
        "depends_on": depends,
        "sanitizer": shown.objections,
    }
    return Failure("\n".join(lines), details=details)


def _hint(spec: Spec, shown: Outcome, outcomes: Sequence[Outcome]) -> str | None:
    findings = [each for outcome in outcomes for run in outcome.runs for each in run.findings]
    if findings and all(each.kind == "wrong" and each.layout.dtype.is_float for each in findings):
        pairs = [
            (each.expected.view(each.layout.dtype.numpy), each.actual.view(each.layout.dtype.numpy))
            for each in findings
        ]
        if (worst := max(int(np.max(distance(*pair))) for pair in pairs)) <= _NEAR_ULP:
            return f"the differences are {worst} ULP at most; if a*b+c may be fused, set ulp"
    if (
        shown.objections is None
        and not isinstance(spec.kernel, UserFunction)
        and shown.mishap in ("", "crashed")
    ):
        return "--sanitize looks for races and for accesses out of bounds"
    return None


def not_checked(space: Space, outcomes: Sequence[Outcome], sanitize: bool) -> list[str]:
    spec, gaps = space.spec, []
    if isinstance(spec.kernel, UserFunction):
        gaps.append("reads out of bounds that do not reach the result")
        if not by_name(spec.kernel):
            gaps.append("crashes and hangs: only a function at the top level of a module can run in a worker")
    elif not sanitize:
        gaps.append("reads out of bounds and races that do not reach the result (--sanitize)")
    elif missed := sum(each.objections is None for each in outcomes):
        gaps.append(f"{missed} cases under Oclgrind, being over {SANITIZED_ELEMENTS:,} elements or too slow")
    if spec.values == "exact":
        gaps.append('rounding, overflow, NaN and the sign of zero (values = "any")')
    elif left_out := sum(each.left_out for each in outcomes):
        gaps.append(
            f"{left_out} sets of values for which the order of a sum matters by more than ulp = {spec.ulp}"
        )
    if bare := [role for role, tensor in spec.tensors.items() if not tensor.pad]:
        gaps.append(f"padding on {listing(bare)} (pad)")
    reached = [
        f"{name}={max(each.case.sizes[name] for each in outcomes)}" for name in space.ranges if outcomes
    ]
    gaps += [f"sizes above {' '.join(reached)} ([sizes])"] * bool(reached)
    highs = {name: high for name, (_, high) in spec.sizes.items()}
    joint = max((math.prod(each.case.sizes[name] for name in highs) for each in outcomes), default=0)
    if len(highs) > 1 and 0 < joint < math.prod(highs.values()):
        gaps.append(f"{' * '.join(highs)} above {joint:,} (raise the lower ends in [sizes])")
    if any(each.is_emulated for each in outcomes):
        sizes = "; sizes 8, 16 and 32 were tried" * (SUB_GROUP_SIZE in space.options)
        gaps.append(f"the alignment of sub-group block reads and writes, which were emulated{sizes}")
    return gaps
