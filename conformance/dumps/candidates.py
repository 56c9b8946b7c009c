"""The layouts that a buffer might have, scored at a few probed elements.

The buffer's size rules out most layouts and the probes nearly all others, so few need a full comparison.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from clref.conformance.dumps.chunks import chunks
from clref.conformance.dumps.padding_search import Paddings, find_splits
from clref.conformance.dumps.text import printed
from clref.layouts.dtypes import CLDNN_TYPES, DTYPES, Array, DataType, to_native
from clref.layouts.format import Format
from clref.layouts.format_lookup import general_formats, known_formats, planar_format
from clref.layouts.layout import Layout
from clref.layouts.problem import can_hold
from clref.reference.packing import spread

RELATIVE_TOLERANCE = 2**-7
"""Eight steps of f16: wide enough for another order of summation, and narrow for unrelated values."""
_PROBES = 64
_LEAST_SCORE = 0.5


class Reading(NamedTuple):
    """The buffer taken as one type, and the truth as it would look in that type."""

    dtype: DataType
    slots: Array
    truth: Array
    is_rounded: bool
    size_bytes: int
    floor: float
    """Differences below this are close, also near zero."""

    def agree(self, found: Array, truth: Array) -> tuple[Array, Array]:
        """Where values are equal, and where they are at least close."""
        with np.errstate(over="ignore", invalid="ignore"):
            equal = (found == truth) | (np.isnan(found) & np.isnan(truth))
            if not self.dtype.is_float or equal.all():
                return equal, equal
            found, truth = found.astype(np.float32), truth.astype(np.float32)
            error = np.abs(found - truth)
            return equal, equal | (
                np.isfinite(error) & (error <= _tolerance(self.dtype) * np.abs(truth) + self.floor)
            )


class Guess(NamedTuple):
    reading: Reading
    layout: Layout
    order: tuple[int, ...]
    """The layout holds `truth.transpose(order)`."""
    equal: float
    close: float


def _tolerance(dtype: DataType) -> float:
    """At least one step of the type."""
    return max(RELATIVE_TOLERANCE, dtype.epsilon)


def is_likely(dtype: DataType, truth: Array) -> bool:
    """Whether it is the truth's own type or one of clDNN's. Many others hold small integers just as well."""
    return dtype in CLDNN_TYPES or dtype.numpy == truth.dtype


def _are_equal(first: Array, second: Array) -> bool:
    return np.array_equal(to_native(first), to_native(second), equal_nan=True)


def _keeps_a_value(rounded: Array) -> bool:
    """False if rounding left only zeros, or only the NaN that stands for overflow in f8e4m3."""
    return any((np.abs(to_native(chunk)) > 0).any() for chunk in chunks(rounded))


def find_readings(content: Array, truth: Array, is_text: bool) -> list[Reading]:
    """One for each type that can hold the truth, its own first. `content` is bytes, or a text's values."""
    readings = []
    for dtype in sorted(DTYPES.values(), key=lambda each: each.numpy != truth.dtype or each.is_sign):
        # Text passes through f32, so only a float type that rounds further reads differently.
        if is_text and (not dtype.is_float or dtype.size_bits > 32):
            continue
        if not is_text and truth.size * dtype.size_bits > 8 * content.size:
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            converted = truth.astype(dtype.numpy, copy=False)
            is_rounded = converted is not truth and not all(map(_are_equal, chunks(converted), chunks(truth)))
        if is_rounded and not (dtype.is_float and _keeps_a_value(converted)):
            continue
        size_bytes = content.size * dtype.size_bytes if is_text else content.size
        if is_text:
            slots, converted = printed(content), printed(converted)
        elif dtype.is_sign:
            if not (np.all(np.abs(converted) == 1) or np.all((converted == 0) | (converted == 1))):
                continue
            slots, converted = spread(content, dtype), dtype.encode(converted)
        else:
            slots = dtype.decode(spread(content[: size_bytes - size_bytes % dtype.size_bytes], dtype))
        sample = np.abs(to_native(converted.flat[:: converted.size // 4096 + 1]).astype(np.float64))
        sample = sample[np.isfinite(sample) & (sample > 0)]
        floor = float(np.median(sample)) * RELATIVE_TOLERANCE if sample.size else 0.0
        readings.append(Reading(dtype, slots, converted, is_rounded, size_bytes, floor))
    return readings


@functools.cache
def formats_of_rank(rank: int) -> list[Format]:
    """Known formats, most usual first. Weights that only repeat the digits of another format are left out."""
    general = general_formats()
    ranked = sorted(known_formats(), key=lambda format: (format not in general, format.kind != "data"))
    found: list[Format] = []
    seen = set()
    for format in ranked:
        if len(format.axes) != rank or format.least_rank:
            continue
        structure = (format.digits, format.align, format.swizzle)
        if format.kind == "data" or structure not in seen:
            found.append(format)
        seen.add(structure)
    return found or [planar_format(rank)]


def choose_probes(truth: Array) -> Array:
    """Coordinates, one row per axis, at random but avoiding zeros, which match padding and spare lanes."""
    generator = np.random.default_rng(0)
    flat = truth.reshape(-1)
    places = generator.permutation(flat.size) if flat.size <= 4096 else generator.integers(0, flat.size, 4096)
    telling = places[flat[places] != 0]
    if telling.size < _PROBES:
        telling = generator.permutation(np.flatnonzero(flat))
    return np.array(np.unravel_index((telling if telling.size else places)[:_PROBES], truth.shape))


def find_guesses(
    readings: Sequence[Reading], probes: Array, order: tuple[int, ...], most: Mapping[str, int], tail: bool
) -> Iterator[Guess]:
    """Layouts with up to `most` padding per side that fit the size and most probes."""
    if not readings:
        return
    shape, points = [readings[0].truth.shape[place] for place in order], probes[list(order)]
    totals_allowed = {axis: 2 * amount for axis, amount in most.items()}
    paddings = {format: Paddings(format, shape, totals_allowed) for format in formats_of_rank(len(shape))}
    for reading, format in itertools.product(readings, paddings):
        if not can_hold(format, shape, reading.dtype):
            continue
        fitting = paddings[format].fitting(reading.dtype, reading.size_bytes, tail)
        # Of the totals on f that round to one size, the largest allows every lower padding.
        for totals in fitting[-1:] if "f" in most else fitting:
            layout = Layout(reading.dtype, format, shape, upper=totals)
            splits = list(find_splits(totals, max(most.values())))
            shifts = np.array([[lower.get(axis, 0) for lower, _ in splits] for axis in layout.axes])
            found = reading.slots[layout.offset_unchecked(list(points[:, None] + shifts[..., None]))]
            equal, close = (
                flags.mean(axis=1) for flags in reading.agree(found, reading.truth[tuple(probes)])
            )
            for at in np.flatnonzero(close >= _LEAST_SCORE):
                yield Guess(reading, layout.with_padding(*splits[at]), order, equal[at], close[at])
