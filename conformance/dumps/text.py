"""OpenVINO's text dumps: one header line, then one value per line with six decimals."""

import bisect
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError, quote
from clref.layouts.spellings.openvino_log import read_tensor_form
from clref.layouts.system.encodings import sniff_encoding
from clref.layouts.system.limits import require_memory

MAX_LINE = 4096
_CHUNK = 1 << 20
_HEADER = re.compile(
    r"shape:\s*(?:(\[[^][]*\])|([0-9\s]+))\s*\(\s*(?:count:)?\s*([0-9]{1,30})(.*)\)\s*(raw\s+data)?"
)
_CLEAN = re.compile(r"(?:-?[0-9]{1,9}+\.[0-9]{6}\n)++")
_CUT_END = re.compile(r"[.,][0-9]{6}\s*\n(-?[0-9]+(?:[.,][0-9]{0,5})?)\Z")
_TAIL = 128
_MINUS_ZERO = 10**16
_AXES_OF_OLD_HEADERS = {4: "bfyx", 5: "bfzyx", 6: "bfwzyx"}
# By the character that gives each away, since looking for one is much faster than any pattern.
_OTHER_SPELLINGS = (
    ("(", re.compile(r"\((?<=[nN][aA][nN]\()\w*\)"), ""),
    ("#", re.compile(r"1\.#(?:IND|[QS]NAN)0*"), "nan"),
    ("#", re.compile(r"1\.#INF0*"), "inf"),
    # A comma with exactly six digits after it is a locale's decimal point, never a thousands separator.
    (",", re.compile(r",(?=[0-9]{6}(?![0-9,.]))"), "."),
)


class EmptyDumpError(InputError):
    """The file is empty, or records that there was nothing to dump."""


class Header(NamedTuple):
    extents: dict[str, int]
    format: str | None = None
    is_raw: bool = False
    """Whether the values are the buffer in memory order. Otherwise they are already planar."""
    whole_batch: int | None = None
    """The real batch size, if a batch limit was in force."""
    has_address: bool = False


class Text(NamedTuple):
    header: Header | None
    values: Array
    """f32, or float64 if `has_only_integers`."""
    has_only_integers: bool
    """Only 1-bit and 4-bit data is printed without decimals."""
    cut_line: str = ""
    """The last line, if it seems to have lost its end."""


def printed(values: Array) -> Array:
    """The f32 values that are read back after `values` went through a text dump."""
    with np.errstate(over="ignore", invalid="ignore"):
        # 24 bits of an f32 times the 14 of 10**6 fit in a double, so this rounds exactly as printf does.
        result: Array = (np.rint(values.astype(np.float32).astype(np.float64) * 1e6) / 1e6).astype(np.float32)
    return result


def read_text(path: Path) -> Text:
    with open(path, "rb") as head:
        encoding = sniff_encoding(head.read(4))
    with open(path, encoding=encoding, errors="replace") as file:
        lines = enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1)
        number, first = next(((number, line) for number, line in lines if line.strip()), (1, ""))
        if first.strip() == "Empty":
            raise EmptyDumpError("no buffer was attached when this dump was written, so it holds no values")
        header = _read_header(first.strip()) if first.lstrip().startswith("shape") else None
        parts, has_only_integers, size_bytes = [], True, 0
        chunks = _chunks(file)
        if header:
            number += 1
        else:
            chunks = itertools.chain([first], chunks)
        tail = ""
        for chunk in chunks:
            tail = (tail + chunk[-_TAIL:])[-_TAIL:]
            is_integral = not any(mark in chunk for mark in ".,nNeE")
            with np.errstate(over="ignore"):
                parts.append(_read_values(chunk, number).astype(np.float64 if is_integral else np.float32))
            has_only_integers &= is_integral
            number, size_bytes = number + chunk.count("\n"), size_bytes + parts[-1].nbytes
            require_memory(2 * size_bytes, "reading this dump")
    with np.errstate(over="ignore"):
        values = np.concatenate([np.empty(0), *parts], dtype=np.float64 if has_only_integers else np.float32)
    cut = _CUT_END.search(tail)
    return Text(header, values, has_only_integers, cut[1] if cut else "")


def _read_header(line: str) -> Header:
    match = _HEADER.fullmatch(" ".join(line.split()))
    numbers = match[2].split() if match and match[2] else []
    if not match or (match[2] and (len(numbers) not in _AXES_OF_OLD_HEADERS or len(match[2]) > 120)):
        raise InputError(f"{quote(line)} is no dump header; one looks like 'shape: 2 17 2 3 (204)'")
    if match[1]:
        extents = read_tensor_form(match[1])
    else:
        extents = dict(zip(_AXES_OF_OLD_HEADERS[len(numbers)], map(int, numbers), strict=True))
    count, details = math.prod(extents.values()), match[4]
    if count == 0 or int(match[3]) == 0:
        raise EmptyDumpError("the tensor has no elements, so the dump holds no values")
    if count != int(match[3]):
        raise InputError(f"the header's shape has {quote(count)} elements, but its count is {match[3]}")
    format = re.search(r"original format: ?(\w+)", details)
    original = re.search(r"original shape: ?(\[[^][]*\])", details)
    whole_batch = read_tensor_form(original[1]).get("b") if original else None
    return Header(extents, format[1] if format else None, bool(match[5]), whole_batch, "addr" in details)


def _chunks(file: TextIO) -> Iterator[str]:
    while chunk := file.read(_CHUNK):
        rest = file.readline(MAX_LINE)
        if len(rest) == MAX_LINE:
            raise InputError(f"a line has over {MAX_LINE} characters; a text dump has one value per line")
        yield chunk + rest


def _read_values(chunk: str, first_line: int) -> Array:
    if _CLEAN.fullmatch(chunk):
        # Whole millionths parse three times faster. They are exact in a double, so one division rounds right.
        millionths = np.fromstring(
            chunk.replace("-0.000000", str(_MINUS_ZERO)).replace(".", ""), np.int64, sep=" "
        )
        return np.where(millionths == _MINUS_ZERO, -0.0, millionths / 1e6)
    for mark, pattern, spelling in _OTHER_SPELLINGS:
        chunk = pattern.sub(spelling, chunk) if mark in chunk else chunk
    lines = chunk.split("\n")
    if (values := _numbers(lines)) is not None:
        return values
    bad = bisect.bisect(range(len(lines)), False, key=lambda last: _numbers(lines[: last + 1]) is None)
    raise InputError(
        f"line {first_line + bad} is {quote(lines[bad].strip())}; a text dump has a header such as "
        "'shape: 2 17 2 3 (204)', then one number per line"
    )


def _numbers(lines: list[str]) -> Array | None:
    """None unless each line is blank or one number."""
    try:
        # The leading number fixes one column, and spares a warning if every line is blank.
        return np.loadtxt(["0", *lines], comments=None, ndmin=1)[1:]
    except ValueError:
        return None
