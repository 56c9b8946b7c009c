"""How small and how large real values may be, from the range and the precision of a case's float types."""

import math
from collections.abc import Collection
from typing import NamedTuple

from clref.layouts.dtypes import DataType

_SMALLEST, _LARGEST = 1e-4, 100.0
"""Enough to matter beside a usual epsilon, and to overflow exp in f32."""
_TERMS = 1000
_REACH = 8
"""No value is drawn that is so many times its scale."""


class Scales(NamedTuple):
    small: float
    large: float
    offset: float
    """Values lie around it, about 1 apart."""


def scales_for(floats: Collection[DataType]) -> Scales:
    """Every type holds the values, and one that a kernel may compute in holds their squares and sums.

    >>> from clref.layouts.dtypes import F16
    >>> scales_for([F16])
    Scales(small=0.002, large=8.0, offset=8.0)
    """
    small, large = _SMALLEST, _LARGEST
    for dtype in floats:
        small, large = max(small, dtype.least_normal), min(large, dtype.max / _REACH)
        if dtype.size_bits > 8:
            small = max(small, _one_digit(math.sqrt(dtype.least_normal) / 4))
            large = min(large, _one_digit(math.sqrt(dtype.max / _TERMS)))
    return Scales(small, large, min([large, *(1 / dtype.epsilon for dtype in floats)]))


def saturating_scale(inputs: Collection[DataType], outputs: Collection[DataType]) -> float:
    """A scale at which a quantiser with these types has to saturate, as far as its inputs can get there."""
    wanted = max([_LARGEST, *(dtype.max for dtype in outputs if dtype.is_float)])
    floats = [dtype for dtype in inputs if dtype.is_float]
    return min([wanted, *(min(math.sqrt(dtype.max), dtype.max / _REACH) for dtype in floats)])


def _one_digit(value: float) -> float:
    return float(f"{value:.0e}")
