"""The numbers behind `range` and `init`, for one case."""

import math
from typing import Any

import numpy as np

from clref.conformance.specs.names import Unfit, Values
from clref.conformance.specs.tensor_keys import Number
from clref.layouts.dtypes import DataType
from clref.layouts.errors import InputError
from clref.layouts.formulas.formula import Formula
from clref.reference.conversion import convert


def range_of(role: str, ends: tuple[Number, Number], dtype: DataType, values: Values) -> tuple[Any, Any]:
    """The least and the greatest value of the type that lie in the range. A float's may be infinite."""
    low, high = (_number(each, values) for each in ends)
    if dtype.is_float:
        least, most = _float_within(low, math.inf, dtype), _float_within(high, -math.inf, dtype)
    else:
        least = math.ceil(min(max(low, dtype.min), dtype.max + 1))
        most = math.floor(max(min(high, dtype.max), dtype.min - 1))
    if not least <= most:
        raise Unfit(f"the range of {role} is {low} to {high}, which holds no {dtype}")
    return least, most


def init_of(role: str, given: Number, dtype: DataType, values: Values) -> int | float:
    number: int | float = _number(given, values)
    if not dtype.is_float and not (dtype.min <= number <= dtype.max and number == int(number)):
        raise InputError(f"init of {role} is {number}, which is no {dtype}; give a value of that type")
    return number


def _number(given: Number, values: Values) -> Any:
    return given.evaluate(values) if isinstance(given, Formula) else given


def _float_within(end: float, inwards: float, dtype: DataType) -> float:
    if abs(end) > dtype.max:
        return math.copysign(math.inf, end)
    near = convert(np.array([end], np.float64), dtype)
    is_outside = float(near[0]) < end if inwards > 0 else float(near[0]) > end
    goal = np.array([math.copysign(dtype.max, inwards)]).astype(near.dtype)
    return float((np.nextafter(near, goal) if is_outside else near)[0])
