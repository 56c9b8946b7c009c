"""Which paddings give a buffer its size. No dump says, so they can only be listed and tested."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array, DataType
from clref.layouts.format import Format
from clref.layouts.integers import round_up
from clref.layouts.layout import Layout

MAX_SPATIAL = 8
"""The most padding per side that is tried on z, y and x."""
MAX_FEATURES = 1024
_MAX_LISTED = 600
_SAMPLE = 4096

Totals = dict[str, int]
"""Lower plus upper padding by axis; only the sum shows in the size."""


class Paddings:
    """Each total padding up to `most` of a shape in a format, the least first, and the slots it gives."""

    def __init__(self, format: Format, shape: Sequence[int], most: Mapping[str, int]) -> None:
        self._axes = [axis for axis in format.axes if axis in most and not format.image]
        self._totals = _all_totals(*(most[axis] for axis in self._axes))
        # As floats, which cannot overflow and are exact for any size that a file can have.
        extents: dict[str, Any] = dict(zip(format.axes, map(float, shape), strict=True))
        for axis, totals in zip(self._axes, self._totals.T, strict=True):
            extents[axis] = extents[axis] + totals
        lines = format.multiples.items()
        slots = math.prod(round_up(math.prod(extents[axis] for axis in line), step) for line, step in lines)
        self._slots = np.atleast_1d(slots)

    def fitting(self, dtype: DataType, size_bytes: int, tail: bool = False) -> list[Totals]:
        """Those that give a buffer of exactly this size or, with `tail`, a smaller one."""
        sizes = np.ceil(self._slots * (dtype.size_bits / 8 / dtype.size_bytes)) * dtype.size_bytes
        fits = self._totals[sizes < size_bytes if tail else sizes == size_bytes]
        return [dict(zip(self._axes, totals, strict=True)) for totals in fits.tolist()]


@functools.cache
def _all_totals(*most: int) -> Array:
    """One row for each combination."""
    return np.array(sorted(itertools.product(*(range(each + 1) for each in most)), key=sum), np.int64)


def find_splits(totals: Totals, most_per_side: int) -> Iterator[tuple[Totals, Totals]]:
    """Each way to share the totals between the lower and the upper side."""
    choices = (
        range(max(0, total - most_per_side), min(total, most_per_side) + 1) for total in totals.values()
    )
    for lower in itertools.product(*choices):
        yield (
            dict(zip(totals, lower, strict=True)),
            {a: totals[a] - n for a, n in zip(totals, lower, strict=True)},
        )


def fitting_layouts(layout: Layout, size_bytes: int) -> list[Layout]:
    """`layout` with each spatial padding, then each padding of f or b alone, that gives this size."""

    def find_totals(axes: str, most: int) -> list[Totals]:
        paddings = Paddings(layout.format, layout.shape, dict.fromkeys(axes, most))
        return paddings.fitting(layout.dtype, size_bytes)

    splits = [find_splits(totals, MAX_SPATIAL) for totals in find_totals("zyx", 2 * MAX_SPATIAL)]
    for axis in "fb":
        # Of the totals that round to the same size, the one that fills the last block stands for all.
        if fitting := find_totals(axis, MAX_FEATURES):
            step = layout.format.multiples.get(axis, 1)
            splits.append(itertools.islice(find_splits(fitting[-1], MAX_FEATURES), 0, None, step))
    return [layout.with_padding(*split) for split in itertools.islice(itertools.chain(*splits), _MAX_LISTED)]


def has_uniform_padding(slots: Array, layout: Layout) -> bool:
    """Whether a sample of the padding holds one value, as real padding often does."""
    generator = np.random.default_rng(0)
    extents = np.array(list(layout.padded_extents.values()))
    points = generator.integers(0, extents, (_SAMPLE // (2 * len(extents)), len(extents))) - layout.lower
    seen = [slots[:0]]
    for place, (lower, extent, upper) in enumerate(
        zip(layout.lower, layout.shape, layout.upper, strict=True)
    ):
        for start, amount in ((-lower, lower), (extent, upper)):
            if amount:
                coordinate = list(points.T)
                coordinate[place] = start + generator.integers(0, amount, len(points))
                seen.append(slots[layout.offset_unchecked(coordinate)])
    values = np.concatenate(seen).view(f"u{slots.itemsize}")
    return bool((values == values[:1]).all())
