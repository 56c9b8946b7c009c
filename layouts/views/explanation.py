"""A layout's offset arithmetic, in numbers and in words. Nothing here grows with the tensor."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from clref.layouts.cldnn.departures import departures
from clref.layouts.dtypes import DataType
from clref.layouts.errors import InputError
from clref.layouts.format import Digit
from clref.layouts.index_expression import index_expression
from clref.layouts.layout import Layout, Location, Region, as_layout
from clref.layouts.notation import find_tensors, write_coordinate
from clref.layouts.spellings.openvino_formats import caveats
from clref.layouts.spellings.translation import describe_digits
from clref.layouts.tables import columns

REGION_NAMES = {
    Region.DATA: "data",
    Region.PADDING: "padding",
    Region.LANE: "spare lane",
    Region.OUTSIDE: "outside the buffer",
}


class Term(NamedTuple):
    """One digit's share of an offset."""

    digit: str
    working: str
    value: int
    stride: int


@dataclass(frozen=True)
class Slot:
    """What lies at one offset, and the terms that add up to it."""

    layout: Layout
    offset: int
    byte_within: int = 0
    """Which byte of the element was asked for."""

    @property
    def location(self) -> Location:
        return self.layout.locate(self.offset)

    @property
    def byte(self) -> int:
        return self.offset * self.layout.dtype.size_bits // 8

    @property
    def terms(self) -> list[Term]:
        layout, coordinate = self.layout, self.location.coordinate
        if coordinate is None:
            return []
        values = layout.digit_values(list(coordinate.values()))
        return [
            Term(str(digit), _working(layout, digit, coordinate), value, stride)
            for digit, value, stride in zip(layout.format.digits, values, layout.strides, strict=True)
        ]

    def to_dict(self) -> dict[str, Any]:
        region, coordinate = self.location
        return {
            **{"layout": str(self.layout), "offset": self.offset, "byte": self.byte},
            **{"region": str(region), "coordinate": coordinate},
            "terms": [term._asdict() for term in self.terms],
        }

    def __str__(self) -> str:
        layout = self.layout
        lines = [f"offset {self.offset} ({self._position()}) is {describe(self.location)}"]
        if self.location.region is Region.OUTSIDE:
            lines.append(f"offsets run from 0 to {layout.size_slots - 1}, bytes to {layout.size_bytes - 1}")
        if self.terms:
            rows = [(*term, term.value * term.stride) for term in self.terms]
            total = ("offset", "", "", "", self.offset)
            lines += ["", *columns([("digit", "working", "value", "stride", "term"), *rows, total], left=2)]
        return "\n".join(lines)

    def _position(self) -> str:
        parts = [f"byte {self.byte}"]
        if self.byte_within:
            parts = [f"byte {self.byte + self.byte_within}, in the element that starts at byte {self.byte}"]
        if (dtype := self.layout.dtype).is_packed:
            word, bit = divmod(self.offset * dtype.size_bits, 8 * dtype.size_bytes)
            last = bit + dtype.size_bits - 1
            parts.append(f"bit {bit} of word {word}" if last == bit else f"bits {bit} to {last}")
        if (image := self.layout.image) and self.terms:
            pixel, channel = divmod(self.offset, image.channels)
            parts.append(f"pixel column {pixel % image.width}, row {pixel // image.width}, channel {channel}")
        return ", ".join(parts)


