"""clref replay"""

from typing import Any

import click

from clref.cli.options import device_option, json_option, plugin_option
from clref.cli.render import finish
from clref.conformance.replay import replay


@click.command()
@click.argument("path", metavar="CASE")
@click.option(
    "--offline", is_flag=True, help="Run nothing; show the difference that was saved. Needs no device."
)
@click.option(
    "--source", "sources", multiple=True, metavar="FILE.cl", help="Run this kernel instead of the saved one."
)
@click.option("--spec", metavar="FILE.toml", help="Take the kernel, defines and launch sizes from this spec.")
@device_option
@plugin_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Run a saved failure again."""
    finish(replay(**options), as_json, None)
