"""A memory format as a row of data: digits of axes, alignment and swizzle."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

from clref.layouts.errors import InputError, quote

AXIS_ORDER = "gbfklpqrtvuwzyx"
"""Every axis, in logical order. p, q, r and t serve only tensors of more than eight axes."""
AXIS_ALIASES = {"o": "b", "i": "f"}
MAX_RANK = 12
MAX_DIGITS = 24
SWIZZLE_SPAN = 32

_MERGED = {"s": "yx", "n": "fyx"}
_DIGIT = re.compile(r"([a-z]{1,12})(?:/([0-9]{1,9}))?(?:%([0-9]{1,9}))?")


class Digit(NamedTuple):
    """One digit of an offset: (position // divisor) % modulus.

    The position is the padded coordinate of `axes`; several letters merge those axes in C order.
    The leading digit of an axis has no modulus.
    """

    axes: str
    divisor: int = 1
    modulus: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _DIGIT.fullmatch(text)
        if not match:
            raise InputError(f"{quote(text)} is not a digit; write it like y, f/16, f%16 or f/4%8")
        letters, divisor, modulus = match.groups()
        axes = "".join(AXIS_ALIASES.get(axis, axis) for axis in _MERGED.get(letters, letters))
        return cls(axes, int(divisor or 1), int(modulus) if modulus else None)

    def __str__(self) -> str:
        divided = f"{self.axes}/{self.divisor}" if self.divisor != 1 else self.axes
        return f"{divided}%{self.modulus}" if self.modulus is not None else divided


class Image(NamedTuple):
    """How an image format folds offsets into pixels: its leading digits number the rows."""

    row_digits: int
    channels: int


@dataclass(frozen=True)
class Format:
    """Where the elements of a tensor lie: the offset is the mixed-radix number that `digits` form."""

    name: str
    axes: str
    """The logical axes, in logical order."""
    digits: tuple[Digit, ...]
    """From outermost to innermost."""
    kind: Literal["data", "weights"] = "data"
    align: tuple[tuple[str, int], ...] = ()
    """Extents that are rounded up without being blocked."""
    swizzle: int = 0
    """K interleaves each run of 32 values of b, so that it is stored as 0, K, 2K, ..., 1, K + 1, ..."""
    fixed: tuple[tuple[str, int], ...] = ()
    """Extents for which only one value has a meaning."""
    image: Image | None = None
    least_rank: int | None = None
    """A shape may stop after this many axes; the others are then 1."""

    @classmethod
    def from_digits(
        cls,
        name: str,
        digits: str,
        kind: Literal["data", "weights"] = "data",
        *,
        align: Mapping[str, int] | None = None,
        swizzle: int = 0,
        fixed: Mapping[str, int] | None = None,
        image: Image | None = None,
        least_rank: int | None = None,
    ) -> Self:
        """A format from its storage order, such as "b f/16 y x f%16"."""
        parsed = tuple(Digit.parse(word) for word in digits.split())
        used = {axis for digit in parsed for axis in digit.axes}
        axes = "".join(axis for axis in AXIS_ORDER if axis in used)
        aligned, pinned = (tuple(sorted((given or {}).items())) for given in (align, fixed))
        return cls(name, axes, parsed, kind, aligned, swizzle, pinned, image, least_rank)

    def __post_init__(self) -> None:
        if problem := self._find_problem():
            raise InputError(f"format {quote(self.name)} ({quote(self.storage_order)}): {problem}")

    def _find_problem(self) -> str | None:
        if not 1 <= len(self.axes) <= MAX_RANK or len(self.digits) > MAX_DIGITS:
            return f"a format has 1 to {MAX_RANK} axes and at most {MAX_DIGITS} digits"
        if "".join(self.lines) != self.axes:
            return f"axes come from {AXIS_ORDER}, and each is used alone or merged with its neighbours"
        for line, places in self.lines.items():
            span: int | None = 1
            for digit in (self.digits[place] for place in reversed(places)):
                if digit.divisor != span or digit.modulus == 0:
                    return f"the digits of {line} overlap or leave a gap; pair {line}/N with {line}%N"
                span = digit.divisor * digit.modulus if digit.modulus else None
            if span is not None:
                return f"{line} lacks its leading digit; add {line}/{span}"
        if any(line not in self.lines or multiple < 1 for line, multiple in self.align):
            return "alignment takes an axis of the format and a multiple of 1 or more"
        if self.swizzle and ("b" not in self.lines or self.swizzle not in (2, 4, 8, 16)):
            return "a swizzle is 2, 4, 8 or 16 and needs the axis b"
        if self.image and self.image.channels not in (1, self.digits[-1].modulus):
            return "an image has one channel, or as many as the innermost block has positions"
        most_row_digits = (
            len(self.digits) if self.image and self.image.channels == 1 else len(self.digits) - 1
        )
        if self.image and not 0 <= self.image.row_digits <= most_row_digits:
            return "an image's rows are numbered by some of its leading digits"
        if self.least_rank == 0 or any(axis not in self.axes or extent < 1 for axis, extent in self.fixed):
            return "a least rank is 1 or more, as is a fixed extent, which takes an axis of the format"
        return None

    @cached_property
    def lines(self) -> dict[str, tuple[int, ...]]:
        """For each axis or merged run of axes, in logical order: where its digits are, leading one first."""
        names = sorted({digit.axes for digit in self.digits}, key=lambda line: AXIS_ORDER.find(line[0]))
        ranked = sorted(enumerate(self.digits), key=lambda entry: (-entry[1].divisor, entry[1].modulus or 0))
        return {line: tuple(place for place, digit in ranked if digit.axes == line) for line in names}

    @cached_property
    def multiples(self) -> dict[str, int]:
        """What each of `lines` is rounded up to a multiple of."""
        return {
            line: math.lcm(
                self.digits[places[0]].divisor,
                dict(self.align).get(line, 1),
                SWIZZLE_SPAN if self.swizzle and line == "b" else 1,
            )
            for line, places in self.lines.items()
        }

    @property
    def storage_order(self) -> str:
        return " ".join(map(str, self.digits))

    @cached_property
    def is_plain(self) -> bool:
        """Whether one stride per axis describes the format."""
        return len(self.digits) == len(self.axes) == len(self.lines) and not self.swizzle

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Format {self.name}: {self.storage_order}>"
