"""Shrink the values of a failing case, and say which of them are left."""

import dataclasses
from collections.abc import Callable, Collection

import numpy as np

from clref.conformance.core.case import Case, Symptom
from clref.conformance.core.report import Report
from clref.conformance.generation.shrink import VALUE_TRIES, shrink_values
from clref.layouts.dtypes import Array

_SHOWN = 4
_MOST_ELEMENTS = 2**16


def with_simplest_values(
    report: Report,
    rerun: Callable[[Case], Report | None],
    tries: int = VALUE_TRIES,
    fixed: Collection[str] = (),
) -> tuple[Report, list[str]]:
    """A report on simpler values for which the very same elements go wrong, and lines about those values.

    `rerun` gets a case with other inputs, and has to work out anew what is expected of it. The inputs in
    `fixed` keep their values.
    """
    case, best = report.case, report
    inputs = {
        name: each
        for name, each in case.inputs.items()
        if not case.layouts[name].dtype.is_sign and name not in (*fixed, *case.blocks)
    }
    if (
        report.symptom is not Symptom.WRONG
        or not 0 < sum(each.size for each in inputs.values()) <= _MOST_ELEMENTS
    ):
        return report, []

    def still_fails(values: dict[str, Array]) -> bool:
        nonlocal best
        changed = {name: case.before[name].with_data(each) for name, each in values.items()}
        again = rerun(dataclasses.replace(case, before={**case.before, **changed}))
        if again is None or _places(again) != _places(report):
            return False
        best = again
        return True

    # Where any values would do, the first ones stay: a saved case of zeros would let a wrong repair pass.
    if (simplest := shrink_values(inputs, still_fails, tries)) is None:
        return report, []
    return best, [_describe(name, case.layouts[name].axes, each) for name, each in simplest.items()]


def _places(report: Report) -> list[object]:
    return [(each.tensor, each.kind, each.offsets.tolist()) for each in report.findings]


def _describe(name: str, axes: str, values: Array) -> str:
    places = np.argwhere(values != 0)
    if len(places) > _SHOWN:
        left = [f"{len(places)} values"]
    else:
        left = [f"{values[tuple(at)]!s} at {' '.join(map('{}={}'.format, axes, at))}" for at in places]
    return f"{name} was simplified to zeros" + (f", except for {', '.join(left)}" if left else "")
