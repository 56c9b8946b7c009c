"""The answers of clDNN 2019 R3's host API, faults included.

Nothing here says where data really lies; `Layout` does. Like upstream, this takes raw numbers and
checks no shape.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from clref.layouts.catalog import CLDNN_FORMATS
from clref.layouts.dtypes import CLDNN_TYPES, F32, DataType, Encoding, data_type
from clref.layouts.errors import InputError, quote
from clref.layouts.format import Digit, Format
from clref.layouts.format_lookup import find_format
from clref.layouts.integers import ceil_div, round_up
from clref.layouts.layout import Layout

SLOTS = "bfxyzwlk"
_RANGE_CHECKED = "bfxyzw"
_FLAGS = {Encoding.FLOAT: 0x80, Encoding.UNSIGNED: 0x40, Encoding.SIGN: 0x20, Encoding.SIGNED: 0}


class _Rounding(NamedTuple):
    """Round some extents and, by upstream's mistake, some coordinates."""

    extents: Mapping[str, int] = {}
    coordinates: Mapping[str, int] = {}
    if_unaligned: Mapping[str, int] = {}
    """Applies only when none of these extents is a multiple of its number."""


class _Row(NamedTuple):
    pitch_order: str
    size: _Rounding = _Rounding()
    offset: str | tuple[_Rounding, ...] | None = None
    """Digits; or the pitches, after the first rounding that applies; None for the format's own digits."""
    aligned_pitches: bool = False


def _row(order: str, offset: str | tuple[_Rounding, ...] | None = None, **size: int) -> _Row:
    return _Row(order, _Rounding(size), offset)


_PITCHES = ()
_B8_F32, _B32_F32 = {"b": 8, "f": 32}, {"b": 32, "f": 32}
_RULE_A = (_Rounding({"f": 32}, _B8_F32, _B8_F32),)
_RULE_B = (_Rounding({"f": 32}, _B32_F32, _B32_F32), _Rounding({"f": 4, "y": 8}))
_RULE_C = (_Rounding({"f": 32}, _B32_F32, {"b": 32}), _Rounding({"f": 32}, _B32_F32, {"y": 32}))
_RULE_D = (_Rounding({"y": 4, "x": 8}),)

_ROWS = {
    "yxfb": _row("yxfb"),
    "byxf": _row("byxf"),
    "bfyx": _row("bfyx"),
    "fyxb": _row("fyxb"),
    "b_fs_yx_fsv16": _row("bfyx", f=16),
    "bs_xs_xsv8_bsv8": _row("bx", "b/8 x b%8", b=8, x=8),
    "bs_xs_xsv8_bsv16": _row("bx", "b/16 x b%16", b=16, x=8),
    "bs_x_bsv16": _row("bx", "b/16 x b%16", b=16),
    "bf8_xy16": _row("bfyx", f=8, yx=16),
    "b_fs_yx_32fp": _row("bfyx", _PITCHES, f=32),
    "winograd_2x3_s1_data": _row("bxyf"),
    "byxf_af32": _Row("byxf", _Rounding({"f": 32}), aligned_pitches=True),
    "byx8_f4": _Row("byxf", _Rounding({"f": 4, "x": 8}), aligned_pitches=True),
    "fs_bs_yx_bsv4_fsv32": _row("fbyx", b=4, f=32),
    "b_fs_yx_fsv4": _row("bfyx", f=4),
    "bfzyx": _row("bfzyx"),
    "bfwzyx": _row("bfwzyx"),
    "fs_b_yx_fsv32": _row("fbyx", f=32),
    "b_fs_zyx_fsv16": _row("bfzyx", f=16),
    "os_is_yx_isv16_osv16": _row("bfyx", b=16, f=16),
    "oiyx_o16": _row("bfyx", b=16),
    "os_iyx_osv16": _row("bfyx", b=16),
    "os_iyx_osv32": _row("bfyx", b=32),
    "os_iyx_osv64": _row("bfyx", b=64),
    "image_2d_weights_c4_fyx_b": _row("bfyx", _PITCHES),
    "image_2d_weights_c1_b_fyx": _row("bfyx", _PITCHES),
    "winograd_2x3_s1_weights": _row("bfyx", _PITCHES),
    "winograd_2x3_s1_fused_weights": _row("xyfb", _PITCHES),
    "winograd_6x3_s1_fused_weights": _row("xyfb", _PITCHES),
    "image_2d_weights_winograd_6x3_s1_fbxyb": _row("xyfb", _PITCHES),
    "image_2d_weights_winograd_6x3_s1_xfbyb": _row("xyfb", _PITCHES),
    "os_is_yx_isa8_osv8_isv4": _Row("bfyx", _Rounding(_B8_F32, if_unaligned=_B8_F32), _RULE_A),
    "os_is_yx_isa8_osv8_isv4_swizzled_by_4": _Row(
        "bfyx", _Rounding(_B32_F32, if_unaligned=_B32_F32), _RULE_B
    ),
    "is_o_yx_isv32": _row("byxf", "b y x f/32 f%32", f=32),
    "is_o32_yx_isv32_swizzled_by_4": _row("byxf", _RULE_C, b=32, f=32),
    "os_is_y_x8_osv8_isv4": _row("byxf", _RULE_D, b=8, f=4, x=8),
    "os_is_y_x8_osv8_isv4_swizzled_by_4": _row("byxf", _PITCHES, b=8, f=4, x=8),
    "os_is_yx_osv16_isv4": _row("bfxy", "b/16 f/4 x y b%16 f%4", b=16, f=4),
    "bf_lyx_yx": _row("bfklyx"),
    "os_is_yx_osv32_isv32p": _row("bfxy", _PITCHES, b=32, f=32),
    "os_is_zyx_isv16_osv16": _row("bfzyx", "b/16 f/16 z y x b%16 f%16", b=16, f=16),
    "is_os_zyx_isv16_osv16": _row("fbzyx", "f/16 b/16 z y x b%16 f%16", b=16, f=16),
    "lstm_weights_dio": _row("bfxy"),
}


