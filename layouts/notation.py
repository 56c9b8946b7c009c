"""Layouts as text: TYPE:FORMAT:SHAPE[:PADDING], such as f16:b_fs_yx_fsv16:2x17x3x5:y=1,x=1+2,fill=-1."""

import re
from dataclasses import dataclass, field

from clref.layouts.errors import InputError, quote
from clref.layouts.format import Format

MAX_LENGTH = 4096
_EXAMPLE = "f16:b_fs_yx_fsv16:2x17x3x5:y=1,x=1+2"
_NUMBER = r"\s*(-?[0-9]{1,30})\s*"
_PADDING = re.compile(rf"{_NUMBER}(?:\+{_NUMBER})?")


@dataclass
class Fields:
    """The arguments of `Layout`, as a text gives them."""

    dtype: str
    format: Format | str
    shape: tuple[int, ...]
    lower: dict[str, int] = field(default_factory=dict)
    upper: dict[str, int] = field(default_factory=dict)
    fill: int | float = 0


def read_fields(text: str) -> Fields:
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise InputError(f"{quote(text)} is not a layout; give a text of at most {MAX_LENGTH} characters")
    parts = [part.strip() for part in text.split(":")]
    if len(parts) not in (3, 4):
        raise InputError(f"{quote(text)} is not a layout; write TYPE:FORMAT:SHAPE[:PADDING], like {_EXAMPLE}")
    fields = Fields(parts[0], parts[1], read_shape(parts[2]))
    if len(parts) == 4 and parts[3]:
        _read_padding(parts[3], fields)
    return fields


def read_shape(text: str) -> tuple[int, ...]:
    words = re.split("[xX\N{MULTIPLICATION SIGN}]", text)
    if not all(re.fullmatch(_NUMBER, word) for word in words):
        raise InputError(f"{quote(text)} is not a shape; join whole numbers with x, like 2x17x3x5")
    return tuple(map(int, words))


def write_shape(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _read_padding(text: str, fields: Fields) -> None:
    seen = set()
    for item in text.split(","):
        key, _, value = (word.strip().lower() for word in item.partition("="))
        if key in seen:
            raise InputError(f"{quote(key)} appears twice in {quote(text)}; give it once")
        seen.add(key)
        if key == "fill":
            fields.fill = _read_fill(value)
        elif match := _PADDING.fullmatch(value):
            fields.lower[key], fields.upper[key] = int(match[1]), int(match[2] or match[1])
        else:
            raise InputError(f"{quote(item)} is not a padding; write y=1 for both sides, x=1+2 or fill=-1")


def _read_fill(text: str) -> int | float:
    try:
        number = float(text)
    except ValueError:
        raise InputError(f"the fill value {quote(text)} is not a number; write it like fill=-1.5") from None
    # An int keeps every digit of an i64, and a float keeps the sign of zero.
    return int(text) if number and re.fullmatch(_NUMBER, text) else number
