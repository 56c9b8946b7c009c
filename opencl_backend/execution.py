"""Run a choice of the selector: build its launches, reorder what it asked for, and enqueue."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from clref.layouts.layout import Layout
from clref.layouts.ops.reorder import Reorder
from clref.layouts.problem import Problem
from clref.opencl_backend.build import kernel_macros as macros
from clref.opencl_backend.build.kernel import Dispatch, by_nibble, per_item
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.memory import Memory
from clref.opencl_backend.runtime.programs import KERNELS, read_source
from clref.opencl_backend.selection.selector import Choice, Preferences, select

# Below this many elements a specialised build costs more time than it can save.
SPECIALISE_FROM = 2**16


class Build(NamedTuple):
    """How kernels are compiled."""

    specialised: bool = False
    wide_indices: bool = False
    """Use 64-bit indices even where 32 bits would do."""

    @classmethod
    def of(cls, layouts: Iterable[Layout], specialised: bool | None) -> "Build":
        """Unless the caller has chosen, only large tensors get a specialised build."""
        is_large = max(layout.count for layout in layouts) >= SPECIALISE_FROM
        return cls(is_large if specialised is None else specialised)


class BuiltDispatch:
    """One dispatch, built and ready to be enqueued on any buffers."""

    def __init__(
        self,
        device: Device,
        path: Path,
        entry: str,
        dispatch: Dispatch,
        layouts: Mapping[str, Layout],
        build: Build,
    ) -> None:
        assert dispatch.tensors is not None
        self.device, self.dispatch, self.roles = device, dispatch, list(dispatch.tensors.values())
        tensors = {name: layouts.get(role) for name, role in dispatch.tensors.items()}
        bits = 64 if build.wide_indices else macros.index_bits(tensors, dispatch.params)
        defines = {"INDEX_BITS": bits, **dispatch.defines}
        self.params = None
        if build.specialised:
            text = macros.specialised(tensors, dispatch.params, defines)
        else:
            text, values = macros.generic(tensors, dispatch.params, defines)
            self.params = device.allocate(values.nbytes, values)
        self.source = text + read_source(path)
        self.kernel = device.kernel(self.source, entry)

    def enqueue(self, buffers: Mapping[str, Any], scratch: Any = None) -> None:
        arguments = [buffers.get(role) for role in self.roles]
        arguments += [self.params] if self.dispatch.scratch_bytes is None else [scratch, self.params]
        self.device.launch(self.kernel, arguments, self.dispatch.global_size, self.dispatch.local_size)


class Executable:
    """A choice, built for a device. It can run many times."""

    def __init__(self, device: Device, choice: Choice, build: Build) -> None:
        self.device, self.choice, self.build = device, choice, build
        problem, kernel = choice.problem, choice.kernel
        names = (*problem.op.role_names(len(problem.inputs)), "output")
        left_out = set(problem.op.rare_roles) - set(kernel.key.rare_roles)
        roles = {role.upper(): role for role in names if role not in left_out}
        self.launches = [
            BuiltDispatch(
                device,
                kernel.path,
                each.entry or kernel.name,
                _with_tensors(each, roles),
                problem.layouts,
                build,
            )
            for each in choice.dispatches
        ]
        scratch_bytes = max(each.scratch_bytes or 0 for each in choice.dispatches)
        self._scratch = device.allocate(scratch_bytes) if scratch_bytes else None
        self._reorders: dict[tuple[Layout, Layout], Executable] = {}

    def run(self, inputs: Mapping[str, Memory], output: Memory) -> None:
        held = {role: self._as_wanted(role, memory) for role, memory in inputs.items()}
        buffers = {role: memory.readable() for role, memory in held.items()}
        buffers["output"] = output.buffer
        for launch in self.launches:
            launch.enqueue(buffers, self._scratch)
        output.written()

    def _as_wanted(self, role: str, memory: Memory) -> Memory:
        wanted = self.choice.problem.inputs[role]
        if memory.layout == wanted:
            return memory
        if wanted in memory.reordered:
            return memory.reordered[wanted]
        key = (memory.layout, wanted)
        if key not in self._reorders:
            self._reorders[key] = prepare(
                self.device, Problem(Reorder(), {"input": memory.layout}, wanted), self.build
            )
        copy = fresh(self.device, wanted)
        self._reorders[key].run({"input": memory}, copy)
        if role == "weights":
            memory.reordered[wanted] = copy
        return copy


def prepare(
    device: Device, problem: Problem[Any], build: Build, preferences: Preferences | None = None
) -> Executable:
    return Executable(device, select(problem, device.description, preferences), build)


def fresh(device: Device, layout: Layout) -> Memory:
    """New memory with the fill value in its padding and zero in its spare lanes. Its data is undefined."""
    memory = Memory.allocate(device, layout)
    write_margins(memory)
    return memory


def write_margins(memory: Memory) -> None:
    """Set the padding to the layout's fill value, and the spare lanes to zero. The data is lost."""
    device, layout = memory.device, memory.layout
    # A store of 4 bits reads the byte that it changes, so that byte needs a value.
    if layout.size_slots > layout.count or layout.dtype.size_bits == 4:
        device.clear(memory.buffer)
    if not (layout.is_padded and layout.fill_bits):
        return
    padded, fill = tuple(layout.padded_extents.values()), macros.quarters(layout.fill_bits)
    slots = math.prod(padded)
    params: dict[str, macros.Param] = {"SLOTS": slots, "PADDED": padded, "LOWER": layout.lower, "FILL": fill}
    dispatch = _with_tensors(per_item(slots, device.description, params), {"OUTPUT": "output"})
    for each in by_nibble(dispatch, layout.dtype):
        built = BuiltDispatch(device, KERNELS / "fill.cl", "fill", each, {"output": layout}, Build())
        built.enqueue({"output": memory.buffer})


def _with_tensors(dispatch: Dispatch, roles: Mapping[str, str]) -> Dispatch:
    return dispatch if dispatch.tensors is not None else dataclasses.replace(dispatch, tensors=roles)
