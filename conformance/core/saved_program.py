"""A user's kernel as it stands in the description of a saved case."""

import contextlib
import dataclasses
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from clref.conformance.core.case import Emulation, Fusing, Origin, Program
from clref.layouts.integers import whole
from clref.layouts.launch.program import BYTES, SCALARS, TENSOR, VECTORS, Argument, KernelProgram, Launch
from clref.layouts.launch.source import KernelSource


def describe_program(program: Program, origin: Origin, emulation: Emulation) -> dict[str, Any]:
    """A Python callable is never saved. Paths are relative, for a replay elsewhere."""
    described = None
    if isinstance(program, KernelProgram):
        described = dataclasses.asdict(program)
        described |= described.pop("source")
    return {
        "name": origin.name,
        "program": described,
        "emulation": dataclasses.asdict(emulation),
        "choices": dict(origin.choices),
        "timeout": origin.timeout,
        "origin": {key: _portable(value) for key, value in origin.files.items()},
    }


def read_program(description: Mapping[str, Any], tensors: Collection[str]) -> KernelProgram | None:
    if (saved := description["program"]) is None:
        return None
    if not saved["launches"]:
        raise ValueError("its program has no launch")
    return KernelProgram(
        KernelSource(str(saved["text"]), tuple(map(str, saved["options"]))),
        str(saved["macros"]),
        tuple(_launch(each, tensors) for each in saved["launches"]),
        bool(saved["backwards"]),
        whole(saved["sub_group_size"], "the sub-group size", 0),
    )


def read_emulation(description: Mapping[str, Any]) -> Emulation:
    saved = description["emulation"]
    extensions = None if saved.get("extensions") is None else tuple(map(str, saved["extensions"]))
    return Emulation(
        tuple(map(str, saved.get("allow", ()))), extensions, Fusing(saved.get("fusing", Fusing.BOTH))
    )


def _launch(saved: Mapping[str, Any], tensors: Collection[str]) -> Launch:
    arguments = tuple(_argument(Argument(str(kind), value), tensors) for kind, value in saved["arguments"])
    global_size, local_size, offset = (
        tuple(whole(each, "a launch size", 0) for each in saved.get(key) or ())
        for key in ("global_size", "local_size", "global_offset")
    )
    if not 1 <= len(global_size) <= 3 or len(local_size) not in (0, len(global_size)) or 0 in local_size:
        raise ValueError("the sizes of a launch do not fit each other")
    return Launch(str(saved["entry"]), arguments, global_size, local_size or None, offset)


def _argument(argument: Argument, tensors: Collection[str]) -> Argument:
    """The same, unless it could not be bound."""
    if argument.kind == TENSOR:
        if argument.value not in tensors:
            raise KeyError(argument.value)
    elif argument.kind in SCALARS:
        float(argument.scalar)
    elif argument.kind in VECTORS:
        argument = Argument(argument.kind, tuple(argument.value))
        if len(argument.value) != VECTORS[argument.kind][1] or argument.scalar.ndim != 1:
            raise ValueError(f"a {argument.kind} has the values {argument.value}")
    elif argument.kind == BYTES:
        bytes.fromhex(argument.value)
    else:
        whole(argument.value, argument.kind, 1)
    return argument


def _portable(path: Any) -> Any:
    if isinstance(path, list):
        return list(map(_portable, path))
    with contextlib.suppress(ValueError):
        return Path(os.path.relpath(path)).as_posix()
    return path