def has_host_api(format: Format) -> bool:
    """Whether the format is one of the 43 that the host API of 2019 R3 knows."""
    return format.name in _ROWS


def type_code(dtype: DataType | str) -> int:
    """The value of clDNN's `data_types` enumeration: the size in bytes, and a flag."""
    dtype = data_type(dtype)
    if dtype not in CLDNN_TYPES:
        names = ", ".join(map(str, CLDNN_TYPES))
        raise InputError(f"the host API of clDNN 2019 R3 has no type {dtype}; it has {names}")
    return dtype.size_bytes | _FLAGS[dtype.encoding]


def format_code(format: Format | str) -> int:
    """The value of clDNN's `format` enumeration. That of "any", which is no layout, is -1."""
    if format == "any":
        return -1
    format = find_format(format)
    if not has_host_api(format):
        raise InputError(f"the host API of clDNN 2019 R3 has no format {format}; see `clref formats`")
    return [each.name for each in CLDNN_FORMATS].index(format.name)


def fuse(dtype: DataType | str, format: Format | str) -> int:
    """clDNN's single key for a type and a format, a 64-bit size_t.

    The -1 of "any" is extended over the type's code, so that every type has the same key with it.
    """
    return (type_code(dtype) << 16 | format_code(format)) % 2**64


