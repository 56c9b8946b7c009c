"""Which paddings give a buffer its size. No dump says, so they can only be listed and tested."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.integers import round_up
from clref.layouts.layout import Layout

MAX_SPATIAL = 8
"""The most padding per side that is tried on z, y and x."""
MAX_FEATURES = 1024
_MAX_LISTED = 600
_SAMPLE = 4096

Totals = dict[str, int]
"""Lower plus upper padding by axis; only the sum shows in the size."""


def find_totals(bare: Layout, size_bytes: int, most: Mapping[str, int], tail: bool = False) -> list[Totals]:
    """The totals up to `most` with which `bare` has exactly this size or, with `tail`, a smaller one."""
    axes = [axis for axis in bare.axes if axis in most and not bare.format.image]
    grid = np.indices([most[axis] + 1 for axis in axes]).reshape(len(axes), -1 if axes else 1)
    grid = grid[:, np.argsort(grid.sum(axis=0), kind="stable")]
    if bare.size_bytes > size_bytes:
        return []
    # As floats, which cannot overflow and are exact for any size that a file can have.
    extents: dict[str, Any] = {axis: np.full(grid.shape[1], float(bare.extent(axis))) for axis in bare.axes}
    extents |= {axis: extents[axis] + totals for axis, totals in zip(axes, grid, strict=True)}
    lines = bare.format.multiples.items()
    slots = math.prod(round_up(math.prod(extents[axis] for axis in line), step) for line, step in lines)
    sizes = round_up(slots * bare.dtype.size_bits, 8 * bare.dtype.size_bytes) // 8
    fits = grid[:, np.asarray(sizes < size_bytes if tail else sizes == size_bytes)]
    return [dict(zip(axes, totals, strict=True)) for totals in fits.T.tolist()]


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
    bare = layout.with_padding()
    spatial = find_totals(bare, size_bytes, dict.fromkeys("zyx", 2 * MAX_SPATIAL))
    splits = [find_splits(totals, MAX_SPATIAL) for totals in spatial]
    for axis in "fb":
        # Of the totals that round to the same size, the one that fills the last block stands for all.
        if fitting := find_totals(bare, size_bytes, {axis: MAX_FEATURES}):
            step = bare.format.multiples.get(axis, 1)
            splits.append(itertools.islice(find_splits(fitting[-1], MAX_FEATURES), 0, None, step))
    return [bare.with_padding(*split) for split in itertools.islice(itertools.chain(*splits), _MAX_LISTED)]


def has_uniform_padding(slots: Array, layout: Layout) -> bool:
    """Whether a sample of the padding holds one value, as real padding often does."""
    generator = np.random.default_rng(0)
    sides = [(place, side) for place in range(len(layout.axes)) for side in (0, 1)]
    extents = np.array(list(layout.padded_extents.values()))
    points = generator.integers(0, extents, (_SAMPLE // len(sides), len(extents))) - layout.lower
    seen = [slots[:0]]
    for place, side in sides:
        if amount := (layout.lower, layout.upper)[side][place]:
            coordinate = list(points.T)
            coordinate[place] = generator.integers(0, amount, len(points)) + (
                layout.shape[place] if side else -amount
            )
            seen.append(slots[layout.offset_unchecked(coordinate)])
    values = np.concatenate(seen).view(f"u{slots.itemsize}")
    return bool((values == values[:1]).all())
