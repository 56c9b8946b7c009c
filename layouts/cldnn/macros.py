"""The macros that clDNN's kernels, and OpenVINO's custom layers, are compiled with."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from clref.layouts.catalog import name_of_2019
from clref.layouts.cldnn.macro_names import DATA_WORDS, FILTER_WORDS, extent_macro
from clref.layouts.dtypes import F32, DataType, is_native
from clref.layouts.index_expression import index_expression
from clref.layouts.layout import Layout

Macros: TypeAlias = dict[str, int | str]

_ARRAY_LENGTH = 8
_UNIT_ORDER = {"i8": "INT8", "f16": "FP16", "i32": "INT32", "i64": "INT64", "u8": "UINT8", "bin": "UINT32"}
C_LIMITS = {
    "half": ("(-(half)65504.0f)", "((half)65504.0f)"),
    "float": ("(-FLT_MAX)", "FLT_MAX"),
    "double": ("(-DBL_MAX)", "DBL_MAX"),
    "char": ("CHAR_MIN", "CHAR_MAX"),
    "uchar": ("0", "UCHAR_MAX"),
    "short": ("SHRT_MIN", "SHRT_MAX"),
    "ushort": ("0", "USHRT_MAX"),
    "int": ("INT_MIN", "INT_MAX"),
    "uint": ("0", "UINT_MAX"),
    "long": ("LONG_MIN", "LONG_MAX"),
    "ulong": ("0", "ULONG_MAX"),
}
"""The least and the largest value of each type of OpenCL C."""


def prefix_of(role: str) -> str:
    return "FILTER" if role == "weights" else role.upper()


def pitches(layout: Layout) -> dict[str, int]:
    """As clDNN has them: blocks only round an extent up, so these are true steps for plain formats alone."""
    leading = sorted(layout.format.lines, key=lambda line: layout.format.lines[line][0])
    found, pitch = {}, 1
    for line in reversed(leading):
        within = pitch
        for axis in reversed(line):
            found[axis], within = within, within * layout.padded_extents[axis]
        pitch *= layout.buffer_extents[line]
    return found


def offset_by_pitches(layout: Layout) -> int:
    """Where clDNN takes the first element to be."""
    return sum(pitch * layout.padding(axis)[0] for axis, pitch in pitches(layout).items())


def tensor_macros(layouts: Mapping[str, Layout]) -> Macros:
    """clDNN's macros for each tensor. Launch formulas may use those that are numbers."""
    macros: Macros = {}
    for role, layout in layouts.items():
        macros |= _macros_of(role, layout)
    return macros


@functools.lru_cache(256)
def _macros_of(role: str, layout: Layout) -> Mapping[str, int | str]:
    name, steps = prefix_of(role), pitches(layout)
    own: Macros = {
        "OFFSET": offset_by_pitches(layout),
        "VIEW_OFFSET": 0,
        "LENGTH": layout.count,
        "DIMS": len(layout.axes),
        "SIZE": len(layout.axes),
        "SIMPLE": int(layout.format.is_plain),
        "GROUPED": int("g" in layout.axes),
        "SIZES": _by_axis([layout.extent(axis) for axis in steps], 1),
        "PITCHES": _by_axis(list(steps.values()), 1),
        "PAD_BEFORE": _by_axis([layout.padding(axis)[0] for axis in steps], 0),
        "PAD_AFTER": _by_axis([layout.padding(axis)[1] for axis in steps], 0),
    }
    for axis, word in DATA_WORDS.items():
        extent = extent_macro(word)
        own[extent], own[f"{word}_PITCH"] = layout.extent(axis), steps.get(axis, 1)
        own[f"PAD_BEFORE_{extent}"], own[f"PAD_AFTER_{extent}"] = layout.padding(axis)
    if role == "weights" or layout.format.kind == "weights":
        own |= {extent_macro(word): layout.extent(axis) for axis, word in FILTER_WORDS.items()}
        own |= {f"{word}_PITCH": steps.get(axis, 1) for axis, word in FILTER_WORDS.items()}
    for spelling in (layout.format.name, name_of_2019(layout.format)):
        own["LAYOUT_" + re.sub(r"\W", "_", spelling).upper()] = 1
    plain = [f"({axis})" for axis in layout.axes]
    wrapped = [f"(({axis}) % {extent})" for axis, extent in zip(layout.axes, layout.shape, strict=True)]
    for suffix, names in (("", plain), ("_SAFE", wrapped)):
        own[f"GET_INDEX{suffix}({', '.join(layout.axes)})"] = f"({index_expression(layout, names)})"
    return {f"{name}_{key}": value for key, value in own.items()} | _type_macros(name, layout.dtype)


