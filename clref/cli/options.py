"""The options that several commands share."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from clref.cli.render import say, write_unfinished_junit
from clref.layouts.errors import quote

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _read_shard(ctx: click.Context, param: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{quote(text)} is no shard; write I/N with I from 1 to N, like 2/4")
    return int(match[1]), int(match[2])


def _claim_junit(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """Before the run, so that a bad path costs no time, and a run that is killed leaves no old pass."""
    try:
        if path:
            write_unfinished_junit(path, "the run did not finish")
    except OSError as error:
        raise click.BadParameter(f"{path} cannot be written: {error.strerror or error}") from None
    return path


def _try_folder(ctx: click.Context, param: click.Parameter, folder: Path) -> Path:
    """A run without its saved case is still of use, so this only warns, and it creates nothing."""
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        say(
            f"warning: no case can be saved in {folder}: {error.strerror}; give another --save-to", error=True
        )
    return folder


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
device_option = click.option(
    "--device",
    metavar="INDEX|NAME",
    help="A device that `clref devices` lists, or `emulator`. Default: CLREF_DEVICE, if it is set.",
)
shard_option = click.option(
    "--shard",
    default="1/1",
    metavar="I/N",
    callback=_read_shard,
    help="Split the cases into N parts, and run only part I, counted from 1.",
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    metavar="N",
    help="The number of worker processes. Default: one per core, up to 8.",
)
seed_option = click.option(
    "--seed",
    type=int,
    metavar="N",
    default=0,
    show_default=True,
    help="The seed of the random choices. The same seed gives the same cases.",
)
junit_option = click.option(
    "--junit",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_claim_junit,
    metavar="FILE",
    help="Also write the report to this file, as JUnit XML.",
)
save_option = click.option(
    "--save-to",
    type=click.Path(file_okay=False, path_type=Path),
    default="clref-failures",
    callback=_try_folder,
    metavar="FOLDER",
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
tensor_option = click.option(
    "--tensor",
    metavar="NAME",
    help="The tensor to take from a log line that has several: src, dst, 1, 2, ...",
)
ignore_tail_option = click.option(
    "--ignore-tail", is_flag=True, help="Accept a file that is longer than its layout, and ignore the rest."
)


def emulation_options(command: _Command) -> _Command:
    """The flags that describe the emulated device."""
    options = (
        click.option(
            "--allow",
            multiple=True,
            metavar="KIND|FILE:LINE",
            help="A kind of fault, such as race, or a line, that the emulator is not to count as a failure.",
        ),
        click.option(
            "--extensions",
            multiple=True,
            metavar="NAME,...",
            help="The OpenCL extensions that the emulated device claims to have. Default: all that it knows.",
        ),
        click.option(
            "--sub-group-size",
            multiple=True,
            type=int,
            metavar="N",
            help="The sub-group size to try, if the kernel requires none. Default: 8, 16 and 32.",
        ),
        click.option(
            "--fusing",
            type=click.Choice(["fused", "separate", "both"]),
            help="Whether the emulator rounds `mad` and `a*b+c` once (fused) or twice (separate). Default: "
            "both.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command
