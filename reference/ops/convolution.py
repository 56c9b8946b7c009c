"""convolution."""

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.weighted import is_quantised
from clref.layouts.problem import Problem
from clref.reference.ops import weighted
from clref.reference.ops.window import integer_convolution, tap
from clref.reference.summation import sum_products, window_order

# Outputs summed at a time: their temporaries then stay in the cache.
_SLAB_ELEMENTS = 2**15


def convolution(problem: Problem[Convolution], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    if is_quantised(problem.inputs):
        return _quantised(problem, arrays, arithmetic)
    op, (batch, outputs, *size) = problem.op, problem.output.shape
    source, weights, bias = weighted.float_operands(problem, arrays)
    _, channels, rows, columns = weights.shape
    order = window_order(channels, rows, columns, arithmetic)
    # Axes from here on: group, output of the group, position (b, y, x).
    source = source.reshape(batch, op.groups, channels, *source.shape[2:]).transpose(2, 1, 0, 3, 4)
    taps = {
        (y, x): tap(source, op, y, x, tuple(size)).reshape(channels, op.groups, 1, -1)
        for y, x in np.ndindex(rows, columns)
    }
    factors = weights.transpose(1, 2, 3, 0).reshape(channels, rows, columns, op.groups, -1, 1)
    bias = None if bias is None else bias.reshape(op.groups, -1, 1)
    step = max(64, _SLAB_ELEMENTS // outputs)
    slabs = [
        sum_products(
            ((taps[y, x][c, ..., at : at + step], factors[c, y, x]) for c, y, x in order),
            arithmetic,
            bias,
            problem.input.dtype,
        )
        for at in range(0, batch * size[0] * size[1], step)
    ]
    total = np.concatenate(slabs, -1).reshape(outputs, batch, *size).swapaxes(0, 1)
    return weighted.finish_float(total, problem, arithmetic)


def _quantised(problem: Problem[Convolution], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    op, bias = problem.op, arrays.get("bias")
    total = integer_convolution(arrays["input"], arrays["weights"], op, problem.output.shape[2:], op.groups)
    if bias is not None and bias.dtype.kind == "i":
        total, bias = total + bias, None
    weights_qf, input_qf, output_qf = weighted.quantisation_factors(problem, arrays, arithmetic)
    scaled = total.astype(np.int32).astype(input_qf.dtype) * (weights_qf * input_qf)
    activated = weighted.activate(scaled if bias is None else scaled + bias, op.activation)
    return weighted.finish_quantised(activated * output_qf, problem, arithmetic)
