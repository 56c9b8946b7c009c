"""Accesses outside an object, through a pointer to none, or at an address that is not aligned."""

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard, Remark
from clref.reference.emulator.memory import Extent
from clref.reference.emulator.watch import Watch, first_of

_NEAR_NULL = 2**40


def check_bounds(
    watch: Watch, extent: Extent, offsets: Array, size_bytes: int, is_write: bool, lanes: Array
) -> None:
    """`offsets` are those of single components, in bytes. Only the columns that `lanes` chooses count."""
    if watch.has_seen(_hazard(is_write)):
        return
    outside = ((offsets < 0) | (offsets > extent.size_bytes - size_bytes)) & lanes
    if outside.any():
        where = first_of(outside)
        offset = int(np.broadcast_to(offsets, outside.shape)[where])
        side = "before its start" if offset < 0 else "past its end"
        declared = (
            [Remark(extent.at, f"declares {extent.name} with {extent.size_bytes} bytes")] if extent.at else []
        )
        report_outside(watch, where[-1], is_write, f"{extent.place(offset)}, {side}", *declared)


def report_outside(watch: Watch, column: int, is_write: bool, place: str, *others: Remark) -> None:
    watch.observe(_hazard(is_write), column, f"{_verb(is_write)} {place}", *others)


def check_alignment(
    watch: Watch, extent: Extent, offsets: Array, alignment: int, is_write: bool, lanes: Array
) -> None:
    if not watch.has_seen(Hazard.MISALIGNED) and (misaligned := (offsets & alignment - 1 != 0) & lanes).any():
        column = int(misaligned.argmax())
        place = extent.place(int(np.broadcast_to(offsets, misaligned.shape)[column]))
        watch.observe(
            Hazard.MISALIGNED, column, f"{_verb(is_write)} {place}, which is not aligned to {alignment} bytes"
        )


def report_stray(watch: Watch, pointers: Array, is_write: bool, lanes: Array) -> None:
    column = int(lanes.argmax())
    is_stray = abs(int(pointers[column])) >= _NEAR_NULL
    kind = "a pointer that lies far from any buffer" if is_stray else "a null pointer"
    hazard = Hazard.WRITE_OUT_OF_BOUNDS if is_write else Hazard.OTHER
    watch.observe(hazard, column, f"{_verb(is_write)} through {kind}", is_stray=is_stray)


def _hazard(is_write: bool) -> Hazard:
    return Hazard.WRITE_OUT_OF_BOUNDS if is_write else Hazard.READ_OUT_OF_BOUNDS


def _verb(is_write: bool) -> str:
    return "writes" if is_write else "reads"
