"""winograd: each formula is evaluated from left to right."""

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.integers import ceil_div
from clref.layouts.ops.winograd import Winograd
from clref.layouts.problem import Problem
from clref.reference.ops.elementwise import widened

# Ninetieths, for components 1 to 6; components 0 and 7 are copies.
_WEIGHTS_6X3 = ((-20, -20, -20), (-20, 20, -20), (1, 2, 4), (1, -2, 4), (64, 32, 16), (64, -32, 16))


def winograd(problem: Problem[Winograd], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    transform, width = problem.op.transform, problem.output.shape[3]
    values = widened(arrays["input"], arithmetic)
    if transform == "data_forward":
        d0, d1, d2, d3 = _tiles(values, ceil_div(width, 4), step=2)
        parts = [d0 - d2, d1 + d2, d2 - d1, d1 - d3]
    elif transform == "data_inverse":
        m0, m1, m2, m3 = _tiles(values, ceil_div(width, 2), step=4)
        parts = [m0 + m1 + m2, m1 - m2 - m3]
    else:
        p, q, r = np.moveaxis(values, 3 if transform == "weights_2x3_rows" else 2, 0)
        if problem.op.is_6x3:
            p, q, r = (tap.astype(np.float64) for tap in (p, q, r))
            parts = [p, *(a / 90 * p + b / 90 * q + c / 90 * r for a, b, c in _WEIGHTS_6X3), r]
        else:
            parts = [p, 0.5 * (p + q + r), 0.5 * (p - q + r), r]
    return np.stack(parts, -1).reshape(*values.shape[:3], -1)[..., :width].astype(values.dtype)


def _tiles(rows: Array, count: int, step: int) -> list[Array]:
    """The four columns of each of `count` tiles; zero where the last tile runs past the row."""
    padded = np.pad(rows, [(0, 0)] * 3 + [(0, 4)])
    return [padded[..., column::step][..., :count] for column in range(4)]
