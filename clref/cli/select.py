"""clref select"""

import dataclasses
import json
from typing import Any

import click

from clref.cli.output import json_option, print_json, say
from clref.cli.summaries import plugin_option
from clref.conformance.core.plugins import load_plugin
from clref.opencl_backend.runtime.description import FEATURES, DeviceDescription
from clref.opencl_backend.runtime.discovery import find_device
from clref.opencl_backend.selection.ranking import describe_ranking, read_problem, write_ranking
from clref.opencl_backend.selection.selector import Preferences


def _read_params(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    params = {}
    for name, equals, text in (item.partition("=") for item in given):
        if not equals:
            raise click.BadParameter(f"{name!r} has no value; write NAME=VALUE, like stride=2,1")
        try:
            values = json.loads(f"[{text}]")
            params[name.strip()] = values[0] if len(values) == 1 else values
        except (ValueError, RecursionError):
            params[name.strip()] = text.strip()
    return params


@click.command()
@click.argument("op")
@click.argument("inputs", nargs=-1, required=True, metavar="[ROLE=]LAYOUT...")
@click.option("--output", metavar="LAYOUT", help="Default: the op's usual output.")
@click.option(
    "-p",
    "--param",
    "params",
    multiple=True,
    callback=_read_params,
    metavar="NAME=VALUE",
    help="A parameter of the op.",
)
@click.option("--force", metavar="KERNEL", help="Use this kernel, or say why it does not fit.")
@click.option("--deny", multiple=True, metavar="KERNEL", help="Never use this kernel.")
@click.option(
    "--reorder-weights/--keep-weights", default=True, help="Whether weights may be reordered. They may."
)
@click.option(
    "--reorder-input/--keep-input", default=True, help="Whether the input may be reordered. It may."
)
@click.option("--device", metavar="INDEX|NAME", help="Select for a real device. Default: a described GPU.")
@click.option("--without", multiple=True, type=click.Choice(FEATURES), help="Take a feature from the device.")
@plugin_option
@json_option
def command(
    op: str,
    inputs: tuple[str, ...],
    output: str | None,
    params: dict[str, Any],
    device: str | None,
    without: tuple[str, ...],
    plugins: tuple[str, ...],
    as_json: bool,
    **preferences: Any,
) -> None:
    """List every kernel of an op, with its priority and dispatch or the reason that it declines.

    Example: clref select fully_connected f16:bfyx:32x64x1x1 f16:oiyx:16x64x1x1
    """
    for plugin in plugins:
        load_plugin(plugin)
    problem = read_problem(op, inputs, output, params)
    described = DeviceDescription() if device is None else find_device(device).description
    described = dataclasses.replace(described, features=described.features - set(without))
    ranking = describe_ranking(problem, described, Preferences(**preferences))
    if as_json:
        print_json(ranking)
    else:
        say(f"{problem}\n{write_ranking(ranking)}")
