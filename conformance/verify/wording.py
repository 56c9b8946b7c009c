"""A failure in words and as data."""

import json
from collections.abc import Sequence
from typing import Any

from clref.conformance.core.report import Report
from clref.conformance.core.summary import Failure
from clref.conformance.diagnosis.causes import Cause
from clref.conformance.diagnosis.locating import Located
from clref.conformance.generation.values import FINITE
from clref.conformance.specs.config import Config
from clref.conformance.specs.outcome import Outcome
from clref.conformance.specs.space import Space
from clref.conformance.specs.spec import Spec
from clref.conformance.verify.errors import describe_measures, largest_error
from clref.layouts.errors import listing
from clref.layouts.launch.observation import ALLOWABLE, Observation

_PRINTED_LINES = 20


def describe_causes(causes: Sequence[Cause]) -> list[str]:
    if not causes:
        return [
            "cause: unexplained",
            "  (the kernel has failed, but none of the mistakes that clref knows fits)",
        ]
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
    located: Located,
    hints: list[str],
    legend: list[str],
) -> Failure:
    """`report` is on the run to show, and `values` says how its values were shrunk."""
    run, config, case = shown.shown, shown.config, report.case
    if condition:
        when = f" when {condition}"
    elif (failures := sum(each.failed for each in outcomes)) < len(outcomes):
        when = f" in {failures} of the {len(outcomes)} cases that were tried"
    else:
        when = " in every case" if failures > 1 else ""
    lines = [f"{case.origin.name}: fails{when}", f"smallest failing case: {config}".strip(), *case.describe()]
    lines += legend
    if case.inputs:
        before = "before they were simplified, " if values else ""
        lines.append(f"  {before}the inputs held {run.kind}, and the memory around them held {run.garbage}")
    lines += [
        *(f"  {each}" for each in values),
        *report.describe(),
        *([f"the largest error is {describe_measures(error)}"] if (error := largest_error(report)) else []),
        *located.lines(),
        *depends,
        *describe_causes(causes),
    ]
    # No setting lets a wrong result pass.
    if not (report.error or report.findings):
        lines += ways_out(report.execution.observations)
    lines += hints
    if printed := report.execution.printed.splitlines():
        lines += ["the kernel printed:", *(f"  {each}" for each in printed[:_PRINTED_LINES])]
    details = {
        **cause_details(causes),
        "condition": condition,
        "sizes": dict(config.sizes),
        "tensors": {role: str(layout) for role, layout in config.layouts.items()},
        "global_size": config.launch.global_size if config.launch else (),
        "local_size": config.launch.local_size if config.launch else None,
        "error": report.error or None,
        "findings": [each.to_json() for each in report.findings],
        "largest_error": error,
        "depends_on": depends,
        "sanitizer": [each.text for each in report.execution.observations] or None,
        "locations": located.locations(),
    }
    return Failure("\n".join(lines), details=details)


def axis_legend(spec: Spec, config: Config) -> list[str]:
    """Coordinates go by the format's axes. This says which of the spec's sizes each axis runs along."""
    by_words: dict[str, list[str]] = {}
    for role, tensor in spec.tensors.items():
        pairs = list(zip(config.layouts[role].axes, tensor.shape or (), strict=False))
        if any(formula.names and axis.upper() not in formula.names for axis, formula in pairs):
            words = listing([f"{axis} runs along {formula}" for axis, formula in pairs if formula.names])
            by_words.setdefault(words, []).append(role)
    return [f"  in {listing(roles)}, {words}" for words, roles in by_words.items()]


def ways_back(shown: Outcome, outcomes: Sequence[Outcome], space: Space) -> list[str]:
    """If only the values or sizes that were chosen by default fail, how to say that they never occur."""
    failed, lines = [each for each in outcomes if each.failed], []
    if all(each.shown.kind in FINITE for each in failed):
        lines.append(
            f"the kernel passes on small integers; if it never gets {shown.shown.kind}, "
            'give the input a range, or set values = "exact"'
        )
    if all(each.config.is_far for each in failed):
        far = [name for name, (_, high) in space.ranges.items() if shown.config.sizes[name] > high]
        lines.append(f"if {listing(far)} is never so large, give its range in [sizes]")
    return lines


def ways_out(observations: Sequence[Observation]) -> list[str]:
    """How to say that what was observed is meant."""
    if not observations:
        return []
    lines = json.dumps(
        list(dict.fromkeys(str(each.remarks[0].at) for each in observations)), ensure_ascii=False
    )
    kinds = list(dict.fromkeys(each.hazard for each in observations))
    everywhere = f", or allow = {json.dumps(kinds)} for every line" if set(kinds) <= set(ALLOWABLE) else ""
    return [f"if the kernel does this on purpose, set allow = {lines}{everywhere}; --allow does the same"]
