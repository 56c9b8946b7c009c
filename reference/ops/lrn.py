"""lrn, in f32 whatever the tensor's type, so that the squares of f16 values cannot overflow."""

import itertools

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.lrn import Lrn
from clref.layouts.problem import Problem
from clref.reference.elementary import power
from clref.reference.fma import fma
from clref.reference.summation import sum_products


def lrn(problem: Problem[Lrn], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    op, values = problem.op, arrays["input"].astype(np.float32)
    window_axes = (1,) if op.is_across else (2, 3)
    # Taps that lie off the tensor for every position add nothing, so they are left out.
    margins = [
        (min(op.reach_back, n - 1), min(op.size - 1 - op.reach_back, n - 1))
        if axis in window_axes
        else (0, 0)
        for axis, n in enumerate(values.shape)
    ]
    padded = np.pad(values, margins)
    shifts = [
        [slice(at, at + n) for at in range(sum(margin) + 1)]
        for margin, n in zip(margins, values.shape, strict=True)
    ]
    squares = sum_products(((padded[at], padded[at]) for at in itertools.product(*shifts)), arithmetic)

    divider = np.ones((1, 1, 1, 1), np.float32)
    for axis in window_axes:
        factors = np.full(values.shape[axis], op.dividers[0], np.float32)
        factors[-1] = op.dividers[1]
        divider = divider * factors.reshape(-1, *[1] * (3 - axis))
    if arithmetic.is_float64:
        exact: Array = values * np.power(op.k + op.alpha * squares / divider, -op.beta)
        return exact
    base = fma(np.float32(op.alpha) / divider, squares, np.float32(op.k))
    result: Array = values * power(base, -op.beta)
    return result
