"""What the commands print, as text or as JSON, and how they exit."""

import contextlib
import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import click

from clref.layouts.errors import EXIT_STATUS, printable
from clref.layouts.tables import columns

if TYPE_CHECKING:
    from clref.conformance.core.summary import Summary


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def say(text: str = "", error: bool = False) -> None:
    """Print text that may hold words from a user's file."""
    click.echo(printable(text), err=error)


def print_json(value: Mapping[str, Any]) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    say("\n".join(columns([header, *rows], left=len(header))))


def fail(message: str, status: int, as_json: bool = False) -> NoReturn:
    say(f"error: {message}", error=True)
    if as_json:
        print_json(
            {"verdict": "error", "error": message, "passed": 0, "failed": 0, "skipped": 0, "seconds": 0}
        )
    sys.exit(status)


def show(result: Result, as_json: bool, verdict: str = "pass") -> NoReturn:
    """Print a result of the layout debugger, and exit with the verdict's status."""
    if as_json:
        print_json(result.to_dict())
    else:
        say(str(result))
    sys.exit(EXIT_STATUS[verdict])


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
    summary: "Summary", as_json: bool, headings: tuple[str, str] | None, junit: Path | None = None
) -> NoReturn:
    """Print the summary and exit with its status. `headings` name the table's first two columns."""
    status, trouble = EXIT_STATUS[summary.verdict], None
    # The file comes first, since printing may meet a closed pipe.
    try:
        if junit:
            summary.write_junit(junit, f"clref.{click.get_current_context().info_name}")
    except OSError as error:
        trouble = f"the JUnit file {junit} could not be written: {error.strerror or error}"
    if as_json:
        print_json(summary.to_json())
    else:
        _print_summary(summary, headings)
    if trouble:
        fail(trouble, status or EXIT_STATUS["error"])
    sys.exit(status)


def write_unfinished_junit(path: Path, reason: str) -> None:
    """It takes the place of an earlier run's file. A stream such as /dev/stdout has none."""
    from clref.conformance.core.summary import Summary

    if path.is_file() or not path.exists():
        Summary([], 0, None, inconclusive=reason).write_junit(path, "clref")


def _print_summary(summary: "Summary", headings: tuple[str, str] | None) -> None:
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
