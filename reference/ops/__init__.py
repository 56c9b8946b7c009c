"""The reference function of every op: from logical inputs to the logical output."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clref.layouts.arithmetic import STANDARD, Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.problem import Problem
from clref.layouts.system.limits import require_memory
from clref.reference.conversion import convert
from clref.reference.ops import (
    binary_convolution,
    broadcast,
    convolution,
    deconvolution,
    elementwise,
    fully_connected,
    gemm,
    lrn,
    pooling,
    reductions,
    remapping,
    reorder,
    winograd,
)

FUNCTIONS: dict[str, Callable[[Problem[Any], Arrays, Arithmetic], Array]] = {
    "reorder": reorder.reorder,
    "winograd": winograd.winograd,
    "fully_connected": fully_connected.fully_connected,
    "broadcast": broadcast.broadcast,
    "lrn": lrn.lrn,
    "convolution": convolution.convolution,
    "binary_convolution": binary_convolution.binary_convolution,
    "activation": elementwise.activation,
    "eltwise": elementwise.eltwise,
    "scale": elementwise.scale,
    "quantize": elementwise.quantize,
    "concatenation": remapping.concatenation,
    "crop": remapping.crop,
    "permute": remapping.permute,
    "reshape": remapping.reshape,
    "border": remapping.border,
    "tile": remapping.tile,
    "gather": remapping.gather,
    "reduce": reductions.reduce,
    "softmax": reductions.softmax,
    "mvn": reductions.mvn,
    "pooling": pooling.pooling,
    "deconvolution": deconvolution.deconvolution,
    "gemm": gemm.gemm,
}


def evaluate(problem: Problem[Any], arrays: Arrays, arithmetic: Arithmetic | None = None) -> Array:
    """The logical output, in the output's type; in the float64 mode a float output stays float64."""
    arithmetic = arithmetic or problem.op.arithmetic(problem.inputs) or STANDARD
    output = problem.output
    require_memory(output.count * output.dtype.numpy.itemsize, f"the output {output}")
    # Overflow and NaN are results here, not accidents.
    with np.errstate(all="ignore"):
        result = FUNCTIONS[problem.op.name](problem, arrays, arithmetic)
        if arithmetic.is_float64 and output.dtype.is_float:
            return result.astype(np.float64)
        return convert(result, output.dtype)
