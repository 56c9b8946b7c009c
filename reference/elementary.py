"""exp, log, tanh and powers in f32, from IEEE operations alone. kernels/elementary.h is the twin of this.

A value "high + low" is an unevaluated sum of two floats, which carries about 48 bits.
"""

import functools
from collections.abc import Callable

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
_EXPM1_DIRECT = _f32(0.34375)
_TANH_DIRECT = _f32(0.625)
# A least-squares fit of (tanh(x) / x - 1) / x^2 in x^2, up to _TANH_DIRECT; the highest power comes first.
_TANH_SERIES = [
    _f32(float.fromhex(text))
    for text in ("-0x1.79dd0ep-8", "0x1.532622p-6", "-0x1.b86952p-5", "0x1.1108c2p-3", "-0x1.55553cp-2")
]
# Below this, an error of 2 ULP is under a half.
_WHOLE_POWER_LIMIT = _f32(2**21)


def _in_float64(exact: Callable[..., Array]) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """For the reference's float64 mode: hand float64 arguments to NumPy's own function."""

    def decorate(ours: Callable[..., Array]) -> Callable[..., Array]:
        return functools.wraps(ours)(lambda x, *rest: (exact if x.dtype == np.float64 else ours)(x, *rest))

    return decorate


@_in_float64(np.exp)
def exp(x: Array) -> Array:
    return np.where(x == x, exp_parts(x, np.zeros((), _f32)), x)


@_in_float64(np.expm1)
def expm1(x: Array) -> Array:
    return np.where(np.abs(x) < _EXPM1_DIRECT, np.copysign(_expm1_series(x), x), exp(x) - 1)


@_in_float64(np.log)
def log(x: Array) -> Array:
    ordinary = (x > 0) & (x < np.inf)
    limit = np.where(x == 0, _f32(-np.inf), np.where(x < 0, _f32(np.nan), x))
    return np.where(ordinary, log_parts(np.where(ordinary, x, _f32(1)))[0], limit)


@_in_float64(np.log1p)
def log1p(x: Array) -> Array:
    """For x from 0 to 1. The quotient restores what 1 + x rounds away."""
    total = 1 + x
    result: Array = log(total) + (x - (total - 1)) / total
    return result


@_in_float64(np.tanh)
def tanh(x: Array) -> Array:
    size, square = np.abs(x), x * x
    series = functools.reduce(
        lambda total, term: fma(total, square, term), _TANH_SERIES[1:], np.asarray(_TANH_SERIES[0])
    )
    near, far = fma(size * square, series, size), 1 - 2 / (exp(2 * size) + 1)
    result: Array = np.copysign(np.where(size < _TANH_DIRECT, near, far), x)
    return result


@_in_float64(np.power)
def signed_power(base: Array, y: Array) -> Array:
    """C's pow, for any base. Squares, reciprocals, roots and small whole results are correctly rounded."""
    size, is_whole = np.abs(base), np.trunc(y) == y
    result = power(size, y)
    is_count = is_whole & (y > 0) & (np.trunc(size) == size) & (result < _WHOLE_POWER_LIMIT)
    result = np.where(is_count, np.rint(result), result)
    for exponent, exact in ((1, size), (2, size * size), (-1, 1 / size), (0.5, np.sqrt(size))):
        result = np.where(y == exponent, exact, result)
    result = np.where(is_whole & (np.trunc(y / 2) != y / 2), np.copysign(result, base), result)
    return np.where(base == 1, base, np.where((base < 0) & (size < np.inf) & ~is_whole, _f32(np.nan), result))


def maximum(a: Array, b: Array) -> Array:
    """IEEE's maximumNumber: a NaN is ignored and +0 is above -0, so the order of a fold cannot matter."""
    return np.where((a > b) | (b != b) | ((a == b) & np.signbit(b)), a, b)


def minimum(a: Array, b: Array) -> Array:
    return np.where((a < b) | (b != b) | ((a == b) & np.signbit(a)), a, b)


def power(base: Array, exponent: float | Array) -> Array:
    """base ** exponent within 2 ULP, for f32 bases. A negative base gives NaN, unless the exponent is 0."""
    y = np.asarray(exponent, _f32)
    ordinary = (base > 0) & (base < np.inf)
    x = np.where(ordinary, base, _f32(1))
    result = np.sqrt(np.sqrt(x)) / x
    if (y != -0.75).any():
        high, low = log_parts(x)
        product = y * high
        general = np.where(x == 1, x, exp_parts(product, fma(y, low, fma(y, high, -product))))
        result = np.where(y == -0.75, result, general)
    limit = np.where((base == 0) == (y < 0), _f32(np.inf), _f32(0))
    result = np.where((base >= 0) & (y == y), np.where(ordinary, result, limit), _f32(np.nan))
    return np.where(y == 0, _f32(1), result)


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
    value = 1 + _expm1_series(r)
    # Two factors, since 2^n itself may not be a float.
    exponent = n.astype(np.int32)
    half = exponent >> 1
    result: Array = value * ((half + 127) << 23).view(_f32) * ((exponent - half + 127) << 23).view(_f32)
    return result


def _expm1_series(r: Array) -> Array:
    series = np.asarray(_f32(1) / _f32(5040))
    for factorial in (720, 120, 24, 6, 2):
        series = fma(series, r, _f32(1) / _f32(factorial))
    return fma(r * r, series, r)


def _ordered_sum(larger: Array, smaller: Array) -> tuple[Array, Array]:
    total = larger + smaller
    return total, smaller - (total - larger)
