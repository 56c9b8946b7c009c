"""Whole numbers: rounding to blocks, and reading them from callers."""

from typing import Any

import numpy as np

from clref.layouts.errors import InputError, quote


def ceil_div(value: int, block: int) -> int:
    return -(-value // block)


def round_up(value: int, block: int) -> int:
    return ceil_div(value, block) * block


def power_of_two(least: int) -> int:
    """The smallest one that is `least` or more."""
    return 1 << (least - 1).bit_length()


def whole(value: Any, what: str, least: int | None = None) -> int:
    """`value` as an int. Floats and booleans are refused, since they are nearly always a slip."""
    if type(value) is not int and not isinstance(value, np.integer):
        raise InputError(f"{what} is {quote(value)}; it must be a whole number")
    number = int(value)
    if number.bit_length() > 63:
        raise InputError(f"{what} is {quote(number)}; it must fit in 63 bits")
    if least is not None and number < least:
        raise InputError(f"{what} is {number}; it must be {least} or more")
    return number
