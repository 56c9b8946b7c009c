"""The tags of oneDNN, TVM, TensorRT and MNN. Letter case matters in all of them."""

import re
from typing import NamedTuple

from clref.layouts.catalog import FORMATS
from clref.layouts.errors import InputError, quote
from clref.layouts.format import MAX_RANK, Format
from clref.layouts.spellings.blocks import Kind, Part, positional_axes, to_digits, to_parts

_SPATIAL = ("", "w", "hw", "dhw")
_LETTERS = "abcdefghijkl"
# Each family lists its letters in logical order, which is how they map onto our axes.
_DATA = [f"nc{spatial}" for spatial in _SPATIAL]
_WEIGHTS = [f"{group}oi{spatial}" for group in ("", "g") for spatial in _SPATIAL]
_RECURRENT = ["tn", "tnc", "ldnc", "ldio", "ldgo", "ldigo"]
_FAMILIES = {
    frozenset(family): family
    for family in (*(_LETTERS[: rank + 1] for rank in range(MAX_RANK)), "x", *_DATA, *_WEIGHTS, *_RECURRENT)
}

_SYNONYMS = {
    # oneDNN stores these six otherwise than their names say.
    **{f"{g}OhwI{n}o": f"{g}Ohwi{n}o" for g in ("", "g") for n in (24, 32)},
    **{f"gIO{spatial}2i8o16i2o": f"gOI{spatial}2i8o16i2o" for spatial in ("hw", "dhw")},
    **{"kLINEAR": "NCHW", "LINEAR": "NCHW", "CAFFE": "NCHW", "TENSORFLOW": "NHWC", "CAFFE_C4": "NC4HW4"},
}
_TAG = re.compile(r"(?:[A-Za-z]|[0-9]{1,9}[a-z])+")
_TENSORRT = re.compile(r"[kN]?(CD?HW|D?HWC)([0-9]{1,9})?|NC/([0-9]{1,9})(D?HW)\3")
_MNN = re.compile(r"(N?)C([0-9]{1,9})(N?)HW\2")


