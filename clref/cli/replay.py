"""clref replay"""

from typing import Any

import click

from clref.cli import summaries
from clref.cli.output import device_option, json_option
from clref.conformance.replay import replay


@click.command()
@click.argument("path", metavar="CASE")
@click.option(
    "--offline", is_flag=True, help="Run nothing; show the difference that was saved. Needs no device."
)
@device_option
@summaries.plugin_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Run a saved failure again."""
    summaries.finish(replay(**options), as_json, None)
