"""clDNN's macros that give the offset of an element: by pitches, for a named format, and for a tensor."""

import functools
import re
from collections.abc import Iterable, Mapping

from clref.layouts.catalog import name_of_2019
from clref.layouts.cldnn.macro_names import DATA_WORDS, FILTER_WORDS, extent_macro
from clref.layouts.errors import InputError
from clref.layouts.format import SWIZZLE_SPAN, Format
from clref.layouts.format_lookup import find_format
from clref.layouts.launch.lines import MacroDefinition
from clref.layouts.layout import Layout

_RANKS = {"bfyx": "", "bfzyx": "_5D", "bfwzyx": "_6D"}
_PER_FORMAT = re.compile(r"GET_(?:DATA|FILTER)_(\w+?)(_ROTATE_180)?(?:_INDEX)?(_SAFE)?")
_BLOCK_IS_AN_ARGUMENT = {
    "BS_FYX_BSV8": ("b/16 f y x b%16", 16),
    "OS_IYX_OSV8": ("os_iyx_osv16", 16),
    "OS_IYX_OSV32__AI32": ("os_iyx_osv32__ai32", 32),
    "G_OS_IYX_OSV16": ("g_os_iyx_osv16", 16),
    "GS_OIYX_GSV16": ("gs_oiyx_gsv16", 16),
    "GS_OIZYX_GSV16": ("gs_oizyx_gsv16", 16),
    "I_YXS_OS_YXSV2_OSV": ("i_yxs_os_yxsv2_osv16", 16),
    "GI_YXS_OS_YXSV2_OSV": ("gi_yxs_os_yxsv2_osv16", 16),
    "IY_XS_OS_XSV2_OSV": ("iy_xs_os_xsv2_osv16__ao32", 16),
    "GIY_XS_OS_XSV2_OSV": ("giy_xs_os_xsv2_osv16__ao32", 16),
}
"""A format of the family, and the size of the block that the macro's last argument replaces."""
_WORDS = DATA_WORDS | {"g": FILTER_WORDS["g"]}


def _of_any_tensor(ending: str) -> str:
    return f"CLREF_CAT(t, _{ending})"


def _by_pitches(axes: str, is_safe: bool, words: Mapping[str, str] = _WORDS, tensor: str = "") -> str:
    """Brackets and the order of terms are clDNN's, so that a kernel which trips on them fails here too."""

    def number(ending: str) -> str:
        return f"{tensor}_{ending}" if tensor else _of_any_tensor(ending)

    terms = [number("OFFSET")]
    for axis in axes.removeprefix("g")[::-1] + ("g" if "g" in axes else ""):
        position = f"{axis} % {number(extent_macro(words[axis]))}" if is_safe else axis
        terms.append(f"({position})*{number(f'{words[axis]}_PITCH')}")
    return " + ".join(terms)


@functools.cache
def pitch_macros() -> dict[str, str]:
    macros = {}
    for axes, rank in _RANKS.items():
        listed = ", ".join(axes)
        raw = " + ".join(f"({axis})*{_of_any_tensor('PITCHES')}[{place}]" for place, axis in enumerate(axes))
        for name in {f"GET_DATA_INDEX_RAW{rank}", f"GET_DATA_INDEX{rank}_RAW"}:
            macros[f"{name}(t, {listed})"] = f"{_of_any_tensor('OFFSET')} + {raw}"
        for safe in ("", "_SAFE"):
            macros[f"GET_DATA_INDEX{rank}{safe}(t, {listed})"] = _by_pitches(axes, bool(safe))
    # From 2020 on, the macros for weights take the group too, under the same names.
    macros["CLREF_EIGHTH(a, b, c, d, e, f, g, h, ...)"] = "h"
    for safe in ("", "_SAFE"):
        for axes in ("bfyx", "gbfyx", "bfzyx", "gbfzyx"):
            formula = _by_pitches(axes, bool(safe), DATA_WORDS | FILTER_WORDS)
            macros[f"CLREF_{axes}{safe}(t, {', '.join(axes)})"] = formula
        for rank, choices in (
            ("", f"0, CLREF_gbfyx{safe}, CLREF_bfyx{safe}"),
            ("_5D", f"CLREF_gbfzyx{safe}, CLREF_bfzyx{safe}"),
        ):
            macros[f"GET_FILTER_INDEX{rank}{safe}(...)"] = (
                f"CLREF_EIGHTH(__VA_ARGS__, {choices}, 0)(__VA_ARGS__)"
            )
    return dict(sorted(macros.items()))


