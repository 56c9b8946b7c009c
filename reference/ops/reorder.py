"""reorder: apply the mean, if there is one. Every op's result is then converted to the output's type."""

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.reorder import Reorder
from clref.layouts.problem import Problem
from clref.reference.conversion import convert

_MODES = {"subtract": np.subtract, "mul": np.multiply, "div": np.divide}


def reorder(problem: Problem[Reorder], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    values, source = arrays["input"], problem.input
    if problem.op.uses_mean(problem.inputs):
        layout = problem.inputs["mean"]
        mean = arrays["mean"].reshape([layout.extent(axis) for axis in source.axes])
        mean = mean[
            np.ix_(*(np.arange(n) % period for n, period in zip(source.shape, mean.shape, strict=True)))
        ]
        values = values.astype(np.float64) if arithmetic.is_float64 else convert(values, layout.dtype)
        values = _MODES[problem.op.mean_mode](values, mean)
    return values.reshape(problem.output.shape)
