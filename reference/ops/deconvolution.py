"""deconvolution. Each output sums, in the order c, y, x of the weights, only the taps that reach it."""

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.deconvolution import Deconvolution
from clref.layouts.ops.window import Slide
from clref.layouts.problem import Problem
from clref.reference.ops import weighted
from clref.reference.ops.window import overlap
from clref.reference.summation import sum_products, window_order


def deconvolution(problem: Problem[Deconvolution], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    op, (batch, _, *size) = problem.op, problem.output.shape
    source, weights, bias = weighted.float_operands(problem, arrays)
    _, channels, rows, columns = weights.shape
    # Axes from here on: b, group, output of the group, y, x.
    source = source.reshape(batch, op.groups, channels, 1, *source.shape[2:])
    weights = weights.reshape(op.groups, -1, channels, rows, columns, 1, 1)
    # A convolution's window, with the input and the output changing places.
    slides = list(
        map(Slide, size, source.shape[-2:], (rows, columns), op.stride, op.dilation, op.input_offset)
    )

    def term(channel: int, row: int, column: int) -> tuple[Array, Array]:
        inputs, outputs = zip(*map(overlap, slides, (row, column)), strict=True)
        # Where the tap does not land the product is -0, which changes no sum.
        values, factors = np.full((batch, op.groups, 1, *size), -0.0), np.zeros((*weights.shape[:2], *size))
        values[..., *outputs] = source[:, :, channel][..., *inputs]
        factors[..., *outputs] = weights[:, :, channel, row, column]
        return values, factors

    terms = (term(*tap) for tap in window_order(channels, rows, columns, arithmetic))
    bias = None if bias is None else bias.reshape(op.groups, -1, 1, 1)
    total = sum_products(terms, arithmetic, bias, problem.input.dtype)
    return weighted.finish_float(total.reshape(problem.output.shape), problem, arithmetic)
