"""Values for tensors."""

import functools
from collections.abc import Callable
from enum import StrEnum

import numpy as np

from clref.conformance.core.allocation import random_bytes
from clref.conformance.generation.scales import Scales
from clref.layouts.dtypes import Array, DataType, native_dtype
from clref.layouts.layout import Layout
from clref.reference.conversion import convert


class ValueKind(StrEnum):
    INTEGERS = "small integers"
    NEGATIVE = "negative integers"
    POSITIVE = "positive integers"
    ONES = "ones"
    HUNDREDS = "integers in the hundreds"
    HALVES = "multiples of a half"
    NOT_FINITE = "integers, infinities and NaN"
    ORDINARY = "ordinary values"
    FEW_SPECIAL = "a few special values"
    """Sums need this sparse kind, or nearly every result would be NaN."""
    SPECIAL = "special values"
    TINY = "tiny values"
    ANY_BITS = "any bits"
    AROUND_ONE = "real values around ±1"
    QUARTERS = "multiples of a quarter"
    SMALL = "real values close to 0"
    LARGE = "large real values"
    ALL_POSITIVE = "positive real values"
    ALL_NEGATIVE = "negative real values"
    FAR_NEGATIVE = "large negative real values"
    OFFSET = "large real values that lie close together"
    CONSTANT = "real values that are all equal"
    EVERY_BIT = "integers that use every bit"
    LARGE_INTEGERS = "integers that f32 cannot hold"
    WHOLE_RANGE = "real values over their whole range"


SMALL_INTEGERS = {ValueKind.INTEGERS: 0, ValueKind.NEGATIVE: -1, ValueKind.POSITIVE: 1}
"""The kinds whose sums are exact in any order, each with its sign."""
REAL = (ValueKind.ORDINARY, ValueKind.FEW_SPECIAL, ValueKind.SPECIAL, ValueKind.TINY, ValueKind.ANY_BITS)
DRAWN = (ValueKind.INTEGERS, ValueKind.ORDINARY, *REAL)
"""What a case of a built-in kernel chooses from, the simplest first."""
WIDE = (ValueKind.HUNDREDS, ValueKind.HALVES, ValueKind.NOT_FINITE, *REAL)
"""What `values = "any"` adds."""
FINITE_FLOATS = (
    ValueKind.AROUND_ONE,
    ValueKind.QUARTERS,
    ValueKind.SMALL,
    ValueKind.LARGE,
    ValueKind.ALL_POSITIVE,
    ValueKind.ALL_NEGATIVE,
    ValueKind.FAR_NEGATIVE,
    ValueKind.OFFSET,
    ValueKind.CONSTANT,
)
FINITE = (*FINITE_FLOATS, ValueKind.EVERY_BIT, ValueKind.LARGE_INTEGERS, ValueKind.WHOLE_RANGE)
"""What `values = "auto"` adds."""

_EDGES = (1, 2, 127, 128, 129, 255, 256, 2048, 2049, 2051, 65504, 65519, 65520)
_WIDE_EDGES = (2**24 + 1, 2**24 + 3, 2**31 - 1, 2**31, 2**53 + 1, 2**60 + 2**36 + 1, 2**63 - 1, 2**63)
# Ties and their neighbours for rounding to integers and to f16, and the ends of the subnormal ranges.
_FRACTIONS = (0.5, 1.5, 2.5, 0.49999997, 126.5, 127.5, 254.5, 1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-23)
_TINY = (2**-14, 2**-14 - 2**-24, 2**-24, 2**-25, 3 * 2**-25, 2**-25 + 2**-48, 2**-126, 2**-149)
# The same for bf16 and the 8-bit floats, with values that a detour through f32 would round the wrong way.
_LATER_EDGES = (7, 8, 15, 16, 17, 19, 257, 259, 448, 464, 465, 2**15, 57344, 61439, 61440, 2**16)
_LATER_TIES = (2**30 + 2**22 + 1, 2**63 + 2**55 + 1, 1 + 2**-4, 1 + 2**-3, 1 + 2**-8, 1 + 2**-8 + 2**-40)
_LATER_TINY = (2**-9, 2**-10, 3 * 2**-10, 2**-17, 2**-133, 2**-134, 3 * 2**-134, 2**-150, 2**-1074)


@functools.cache
def special_values(dtype: DataType) -> Array:
    """Ties, subnormals, ±0, infinities, NaNs with payloads, and both sides of every type's limits."""
    later = (*_LATER_EDGES, 2**32, 2**64, *_LATER_TIES, *_LATER_TINY)
    whole = [0, dtype.max, *_EDGES, *_WIDE_EDGES, *later]
    if not dtype.is_float:
        signed = {dtype.min, *map(int, whole), *(-int(number) for number in whole)}
        return np.array(sorted(number for number in signed if dtype.min <= number <= dtype.max), dtype.numpy)
    numbers = convert(np.array([*map(float, whole), *_FRACTIONS, *_TINY, np.inf, np.nan]), dtype)
    payloads = [each for each in (1, 0x155) if dtype.has_infinity and each < 2 ** (dtype.precision - 2)]
    signalling = dtype.decode(np.array([dtype.bits_of(np.inf) + each for each in payloads], dtype.unsigned))
    return np.concatenate([numbers, -numbers, signalling])


