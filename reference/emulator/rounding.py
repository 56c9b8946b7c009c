"""Round each inexact operation another way, within the error that OpenCL allows it."""

import collections
import functools
import random
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clref.layouts.dtypes import BF16, Array
from clref.layouts.launch.observation import SourceLine

_MOST_IN_HALF = 2
_LARGEST_HALF = 65504.0
_LOW_BITS = {2: 2**5 - 1, 4: 2**12 - 1, 8: 2**26 - 1}
_FORMS: dict[int, tuple[Any, Any, float]] = {
    4: (np.uint32(0xFF << 23), np.float32(2.0**127), 2.0**-23),
    8: (np.uint64(0x7FF << 52), np.float64(2.0**1023), 2.0**-52),
}
_LEAST_STOCK = 2**15
_MOST_TAKEN_APART = 16
"""A kernel may round all the components of a vector, one by one, before it uses the first."""
_RUNNING_RATIO = 64
"""A sum that is this many times its next term counts as a running one."""


class Rounded(NamedTuple):
    """What was inexact in a run. It is false if nothing was."""

    lines: frozenset[SourceLine] = frozenset()
    has_literals: bool = False
    left_half_range: bool = False
    """Whether a result in half became infinite or zero."""

    def __bool__(self) -> bool:
        return bool(self.lines) or self.has_literals

    def __or__(self, other: "Rounded") -> "Rounded":
        return Rounded(
            self.lines | other.lines,
            self.has_literals or other.has_literals,
            self.left_half_range or other.left_half_range,
        )


