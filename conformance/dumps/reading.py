"""From a dump to its tensor in logical order, with a note for everything that had to be assumed."""

import contextlib
import dataclasses
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clref.conformance.dumps.chunks import chunks, unpack_in_slabs
from clref.conformance.dumps.padding_search import MAX_SPATIAL, fitting_layouts, has_uniform_padding
from clref.conformance.dumps.source import Binary, PathLike, about, read_source
from clref.conformance.dumps.text import Header, Text, printed
from clref.layouts.dtypes import BIN, DTYPES, F32, I8, Array, DataType
from clref.layouts.errors import InputError, quote
from clref.layouts.format_lookup import find_format
from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout
from clref.layouts.notation import write_shape
from clref.layouts.spellings.fields import UnknownPaddingError
from clref.layouts.spellings.openvino_formats import caveats
from clref.layouts.spellings.openvino_log import axes_in_use, fit_extents
from clref.reference.packing import to_bytes, to_slots

_MAX_SHOWN = 12
_SIX_DECIMALS = "text has six decimals, so small values are not bit-exact; a binary dump would be"


class WarningNote(str):
    """A note that casts doubt on the values. It starts with "warning", and a comparison repeats it."""


class RawBuffer(NamedTuple):
    """A device buffer, byte for byte, and where its elements lie."""

    content: Array
    layout: Layout


@dataclass(frozen=True)
class Dump:
    """A tensor in logical order, and how it was read."""

    array: Array
    axes: str
    notes: tuple[str, ...] = ()
    buffer: RawBuffer | None = None
    """Absent if the file was already planar."""
    is_text: bool = False
    is_batch_limited: bool = False


class _Request(NamedTuple):
    layout: Layout | None
    has_unknown_padding: bool
    ignore_tail: bool


def read_dump(path: PathLike, layout: Layout | str | None = None, *, ignore_tail: bool = False) -> Dump:
    """Read a text or binary dump of OpenVINO, a raw buffer or a .npy file.

    `layout` describes the buffer, and takes precedence over a file name. With `ignore_tail`, the file may
    be longer than the layout.
    """
    request = _request(layout, ignore_tail)
    with about(path):
        source = read_source(path)
        if isinstance(source, Binary):
            return _from_binary(source, request)
        if isinstance(source, Text):
            return _from_text(source, request)
        given = request.layout
        if given and source.ndim == 1 and len(given.shape) > 1 and source.nbytes == given.size_bytes:
            return _from_binary(Binary(source.view(np.uint8), None), request)
        return Dump(source, "")


def _request(layout: Layout | str | None, ignore_tail: bool) -> _Request:
    try:
        return _Request(Layout.parse(layout) if isinstance(layout, str) else layout, False, ignore_tail)
    except UnknownPaddingError as error:
        return _Request(Layout(**vars(error.known)), True, False)


def _from_binary(source: Binary, request: _Request) -> Dump:
    layout, notes = request.layout, list[str]()
    if layout is None:
        if (fields := source.named_fields()) is None:
            raise InputError(
                "a raw buffer does not say what it holds; give --layout, like f16:b_fs_yx_fsv16:2x17x3x5, "
                "or find it with `clref identify`"
            )
        layout = Layout(**vars(fields))
        notes.append(f"took {layout} from the file name, which never gives padding")
    else:
        with contextlib.suppress(InputError):
            if (fields := source.named_fields()) and Layout(**vars(fields)) != layout.with_padding(fill=0):
                notes.append(WarningNote(f"warning: the file name says {fields}; used the given {layout}"))
    notes += _check_size(RawBuffer(source.content, layout), request, "bytes", source.name is not None)
    return _unblock(RawBuffer(source.content[: layout.size_bytes], layout), notes, is_text=False)


def _unblock(buffer: RawBuffer, notes: list[str], is_text: bool) -> Dump:
    content, layout = buffer
    notes = notes + [
        WarningNote(f"warning: {caveat}") for caveat in caveats(layout.format, layout.padded_extents)
    ]
    return Dump(unpack_in_slabs(content, layout), layout.axes, tuple(notes), buffer, is_text)


