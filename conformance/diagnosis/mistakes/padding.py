"""Mistakes with padding. Each function lists the variants of one cause."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from clref.conformance.diagnosis.mistakes.address_helpers import Address, all_axes, as_if, in_each
from clref.conformance.diagnosis.simulation import Mistake, Scene, Writes, grid
from clref.layouts.cldnn.macros import pitches
from clref.layouts.dtypes import Array
from clref.layouts.errors import listing
from clref.layouts.integers import round_up
from clref.layouts.layout import Layout


def padding_ignored(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def unpadded(axes: str, layout: Layout) -> Layout:
        kept = [axis for axis in layout.axes if axes and axis not in axes]
        lower, upper = ({axis: layout.padding(axis)[side] for axis in kept} for side in (0, 1))
        return layout.with_padding(lower, upper)

    yield from in_each(scenes, "{} as if there were no padding", as_if(partial(unpadded, "")))
    yield from in_each(scenes, "{} without the offset of the lower padding", _lower_added(-1))
    yield from in_each(
        scenes,
        "{} from the right offset, but with the pitches of an unpadded tensor",
        lambda layout, at: layout.offset() + unpadded("", layout).offset_unchecked(at),
    )
    yield from in_each(
        scenes,
        "{} as if there were no upper padding",
        as_if(lambda layout: layout.with_padding(layout.lower)),
    )
    for axes in (*all_axes(scenes), "yx", "bf"):
        yield from in_each(
            scenes, f"{{}} as if {listing(axes)} had no padding", as_if(partial(unpadded, axes))
        )
        yield from in_each(
            scenes, f"{{}} without the offset of the lower {listing(axes)} padding", _lower_added(-1, axes)
        )
    for axis in all_axes(scenes):
        yield from in_each(
            scenes, f"{{}} with a {axis} pitch that leaves out the padding", partial(_dense_pitch, axis)
        )


def padding_miscounted(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def crossed(layout: Layout, at: list[Array]) -> Array:
        step = layout.padding("x")[0] - layout.padding("y")[0]
        return _moved(layout, at, {"y": step, "x": -step})

    yield from in_each(scenes, "{} with the lower padding added twice", _lower_added(1))
    yield from in_each(
        scenes,
        "{} with the first offset added twice",
        lambda layout, at: layout.offset_unchecked(at) + layout.offset(),
    )
    for axes in (*all_axes(scenes), "yx"):
        yield from in_each(
            scenes, f"{{}} with the lower {listing(axes)} padding added twice", _lower_added(1, axes)
        )
    yield from in_each(
        scenes,
        "{} with lower and upper padding exchanged",
        as_if(lambda each: each.with_padding(each.upper, each.lower)),
    )
    yield from in_each(
        scenes,
        "{} as if the upper padding equalled the lower",
        as_if(lambda each: each.with_padding(each.lower, each.lower)),
    )
    yield from in_each(scenes, "{} with the lower y and x padding exchanged", crossed)


def window_padding(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def from_corner(role: str, margin: int, scene: Scene) -> Writes:
        layout, sides = scene.layouts[role], [margin * (axis in "yx") for axis in scene.layouts[role].axes]
        at = grid([extent + 2 * side for extent, side in zip(layout.shape, sides, strict=True)])
        steps = {axis: -layout.padding(axis)[0] for axis in "yx"}
        result = scene.unconverted({role: scene.read(role, _moved(layout, at, steps))})
        return scene.in_place(scene.stored(result[..., margin:-margin, margin:-margin]))

    for role, margin in itertools.product(list(scenes[0].inputs)[:1], (1, 2, 3)):
        text = f"{role} is read as if its lower y and x padding were always {margin}, as a window's might be"
        yield Mistake(text, partial(from_corner, role, margin))


def constant_shift(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def shifted(axes: str, step: int, layout: Layout, at: list[Array]) -> Array:
        return _moved(layout, at, dict.fromkeys(axes, step))

    for axes, (step, sign) in itertools.product((*all_axes(scenes), "yx"), ((1, "+"), (-1, "-"))):
        text = f"{{}} at {listing([f'{axis} {sign} 1' for axis in axes])}"
        yield from in_each(scenes, text, partial(shifted, axes, step))


def padding_mid_block(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def whole_blocks(axis: str, upwards: bool, layout: Layout, at: list[Array]) -> Array:
        lower, block = layout.padding(axis)[0], layout.format.multiples[axis]
        step = round_up(lower, block) - lower if upwards else -(lower % block)
        return _moved(layout, at, {axis: step})

    def lane_apart(axis: str, layout: Layout, at: list[Array]) -> Array:
        """The lane has the padding added, but the block does not get its carry."""
        place, block = layout.axes.index(axis), layout.format.multiples[axis]
        carry = (at[place] % block + layout.lower[place] % block) // block * block
        return _moved(layout, at, {axis: -carry})

    def block_apart(axis: str, layout: Layout, at: list[Array]) -> Array:
        place, block = layout.axes.index(axis), layout.format.multiples[axis]
        step = at[place] % block - (at[place] + layout.lower[place]) % block
        return _moved(layout, at, {axis: step})

    for axis in all_axes(scenes):
        start = f"{{}} with the lower {axis} padding"
        yield from in_each(
            scenes, f"{start} rounded down to whole blocks", partial(whole_blocks, axis, False)
        )
        yield from in_each(scenes, f"{start} rounded up to whole blocks", partial(whole_blocks, axis, True))
        yield from in_each(
            scenes, f"{start} added to block and lane apart, without a carry", partial(lane_apart, axis)
        )
        yield from in_each(
            scenes, f"{start} counted for the block, but not for the lane", partial(block_apart, axis)
        )
    yield from in_each(
        scenes,
        "{} with the padding added as one offset, though it ends inside a block",
        lambda layout, at: layout.offset() + _lower_added(-1)(layout, at),
    )


def _moved(layout: Layout, at: list[Array], steps: Mapping[str, int | Array]) -> Array:
    moved = [each + steps.get(axis, 0) for axis, each in zip(layout.axes, at, strict=True)]
    return layout.offset_unchecked(moved)


def _lower_added(times: int, axes: str = "") -> Address:
    """With the lower padding added so many more times, on these axes or else on all."""
    return lambda layout, at: _moved(
        layout, at, {axis: times * layout.padding(axis)[0] for axis in axes or layout.axes}
    )


def _dense_pitch(axis: str, layout: Layout, at: list[Array]) -> Array:
    error = pitches(layout.with_padding())[axis] - pitches(layout)[axis] if layout.format.is_plain else 0
    return np.asarray(layout.offset_unchecked(at) + at[layout.axes.index(axis)] * error)
