"""The macros that clDNN's kernels, and OpenVINO's custom layers, are compiled with."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from clref.layouts.catalog import NAMES_OF_2019
from clref.layouts.cldnn.macro_names import DATA_WORDS, FILTER_WORDS, extent_macro
from clref.layouts.dtypes import BIN, F16, F32, DataType
from clref.layouts.index_expression import index_expression
from clref.layouts.launch.source import KernelSource
from clref.layouts.layout import Layout
from clref.layouts.problem import Op

Macros: TypeAlias = dict[str, int | str]

_UNIT_ORDER = {"i8": "INT8", "f16": "FP16", "i32": "INT32", "i64": "INT64", "u8": "UINT8", "bin": "UINT32"}
_LIMITS = {
    "f32": "FLT",
    "f16": "HALF",
    "i8": "CHAR",
    "u8": "UCHAR",
    "i32": "INT",
    "i64": "LONG",
    "bin": "UINT",
}


def _index_macro(names: str, words: Mapping[str, str], is_safe: bool = False) -> str:
    terms = []
    for name, word in zip(names, (words[axis] for axis in "bfyx"), strict=True):
        position = f"(({name}) % CLREF_CAT(t, _{extent_macro(word)}))" if is_safe else f"({name})"
        terms.append(f"{position}*CLREF_CAT(t, _{word}_PITCH)")
    # Without brackets, as in clDNN, so that a kernel which forgets them is wrong here too.
    return " + ".join(["CLREF_CAT(t, _OFFSET)", *terms])


_HELPERS: Macros = {
    "CLREF_PASTE(a, b)": "a##b",
    "CLREF_CAT(a, b)": "CLREF_PASTE(a, b)",
    "CAT(a, b)": "CLREF_PASTE(a, b)",
    "MAKE_VECTOR_TYPE(type, n)": "CLREF_PASTE(type, n)",
    "FUNC(name)": "CLREF_FUNC_##name",
    "FUNC_CALL(name)": "CLREF_FUNC_##name",
    "ACCUMULATOR_TYPE": "float",
    "ACCUMULATOR_TYPE_ZERO": "0.0f",
    "TO_ACCUMULATOR_TYPE(v)": "((ACCUMULATOR_TYPE)(v))",
    "ACTIVATION(v, ...)": "(v)",
    "ACTIVATION_PARAMS": "NL_M, NL_N",
    "GET_DATA_INDEX(t, b, f, y, x)": _index_macro("bfyx", DATA_WORDS),
    "GET_DATA_INDEX_SAFE(t, b, f, y, x)": _index_macro("bfyx", DATA_WORDS, is_safe=True),
    "GET_FILTER_INDEX(t, o, i, y, x)": _index_macro("oiyx", DATA_WORDS | FILTER_WORDS),
    "GET_FILTER_INDEX_SAFE(t, o, i, y, x)": _index_macro("oiyx", DATA_WORDS | FILTER_WORDS, is_safe=True),
}
_ACTIVATIONS = {
    "relu": "((v) < 0 ? 0 : (v))",
    "relu_negative_slope": "((v) < 0 ? (v) * NL_M : (v))",
    "clamp": "((v) < NL_M ? NL_M : (v) > NL_N ? NL_N : (v))",
}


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


def tensor_macros(layouts: Mapping[str, Layout]) -> Macros:
    """clDNN's macros for each tensor. Launch formulas may use those that are numbers."""
    macros: Macros = {}
    for role, layout in layouts.items():
        name, steps = prefix_of(role), pitches(layout)
        own: Macros = {
            "OFFSET": sum(steps[axis] * layout.padding(axis)[0] for axis in layout.axes),
            "VIEW_OFFSET": 0,
            "LENGTH": layout.count,
            "DIMS": len(layout.axes),
            "SIZE": len(layout.axes),
            "SIMPLE": int(layout.format.is_plain),
            "SIZES": _array("size_t", [layout.extent(axis) for axis in steps]),
            "PITCHES": _array("size_t", list(steps.values())),
            "PAD_BEFORE": _array("size_t", [layout.padding(axis)[0] for axis in steps]),
            "PAD_AFTER": _array("size_t", [layout.padding(axis)[1] for axis in steps]),
        }
        for axis, word in DATA_WORDS.items():
            extent = extent_macro(word)
            own[extent], own[f"{word}_PITCH"] = layout.extent(axis), steps.get(axis, 1)
            own[f"PAD_BEFORE_{extent}"], own[f"PAD_AFTER_{extent}"] = layout.padding(axis)
        if role == "weights":
            own |= {extent_macro(word): layout.extent(axis) for axis, word in FILTER_WORDS.items()}
            own |= {f"{word}_PITCH": steps.get(axis, 1) for axis, word in FILTER_WORDS.items()}
        for spelling in (layout.format.name, NAMES_OF_2019.get(layout.format.name, layout.format.name)):
            own["LAYOUT_" + re.sub(r"\W", "_", spelling).upper()] = 1
        plain = [f"({axis})" for axis in layout.axes]
        wrapped = [f"(({axis}) % {extent})" for axis, extent in zip(layout.axes, layout.shape, strict=True)]
        for suffix, names in (("", plain), ("_SAFE", wrapped)):
            own[f"GET_INDEX{suffix}({', '.join(layout.axes)})"] = f"({index_expression(layout, names)})"
        macros |= {f"{name}_{key}": value for key, value in own.items()} | _type_macros(name, layout.dtype)
    return macros


