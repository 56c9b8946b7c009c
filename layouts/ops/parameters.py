"""Checked forms of the parameters that ops share."""

import numbers
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.integers import whole

_Name = TypeVar("_Name", bound=str)
_LISTS = (tuple, list, np.ndarray)


def one_of(value: _Name, what: str, choices: Sequence[str]) -> _Name:
    if not isinstance(value, str) or value not in choices:
        raise unknown(what, value, choices)
    return value


def real(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{what} is {quote(value)}; it must be a number")
    return float(whole(value, what) if isinstance(value, int) else value)


def wholes(value: Any, what: str, least: int | None = None) -> tuple[int, ...]:
    if not isinstance(value, _LISTS):
        raise InputError(f"{what} is {quote(value)}; it must be a list of whole numbers")
    return tuple(whole(item, f"an entry of {what}", least) for item in value)


def pair(value: Any, what: str, least: int | None = None) -> tuple[int, int]:
    """A (y, x) pair; one number stands for both."""
    numbers = wholes(value, what, least) if isinstance(value, _LISTS) else (whole(value, what, least),) * 2
    if len(numbers) != 2:
        raise InputError(
            f"{what} is {quote(value)}; give one number or a pair (y, x), since b and f have none"
        )
    if max(map(abs, numbers)) >= 2**31:
        raise InputError(f"{what} is {quote(value)}; it must fit in 32 bits")
    return numbers[0], numbers[1]