def _check_size(buffer: RawBuffer, request: _Request, unit: str, is_allocation: bool = False) -> list[str]:
    """Notes on a file that is longer than its layout, or an error that lists the paddings that would fit."""
    content, layout = buffer
    size, excess = content.size, content.size - layout.size_bytes
    if excess == 0 and not request.has_unknown_padding:
        return []
    # A text has a line for each element, or for each word of bits.
    line_bits = 8 * layout.dtype.size_bytes if layout.dtype.is_sign else layout.dtype.size_bits
    step = 8 if unit == "bytes" else line_bits
    if excess > 0 and request.ignore_tail:
        return [f"ignored the last {8 * excess // step} {unit}, as asked"]
    fits = [fit for fit in fitting_layouts(layout, size) if fit.is_padded or not request.has_unknown_padding]
    slots = to_slots(content, layout) if fits else content
    uniform = {fit: fit.is_padded and has_uniform_padding(slots, fit) for fit in fits}
    lengths = f"it has {8 * size // step} {unit}, but {layout} has {8 * layout.size_bytes // step}"
    if excess > 0 and is_allocation and not request.has_unknown_padding:
        tail = content[layout.size_bytes :]
        # Padding at the very end moves no element, so it is no rival to a spare tail.
        rivals = [fit for fit in fits if (fit.strides, fit.offset()) != (layout.strides, layout.offset())]
        if tail.min() == tail.max() and not any(uniform[fit] for fit in rivals):
            note = f"warning: {lengths}; assumed a longer allocation, as the rest is all {tail[0]:#04x}"
            if not rivals:
                return [WarningNote(note)]
            others = ", ".join(map(str, rivals[:_MAX_SHOWN]))
            if len(rivals) > _MAX_SHOWN:
                others += ", ..."
            return [WarningNote(note), f"these fit the size too, but have mixed values in padding: {others}"]
    lines = ["the layout has padding, but does not say how much" if request.has_unknown_padding else lengths]
    if fits:
        lines[0] += (
            ". Pass --layout with the right one of the paddings that fit, or paste the long layout string:"
        )
        ranked = sorted(fits, key=lambda fit: not uniform[fit])
        hint = "  (a little more likely, since all its padding holds one value)"
        lines += [f"  {fit}{hint if uniform[fit] else ''}" for fit in ranked[:_MAX_SHOWN]]
        if len(fits) > _MAX_SHOWN:
            lines.append(f"  and {len(fits) - _MAX_SHOWN} more")
    else:
        lines[0] += (
            f". No padding of up to {MAX_SPATIAL} per side fits; check the type, the format and the shape."
        )
    types = [
        name
        for name, dtype in DTYPES.items()
        if not dtype.is_sign and ceil_div(dtype.size_bits * layout.size_elements, 8) == size
    ]
    if unit == "bytes" and excess and types:
        lines.append(f"The size would fit the type {' or '.join(types)}.")
    if excess > 0:
        lines.append("If the allocation is only longer than the layout, pass --ignore-tail.")
    raise InputError("\n".join([*lines, "With a known result, `clref identify` finds the layout."]))


def _from_text(source: Text, request: _Request) -> Dump:
    dump = _from_whole_text(source, request)
    if not source.cut_line:
        return dump
    note = WarningNote(
        f"warning: the last line is {source.cut_line}, with neither six decimals nor a line end, "
        "so the file seems to be cut short and its last value is in doubt"
    )
    return dataclasses.replace(dump, notes=(*dump.notes, note))


def _from_whole_text(source: Text, request: _Request) -> Dump:
    header, values, given = source.header, source.values, request.layout
    if header is None:
        if given is None:
            raise InputError("it has no 'shape:' header; give --layout to read its values as a raw buffer")
        return _from_raw_text(values, given, request, ["without a header, took the values in memory order"])
    if words := _as_words(source, header, given):
        notes = ["1-bit data: each line is a word of 32 channels, and bits become -1 and +1"]
        return _from_raw_text(values, words, request, notes)
    return (_from_raw_header if header.is_raw else _from_planar)(source, header, request)


def _as_words(source: Text, header: Header, given: Layout | None) -> Layout | None:
    if header.is_raw or not source.has_only_integers or set(axes_in_use(header.extents)) != set("bfyx"):
        return None
    layout = Layout(BIN, "b_fs_yx_32fp", {axis: header.extents.get(axis, 1) for axis in "bfyx"})
    # With one channel there are as many words as values, so only the user can tell them apart.
    is_bits = layout.extent("f") > 1 or (given is not None and given.dtype.is_sign)
    return layout if is_bits and source.values.size == layout.size_bytes // 4 else None


