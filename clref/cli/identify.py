"""`clref identify`: recognise a buffer's layout from the tensor that it should hold."""

import click

from clref.cli.options import json_option
from clref.cli.render import show
from clref.conformance.dumps.identification import identify_files


@click.command()
@click.argument("buffer")
@click.option(
    "--truth",
    required=True,
    metavar="X.npy",
    help="The tensor that the buffer should hold, in logical order.",
)
@click.option(
    "--max-padding",
    metavar="N",
    type=int,
    default=3,
    show_default=True,
    help="The most padding to try on each side of z, y and x.",
)
@json_option
def command(buffer: str, truth: str, max_padding: int, as_json: bool) -> None:
    """Find the type, format and padding under which a buffer holds a tensor.

    BUFFER is a raw buffer, a dump or a .npy file. The exit status is 1 if no layout matches exactly.
    """
    result = identify_files(buffer, truth, max_padding=max_padding)
    show(result, as_json, result.verdict)
