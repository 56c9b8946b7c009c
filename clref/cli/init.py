"""clref init"""

import shlex
from pathlib import Path

import click

from clref.cli.options import json_option
from clref.cli.render import print_json, say
from clref.conformance.skeleton.writing import write_skeleton

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("sources", nargs=-1, required=True, type=_PATH, metavar="KERNEL.cl...")
@click.option("--entry", metavar="NAME", help="The kernel function, if there are several.")
@click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="A macro that the host defines.")
@click.option(
    "-I", "include", multiple=True, type=_PATH, metavar="FOLDER", help="A folder to search for headers."
)
@click.option("--options", default="", metavar="TEXT", help="More options for the compiler.")
@click.option(
    "-o",
    "--output",
    type=_PATH,
    metavar="FOLDER",
    help="The folder to write to. Default: the kernel's folder.",
)
@json_option
def command(
    sources: tuple[Path, ...],
    entry: str | None,
    defines: tuple[str, ...],
    include: tuple[Path, ...],
    options: str,
    output: Path | None,
    as_json: bool,
) -> None:
    """Write a spec and a truth file to start from, from a kernel's signature.

    Several files are joined in order. Nothing is overwritten.
    """
    words = [f'-D"{each}"' if " " in each else f"-D{each}" for each in defines]
    spec, truth, missing = write_skeleton(
        sources, entry, include, " ".join([*words, options]).strip(), output
    )
    if as_json:
        print_json({"spec": str(spec), "truth": str(truth), "missing_macros": missing})
        return
    say(f"wrote {spec} and {truth}")
    say(f"1. Compare the guesses in {spec.name} with your host code.")
    if missing:
        say(f"   The kernel needs values for {', '.join(missing)} in [defines].")
    say(f"2. Write what the kernel must compute in {truth.name}.")
    say(f"3. Run: clref verify {shlex.quote(str(spec))}")