@dataclass
class Noise:
    seed: int
    narrowest_bytes: int = 4
    """Operations in a narrower type are never moved, so that a needless half gets no allowance."""
    moves_conversions: bool = True
    """From integers to floats."""
    moves_exact: bool = False
    """Also move arithmetic whose result is exact, since a device may have rearranged it."""
    moves_running_sums: bool = True
    """In half, where such a sum stalls."""
    is_extreme: bool = False
    """Move by the whole error, up or down. That leaves fewer results where they were by luck."""
    caps_exponentials: bool = False
    """Stop exp at the largest half. That shows what a sigmoid's tail loses by overflowing to a zero."""
    is_relaxed: bool = False
    """Let every function of floats err as the native_ ones do, which a build option may allow a device."""
    moves_bf16: bool = False
    """Move a float that the kernel has rounded to bf16 by hand, if it goes on to compute with it."""
    only: SourceLine | None = None
    """Move the operations of this line alone."""

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)
        self._lines: set[SourceLine] = set()
        self._moved_literals: dict[tuple[str, tuple[int, ...], bytes], Array] = {}
        self._has_literals = self._left_half_range = False
        self._taken_apart: collections.deque[Array] = collections.deque(maxlen=_MOST_TAKEN_APART)

    @property
    def seen(self) -> Rounded:
        return Rounded(frozenset(self._lines), self._has_literals, self._left_half_range)

    def rounded(
        self,
        wide: Array,
        dtype: np.dtype[Any],
        ulps: float,
        at: SourceLine,
        inexact: Any = False,
        stays: Any = False,
    ) -> Array:
        """`wide` in `dtype`. Noise is added before the rounding, or a long sum's bias would not show.

        Where `stays` is true nothing is moved, and the line does not count as one that rounds.
        """
        plain = wide.astype(dtype)
        if dtype.itemsize < self.narrowest_bytes or self.only not in (None, at):
            return plain
        is_moved = plain != wide
        if dtype.itemsize == 2:
            ulps = min(ulps, _MOST_IN_HALF)
            self._left_half_range |= bool((is_moved & (np.isinf(plain) | (plain == 0))).any())
        if inexact is not False or self.moves_exact:
            is_moved = is_moved | inexact | self.moves_exact
        if stays is not False:
            is_moved = is_moved & ~stays
        if not np.count_nonzero(is_moved):
            return plain
        self._lines.add(at)
        shares = self._shares(wide.size).reshape(wide.shape)
        if dtype.itemsize != 2:
            moved = (wide + shares * _reach(plain, ulps)).astype(dtype)
            return np.where(is_moved & np.isfinite(moved) & np.isfinite(plain) & (plain != 0), moved, plain)
        # Subnormal values are common in half, and are moved too. Zeros, signs and finiteness stay.
        moved = (wide + shares * ulps * np.spacing(plain)).astype(dtype)
        ratio = moved / plain
        return np.where(is_moved & (ratio > 0) & (ratio < np.inf), moved, plain)

    def shifted(self, wide: Array, error: float) -> Array:
        """Moved by an absolute error. Only a device's result is given this room."""
        return wide + error * self._shares(wide.size).reshape(wide.shape) if self.moves_exact else wide

    def capped(self, wide: Array, dtype: np.dtype[Any], at: SourceLine) -> Array:
        """`wide` is the value of an exponential function, before it is `rounded`."""
        is_moved_half = dtype.itemsize == self.narrowest_bytes == 2 and self.only in (None, at)
        if not (self.caps_exponentials and is_moved_half):
            return wide
        overflows = wide > _LARGEST_HALF
        if overflows.any():
            self._lines.add(at)
            self._left_half_range = True
        return np.where(overflows, _LARGEST_HALF, wide)

    def reinterpreted(self, given: Array, result: Array, at: SourceLine) -> Array:
        """`result` has the bits of `given`, in another type.

        OpenCL has no bf16, so a kernel rounds to it with integers, between as_uint and as_float. That is
        recognised by its result: the nearest bf16 to a float which the same work-item has just taken apart.
        A result that is only stored never comes back as a float, and so has to be the nearest.
        """
        if given.dtype == np.float32:
            self._taken_apart.append(given)
            return result
        if result.dtype != np.float32 or self.only not in (None, at):
            return result
        for source in (each for each in reversed(self._taken_apart) if each.shape == result.shape):
            nearest = source.astype(BF16.numpy)
            is_rounded = (result == nearest) & (result != source) & np.isfinite(result) & (result != 0)
            if is_rounded.any():
                self._lines.add(at)
                steps = np.spacing(nearest).astype(np.float64) * self._shares(source.size).reshape(
                    source.shape
                )
                moved = (source + steps).astype(BF16.numpy).astype(np.float32)
                return np.where(is_rounded & np.isfinite(moved), moved, result)
        return result

    def _shares(self, count: int) -> Array:
        """Random numbers from -1 to 1. To cut them from a stock is much quicker than to draw them."""
        stock = _stock(max(count, _LEAST_STOCK).bit_length() + 1, self.is_extreme)
        start = int(self._random.random() * (len(stock) - count))
        return stock[start : start + count]

    def summed(self, first: Array, second: Array, dtype: np.dtype[Any], at: SourceLine) -> Array:
        """`rounded` for a sum. The first term is widened already."""
        is_running: Any = False
        if dtype.itemsize == 2 and not self.moves_running_sums:
            sizes = np.abs(first), np.abs(widened(second))
            is_running = np.maximum(*sizes) >= _RUNNING_RATIO * np.minimum(*sizes)
        return self.rounded(first + second, dtype, 1, at, stays=is_running)

    def narrowed(self, wide: Array, dtype: np.dtype[Any], at: SourceLine) -> Array:
        """`rounded` for a conversion. A running sum may be kept in half by those too."""
        is_running = dtype.itemsize == 2 and not self.moves_running_sums and wide % 1 == 0
        return self.rounded(wide, dtype, 1, at, stays=is_running)

    def literal(self, data: Array) -> Array:
        """A constant such as 0.1f is itself a rounded value. Equal ones move alike throughout a run."""
        if data.dtype.kind != "f" or data.itemsize < self.narrowest_bytes or self.only:
            return data
        if (key := (data.dtype.char, data.shape, data.tobytes())) not in self._moved_literals:
            self._moved_literals[key] = self._moved_literal(data)
        return self._moved_literals[key]

    def _moved_literal(self, data: Array) -> Array:
        bits = data.view(f"u{data.itemsize}")
        is_rounded = (bits & _LOW_BITS[data.itemsize] != 0) & (data != np.trunc(data)) & np.isfinite(data)
        if not is_rounded.any():
            return data
        self._has_literals = True
        sizes = np.abs(data).view(bits.dtype).ravel().tolist()
        steps = [np.random.default_rng([self.seed, size]).integers(-1, 2) for size in sizes]
        moved: Array = (bits + np.reshape(steps, data.shape).astype(bits.dtype)).view(data.dtype)
        return np.where(is_rounded, moved, data)


@functools.cache
def _stock(power: int, is_extreme: bool) -> Array:
    shares = np.random.default_rng(0).uniform(-1, 1, 2**power)
    return np.sign(shares) if is_extreme else shares


def _reach(values: Array, ulps: float) -> Array:
    """So many ULP at each value; 0 at a subnormal one, and finite at an infinite one."""
    exponent_bits, largest, eps = _FORMS[values.itemsize]
    powers = (values.view(exponent_bits.dtype) & exponent_bits).view(values.dtype)
    return np.minimum(powers, largest) * (ulps * eps)


def widened(array: Array) -> Array:
    """In a type that shows whether an operation on it rounds."""
    return array.astype(np.longdouble if array.dtype == np.float64 else np.float64)
