"""The macros in which clDNN's host passes an op's parameters to a kernel."""

import math
from collections.abc import Mapping

from clref.layouts.cldnn.macros import Macros, c_array, float_literal, offset_by_pitches, pitches
from clref.layouts.dtypes import F16
from clref.layouts.layout import Layout
from clref.layouts.ops.elementwise import PARAMETERS_OF, Activation
from clref.layouts.ops.pooling import Pooling
from clref.layouts.problem import Op

# V is the value, M and N are the parameters, and ONE and ZERO have the value's type.
_ACTIVATIONS = {
    "none": "V",
    "relu": "V < ZERO ? ZERO : V",
    "relu_negative_slope": "V < ZERO ? V * M : V",
    "clamp": "V < M ? M : V > N ? N : V",
    "abs": "V <= ZERO ? ZERO - V : V",
    "negative": "-V",
    "negation": "V == ZERO ? ONE : ZERO",
    "sign": "V > ZERO ? ONE : V < ZERO ? -ONE : V",
    "linear": "M * V + N",
    "hard_sigmoid": "fmax(ZERO, fmin(ONE, M * V + N))",
    "square": "V * V",
    "reciprocal": "ONE / V",
    "softsign": "V / (ONE + fabs(V))",
    "pow": "pow(V, ONE * M)",
    "sigmoid": "ONE / (ONE + exp(-V))",
    "elu": "V > ZERO ? V : M * (exp(V) - ONE)",
    "selu": "V > ZERO ? N * V : N * M * (exp(V) - ONE)",
    "softplus": "fmax(V, ZERO) + log1p(exp(-fabs(V)))",
    **{name: f"{name}(V)" for name in ("sqrt", "floor", "ceil", "log", "exp", "tanh")},
}
_WINDOW = {"stride": ("STRIDE", 1), "dilation": ("DILATION", 1), "input_offset": ("PADDING", 0)}


def op_macros(op: Op, layouts: Mapping[str, Layout]) -> Macros:
    """By parameter, so that every op which has a stride gets STRIDE_SIZE_X."""
    params, macros = op.params, Macros()
    source = layouts.get("input0") or next(iter(layouts.values()))
    for name, (macro, absent) in _WINDOW.items():
        if isinstance(params.get(name), tuple) and len(params[name]) in (2, 3):
            for axis, value in zip("ZYX", (absent, *params[name])[-3:], strict=True):
                macros[f"{macro}_SIZE_{axis}"] = max(-value, 0) if macro == "PADDING" else value
    if "input_qf" in params:
        macros.update(I_QF=float_literal(params["input_qf"]), O_QF=float_literal(params["output_qf"]))
        macros.update(INPUT0_ELEMENTS_COUNT=math.prod(source.shape[1:]))
    if "groups" in params:
        steps = pitches(source)
        margin = sum(steps[axis] * int(macros.get(f"PADDING_SIZE_{axis.upper()}", 0)) for axis in "yx")
        macros.update(GROUPED=int(params["groups"] > 1), FILTER_ARRAY_NUM=params["groups"])
        macros.update(INPUT0_OFFSET_WITH_PADDING=max(offset_by_pitches(source) - margin, 0))
    if "bias" in layouts:
        is_per_feature = layouts["bias"].count == layouts["output"].shape[1]
        macros["BIAS_PER_OFM" if is_per_feature else "BIAS_PER_OUTPUT"] = 1
    if isinstance(activation := params if isinstance(op, Activation) else params.get("activation"), dict):
        macros |= _activation(activation, any(each.dtype is F16 for each in layouts.values()))
    if isinstance(op, Pooling):
        macros |= _pooling(op, source)
    if "norm_region" in params:
        macros.update(LOCAL_SIZE=params["size"], PADDING=(params["size"] - 1) // 2)
        macros.update({name.upper(): float_literal(params[name]) for name in ("alpha", "beta", "k")})
        macros[params["norm_region"].upper()] = 1
    if order := getattr(op, "input_order", None):
        macros["BROADCAST_ORDER"] = c_array("int", order)
    return macros


def _activation(params: Mapping[str, float | str], has_half: bool) -> Macros:
    function = str(params["function"])
    # A vector of half takes no float as an operand.
    cast = "(__typeof__(+(v)))" if has_half else ""
    formula = (
        _ACTIVATIONS[function]
        .replace("ZERO", "((__typeof__(+(v)))0)")
        .replace("ONE", "((__typeof__(+(v)))1)")
    )
    formula = formula.replace("V", "(v)").replace("M", f"({cast}(m))").replace("N", f"({cast}(n))")
    return {
        "NL_M": float_literal(float(params["a"])),
        "NL_N": float_literal(float(params["b"])),
        "PARAMS_NUM": len(PARAMETERS_OF.get(function, "")),
        "CLREF_ACTIVATE(v, m, n, ...)": f"({formula})",
    }


def _pooling(op: Pooling, source: Layout) -> Macros:
    slides = op.slides(source)
    macros: Macros = {f"POOL_SIZE_{axis}": each.taps for axis, each in zip("ZYX", slides, strict=True)}
    ends = [
        each.offset + (each.outputs - 1) * each.stride + (each.taps - 1) * each.dilation for each in slides
    ]
    pairs = list(zip(slides, ends, strict=True))
    if any(each.offset < 0 or end >= each.extent for each, end in pairs):
        # The first spelling is that of the releases up to 2021.
        macros.update(CHECK_BOUNDRY=1, CHECK_BOUNDARY=1)
    if op.mode == "max":
        return macros | {"MAX_POOLING": 1, "DONT_CARE_KERNEL_DIVIDER": 1}
    leaves_padding = any(end >= each.extent + op.counted_margin(each) for each, end in pairs)
    divider = "DYNAMIC" if op.mode != "average" else "DYNAMIC_WITH_PADDING" if leaves_padding else "FIXED"
    return macros | {"AVG_POOLING": 1, f"{divider}_KERNEL_DIVIDER": 1}
