"""A buffer as SVG: the tensor above, its memory below.

Both cells of a slot sit in one group, so CSS alone lights them up together, also where scripts are off.
"""

import html
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files

from clref.layouts.errors import printable
from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout, Region
from clref.layouts.views.window import Cell, Row, fastest_axis

_WIDTH, _MARGIN, _GAP = 1120, 16, 14
_CELL, _LINE = 18, 20
_CHARACTER = 6.1
"""The width of one character of the 10-pixel monospace font."""
_ROWS_PER_COLUMN = 32
_COLOURS = 6
_LEGEND = {"data c0": "data, one colour per block", "padding": "padding", "lane": "spare lane"}


class _Canvas:
    def __init__(self) -> None:
        self.labels: list[str] = []
        self.shapes: dict[int, list[str]] = defaultdict(list)
        self.top, self.right = _MARGIN, 480

    def write(self, x: int, y: int, text: str, style: str = "small") -> None:
        """Text in the row of cells whose top is `y`."""
        self.labels.append(f'<text class="{style}" x="{x}" y="{y + 13}">{_escape(text)}</text>')
        if style != "small end":
            self.right = max(self.right, x + _pixels(text, 1.5 if style != "small" else 1))

    def line(self, text: str, style: str) -> None:
        self.write(_MARGIN, self.top, text, style)
        self.top += _LINE

    def cell(self, cell: Cell, view: str, x: int, y: int, width: int, text: str) -> None:
        shape = f'<rect class="{view}" x="{x}" y="{y}" width="{width - 1}" height="{_CELL - 1}"/>'
        if text:
            shape += f'<text x="{x + width // 2}" y="{y + 12}">{text}</text>'
        self.shapes[cell.offset].append(shape)
        self.right = max(self.right, x + width)


def draw_svg(layout: Layout, rows: Sequence[Row], title: str, notes: Sequence[str]) -> str:
    cells = [cell for row in rows for cell in row.cells]
    canvas = _Canvas()
    canvas.line(title, "heading")
    for note in notes:
        canvas.line(note, "note")
    _draw_legend(
        canvas, _LEGEND | ({"data wrong": "mismatch"} if any(c.mark is not None for c in cells) else {})
    )
    _draw_tensor(canvas, layout, [cell for cell in cells if cell.location.region is not Region.LANE])
    _draw_memory(canvas, layout, rows)
    slots = (
        f'<g class="slot {_style(cell)}" data-offset="{cell.offset}"><title>{_escape(str(cell))}</title>'
        f"{''.join(canvas.shapes[cell.offset])}</g>"
        for cell in cells
    )
    width, height = canvas.right + _MARGIN, canvas.top
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="clref-map" role="img" '
            f'aria-label="{_escape(title)}" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}">',
            f"<style>\n{_asset('map.css')}</style>",
            f'<rect width="{width}" height="{height}" fill="#fff"/>',
            *canvas.labels,
            *slots,
            "</svg>\n",
        ]
    )


def wrap_in_page(svg: str, title: str) -> str:
    bar = "position: sticky; top: 0; left: 0; margin: 0; padding: 8px 16px; background: #1f2933; color: #fff"
    hint = "Point at a cell to see the same element in the other view; click to go there."
    return (
        f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{_escape(title)}</title>\n'
        '<body style="margin: 0; font: 14px monospace">\n'
        f'<p id="readout" role="status" style="{bar}">{hint}</p>\n'
        f"{svg}<script>\n{_asset('map.js')}</script>\n</body>\n</html>\n"
    )


def _draw_legend(canvas: _Canvas, entries: dict[str, str]) -> None:
    x = _MARGIN
    for style, text in entries.items():
        canvas.labels.append(
            f'<g class="{style}"><rect x="{x}" y="{canvas.top + 3}" width="13" height="13"/></g>'
        )
        canvas.write(x + _CELL, canvas.top, text)
        x += _CELL + _pixels(text) + _GAP
    canvas.top += _LINE + _GAP


