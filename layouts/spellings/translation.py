"""One format in every library's spelling, and whether two layouts are the same bytes."""

import math
from collections.abc import Sequence

import numpy as np

from clref.layouts.catalog import NAMES_OF_2019
from clref.layouts.dtypes import Array
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format, general_formats
from clref.layouts.layout import Layout, as_layout
from clref.layouts.notation import write_coordinate, write_shape
from clref.layouts.spellings import digits, tags
from clref.layouts.system.limits import require_memory


def translate(format: Format | str) -> dict[str, str | None]:
    """A format's name in each library, or None where that library cannot spell it.

    >>> translate("NCHW16c")["oneDNN tag"], translate("kCHW32")["OpenVINO"]
    ('aBcd16b', 'b_fs_yx_fsv32')
    """
    format = find_format(format)
    return {
        "digits": describe_digits(format),
        "OpenVINO": None if digits.looks_like_digits(format.name) else format.name,
        **({"clDNN 2019": NAMES_OF_2019[format.name]} if format.name in NAMES_OF_2019 else {}),
        **tags.write_tags(format),
    }


def describe_digits(format: Format) -> str:
    """The storage order, with the options that change offsets."""
    options = [f"align_{line}={multiple}" for line, multiple in format.align]
    if format.swizzle:
        options.append(f"swizzle={format.swizzle}")
    return " ".join([format.storage_order, *options])


def same_bytes(first: Layout | str, second: Layout | str) -> bool:
    """Whether both have the same type and size and put every element at the same offset.

    >>> same_bytes("f32:nChw16c:2x16x3x5", "f32:byxf:2x16x3x5")
    True
    """
    return find_difference(as_layout(first), as_layout(second)) is None


def find_difference(first: Layout, second: Layout) -> str | None:
    """Why two layouts are not the same bytes. Axes pair up in order, passing over those of extent 1."""
    long_axes = [[a for a in layout.axes if layout.extent(a) > 1] for layout in (first, second)]
    if [*map(first.extent, long_axes[0])] != [*map(second.extent, long_axes[1])]:
        return f"the shapes are {write_shape(first.shape)} and {write_shape(second.shape)}"
    if first.dtype is not second.dtype:
        return f"the types are {first.dtype} and {second.dtype}"
    if moved := _find_moved_element(first, second, *long_axes):
        return moved
    if first.size_bytes != second.size_bytes:
        return f"the offsets agree, but the sizes are {first.size_bytes} and {second.size_bytes} bytes"
    return None


def _find_moved_element(
    first: Layout, second: Layout, ours: Sequence[str], theirs: Sequence[str]
) -> str | None:
    """An offset is a sum over lines, and each term grows evenly after one period: few probes settle it."""
    periods = [1] * len(ours)
    groups = [{place} for place in range(len(ours))]
    for layout, axes in ((first, ours), (second, theirs)):
        for line, multiple in layout.format.multiples.items():
            places = {place for place, axis in enumerate(axes) if axis in line}
            merged = set().union(*(groups[place] for place in places))
            for place in merged:
                periods[place], groups[place] = math.lcm(periods[place], multiple), merged
    distinct = {tuple(sorted(group)) for group in groups} or {()}
    for group in sorted(distinct, reverse=True):
        counts = [min(first.extent(ours[place]), periods[place] + 1) for place in group]
        require_memory(400 * math.prod(counts), f"comparing {first} with {second}")
        probes = np.zeros((len(ours), math.prod(counts)), object)
        probes[list(group)] = np.indices(counts).reshape(len(group), probes.shape[1])
        here, there = _offsets(first, ours, probes), _offsets(second, theirs, probes)
        if (moved := np.flatnonzero(here != there)).size:
            at = moved[0]
            where = write_coordinate(dict(zip(ours, probes[:, at], strict=True))) or "the only element"
            return f"{where} lies at offset {here[at]} in one and {there[at]} in the other"
    return None


def _offsets(layout: Layout, axes: Sequence[str], probes: Array) -> Array:
    zeros = np.zeros(probes.shape[1], object)
    return layout.offset_unchecked([probes[axes.index(a)] if a in axes else zeros for a in layout.axes])


def equivalent_formats(layout: Layout) -> list[Format]:
    """The other known formats of its kind that give this very shape and padding the same bytes."""
    found = []
    for format in general_formats():
        if (format.axes, format.kind) == (layout.axes, layout.format.kind) and format != layout.format:
            other = layout.replace(format=format)
            if other.size_bytes == layout.size_bytes and same_bytes(layout, other):
                found.append(format)
    return found