class AmbiguousFormatError(InputError):
    """A name has several meanings; `meanings` maps an unambiguous tag to where it applies."""

    def __init__(self, message: str, meanings: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.meanings = meanings or {}


class Tag(NamedTuple):
    digits: str
    kind: Kind | None
    """None unless the letters say that these are weights."""


def read_tag(text: str) -> Tag | None:
    """What a tag means; None if it is in none of these libraries' alphabets."""
    tag = _as_tvm(_SYNONYMS.get(text, text))
    if not _TAG.fullmatch(tag):
        return None
    words = re.findall("([0-9]*)([A-Za-z])", tag)
    family = _FAMILIES.get(frozenset(letter.lower() for _, letter in words))
    outer = "".join(letter for size, letter in words if not size)
    if family is None or len(set(outer.lower())) < len(outer):
        return None
    blocked = {letter for size, letter in words if size}
    is_tvm = outer.isupper() and "a" not in family
    for letter in family:
        if letter not in outer.lower():
            raise InputError(f"it has a block of {letter} without its outer axis; add {letter.upper()}")
        if letter in blocked and letter in outer:
            raise InputError(
                f"it has a block on {letter}, which is not marked as blocked; write {letter.upper()}"
            )
        if letter not in blocked and letter not in outer and not is_tvm:
            raise InputError(
                f"{letter.upper()} is marked as blocked but has no block size; add one like 16{letter}"
            )
    axes = dict(zip(family, _our_axes(family), strict=True))
    parts = [Part(axes[letter.lower()], int(size) if size else None) for size, letter in words]
    return Tag(to_digits(parts), "weights" if family in _WEIGHTS else None)


def _our_axes(family: str) -> str:
    return "g" + positional_axes(len(family) - 1) if family[0] == "g" else positional_axes(len(family))


def _as_tvm(tag: str) -> str:
    """A name of TensorRT or MNN in TVM's spelling; anything else as it is."""
    if match := _TENSORRT.fullmatch(tag):
        order, block = match[1] or f"C{match[4]}", match[2] or match[3]
        return f"N{order}{block}c" if block else f"N{order}"
    if (match := _MNN.fullmatch(tag)) and match[1] != match[3]:
        block = match[2]
        if match[3]:
            return f"CNHW{block}c"
        meanings = {
            f"aBcd{block}b": "batch outermost, as in older releases of MNN",
            f"Bacd{block}b": "channel block outermost, as in MNN's current OpenCL buffers",
        }
        choices = " or ".join(f"{tag} ({when})" for tag, when in meanings.items())
        agree = f"They agree only for batch 1 or at most {block} channels"
        raise AmbiguousFormatError(f"{quote(tag)} is ambiguous; write {choices}. {agree}", meanings)
    return tag


def write_tags(format: Format) -> dict[str, str | None]:
    """The format in each library's spelling, or None where that library has none."""
    names: dict[str, str | None] = dict.fromkeys(("oneDNN tag", "oneDNN alias", "TVM", "TensorRT", "MNN"))
    if format.least_rank and format.name in FORMATS:
        format = _folded(format)
    parts = _tag_parts(format)
    if parts is None:
        return names
    families = _WEIGHTS if format.kind == "weights" else _DATA
    family = next((each for each in families if _our_axes(each) == format.axes), None)
    blocks_last = all(part.block for part in parts[len(format.axes) :])
    if blocks_last:
        names["oneDNN tag"] = _spell(parts, format.axes, _LETTERS, all_capitals=False)
    if family:
        alias = _spell(parts, format.axes, family, all_capitals=False)
        names["oneDNN alias"] = alias if blocks_last and alias not in _SYNONYMS else None
        names["TVM"] = _spell(parts, format.axes, family, all_capitals=True)
    names["TensorRT"] = _TENSORRT_NAMES.get(names["oneDNN tag"] or "")
    names["MNN"] = _MNN_NAMES.get(names["oneDNN tag"] or "")
    return names


_TENSORRT_NAMES = {
    **{"abcd": "kLINEAR", "acdb": "kHWC", "acdeb": "kDHWC"},
    **{f"aBcd{block}b": f"kCHW{block}" for block in (2, 4, 16, 32)},
    **{"acdB8b": "kHWC8", "acdB16b": "kHWC16", "acdeB8b": "kDHWC8", "aBcde32b": "kCDHW32"},
}
_MNN_NAMES = {
    **{"abcd": "NCHW", "acdb": "NHWC", "acdB4b": "NHWC4"},
    **{"aBcd4b": "NC4HW4 (older releases)", "Bacd4b": "NC4HW4 (current OpenCL buffers)"},
}


def _folded(format: Format) -> Format:
    """A format such as fb without the axes that it only folds into its last one."""
    kept = [digit for digit in format.digits if digit.axes[0] in format.axes[: format.least_rank]]
    return Format.from_digits(format.name, " ".join(map(str, kept)), format.kind)


def _tag_parts(format: Format) -> list[Part] | None:
    """Tags know no merged axes and no swizzle, and alignment only as a block on the innermost axis."""
    parts = to_parts(format)
    if parts is None or format.swizzle or len(format.lines) < len(format.axes):
        return None
    for line, multiple in format.align:
        if parts[-1] != Part(line) or len(format.lines[line]) > 1:
            return None
        parts.append(Part(line, multiple))
    return parts


def _spell(parts: list[Part], axes: str, letters: str, all_capitals: bool) -> str:
    blocked = {part.line for part in parts if part.block}
    words = []
    for line, block in parts:
        letter = letters[axes.index(line)]
        words.append(
            f"{block}{letter}" if block else letter.upper() if all_capitals or line in blocked else letter
        )
    return "".join(words)
