"""gemm."""

from collections.abc import Sequence

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.gemm import Gemm
from clref.layouts.problem import Problem
from clref.reference.ops.elementwise import widened
from clref.reference.summation import sum_products


def gemm(problem: Problem[Gemm], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    op, shape = problem.op, problem.output.shape
    left, right = (
        _repeated(arrays[role].mT if is_transposed else arrays[role], shape[:-2]).astype(np.float64)
        for role, is_transposed in zip(op.roles, (op.transpose_input0, op.transpose_input1), strict=True)
    )
    terms = ((left[..., k, None], right[..., k, None, :]) for k in range(left.shape[-1]))
    dtype = problem.input.dtype
    total = sum_products(
        terms, arithmetic, operands=dtype if problem.inputs["input1"].dtype is dtype else None
    )
    result: Array = widened(op.alpha, arithmetic) * widened(total, arithmetic)
    if op.adds(problem.inputs):
        result = result + widened(op.beta, arithmetic) * widened(
            _repeated(arrays["input2"], shape), arithmetic
        )
    return result


def _repeated(values: Array, leading: Sequence[int]) -> Array:
    repeats = list(map(int.__floordiv__, leading, values.shape))
    return np.tile(values, repeats + [1] * (values.ndim - len(repeats)))
