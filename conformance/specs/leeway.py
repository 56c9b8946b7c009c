"""The largest errors that passed, over a whole sweep."""

import threading
from typing import NamedTuple

import numpy as np

from clref.conformance.core.report import Report
from clref.conformance.core.tolerance import largest_finite
from clref.conformance.generation.values import ValueKind
from clref.conformance.specs.config import Config
from clref.conformance.specs.sensitivity import precision
from clref.layouts.dtypes import DataType

_NEGLIGIBLE = 32
"""Results below this many last places of the inputs, such as a sigmoid's tail, are no measure of an error."""


class Passed(NamedTuple):
    """An element that differs from the truth, in a run that passed."""

    error: float
    config: Config
    kind: ValueKind
    report: Report
    output: str
    place: tuple[int, ...]


class Leeway:
    """Errors are comparable only within one output, one type and one kind of values."""

    def __init__(self) -> None:
        self._worst: dict[tuple[str, DataType, ValueKind], Passed] = {}
        self._largest: dict[tuple[str, DataType, ValueKind], float] = {}
        self._lock = threading.Lock()

    def add(self, config: Config, kind: ValueKind, report: Report) -> None:
        least = _NEGLIGIBLE * precision(config) * largest_finite(report.case.inputs.values())
        for name, expected in report.case.expected.items():
            tolerance, key = report.case.tolerances[name], (name, config.layouts[name].dtype, kind)
            errors = tolerance.errors(expected, report.execution.after[name].data)
            counts = np.isfinite(expected) & np.isfinite(errors) & ~tolerance.left_out(expected)
            errors = np.where(counts, errors, 0)
            largest = np.abs(expected[counts].astype(float)).max(initial=0)
            place = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
            passed = Passed(float(errors[place]), config, kind, report, name, place)
            with self._lock:
                self._largest[key] = max(self._largest.get(key, 0), float(largest), least)
                if passed.error:
                    both = (passed, self._worst.get(key, passed))
                    self._worst[key] = max(both, key=lambda each: (each.error, each.config.key))

    def worst(self) -> list[tuple[Passed, float]]:
        """Each with the size of the largest true value among its kind."""
        keys = sorted(self._worst, key=str)
        return [(self._worst[key], self._largest[key]) for key in keys]
