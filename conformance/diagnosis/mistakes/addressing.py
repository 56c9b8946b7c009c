"""Mistakes in where a kernel looks for an element. Each function lists the variants of one cause."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from clref.conformance.diagnosis.mistakes.address_helpers import (
    all_axes,
    as_if,
    in_each,
    replay_at,
    role_sets,
    subject,
)
from clref.conformance.diagnosis.simulation import Mistake, Scene, Writes, grid
from clref.layouts.catalog import FORMATS
from clref.layouts.dtypes import BF16, F16, PLAIN, Array, DataType
from clref.layouts.errors import InputError
from clref.layouts.format import Format
from clref.layouts.layout import Layout
from clref.reference.conversion import convert
from clref.reference.packing import to_slots

_Part = Callable[[Layout, list[Array]], Array | int]
"""From a layout and coordinates to one term of their offsets."""


def axes_exchanged(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def coordinates(pair: str, layout: Layout, at: list[Array]) -> Array:
        return layout.offset_unchecked([at[layout.axes.index(axis)] for axis in _swapped(layout.axes, pair)])

    def storage(pair: str, layout: Layout) -> Layout:
        digits = tuple(digit._replace(axes=_swapped(digit.axes, pair)) for digit in layout.format.digits)
        return layout.replace(format=dataclasses.replace(layout.format, digits=digits))

    def extents(pair: str, layout: Layout) -> Layout:
        return layout.replace(shape=[layout.extent(axis) for axis in _swapped(layout.axes, pair)])

    layouts = [layout for scene in scenes for layout in scene.layouts.values()]
    axes = [
        axis for axis in all_axes(scenes) if any(each.padded_extents.get(axis, 1) > 1 for each in layouts)
    ]
    for first, second in reversed(list(itertools.combinations(axes, 2))):
        pair, both = first + second, f"{first} and {second}"
        yield from in_each(scenes, f"{{}} with the coordinates {both} exchanged", partial(coordinates, pair))
        yield from in_each(
            scenes, f"{{}} as if {both} were stored in each other's place", as_if(partial(storage, pair))
        )
        yield from in_each(
            scenes, f"{{}} with the extents of {both} exchanged", as_if(partial(extents, pair))
        )


def another_format(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def as_format(format: Format, layout: Layout) -> Layout:
        if format.kind != layout.format.kind:
            raise InputError("data and weights have their own names for one order")
        return layout.replace(format=format)

    def storage(format: Format) -> object:
        return format.kind, format.digits, format.align, format.swizzle

    def floored(layout: Layout, at: list[Array]) -> Array:
        radices = [
            radix
            if digit.modulus or digit.axes not in layout.axes
            else layout.padded_extents[digit.axes] // digit.divisor
            for digit, radix in zip(layout.format.digits, layout.radices, strict=True)
        ]
        return _mixed_radix(layout.digit_values(at), radices)

    def unrounded(layout: Layout, at: list[Array]) -> Array:
        outer = layout.format.digits[0]
        step = math.prod(extent for axis, extent in layout.padded_extents.items() if axis != outer.axes)
        error = step - layout.strides[0] if outer.divisor == 1 else 0
        return np.asarray(layout.offset_unchecked(at) + layout.digit_values(at)[0] * error)

    used = list(dict.fromkeys(layout.format for scene in scenes for layout in scene.layouts.values()))
    kinds, known = {(each.axes, each.kind) for each in used}, dict[object, Format]()
    for format in FORMATS.values():
        if (format.axes, format.kind) in kinds and not (format.fixed or format.image):
            known.setdefault(storage(format), format)
    for format in known.values():
        yield from in_each(scenes, f"{{}} as {format}", as_if(partial(as_format, format)))
    for format in (each for each in used if not each.is_plain):
        for variant in _variants(format):
            if storage(variant) not in known:
                yield from in_each(
                    scenes,
                    f"{{}} in the storage order `{variant.storage_order}`",
                    as_if(partial(as_format, variant)),
                )
    yield from in_each(scenes, "{} with pitches in which the number of blocks is rounded down", floored)
    yield from in_each(scenes, "{} with an outermost pitch that leaves out the spare lanes", unrounded)


def wrong_unit(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def as_type(roles: Sequence[str], dtype: DataType, scene: Scene) -> Writes:
        views = {role: scene.layouts[role].replace(dtype=dtype) for role in roles}
        result = scene.unconverted(
            {role: scene.read(role, each.offsets(), each) for role, each in views.items() if role != "output"}
        )
        if "output" not in roles:
            return scene.in_place(scene.stored(result))
        raw = scene.before.raw.copy()
        places = scene.offsets + scene.before.guard_bytes // dtype.size_bytes
        raw.view(dtype.numpy)[places] = convert(result, dtype).reshape(places.shape)
        slots = to_slots(raw, scene.output)
        changed = np.flatnonzero(slots != scene.before.slots)
        return Writes(changed - scene.before.origin, slots[changed].view(scene.output.dtype.numpy))

    def scaled(up: bool, part: _Part, layout: Layout, at: list[Array]) -> Array:
        size, amount = layout.dtype.size_bytes, part(layout, at)
        return layout.offset_unchecked(at) - amount + (amount * size if up else amount // size)

    def unaligned(role: str, part: _Part, scene: Scene) -> Writes:
        layout = scene.layouts[role]
        amount = part(layout, grid(layout.shape))
        offsets_bytes = (layout.offsets() - amount) * layout.dtype.size_bytes + amount
        return scene.in_place(scene.compute({role: scene.read_at_bytes(role, offsets_bytes)}))

    parts: dict[str, _Part] = {
        "index": Layout.offset_unchecked,
        "first offset": lambda layout, at: layout.offset(),
        "pitches": lambda layout, at: layout.offset_unchecked([*at[:-1], at[-1] * 0]) - layout.offset(),
    }
    for name, part in parts.items():
        yield from in_each(
            scenes, f"{{}} with its {name} in bytes where elements are meant", partial(scaled, True, part)
        )
        yield from in_each(
            scenes, f"{{}} with its {name} in elements where bytes are meant", partial(scaled, False, part)
        )
        for role in (role for role in scenes[0].inputs if scenes[0].layouts[role].dtype.size_bits > 8):
            text = f"{subject([role])} with its {name} in elements where bytes are meant"
            yield Mistake(text, partial(unaligned, role, part), (role,))
    # No pointer of OpenCL C reads bf16 by accident, so that needs a tensor to be confused with.
    has_halves = any(each.dtype in (F16, BF16) for each in scenes[0].layouts.values())
    names = {each: each.c_name for each in PLAIN if each is not BF16} | ({BF16: "bf16"} if has_halves else {})
    for roles, (dtype, name) in itertools.product(role_sets(scenes), names.items()):
        if not any((own := scenes[0].layouts[role].dtype) is dtype or own.is_packed for role in roles):
            yield Mistake(f"{subject(roles)} as {name}", partial(as_type, roles, dtype))


def bit_order(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def flipped(mask: int, layout: Layout, at: list[Array]) -> Array:
        bits = layout.dtype.size_bits
        return layout.offset_unchecked(at) ^ (mask // bits if bits < 8 else 0)

    def shuffled(role: str, mask: int, scene: Scene) -> Writes:
        """For bits that a kernel packs into an integer type by itself."""
        values = np.ascontiguousarray(scene.expected if role == "output" else scene.inputs[role])
        bits = np.unpackbits(values.reshape(-1).view(np.uint8), bitorder="little")
        order = np.arange(bits.size) ^ mask % (8 * values.itemsize)
        values = np.packbits(bits[order], bitorder="little").view(values.dtype).reshape(values.shape)
        return scene.in_place(values if role == "output" else scene.compute({role: values}))

    orders = {
        31: "the bits of each word reversed",
        7: "the bits of each byte reversed",
        24: "the bytes of each word reversed",
        4: "the high nibble first",
    }
    for mask, words in orders.items():
        yield from in_each(scenes, f"{{}} with {words}", partial(flipped, mask))
        for role, layout in scenes[0].layouts.items():
            if not layout.dtype.is_float and mask < layout.dtype.size_bits >= 8:
                yield Mistake(f"{subject([role])} with {words}", partial(shuffled, role, mask))


def other_operand(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def borrowed(role: str, other: str, own_start: bool, own_steps: bool, scene: Scene) -> Writes:
        own, lender = scene.layouts[role], scene.layouts[other]
        start, steps = (own if own_start else lender).offset(), own if own_steps else lender
        # A kernel that forgets a broadcast uses the other operand's coordinates as well.
        shape = np.broadcast_shapes(own.shape, lender.shape) if role != "output" else own.shape
        offsets = steps.offset_unchecked(grid(shape)) - steps.offset() + start
        if role == "output":
            return Writes(offsets, scene.expected)
        return scene.in_place(scene.compute({role: scene.read(role, offsets)}))

    def only_pitches(role: str, other: str, own_start: bool, scene: Scene) -> Writes:
        lender = scene.layouts[other]
        shift = scene.layouts[role].offset() - lender.offset() if own_start else 0
        return replay_at((role,), lambda layout, at: lender.offset_unchecked(at) + shift, scene)

    def unbroadcast(role: str, other: str, axis: str, scene: Scene) -> Writes:
        own = scene.layouts[role]
        shape = [scene.layouts[other].extent(axis) if each == axis else own.extent(each) for each in own.axes]
        return scene.in_place(scene.compute({role: scene.read(role, own.offset_unchecked(grid(shape)))}))

    for other, role in itertools.permutations(scenes[0].layouts, 2):
        start = subject([role])
        yield Mistake(
            f"{start} with the coordinates of {other}, without broadcasting",
            partial(borrowed, role, other, True, True),
        )
        yield Mistake(f"{start} at the index of {other}", partial(borrowed, role, other, False, False))
        yield Mistake(f"{start} with the pitches of {other}", partial(borrowed, role, other, True, False))
        yield Mistake(
            f"{start} from the first offset of {other}", partial(borrowed, role, other, False, True)
        )
        yield Mistake(f"{start} with the layout of {other}", partial(only_pitches, role, other, False))
        yield Mistake(f"{start} with the pitches of {other}", partial(only_pitches, role, other, True))
    for other, role in itertools.permutations(scenes[0].inputs, 2):
        for axis in scenes[0].layouts[role].axes:
            if all(scene.layouts[role].extent(axis) == 1 for scene in scenes):
                text = f"{subject([role])} with the {axis} of {other}, without broadcasting along {axis}"
                yield Mistake(text, partial(unbroadcast, role, other, axis))


def _swapped(axes: str, pair: str) -> str:
    return axes.translate(str.maketrans(pair, pair[::-1]))


def _mixed_radix(values: Sequence[Array], radices: Sequence[int]) -> Array:
    offset = values[0]
    for value, radix in zip(values[1:], radices[1:], strict=True):
        offset = offset * radix + value
    return offset


def _variants(format: Format) -> Iterator[Format]:
    """With two neighbouring digits exchanged, of which one belongs to a block, or with another block size."""
    digits = format.digits
    orders = [
        (*digits[:place], digits[place + 1], digits[place], *digits[place + 2 :])
        for place in range(len(digits) - 1)
        if any(each.divisor > 1 or each.modulus for each in digits[place : place + 2])
    ]
    for block in (4, 8, 16, 32):
        orders.append(
            tuple(
                each._replace(divisor=block if each.divisor > 1 else 1, modulus=each.modulus and block)
                for each in digits
            )
        )
    for order in orders:
        with contextlib.suppress(InputError):
            yield dataclasses.replace(format, name=" ".join(map(str, order)), digits=order)
