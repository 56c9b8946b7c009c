"""Why a kernel wins: a problem read from text, and every kernel's verdict on it as data and as text."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from clref.layouts.errors import InputError, quote
from clref.layouts.layout import Layout
from clref.layouts.ops import find_op
from clref.layouts.problem import Problem
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.selection.selector import Choice, Preferences, Refusal, priority_name, rank, select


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


def describe_ranking(
    problem: Problem[Any], device: DeviceDescription, preferences: Preferences
) -> dict[str, Any]:
    return {
        "device": str(device),
        "chosen": select(problem, device, preferences).kernel.name,
        "candidates": [_describe(verdict, problem) for verdict in rank(problem, device, preferences)],
    }


def _describe(verdict: Choice | Refusal, problem: Problem[Any]) -> dict[str, Any]:
    if isinstance(verdict, Refusal):
        return {"kernel": verdict.kernel.name, "declined": verdict.reason}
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
        "arithmetic": str(verdict.arithmetic) if "weights" in problem.inputs else None,
    }


def write_ranking(ranking: Mapping[str, Any]) -> str:
    lines = [f"on {ranking['device']}:"]
    for each in ranking["candidates"]:
        if "declined" in each:
            lines.append(f"  {each['kernel']} declines: {each['declined']}")
            continue
        mark = "*" if each["kernel"] == ranking["chosen"] else " "
        lines.append(f"{mark} {each['kernel']}, priority {priority_name(each['priority'])}")
        lines += [
            f"      global {launch['global_size']}, local {launch['local_size']}"
            for launch in each["launches"]
        ]
        lines += [f"      reorders the {role} to {layout}" for role, layout in each["reorders"].items()]
        lines += [f"      {each['arithmetic']}"] * bool(each["arithmetic"])
    return "\n".join([*lines, f"chosen: {ranking['chosen']}"])
