"""The macros of a sliding window."""

from typing import Any

from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel_macros import Param


def window_params(problem: Problem[Any], window: tuple[int, ...]) -> dict[str, Param]:
    """Pairs in the order y, x. REACH is there so that indices widen if a far tap would overflow them."""
    op = problem.op
    _, after = op.margins(problem.input, window, problem.output.shape[2:])
    reach = sum(after) + sum(problem.input.shape[2:]) + sum(map(abs, op.input_offset))
    return {"STRIDE": op.stride, "DILATION": op.dilation, "ORIGIN": op.input_offset, "REACH": reach}