def _from_planar(source: Text, header: Header, request: _Request) -> Dump:
    extents, values, given = header.extents, source.values, request.layout
    if values.size != (count := math.prod(extents.values())):
        cause = "it is cut short" if values.size < count else "a raw dump's header would end in 'raw data'"
        raise InputError(f"the header promises {count} values, but there are {values.size}; {cause}")
    axes = axes_in_use(extents)
    with contextlib.suppress(InputError):
        format = given.format if given else find_format(header.format or "")
        fit_extents(extents, format)
        axes = format.axes
    shape = tuple(extents.get(axis, 1) for axis in axes)
    history = f", whatever its original format ({header.format})" if header.format else ""
    notes = [f"a normal text dump is already in logical order{history}, so nothing was moved"]
    if header.whole_batch:
        notes.append(
            f"a batch limit was in force: this is {extents.get('b', 1)} of {header.whole_batch} batches"
        )
    if given:
        _check_shape(given, extents | {"b": header.whole_batch or extents.get("b", 1)}, extents)
    notes += [f"took only the type from {given}" if given else "the header gives no type; assumed f32"]
    array = _as_type(values, given.dtype if given else F32).reshape(shape)
    return Dump(array, axes, (*notes, _SIX_DECIMALS), None, True, bool(header.whole_batch))


def _from_raw_header(source: Text, header: Header, request: _Request) -> Dump:
    # A batch limit changes the header of a raw dump, but not its body.
    extents = header.extents | {"b": header.whole_batch or header.extents.get("b", 1)}
    values, layout = source.values, request.layout
    notes = ["a raw text dump is the buffer in memory order"]
    is_4_bit = (
        source.has_only_integers and not header.has_address and bool(np.all((values >= -8) & (values < 16)))
    )
    if layout:
        _check_shape(layout, extents)
        if header.format and header.format != layout.format.name:
            notes.append(WarningNote(f"warning: the header says {header.format}; used the given {layout}"))
    elif header.format is None:
        raise InputError("the header of this raw dump names no format; give --layout")
    else:
        format = find_format(header.format)
        layout = Layout(I8 if is_4_bit else F32, format, fit_extents(extents, format))
        guess = (
            "plain integers mean 4-bit data, which is read"
            if is_4_bit
            else "the header gives no type; read it"
        )
        notes.append(f"{guess} as {layout}, without padding, which the header never gives")
    if is_4_bit and layout.size_elements % 2 and values.size == layout.size_elements + 1:
        values = values[:-1]
        notes.append("dropped the unused upper half of the last byte")
    return _from_raw_text(values, layout, request, notes if is_4_bit else [*notes, _SIX_DECIMALS])


def _from_raw_text(values: Array, layout: Layout, request: _Request, notes: list[str]) -> Dump:
    dtype = layout.dtype
    if dtype.is_sign:
        content = _cast(values, dtype.word).view(np.uint8)
    else:
        content = to_bytes(dtype.encode(_as_type(values, dtype)), layout)
    notes = notes + _check_size(RawBuffer(content, layout), request, "values")
    return _unblock(RawBuffer(content[: layout.size_bytes], layout), notes, is_text=True)


def _check_shape(layout: Layout, *allowed: dict[str, int]) -> None:
    shapes = [tuple(extents.get(axis, 1) for axis in axes_in_use(extents)) for extents in allowed]
    if [n for n in layout.shape if n > 1] not in [[n for n in shape if n > 1] for shape in shapes]:
        raise InputError(f"the header's shape is {write_shape(shapes[0])}, but the layout given is {layout}")


def _as_type(values: Array, dtype: DataType) -> Array:
    if dtype.is_sign:
        raise InputError("these lines are not words of packed bits; give another type than bin")
    return _cast(values, dtype.numpy)


def _cast(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """`values` in a type that they must have had, since it prints the same."""
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype.kind in "iu" and dtype.itemsize > 2:
            # The largest integers round up to a power of two on their way through f32.
            limit = 2.0 ** (8 * dtype.itemsize - (dtype.kind == "i"))
            lowered = np.where(values == limit, np.nextafter(limit, 0), values.astype(np.float64))
            result = lowered.astype(dtype)
        else:
            result = values.astype(dtype, copy=False)
    if dtype == np.float32:
        return result
    for before, after in zip(chunks(values), chunks(result), strict=True):
        changed = before[(printed(before) != printed(after)) & ~(np.isnan(before) & np.isnan(after))]
        if changed.size:
            raise InputError(f"it holds {quote(float(changed[0]))}, which is no {dtype}; give another type")
    return result