def cldnn_macros(layouts: Mapping[str, Layout], kernel: KernelSource, entry: str, op: Op | None) -> Macros:
    """All but `tensor_macros`. A kernel that brings its own version of one of these keeps it."""
    used = {layout.dtype.name: layout.dtype for role, layout in layouts.items() if "put" in role}
    is_single = len(set(re.findall(r"\bKERNEL\s*\(\s*(\w+)", kernel.code))) == 1
    entry = entry if is_single and not kernel.mentions(r"kernel\s+void") else "name"
    macros: Macros = {
        **_HELPERS,
        "KERNEL(name)": f"__kernel void {entry}",
        **_type_macros("UNIT", next((used[name] for name in _UNIT_ORDER if name in used), F32)),
        **{f"{word}_UNIT_USED": int(name in used) for name, word in _UNIT_ORDER.items()},
        "BIAS_TERM": int("bias" in layouts),
        "QUANTIZATION_TERM": int("weights_qf" in layouts),
        "NL_M": "0.0f",
        "NL_N": "0.0f",
        **(_op_macros(op, layouts) if op else {}),
    }
    return {name: value for name, value in macros.items() if name.split("(")[0] not in kernel.macros}


def custom_layer_macros(
    layouts: Mapping[str, Layout], global_size: Sequence[int], local_size: Sequence[int] | None
) -> Macros:
    """What OpenVINO gives a custom layer. Its arrays are in the order b, f, y, x, whatever the format."""
    macros: Macros = {"NUM_INPUTS": sum(role.startswith("input") for role in layouts)}

    def add(name: str, kind: str, values: Sequence[int]) -> None:
        macros.update({f"{name}_SIZE": len(values), name: _array(kind, values)})

    add("GLOBAL_WORKSIZE", "ulong", global_size)
    add("LOCAL_WORKSIZE", "ulong", local_size or ())
    for role, layout in layouts.items():
        name = "OUTPUT0" if role == "output" else role.upper()
        add(f"{name}_DIMS", "int", layout.shape)
        macros.update(
            {f"{name}_TYPE": layout.dtype.c_name, f"{name}_FORMAT_{layout.format.name.upper()}": ""}
        )
        add(f"{name}_LOWER_PADDING", "int", layout.lower)
        add(f"{name}_UPPER_PADDING", "int", layout.upper)
        add(f"{name}_PITCHES", "int", [pitches(layout)[axis] for axis in layout.axes])
        macros[f"{name}_OFFSET"] = layout.offset()
    return macros


