"""Run a user's kernel on allocations that have guards on both sides. This runs in a worker process."""

import functools
import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import ArgumentSizeError, InputError
from clref.layouts.launch.binding import ImageFormat
from clref.layouts.launch.program import LOCAL, SCRATCH, TENSOR, Argument, KernelProgram, Launch, Parameter
from clref.layouts.layout import Layout
from clref.layouts.system.worker import note
from clref.opencl_backend.runtime.description import Identity
from clref.opencl_backend.runtime.device import Device, open_device
from clref.opencl_backend.user import sub_groups
from clref.opencl_backend.user.building import Built, Lacks, build_programs
from clref.opencl_backend.user.images import ImageView

Buffers: TypeAlias = Mapping[str, tuple[Layout, int, Array]]
"""By name: the layout, the bytes of each guard, and the whole allocation."""
BUILD_SECONDS = 300
_MOMENT_SECONDS = 0.01
_MOST_PREPARED = 64
_prepared: dict[tuple[Identity, KernelProgram], list[Built]] = {}
"""So that each of a program's many runs need not be sent the others that were built with it."""


class Prepared(NamedTuple):
    parameters: list[list[Parameter]]
    """For each launch."""
    is_batched: bool
    sub_group_size: int
    asks_for_size: bool


def prepare(identity: Identity, programs: tuple[KernelProgram, ...], index: int) -> Prepared:
    """Build the programs together, and describe one of them."""
    # Or PoCL spends up to a second a shape on turning a kernel's own loops inside out.
    os.environ.setdefault("POCL_FORCE_PARALLEL_OUTER_LOOP", "1")
    device = open_device(identity)
    if len(_prepared) >= _MOST_PREPARED:
        del _prepared[next(iter(_prepared))]
    built = _prepared[identity, programs[index]] = build_programs(device, programs)[index]
    signatures = [each.kernel.parameters for each in built]
    asks = all(each.sub_group_size and each.kernel.asked_size for each in built)
    return Prepared(signatures, built[0].is_batched, max(each.sub_group_size for each in built), asks)


def run_on(
    identity: Identity, program: KernelProgram, images: Mapping[str, ImageFormat], buffers: Buffers
) -> dict[str, Array]:
    """One run of the program, as it was last prepared. Gives back the allocations that it changed."""
    device = open_device(identity)
    builds = _prepared.get((identity, program)) or build_programs(device, (program,))[0]
    guarded = {name: device.guarded(raw, guard_bytes) for name, (_, guard_bytes, raw) in buffers.items()}
    for launch, built in zip(program.launches, builds, strict=True):
        values = bind(device, launch.arguments, {name: inner for name, (_, inner) in guarded.items()})
        views: dict[tuple[str, str], ImageView] = {}
        for place, parameter in enumerate(built.kernel.parameters):
            kind, name = launch.arguments[place]
            if kind == TENSOR and name in images and "*" not in parameter.type:
                if (key := (name, parameter.type)) not in views:
                    views[key] = ImageView(
                        device, guarded[name][0], buffers[name][1], images[name], parameter.type
                    )
                values[place] = views[key].image
        if all(launch.global_size):
            _enqueue(device, program, launch, built, values)
        for view in views.values():
            view.write_back()
    after = {name: device.read(whole) for name, (whole, _) in guarded.items()}
    return {name: raw for name, raw in after.items() if not np.array_equal(raw, buffers[name][2])}


def bind(device: Device, arguments: Sequence[Argument], tensors: Mapping[str, Any]) -> list[Any]:
    def one(argument: Argument) -> Any:
        if argument.kind == TENSOR:
            return tensors[argument.value]
        if argument.kind == LOCAL:
            return device.cl.LocalMemory(argument.value)
        if argument.kind == SCRATCH:
            return device.allocate(argument.value, np.full(argument.value, 0xFF, np.uint8))
        return argument.scalar

    return list(map(one, arguments))


def _enqueue(device: Device, program: KernelProgram, launch: Launch, built: Built, values: list[Any]) -> None:
    global_size, local_size = launch.global_size, launch.local_size
    non_uniform = not launch.is_uniform and program.source.allows_non_uniform_groups
    is_flat = sub_groups.is_flattened(device, program, launch)
    if non_uniform and not device.traits.non_uniform_groups:
        raise Lacks(
            f"the launch ({launch}) has a smaller last work-group, which the options allow but {device} "
            "cannot run; choose another device",
            "non_uniform_groups",
        )
    if non_uniform and is_flat:
        raise Lacks(
            f"{device} forms sub-groups along dimension 0 only, and the launch ({launch}) cannot be "
            "rearranged for it, since its last work-group is smaller; choose another device",
            "linear_sub_groups",
        )
    if built.is_size_required and not sub_groups.can_form(device, launch, built.sub_group_size):
        raise Lacks(
            f"the launch ({launch}) may leave a sub-group of {built.sub_group_size} partly empty, and "
            f"{device} then computes wrong results; choose another device, or another local size",
            "partial_sub_groups",
        )
    if is_flat and local_size and launch.is_uniform:
        groups = [size // step for size, step in zip(global_size, local_size, strict=True)]
        local_size = (math.prod(local_size), 1, 1)[: len(groups)]
        global_size = (groups[0] * local_size[0], *groups[1:])
    elif _can_run_singly(device, program, launch):
        local_size = (1,) * len(global_size)
    is_pocl = device.description.platform == "PoCL"
    if is_pocl:
        device.finish()
    try:
        event = device.launch(built.kernel.handle, values, global_size, local_size, non_uniform)
    except ArgumentSizeError as error:
        raise InputError(f"{launch.entry}: {error}; give it the type that the kernel declares") from None
    if is_pocl:
        _wait_until_compiled(device, event)


def _wait_until_compiled(device: Device, event: Any) -> None:
    """PoCL generates code once a kernel is launched, and that must not count against the kernel's timeout."""
    started = time.monotonic()
    while event.command_execution_status > device.cl.command_execution_status.RUNNING:
        if (waited := time.monotonic() - started) > BUILD_SECONDS:
            return
        if waited > _MOMENT_SECONDS:
            note(None)
        time.sleep(min(waited / 4, _MOMENT_SECONDS))


def _can_run_singly(device: Device, program: KernelProgram, launch: Launch) -> bool:
    """PoCL compiles groups of one twice as fast, and a kernel that knows only global ids cannot tell."""
    is_valid = launch.is_uniform and math.prod(launch.local_size or ()) <= device.description.max_group_size
    text = " ".join([program.source.code, program.macros, *program.source.options])
    return is_valid and device.description.platform == "PoCL" and _knows_only_global_ids(text)


@functools.lru_cache(16)
def _knows_only_global_ids(text: str) -> bool:
    return not re.search(r"local|group|barrier|#\s*include|get_\w*\s*(##|,)", text)
