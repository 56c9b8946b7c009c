"""Run a user's kernel on allocations that have guards on both sides. This runs in a worker process."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.source import UserKernel
from clref.layouts.layout import Layout
from clref.opencl_backend.runtime.device import Device, open_device
from clref.opencl_backend.runtime.memory import Memory
from clref.opencl_backend.user.building import Launch, Parameter, asked_size, build_launches, parameters

SCALARS = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8"},
}
"""OpenCL's scalar types, as NumPy dtypes."""


@dataclass(frozen=True)
class Batch:
    """Launches that are built together."""

    device: int
    kernel: UserKernel
    launches: tuple[Launch, ...]


class Prepared(NamedTuple):
    parameters: list[Parameter]
    sub_group_size: int
    is_batched: bool
    asks_for_size: bool


def prepare(batch: Batch, index: int) -> Prepared:
    # Or PoCL spends up to a second a shape on turning a kernel's own loops inside out.
    os.environ.setdefault("POCL_FORCE_PARALLEL_OUTER_LOOP", "1")
    device = open_device(batch.device)
    built = build_launches(device, batch.kernel, batch.launches)[index]
    asks = bool(built.sub_group_size and asked_size(device, built.handle))
    return Prepared(parameters(device, built.handle), built.sub_group_size, built.is_batched, asks)


def execute(
    batch: Batch, index: int, layouts: Mapping[str, Layout], guard_bytes: int, before: Mapping[str, Array]
) -> dict[str, Array]:
    """One run of one launch. Gives back the allocations that it changed, by role."""
    return run_on(
        open_device(batch.device), batch.kernel, batch.launches, index, layouts, guard_bytes, before
    )


def run_on(
    device: Device,
    kernel: UserKernel,
    launches: tuple[Launch, ...],
    index: int,
    layouts: Mapping[str, Layout],
    guard_bytes: int,
    before: Mapping[str, Array],
) -> dict[str, Array]:
    launch, handle = launches[index], build_launches(device, kernel, launches)[index].handle
    whole = {role: device.allocate(raw.size, raw) for role, raw in before.items()}
    tensors, images = {}, []
    for (kind, role), parameter in zip(launch.arguments, parameters(device, handle), strict=True):
        if kind == "tensor":
            layout = layouts[role]
            tensors[role] = (
                whole[role].get_sub_region(guard_bytes, layout.size_bytes) if guard_bytes else whole[role]
            )
            if layout.image and "*" not in parameter.type:
                images.append(Memory(device, layout, tensors[role]))
                images[-1].written()
                tensors[role] = images[-1].image
    if all(launch.global_size):
        arguments = bind(device, launch.arguments, tensors)
        device.launch(handle, arguments, launch.global_size, _local_size(device, kernel, launch))
    for memory in images:
        memory.readable()
    after = {role: device.read(buffer) for role, buffer in whole.items()}
    return {role: raw for role, raw in after.items() if not np.array_equal(raw, before[role])}


def bind(device: Device, arguments: Sequence[tuple[str, Any]], tensors: Mapping[str, Any]) -> list[Any]:
    def one(kind: str, value: Any) -> Any:
        if kind == "tensor":
            return tensors[value]
        if kind == "local":
            return device.cl.LocalMemory(value)
        if kind == "scratch":
            return device.allocate(value, np.full(value, 0xFF, np.uint8))
        return scalar(kind, value)

    return [one(kind, value) for kind, value in arguments]


def scalar(kind: str, value: float | str) -> Any:
    """Floats travel as text, since JSON has no infinity."""
    with np.errstate(over="ignore"):
        return np.array(float(value) if isinstance(value, str) else value).astype(SCALARS[kind])[()]


def _local_size(device: Device, kernel: UserKernel, launch: Launch) -> tuple[int, ...] | None:
    """PoCL compiles groups of one twice as fast, and a kernel that knows only global ids cannot tell."""
    asked, ones = launch.local_size, (1,) * len(launch.global_size)
    steps = zip(launch.global_size, asked or ones, strict=True)
    is_valid = math.prod(asked or ones) <= device.description.max_group_size and not any(
        a % b for a, b in steps
    )
    text = " ".join([kernel.code, launch.macros, *kernel.options])
    is_blind = not re.search(r"local|group|barrier|#\s*include|get_\w*\s*(##|,)", text)
    return ones if is_valid and is_blind and device.description.platform == "PoCL" else asked
