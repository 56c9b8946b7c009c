"""Values for tensors, and garbage for what lies around them."""

import functools

import numpy as np

from clref.layouts.dtypes import BIN, F32, Array, DataType

MOODS = ("integers", "ordinary", "ordinary", "a few special", "special", "tiny", "any bits")
"""Kinds of values, the simplest first. Sums need the sparse kind, or nearly every result would be NaN."""

_EDGES = (1, 2, 127, 128, 129, 255, 256, 2048, 2049, 2051, 65504, 65519, 65520)
_WIDE_EDGES = (2**24 + 1, 2**24 + 3, 2**31 - 1, 2**31, 2**53 + 1, 2**60 + 2**36 + 1, 2**63 - 1, 2**63)
# Ties and their neighbours for rounding to integers and to f16, and the ends of the subnormal ranges.
_FRACTIONS = (0.5, 1.5, 2.5, 0.49999997, 126.5, 127.5, 254.5, 1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-23)
_TINY = (2**-14, 2**-14 - 2**-24, 2**-24, 2**-25, 3 * 2**-25, 2**-25 + 2**-48, 2**-126, 2**-149)


@functools.cache
def special_values(dtype: DataType) -> Array:
    """Ties, subnormals, ±0, infinities, NaNs with payloads, and both sides of every type's limits."""
    whole = [0, dtype.max, *_EDGES, *_WIDE_EDGES]
    if not dtype.is_float:
        signed = {dtype.min, *whole, *(-number for number in whole)}
        return np.array(sorted(number for number in signed if dtype.min <= number <= dtype.max), dtype.numpy)
    with np.errstate(over="ignore"):
        numbers: Array = np.array([*map(float, whole), *_FRACTIONS, *_TINY, np.inf, np.nan]).astype(
            dtype.numpy
        )
    infinity = np.array(np.inf, dtype.numpy).view(dtype.unsigned)
    signalling: Array = (infinity + np.array([1, 0x155], dtype.unsigned)).view(dtype.numpy)
    return np.append(numbers, np.append(-numbers, signalling))


def random_values(random: np.random.Generator, dtype: DataType, shape: tuple[int, ...], mood: str) -> Array:
    if dtype is BIN:
        return np.where(random.integers(0, 2, shape, bool), np.int8(1), np.int8(-1))
    if mood == "any bits" or (mood == "ordinary" and not dtype.is_float):
        return random_bytes(random, int(np.prod(shape)) * dtype.size_bytes).view(dtype.numpy).reshape(shape)
    if mood == "integers" or not dtype.is_float:
        values = random.integers(max(int(dtype.min), -9), 10, shape).astype(dtype.numpy)
    else:
        # Products of two tiny values are subnormal.
        scale = 2 if mood != "tiny" else 2.0**-68 if dtype is F32 else 2.0**-10
        values = (random.standard_normal(shape, np.float32) * np.float32(scale)).astype(dtype.numpy)
    if "special" in mood:
        count = values.size if mood == "special" else 2
        specials = special_values(dtype).view(dtype.unsigned)
        places = random.integers(0, values.size, count)
        values.view(dtype.unsigned).reshape(-1)[places] = specials[random.integers(0, len(specials), count)]
    return values


def random_bytes(random: np.random.Generator, size: int) -> Array:
    return random.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size]


def marker_bytes(random: np.random.Generator, size: int) -> Array:
    """Noise that is never a NaN, which would equal a NaN result, nor zero, the likeliest stray value."""
    return random_bytes(random, size) & np.uint8(0xBF) | np.uint8(0x01)
