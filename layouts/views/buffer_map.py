"""A window of a buffer, as text and as a picture."""

import itertools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from clref.layouts.errors import InputError, printable, quote
from clref.layouts.integers import whole
from clref.layouts.layout import Layout, Region, as_layout
from clref.layouts.spellings.translation import describe_digits
from clref.layouts.system.files import replacing
from clref.layouts.views import picture
from clref.layouts.views.window import Cell, Row, block_size, fastest_axis, row_start

DEFAULT_SLOTS = 2048
MAX_SLOTS = 65536
_GLYPHS = {Region.PADDING: ".", Region.LANE: "-"}


class Overlay(NamedTuple):
    """A layout, and the arguments of `BufferMap` that lay something over it."""

    layout: Layout
    marks: Mapping[int, str] | None = None
    title: str = ""
    notes: tuple[str, ...] = ()


class BufferMap:
    """A picture of a buffer, as `clref map` draws it.

    It shows up to `slots` slots, from the offset `start` or around the offset `focus`. `marks` maps offsets
    to what is wrong there, and by default the first mark is in focus. `title` and `notes` are shown as plain
    text.
    """

    def __init__(
        self,
        layout: Layout | str,
        *,
        start: int | None = None,
        focus: int | None = None,
        slots: int = DEFAULT_SLOTS,
        marks: Mapping[int, str] | None = None,
        title: str = "",
        notes: tuple[str, ...] = (),
    ) -> None:
        self.layout = layout = as_layout(layout)
        marks = {} if marks is None else marks
        size = layout.size_slots
        if whole(slots, "the number of slots", 1) > MAX_SLOTS:
            raise InputError(f"a map shows at most {MAX_SLOTS} slots, not {slots}; move the window instead")
        if start is None:
            middle = next(iter(marks), 0) if focus is None else focus
            start = max(0, min(middle - slots // 4, size - slots))
            start = aligned if (aligned := row_start(layout, start)) + slots > middle else start
        if not 0 <= start < size:
            raise InputError(f"the window starts at {quote(start)}, but offsets run from 0 to {size - 1}")
        self.window = range(start, min(start + slots, size))
        block = block_size(layout)
        self.cells = [Cell(at, layout.locate(at), at // block, marks.get(at)) for at in self.window]
        runs = itertools.groupby(self.cells, lambda cell: row_start(layout, cell.offset))
        self.rows = [Row(list(cells)) for _, cells in runs]
        self.title = f"{title}: {layout}" if title else str(layout)
        self.notes = (*self._summary(len(marks)), *notes)

    def _summary(self, marked: int) -> list[str]:
        layout = self.layout
        data, padding, lanes = layout.region_sizes.values()
        lines = [
            f"stored as {describe_digits(layout.format)}: {data} data, {padding} padding, {lanes} spare lanes"
        ]
        if len(self.window) < layout.size_slots:
            lines.append(f"window: offsets {self.window[0]} to {self.window[-1]} of {layout.size_slots}")
        if marked:
            shown = sum(cell.mark is not None for cell in self.cells)
            share = f", {shown} of them in this window" if shown < marked else ""
            lines.append(f"mismatches: {marked}{share}")
        return lines

    def text(self, paint: Callable[[str, Cell], str] = lambda text, cell: text) -> str:
        """The map for a terminal. It needs no colour; `paint` may add some to each cell."""
        axis = fastest_axis(self.layout)

        def glyph(cell: Cell) -> str:
            region, coordinate = cell.location
            text = _GLYPHS.get(region) or str((coordinate or {})[axis])
            return text if cell.mark is None else f"!{text}"

        width = max(2, *(len(glyph(cell)) for cell in self.cells))
        labels = [row.label for row in self.rows]
        offset_width, label_width = max(6, len(str(self.window[-1]))), max(map(len, labels))
        legend = f"a number is data and gives its {axis}; . is padding; - is a spare lane"
        if any(cell.mark is not None for cell in self.cells):
            legend += "; ! is a mismatch"
        lines = [*map(printable, (self.title, *self.notes)), legend]
        block = None
        for row, label in zip(self.rows, labels, strict=True):
            first = row.cells[0]
            if block is None or (first.block != block and block_size(self.layout) > 2 * len(row.cells)):
                lines.append("")
            block = first.block
            cells = "".join(paint(glyph(cell).rjust(width + 1), cell) for cell in row.cells)
            lines.append(f"{first.offset:>{offset_width}}  {label:<{label_width}} {cells}")
        return "\n".join(lines)

    def svg(self) -> str:
        """The map as the text of an SVG image."""
        return picture.draw_svg(self.layout, self.rows, self.title, self.notes)

    def html(self) -> str:
        """The map as the text of a self-contained web page."""
        return picture.wrap_in_page(self.svg(), self.title)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a self-contained .svg or .html file."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".svg", ".html", ".htm"):
            raise InputError(f"cannot tell what to write to {quote(str(path))}; end it in .svg or .html")
        with replacing(Path(path)) as file:
            file.write((self.svg() if suffix == ".svg" else self.html()).encode())

    def __str__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return f'<div style="overflow: auto">{self.svg()}</div>'
