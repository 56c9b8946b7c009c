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
@click.option("--op", "ops", multiple=True, callback=_split, metavar="NAME", help="Test only this op.")
@click.option(
    "--kernel", "kernels", multiple=True, callback=_split, metavar="NAME", help="Test only this kernel."
)
@click.option(
    "--format",
    "formats",
    multiple=True,
    metavar="NAME",
    help="Run only cases in which a tensor has this format.",
)
@click.option(
    "--dtype",
    "dtypes",
    multiple=True,
    callback=_split,
    metavar="TYPE",
    help="Run only cases in which a tensor has this type.",
)
@click.option(
    "--examples",
    type=click.IntRange(0),
    metavar="N",
    help=f"Random cases for each op. Default: {EXAMPLES} for each kernel ({BRIEF_EXAMPLES} if emulated).",
)
@click.option(
    "--thorough", is_flag=True, help="Run many more cases, and also with shapes compiled in as constants."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=120,
    metavar="SECONDS",
    show_default=True,
    help="The time after which a case counts as hung.",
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
    """Test the built-in kernels, and those of plugins, against the reference.

    Each kernel runs on fixed edge cases first, and then on random ones. --op, --kernel, --format and --dtype
    may be repeated.
    """
    with progress_bar("checking") as progress:
        summary = check(jobs=jobs or default_jobs(), progress=progress, **options)
    finish(summary, as_json, ("op", "kernel"), junit)