class HostLayout:
    """A layout that answers as `cldnn::layout` does, faults included. Sizes and paddings go by axis."""

    def __init__(
        self,
        dtype: DataType | str,
        format: Format | str,
        shape: Mapping[str, int],
        lower: Mapping[str, int] | None = None,
        upper: Mapping[str, int] | None = None,
        fill: float = 0,
    ) -> None:
        self.dtype = data_type(dtype)
        self._codes = type_code(dtype), format_code(find_format(format))
        self.format = CLDNN_FORMATS[self._codes[1]]
        self.fill = F32.scalar(fill)
        """A float, whatever the type."""
        self.shape = _slots(shape, 1)
        self.lower = {axis: abs(amount) for axis, amount in _slots(lower or {}, 0).items()}
        self.upper = {axis: abs(amount) for axis, amount in _slots(upper or {}, 0).items()}
        self._row = _ROWS[self.format.name]

    @classmethod
    def of(cls, layout: Layout) -> Self:
        """The host layout with the same type, format, shape and padding as a `Layout`."""
        shape, lower, upper = (
            dict(zip(layout.axes, numbers, strict=True))
            for numbers in (layout.shape, layout.lower, layout.upper)
        )
        return cls(layout.dtype, layout.format, shape, lower, upper, layout.fill)

    def __eq__(self, other: object) -> bool:
        """Fill values compare as floats do, so a layout that is filled with NaN does not equal itself."""
        if not isinstance(other, HostLayout):
            return NotImplemented
        return self._key == other._key and self.fill == other.fill

    def __lt__(self, other: "HostLayout") -> bool:
        """No strict order: a larger size does not decide, so two layouts can each be less than the other."""
        if not isinstance(other, HostLayout):
            return NotImplemented
        (codes, size, padding), (other_codes, other_size, other_padding) = self._key, other._key
        if codes != other_codes:
            return codes < other_codes
        if size < other_size:
            return True
        return self.fill < other.fill if self.fill != other.fill else padding < other_padding

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[tuple[int, ...], ...]:
        """The codes, the size, and the lower and then the upper padding, with the slots in their order."""
        return self._codes, tuple(self.shape.values()), (*self.lower.values(), *self.upper.values())

    @property
    def count(self) -> int:
        """The number of elements, without padding."""
        return math.prod(self.shape.values())

    @property
    def buffer_size(self) -> dict[str, int]:
        """The padded extents, not rounded to blocks."""
        return {axis: self.shape[axis] + self.lower[axis] + self.upper[axis] for axis in SLOTS}

    @property
    def linear_size(self) -> int:
        """The size of the buffer in elements or, for bin, in words."""
        extents = self.buffer_size
        if _applies(self._row.size, extents):
            extents = _rounded(extents, self._row.size.extents)
        size = math.prod(extents.values())
        return ceil_div(size * self.dtype.size_bits, 8 * self.dtype.size_bytes)

    @property
    def bytes_count(self) -> int:
        """The size of the buffer in bytes."""
        return self.linear_size * self.dtype.size_bytes

    @property
    def pitches(self) -> dict[str, int]:
        """Dense strides that ignore blocks and wrap at 32 bits."""
        extents = _rounded(self.buffer_size, dict(self.format.align) if self._row.aligned_pitches else {})
        pitches, step = dict.fromkeys(SLOTS, 1), 1
        for axis in reversed(self._row.pitch_order):
            pitches[axis] = (step + 2**31) % 2**32 - 2**31
            step *= extents[axis]
        return pitches

    def linear_offset(self, **coordinate: int) -> int:
        """The offset that the host API gives for a coordinate."""
        values = _slots(coordinate, 0)
        for axis in _RANGE_CHECKED:
            first, end = -self.lower[axis], self.shape[axis] + self.upper[axis]
            if not first <= values[axis] < end:
                raise InputError(
                    f"{axis}={values[axis]} is out of range; {axis} runs from {first} to {end - 1}"
                )
        return int(self.linear_offset_unchecked(values))

    def linear_offset_unchecked(self, coordinate: Mapping[str, Any]) -> Any:
        """`linear_offset` for numbers or arrays, without the range check."""
        positions = {axis: coordinate.get(axis, 0) + self.lower[axis] for axis in SLOTS}
        extents, rule = self.buffer_size, self._row.offset
        if isinstance(rule, tuple):
            rounding = next((each for each in rule if _applies(each, extents)), _Rounding())
            extents = _rounded(extents, rounding.extents)
            positions = _rounded(positions, rounding.coordinates)
            digits = tuple(map(Digit, self._row.pitch_order))
        else:
            digits = tuple(map(Digit.parse, rule.split())) if rule else self.format.digits
            extents = _rounded(extents, dict(self.format.align))
        offset = 0
        for line, divisor, modulus in digits:
            position, extent = 0, 1
            for axis in line:
                position, extent = position * extents[axis] + positions[axis], extent * extents[axis]
            value = position // divisor % modulus if modulus else position // divisor
            offset = offset * (modulus or ceil_div(extent, divisor)) + value
        return offset


def _slots(given: Mapping[str, int], default: int) -> dict[str, int]:
    if not isinstance(given, Mapping):
        raise InputError(f"{quote(given)} does not name its axes; give a dict such as {{'b': 2, 'x': 5}}")
    if extra := given.keys() - set(SLOTS):
        raise InputError(f"a clDNN tensor has no slot {quote(extra.pop())}; its slots are {', '.join(SLOTS)}")
    return {axis: given.get(axis, default) for axis in SLOTS}


def _applies(rounding: _Rounding, extents: Mapping[str, int]) -> bool:
    return all(extents[axis] % multiple for axis, multiple in rounding.if_unaligned.items())


def _rounded(numbers: Mapping[str, Any], multiples: Mapping[str, int]) -> dict[str, Any]:
    """`numbers` with some rounded up. A merged run such as "yx" is replaced by its rounded product."""
    result = dict(numbers)
    for line, multiple in multiples.items():
        result[line] = round_up(math.prod([result.pop(axis) for axis in line]), multiple)
    return result
