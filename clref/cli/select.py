"""clref select"""

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import click

from clref.cli.options import json_option, plugin_option
from clref.cli.render import print_json, say
from clref.conformance.core.python_loader import load_plugins
from clref.layouts.errors import InputError, quote
from clref.layouts.layout import Layout
from clref.layouts.ops import find_op
from clref.layouts.problem import Problem
from clref.opencl_backend.runtime.description import FEATURES, HOPPER_CORES, DeviceDescription
from clref.opencl_backend.runtime.discovery import find_device
from clref.opencl_backend.selection.selector import Choice, Preferences, Refusal, priority_name, rank, select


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


def read_problem(
    name: str, inputs: Sequence[str], output: str | None, params: Mapping[str, Any]
) -> Problem[Any]:
    """Inputs are layouts in the order of the op's roles, or ROLE=LAYOUT. The order of sums is left open."""
    op, layouts = find_op(name), {}
    roles = op.role_names(len(inputs))
    for place, text in enumerate(inputs):
        named = re.match(r"(\w+)=", text)
        role = named[1] if named else roles[min(place, len(roles) - 1)]
        if role in layouts:
            raise InputError(f"{quote(text)} is a second {role}; {name} takes {', '.join(roles)}")
        layouts[role] = Layout.parse(text[named.end() :] if named else text)
    if any(field.name == "accumulation" for field in dataclasses.fields(op)):
        params = {"accumulation": "any", **params}
    return Problem.of(op.from_params(params), layouts, Layout.parse(output) if output else None)


def _describe(verdict: Choice | Refusal, problem: Problem[Any]) -> dict[str, Any]:
    if isinstance(verdict, Refusal):
        return {"kernel": verdict.kernel.name, "declined": verdict.reason}
    sums_products = "weights" in problem.inputs or "accumulation" in problem.op.params
    return {
        "kernel": verdict.kernel.name,
        "priority": verdict.priority,
        "launches": [
            {"global_size": each.global_size, "local_size": each.local_size} for each in verdict.dispatches
        ],
        "reorders": {
            role: str(layout)
            for role, layout in verdict.problem.inputs.items()
            if layout != problem.inputs[role]
        },
        "arithmetic": str(verdict.arithmetic) if sums_products else None,
    }


def _write(verdict: Choice | Refusal, problem: Problem[Any], chosen: str) -> str:
    name, facts = verdict.kernel.name, _describe(verdict, problem)
    if isinstance(verdict, Refusal):
        return f"  {name} declines: {verdict.reason}"
    lines = [f"{'*' if name == chosen else ' '} {name}, priority {priority_name(verdict.priority)}"]
    lines += [f"global size {each.global_size}, local size {each.local_size}" for each in verdict.dispatches]
    lines += [f"reorders the {role} to {layout}" for role, layout in facts["reorders"].items()]
    if facts["arithmetic"]:
        lines.append(f"computes an {facts['arithmetic']}")
    return "\n      ".join(lines)


@click.command()
@click.argument("op")
@click.argument("inputs", nargs=-1, required=True, metavar="[ROLE=]LAYOUT...")
@click.option("--output", metavar="LAYOUT", help="The output's layout. Default: the op's usual one.")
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
    "--reorder-weights/--keep-weights",
    default=True,
    help="Whether a kernel may have the weights reordered. By default it may.",
)
@click.option(
    "--reorder-input/--keep-input",
    default=True,
    help="Whether a kernel may have the input reordered. By default it may.",
)
@click.option(
    "--device",
    metavar="INDEX|NAME",
    help="Select for a real device. Default: a typical GPU, which need not be present.",
)
@click.option(
    "--without",
    multiple=True,
    type=click.Choice((*FEATURES, HOPPER_CORES)),
    help="Select as if the device lacked this feature.",
)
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
    load_plugins(plugins)
    problem = read_problem(op, inputs, output, params)
    found = None if device is None else find_device(device)
    described = found.description.with_traits(found.traits) if found else DeviceDescription()
    described = dataclasses.replace(described, features=described.features - set(without))
    chosen = select(problem, described, Preferences(**preferences)).kernel.name
    verdicts = rank(problem, described, Preferences(**preferences))
    if as_json:
        candidates = [_describe(verdict, problem) for verdict in verdicts]
        print_json({"device": str(described), "chosen": chosen, "candidates": candidates})
    else:
        lines = [_write(verdict, problem, chosen) for verdict in verdicts]
        say("\n".join([str(problem), f"on {described}:", *lines, f"chosen: {chosen}"]))
