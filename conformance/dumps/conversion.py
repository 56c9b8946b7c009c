"""Dumps to .npy files, and .npy files to raw buffers."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clref.conformance.dumps.chunks import chunks, unpack_in_slabs
from clref.conformance.dumps.reading import RawBuffer, WarningNote, read_dump
from clref.conformance.dumps.source import PathLike, about
from clref.layouts.dtypes import Array, to_native
from clref.layouts.errors import InputError, quote
from clref.layouts.layout import Layout, Region, as_layout
from clref.layouts.notation import write_shape
from clref.layouts.system.files import replacing
from clref.layouts.tables import columns
from clref.layouts.views.explanation import REGION_NAMES
from clref.reference.packing import pack, to_slots

_COUNTED = ("slots", "nonzero", "nan", "inf")


class Conversion(NamedTuple):
    output: str
    shape: tuple[int, ...]
    dtype: str
    axes: str
    layout: Layout | None
    notes: tuple[str, ...]
    census: dict[Region, dict[str, int]]

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"layout": self.layout and str(self.layout)}

    def __str__(self) -> str:
        order = f" ({', '.join(self.axes)})" if self.axes else ""
        tensor = f"{self.dtype} {write_shape(self.shape)}{order}"
        lines = [f"wrote {self.output}: {tensor if self.census else self.layout}"]
        lines += [note if isinstance(note, WarningNote) else f"note: {note}" for note in self.notes]
        rows = [(REGION_NAMES[region], *counts.values()) for region, counts in self.census.items()]
        return "\n".join([*lines, *(["", *columns([("region", *_COUNTED), *rows])] if rows else [])])


def convert(
    path: PathLike, output: PathLike, layout: Layout | str | None = None, *, ignore_tail: bool = False
) -> Conversion:
    """Write a dump's tensor to a .npy file or, to a file with any other ending, a tensor's raw buffer."""
    if os.path.exists(output) and os.path.samefile(path, output):
        raise InputError(f"{quote(os.fspath(output))} is the input too; choose another output")
    if Path(output).suffix.lower() != ".npy":
        return _pack_file(path, output, layout)
    dump = read_dump(path, layout, ignore_tail=ignore_tail)
    if layout is not None and not dump.axes:
        raise InputError(f"{quote(os.fspath(path))} is already a tensor; to pack it, end the output in .bin")
    array, notes = to_native(dump.array), dump.notes
    if array is not dump.array:
        notes += (f"a .npy file cannot name {dump.array.dtype}, so it has the same values as {array.dtype}",)
    with replacing(Path(output)) as file:
        np.save(file, array)
    read_as = dump.buffer.layout if dump.buffer else None
    facts = (os.fspath(output), array.shape, array.dtype.name, dump.axes, read_as, notes)
    data, buffer = _count(array), dump.buffer
    # The census of padding needs room for a second copy, so the first goes now.
    del dump, array
    return Conversion(*facts, _census(data, buffer))


def _pack_file(path: PathLike, output: PathLike, spec: Layout | str | None) -> Conversion:
    if spec is None or Path(path).suffix.lower() != ".npy":
        raise InputError(
            "end the output in .npy to read a dump; to write a raw buffer, give a .npy and --layout"
        )
    layout, array, notes = as_layout(spec), read_dump(path).array, []
    if array.shape == layout.shape[: array.ndim] and array.size == layout.count:
        array = array.reshape(layout.shape)
    with about(path):
        if not layout.dtype.is_sign and array.dtype != layout.dtype.numpy:
            with np.errstate(over="ignore", invalid="ignore"):
                cast = array.astype(layout.dtype.numpy)
                returns = np.array_equal(cast.astype(array.dtype), array, equal_nan=True)
            if not (returns and np.array_equal(to_native(cast), array, equal_nan=True)):
                raise InputError(
                    f"it holds {array.dtype} values that {layout.dtype} would change; cast it first"
                )
            notes.append(f"cast {array.dtype} to {layout.dtype}, which changed no value")
            array = cast
        content = pack(array, layout)
    with replacing(Path(output)) as file:
        file.write(content.data)
    notes.append(f"{content.size} bytes; padding holds {layout.fill} and spare lanes hold 0")
    return Conversion(
        os.fspath(output), layout.shape, layout.dtype.name, layout.axes, layout, tuple(notes), {}
    )


def _census(data: Array, buffer: RawBuffer | None) -> dict[Region, dict[str, int]]:
    """Counts by region. Those of padding and lanes are differences, which needs no mask of the buffer."""
    counts = {Region.DATA: data}
    if buffer and not buffer.layout.dtype.is_sign:
        content, layout = buffer
        box = Layout(layout.dtype, layout.format, layout.padded_extents) if layout.is_padded else None
        padded = _count(unpack_in_slabs(content, box)) if box else data
        counts[Region.PADDING] = padded - data
        if layout.size_slots > padded[0]:
            counts[Region.LANE] = _count(layout.dtype.decode(to_slots(content, layout))) - padded
    return {region: dict(zip(_COUNTED, n.tolist(), strict=True)) for region, n in counts.items() if n[0]}


def _count(array: Array) -> Array:
    counts = np.zeros(len(_COUNTED), np.int64)
    for chunk in map(to_native, chunks(array)):
        if chunk.dtype == np.float16:
            # NumPy has no fast comparison for f16, so magnitudes are compared as bits.
            magnitude = chunk.view(np.uint16) & 0x7FFF
            flags = magnitude != 0, magnitude > 0x7C00, magnitude == 0x7C00
        else:
            flags = chunk != 0, np.isnan(chunk), np.isinf(chunk)
        counts += np.array([chunk.size, *map(np.count_nonzero, flags)])
    return counts