DEVICE_MACROS = "".join(
    f"#ifdef cl_khr_fp{bits}\n#define FP{bits}_SUPPORTED 1\n#else\n#define FP{bits}_SUPPORTED 0\n#endif\n"
    for bits in (16, 64)
)


def macro_text(macros: Mapping[str, int | str]) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())


def float_literal(value: float) -> str:
    """The nearest f32, in a form that also initialises a constant."""
    with np.errstate(over="ignore"):
        number = float(np.float32(value))
    text = "NAN" if math.isnan(number) else "INFINITY" if math.isinf(number) else f"{abs(number)!r}f"
    return f"(-{text})" if math.copysign(1, number) < 0 else text


def _array(kind: str, values: Sequence[int]) -> str:
    return f"({kind} []){{ {''.join(f'{value},' for value in values)} }} "


def _type_macros(name: str, dtype: DataType) -> Macros:
    kind, limit = dtype.c_name, _LIMITS.get(dtype.name, "CHAR")
    most = "((half)65504.0f)" if dtype is F16 else f"{limit}_MAX"
    least = f"(-{most})" if dtype.is_float else "0" if dtype is BIN or not dtype.min else f"{limit}_MIN"
    return {
        f"{name}_TYPE": kind,
        f"{name}_TYPE_SIZE": dtype.size_bytes,
        f"{name}_IS_FP": int(dtype.is_float),
        f"{name}_VAL_ZERO": f"(({kind})0)",
        f"{name}_VAL_ONE": f"(({kind})1)",
        f"{name}_VAL_MIN": f"(({kind}){least})",
        f"{name}_VAL_MAX": f"(({kind}){most})",
        f"TO_{name}_TYPE(v)": f"convert_{kind}(v)",
        f"TO_{name}_TYPE_SAT(v)": f"convert_{kind}{'' if dtype.is_float else '_sat'}(v)",
        f"AS_{name}_TYPE(v)": f"as_{kind}(v)",
        **{
            f"{name}_{each.upper()}_FUNC": f"f{each}" if dtype.is_float else each
            for each in ("max", "min", "abs")
        },
    }


def _op_macros(op: Op, layouts: Mapping[str, Layout]) -> Macros:
    """By parameter, so that every op which has a stride gets STRIDE_SIZE_X."""
    params, macros = op.params, Macros()
    for name, macro in (("stride", "STRIDE"), ("dilation", "DILATION"), ("input_offset", "PADDING")):
        if isinstance(params.get(name), tuple) and len(params[name]) == 2:
            for axis, value in zip("YX", params[name], strict=True):
                macros[f"{macro}_SIZE_{axis}"] = max(-value, 0) if macro == "PADDING" else value
    if "input_qf" in params:
        macros.update(I_QF=float_literal(params["input_qf"]), O_QF=float_literal(params["output_qf"]))
        macros.update(INPUT0_ELEMENTS_COUNT=math.prod(layouts["input0"].shape[1:]))
    if "groups" in params:
        macros["GROUPED"] = int(params["groups"] > 1)
    fused = params.get("activation")
    if isinstance(fused, dict) and fused.get("function") in _ACTIVATIONS:
        macros.update(NL_M=float_literal(fused["a"]), NL_N=float_literal(fused["b"]))
        macros["ACTIVATION(v, ...)"] = _ACTIVATIONS[fused["function"]]
    if "norm_region" in params:
        macros.update(LOCAL_SIZE=params["size"], PADDING=(params["size"] - 1) // 2)
        macros.update({name.upper(): float_literal(params[name]) for name in ("alpha", "beta", "k")})
        macros[params["norm_region"].upper()] = 1
    if order := getattr(op, "input_order", None):
        macros["BROADCAST_ORDER"] = _array("int", order)
    return macros
