"""What the commands share when they print: exit statuses, JSON, safe text and tables."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import click

from clref.layouts.errors import printable

ALL_WELL, WRONG_RESULT, BAD_INPUT, COULD_NOT_RUN = range(4)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
device_option = click.option(
    "--device",
    metavar="INDEX|NAME",
    help="A device of `clref devices`. Default: CLREF_DEVICE, else the first.",
)


def say(text: str = "", error: bool = False) -> None:
    """Print text that may hold words from a user's file."""
    click.echo(printable(text), err=error)


def print_json(value: Mapping[str, Any]) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut or wrapped, so that names can be copied and searched for."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def fail(message: str, status: int, as_json: bool = False) -> NoReturn:
    say(f"error: {message}", error=True)
    if as_json:
        print_json(
            {"verdict": "error", "error": message, "passed": 0, "failed": 0, "skipped": 0, "seconds": 0}
        )
    sys.exit(status)
