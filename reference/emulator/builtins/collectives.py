"""Votes, reductions and scans over a sub-group or a work-group."""

import re
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.builtins.signature import Signature, dtype_of
from clref.reference.emulator.builtins.teams import Teams, teams_of
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.rounding import widened
from clref.reference.emulator.value import Value, if_any

_NAME = re.compile(
    r"(?:intel_)?(?P<team>sub|work)_group_"
    r"(?:(?P<vote>all|any)|(?P<form>reduce|scan_inclusive|scan_exclusive)_(?P<operator>add|min|max))"
)
_OPERATORS: dict[str, np.ufunc] = {"add": np.add, "min": np.fmin, "max": np.fmax}
_VOTES = {"all": "min", "any": "max"}


def find(signature: Signature) -> Operation | None:
    if not (match := _NAME.fullmatch(signature.name)):
        return None
    is_sub_group, form, dtype = match["team"] == "sub", match["form"], dtype_of(signature.parameters[0])
    operator = _VOTES[match["vote"]] if match["vote"] else match["operator"]
    identity = _identity(operator, dtype)
    # Adding -0.0 changes nothing, whereas adding 0.0 would lose the sign of a sum of -0.0.
    padding = -identity if operator == "add" else identity

    def run(machine: LaunchMachine, value: Value) -> Value:
        machine.require_together(signature.name, is_sub_group)
        table = _Table(machine, teams_of(machine, is_sub_group))
        data = (value.data != 0).astype(dtype) if match["vote"] else value.data.view(dtype)
        data = table.results(_scanned(machine, table.of(data, padding), operator), form, identity)
        if value.marks is None:
            return Value(data.view(value.data.dtype))
        marks = table.results(_scanned_marks(machine, table.of(value.marks, 0)), form, 0)
        return Value(data.view(value.data.dtype), if_any(marks))

    return run


class _Table:
    """The running items laid out with a row for each team."""

    def __init__(self, machine: LaunchMachine, teams: Teams) -> None:
        items = machine.items
        self._is_full = items is machine.everyone and teams.smallest == teams.largest
        self._rows, self._places = items.of(teams.team), items.of(teams.place)
        if items is not machine.everyone:
            self._rows = np.unique(self._rows, return_inverse=True)[1]
        self._shape = (int(self._rows[-1]) + 1, teams.largest)

    def of(self, array: Array, padding: Any) -> Array:
        if self._is_full and len(array) > 1:
            return array.reshape(self._shape)
        table = np.full(self._shape, padding, array.dtype)
        table[self._rows, self._places] = array
        return table

    def results(self, scanned: Array, form: str | None, identity: Any) -> Array:
        """Each item's share of a table of inclusive scans."""
        if form == "scan_inclusive":
            return scanned[self._rows, self._places]
        if form == "scan_exclusive":
            return np.where(self._places == 0, identity, scanned[self._rows, self._places - 1])
        return scanned[:, -1].take(self._rows)


def _identity(operator: str, dtype: np.dtype[Any]) -> Array:
    least, most = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.array([{"add": 0, "min": most, "max": least}[operator]], dtype)


def _scanned(machine: LaunchMachine, table: Array, operator: str) -> Array:
    if not (machine.noise and operator == "add" and table.dtype.kind == "f"):
        return _OPERATORS[operator].accumulate(table, axis=1, dtype=table.dtype)
    sums = table.copy()
    for place in range(1, table.shape[1]):
        sums[:, place] = machine.rounded(widened(sums[:, place - 1]) + table[:, place], table.dtype, 1)
    return sums


def _scanned_marks(machine: LaunchMachine, table: Array) -> Array:
    marks, step = table.copy(), 1
    while step < marks.shape[1]:
        marks[:, step:] = machine.marker.merge(marks[:, :-step], marks[:, step:])
        step *= 2
    return marks
