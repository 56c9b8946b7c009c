"""clref check"""

from pathlib import Path
from typing import Any

import click

from clref.cli.options import (
    device_option,
    jobs_option,
    json_option,
    junit_option,
    plugin_option,
    save_option,
    seed_option,
    shard_option,
)
from clref.cli.render import finish, progress_bar
from clref.conformance.check.runner import BRIEF_EXAMPLES, EXAMPLES, check
from clref.conformance.core.pool import default_jobs


def _split(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [name.strip() for text in given for name in text.split(",")]


@click.command()
@click.option("--op", "ops", multiple=True, callback=_split, metavar="NAME", help="Only these ops.")
@click.option(
    "--kernel", "kernels", multiple=True, callback=_split, metavar="NAME", help="Only these kernels."
)
@click.option(
    "--format", "formats", multiple=True, metavar="NAME", help="Only cases with one of these formats."
)
@click.option(
    "--dtype",
    "dtypes",
    multiple=True,
    callback=_split,
    metavar="TYPE",
    help="Only cases with one of these types.",
)
@click.option(
    "--examples",
    type=click.IntRange(0),
    metavar="N",
    help=f"Random cases for each op. Default: {EXAMPLES} for each kernel ({BRIEF_EXAMPLES} if emulated).",
)
@click.option("--thorough", is_flag=True, help="The long run, in both build modes.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=120,
    metavar="SECONDS",
    show_default=True,
    help="When a case counts as hung.",
)
@seed_option
@device_option
@jobs_option
@shard_option
@plugin_option
@save_option
@junit_option
@json_option
def command(as_json: bool, junit: Path | None, jobs: int | None, **options: Any) -> None:
    """Property-test the OpenCL backend against the reference.

    Fixed edge cases run first, then random ones. --op, --kernel, --format and --dtype may be repeated.
    """
    with progress_bar("checking") as progress:
        summary = check(jobs=jobs or default_jobs(), progress=progress, **options)
    finish(summary, as_json, ("op", "kernel"), junit)
