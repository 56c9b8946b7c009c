"""Intel's block reads and writes, in which a sub-group moves consecutive elements, a lane each."""

import functools
import re
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.builtins.teams import of_first_items, require_same, store_where, teams_of
from clref.reference.emulator.builtins.texels import BoundImage, image_at
from clref.reference.emulator.checks.bounds import check_alignment, report_outside
from clref.reference.emulator.frontend.ir import AddressSpace, IrType
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value, combined, stacked

_NAME = re.compile(r"intel_sub_group_block_(read|write)(?:_u[cisl])?(?:2|4|8|16)?")
_WORD_BYTES, _STRICT_ALIGNMENT = 4, 16
_BYTE = np.dtype(np.int8)


def find(signature: Signature) -> Operation | None:
    if not (match := _NAME.fullmatch(signature.name)):
        return None
    place, kind = signature.parameters[0], signature.result
    if match[1] == "write":
        return _write if place.is_pointer else _write_image
    if not place.is_pointer:
        return functools.partial(_read_image, kind=kind)
    alignment = _STRICT_ALIGNMENT if place.space is AddressSpace.LOCAL else _WORD_BYTES
    return functools.partial(_read, kind=kind, alignment=alignment)


def _lanes(machine: LaunchMachine, place: Value, what: str) -> Array:
    """Those of the running items, after the checks that all block accesses have."""
    teams, width = teams_of(machine, is_sub_group=True), machine.chunk.grid.sub_group_size
    machine.require_together("a block access", is_sub_group=True)
    require_same(machine, teams, place, f"gives a block access {what}")
    if teams.smallest < width and (sizes := machine.items.of(teams.size)).min() < width:
        fault = f"makes a block access in a partial sub-group, which has {sizes.min()} of {width} items"
        machine.observe(Hazard.OTHER, int(sizes.argmin()), fault)
    return machine.items.of(teams.place)


def _own_pointer(
    machine: LaunchMachine, pointer: Value, size_bytes: int, alignment: int, is_write: bool
) -> Value:
    """To each item's first element."""
    lanes = _lanes(machine, pointer, "a pointer")
    # Some of clDNN's kernels add the lane to the pointer, and count on only the first lane's being used.
    pointer = of_first_items(machine, teams_of(machine, is_sub_group=True), pointer)
    misaligned = pointer.data & alignment - 1 != 0
    if misaligned.any() and (memory := machine.memory_at(int(pointer.data[misaligned.argmax()]))):
        check_alignment(machine, memory.extent, pointer.data - memory.base, alignment, is_write, misaligned)
    return Value(pointer.data + lanes * size_bytes, pointer.marks)


def _places(machine: LaunchMachine, count: int) -> Array:
    return np.arange(count)[:, None] * machine.chunk.grid.sub_group_size


def _read(machine: LaunchMachine, pointer: Value, *, kind: IrType, alignment: int) -> Value:
    own = _own_pointer(machine, pointer, kind.dtype.itemsize, alignment, is_write=False)
    value = machine.load(own, kind.dtype, _places(machine, kind.count), 1)
    return value if kind.count > 1 else value.component(0)


def _write(machine: LaunchMachine, pointer: Value, value: Value) -> None:
    own = _own_pointer(machine, pointer, value.data.itemsize, _STRICT_ALIGNMENT, is_write=True)
    machine.store(own, value, 1, _places(machine, len(np.atleast_2d(value.data))))


class _Block:
    """The rows of an image that a sub-group accesses. Here x counts bytes.

    A read beyond the edge gives the edge's texel, and a write there is dropped. To the left and right that
    holds only for texels of four bytes.
    """

    def __init__(
        self, machine: LaunchMachine, image: BoundImage, corner: Value, size_bytes: int, is_write: bool
    ) -> None:
        self._machine, self._image, self._corner = machine, image, corner
        self._row_bytes = image.format.width * image.texel_bytes
        machine.require_defined(corner, "makes a block access at coordinates from", is_address=True)
        left, self._top = corner.data.astype(np.int64)
        self._x = left + _lanes(machine, corner, "coordinates") * size_bytes
        outside = (self._x < 0) | (self._x + size_bytes > self._row_bytes)
        self._is_inside = not outside.any()
        if image.texel_bytes > _WORD_BYTES:
            what = f"makes a block access to {image.name}, whose texels have more than {_WORD_BYTES} bytes"
            machine.observe(Hazard.OTHER, 0, what)
        if is_write and (misaligned := left % _WORD_BYTES != 0).any():
            column = int(misaligned.argmax())
            what = f"writes a block at byte {left[column]} of a row of {image.name}"
            machine.observe(Hazard.MISALIGNED, column, f"{what}, which is not aligned to {_WORD_BYTES} bytes")
        if image.texel_bytes < _WORD_BYTES and not self._is_inside:
            column = int(outside.argmax())
            what = f"byte {self._x[column]} of a row of {image.name}, whose rows have {self._row_bytes} bytes"
            report_outside(machine, column, is_write, what)

    def read(self, row: int, dtype: np.dtype[Any]) -> Value:
        machine, texel_bytes = self._machine, self._image.texel_bytes
        y = (self._top + row).clip(0, self._image.format.height - 1)
        if self._is_inside:
            return machine.load(self._pointer(self._x, y), dtype, 1, 1)
        texels, within = np.divmod(self._x + np.arange(dtype.itemsize)[:, None], texel_bytes)
        places = texels.clip(0, self._image.format.width - 1) * texel_bytes + within
        pieces = [machine.load(self._pointer(x, y), _BYTE, 1, 1) for x in places]
        return machine.marker.reinterpreted(combined(stacked, *pieces), dtype, 1)

    def write(self, row: int, value: Value) -> None:
        y, size = self._top + row, value.data.itemsize
        pieces = [value] if self._is_inside else _rows(self._machine.marker.reinterpreted(value, _BYTE, size))
        for x, piece in zip(self._x + np.arange(len(pieces))[:, None], pieces, strict=True):
            inside = (x >= 0) & (x < self._row_bytes) & (y >= 0) & (y < self._image.format.height)
            store_where(self._machine, inside, self._pointer(x, y), piece)

    def _pointer(self, x: Array, y: Array) -> Value:
        return self._machine.marker.derived(self._image.base + y * self._row_bytes + x, self._corner)


def _rows(value: Value) -> list[Value]:
    value = value.moved(np.atleast_2d)
    return [value.component(row) for row in range(len(value.data))]


def _read_image(machine: LaunchMachine, handle: Value, corner: Value, *, kind: IrType) -> Value:
    block = _Block(machine, image_at(machine, handle), corner, kind.dtype.itemsize, is_write=False)
    value = combined(stacked, *(block.read(row, kind.dtype) for row in range(kind.count)))
    return value if kind.count > 1 else value.component(0)


def _write_image(machine: LaunchMachine, handle: Value, corner: Value, value: Value) -> None:
    block = _Block(machine, image_at(machine, handle), corner, value.data.itemsize, is_write=True)
    for row, each in enumerate(_rows(value)):
        block.write(row, each)
