"""Between logical arrays and device buffers, by padding, reshaping and transposing.

A buffer is viewed as an array with one dimension per digit. A run of coordinates is a few boxes in
that view, so data moves with strided copies and without an index array or a padded duplicate.
The extents of that view are worked out here, from the format's row, and are not taken from `Layout`:
this route to an offset is a second opinion on that one.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clref.layouts.dtypes import BIN, Array
from clref.layouts.errors import Error
from clref.layouts.format import SWIZZLE_SPAN
from clref.layouts.layout import Layout, as_layout
from clref.layouts.system.limits import require_memory
from clref.layouts.validate import checked_array, checked_bytes
from clref.reference.copying import copy_into


def pack(array: Any, layout: Layout | str) -> Array:
    """The device buffer that holds `array`, as 1-D uint8: fill value in padding, zero in spare lanes.

    The array needs the layout's own dtype, except for bin, where anything above 0 is bit 1.
    """
    layout = as_layout(layout)
    require_memory(layout.size_slots * layout.dtype.numpy.itemsize, f"packing {layout}")
    array = checked_array(array, layout)
    slots = fresh_slots(layout)
    write_data(slots, array, layout)
    return to_bytes(slots, layout)


def unpack(raw: Any, layout: Layout | str) -> Array:
    """The logical array in a device buffer, given as bytes or as an array. Bits come out as int8 ±1."""
    layout = as_layout(layout)
    slots = to_slots(checked_bytes(raw, layout), layout)
    bits = np.empty(layout.shape, slots.dtype)
    _transfer(slots, bits, layout, layout.lower, to_buffer=False)
    if layout.dtype is BIN:
        bits *= 2
        bits -= 1
    return bits.view(layout.dtype.numpy)


def to_slots(raw: Array, layout: Layout) -> Array:
    """Bytes as one unsigned number per element: a view, except for packed bits."""
    if layout.dtype is BIN:
        require_memory(8 * raw.size, f"unpacking {layout}")
        return np.unpackbits(raw, bitorder="little")
    return raw.view(layout.dtype.unsigned)


def to_bytes(slots: Array, layout: Layout) -> Array:
    return np.packbits(slots, bitorder="little") if layout.dtype is BIN else slots.view(np.uint8)


def fresh_slots(layout: Layout) -> Array:
    """The slots of a new buffer: the fill value in data and padding, zero in spare lanes."""
    slots = np.zeros(layout.size_slots, layout.dtype.unsigned)
    if layout.fill_bits:
        write_padded(slots, slots.dtype.type(layout.fill_bits), layout)
    return slots


def write_data(slots: Array, array: Array, layout: Layout) -> None:
    """Put a logical array into `slots`, leaving padding and spare lanes as they are."""
    if layout.dtype is BIN:
        bits = (array > 0).view(np.uint8)
    else:
        # Moving unsigned numbers keeps the payload of a signalling NaN.
        bits = array.view(layout.dtype.unsigned.newbyteorder(array.dtype.byteorder))
    _transfer(slots, bits, layout, layout.lower, to_buffer=True)


def write_padded(slots: Array, bits: Any, layout: Layout) -> None:
    """Set data and padding to `bits`, which broadcast to the padded shape, and leave the spare lanes."""
    padded = np.broadcast_to(bits, tuple(_padded_extents(layout).values()))
    _transfer(slots, padded, layout, (0,) * padded.ndim, to_buffer=True)


def _padded_extents(layout: Layout) -> dict[str, int]:
    sides = zip(layout.axes, layout.lower, layout.shape, layout.upper, strict=True)
    return {axis: lower + extent + upper for axis, lower, extent, upper in sides}


def _stored_length(layout: Layout, line: str, padded: dict[str, int]) -> int:
    """The positions of an axis, or of merged axes, once its last block is filled up."""
    format = layout.format
    block = math.prod([digit.modulus or 1 for digit in format.digits if digit.axes == line])
    unit = math.lcm(block, dict(format.align).get(line, 1))
    if format.swizzle and line == "b":
        unit = math.lcm(unit, SWIZZLE_SPAN)
    length = math.prod([padded[axis] for axis in line])
    return length + -length % unit


def _digit_view(slots: Array, layout: Layout, padded: dict[str, int]) -> Array:
    """The buffer with one dimension for each digit, in storage order."""
    shape = [
        modulus or _stored_length(layout, line, padded) // divisor
        for line, divisor, modulus in layout.format.digits
    ]
    size = math.prod(shape)
    if size != layout.size_elements:
        raise Error(
            f"{layout} claims {layout.size_elements} elements but needs {size}; this is a fault in clref"
        )
    return slots[:size].reshape(shape)


def _transfer(slots: Array, box: Array, layout: Layout, corner: Sequence[int], to_buffer: bool) -> None:
    """Copy between the buffer and `box`, which starts at `corner` in padded coordinates."""
    format = layout.format
    padded = _padded_extents(layout)
    digits = _digit_view(slots, layout, padded)
    starts = dict(zip(layout.axes, corner, strict=True))
    sizes = dict(zip(layout.axes, box.shape, strict=True))
    # The part of a merged or swizzled line that the box covers need not be one run of positions.
    staged = {line for line in format.lines if any(sizes[a] < padded[a] for a in line[1:])}
    staged |= {"b"} if format.swizzle else set()
    if not staged:
        runs = [math.prod([sizes[axis] for axis in line]) for line in format.lines]
        firsts = [starts[line[0]] * math.prod([sizes[axis] for axis in line[1:]]) for line in format.lines]
        _copy_runs(digits, box.reshape(runs), layout, firsts, to_buffer)
        return
    whole = dict(padded)
    if format.swizzle:
        whole["b"] = _stored_length(layout, "b", padded)
    lines = np.empty([math.prod([whole[axis] for axis in line]) for line in format.lines], slots.dtype)
    _copy_runs(digits, lines, layout, (0,) * lines.ndim, to_buffer=False)
    if format.swizzle:
        lines = _interleave(lines, list(format.lines).index("b"), format.swizzle)
    window = tuple(slice(starts[axis], starts[axis] + sizes[axis]) for axis in layout.axes)
    part = lines.reshape(tuple(whole.values()))[window]
    if not to_buffer:
        box[...] = part
        return
    part[...] = box
    if format.swizzle:
        lines = _interleave(lines, list(format.lines).index("b"), SWIZZLE_SPAN // format.swizzle)
    _copy_runs(digits, lines, layout, (0,) * lines.ndim, to_buffer=True)


def _interleave(array: Array, axis: int, rows: int) -> Array:
    """Transpose each run of 32 along `axis`, taken as a matrix with `rows` rows."""
    split = (*array.shape[:axis], -1, rows, SWIZZLE_SPAN // rows, *array.shape[axis + 1 :])
    return array.reshape(split).swapaxes(axis + 1, axis + 2).reshape(array.shape)


def _copy_runs(digits: Array, runs: Array, layout: Layout, firsts: Sequence[int], to_buffer: bool) -> None:
    """Copy between the view of `digits` and `runs`, which has one dimension per line of the format."""
    places = list(layout.format.lines.values())
    by_line = digits.transpose(sum(places, ()))
    per_line = [
        list(_boxes(first, first + length, [digits.shape[place] for place in line[1:]], -first))
        for line, first, length in zip(places, firsts, runs.shape, strict=True)
    ]
    for boxes in itertools.product(*per_line):
        stored = by_line[sum([slices for _, slices in boxes], ())]
        logical = runs[tuple([run for run, _ in boxes])].reshape(stored.shape)
        copy_into(*((stored, logical) if to_buffer else (logical, stored)))


def _boxes(start: int, stop: int, inner: list[int], shift: int) -> Iterator[tuple[slice, tuple[slice, ...]]]:
    """Split positions start..stop into boxes of digits, each with its run of positions plus `shift`."""
    block = math.prod(inner)
    while start < stop:
        number, within = divmod(start, block)
        blocks = 0 if within else (stop - start) // block
        if blocks:
            end = start + blocks * block
            yield (
                slice(start + shift, end + shift),
                (slice(number, number + blocks), *[slice(None)] * len(inner)),
            )
        else:
            base = number * block
            end = min(stop, base + block)
            for run, slices in _boxes(within, end - base, inner[1:], shift + base):
                yield run, (slice(number, number + 1), *slices)
        start = end
