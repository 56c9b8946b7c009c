"""activation, eltwise, scale and quantize. Floats are widened to f32 and rounded to their type at the end."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.elementwise import Activation, Eltwise, Quantize, Scale
from clref.layouts.problem import Problem
from clref.reference import elementary
from clref.reference.conversion import convert, round_half_away


def widened(values: Any, arithmetic: Arithmetic) -> Array:
    """In the type in which floats are worked on."""
    return np.asarray(values).astype(np.float64 if arithmetic.is_float64 else np.float32, copy=False)


def clamp(x: Array, low: Any, high: Any) -> Array:
    capped = np.where(x > high, high, x)
    return np.where(capped < low, low, capped)


def _sigmoid(x: Array) -> Array:
    small = elementary.exp(-np.abs(x))
    result: Array = np.where(x < 0, small, 1) / (1 + small)
    return result


def _elu(x: Array, a: Array) -> Array:
    return np.where(x < 0, a * elementary.expm1(x), x)


_FUNCTIONS: dict[str, Callable[[Array, Array, Array], Any]] = {
    "relu": lambda x, a, b: np.where(x < 0, 0, x),
    "clamp": clamp,
    "abs": lambda x, a, b: np.abs(x),
    "negative": lambda x, a, b: -x,
    "negation": lambda x, a, b: x == 0,
    "sign": lambda x, a, b: np.where(x > 0, 1, np.where(x < 0, -1, x)),
    "relu_negative_slope": lambda x, a, b: np.where(x < 0, a * x, x),
    "linear": lambda x, a, b: a * x + b,
    "hard_sigmoid": lambda x, a, b: clamp(a * x + b, 0, 1),
    "square": lambda x, a, b: x * x,
    "sqrt": lambda x, a, b: np.sqrt(x),
    "reciprocal": lambda x, a, b: 1 / x,
    "floor": lambda x, a, b: np.floor(x),
    "ceil": lambda x, a, b: np.ceil(x),
    "softsign": lambda x, a, b: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
    "log": lambda x, a, b: elementary.log(x),
    "pow": lambda x, a, b: elementary.signed_power(x, a),
    "exp": lambda x, a, b: elementary.exp(x),
    "sigmoid": lambda x, a, b: _sigmoid(x),
    "tanh": lambda x, a, b: elementary.tanh(x),
    "elu": lambda x, a, b: _elu(x, a),
    "selu": lambda x, a, b: b * _elu(x, a),
    "softplus": lambda x, a, b: np.where(x > 0, x, 0) + elementary.log1p(elementary.exp(-np.abs(x))),
}


def activation(problem: Problem[Activation], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    op, dtype = problem.op, problem.input.dtype
    operands = (arrays["input"], arrays.get("slope", np.array(op.a, np.float32)), np.array(op.b, np.float32))
    if not dtype.is_float:
        return np.asarray(_FUNCTIONS[op.function](*(convert(v, dtype).astype(np.int64) for v in operands)))
    if arithmetic.is_float64:
        return np.asarray(_FUNCTIONS[op.function](*(widened(v, arithmetic) for v in operands)))
    x, a, b = (widened(convert(values, dtype), arithmetic) for values in operands)
    result = convert(_FUNCTIONS[op.function](x, a, b), dtype)
    # As in the fused activation, a product of -0 becomes +0.
    return np.where(x < 0, result + 0, result) if op.function == "relu_negative_slope" else result


def _floor_mod(a: Array, b: Array) -> Array:
    rest = np.fmod(a, b)
    return np.where(rest == 0, np.copysign(rest, b), np.where((rest < 0) != (b < 0), rest + b, rest))


def _whole_power(a: Array, b: Array) -> Array:
    fraction = np.where(np.abs(a) == 1, a ** (b & 1), 0)
    return np.where(b < 0, fraction, a ** np.maximum(b, 0))


_Binary = Callable[[Array, Array], Any]
_REAL_MODES: dict[str, _Binary] = {
    "sum": np.add,
    "sub": np.subtract,
    "prod": np.multiply,
    "div": np.divide,
    "max": elementary.maximum,
    "min": elementary.minimum,
    "squared_diff": lambda a, b: np.square(a - b),
    "mod": np.fmod,
    "floor_mod": _floor_mod,
    "pow": elementary.signed_power,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "logic_and": np.logical_and,
    "logic_or": np.logical_or,
    "logic_xor": np.logical_xor,
}
# NumPy's integer quotient and remainders by zero are 0, as ours are.
_INTEGER_MODES: dict[str, _Binary] = {
    **_REAL_MODES,
    "div": lambda a, b: (a - np.fmod(a, b)) // b,
    "max": np.maximum,
    "min": np.minimum,
    "floor_mod": np.mod,
    "pow": _whole_power,
}


def eltwise(problem: Problem[Eltwise], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    op, operands = problem.op, [arrays[role] for role in problem.inputs]
    if not op.is_real(problem.inputs):
        return functools.reduce(_INTEGER_MODES[op.mode], [values.astype(np.int64) for values in operands])
    operands = [widened(values, arithmetic) for values in operands]
    if op.coefficients:
        operands = list(map(np.multiply, widened(op.coefficients, arithmetic), operands))
    return functools.reduce(_REAL_MODES[op.mode], operands)


def scale(problem: Problem[Scale], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    product: Array = widened(arrays["input"], arithmetic) * arrays["scale"]
    return product + arrays["bias"] if "bias" in arrays else product


def quantize(problem: Problem[Quantize], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    x, low, high, output_low, output_high = (widened(arrays[role], arithmetic) for role in problem.op.roles)
    steps = problem.op.levels - 1
    snapped = round_half_away((x - low) / (high - low) * steps) / steps * (output_high - output_low)
    return np.where(x <= low, output_low, np.where(x > high, output_high, snapped + output_low))
