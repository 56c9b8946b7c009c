"""clref check"""

from pathlib import Path
from typing import Any

import click

from clref.cli import summaries
from clref.cli.output import device_option, json_option
from clref.conformance.check.runner import EXAMPLES, check, default_jobs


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
    help=f"Random cases for each op. Default: {EXAMPLES} for each kernel.",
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
@summaries.seed_option
@device_option
@summaries.jobs_option
@summaries.shard_option
@summaries.plugin_option
@summaries.save_option
@summaries.junit_option
@json_option
def command(as_json: bool, junit: Path | None, jobs: int | None, **options: Any) -> None:
    """Property-test the OpenCL backend against the reference.

    Fixed edge cases run first, then random ones. --op, --kernel, --format and --dtype may be repeated.
    """
    with summaries.progress_bar("checking") as progress:
        summary = check(jobs=jobs or default_jobs(), progress=progress, **options)
    summaries.finish(summary, as_json, ("op", "kernel"), junit)