def random_values(
    random: np.random.Generator, dtype: DataType, shape: tuple[int, ...], kind: ValueKind
) -> Array:
    if dtype.is_sign:
        return dtype.decode(random.integers(0, 2, shape, bool))
    if kind == ValueKind.ANY_BITS or (kind == ValueKind.ORDINARY and not dtype.is_float):
        noise = random_bytes(random, int(np.prod(shape)) * dtype.numpy.itemsize).view(dtype.numpy)
        return dtype.decode(dtype.encode(noise)).reshape(shape)
    if kind == ValueKind.HUNDREDS:
        return random.integers(0, int(min(dtype.max, 400)), shape, endpoint=True).astype(dtype.numpy)
    if kind == ValueKind.HALVES:
        return convert(random.integers(-600, 600, shape) / 2, dtype)
    if kind in (ValueKind.INTEGERS, ValueKind.NOT_FINITE) or not dtype.is_float:
        values = random.integers(int(max(dtype.min, -9)), int(min(dtype.max, 9)) + 1, shape).astype(
            dtype.numpy
        )
    else:
        # Products of two tiny values are subnormal.
        scale = 2 if kind != ValueKind.TINY else dtype.least_normal**0.5 * dtype.epsilon**0.25
        normal = random.standard_normal(shape, np.result_type(native_dtype(dtype.numpy), np.float32))
        values = (normal * scale).astype(dtype.numpy)
    if kind == ValueKind.NOT_FINITE and dtype.is_float:
        odd_ones = convert(random.permutation([np.inf, -np.inf, np.nan, -0.0]), dtype)
        values.flat[random.integers(0, values.size, 4)] = odd_ones
    if kind in (ValueKind.SPECIAL, ValueKind.FEW_SPECIAL):
        count = values.size if kind == ValueKind.SPECIAL else 2
        specials = special_values(dtype).view(dtype.unsigned)
        places = random.integers(0, values.size, count)
        values.view(dtype.unsigned).reshape(-1)[places] = specials[random.integers(0, len(specials), count)]
    return values


def small_integers(random: np.random.Generator, layout: Layout, most: int, share: float, sign: int) -> Array:
    """Up to `most`, of this sign or with 0 of both, and with all but a share of them zero."""
    if layout.dtype.is_sign:
        return random_values(random, layout.dtype, layout.shape, ValueKind.INTEGERS)
    values = random.integers(abs(sign), int(min(most, layout.dtype.max)) + 1, layout.shape)
    if layout.dtype.min < 0:
        values *= sign or random.integers(0, 2, layout.shape) * 2 - 1
    if share < 1:
        values *= random.random(layout.shape) < share
    return values.astype(layout.dtype.numpy)


def finite_floats(random: np.random.Generator, layout: Layout, kind: ValueKind, scales: Scales) -> Array:
    normal, (small, large, offset) = random.standard_normal(layout.shape), scales
    makers: dict[ValueKind, Callable[[], Array]] = {
        ValueKind.AROUND_ONE: lambda: normal,
        ValueKind.QUARTERS: lambda: random.integers(-40, 41, layout.shape) / 4,
        ValueKind.SMALL: lambda: normal * small,
        ValueKind.LARGE: lambda: normal * large,
        ValueKind.ALL_POSITIVE: lambda: np.abs(normal),
        ValueKind.ALL_NEGATIVE: lambda: -np.abs(normal),
        ValueKind.FAR_NEGATIVE: lambda: -large * (1 + np.abs(normal)),
        ValueKind.OFFSET: lambda: offset + normal,
        ValueKind.CONSTANT: lambda: np.full(layout.shape, normal.flat[0]),
    }
    values, dtype = makers[kind](), layout.dtype
    if kind is ValueKind.LARGE and dtype.size_bits == 8:
        # So few values fit in a byte that its largest and its smallest should be among them.
        anything = random_values(random, dtype, layout.shape, ValueKind.ANY_BITS).astype(np.float64)
        values = np.where(np.isfinite(anything) & (random.random(layout.shape) < 1 / 2), anything, values)
    return values.astype(dtype.numpy)


def wide_integers(random: np.random.Generator, layout: Layout, kind: ValueKind) -> Array:
    """The whole range, with its ends more often, but for wide signed types, whose sums must not overflow."""
    dtype = layout.dtype
    if dtype.is_sign:
        return random_values(random, dtype, layout.shape, kind)
    reach = 2**25 if kind is ValueKind.LARGE_INTEGERS else 2**15
    is_whole = dtype.size_bits <= 16 or (dtype.min == 0 and kind is not ValueKind.LARGE_INTEGERS)
    low, high = (int(dtype.min), int(dtype.max)) if is_whole else (max(int(dtype.min), -reach), reach)
    ends = np.array([low, high], np.int64 if high < 2**63 else np.uint64)
    values = random.integers(low, high, layout.shape, ends.dtype, endpoint=True)
    is_at_end = random.random(layout.shape) < 1 / 16
    return np.where(is_at_end, random.choice(ends, layout.shape), values).astype(dtype.numpy)
