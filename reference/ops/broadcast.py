"""broadcast."""

from collections.abc import Mapping

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.problem import Problem


def broadcast(problem: Problem[Broadcast], arrays: Mapping[str, Array], arithmetic: Arithmetic) -> Array:
    periods = problem.op.periods(problem.input)
    repeats = [size // period for size, period in zip(problem.output.shape, periods, strict=True)]
    return np.tile(arrays["input"].reshape(periods), repeats)
