"""convert_T, with every rounding and saturation."""

import re
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array, data_type
from clref.layouts.launch.program import SCALARS
from clref.reference.conversion import convert
from clref.reference.emulator.builtins.signature import Signature, dtype_of
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation, to_float, truncated
from clref.reference.emulator.value import Value

_NAME = re.compile(r"convert_([a-z]+)\d*(_sat)?(?:_(rt[ezpn]))?")
_TO_WHOLE = {"rte": np.rint, "rtz": np.trunc, "rtp": np.ceil, "rtn": np.floor}


def find(signature: Signature) -> Operation | None:
    if not (match := _NAME.fullmatch(signature.name)) or match[1] not in SCALARS:
        return None
    source, target = dtype_of(signature.parameters[0]), np.dtype(SCALARS[match[1]])
    saturates, mode, held = bool(match[2]), match[3], signature.result.dtype

    def run(machine: LaunchMachine, value: Value) -> Value:
        data = value.data.view(source)
        if target.kind == "f":
            return Value(rounded_to(machine, data, target, mode or "rte"), value.marks)
        if source.kind == "f":
            data = _TO_WHOLE[mode or "rtz"](data)
        if saturates:
            return Value(convert(data, data_type(target)).view(held), value.marks)
        if source.kind == "f":
            return truncated(machine, Value(data, value.marks), target)
        return Value(data.astype(held), value.marks)

    return run


def rounded_to(machine: LaunchMachine, data: Array, dtype: np.dtype[Any], mode: str) -> Array:
    """Integers or floats as floats of `dtype`."""
    if mode == "rte":
        return to_float(machine, data, dtype)
    near = data.astype(dtype)
    is_above, is_below = _sides(near, data)
    goal = {"rtz": 0, "rtp": np.inf, "rtn": -np.inf}[mode]
    is_beyond = {"rtz": np.where(data < 0, is_below, is_above), "rtp": is_below, "rtn": is_above}[mode]
    return np.where(is_beyond, np.nextafter(near, dtype.type(goal)), near)


def _sides(near: Array, data: Array) -> tuple[Array, Array]:
    """Whether the nearest float lies above the value, and whether below. No float holds every long."""
    if data.dtype.kind == "f":
        return near > data, near < data
    back = convert(near, data_type(data.dtype))
    is_past_all = near >= np.float64(np.iinfo(data.dtype).max + 1)
    return (back > data) | is_past_all, (back < data) | np.isneginf(near)