def _draw_tensor(canvas: _Canvas, layout: Layout, cells: list[Cell]) -> None:
    """One panel for each plane that the window touches, holding only the rows and columns that it touches."""
    if not cells:
        return
    long_axes = [axis for axis in layout.axes if layout.padded_extents[axis] > 1] or [layout.axes[-1]]
    across, down = long_axes[-1], long_axes[-2] if len(long_axes) > 1 else ""
    points = {cell.offset: cell.location.coordinate or {} for cell in cells}
    shows_offsets = cells[-1].offset < 10**6
    width = max(_CELL, _pixels(str(cells[-1].offset)) + 4 if shows_offsets else 0)
    xs, ys = (sorted({point.get(axis, 0) for point in points.values()}) for axis in (across, down))
    indent = _pixels(max(map(str, ys), key=len)) + 4 if down else 0
    per_panel = min(len(xs), (_WIDTH - 2 * _MARGIN - indent) // width)
    column_of = {x: divmod(place, per_panel) for place, x in enumerate(xs)}
    panels: dict[tuple[int, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        point = points[cell.offset]
        panels[(*(point[axis] for axis in long_axes[:-2]), column_of[point[across]][0])].append(cell)
    directions = f"{across} across, {down} down" if down else f"{across} across"
    hint = "; each cell gives its offset" if shows_offsets else ""
    canvas.line(f"Tensor: {directions}{hint}", "heading")
    x, height = _MARGIN, 0
    for (*plane, part), members in sorted(panels.items()):
        shown = xs[part * per_panel : (part + 1) * per_panel]
        fixed = [f"{axis}={value}" for axis, value in zip(long_axes, plane, strict=False)]
        label = " ".join([*fixed, f"{across}={shown[0]}..{shown[-1]}"])
        panel_width = indent + max(len(shown) * width, _pixels(label))
        if x > _MARGIN and x + panel_width > _WIDTH - _MARGIN:
            x, canvas.top, height = _MARGIN, canvas.top + height, 0
        canvas.write(x + indent, canvas.top, label)
        used = sorted({points[cell.offset].get(down, 0) for cell in members})
        tops = {y: canvas.top + _CELL * place for place, y in enumerate(used, 1)}
        if down:
            for y, top in tops.items():
                canvas.write(x + indent - 3, top, str(y), "small end")
        for cell in members:
            point = points[cell.offset]
            left = x + indent + column_of[point[across]][1] * width
            text = str(cell.offset) if shows_offsets else ""
            canvas.cell(cell, "logical", left, tops[point.get(down, 0)], width, text)
        x, height = x + panel_width + _GAP, max(height, _CELL * (len(used) + 1) + 4)
    canvas.top += height + _GAP


def _draw_memory(canvas: _Canvas, layout: Layout, rows: Sequence[Row]) -> None:
    axis = fastest_axis(layout)
    canvas.line(f"Memory: offsets run left to right, then down; each data cell gives its {axis}", "heading")
    texts = {
        cell.offset: str((cell.location.coordinate or {})[axis])
        if cell.location.region is Region.DATA
        else ""
        for row in rows
        for cell in row.cells
    }
    labels = [row.label for row in rows]
    width = max(_CELL, _pixels(max(texts.values(), key=len)) + 2)
    indent = _pixels(str(rows[-1].cells[0].offset)) + 4
    cells_width = width * max(len(row.cells) for row in rows)
    column_width = indent + cells_width + 4 + _pixels(max(labels, key=len)) + _GAP
    columns = max(1, (_WIDTH - _MARGIN) // column_width)
    per_column = min(_ROWS_PER_COLUMN, max(ceil_div(len(rows), columns), 8))
    bottom = canvas.top
    for place, (row, label) in enumerate(zip(rows, labels, strict=True)):
        band, column = divmod(place // per_column, columns)
        x = _MARGIN + column * column_width + indent
        y = canvas.top + band * (per_column * _CELL + _GAP) + place % per_column * _CELL
        canvas.write(x - 3, y, str(row.cells[0].offset), "small end")
        canvas.write(x + cells_width + 4, y, label)
        for step, cell in enumerate(row.cells):
            canvas.cell(cell, "memory", x + step * width, y, width, texts[cell.offset])
        bottom = max(bottom, y + _CELL)
    canvas.top = bottom + _MARGIN


def _style(cell: Cell) -> str:
    style = f"{cell.location.region} c{cell.block % _COLOURS}"
    return style if cell.mark is None else f"{style} wrong"


def _pixels(text: str, scale: float = 1) -> int:
    return round(len(text) * _CHARACTER * scale)


def _escape(text: str) -> str:
    return html.escape(printable(text))


def _asset(name: str) -> str:
    return files("clref.layouts.views").joinpath(name).read_text(encoding="utf-8")
