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

from clref.layouts.dtypes import Array, DataType
from clref.layouts.errors import Error
from clref.layouts.format import SWIZZLE_SPAN
from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout, as_layout
from clref.layouts.system.limits import require_memory
from clref.layouts.validate import checked_array, checked_bytes
from clref.reference.copying import copy_into
from clref.reference.packed_slabs import Slab, slabs

# A slab's indices take some dozens of bytes for each slot at worst.
_SLABS, _LEAST_SLAB_SLOTS = 192, 3 * 2**10


def pack(array: Any, layout: Layout | str) -> Array:
    """The bytes of the device buffer that holds `array`, as a 1-D array of uint8.

    Padding gets the layout's fill value, and spare lanes get zero. The array must have the layout's own type,
    except for bin, where anything above 0 becomes a bit of 1.
    """
    layout = as_layout(layout)
    require_memory(layout.size_bytes, f"packing {layout}")
    array = checked_array(array, layout)
    if layout.dtype.is_packed:
        return _pack_slabs(array, layout)
    slots = fresh_slots(layout)
    write_data(slots, array, layout)
    return to_bytes(slots, layout)


def unpack(raw: Any, layout: Layout | str) -> Array:
    """The logical array in a device buffer, given as bytes or as an array. Bits come out as int8 ±1."""
    layout = as_layout(layout)
    raw = checked_bytes(raw, layout)
    if layout.dtype.is_packed:
        return _unpack_slabs(raw, layout)
    bits = np.empty(layout.shape, layout.dtype.unsigned)
    _transfer(to_slots(raw, layout), bits, layout, layout.lower, to_buffer=False)
    return layout.dtype.decode(bits)


def to_slots(raw: Array, layout: Layout) -> Array:
    """Bytes as one unsigned number per element: a view, except for a packed type."""
    if layout.dtype.is_packed:
        require_memory(raw.size * 8 // layout.dtype.size_bits, f"unpacking {layout}")
    return spread(raw, layout.dtype)


def spread(raw: Array, dtype: DataType) -> Array:
    """`to_slots` for bytes that have no layout yet."""
    if not dtype.is_packed:
        return raw.view(dtype.unsigned)
    if dtype.size_bits == 1:
        return np.unpackbits(raw, bitorder="little")
    slots = np.empty((raw.size, 8 // dtype.size_bits), np.uint8)
    for place, column in enumerate(slots.T):
        np.bitwise_and(raw >> place * dtype.size_bits, 2**dtype.size_bits - 1, out=column)
    return slots.ravel()


def to_bytes(slots: Array, layout: Layout) -> Array:
    """The inverse of `to_slots`. Zeros fill up a last byte."""
    bits = layout.dtype.size_bits
    if not layout.dtype.is_packed:
        return slots.view(np.uint8)
    if bits == 1:
        return np.packbits(slots, bitorder="little")
    raw = np.zeros(ceil_div(slots.size * bits, 8), np.uint8)
    for place in range(8 // bits):
        column = slots[place :: 8 // bits]
        raw[: column.size] |= (column & 2**bits - 1) << place * bits
    return raw


def fresh_slots(layout: Layout) -> Array:
    """The slots of a new buffer: the fill value in data and padding, zero in spare lanes."""
    slots = np.zeros(layout.size_slots, layout.dtype.unsigned)
    if layout.fill_bits:
        write_padded(slots, slots.dtype.type(layout.fill_bits), layout)
    return slots


def write_data(slots: Array, array: Array, layout: Layout) -> None:
    """Put a logical array into `slots`, leaving padding and spare lanes as they are."""
    # Moving unsigned numbers keeps the payload of a signalling NaN.
    _transfer(slots, layout.dtype.encode(array), layout, layout.lower, to_buffer=True)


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


def _radices(layout: Layout, padded: dict[str, int]) -> list[int]:
    """The shape of the buffer with one dimension for each digit, in storage order."""
    shape = [
        modulus or _stored_length(layout, line, padded) // divisor
        for line, divisor, modulus in layout.format.digits
    ]
    size = math.prod(shape)
    if size != layout.size_elements:
        raise Error(
            f"{layout} claims {layout.size_elements} elements but needs {size}; this is a fault in clref"
        )
    return shape


def _slabs_of(layout: Layout) -> Iterator[tuple[Slab, list[int], list[int]]]:
    """Each slab, with the order of digits that brings those of a line together, and the lines' lengths."""
    padded, lines = _padded_extents(layout), layout.format.lines.values()
    order = [place for places in lines for place in places]
    most_slots = max(_LEAST_SLAB_SLOTS, max(layout.count, layout.size_bytes) // _SLABS)
    for slab in slabs(layout, _radices(layout, padded), padded, most_slots):
        yield slab, order, [math.prod([slab.shape[place] for place in places]) for places in lines]


def _pack_slabs(array: Array, layout: Layout) -> Array:
    raw, fill = np.zeros(layout.size_bytes, np.uint8), layout.fill_bits
    for slab, order, lengths in _slabs_of(layout):
        lines = np.zeros(lengths, np.uint8)
        if fill:
            lines[slab.padded] = fill
        lines[slab.data] = layout.dtype.encode(array[slab.logical])
        # A slab may start and end inside a byte.
        first_byte, skipped = divmod(slab.start, 8 // layout.dtype.size_bits)
        slots = np.zeros(skipped + lines.size, np.uint8)
        digits = slots[skipped:].reshape(slab.shape).transpose(order)
        digits[...] = lines.reshape(digits.shape)
        stretch = to_bytes(slots, layout)
        raw[first_byte : first_byte + stretch.size] |= stretch
    return raw


def _unpack_slabs(raw: Array, layout: Layout) -> Array:
    dtype = layout.dtype
    require_memory(layout.count, f"unpacking {layout}")
    array, per_byte = np.empty(layout.shape, dtype.numpy), 8 // dtype.size_bits
    for slab, order, lengths in _slabs_of(layout):
        (first_byte, skipped), size = divmod(slab.start, per_byte), math.prod(lengths)
        slots = spread(raw[first_byte : ceil_div(slab.start + size, per_byte)], dtype)[skipped:][:size]
        array[slab.logical] = dtype.decode(
            slots.reshape(slab.shape).transpose(order).reshape(lengths)[slab.data]
        )
    return array


def _transfer(slots: Array, box: Array, layout: Layout, corner: Sequence[int], to_buffer: bool) -> None:
    """Copy between the buffer and `box`, which starts at `corner` in padded coordinates."""
    format = layout.format
    padded = _padded_extents(layout)
    digits = slots[: layout.size_elements].reshape(_radices(layout, padded))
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
