"""The functions of LLVM's own that clang calls, except for llvm.fmuladd, which goes with mad."""

import math

import numpy as np

from clref.layouts.errors import EmulatorLimit
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value

_WIDEST_UNIT = 4


def find(signature: Signature) -> Operation | None:
    words = signature.name.split(".")
    return _INTRINSICS.get(words[1]) if len(words) > 1 and words[0] == "llvm" else None


def copy_bytes(machine: LaunchMachine, target: Value, source: Value, size_bytes: int) -> None:
    """In units as wide as the pointers allow, which yet keep an undefined byte apart from its neighbours."""
    memory = machine.memory_at(int(source.data[0]))
    unit = _unit(size_bytes, target, source)
    if memory and "marks" in memory.shadows:
        unit = min(unit, memory.grain)
    if size_bytes:
        machine.store(target, machine.load(source, np.dtype(f"i{unit}"), size_bytes // unit, 1), 1)


def _unit(size_bytes: int, *pointers: Value) -> int:
    return math.gcd(_WIDEST_UNIT, size_bytes, *(int(np.gcd.reduce(each.data & 7)) for each in pointers))


def _size(value: Value) -> int:
    if (value.data != value.data[0]).any():
        raise EmulatorLimit("the kernel copies or sets a number of bytes that differs between work-items")
    return int(value.data[0])


def _memcpy(machine: LaunchMachine, target: Value, source: Value, size: Value, is_volatile: Value) -> None:
    copy_bytes(machine, target, source, _size(size))


def _memset(machine: LaunchMachine, target: Value, byte: Value, size: Value, is_volatile: Value) -> None:
    unit = _unit(count := _size(size), target)
    word = machine.marker.reinterpreted(
        byte.moved(lambda row: np.tile(row, (unit, 1))), np.dtype(f"i{unit}"), 1
    )
    if count:
        machine.store(target, word.moved(lambda row: np.broadcast_to(row, (count // unit, row.shape[-1]))), 1)


_INTRINSICS: dict[str, Operation] = {
    **dict.fromkeys(("memcpy", "memmove"), _memcpy),
    "memset": _memset,
    **dict.fromkeys(("assume", "lifetime", "prefetch"), lambda machine, *values: None),
    "expect": lambda machine, value, *rest: value,
}
