"""clref vectors"""

from pathlib import Path

import click

from clref.cli.options import device_option, json_option, junit_option, save_option
from clref.cli.render import finish
from clref.conformance.vectors.runner import run_vectors


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@device_option
@save_option
@junit_option
@json_option
def command(
    files: tuple[str, ...], device: str | None, save_to: Path, junit: Path | None, as_json: bool
) -> None:
    """Compare clref with known answers.

    Each FILE is a JSON list of inputs with their right results. By default the bundled files run.
    """
    finish(run_vectors(files, device, save_to), as_json, ("what", "file"), junit)
