"""A reorder as a walk over digits that both layouts share, in tiles that are contiguous on both sides.

A format cuts each axis into digits, such as f / 16 and f % 16. Cutting an axis wherever either format does
gives digits that have a fixed stride in both buffers. Those are the steps of the walk.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout
from clref.opencl_backend.build.boxes import Corner, box_layout
from clref.opencl_backend.ops.locate import obstacle, written_extent

MAX_COUNTERS = 4


class WalkStep(NamedTuple):
    """A digit, with its stride in each of two buffers and its weight in each counter."""

    radix: int
    source: int
    target: int
    weights: tuple[int, ...] = (0,) * MAX_COUNTERS

    def times(self, factor: int, radix: int) -> "WalkStep":
        """The digit that takes `factor` of these steps at once."""
        return WalkStep(
            radix, self.source * factor, self.target * factor, tuple(w * factor for w in self.weights)
        )


@dataclass
class Walk:
    """The steps from a source to a target, and the bounds that keep them inside both.

    A counter holds the coordinate on an axis that does not fill its digits. It has a limit for reads and one
    for writes. Between the two lie spare lanes, which get zero so that whole cache lines are written.
    """

    steps: list[WalkStep]
    limits: list[tuple[int, int]]
    source_start: int
    target_start: int

    def order(self, side: str) -> list[int]:
        """The steps from the innermost to the outermost, in the source or the target."""
        return sorted(range(len(self.steps)), key=lambda index: getattr(self.steps[index], side))

    def widest_vector(self, side: str, most: int) -> int:
        """How many elements along the innermost step can move as one aligned vector."""
        first, *others = (self.steps[index] for index in self.order(side))
        numbers = [
            most,
            first.radix,
            getattr(self, f"{side}_start"),
            *(getattr(step, side) for step in others),
        ]
        if side == "target":
            numbers += [
                write for (_, write), weight in zip(self.limits, first.weights, strict=False) if weight
            ]
        return math.gcd(*numbers) if getattr(first, side) == 1 else 1

    def tile(self, elements: int, least: dict[int, int], source_bits: int, target_bits: int) -> list[int]:
        """Extents per step of a box of at most `elements`, grown on whichever side has the shorter run."""
        sizes = [least.get(index, 1) for index in range(len(self.steps))]
        orders = ((self.order("target"), target_bits), (self.order("source"), source_bits))
        while True:
            runs = []
            for order, bits in orders:
                full = list(itertools.takewhile(lambda index: sizes[index] == self.steps[index].radix, order))
                if len(full) == len(order):
                    return sizes
                runs.append(
                    (bits * math.prod([sizes[index] for index in order[: len(full) + 1]]), order[len(full)])
                )
            grown = min(runs, key=lambda run: run[0])[1]
            size = min(2 * sizes[grown], self.steps[grown].radix)
            if math.prod(sizes) // sizes[grown] * size > elements:
                return sizes
            sizes[grown] = size

    def bound(self, sizes: Sequence[int]) -> bool:
        """Give a counter to each step whose last tile sticks out. False if there are too few counters."""
        for index, (step, size) in enumerate(zip(self.steps, sizes, strict=True)):
            if step.radix % size:
                if len(self.limits) == MAX_COUNTERS:
                    return False
                weights = list(step.weights)
                weights[len(self.limits)] = 1
                self.steps[index] = step._replace(weights=tuple(weights))
                self.limits.append((step.radix, step.radix))
        return True

    def params(self, sizes: Sequence[int]) -> dict[str, int | tuple[int, ...]]:
        """The macros that kernels/digit_walk.h reads."""
        tiles = [
            self.steps[i].times(sizes[i], ceil_div(self.steps[i].radix, sizes[i]))
            for i in self.order("target")
        ]
        return {
            "SOURCE_START": self.source_start,
            "TARGET_START": self.target_start,
            "COUNTERS": len(self.limits),
            "READ_LIMIT": tuple(read for read, _ in self.limits),
            "WRITE_LIMIT": tuple(write for _, write in self.limits),
            "TILE_COUNT": math.prod([step.radix for step in tiles]),
            "TILES": as_param(tiles),
        }


def as_param(steps: Sequence[WalkStep]) -> tuple[int, ...]:
    """The number of steps that move, then the fields of each."""
    moving = [(*step[:3], *step.weights) for step in steps if step.radix > 1]
    return (len(moving), *itertools.chain.from_iterable(moving))


def box_of(layout: Layout, shape: tuple[int, ...], corner: Corner | None = None) -> Layout:
    """A box of a tensor, by default at its start. It may have a shape or padding that the format forbids."""
    free = layout.replace(format=dataclasses.replace(layout.format, fixed=(), image=None))
    return box_layout(free, corner or (0,) * len(shape), shape)


def walk_of(source: Layout, target: Layout, order: str | None = None, fills_lanes: bool = True) -> Walk | str:
    """The walk from one layout to the other, or why there is none.

    `order` has the source's axis for each of the target's, if that is not the one of the same name.
    `fills_lanes` also visits the spare lanes of the target.
    """
    if order is None and (source.axes != target.axes or source.shape != target.shape):
        return "needs the input and the output to have the same axes and the same shape"
    for layout in (source, target):
        if reason := obstacle(layout):
            return reason
    walk = Walk([], [], 0, 0)
    for source_axis, axis, extent in zip(order or source.axes, target.axes, target.shape, strict=True):
        strides = [_strides(source, source_axis), _strides(target, axis)]
        lowers = [source.padding(source_axis)[0], target.padding(axis)[0]]
        cuts = sorted({*strides[0], *strides[1]})
        if any(outer % inner for inner, outer in itertools.pairwise(cuts)):
            return f"needs the input's and the output's block sizes along {axis} to divide each other"
        if any(lower % max(each) for lower, each in zip(lowers, strides, strict=True)):
            return f"cannot start inside a block of {axis}, where padding or an offset puts the first element"
        walk.source_start += _stride_at(strides[0], lowers[0])
        walk.target_start += _stride_at(strides[1], lowers[1])
        written = written_extent(target, axis) if fills_lanes else extent
        radices = [
            min(ceil_div(written, cut), end // cut)
            for cut, end in itertools.pairwise([*cuts, cuts[-1] * written])
        ]
        counter = len(walk.limits) if math.prod(radices) > extent else None
        if counter == MAX_COUNTERS:
            return f"takes at most {MAX_COUNTERS} axes that end in a partly filled block"
        if counter is not None:
            walk.limits.append((extent, written))
        for cut, radix in zip(cuts, radices, strict=True):
            if radix > 1:
                weights = tuple(cut if each == counter else 0 for each in range(MAX_COUNTERS))
                read, write = (_stride_at(each, cut) for each in strides)
                walk.steps.append(WalkStep(radix, read, write, weights))
    walk.steps = _merged(walk.steps) or [WalkStep(1, 1, 1)]
    return walk


def _strides(layout: Layout, axis: str) -> dict[int, int]:
    """From the divisor of each digit of an axis to its stride."""
    places = layout.format.lines[axis]
    return {layout.format.digits[place].divisor: layout.strides[place] for place in reversed(places)}


def _stride_at(strides: dict[int, int], position: int) -> int:
    """The offset of a position that only one digit has a share in."""
    divisor = max((divisor for divisor in strides if divisor <= position), default=1)
    return position // divisor * strides[divisor]


def _merged(steps: list[WalkStep]) -> list[WalkStep]:
    """Neighbours that are contiguous in both buffers, as one step."""
    result: list[WalkStep] = []
    for step in sorted(steps, key=lambda step: step.target):
        if result and step == result[-1].times(result[-1].radix, step.radix):
            result[-1] = result[-1]._replace(radix=result[-1].radix * step.radix)
        else:
            result.append(step)
    return result
