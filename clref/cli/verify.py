"""clref verify"""

import contextlib
import ctypes
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from clref.cli.options import (
    device_option,
    emulation_options,
    jobs_option,
    json_option,
    junit_option,
    save_option,
    seed_option,
    shard_option,
)
from clref.cli.render import finish, progress_bar
from clref.conformance.specs.custom_layer import EVERY_TENSOR
from clref.conformance.specs.layer_rules import RELEASES
from clref.conformance.specs.plan import EXAMPLES
from clref.conformance.specs.spec import KEYS
from clref.conformance.verify.runner import SHRINK, verify
from clref.layouts.dtypes import DTYPES
from clref.layouts.errors import quote


def _pairs(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if bare := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{quote(bare[0])} is not {param.metavar}")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in given)}


def _ranges(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    def numbers(text: str, between: str) -> list[int]:
        return [click.INT(each, param, ctx) for each in text.split(between)]

    return {
        name: {"one_of": numbers(text, ",")} if "," in text else numbers(text, "..")
        for name, text in _pairs(ctx, param, given).items()
    }


def _shapes(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = _pairs(ctx, param, given)
    if taken := pairs.keys() & {*KEYS, *inspect.signature(verify).parameters, "dtype", "layer", "openvino"}:
        raise click.BadParameter(f"{quote(min(taken))} is no tensor; name one such as input1 or output")
    return pairs


def _types(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = (each.rpartition("=") for text in given for each in text.split(","))
    return {name.strip().lower() or EVERY_TENSOR: dtype for name, _, dtype in pairs}


def _tolerance_option(flag: str, number: click.ParamType[Any], words: str) -> Callable[[Any], Any]:
    def read(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for name, _, text in (each.rpartition("=") for each in ",".join(given).split(",") if given):
            value = number(text, param, ctx)
            table = table | {name: value} if name else dict.fromkeys(DTYPES, value) | table
        return table

    return click.option(flag, multiple=True, callback=read, metavar="[TYPE=]NUMBER", help=words)


@contextlib.contextmanager
def _prints_to_stderr() -> Iterator[None]:
    """Whatever the user's function prints must not land in the report, even from C or a child process."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


@click.command()
@click.argument("spec")
@click.option("--layer", metavar="NAME", help="The layer of a custom-layer XML file.")
@click.option("--expect", metavar="FILE.py:NAME", help="The NumPy function that gives the right output.")
@click.option("--against", metavar="SPEC", help="Another spec, whose kernel gives the right output.")
@click.option(
    "--openvino",
    type=click.Choice([str(each) for each in RELEASES]),
    help="Hold a custom layer to this release's rules. Default: only warn.",
)
@click.option(
    "--dtype",
    multiple=True,
    callback=_types,
    metavar="[TENSOR=]TYPE",
    help="The type of every tensor, or of one. Default for XML: f32.",
)
@click.option(
    "--param",
    "params",
    multiple=True,
    callback=_pairs,
    metavar="NAME=VALUE",
    help="An attribute of the layer.",
)
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    callback=_shapes,
    metavar="TENSOR=FORMULAS",
    help="The shape of a tensor as formulas of the sizes, like input1=1,F,1,1.",
)
@click.option(
    "--size",
    "sizes",
    multiple=True,
    callback=_ranges,
    metavar="NAME=LOW..HIGH",
    help="The range of a size, or a list like W=1,2,4.",
)
@click.option("--assume", metavar="FORMULA", help="Run only cases for which this holds, like 'F % 16 == 0'.")
@click.option(
    "--values",
    type=click.Choice(["auto", "exact", "any"]),
    help="The inputs to try: auto has finite real values, exact has only small integers, and any has "
    "infinities and NaN too. Default: auto.",
)
@_tolerance_option("--rtol", click.FLOAT, "The error that is allowed, as a share of the true value.")
@_tolerance_option("--atol", click.FLOAT, "The error that is allowed, whatever the true value.")
@_tolerance_option("--ulp", click.IntRange(0), "The error that is allowed, in units of the last place.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="The time after which a run counts as hung. Default: 10."
)
@click.option(
    "--examples",
    type=click.IntRange(0),
    metavar="N",
    help=f"The number of cases, edge cases first. Default: {EXAMPLES}.",
)
@click.option(
    "--shrink",
    type=click.IntRange(0),
    default=SHRINK,
    show_default=True,
    metavar="N",
    help="How many further cases may be built to narrow a failure down.",
)
@click.option("--sanitize", is_flag=True, help="Run every case on the emulator too, whatever the device.")
@emulation_options
@seed_option
@device_option
@jobs_option
@shard_option
@save_option
@junit_option
@json_option
def command(spec: str, as_json: bool, junit: Path | None, shapes: dict[str, str], **options: Any) -> None:
    """Test your own kernel on generated cases, and say what is wrong with it.

    SPEC is a TOML file that describes the kernel, or OpenVINO's custom-layer XML. An option replaces what the
    file says.
    """
    given = {name: value for name, value in options.items() if value not in (None, {}, ())}
    given |= {role: {"shape": shape} for role, shape in shapes.items()}
    with progress_bar("verifying") as progress, _prints_to_stderr():
        summary = verify(spec, progress=progress, **given)
    finish(summary, as_json, None, junit)
