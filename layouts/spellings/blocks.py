"""What every naming scheme shares: outer axes and inner blocks, listed from outermost to innermost."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from clref.layouts.errors import InputError
from clref.layouts.format import AXIS_ORDER, MAX_DIGITS, Digit, Format

Kind = Literal["data", "weights"]


class Part(NamedTuple):
    """An axis or its slice number if `block` is None, else an inner block of that many positions."""

    line: str
    block: int | None = None


def positional_axes(rank: int) -> str:
    """Our names for axes that are known only by position: b, f, then spatial ones that end in x."""
    return "bf"[:rank] + (AXIS_ORDER[2 - rank :] if rank > 2 else "")


def to_digits(parts: Sequence[Part]) -> str:
    """The storage order. Of two blocks on one axis, the later is the less significant."""
    if len(parts) > MAX_DIGITS:
        raise InputError(f"it has {len(parts)} axes and blocks, and a format holds at most {MAX_DIGITS}")
    words = []
    for place, (line, block) in enumerate(parts):
        if block == 0:
            raise InputError("a block size is zero, and must be 1 or more")
        inside = parts if block is None else parts[place + 1 :]
        divisor = math.prod(part.block for part in inside if part.line == line and part.block)
        if block != 1:
            words.append(str(Digit(line, divisor, block)))
    return " ".join(words)


def to_parts(format: Format) -> list[Part] | None:
    """The inverse of `to_digits`; None if a block lies outside a more significant one."""
    parts = [Part(digit.axes, digit.modulus) for digit in format.digits]
    return parts if to_digits(parts) == format.storage_order else None
