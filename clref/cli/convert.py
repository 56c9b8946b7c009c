"""`clref convert`: a dump to a .npy file, or a .npy file to a raw buffer."""

import click

from clref.cli.layout_text import read_argument
from clref.cli.options import ignore_tail_option, json_option
from clref.cli.render import show
from clref.conformance.dumps.conversion import convert


@click.command()
@click.argument("dump")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    help="The .npy file to write or, when packing, the raw buffer to write.",
)
@click.option("--layout", metavar="LAYOUT", help="The buffer's layout, typed or pasted from a log.")
@ignore_tail_option
@json_option
def command(dump: str, output: str, layout: str | None, ignore_tail: bool, as_json: bool) -> None:
    """Write a dump's tensor in logical order, or pack a .npy file.

    DUMP is a text or binary dump of OpenVINO, a raw buffer (needs --layout), or a .npy file to pack.
    """
    show(convert(dump, output, layout and read_argument(layout), ignore_tail=ignore_tail), as_json)
