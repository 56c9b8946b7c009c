"""Problems for concatenation, crop, permute, reshape, border, tile and gather."""

import math

from clref.conformance.generation.ops.operands import beside, in_turn, main_input, with_output
from clref.conformance.generation.picker import Picker, blocks_of
from clref.layouts.dtypes import F32, I32, PLAIN, UNPACKED
from clref.layouts.ops.remapping import (
    BORDER_MODES,
    Border,
    Concatenation,
    Crop,
    Gather,
    Permute,
    Reshape,
    Tile,
)
from clref.layouts.problem import Problem
from clref.reference.conversion import convert


def concatenation(pick: Picker) -> Problem[Concatenation]:
    first = main_input(pick, UNPACKED, 800)
    axis, inputs = in_turn(pick, "axis", ("f", *first.axes)), {"input0": first}
    most = max(3, 1000 * first.extent(axis) // first.count)
    for role in Concatenation.role_names(pick.one("count", (2, 2, 2, 3, 4)))[1:]:
        extent = pick.extent(f"{role}.extent", blocks_of(axis, first.format), most)
        shape = [extent if each == axis else first.extent(each) for each in first.axes]
        inputs[role] = beside(pick, role, first, first.dtype, shape)
    return with_output(pick, Concatenation(axis), inputs)


def crop(pick: Picker) -> Problem[Crop]:
    source = main_input(pick, UNPACKED, 3000)
    offsets, sizes, upper = {}, {}, {}
    for axis, extent in zip(source.axes, source.shape, strict=True):
        starts = (0, 0, 1, 2, *blocks_of(axis, source.format), extent - 1)
        offsets[axis] = pick.one(f"offset.{axis}", [start for start in starts if start < extent])
        room = extent - offsets[axis]
        size = pick.one(f"size.{axis}", (1, (room + 1) // 2, max(1, room - 1), room, room))
        if pick.chance(f"by_upper.{axis}", 4):
            upper[axis] = room - size
        else:
            sizes[axis] = size
    return with_output(pick, Crop(offsets, sizes, upper), {"input": source})


def permute(pick: Picker) -> Problem[Permute]:
    source, order = main_input(pick, UNPACKED), ""
    for place in range(len(source.axes)):
        order += pick.one(f"order.{place}", [axis for axis in source.axes if axis not in order])
    return with_output(pick, Permute(order), {"input": source})


def reshape(pick: Picker) -> Problem[Reshape]:
    source = main_input(pick, UNPACKED)
    shape = _factors(pick, source.count)
    copied = [
        0 if shape[place : place + 1] == source.shape[place : place + 1] else n
        for place, n in enumerate(shape)
    ]
    if pick.chance("inferred"):
        copied[pick.one("inferred.place", range(len(copied)))] = -1
    return with_output(pick, Reshape(tuple(copied)), {"input": source})


def _factors(pick: Picker, count: int) -> tuple[int, ...]:
    """A shape of 4 to 6 axes with `count` elements."""
    shape: list[int] = []
    for place in range(pick.one("rank", (4, 4, 4, 5, 6)) - 1):
        rest = count // math.prod(shape)
        shape.append(pick.one(f"factor.{place}", [n for n in range(1, min(rest, 40) + 1) if rest % n == 0]))
    return *shape, count // math.prod(shape)


def border(pick: Picker) -> Problem[Border]:
    source, mode = main_input(pick, UNPACKED, 300), in_turn(pick, "mode", BORDER_MODES)
    lower, upper, count = {}, {}, source.count
    for axis in reversed(source.axes):
        extent = source.extent(axis)
        widest = {"mirror": extent, "mirror_101": extent - 1}.get(mode, 9)
        most = min(widest, 2000 * extent // count)
        widths = [n for n in (0, 0, 1, 2, extent - 1, extent, 2 * extent + 1) if n <= most]
        lower[axis], upper[axis] = pick.one(f"lower.{axis}", widths), pick.one(f"upper.{axis}", widths)
        count = count // extent * (extent + lower[axis] + upper[axis])
    value = pick.number("value", "0 1.5 -0 -300 1e12 nan") if mode == "constant" else 0
    return with_output(pick, Border(lower, upper, mode, value), {"input": source})


def tile(pick: Picker) -> Problem[Tile]:
    source, repeats = main_input(pick, UNPACKED, 300), dict[str, int]()
    for axis in reversed(source.axes):
        most = max(1, 4000 // source.count // math.prod(repeats.values()))
        repeats[axis] = pick.one(f"repeats.{axis}", [n for n in (1, 1, 2, 3, 5) if n <= most])
    return with_output(pick, Tile(repeats), {"input": source})


def gather(pick: Picker) -> Problem[Gather]:
    source = main_input(pick, UNPACKED, 600)
    axis = in_turn(pick, "axis", source.axes)
    extent = source.extent(axis)
    count = pick.one("count", [n for n in (1, 2, 3, 6, 17, 36) if n <= max(2, 3000 * extent // source.count)])
    rows = pick.one("indices.f", [n for n in (1, 2, 3, 17) if count % n == 0])
    indices = pick.tensor(
        "indices", pick.dtype("indices", (I32, I32, F32, *PLAIN)), (1, rows, 1, count // rows)
    )
    if not pick.chance("any_indices", 5):
        pick.values["indices"] = lambda random, layout: convert(
            random.integers(-extent - 1, extent + 1, layout.shape), layout.dtype
        )
    shape = _factors(pick, source.count // extent * count) if pick.chance("reshaped", 3) else None
    return with_output(pick, Gather(axis, shape), {"input": source, "indices": indices})
