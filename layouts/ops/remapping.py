"""The index remappings: concatenation, crop, permute, reshape, border, tile and gather."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clref.layouts.dtypes import PLAIN, UNPACKED
from clref.layouts.errors import InputError, quote
from clref.layouts.format_lookup import planar_format
from clref.layouts.layout import Layout
from clref.layouts.ops.operands import Variadic, require_alike
from clref.layouts.ops.parameters import ByAxis, letter, letters, one_of, places, real, wholes
from clref.layouts.problem import Inputs, Op, first_of

BORDER_MODES = ("constant", "zero", "edge", "mirror", "mirror_101", "wrap")


@dataclass(frozen=True)
class Remapping(Op):
    """An op that only moves elements, and so keeps every bit of them."""

    def moves_bits(self, inputs: Inputs, output: Layout) -> bool:
        return True

    def source(self, inputs: Inputs) -> Layout:
        self.require_dtype("input", first_of(inputs), UNPACKED)
        return first_of(inputs)


@dataclass(frozen=True)
class Concatenation(Variadic, Remapping):
    """Join tensors of one type along `axis`. Their other extents must match."""

    name = "concatenation"
    roles = ("input0", "input1")

    axis: str = "f"

    def __post_init__(self) -> None:
        self._check(letter, "axis")

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        first = require_alike(self, inputs, (self.source(inputs).dtype,))
        (place,) = places(self.axis, first, "axis")
        for role, layout in inputs.items():
            if _with_extent(layout, place, 1) != _with_extent(first, place, 1):
                raise InputError(
                    f"the {role} of concatenation is {layout}; it may differ from {first} only on {self.axis}"
                )
        return _with_extent(first, place, sum(layout.shape[place] for layout in inputs.values()))


@dataclass(frozen=True)
class Crop(Remapping):
    """The box that starts at `offsets` and has `sizes`, or ends `upper` before the end.

    Each is given by axis, such as {"f": 16}. An axis with neither a size nor `upper` runs to its end.
    """

    name = "crop"

    offsets: Any = None
    sizes: Any = None
    upper: Any = None

    def __post_init__(self) -> None:
        least = {"offsets": 0, "sizes": 1, "upper": 0}
        self._normalise(**{name: ByAxis.of(getattr(self, name), name, n) for name, n in least.items()})
        if twice := self.sizes.keys() & self.upper.keys():
            raise InputError(f"sizes and upper both say where {min(twice)} ends; give only one of them")

    def start(self, source: Layout) -> tuple[int, ...]:
        """The input coordinate of the output's first element."""
        return tuple(self.offsets.over(source, "offsets"))

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        source, shape = self.source(inputs), []
        for axis, start, size, upper in zip(
            source.axes,
            self.start(source),
            self.sizes.over(source, "sizes"),
            self.upper.over(source, "upper"),
            strict=True,
        ):
            room = source.extent(axis) - start - upper
            if room < max(size, 1):
                raise InputError(
                    f"on {axis} the crop needs an extent of {start + max(size, 1) + upper}, "
                    f"but {source} has {source.extent(axis)}; crop less"
                )
            shape.append(size or room)
        return tuple(shape)


@dataclass(frozen=True)
class Permute(Remapping):
    """Transpose. The output's axes, in logical order, are the input's axes `order`, such as "byxf"."""

    name = "permute"

    order: str

    def __post_init__(self) -> None:
        self._check(letters, "order")

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        source = self.source(inputs)
        if sorted(self.order) != sorted(source.axes):
            raise InputError(f"order is {quote(self.order)}; for {source} it must arrange {source.axes}")
        return tuple(map(source.extent, self.order))


@dataclass(frozen=True)
class Reshape(Remapping):
    """The same elements in logical C order. In `shape`, 0 copies the input's extent and -1 infers one."""

    name = "reshape"

    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        self._normalise(shape=_new_shape(self.shape))

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        return _resolved(self.shape, self.source(inputs).shape)


