"""clref inspect"""

from pathlib import Path
from typing import Any

import click

from clref.cli.options import emulation_options, jobs_option, json_option, junit_option
from clref.cli.render import finish, progress_bar
from clref.conformance.captures.runner import inspect


@click.command()
@click.argument("folder")
@click.option(
    "--kernel",
    multiple=True,
    metavar="NAME",
    help="Inspect only this kernel or launch. A * stands for any text.",
)
@click.option("--source", metavar="FILE.cl", help="Run this program in the place of the captured one.")
@click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    help="The time for one run. Of a longer launch, only some work-groups run. Default: 10.",
)
@emulation_options
@jobs_option
@junit_option
@json_option
def command(folder: str, as_json: bool, junit: Path | None, **options: Any) -> None:
    """Run captured launches on the emulator, with no spec and no device.

    FOLDER holds launches that Intel's Intercept Layer recorded with CLI_CaptureReplay=1, or is one of them.
    """
    given = {name: value for name, value in options.items() if value not in (None, ())}
    with progress_bar("inspecting") as progress:
        summary = inspect(folder, progress=progress, **given)
    finish(summary, as_json, ("kernel", "launch") if len(summary.tallies) > 1 else None, junit)
