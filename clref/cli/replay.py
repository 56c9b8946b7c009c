"""clref replay"""

from typing import Any

import click

from clref.cli.options import device_option, json_option, plugin_option
from clref.cli.render import finish
from clref.conformance.replay import replay
from clref.layouts.notation import read_coordinate


@click.command()
@click.argument("path", metavar="CASE")
@click.option(
    "--offline", is_flag=True, help="Run nothing; show the difference that was saved. Needs no device."
)
@click.option(
    "--source", "sources", multiple=True, metavar="FILE.cl", help="Run this kernel instead of the saved one."
)
@click.option("--spec", metavar="FILE.toml", help="Take the kernel, defines and launch sizes from this spec.")
@click.option("--at", metavar="b=0,f=16", help="Trace this element of the output on the emulator.")
@click.option("--tensor", metavar="NAME", help="The output that --at means. Default: the first.")
@device_option
@plugin_option
@json_option
def command(as_json: bool, at: str | None, **options: Any) -> None:
    """Run a saved failure again.

    CASE is the .npz file that a failing run saved.
    """
    finish(replay(at=None if at is None else read_coordinate(at), **options), as_json, None)
