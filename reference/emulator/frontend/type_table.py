"""LLVM's types, laid out in memory as on a 64-bit SPIR device."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clref.reference.emulator.frontend.ir import IrType, Shape
from clref.reference.emulator.frontend.syntax import NAME, Unsupported, bracket_end, split_list

_BYTE = np.dtype(np.uint8)
_DTYPES = {
    "i1": "?",
    "i8": "i1",
    "i16": "i2",
    "i32": "i4",
    "i64": "i8",
    "half": "f2",
    "float": "f4",
    "double": "f8",
}
_LACKING = {
    **dict.fromkeys(("spirv.Pipe", "spirv.ReserveId"), "pipes"),
    **dict.fromkeys(("spirv.Queue", "spirv.DeviceEvent"), "device enqueue"),
}
_UNNESTED = re.compile(rf"ptr(?: addrspace\(\d+\))?|<\d+ x [^>]+>|target\([^)]*\)|%{NAME}|\w+")
_DEFINITION = re.compile(rf"(?m)^(%{NAME}) = type (.*)")


class LaidOut(NamedTuple):
    """A type with what `IrType` leaves out: the places of its parts."""

    type: IrType
    element: "LaidOut | None" = None
    """Of an array or a vector."""
    fields: "tuple[tuple[int, LaidOut], ...]" = ()
    """Of a struct, each with its offset in bytes."""


def scalar_type(dtype: str) -> IrType:
    size = np.dtype(dtype).itemsize
    return IrType(Shape.SCALAR, size, size, np.dtype(dtype))


def vector_type(component: IrType, count: int) -> IrType:
    size = component.dtype.itemsize << (count - 1).bit_length()
    return IrType(Shape.VECTOR, size, size, component.dtype, count)


VOID = IrType(Shape.VOID, 0, 1, _BYTE)
POINTER = scalar_type("i8")
BOOL = scalar_type("?")


class TypeTable:
    def __init__(self, header: str) -> None:
        self._definitions: dict[str, str] = dict(_DEFINITION.findall(header))
        self._known = {name: LaidOut(scalar_type(dtype)) for name, dtype in _DTYPES.items()}
        self._known["void"] = LaidOut(VOID)

    def __getitem__(self, text: str) -> LaidOut:
        if text not in self._known:
            self._known[text] = self._lay_out(text)
        return self._known[text]

    def leading(self, text: str) -> tuple[LaidOut, str]:
        """The type that the text starts with, and what follows it."""
        match = _UNNESTED.match(text)
        end = match.end() if match else bracket_end(text, 0)
        return self[text[:end]], text[end:].lstrip()

    def _lay_out(self, text: str) -> LaidOut:
        if text.startswith("target(") and (lack := _LACKING.get(text.split('"')[1])):
            raise Unsupported(lack)
        if text.startswith(("ptr", "target(")):
            return LaidOut(POINTER)
        if text.startswith("%"):
            return self[self._definitions[text]]
        if text.startswith("<{"):
            return _struct([self[each] for each in split_list(text[2:-2])], is_packed=True)
        if text.startswith("{"):
            return _struct([self[each] for each in split_list(text[1:-1])], is_packed=False)
        if text.startswith(("<", "[")):
            count, _, inner = text[1:-1].partition(" x ")
            element = self[inner]
            if text.startswith("<"):
                return LaidOut(vector_type(element.type, int(count)), element)
            size = int(count) * element.type.size_bytes
            return LaidOut(IrType(Shape.AGGREGATE, size, element.type.alignment, _BYTE), element)
        raise Unsupported(f"integers of {text[1:]} bits" if text[1:].isdigit() else f"the type {text}")


def _struct(members: Sequence[LaidOut], is_packed: bool) -> LaidOut:
    fields, size, alignment = [], 0, 1
    for member in members:
        step = 1 if is_packed else member.type.alignment
        size += -size % step
        fields.append((size, member))
        size += member.type.size_bytes
        alignment = max(alignment, step)
    return LaidOut(IrType(Shape.AGGREGATE, size + -size % alignment, alignment, _BYTE), fields=tuple(fields))


def element_offset(pointee: LaidOut, indices: Sequence[int | None]) -> tuple[int, tuple[int, ...]]:
    """For getelementptr: the bytes that the constant indices add, and the scale of each that is None."""
    offset, scales, inside = 0, [], LaidOut(VOID, pointee)
    for index in indices:
        if inside.element:
            inside = inside.element
            if index is None:
                scales.append(inside.type.size_bytes)
            else:
                offset += index * inside.type.size_bytes
        elif index is None:
            raise Unsupported("a field of a struct that is chosen at run time")
        else:
            start, inside = inside.fields[index]
            offset += start
    # Addresses wrap, as they do on a device.
    return (offset + 2**63) % 2**64 - 2**63, tuple(scales)
