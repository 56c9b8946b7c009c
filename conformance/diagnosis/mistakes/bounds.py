"""Mistakes in which elements a kernel handles: too few, or too many."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from clref.conformance.diagnosis.simulation import Contradiction, Mistake, Scene, Writes, grid
from clref.layouts.dtypes import Array
from clref.layouts.errors import listing
from clref.layouts.integers import ceil_div, round_up
from clref.layouts.layout import Layout
from clref.reference.conversion import convert

_BLOCKS = (16, 32, 8, 4, 2, 64, 128, 256)
_Limit = Callable[[Scene, int], int]
"""From the extent of an axis, or of several that are merged, to how far the kernel goes."""


def tail_skipped(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def floored(block: int, least: int, scene: Scene, extent: int) -> int:
        return max(extent // block, least) * block

    def zeroed(role: str, line: str, block: int, scene: Scene) -> Writes:
        layout = scene.layouts[role]
        kept = _position(layout, line, grid(layout.shape)) < _extent(layout, line) // block * block
        return scene.in_place(scene.compute({role: np.where(kept, scene.inputs[role], 0)}))

    def cut(role: str, axis: str, block: int, scene: Scene) -> Writes:
        extent = scene.layouts[role].extent(axis)
        if extent < block:
            raise IndexError("nothing is left to reduce")
        shorter = {
            each: values.take(range(extent // block * block), scene.layouts[each].axes.index(axis))
            for each, values in scene.inputs.items()
            if scene.layouts[each].extent(axis) == extent
        }
        return scene.in_place(scene.compute(shorter))

    for line, block in itertools.product(_lines(scenes[0].output), _BLOCKS):
        for least in (0, 1):
            name = scenes[0].size_name(line)
            text = f"{name} is rounded down to a multiple of {block}, so the rest is never written"
            yield Mistake(text, partial(_only, {line: partial(floored, block, least)}))
    for rows, columns in itertools.product(_BLOCKS[:5], repeat=2):
        text = f"only whole tiles of {rows} rows and {columns} columns are written"
        yield Mistake(
            text, partial(_only, {"y": partial(floored, rows, 0), "x": partial(floored, columns, 0)})
        )
    for role in list(scenes[0].inputs)[:1]:
        for line, block in itertools.product(_lines(scenes[0].layouts[role]), _BLOCKS):
            name = scenes[0].size_name(line, role)
            text = f"the last {name} % {block} elements of {role} are left out of the result"
            yield Mistake(text, partial(zeroed, role, line, block))
            if len(line) == 1:
                yield Mistake(text, partial(cut, role, line, block))


def launch_too_small(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def launched(dimension: int, scene: Scene, extent: int) -> int:
        return (*scene.global_size, 1, 1)[dimension]

    def stored_first(scene: Scene) -> Writes:
        kept = scene.offsets < math.prod(scene.global_size)
        return Writes(scene.offsets[kept], scene.expected[kept])

    if not scenes[0].global_size:
        return
    lines = _lines(scenes[0].output)
    for count in (1, 2):
        for chosen, dimensions in itertools.product(
            itertools.combinations(lines, count), itertools.permutations(range(3), count)
        ):
            if count == 1 or not set(chosen[0]) & set(chosen[1]):
                parts = [
                    f"{scenes[0].size_name(line)} ends at get_global_size({d})"
                    for line, d in zip(chosen, dimensions, strict=True)
                ]
                limits = {line: partial(launched, d) for line, d in zip(chosen, dimensions, strict=True)}
                yield Mistake(
                    f"the launch is too small: what is written along {listing(parts)}", partial(_only, limits)
                )
    yield Mistake("the launch is too small: it has fewer work-items than the buffer has slots", stored_first)


def surplus_items(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def wrapping(axis: str, block: int, scene: Scene) -> Writes:
        output, extent = scene.output, scene.output.extent(axis)

        def reach(layout: Layout) -> list[Array]:
            sizes = zip(layout.axes, layout.shape, strict=True)
            return grid([round_up(n, block) if (each, n) == (axis, extent) else n for each, n in sizes])

        wider = {
            role: scene.read(role, scene.layouts[role].offset_unchecked(reach(scene.layouts[role])))
            for role in scene.inputs
        }
        offsets = output.offset_unchecked(
            [each % n for each, n in zip(reach(output), output.shape, strict=True)]
        )
        if math.prod(scene.global_size) != offsets.size:
            raise Contradiction
        return Writes(offsets, convert(scene.unconverted(wider), output.dtype).reshape(offsets.shape))

    yield from _overruns(scenes, True, "the launch rounds {}, and the surplus work-items write too")
    for axis, block in itertools.product(scenes[0].output.axes, _BLOCKS[:4]):
        name = scenes[0].size_name(axis)
        text = f"{name} is rounded up to a multiple of {block}, and the surplus wraps around"
        yield Mistake(text, partial(wrapping, axis, block))


def tile_overrun(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    return _overruns(scenes, False, "whole tiles are written, which rounds {}")


def lanes_leak(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def leaking(role: str, axis: str, scene: Scene) -> Writes:
        layout = scene.layouts[role]
        extent, block = layout.extent(axis), layout.format.multiples[axis]
        roles = [each for each in scene.inputs if scene.layouts[each].extent(axis) == extent]
        return _with_margin(scene, roles, {axis: (0, round_up(extent, block) - extent)})

    for role in scenes[0].inputs:
        for axis in (axis for axis, block in scenes[0].layouts[role].format.multiples.items() if block > 1):
            yield Mistake(
                f"the spare lanes of {role} are treated as data along {axis}", partial(leaking, role, axis)
            )


def reads_past_edge(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def unbounded(role: str, axes: str, margin: tuple[int, int], scene: Scene) -> Writes:
        return _with_margin(scene, [role], dict.fromkeys(axes, margin))

    sides = {(0, 1): "end", (1, 0): "start", (1, 1): "ends", (2, 2): "ends"}
    for role in list(scenes[0].inputs)[:1]:
        for axes, (margin, side) in itertools.product((*scenes[0].layouts[role].axes, "yx"), sides.items()):
            text = f"{role} is read beyond the {side} of {listing(axes)}, as if what lies there were data"
            yield Mistake(text, partial(unbounded, role, axes, margin))


def adds_to_output(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    text = "the result is added to what the output held before; if the host clears it, set init = 0"
    yield Mistake(text, lambda scene: scene.in_place(scene.expected + scene.read("output", scene.offsets)))


def _overruns(scenes: Sequence[Scene], has_own_items: bool, text: str) -> Iterator[Mistake]:
    """Both causes write the same slots. They differ in whether each of those has a work-item of its own."""

    def beyond(tile: dict[str, int], scene: Scene) -> Writes:
        layout = scene.output
        reach = {line: round_up(_extent(layout, line), block) for line, block in tile.items()}
        shape = list(layout.shape)
        for line, stop in reach.items():
            shape[layout.axes.index(line[0])] = ceil_div(stop, _extent(layout, line[1:]))
        at = grid(shape)
        is_written, is_data = np.ones(shape, bool), np.ones(shape, bool)
        for line, stop in reach.items():
            is_written &= _position(layout, line, at) < stop
            is_data &= _position(layout, line, at) < _extent(layout, line)
        stray = np.broadcast_to(layout.offset_unchecked(at), shape)[is_written & ~is_data]
        if has_own_items and math.prod(scene.global_size or [0]) < is_written.sum():
            raise Contradiction
        return scene.in_place(scene.expected, stray=stray)

    output = scenes[0].output
    tiles = [{line: block} for line in _lines(output) for block in _BLOCKS]
    for pair in itertools.combinations(output.axes, 2):
        tiles += [dict(zip(pair, blocks, strict=True)) for blocks in itertools.product(_BLOCKS[:5], repeat=2)]
    for tile in tiles:
        words = [f"{scenes[0].size_name(line)} up to a multiple of {block}" for line, block in tile.items()]
        yield Mistake(text.format(listing(words)), partial(beyond, tile))


def _only(limits: Mapping[str, _Limit], scene: Scene) -> Writes:
    layout, kept = scene.output, np.ones(scene.output.shape, bool)
    for line, limit in limits.items():
        kept &= _position(layout, line, grid(layout.shape)) < limit(scene, _extent(layout, line))
    return Writes(scene.offsets[kept], scene.expected[kept])


def _with_margin(scene: Scene, roles: Sequence[str], margins: dict[str, tuple[int, int]]) -> Writes:
    """Compute on inputs that go on into whatever lies beside them, and keep the part that the output has."""

    def widened(role: str, fill: int | None) -> Array:
        layout = scene.layouts[role]
        sides = [margins.get(axis, (0, 0)) for axis in layout.axes]
        if fill is not None:
            return np.pad(scene.inputs[role], sides, constant_values=convert(np.array(fill), layout.dtype))
        at = grid([extent + sum(side) for extent, side in zip(layout.shape, sides, strict=True)])
        at = [each - side[0] for each, side in zip(at, sides, strict=True)]
        return scene.read(role, layout.offset_unchecked(at))

    def result(fill: int | None) -> Array:
        values, output = scene.unconverted({role: widened(role, fill) for role in roles}), scene.output
        if values.size != output.count:
            starts = [margins.get(axis, (0, 0))[0] for axis in output.axes]
            values = values[tuple(slice(a, a + n) for a, n in zip(starts, output.shape, strict=True))]
        return scene.stored(values)

    # A margin also moves the data, which changes a function of the position though nothing more is read.
    high, low, values = result(99), result(-99), result(None)
    return scene.in_place(np.where((high == low) & (high == values), scene.expected, values))


def _lines(layout: Layout) -> list[str]:
    """Each axis, and then each run of axes that a kernel may number as one."""
    axes = layout.axes
    return sorted(
        (axes[start:stop] for start, stop in itertools.combinations(range(len(axes) + 1), 2)), key=len
    )


def _extent(layout: Layout, line: str) -> int:
    return math.prod(map(layout.extent, line))


def _position(layout: Layout, line: str, at: list[Array]) -> Array:
    position = at[layout.axes.index(line[0])]
    for axis in line[1:]:
        position = position * layout.extent(axis) + at[layout.axes.index(axis)]
    return position
