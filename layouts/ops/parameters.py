"""Checked forms of the parameters that ops share."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.format import AXIS_ALIASES, AXIS_ORDER
from clref.layouts.format_lookup import planar_format
from clref.layouts.integers import whole
from clref.layouts.layout import Layout

_Name = TypeVar("_Name", bound=str)
_LISTS = (tuple, list, np.ndarray)


def one_of(value: _Name, what: str, choices: Sequence[str]) -> _Name:
    if not isinstance(value, str) or value not in choices:
        raise unknown(what, value, choices)
    return value


def real(value: Any, what: str) -> float:
    if type(value) is float:
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{what} is {quote(value)}; it must be a number")
    return float(whole(value, what) if isinstance(value, int) else value)


def wholes(value: Any, what: str, least: int | None = None) -> tuple[int, ...]:
    if not isinstance(value, _LISTS):
        raise InputError(f"{what} is {quote(value)}; it must be a list of whole numbers")
    return tuple(whole(item, f"an entry of {what}", least) for item in value)


def spatial(value: Any, what: str, least: int | None = None, with_z: bool = False) -> tuple[int, ...]:
    """A (y, x) pair, or `with_z` also a (z, y, x) triple. One number stands for y and x."""
    numbers = wholes(value, what, least) if isinstance(value, _LISTS) else (whole(value, what, least),) * 2
    if not 2 <= len(numbers) <= (3 if with_z else 2):
        forms = "one number, a pair (y, x) or a triple (z, y, x)" if with_z else "one number or a pair (y, x)"
        raise InputError(f"{what} is {quote(value)}; give {forms}, since b and f have none")
    if max(map(abs, numbers)) >= 2**31:
        raise InputError(f"{what} is {quote(value)}; it must fit in 32 bits")
    return numbers


def flag(value: Any, what: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{what} is {quote(value)}; it must be true or false")
    return bool(value)


def reals(value: Any, what: str) -> tuple[float, ...]:
    if not isinstance(value, _LISTS):
        raise InputError(f"{what} is {quote(value)}; it must be a list of numbers")
    return tuple(real(item, f"an entry of {what}") for item in value)


def letters(value: Any, what: str) -> str:
    """Distinct axes, from "fyx" or ["f", "y", "x"]. Numbers are refused: clDNN's have two orders."""
    is_text = isinstance(value, str | tuple | list) and all(isinstance(item, str) for item in value)
    text = "".join(AXIS_ALIASES.get(axis, axis) for axis in "".join(value)) if is_text else ""
    if not text or not set(text) <= set(AXIS_ORDER):
        raise InputError(f"{what} is {quote(value)}; name axes by letter, such as b, f, z, y or x")
    if len(set(text)) < len(text):
        raise InputError(f"{what} is {quote(value)}, which repeats an axis; name each once")
    return text


def letter(value: Any, what: str) -> str:
    if len(text := letters(value, what)) > 1:
        raise InputError(f"{what} is {quote(value)}; it must be one axis, such as 'f'")
    return text


def places(axes: Iterable[str], layout: Layout, what: str) -> tuple[int, ...]:
    """Where these axes stand in a layout's shape."""
    if absent := [axis for axis in axes if axis not in layout.axes]:
        raise InputError(f"{what} names {absent[0]}, but {layout} has only the axes {', '.join(layout.axes)}")
    return tuple(map(layout.axes.index, axes))


class ByAxis(dict[str, int]):
    """A number for each of some axes. It is hashable, since descriptors are."""

    @classmethod
    def of(cls, value: Any, what: str, least: int) -> "ByAxis":
        """From None, a mapping such as {"x": 2}, or one number for every axis in logical order."""
        if isinstance(value, _LISTS) and len(value) >= 4:
            value = dict(zip(planar_format(len(value)).axes, value, strict=True))
        if not isinstance(value, Mapping | None):
            raise InputError(
                f"{what} is {quote(value)}; give numbers by axis, such as {{'x': 2}}, or one for every axis"
            )
        axes = letters([letter(key, f"a key of {what}") for key in value], what) if value else ""
        numbers = (whole(number, f"{what} on {key}", least) for key, number in (value or {}).items())
        return cls(sorted(zip(axes, numbers, strict=True), key=lambda item: AXIS_ORDER.index(item[0])))

    def over(self, layout: Layout, what: str, default: int = 0) -> tuple[int, ...]:
        """One number for each axis of a layout."""
        places(self, layout, what)
        return tuple(self.get(axis, default) for axis in layout.axes)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))
