"""From any spelling of a format to its digits, under a name that leads back to them."""

import contextlib
import dataclasses
import functools
import re

from clref.layouts.catalog import FORMATS, NAMES_OF_2019
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.format import MAX_RANK, Format
from clref.layouts.spellings import digits, openvino, tags
from clref.layouts.spellings import openvino_formats as later
from clref.layouts.spellings.blocks import Kind, positional_axes

MAX_LENGTH = 512

_RENAMED = {old: new for new, old in NAMES_OF_2019.items()} | later.RENAMED
_ROWS = FORMATS | {format.name: format for format in later.MISNAMED}
_QUALIFIER = re.compile(r"(?:\w+::)+|(?:\w+\.)*(?:TensorFormat|format_tag)\.|dnnl_|mkldnn_|MNN_DATA_FORMAT_")
# These share their digits with a general format, but their names promise a particular content.
_SPECIAL = ("b_fs_yx_32fp", "os_is_yx_osv32_isv32p", "oiyx_o16", "winograd_2x3_s1_data", "lstm_weights_dio")


def find_format(spec: Format | str) -> Format:
    """The format for a name of clDNN or OpenVINO, a tag of oneDNN, TVM, TensorRT or MNN, or digits.

    The result's name always leads back to it, also in another process, so a `Format` under a name of
    the caller's own comes back renamed.

    >>> [str(find_format(spec)) for spec in ("nChw16c", "OIHW16i16o", "b y f/8 x f%8")]
    ['b_fs_yx_fsv16', 'os_is_yx_isv16_osv16', 'by_fs_x_fsv8']
    """
    if isinstance(spec, Format):
        return spec if FORMATS.get(spec.name) is spec else _adopt(spec)
    if not isinstance(spec, str) or len(spec) > MAX_LENGTH:
        raise InputError(f"unknown format {quote(spec)}; give a name of at most {MAX_LENGTH} characters")
    return FORMATS.get(spec) or _resolve(spec)


@functools.cache
def planar_format(rank: int) -> Format:
    """The format of a C-ordered array with `rank` axes, four or more."""
    if not 4 <= rank <= MAX_RANK:
        raise InputError(f"a tensor has 4 to {MAX_RANK} axes here, not {quote(rank)}; reshape the array")
    return find_format(positional_axes(rank))


@functools.cache
def known_formats() -> tuple[Format, ...]:
    """Every format that clDNN or OpenVINO is known to name: the built-in ones, then the later ones."""
    listed = (_ROWS.get(name) or openvino.read_name(name) for name in later.NAMES)
    return (*FORMATS.values(), *filter(None, listed))


def general_formats() -> list[Format]:
    """The known formats that suit any tensor: no images, no Winograd tiles, no second names."""
    return [
        format
        for format in known_formats()
        if not (format.name in _SPECIAL or format.fixed or format.image or format.least_rank)
    ]


@functools.cache
def _by_structure() -> dict[str, Format]:
    return {digits.write_digits(format): format for format in reversed(general_formats())}


@functools.lru_cache(maxsize=4096)
def _resolve(spec: str) -> Format:
    text = spec.strip()
    text = text[match.end() :] if (match := _QUALIFIER.match(text)) else text
    name = _RENAMED.get(text.lower(), text.lower())
    if name in _ROWS:
        return _ROWS[name]
    if reason := later.REFUSED.get(name):
        raise InputError(f"the format {name} cannot be modelled: {reason}")
    try:
        if digits.looks_like_digits(text):
            return _name(*digits.read_digits(name))
        if tag := tags.read_tag(text):
            return _name(Format.from_digits(text, tag.digits), tag.kind)
        if format := openvino.read_name(name):
            same = _by_structure().get(digits.write_digits(format), format)
            return same if same.name in FORMATS else format
    except tags.AmbiguousFormatError:
        raise
    except InputError as error:
        problem = str(error).removeprefix(f"format {quote(text)} ")
        raise _unknown(spec, f"as written, {problem}") from None
    raise _unknown(spec, "`clref formats` lists the built-in ones")


def _unknown(spec: str, way_out: str) -> InputError:
    return unknown("format", spec, [*(format.name for format in known_formats()), *_RENAMED], way_out)


@functools.lru_cache(maxsize=4096)
def _adopt(format: Format) -> Format:
    with contextlib.suppress(InputError):
        if find_format(format.name) == format:
            return format
    return _name(format, format.kind)


def _name(format: Format, kind: Kind | None) -> Format:
    """`format` under its best name. Without a kind it is data, unless only known weights match."""
    data, weights = dataclasses.replace(format, kind="data"), dataclasses.replace(format, kind="weights")
    format = weights if kind == "weights" else data
    if known := _by_structure().get(digits.write_digits(format)):
        return known
    known = _by_structure().get(digits.write_digits(weights))
    if known and kind is None and (known.name in FORMATS or not known.is_plain):
        return known
    for name in openvino.write_names(format):
        named = dataclasses.replace(format, name=name)
        with contextlib.suppress(InputError):
            if name not in _ROWS and not tags.read_tag(name) and openvino.read_name(name) == named:
                return named
    return dataclasses.replace(format, name=digits.write_digits(format))
