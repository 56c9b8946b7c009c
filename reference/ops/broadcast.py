"""broadcast."""

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.problem import Problem


def broadcast(problem: Problem[Broadcast], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    periods = problem.op.periods(problem.input)
    repeats = [size // period for size, period in zip(problem.output.shape, periods, strict=True)]
    return np.tile(arrays["input"].reshape(periods), repeats)
