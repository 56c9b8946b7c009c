"""binary_convolution, as an ordinary convolution of ±1."""

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.binary_convolution import BinaryConvolution
from clref.layouts.problem import Problem
from clref.reference.ops.window import integer_convolution


def binary_convolution(problem: Problem[BinaryConvolution], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    op, size = problem.op, problem.output.shape[2:]
    return integer_convolution(arrays["input"], arrays["weights"], op, size, off_input=op.off_input).astype(
        np.float64
    )