@dataclass(frozen=True)
class Border(Remapping):
    """Grow a tensor by `lower` and `upper`, each given by axis, such as {"y": 1, "x": 1}.

    `mode` is constant (`value`), zero, edge, mirror (c b a | a b c), mirror_101 (c b | a b c) or wrap.
    """

    name = "border"

    lower: Any = None
    upper: Any = None
    mode: str = "constant"
    value: float = 0

    def __post_init__(self) -> None:
        one_of(self.mode, "border mode", BORDER_MODES)
        number = real(self.value, "value")
        self._normalise(
            lower=ByAxis.of(self.lower, "lower", 0),
            upper=ByAxis.of(self.upper, "upper", 0),
            # A whole number stays one, since a float cannot hold every i64.
            value=int(self.value) if isinstance(self.value, int | np.integer) else number,
        )
        if self.value != 0 and self.mode != "constant":
            raise InputError(f"the mode {self.mode} would ignore value={self.value}; use the mode constant")

    def widths(self, source: Layout) -> list[tuple[int, int]]:
        return list(zip(self.lower.over(source, "lower"), self.upper.over(source, "upper"), strict=True))

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        source = self.source(inputs)
        widths = self.widths(source)
        for axis, extent, pair in zip(source.axes, source.shape, widths, strict=True):
            most = extent - 1 if self.mode == "mirror_101" else extent
            if self.mode.startswith("mirror") and max(pair) > most:
                raise InputError(
                    f"{self.mode} can add at most {most} on {axis} of {source}, not {max(pair)}; "
                    "use a narrower border"
                )
        return tuple(extent + sum(pair) for extent, pair in zip(source.shape, widths, strict=True))


@dataclass(frozen=True)
class Tile(Remapping):
    """Repeat the whole tensor. `repeats` is given by axis, such as {"x": 3}."""

    name = "tile"

    repeats: Any

    def __post_init__(self) -> None:
        self._normalise(repeats=ByAxis.of(self.repeats, "repeats", 1))

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        source = self.source(inputs)
        return tuple(map(int.__mul__, source.shape, self.repeats.over(source, "repeats", 1)))


@dataclass(frozen=True)
class Gather(Remapping):
    """Take the slices along `axis` that `indices` lists in C order, then reshape to `shape` if it is given.

    A negative index counts from the end. One that is still out of range gives zeros.
    """

    name = "gather"
    roles = ("input", "indices")

    axis: str
    shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        self._check(letter, "axis")
        if self.shape is not None:
            self._normalise(shape=_new_shape(self.shape))

    def gathered_shape(self, inputs: Inputs) -> tuple[int, ...]:
        source = self.source(inputs)
        return _with_extent(source, places(self.axis, source, "axis")[0], inputs["indices"].count)

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        self.require_dtype("indices", inputs["indices"], PLAIN)
        gathered = self.gathered_shape(inputs)
        return _resolved(self.shape, gathered) if self.shape else gathered


def _with_extent(layout: Layout, place: int, extent: int) -> tuple[int, ...]:
    return (*layout.shape[:place], extent, *layout.shape[place + 1 :])


def _new_shape(value: Any) -> tuple[int, ...]:
    shape = wholes(value, "shape", -1)
    if shape.count(-1) > 1:
        raise InputError(f"shape is {quote(value)}; only one extent can be inferred, so write -1 once")
    shape += (1,) * (4 - len(shape))
    planar_format(len(shape))
    return shape


def _resolved(wanted: tuple[int, ...], old: tuple[int, ...]) -> tuple[int, ...]:
    if 0 in wanted[len(old) :]:
        raise InputError(f"shape {wanted} has a 0 where {old} has no extent to copy; write the extent")
    copied = [extent or old[place] for place, extent in enumerate(wanted)]
    count = math.prod(old)
    shape = tuple(count // -math.prod(copied) if extent < 0 else extent for extent in copied)
    if math.prod(shape) != count:
        raise InputError(f"shape {wanted} cannot hold exactly the {count} elements of {old}; change it")
    return shape
