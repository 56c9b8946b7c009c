"""The power function in f32, from IEEE operations alone. kernels/elementary.h is its twin, step for step.

A value "high + low" is an unevaluated sum of two floats, which carries about 48 bits.
"""

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.fma import fma

_f32 = np.float32
_LN2_HIGH, _LN2_LOW = _f32(float.fromhex("0x1.62e4p-1")), _f32(float.fromhex("0x1.7f7d1cp-20"))
_LOG2_E = _f32(float.fromhex("0x1.715476p0"))
_TWO_THIRDS_HIGH, _TWO_THIRDS_LOW = (
    _f32(float.fromhex("0x1.555556p-1")),
    _f32(float.fromhex("-0x1.555556p-26")),
)
_SQRT_HALF_BITS = 0x3F3504F3
_EXP_LIMIT = _f32(110)


def power(base: Array, exponent: float) -> Array:
    """base ** exponent within 2 ULP, for f32 bases. A negative base gives NaN, unless the exponent is 0."""
    y = _f32(exponent)
    ordinary = (base > 0) & (base < np.inf)
    x = np.where(ordinary, base, _f32(1))
    if y == 0:
        return np.ones_like(x)
    if y == -0.75:
        result = np.sqrt(np.sqrt(x)) / x
    else:
        high, low = log_parts(x)
        product = y * high
        result = np.where(x == 1, x, exp_parts(product, fma(y, low, fma(y, high, -product))))
    limit = np.where((base == 0) == (y < 0), _f32(np.inf), _f32(0))
    return np.where((base >= 0) & (y == y), np.where(ordinary, result, limit), _f32(np.nan))


def log_parts(x: Array) -> tuple[Array, Array]:
    """ln(x) as high + low, for positive finite x: e·ln 2 + 2·atanh(s), with x = m·2^e, s = (m-1)/(m+1)."""
    subnormal = x < _f32(2.0**-126)
    bits = np.where(subnormal, x * _f32(2.0**24), x).view(np.int32) - _SQRT_HALF_BITS
    e = ((bits >> 23) - np.where(subnormal, 24, 0)).astype(_f32)
    m = ((bits & 0x7FFFFF) + _SQRT_HALF_BITS).view(_f32)

    above = m - 1
    inverse = 1 / (m + 1)
    s = above * inverse
    s_low = fma(-s, above, fma(-2, s, above)) * inverse

    square = s * s
    cube = square * s
    cube_low = fma(3 * square, s_low, fma(fma(s, s, -square), s, fma(square, s, -cube)))
    series = np.asarray(_f32(2) / _f32(13))
    for divisor in (11, 9, 7, 5):
        series = fma(series, square, _f32(2) / _f32(divisor))
    factor_low = fma(series, square, _TWO_THIRDS_LOW)
    tail = cube * _TWO_THIRDS_HIGH
    tail_low = fma(cube, factor_low, fma(cube_low, _TWO_THIRDS_HIGH, fma(cube, _TWO_THIRDS_HIGH, -tail)))

    head, head_low = _ordered_sum(2 * s, tail)
    high, low = _ordered_sum(e * _LN2_HIGH, head)
    return _ordered_sum(high, fma(e, _LN2_LOW, low + (head_low + fma(2, s_low, tail_low))))


def exp_parts(high: Array, low: Array) -> Array:
    """exp(high + low) for a `high` that is not NaN: 2^n·exp(r), with |r| at most about ln(2)/2."""
    inside = np.abs(high) < _EXP_LIMIT
    high, low = np.where(inside, high, np.copysign(_EXP_LIMIT, high)), np.where(inside, low, _f32(0))
    n = np.rint(high * _LOG2_E)
    r = fma(-n, _LN2_HIGH, high) + fma(-n, _LN2_LOW, low)
    series = np.asarray(_f32(1) / _f32(5040))
    for factorial in (720, 120, 24, 6, 2):
        series = fma(series, r, _f32(1) / _f32(factorial))
    value = 1 + fma(r * r, series, r)
    # Two factors, since 2^n itself may not be a float.
    exponent = n.astype(np.int32)
    half = exponent >> 1
    result: Array = value * ((half + 127) << 23).view(_f32) * ((exponent - half + 127) << 23).view(_f32)
    return result


def _ordered_sum(larger: Array, smaller: Array) -> tuple[Array, Array]:
    total = larger + smaller
    return total, smaller - (total - larger)
