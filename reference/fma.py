"""A true fused multiply-add for f32 and f16, which NumPy lacks."""

from typing import Any

import numpy as np

from clref.layouts.dtypes import Array

# A float64 halfway between two f32 or f16 values ends in at least 28 zero bits.
_BELOW_A_TIE = np.uint64(2**28 - 1)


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


def _sum_rounded_to_odd(a: Array, b: Array) -> Array:
    """For sums whose float64 is even: step to the odd neighbour on the side of the exact value."""
    total = a + b
    b_part = total - a
    error = (a - (total - b_part)) + (b - b_part)
    return np.where(np.abs(error) > 0, np.nextafter(total, np.copysign(np.inf, error)), total)
