"""Show a run's `Summary`, and the options that the commands which make one share."""

import contextlib
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

import click

from clref.cli.output import print_json, print_table, say
from clref.conformance.core.summary import Summary
from clref.layouts.errors import quote


def _read_shard(ctx: click.Context, param: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{quote(text)} is no shard; write I/N with I from 1 to N, like 2/4")
    return int(match[1]), int(match[2])


shard_option = click.option(
    "--shard",
    default="1/1",
    metavar="I/N",
    callback=_read_shard,
    help="Run the I-th of N disjoint parts, from 1.",
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Worker processes. Default: one per core, up to 8.",
)
seed_option = click.option(
    "--seed", type=int, default=0, show_default=True, help="The same seed gives the same cases."
)
junit_option = click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Also write JUnit XML."
)
save_option = click.option(
    "--save-to",
    type=click.Path(file_okay=False, path_type=Path),
    default="clref-failures",
    show_default=True,
    help="The folder for failing cases.",
)
plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="FILE.py",
    help="A Python file that registers kernel classes.",
)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A callback for (done, total), which draws a bar only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def finish(
    summary: Summary, as_json: bool, headings: tuple[str, str] | None, junit: Path | None = None
) -> NoReturn:
    """Print the summary and exit with its status. `headings` name the table's first two columns."""
    if junit:
        summary.write_junit(junit, f"clref.{click.get_current_context().info_name}")
    if as_json:
        print_json(summary.to_json())
    else:
        _print_summary(summary, headings)
    sys.exit(summary.exit_status)


def _print_summary(summary: Summary, headings: tuple[str, str] | None) -> None:
    total = summary.total
    if summary.device:
        say(f"device: {summary.device}")
    if headings:
        rows = [
            (each.group, each.name, each.passed, each.failed, each.skips.total()) for each in summary.tallies
        ]
        print_table((*headings, "passed", "failed", "skipped"), rows)
    width = shutil.get_terminal_size((110, 24)).columns
    for topic, counts in total.coverage.items():
        listing = " ".join(f"{name}:{count}" for name, count in sorted(counts.items()))
        say(
            textwrap.fill(
                f"cases by {topic} ({len(counts)}): {listing}",
                width,
                subsequent_indent="  ",
                break_on_hyphens=False,
            )
        )
    for tally in summary.tallies:
        for reason, count in tally.skips.items():
            say(f"skipped, {tally.name} ({count}): {reason}")
        if tally.not_applicable:
            say(f"not run, {tally.name}: {tally.not_applicable}")
    for failure in total.failures:
        say(f"\nFAILED {failure}\n")
    for note in summary.notes:
        say(f"note: {note}")
    if summary.inconclusive and summary.verdict == "inconclusive":
        say(f"nothing is proven: {summary.inconclusive}")
    counts_line = f"{total.passed} passed, {total.failed} failed, {total.skips.total()} skipped"
    say(f"{summary.verdict}: {counts_line} in {summary.seconds:.1f} s")
