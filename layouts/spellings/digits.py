"""A format written out as its digits and options, such as "b y x f/4 f%4 align_x=8"."""

import re
from typing import Any

from clref.layouts.errors import InputError, quote
from clref.layouts.format import AXIS_ALIASES, Format, Image
from clref.layouts.spellings.blocks import Kind

_OPTION = re.compile(r"(align_[a-z]+|fixed_[a-z]|swizzle|least_rank|image_rows|image_channels)=([0-9]{1,9})")
_KINDS: dict[str, Kind] = {"data": "data", "weights": "weights"}


def looks_like_digits(text: str) -> bool:
    return bool(re.search(r"[\s.]", text))


def read_digits(text: str) -> tuple[Format, Kind | None]:
    """The format, and its kind if the text gives one. Blanks or dots separate the words."""
    words, numbers, kind = [], {}, None
    for word in text.replace(".", " ").split():
        if match := _OPTION.fullmatch(word):
            numbers[match[1]] = int(match[2])
        elif "=" in word:
            raise InputError(f"{quote(word)} is no option; write it like align_f=32 or swizzle=4")
        elif word in _KINDS:
            kind = _KINDS[word]
        else:
            words.append(word)
    if kind is None and set("".join(words)) & set("goi"):
        kind = "weights"
    options: dict[str, Any] = {"align": {}, "fixed": {}}
    if "image_rows" in numbers or "image_channels" in numbers:
        options["image"] = Image(numbers.pop("image_rows", 1), numbers.pop("image_channels", 1) or 1)
    for key, number in numbers.items():
        option, _, axis = key.partition("_")
        if option in ("align", "fixed"):
            options[option][AXIS_ALIASES.get(axis, axis)] = number
        else:
            options[key] = number
    return Format.from_digits(text, " ".join(words), kind or "data", **options), kind


def write_digits(format: Format) -> str:
    """All that a format holds but its name, without a blank, a comma or a colon."""
    rows, channels = format.image or (None, None)
    numbers = {
        **{f"align_{line}": multiple for line, multiple in format.align},
        **{f"fixed_{axis}": extent for axis, extent in format.fixed},
        **{"swizzle": format.swizzle or None, "least_rank": format.least_rank},
        **{"image_rows": rows, "image_channels": channels},
    }
    options = [f"{key}={number}" for key, number in numbers.items() if number is not None]
    return ".".join([*map(str, format.digits), *options, format.kind])
