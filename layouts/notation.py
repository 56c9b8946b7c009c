"""Layouts as text: TYPE:FORMAT:SHAPE[:PADDING], such as f16:b_fs_yx_fsv16:2x17x3x5:y=1,x=1+2,fill=-1.

Text pasted from a log of OpenVINO or oneDNN is read too.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError, quote
from clref.layouts.format_lookup import find_format
from clref.layouts.spellings import onednn_log, openvino_log
from clref.layouts.spellings.fields import Fields

MAX_LENGTH = 4096
_EXAMPLE = "f16:b_fs_yx_fsv16:2x17x3x5:y=1,x=1+2"
_NUMBER = r"\s*(-?[0-9]{1,30})\s*"
_PADDING = re.compile(rf"{_NUMBER}(?:\+{_NUMBER})?")
_COLON_OUTSIDE_BRACKETS = re.compile(r":(?![^][]*\])")


def read_fields(text: str, tensor: str | None = None) -> Fields:
    """The one layout in a text or, in a log line with several, the one with this name or number."""
    readers = find_tensors(text)
    numbered = {str(number): reader for number, reader in enumerate(readers.values(), 1)} | readers
    if tensor in numbered or (tensor is None and len(readers) == 1):
        return numbered[tensor or "1"]()
    choices = "; ".join(f"{name}: {_outcome(reader)}" for name, reader in readers.items())
    problem = f"has no tensor {quote(tensor)}" if tensor else f"holds {len(readers)} layouts"
    raise InputError(f"{quote(text)} {problem}; give one of them, or its name with --tensor ({choices})")


def find_tensors(text: str) -> dict[str, Callable[[], Fields]]:
    """A reader for each layout in a text, by oneDNN's name for the tensor or else by number from 1.

    Each is read on demand, so that one that cannot be modelled does not hide the others.
    """
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise InputError(f"{quote(text)} is not a layout; give a text of at most {MAX_LENGTH} characters")
    line = onednn_log.read_line(text)
    if line.descriptors:
        names = [descriptor.argument for descriptor in line.descriptors]
        return {
            f"{name}{names[:place].count(name)}" if names.count(name) > 1 else name: partial(
                onednn_log.read_tensor, line, place
            )
            for place, name in enumerate(names)
        }
    short_forms = {match[0]: match for match in openvino_log.SHORT_FORM.finditer(text)}
    readers = (
        [partial(openvino_log.read_long_form, block) for block in openvino_log.LONG_FORM.findall(text)]
        or [partial(openvino_log.read_short_form, match) for match in short_forms.values()]
        or [partial(_read_own_form, text)]
    )
    return {str(number): reader for number, reader in enumerate(readers, 1)}


def _outcome(reader: Callable[[], Fields]) -> str:
    try:
        return str(reader())
    except InputError as error:
        return str(error)


def _read_own_form(text: str) -> Fields:
    parts = [part.strip() for part in _COLON_OUTSIDE_BRACKETS.split(text)]
    if len(parts) == 1 and parts[0].startswith("["):
        shape = write_shape(read_shape(text))
        raise InputError(f"{quote(text)} is only a shape; add a type and a format, as in f16:bfyx:{shape}")
    if len(parts) not in (3, 4):
        raise InputError(f"{quote(text)} is not a layout; write TYPE:FORMAT:SHAPE[:PADDING], like {_EXAMPLE}")
    dtype, format, sizes = parts[:3]
    is_bracketed = sizes.startswith("[")
    shape_given = (
        openvino_log.read_bracketed_shape(sizes, find_format(format)) if is_bracketed else read_shape(sizes)
    )
    fields = Fields(dtype, format, shape_given)
    if len(parts) == 4 and parts[3] not in ("", "nopad"):
        _read_padding(parts[3], fields)
    return fields


def read_shape(text: str) -> tuple[int, ...]:
    """A shape in logical order, from 2x17x3x5, [2, 17, 3, 5] or [b:2, f:17, x:5, y:3]."""
    if text.lstrip().startswith("["):
        return openvino_log.read_bracketed_shape(text)
    words = re.split("[xX\N{MULTIPLICATION SIGN}]", text)
    if not all(re.fullmatch(_NUMBER, word) for word in words):
        raise InputError(f"{quote(text)} is not a shape; join whole numbers with x, like 2x17x3x5")
    return tuple(map(int, words))


def write_shape(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def read_coordinate(text: str) -> dict[str, int]:
    """The coordinate in a text such as b=1,f=16."""
    coordinate: dict[str, int] = {}
    for item in text.replace(",", " ").replace(" =", "=").replace("= ", "=").split():
        axis, _, number = item.lower().partition("=")
        if (
            axis in coordinate
            or len(axis) != 1
            or not number.removeprefix("-").isdecimal()
            or len(number) > 20
        ):
            raise InputError(f"{quote(item)} is no coordinate; name each axis once, like b=1,f=16,y=2,x=4")
        coordinate[axis] = int(number)
    return coordinate


def write_coordinate(coordinate: Mapping[str, object]) -> str:
    return ",".join(f"{axis}={value}" for axis, value in coordinate.items())


def write_spans(values: Array, most: int = 4) -> str:
    """Sorted integers, as in "0..15,32". Dots stand for the runs after the first `most`."""
    starts = np.flatnonzero(np.diff(values) > 1) + 1
    runs = np.split(values, starts[:most]) if values.size else []
    spans = [f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:most]]
    return ",".join([*spans, "..."] if len(runs) > most else spans)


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
