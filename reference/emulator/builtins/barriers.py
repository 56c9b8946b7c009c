"""Barriers and fences, and the functions that ask for the address space of a pointer."""

import functools

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.builtins.teams import require_same, teams_of
from clref.reference.emulator.checks.races import FENCES as FENCE_NAMES
from clref.reference.emulator.frontend.constants import FENCES
from clref.reference.emulator.frontend.ir import AddressSpace
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value

_BITS = {space: FENCES[name] for space, name in FENCE_NAMES.items()}
_ORDERING = _BITS | {AddressSpace.GLOBAL: _BITS[AddressSpace.GLOBAL] | FENCES["CLK_IMAGE_MEM_FENCE"]}
"""The flags that order each space. Images lie in global memory here."""


def find(signature: Signature) -> Operation | None:
    return _FUNCTIONS.get(signature.name)


def _barrier(machine: LaunchMachine, flags: Value, *scope: Value, is_sub_group: bool) -> None:
    machine.require_together("a barrier", is_sub_group)
    machine.require_defined(flags, "gives a barrier")
    common = int(flags.data[0])
    if len(flags.data) > 1:
        require_same(machine, teams_of(machine, is_sub_group), flags, "gives a barrier flags")
        common = int(np.bitwise_or.reduce(flags.data))
    machine.races.barrier([space for space, bits in _ORDERING.items() if common & bits], is_sub_group)


def _fence(machine: LaunchMachine, *arguments: Value) -> None:
    machine.races.is_fenced = True


def _points_into(machine: LaunchMachine, pointer: Value, space: AddressSpace) -> Array:
    is_inside = np.zeros(pointer.data.shape, bool)
    for memory, lanes in machine.memories_at(pointer.data):
        is_inside[lanes] = memory is not None and memory.extent.space is space
    return is_inside


def _to_space(machine: LaunchMachine, pointer: Value, *, space: AddressSpace) -> Value:
    return Value(np.where(_points_into(machine, pointer, space), pointer.data, 0), pointer.marks)


def _get_fence(machine: LaunchMachine, pointer: Value) -> Value:
    flags = np.select([_points_into(machine, pointer, space) for space in _BITS], list(_BITS.values()))
    return Value(flags.astype(np.int32), pointer.marks)


_FUNCTIONS: dict[str, Operation] = {
    **dict.fromkeys(("barrier", "work_group_barrier"), functools.partial(_barrier, is_sub_group=False)),
    "sub_group_barrier": functools.partial(_barrier, is_sub_group=True),
    **dict.fromkeys(("mem_fence", "read_mem_fence", "write_mem_fence", "atomic_work_item_fence"), _fence),
    "__to_global": functools.partial(_to_space, space=AddressSpace.GLOBAL),
    "__to_local": functools.partial(_to_space, space=AddressSpace.LOCAL),
    "__to_private": functools.partial(_to_space, space=AddressSpace.PRIVATE),
    "get_fence": _get_fence,
    "prefetch": lambda machine, pointer, count: None,
}
