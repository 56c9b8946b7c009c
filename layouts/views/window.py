"""The part of a buffer that a map shows: its slots, cut into rows."""

import itertools
from typing import NamedTuple

from clref.layouts.layout import Layout, Location
from clref.layouts.views.explanation import describe

ROW_SLOTS = 16


class Cell(NamedTuple):
    offset: int
    location: Location
    block: int
    """Which block of the buffer it is in; neighbouring blocks get different colours."""
    mark: str | None
    """What is wrong with it, if anything."""

    def __str__(self) -> str:
        text = f"offset {self.offset} is {describe(self.location)}"
        return text if self.mark is None else f"{text}: {self.mark}"


class Row(NamedTuple):
    cells: list[Cell]

    @property
    def label(self) -> str:
        """The coordinates that the row covers, such as b=0 f=0..15 y=1 x=2."""
        points = [cell.location.coordinate for cell in self.cells if cell.location.coordinate]
        if not points:
            return "unused bits"
        ranges = {axis: sorted({point[axis] for point in points}) for axis in points[0]}
        return " ".join(f"{axis}={_span(values)}" for axis, values in ranges.items())


def _span(values: list[int]) -> str:
    if len(values) == 1:
        return str(values[0])
    gaps = {after - before for before, after in itertools.pairwise(values)}
    return f"{values[0]}..{values[-1]}" if gaps == {1} else f"{values[0]},{values[1]}..{values[-1]}"


def row_period(layout: Layout) -> int:
    """Rows restart at multiples of this, so that each digit lines up in columns."""
    spans = sorted({layout.size_slots, *layout.strides})
    short = max(span for span in spans if span <= ROW_SLOTS)
    return short if short >= ROW_SLOTS // 4 or short == spans[-1] else spans[spans.index(short) + 1]


def row_start(layout: Layout, offset: int) -> int:
    return offset - offset % row_period(layout) % ROW_SLOTS


def block_size(layout: Layout) -> int:
    """The slots that share the innermost slice number or, in a plain format, a plane."""
    digits = zip(layout.format.digits, layout.strides, strict=True)
    slices = [stride for digit, stride in digits if digit.divisor > 1 and not digit.modulus]
    planes = sorted({stride for stride in layout.strides if stride > 1})[:2]
    return min(slices) if slices else max(planes, default=layout.size_slots)


def fastest_axis(layout: Layout) -> str:
    """The axis that changes from one slot to the next."""
    lines = [
        digit.axes for digit, radix in zip(layout.format.digits, layout.radices, strict=True) if radix > 1
    ]
    return lines[-1][-1] if lines else layout.axes[-1]