def format_macros(names: Iterable[str]) -> dict[str, str]:
    """Those of these names that are like GET_DATA_B_FS_YX_FSV16_INDEX."""
    return dict(filter(None, map(_format_macro, sorted(filter(_PER_FORMAT.fullmatch, names)))))


def format_macro_names(format: Format) -> list[str]:
    """As clDNN's releases spell the macro of a format, the later first."""
    kind = "FILTER" if format.kind == "weights" else "DATA"
    spellings = dict.fromkeys((format.name, name_of_2019(format)))
    return [f"GET_{kind}_{each.upper()}_INDEX" for each in spellings if each.isidentifier()]


@functools.lru_cache(256)
def _format_macro(name: str) -> tuple[str, str] | None:
    """The head and the body. The macro follows the format in its name, whichever format the tensor has."""
    match = _PER_FORMAT.fullmatch(name)
    assert match
    spelling, block = _BLOCK_IS_AN_ARGUMENT.get(match[1], (match[1].lower(), 0))
    try:
        format = find_format(spelling)
    except InputError:
        return None
    if not set(format.axes) <= _WORDS.keys():
        return None
    head = f"{name}(t, {', '.join(format.axes)}, {'block' if block else '...'})"
    if format.is_plain and not format.align:
        return head, _by_pitches(format.axes, bool(match[3]))
    positions = {}
    for axis in format.axes:
        extent = _of_any_tensor(extent_macro(_WORDS[axis]))
        positions[axis] = f"({axis}) % {extent}" if match[3] else f"({axis})"
        if match[2] and axis in "yx":
            positions[axis] = f"{extent} - 1 - {positions[axis]}"
    return head, _by_digits(format, positions, block)


def _by_digits(format: Format, positions: Mapping[str, str], block: int) -> str:
    places, extents = {}, {}
    for line in format.lines:
        place, extent = "0", "1"
        for axis in line:
            size = extent_macro(_WORDS[axis])
            before, after = (
                "0" if axis == "g" else _of_any_tensor(f"PAD_{side}_{size}") for side in ("BEFORE", "AFTER")
            )
            padded = f"({before} + {_of_any_tensor(size)} + {after})"
            place, extent = f"({place}*{padded} + {positions[axis]} + {before})", f"{extent}*{padded}"
        places[line], extents[line] = place, extent
    if step := format.swizzle:
        b, span = places["b"], SWIZZLE_SPAN
        places["b"] = f"({b}/{span}*{span} + {b}%{step}*{span // step} + {b}%{span}/{step})"
    offset = "0"
    for line, *numbers in format.digits:
        divisor, modulus = ("(block)" if each == block else each for each in numbers)
        multiple = divisor if format.multiples[line] == numbers[0] else format.multiples[line]
        count = modulus or f"(({extents[line]} + {multiple} - 1)/{multiple}*{multiple}/{divisor})"
        offset = f"({offset}*{count} + {places[line]}/{divisor}{f'%{modulus}' if modulus else ''})"
    return offset


def tensor_index_macros(tensor: str, layout: Layout, own: Mapping[str, MacroDefinition]) -> dict[str, str]:
    """T_GET_INDEX, where clDNN sends it through another macro. `own` has the user's macros."""
    axes, format = layout.axes, layout.format
    listed, macros = ", ".join(axes), {}

    def can_call(name: str) -> bool:
        parameters = own[name].parameters or () if name in own else None
        return tensor not in own and (parameters is None or len(parameters) == len(axes) + 1)

    for ending in ("", "_SAFE", "_RAW"):
        head = f"{tensor}_GET_INDEX{ending}({listed})"
        usual = f"GET_DATA_INDEX{_RANKS.get(axes)}{ending}"
        names = [name + each for each in (ending, "") for name in format_macro_names(format)]
        if name := next((name for name in names if name in own and can_call(name)), None):
            macros[head] = f"{name}({tensor}, {listed})"
        elif not format.is_plain or format.align or not set(axes) <= _WORDS.keys():
            if ending == "_RAW":
                macros[head] = f"{tensor}_GET_INDEX({listed})"
        elif axes in _RANKS and tensor != "FILTER" and can_call(usual):
            macros[head] = f"{usual}({tensor}, {listed})"
        elif ending != "_RAW" and (tensor == "FILTER" or "g" not in axes):
            macros[head] = _by_pitches(axes, bool(ending), tensor=tensor)
    return macros
