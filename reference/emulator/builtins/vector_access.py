"""vload and vstore, with their forms for halves."""

import re

import numpy as np

from clref.reference.emulator.builtins.conversions import rounded_to
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value

_NAME = re.compile(r"v(load|store)(a?_half)?(2|3|4|8|16)?(?:_(rt[ezpn]))?")
_HALF = np.dtype(np.float16)


def find(signature: Signature) -> Operation | None:
    if not (match := _NAME.fullmatch(signature.name)):
        return None
    verb, half, count, mode = match[1], match[2], int(match[3] or 1), match[4] or "rte"
    dtype = (signature.result if verb == "load" else signature.operands[0]).dtype
    stored = _HALF if half else dtype
    stride_bytes, alignment = count * stored.itemsize, stored.itemsize
    if half == "a_half":
        stride_bytes = alignment = (4 if count == 3 else count) * stored.itemsize

    def load(machine: LaunchMachine, offset: Value, pointer: Value) -> Value:
        value = machine.load(_advanced(machine, pointer, offset, stride_bytes), stored, count, alignment)
        value = Value(value.data.astype(dtype, copy=False), value.marks)
        return value if count > 1 else value.component(0)

    def store(machine: LaunchMachine, value: Value, offset: Value, pointer: Value) -> None:
        if half:
            value = Value(rounded_to(machine, value.data, _HALF, mode), value.marks)
        machine.store(_advanced(machine, pointer, offset, stride_bytes), value, alignment)

    return load if verb == "load" else store


def _advanced(machine: LaunchMachine, pointer: Value, steps: Value, stride_bytes: int) -> Value:
    return Value(pointer.data + steps.data * stride_bytes, machine.marker.of_all(pointer, steps))