@dataclass(frozen=True)
class Explanation:
    """A layout's strides, sizes, index formula and pitfalls. Print it, or ask it about one place."""

    layout: Layout

    def at(self, **coordinate: int) -> Slot:
        return Slot(self.layout, self.layout.offset(**coordinate))

    def at_offset(self, offset: int) -> Slot:
        return Slot(self.layout, offset)

    def at_byte(self, byte: int) -> Slot:
        """For a packed type, the element in the lowest bits of that byte."""
        offset, bits = divmod(8 * byte, self.layout.dtype.size_bits)
        return Slot(self.layout, offset, bits // 8)

    @property
    def sizes(self) -> dict[Region, int]:
        """The number of slots in each region."""
        return self.layout.region_sizes

    @property
    def opencl(self) -> str:
        kind = index_type(self.layout)
        parameters = ", ".join(f"{kind} {axis}" for axis in self.layout.axes)
        return f"{kind} get_index({parameters}) {{\n    return {index_expression(self.layout)};\n}}"

    @property
    def python(self) -> str:
        parameters = ", ".join(self.layout.axes)
        return f"def get_index({parameters}):\n    return {index_expression(self.layout, divide='//')}"

    @property
    def warnings(self) -> list[str]:
        layout = self.layout
        found = [departure.message for departure in departures(layout)]
        found += caveats(layout.format, layout.padded_extents)
        last = layout.size_elements - 1
        if last >= 2**31:
            types = "both int and uint" if last >= 2**32 else "int, though not uint"
            found.append(f"offsets reach {last}, so a 32-bit index overflows {types}; use long")
        elif layout.size_bytes > 2**31:
            found.append(
                f"offsets fit in 32 bits, but byte offsets reach {layout.size_bytes - 1} and overflow int"
            )
        if last >= 2**63:
            found.append("even a 64-bit index overflows; no device can hold this buffer")
        return found

    def to_dict(self) -> dict[str, Any]:
        layout = self.layout
        return {
            **{"layout": str(layout), "dtype": layout.dtype.name, "format": layout.format.name},
            **{"axes": layout.axes, "shape": layout.shape, "lower": layout.lower, "upper": layout.upper},
            "storage_order": describe_digits(layout.format),
            "strides": dict(zip(map(str, layout.format.digits), layout.strides, strict=True)),
            **{"size_elements": layout.size_elements, "size_bytes": layout.size_bytes},
            "regions": {str(region): slots for region, slots in self.sizes.items()},
            **{"first_offset": layout.offset(), "opencl": self.opencl, "python": self.python},
            "warnings": self.warnings,
        }

    def __str__(self) -> str:
        layout = self.layout
        unit = "bits" if layout.dtype.size_bits == 1 else "elements"
        plurals = REGION_NAMES | {Region.LANE: "spare lanes"}
        facts = [
            ("layout", layout),
            ("storage order", f"{describe_digits(layout.format)}, outermost first"),
            ("size", f"{layout.size_slots} {unit}, {layout.size_bytes} bytes"),
            *(
                (f"  {plurals[region]}", f"{n} ({n / layout.size_slots:.1%})")
                for region, n in self.sizes.items()
            ),
            ("first element", f"offset {layout.offset()}"),
        ]
        if image := layout.image:
            facts.append(("image", f"{image.width} wide, {image.height} high, {image.channels} channel(s)"))
        axes = [
            (line, "*".join(str(layout.extent(axis)) for axis in line), _padding(layout, line), extent)
            for line, extent in layout.buffer_extents.items()
        ]
        digits = zip(layout.format.digits, layout.radices, layout.strides, strict=True)
        sections = [
            columns(facts, left=2),
            columns([("axis", "extent", "padding", "in buffer"), *axes]),
            columns([("digit", "values", f"stride in {unit}"), *digits]),
            [f"// OpenCL C{_within_word(layout.dtype)}", self.opencl],
            ["# Python", self.python],
            [f"warning: {warning}" for warning in self.warnings],
        ]
        return "\n\n".join("\n".join(section) for section in sections if section)


def explain(layout: Layout | str) -> Explanation:
    """Work out the sizes, strides and index formula of a layout, as `clref explain` does.

    >>> explain("f16:b_fs_yx_fsv16:2x17x3x5").at_byte(1667).location
    Location(region=<Region.LANE: 'lane'>, coordinate={'b': 1, 'f': 17, 'y': 1, 'x': 2})
    """
    return Explanation(as_layout(layout))


class Explanations(NamedTuple):
    """For each tensor of a log line, its explanation or why there is none."""

    tensors: dict[str, Explanation | InputError]

    @property
    def has_problem(self) -> bool:
        return any(isinstance(each, InputError) for each in self.tensors.values())

    def to_dict(self) -> dict[str, Any]:
        return {
            "tensors": {
                name: each.to_dict() if isinstance(each, Explanation) else {"error": str(each)}
                for name, each in self.tensors.items()
            }
        }

    def __str__(self) -> str:
        return "\n\n".join(f"== {name} ==\n{each}" for name, each in self.tensors.items())


def explain_each(text: str) -> Explanations:
    tensors: dict[str, Explanation | InputError] = {}
    for name, read in find_tensors(text).items():
        try:
            tensors[name] = explain(Layout(**vars(read())))
        except InputError as error:
            tensors[name] = error
    return Explanations(tensors)


def index_type(layout: Layout) -> str:
    """The C type that holds every offset. It is signed, so that coordinates can reach into padding."""
    return "int" if layout.size_elements <= 2**31 else "long"


def describe(location: Location) -> str:
    """A location in words that can follow "is"."""
    region, coordinate = location
    name = "a spare lane" if region is Region.LANE else REGION_NAMES[region]
    return f"{name} at {write_coordinate(coordinate)}" if coordinate else name


def _within_word(dtype: DataType) -> str:
    if not dtype.is_packed:
        return ""
    count = 8 * dtype.size_bytes // dtype.size_bits
    if dtype.size_bits == 1:
        return f"; the result is bit result % {count} of the {dtype.c_name} result / {count}"
    shift = f"result % {count} * {dtype.size_bits}"
    return (
        f"; the element is the {dtype.size_bits} bits from bit {shift} of the {dtype.c_name} result / {count}"
    )


def _padding(layout: Layout, line: str) -> str:
    return ", ".join("{}+{}".format(*layout.padding(axis)) for axis in line)


def _working(layout: Layout, digit: Digit, coordinate: Mapping[str, int]) -> str:
    """The digit with the numbers put in."""
    text = ""
    for axis in digit.axes:
        lower = layout.padding(axis)[0]
        padded = f"({coordinate[axis]} + {lower})" if lower else str(coordinate[axis])
        text = f"({text}*{layout.padded_extents[axis]} + {padded})" if text else padded
    if layout.format.swizzle and digit.axes == "b":
        text = f"swizzle({text})"
    return text + str(digit).removeprefix(digit.axes)
