"""A true fused multiply-add, which NumPy lacks."""

from fractions import Fraction
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array

# A float64 halfway between two f32 or f16 values ends in at least 28 zero bits.
_BELOW_A_TIE = np.uint64(2**28 - 1)
_HALVING = 2.0**27 + 1
_SAFE_EXPONENT = 400
"""Within it, no part of a product of doubles overflows or loses a bit."""


def fma(a: Any, b: Any, c: Any, dtype: Any = np.float32) -> Array:
    """a * b + c, rounded once to `dtype`. The operands must be values that f32 can hold.

    The product is exact in float64, but the sum is rounded there and again to `dtype`. That differs from
    one rounding only if the first lands on a tie of the second, so only such sums are looked at again.
    """
    product = np.multiply(a, b, dtype=np.float64)
    total = np.asarray(product + c)
    result = total.astype(dtype)
    suspect = total.view(np.uint64) & _BELOW_A_TIE == 0
    suspect &= total != result
    if suspect.any():
        parts = (np.broadcast_to(part, total.shape)[suspect].astype(np.float64) for part in (product, c))
        result[suspect] = _sum_rounded_to_odd(*parts)
    return result


def fma_of_doubles(a: Array, b: Array, c: Array) -> Array:
    """The product is held exactly as two doubles, and the small parts of the sum are rounded to odd."""
    a, b, c = np.broadcast_arrays(a, b, c)
    product, (a_high, a_low), (b_high, b_low) = a * b, _halves(a), _halves(b)
    lost = (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low
    total, error = _exact_sum(product, c)
    rest = _sum_rounded_to_odd(error, lost)
    is_finite = np.isfinite(a) & np.isfinite(b)
    result = np.where(np.abs(rest) > 0, total + rest, np.where(is_finite & np.isinf(c), c, total))
    is_extreme = np.abs(np.frexp([a, b, c])[1]).max(axis=0) > _SAFE_EXPONENT
    is_extreme &= is_finite & np.isfinite(c) & (a != 0) & (b != 0)
    result[is_extreme] = list(map(_fma_of_fractions, a[is_extreme], b[is_extreme], c[is_extreme]))
    return result


def _fma_of_fractions(a: float, b: float, c: float) -> float:
    total = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(total)
    except OverflowError:
        return np.inf if total > 0 else -np.inf


def _halves(x: Array) -> tuple[Array, Array]:
    scaled = x * _HALVING
    high = scaled - (scaled - x)
    return high, x - high


def _exact_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and what it lost."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _sum_rounded_to_odd(a: Array, b: Array) -> Array:
    """An inexact sum that is even steps to its odd neighbour on the side of the exact value."""
    total, error = _exact_sum(a, b)
    steps = (np.abs(error) > 0) & (total.view(np.uint64) & np.uint64(1) == 0)
    return np.where(steps, np.nextafter(total, np.copysign(np.inf, error)), total)
