"""`clref map`: a picture of a buffer."""

import os

import click

from clref.cli.layout_text import read_layout
from clref.cli.render import say
from clref.layouts.errors import InputError
from clref.layouts.layout import Region
from clref.layouts.notation import read_coordinate
from clref.layouts.views.buffer_map import DEFAULT_SLOTS, BufferMap, Overlay
from clref.layouts.views.window import Cell

_BLOCK_COLOURS = ("blue", "yellow", "green", "magenta", "cyan", None)
_TERMINAL_SLOTS = 1024


def _paint(text: str, cell: Cell) -> str:
    if cell.mark is not None:
        return click.style(text, fg="bright_white", bg="red", bold=True)
    if cell.location.region is Region.DATA:
        return click.style(text, fg=_BLOCK_COLOURS[cell.block % len(_BLOCK_COLOURS)], bold=True)
    return click.style(text, fg="bright_black", reverse=cell.location.region is Region.PADDING)


@click.command()
@click.argument("text", metavar="LAYOUT|CASE.npz")
@click.option("-o", "--output", metavar="FILE", help="Write a self-contained .svg or .html file.")
@click.option("--at", metavar="b=1,f=16", help="Put the window around this coordinate.")
@click.option("--start", metavar="N", type=int, help="Start the window at this offset.")
@click.option(
    "--slots",
    metavar="N",
    type=int,
    help=f"The window's size. Default: {_TERMINAL_SLOTS}; {DEFAULT_SLOTS} in a file.",
)
@click.option(
    "--color/--no-color",
    default=None,
    help="Whether to use colour. Default: on a terminal, unless NO_COLOR is set.",
)
@click.option("--case", metavar="CASE.npz", help="Lay the mismatches of a saved failing case over LAYOUT.")
@click.option(
    "--tensor", metavar="NAME", help="The tensor to draw, of a log line (src, dst) or of a case (output)."
)
def command(
    text: str,
    output: str | None,
    at: str | None,
    start: int | None,
    slots: int | None,
    color: bool | None,
    case: str | None,
    tensor: str | None,
) -> None:
    """Draw a buffer: data, padding and spare lanes, block by block.

    Given a case that a failing run saved, draw its wrong tensor with the mismatches marked.
    """
    if at is not None and start is not None:
        raise InputError("give only one of --at and --start")
    if case or text.lower().endswith(".npz"):
        from clref.conformance.debugger.overlay import read_overlay

        overlay = read_overlay(case or text, tensor, read_layout(text) if case else None)
    else:
        overlay = Overlay(read_layout(text, tensor))
    layout = overlay.layout
    picture = BufferMap(
        layout,
        marks=overlay.marks,
        title=overlay.title,
        notes=overlay.notes,
        start=start,
        focus=None if at is None else layout.offset(**read_coordinate(at)),
        slots=(DEFAULT_SLOTS if output else _TERMINAL_SLOTS) if slots is None else slots,
    )
    if output:
        picture.save(output)
        say(f"wrote {output}")
    else:
        click.echo(picture.text(_paint), color=False if color is None and os.getenv("NO_COLOR") else color)
    if len(picture.window) < layout.size_slots:
        say("this is a window of the buffer; move it with --at or --start, and widen it with --slots")
