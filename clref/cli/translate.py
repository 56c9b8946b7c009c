"""`clref translate`: a format in every library's spelling, and whether two layouts are the same bytes."""

import click

from clref.cli.layout_text import read_argument
from clref.cli.options import json_option
from clref.cli.render import show
from clref.layouts.spellings.lookup import compare_spellings, look_up


@click.command()
@click.argument("text", metavar="FORMAT|LAYOUT")
@click.argument("other", required=False)
@click.option("--shape", metavar="2x17x3x5", help="The shape to assume for a bare format.")
@json_option
def command(text: str, other: str | None, shape: str | None, as_json: bool) -> None:
    """Spell a format for OpenVINO, oneDNN, TVM, TensorRT and MNN.

    With a shape, list the formats that give the same bytes. With OTHER, say whether the two are the same
    bytes; the exit status is 1 if not.
    """
    if other is None:
        show(look_up(read_argument(text), shape), as_json)
    comparison = compare_spellings(read_argument(text), other, shape)
    show(comparison, as_json, "fail" if comparison.difference else "pass")
