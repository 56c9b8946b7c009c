"""The relational functions, and those that only pick bits or components."""

from collections.abc import Callable

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.builtins.pure import exact
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation, select
from clref.reference.emulator.value import Value, combined, if_any, stacked

_TESTS: dict[str, Callable[..., Array]] = {
    "isequal": np.equal,
    "isnotequal": np.not_equal,
    "isgreater": np.greater,
    "isgreaterequal": np.greater_equal,
    "isless": np.less,
    "islessequal": np.less_equal,
    "islessgreater": lambda a, b: (a < b) | (a > b),
    "isfinite": np.isfinite,
    "isinf": np.isinf,
    "isnan": np.isnan,
    "isnormal": lambda x: np.isfinite(x) & (np.abs(x) >= np.finfo(x.dtype).smallest_normal),
    "isordered": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "isunordered": lambda a, b: np.isnan(a) | np.isnan(b),
    "signbit": np.signbit,
}
_VOTES: dict[str, Callable[..., Array]] = {"any": np.any, "all": np.all}


def find(signature: Signature) -> Operation | None:
    name = signature.name
    if name in _TESTS:
        true = np.int8(-1 if signature.result.count > 1 else 1)
        return exact(signature, lambda *arrays: np.where(_TESTS[name](*arrays), true, np.int8(0)))
    if name in _VOTES:
        return exact(signature, lambda x: _VOTES[name](np.atleast_2d(x) < 0, axis=0))
    return _PICKERS.get(name)


def _select(machine: LaunchMachine, if_false: Value, if_true: Value, condition: Value) -> Value:
    holds = condition.data < 0 if condition.data.ndim > 1 else condition.data != 0
    return select(machine, Value(holds, condition.marks), if_true, if_false)


def _bitselect(machine: LaunchMachine, if_clear: Value, if_set: Value, mask: Value) -> Value:
    clear, set_, bits = (each.data.view(f"i{each.data.itemsize}") for each in (if_clear, if_set, mask))
    data = (clear & ~bits | set_ & bits).view(mask.data.dtype)
    if machine.marker.of_all(if_clear, if_set, mask) is None:
        return Value(data)
    used = [
        Value(data, if_any(np.where(bits == unused_at, 0, each.all_marks())))
        for each, unused_at in ((if_clear, -1), (if_set, 0))
    ]
    return machine.marker.derived(data, mask, *used)


def _shuffle(machine: LaunchMachine, *values: Value) -> Value:
    *sources, mask = values

    def pick(*arrays: Array) -> Array:
        table = stacked(*arrays)
        return np.take_along_axis(table, mask.data & len(table) - 1, axis=0)

    picked = combined(pick, *sources)
    return machine.marker.derived(picked.data, picked, mask)


_PICKERS: dict[str, Operation] = {
    "select": _select,
    "bitselect": _bitselect,
    "shuffle": _shuffle,
    "shuffle2": _shuffle,
}
