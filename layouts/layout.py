"""`Layout`: where each element of a tensor lies in a device buffer."""

import enum
import math
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, total_ordering
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from clref.layouts import notation
from clref.layouts.dtypes import PIXELS, Array, DataType, data_type
from clref.layouts.errors import InputError, quote
from clref.layouts.format import AXIS_ALIASES, SWIZZLE_SPAN, Format
from clref.layouts.format_lookup import find_format
from clref.layouts.integers import round_up, whole
from clref.layouts.system.limits import require_memory

PerAxis: TypeAlias = Mapping[str, int] | Sequence[int]
_Number = TypeVar("_Number", int, Array)


class Region(enum.StrEnum):
    DATA = "data"
    PADDING = "padding"
    LANE = "lane"
    """A slot that exists only through rounding up, even if it also lies in the padding of another axis."""
    OUTSIDE = "outside"


class Location(NamedTuple):
    """What lies at an offset. Unused bits of a last word, and what is outside, have no coordinate."""

    region: Region
    coordinate: dict[str, int] | None

    def __str__(self) -> str:
        return f"{self.region} {notation.write_coordinate(self.coordinate or {})}".strip()


class ImageSize(NamedTuple):
    width: int
    height: int
    channels: int


@total_ordering
@dataclass(frozen=True, init=False, eq=False, repr=False)
class Layout:
    """Where each element of a tensor lies in a buffer: a type, a format, a shape and padding.

    An axis is padded first, and then rounded up to the format's blocks. Tuples are in logical order, which
    `axes` spells out. In a mapping, a missing extent is 1 and missing padding is 0.

    >>> layout = Layout("f16", "b_fs_yx_fsv16", (2, 17, 3, 5), lower={"x": 1}, upper={"x": 2})
    >>> str(layout), layout.offset(b=1, f=16, y=2, x=4)
    ('f16:b_fs_yx_fsv16:2x17x3x5:x=1+2', 1488)
    """

    dtype: DataType
    """The type of the elements."""
    format: Format
    """The order in which they are stored."""
    shape: tuple[int, ...]
    """The extent of each axis, without padding."""
    lower: tuple[int, ...]
    """The padding before the data on each axis."""
    upper: tuple[int, ...]
    """The padding after the data on each axis."""
    fill: int | float
    """The value that padding holds."""

    def __init__(
        self,
        dtype: DataType | str | np.dtype[Any] | type[np.generic],
        format: Format | str,
        shape: PerAxis,
        lower: PerAxis | None = None,
        upper: PerAxis | None = None,
        fill: float = 0,
    ) -> None:
        dtype, format = data_type(dtype), find_format(format)
        vars(self).update(
            dtype=dtype,
            format=format,
            shape=_per_axis(format, shape, "extent", 1),
            lower=_per_axis(format, {} if lower is None else lower, "lower padding", 0),
            upper=_per_axis(format, {} if upper is None else upper, "upper padding", 0),
            fill=dtype.scalar(fill),
        )
        for axis, extent in format.fixed:
            if self.extent(axis) != extent:
                raise InputError(
                    f"{format} has a meaning only for {axis.upper()} = {extent}, not {self.extent(axis)}; "
                    "change the shape or the format"
                )
        if format.image and (self.is_padded or dtype not in PIXELS):
            raise InputError(f"{self} is an image, which must be f16 or f32 and have no padding")

    @classmethod
    def parse(cls, text: str) -> Self:
        """The layout that a string such as "f32:bfyx:2x17x3x5:y=1,x=0+2" describes."""
        return cls(**vars(notation.read_fields(text)))

    def replace(self, **changes: Any) -> Self:
        """A copy with some constructor arguments changed. Padding follows its axis into a new format."""
        kept: dict[str, Any] = {"dtype": self.dtype, "format": self.format, "shape": self.shape}
        for side, amounts in (("lower", self.lower), ("upper", self.upper)):
            kept[side] = {axis: amount for axis, amount in zip(self.axes, amounts, strict=True) if amount}
        return type(self)(**{**kept, "fill": self.fill, **changes})

    def with_padding(
        self, lower: PerAxis | None = None, upper: PerAxis | None = None, fill: float | None = None
    ) -> Self:
        """A copy with exactly this padding; the fill value stays unless given."""
        return self.replace(lower=lower, upper=upper, fill=self.fill if fill is None else fill)

    def max_padding(self, other: "Layout | str") -> Self:
        """A copy that has, on each side of each axis, the larger of the two layouts' paddings."""
        other = as_layout(other)
        if other.axes != self.axes:
            raise InputError(f"{self} and {other} have different axes, so their paddings do not combine")
        lower, upper = map(max, self.lower, other.lower), map(max, self.upper, other.upper)
        return self.with_padding(tuple(lower), tuple(upper))

    @property
    def axes(self) -> str:
        """The letters of the axes in logical order, such as "bfyx"."""
        return self.format.axes

    def extent(self, axis: str) -> int:
        """The unpadded extent of an axis; 1 if the format lacks it."""
        place = self.axes.find(AXIS_ALIASES.get(axis, axis))
        return self.shape[place] if place >= 0 else 1

    def padding(self, axis: str) -> tuple[int, int]:
        """The lower and upper padding of an axis."""
        place = self.axes.find(AXIS_ALIASES.get(axis, axis))
        return (self.lower[place], self.upper[place]) if place >= 0 else (0, 0)

    @cached_property
    def is_padded(self) -> bool:
        """Whether any axis has padding."""
        return any(self.lower) or any(self.upper)

    @property
    def fill_bits(self) -> int:
        """The fill value as it lies in a slot."""
        return self.dtype.bits_of(self.fill)

    @cached_property
    def count(self) -> int:
        """The number of logical elements."""
        return math.prod(self.shape)

    @cached_property
    def padded_extents(self) -> dict[str, int]:
        """The extent of each axis with its padding."""
        return dict(
            zip(self.axes, map(sum, zip(self.shape, self.lower, self.upper, strict=True)), strict=True)
        )

    @cached_property
    def buffer_extents(self) -> dict[str, int]:
        """The extents after padding and rounding up. Merged axes share one entry, such as "yx"."""
        padded = self.padded_extents
        return {
            line: round_up(math.prod([padded[axis] for axis in line]), multiple)
            for line, multiple in self.format.multiples.items()
        }

    @cached_property
    def radices(self) -> tuple[int, ...]:
        """How many values each digit of the format takes."""
        extents = self.buffer_extents
        return tuple([modulus or extents[line] // divisor for line, divisor, modulus in self.format.digits])

    @cached_property
    def strides(self) -> tuple[int, ...]:
        """The step in elements of each digit of the format."""
        return tuple([math.prod(self.radices[place + 1 :]) for place in range(len(self.radices))])

    @cached_property
    def size_elements(self) -> int:
        """Data, padding and spare lanes together; bits for bin."""
        return math.prod(self.radices)

    @cached_property
    def size_bytes(self) -> int:
        """The size of the whole buffer in bytes."""
        return round_up(self.size_elements * self.dtype.size_bits, 8 * self.dtype.size_bytes) // 8

    @cached_property
    def size_slots(self) -> int:
        """`size_elements` and, for a packed type, the unused slots of the last word."""
        return self.size_bytes * 8 // self.dtype.size_bits

    @property
    def region_sizes(self) -> dict[Region, int]:
        """The number of slots in each region."""
        padded = math.prod(self.padded_extents.values())
        return {
            Region.DATA: self.count,
            Region.PADDING: padded - self.count,
            Region.LANE: self.size_slots - padded,
        }

    @property
    def image(self) -> ImageSize | None:
        """The size in pixels, for an image format."""
        if self.format.image is None:
            return None
        row_digits, channels = self.format.image
        height = math.prod(self.radices[:row_digits])
        return ImageSize(self.size_elements // height // channels, height, channels)

    def offset(self, **coordinate: int) -> int:
        """The offset in elements (bits for bin). Missing axes are 0; negative values reach into padding."""
        values = _per_axis(self.format, coordinate, "coordinate", None)
        for axis, value, extent, lower, upper in zip(
            self.axes, values, self.shape, self.lower, self.upper, strict=True
        ):
            if not -lower <= value < extent + upper:
                raise InputError(
                    f"{axis}={value} is outside {self}; {axis} runs from {-lower} to {extent + upper - 1}"
                )
        return self.offset_unchecked(values)

    def offsets(self) -> Array:
        """The offset of every element, as an int64 array of the logical shape."""
        require_memory(16 * self.count, f"listing the offsets of {self}")
        whole(self.size_elements, f"the size of {self}")
        return self.offset_unchecked(np.indices(self.shape, np.int64, sparse=True))

    def digit_values(self, coordinate: Sequence[_Number]) -> list[_Number]:
        """The value of each digit for a coordinate in logical order, which may lie anywhere."""
        padded = {a: c + lower for a, c, lower in zip(self.axes, coordinate, self.lower, strict=True)}
        positions = {}
        for line in self.format.lines:
            position = padded[line[0]]
            for axis in line[1:]:
                position = position * self.padded_extents[axis] + padded[axis]
            positions[line] = position
        if self.format.swizzle:
            positions["b"] = _swizzle(positions["b"], self.format.swizzle)
        return [
            positions[line] // divisor % modulus if modulus else positions[line] // divisor
            for line, divisor, modulus in self.format.digits
        ]

    def offset_unchecked(self, coordinate: Sequence[_Number]) -> _Number:
        """`offset` for numbers or arrays in logical order, without a range check."""
        terms = [
            value * step for value, step in zip(self.digit_values(coordinate), self.strides, strict=True)
        ]
        return sum(terms[1:], terms[0])

    def coordinates_at(self, offset: _Number) -> dict[str, _Number]:
        """The inverse of `offset_unchecked`, for offsets below `size_elements`."""
        positions = dict.fromkeys(self.format.lines, offset * 0)
        for digit, radix, stride in zip(self.format.digits, self.radices, self.strides, strict=True):
            positions[digit.axes] = positions[digit.axes] + offset // stride % radix * digit.divisor
        if self.format.swizzle:
            positions["b"] = _swizzle(positions["b"], SWIZZLE_SPAN // self.format.swizzle)
        padded = {}
        for line, position in positions.items():
            for axis in reversed(line[1:]):
                padded[axis] = position % self.padded_extents[axis]
                position = position // self.padded_extents[axis]
            padded[line[0]] = position
        return {axis: padded[axis] - lower for axis, lower in zip(self.axes, self.lower, strict=True)}

    def locate(self, offset: int) -> Location:
        """The region and the coordinate at an offset."""
        offset = offset if type(offset) is int else whole(offset, "the offset")
        if not 0 <= offset < self.size_elements:
            return Location(Region.LANE if 0 <= offset < self.size_slots else Region.OUTSIDE, None)
        coordinate = self.coordinates_at(offset)
        is_data, is_lane = self._classify(coordinate)
        return Location(Region.DATA if is_data else Region.LANE if is_lane else Region.PADDING, coordinate)

    def masks(self) -> dict[Region, Array]:
        """For data, padding and spare lanes, a boolean array over all `size_slots` slots."""
        require_memory(8 * (2 * len(self.axes) + 3) * self.size_slots, f"masking the regions of {self}")
        return self.regions_at(np.arange(self.size_slots))

    def regions_at(self, offsets: Array) -> dict[Region, Array]:
        """Like `masks`, for some offsets only. One that lies outside the buffer is in no region."""
        has_coordinate = (offsets >= 0) & (offsets < self.size_elements)
        is_data, is_lane = self._classify(self.coordinates_at(np.where(has_coordinate, offsets, 0)))
        is_unused_bit = (offsets >= self.size_elements) & (offsets < self.size_slots)
        data, lane = has_coordinate & is_data, (has_coordinate & is_lane) | is_unused_bit
        return {Region.DATA: data, Region.PADDING: has_coordinate & ~(data | lane), Region.LANE: lane}

    def _classify(self, coordinate: Mapping[str, Any]) -> tuple[Any, Any]:
        is_data, is_lane = True, False
        for value, extent, upper in zip(coordinate.values(), self.shape, self.upper, strict=True):
            is_data = is_data & (value >= 0) & (value < extent)
            is_lane = is_lane | (value >= extent + upper)
        return is_data, is_lane

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        # The fill is text, so that NaN equals itself and -0.0 differs from 0.0.
        return self.dtype.name, self.format.name, self.shape, self.lower, self.upper, repr(self.fill)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Layout):
            return NotImplemented
        return self._key == other._key and (self.format is other.format or self.format == other.format)

    def __lt__(self, other: "Layout") -> bool:
        if not isinstance(other, Layout):
            return NotImplemented
        return (self._key, self.format.storage_order) < (other._key, other.format.storage_order)

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        items = [
            f"{axis}={lower}" if lower == upper else f"{axis}={lower}+{upper}"
            for axis, lower, upper in zip(self.axes, self.lower, self.upper, strict=True)
            if lower or upper
        ]
        if (fill := repr(self.fill).removesuffix(".0")) != "0":
            items.append(f"fill={fill}")
        text = f"{self.dtype}:{self.format}:{notation.write_shape(self.shape)}"
        return f"{text}:{','.join(items)}" if items else text

    def __repr__(self) -> str:
        return f"Layout.parse({str(self)!r})"

    def _repr_html_(self) -> str:
        """The picture that Jupyter shows."""
        # The map is built on this class, so it is looked up by its public name when a notebook asks for it.
        return str(pkgutil.resolve_name("clref:BufferMap")(self, slots=1024)._repr_html_())


def as_layout(spec: Layout | str) -> Layout:
    return spec if isinstance(spec, Layout) else Layout.parse(spec)


def _swizzle(position: _Number, step: int) -> _Number:
    inner = position % SWIZZLE_SPAN
    swizzled: _Number = position - inner + SWIZZLE_SPAN // step * (inner % step) + inner // step
    return swizzled


def _per_axis(format: Format, given: Any, what: str, least: int | None) -> tuple[int, ...]:
    """One number per axis, from a mapping or a sequence in logical order. A missing one is `least`, or 0."""
    axes, default = format.axes, least or 0
    if isinstance(given, Mapping):
        named = {AXIS_ALIASES.get(axis, axis): value for axis, value in given.items()}
        if len(named) < len(given):
            raise InputError(f"{quote(given)} names an axis twice: o is b, and i is f")
        if extra := named.keys() - set(axes):
            axis = quote(extra.pop())
            raise InputError(f"{format} has no axis {axis} for this {what}; it has {', '.join(axes)}")
        values = [named.get(axis, default) for axis in axes]
    elif isinstance(given, tuple | list) or (isinstance(given, np.ndarray) and given.ndim == 1):
        if not (format.least_rank or len(axes)) <= len(given) <= len(axes):
            raise InputError(
                f"{format} takes one {what} for each of {', '.join(axes)}, "
                f"but {quote(given)} has {len(given)}"
            )
        values = [*given, *[default] * (len(axes) - len(given))]
    else:
        raise InputError(f"{quote(given)} is no {what} list; give a tuple in the order {axes}, or a dict")
    return tuple([whole(value, f"the {what} of {a}", least) for a, value in zip(axes, values, strict=True)])
