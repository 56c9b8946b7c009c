"""What fully_connected and convolution do before and after their sums."""

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.weighted import FusedActivation, Weighted
from clref.layouts.problem import Problem
from clref.reference.conversion import convert, narrow_toward_zero, round_half_away
from clref.reference.ops.elementwise import clamp, widened


def float_operands(problem: Problem[Weighted], arrays: Arrays) -> tuple[Array, Array, Array | None]:
    """The input, weights and bias, each rounded to the input's type and then widened for exact products."""
    wide = {role: convert(array, problem.input.dtype).astype(np.float64) for role, array in arrays.items()}
    return wide["input"], wide["weights"], wide.get("bias")


def finish_float(total: Array, problem: Problem[Weighted], arithmetic: Arithmetic) -> Array:
    if not arithmetic.is_float64:
        total = (convert if arithmetic.store == "nearest" else narrow_toward_zero)(
            total, problem.output.dtype
        )
    return activate(total, problem.op.activation)


def finish_quantised(values: Array, problem: Problem[Weighted], arithmetic: Arithmetic) -> Array:
    return convert(round_half_away(values) if arithmetic.store == "nearest" else values, problem.output.dtype)


def quantisation_factors(
    problem: Problem[Weighted], arrays: Arrays, arithmetic: Arithmetic
) -> tuple[Array, Array, Array]:
    """The factors of the weights (per feature), the input and the output, in the type of the scaling."""
    weights, input, output = arrays.get("weights_qf", 1), problem.op.input_qf, problem.op.output_qf
    return widened(weights, arithmetic), widened(input, arithmetic), widened(output, arithmetic)


def activate(values: Array, activation: FusedActivation) -> Array:
    """The fused activation, in the type of `values`."""
    zero, a, b = (np.float32(number).astype(values.dtype) for number in (0, activation.a, activation.b))
    if activation.function == "relu":
        return np.where(values < 0, zero, values)
    if activation.function == "relu_negative_slope":
        # clDNN adds max(v, 0), which turns a product of -0 into +0.
        return np.where(values < 0, a * values + zero, values)
    if activation.function == "clamp":
        return clamp(values, a, b)
    return values
