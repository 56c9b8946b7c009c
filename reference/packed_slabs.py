"""Where the slots of one stretch of a buffer lie in the logical array.

A packed type has no strided view, so its buffer is spread out to a byte for each slot. That is done a
slab at a time, to keep the memory small. A slab is a box of digits that is contiguous in the buffer.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.format import SWIZZLE_SPAN, Format
from clref.layouts.layout import Layout


class Slab(NamedTuple):
    start: int
    """The offset of its first slot."""
    shape: tuple[int, ...]
    """How many values of each digit it has, in storage order."""
    padded: Any
    """The index of its data and padding, in an array with one dimension for each line of the format."""
    data: Any
    """The same for its data alone."""
    logical: Any
    """The index of that data in the logical array."""


def slabs(
    layout: Layout, radices: Sequence[int], padded: Mapping[str, int], most_slots: int
) -> Iterator[Slab]:
    """The whole buffer, in order. `padded` has the extent of each axis with its padding."""
    steps = [math.prod(radices[place + 1 :]) for place in range(len(radices))]
    cut = next(place for place, step in enumerate(steps) if step <= most_slots)
    length = most_slots // steps[cut]
    runs = [[range(value, value + 1) for value in range(radix)] for radix in radices[:cut]]
    runs.append([range(radices[cut])[at : at + length] for at in range(0, radices[cut], length)])
    runs += [[range(radix)] for radix in radices[cut + 1 :]]
    for box in itertools.product(*runs):
        start = sum(run.start * step for run, step in zip(box, steps, strict=True))
        yield Slab(start, tuple(map(len, box)), *_indices(layout, padded, box))


def _indices(layout: Layout, padded: Mapping[str, int], box: Sequence[range]) -> tuple[Any, Any, Any]:
    in_padded, in_data, logical = [], [], []
    for dimension, line in enumerate(layout.format.lines):
        inside, coordinates = _along(layout.format, line, [padded[axis] for axis in line], box)
        is_data = np.ones(len(inside), bool)
        for axis, values in zip(line, coordinates, strict=True):
            values -= layout.padding(axis)[0]
            is_data &= (values >= 0) & (values < layout.extent(axis))
        in_padded.append((dimension, inside))
        in_data.append((dimension, inside[is_data]))
        logical += [(dimension, values[is_data]) for values in coordinates]
    return _index(in_padded), _index(in_data), _index(logical)


def _along(
    format: Format, line: str, extents: Sequence[int], box: Sequence[range]
) -> tuple[Array, tuple[Array, ...]]:
    """Which of the box's places along a line are no spare lanes, and their padded coordinates."""
    positions = np.zeros(1, np.intp)
    for place in format.lines[line]:
        step = format.digits[place].divisor
        positions = np.add.outer(positions, np.arange(box[place].start, box[place].stop) * step).ravel()
    if format.swizzle and line == "b":
        order = np.arange(SWIZZLE_SPAN).reshape(-1, format.swizzle).T.ravel()
        positions += order[positions % SWIZZLE_SPAN] - positions % SWIZZLE_SPAN
    inside = np.flatnonzero(positions < math.prod(extents))
    return inside, np.unravel_index(positions[inside], extents)


def _index(picks: Sequence[tuple[int, Array]]) -> Any:
    """For each axis of an array: the dimension of the result that it runs along, and its coordinates."""
    rank = picks[-1][0] + 1
    if rank == len(picks) and all(len(run) and (np.diff(run) == 1).all() for _, run in picks):
        return tuple(slice(run[0], run[-1] + 1) for _, run in picks)
    return tuple(run.reshape(-1, *[1] * (rank - 1 - dimension)) for dimension, run in picks)
