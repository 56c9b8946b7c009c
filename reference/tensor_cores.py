"""One step of Hopper's tensor cores, as measured on an H100. docs/tensor-cores.md has the rule."""

from collections.abc import Sequence

import numpy as np

from clref.layouts.dtypes import F32, Array, DataType
from clref.reference.conversion import narrow_toward_zero

_LEAST_EXPONENT = -133
_KEPT_BITS = 25
_EXPONENT_OF_ZERO = -1000
"""So low that a product with a zero never has the largest exponent."""


def hopper_step(terms: Sequence[tuple[Array, Array]], start: Array, operands: DataType) -> Array:
    """`start` plus up to 16 products, as f32. The factors are values of `operands`. The arrays broadcast.

    float64 holds each product, and the sum of the cut terms, exactly. It also combines infinities and NaNs.
    """
    largest = np.maximum(_exponent(start, F32), _LEAST_EXPONENT)
    for a, b in terms:
        largest = np.maximum(largest, _exponent(a, operands) + _exponent(b, operands))
    units_in_one = np.ldexp(1.0, _KEPT_BITS - largest)
    units = np.trunc(start * units_in_one)
    for a, b in terms:
        units += np.trunc(np.multiply(a, b, dtype=np.float64) * units_in_one)
    exact = units / units_in_one
    total = np.where(np.abs(exact) >= 2.0**128, exact.astype(np.float32), narrow_toward_zero(exact, F32))
    return np.where(total == 0, np.float32(0), total)


def _exponent(values: Array, dtype: DataType) -> Array:
    """A subnormal has the exponent of its type's smallest normal number."""
    exponent = np.frexp(np.maximum(np.abs(values), dtype.least_normal))[1] - 1
    return np.where(values == 0, _EXPONENT_OF_ZERO, exponent)