def unit_macros(layouts: Mapping[str, Layout]) -> Macros:
    """clDNN picks one of the types of the inputs and outputs to work in."""
    dtypes = [layout.dtype for role, layout in layouts.items() if role.startswith(("input", "output"))]
    used = {dtype.name: dtype for dtype in dtypes}
    return {
        **_type_macros("UNIT", _unit_type(used)),
        **{f"{word}_UNIT_USED": int(name in used) for name, word in _UNIT_ORDER.items()},
    }


def _unit_type(used: Mapping[str, DataType]) -> DataType:
    """clDNN's order of preference. A type that it lacks is the unit only if no other is used."""
    preferred = [used[name] for name in (*_UNIT_ORDER, F32.name) if name in used]
    return next(iter([*preferred, *used.values()]), F32)


def custom_layer_macros(
    layouts: Mapping[str, Layout],
    global_size: Sequence[int],
    local_size: Sequence[int] | None,
    kind: str = "int",
    has_initialisers: bool = False,
) -> Macros:
    """What OpenVINO gives a custom layer. Its arrays of `kind` run b, f, y, x, whatever the format."""
    macros: Macros = {"NUM_INPUTS": sum(role.startswith("input") for role in layouts)}

    def add(name: str, kind: str, values: Sequence[int]) -> None:
        macros[f"{name}_SIZE"] = len(values)
        if has_initialisers:
            macros[f"{name}_INIT"] = _braced(values)
        macros[name] = c_array(kind, values)

    add("GLOBAL_WORKSIZE", "ulong", global_size)
    add("LOCAL_WORKSIZE", "ulong", local_size or ())
    for role, layout in layouts.items():
        name = "OUTPUT0" if role == "output" else role.upper()
        add(f"{name}_DIMS", kind, layout.shape)
        macros.update(
            {f"{name}_TYPE": layout.dtype.c_name, f"{name}_FORMAT_{layout.format.name.upper()}": ""}
        )
        add(f"{name}_LOWER_PADDING", kind, layout.lower)
        add(f"{name}_UPPER_PADDING", kind, layout.upper)
        add(f"{name}_PITCHES", kind, [pitches(layout)[axis] for axis in layout.axes])
        macros[f"{name}_OFFSET"] = layout.offset()
    return macros


def macro_text(macros: Mapping[str, int | str]) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())


def float_literal(value: float) -> str:
    """The nearest f32, in a form that also initialises a constant."""
    with np.errstate(over="ignore"):
        number = float(np.float32(value))
    text = "NAN" if math.isnan(number) else "INFINITY" if math.isinf(number) else f"{abs(number)!r}f"
    return f"(-{text})" if math.copysign(1, number) < 0 else text


def c_array(kind: str, values: Sequence[int]) -> str:
    return f"({kind} []){_braced(values)}"


def _braced(values: Sequence[int]) -> str:
    return f"{{ {''.join(f'{value},' for value in values)} }} "


def _by_axis(values: Sequence[int], absent: int) -> str:
    """Kernels may index these arrays past a tensor's rank."""
    return c_array("size_t", [*values, *[absent] * (_ARRAY_LENGTH - len(values))])


def _type_macros(name: str, dtype: DataType) -> Macros:
    kind = dtype.c_name
    storage: Macros = {
        f"{name}_TYPE": kind,
        f"{name}_TYPE_SIZE": dtype.size_bytes,
        f"{name}_IS_FP": int(dtype.is_float),
        f"{name}_VAL_ZERO": f"(({kind})0)",
        f"AS_{name}_TYPE(v)": f"as_{kind}(v)",
    }
    if not is_native(dtype.numpy):
        # OpenCL C lacks the type, so a conversion or a comparison of its words would mean something else.
        values = {"ONE": 1, "MIN": dtype.min, "MAX": dtype.max}
        return storage | {
            f"{name}_VAL_{key}": f"(({kind}){dtype.bits_of(n):#x})" for key, n in values.items()
        }
    least, most = C_LIMITS[kind]
    return {
        **storage,
        f"{name}_VAL_ONE": f"(({kind})1)",
        f"{name}_VAL_MIN": f"(({kind}){least})",
        f"{name}_VAL_MAX": f"(({kind}){most})",
        f"TO_{name}_TYPE(v)": f"convert_{kind}(v)",
        f"TO_{name}_TYPE_SAT(v)": f"convert_{kind}{'' if dtype.is_float else '_sat'}(v)",
        **{
            f"{name}_{each.upper()}_FUNC": f"f{each}" if dtype.is_float else each
            for each in ("max", "min", "abs")
        },
    }
