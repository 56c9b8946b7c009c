"""Layouts as OpenVINO's GPU plugin prints them: the short, the tensor and the long form."""

import re
from collections.abc import Mapping, Sequence

from clref.layouts.errors import InputError, quote
from clref.layouts.format import AXIS_ORDER, Format
from clref.layouts.format_lookup import find_format
from clref.layouts.spellings.fields import Fields, UnknownPaddingError

SHORT_FORM = re.compile(r"\b(\w{1,12}):(\w{1,99}):([-0-9x?.]{0,400}):(nopad|pad|dyn_pad_dims)(?![\w=])")
LONG_FORM = re.compile(r"data_type\s?=[^{}]*")
_ENTRY = re.compile(r"(data_type|format|shape|size|pad_l|pad_u|dyn_pad_dims)\s?=?\s?(\[[^][]*\]|\w+)")
_NUMBER = re.compile(r"[0-9]{1,30}")


def read_short_form(match: re.Match[str]) -> Fields:
    dtype, name, sizes, padding = match.groups()
    format = find_format(name)
    fields = Fields(dtype, format, fit_shape(_static(sizes.split("x") if sizes else [], sizes), format))
    if padding != "nopad":
        raise UnknownPaddingError(
            f"{quote(match[0], 100)} has padding, but does not say how much; paste the long form, which has "
            f"pad_l and pad_u, or add the amounts, as in {fields}:y=1,x=1+2",
            fields,
        )
    return fields


def read_long_form(text: str) -> Fields:
    entries = dict(_ENTRY.findall(text))
    if "size" in entries:
        entries.setdefault("shape", entries["size"])
    for key in ("data_type", "format", "shape"):
        if key not in entries:
            raise InputError(f"{quote(text)} lacks {key}; paste the whole block, from {{ to }}")
    format = find_format(entries["format"])
    fields = Fields(entries["data_type"], format, _per_axis(entries["shape"], format, 1))
    if "pad_l" not in entries or "pad_u" not in entries:
        raise UnknownPaddingError(f"{quote(text)} lacks pad_l or pad_u; paste the whole block", fields)
    fields.lower, fields.upper = (
        dict(zip(format.axes, _per_axis(entries[key], format, 0), strict=True)) for key in ("pad_l", "pad_u")
    )
    if re.search("[1-9]", entries.get("dyn_pad_dims", "")):
        raise UnknownPaddingError(
            f"the padding is dynamic (dyn_pad_dims), so it can change from run to run; if the printed "
            f"amounts are the ones in force, write {fields}",
            fields,
        )
    return fields


def read_tensor_form(text: str) -> dict[str, int]:
    """The numbers in "[b:2, f:17, x:5, y:3, z:1]", by axis."""
    numbers = {}
    for item in _items(text):
        axis, _, number = (word.strip() for word in item.partition(":"))
        if axis not in tuple(AXIS_ORDER) or axis in numbers or not _NUMBER.fullmatch(number):
            raise InputError(f"{quote(item)} in {quote(text)} is no extent; name each axis once, like f:17")
        numbers[axis] = int(number)
    return numbers


def read_bracketed_shape(text: str, format: Format | None = None) -> tuple[int, ...]:
    """A shape in logical order, from a list or a tensor form. Without a format, it has the axes in use."""
    if format:
        return _per_axis(text, format, 1)
    if ":" not in text:
        return _static(_items(text), text)
    extents = read_tensor_form(text)
    return tuple(extents.get(axis, 1) for axis in axes_in_use(extents))


def axes_in_use(extents: Mapping[str, int]) -> str:
    """b, f, y and x, a group axis above 1, and the spatial axes from the outermost that is above 1."""
    used = [axis for axis in AXIS_ORDER if extents.get(axis, 1) != 1]
    spatial = min(AXIS_ORDER.index(axis) for axis in [*used, "y"] if axis not in "gbfkl")
    group = "g" if "g" in used else ""
    local = "kl" if "k" in used or "l" in used else ""
    return f"{group}bf{local}{AXIS_ORDER[spatial:]}"


def fit_shape(numbers: Sequence[int], format: Format, neutral: int = 1) -> tuple[int, ...]:
    """One number per axis of the format; OpenVINO leaves off, or adds, neutral ones at the end."""
    rank = len(format.axes)
    if any(number != neutral for number in numbers[rank:]):
        raise InputError(f"{format} has {rank} axes, too few for {quote(list(numbers))}; check the format")
    return (*numbers[:rank], *[neutral] * (rank - len(numbers)))


def fit_extents(numbers: Mapping[str, int], format: Format, neutral: int = 1) -> tuple[int, ...]:
    """`fit_shape` for numbers that are named by axis."""
    for axis, number in numbers.items():
        if axis not in format.axes and number != neutral:
            raise InputError(
                f"{format} has no axis {axis}, so {axis}:{number} does not fit; check the format"
            )
    return tuple(numbers.get(axis, neutral) for axis in format.axes)


def _per_axis(text: str, format: Format, neutral: int) -> tuple[int, ...]:
    if ":" in text:
        return fit_extents(read_tensor_form(text), format, neutral)
    return fit_shape(_static(_items(text), text), format, neutral)


def _items(text: str) -> list[str]:
    inside = text.strip().removeprefix("[").removesuffix("]").strip().removesuffix(",")
    return [item.strip() for item in inside.split(",")] if inside else []


def _static(words: list[str], text: str) -> tuple[int, ...]:
    if words == ["..."]:
        raise InputError(f"{quote(text)} is a dynamic rank; take the layout from a line printed at run time")
    if any("?" in word or ".." in word or word == "-1" for word in words):
        raise InputError(f"{quote(text)} is a dynamic shape; put in the sizes of the run that you debug")
    if not all(map(_NUMBER.fullmatch, words)):
        raise InputError(f"{quote(text)} is not a list of whole numbers; write it like [2, 17, 3, 5]")
    return tuple(map(int, words))
