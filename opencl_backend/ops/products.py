"""An op as a product of matrices: its sizes, and how its elements lie side by side in memory."""

import math
from typing import Any, NamedTuple

from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.fully_connected import terms_of
from clref.layouts.ops.gemm import Gemm
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops.window import window_params


class Product(NamedTuple):
    """The sizes of the matrices in one layer, which is a group of a convolution or one matrix of a gemm."""

    rows: int
    columns: int
    terms: int
    layers: int
    window: tuple[int, ...] = (1, 1)

    @classmethod
    def of(cls, problem: Problem[Any]) -> "Product":
        if isinstance(problem.op, Gemm):
            *leading, rows, columns = problem.output.shape
            terms = problem.input.shape[-2 if problem.op.transpose_input0 else -1]
            return cls(rows, columns, terms, math.prod(leading))
        weights, is_convolution = problem.inputs["weights"], isinstance(problem.op, Convolution)
        groups, features = problem.op.groups if is_convolution else 1, weights.shape[0]
        window = (weights if is_convolution else problem.input).shape[2:]
        return cls(features // groups, problem.output.count // features, terms_of(weights), groups, window)

    def tiles(self, rows: int, columns: int) -> int:
        return ceil_div(self.rows, rows) * ceil_div(self.columns, columns) * self.layers

    @property
    def params(self) -> dict[str, Param]:
        return {"ROWS": self.rows, "COLUMNS": self.columns, "TERMS": self.terms, "LAYERS": self.layers}


def geometry(problem: Problem[Any]) -> dict[str, Param]:
    """The window of a convolution. That of fully_connected is the whole input."""
    window = Product.of(problem).window
    if not isinstance(problem.op, Convolution):
        fixed: dict[str, Param] = {"STRIDE": (1, 1), "DILATION": (1, 1), "ORIGIN": (0, 0), "REACH": 0}
        return {**fixed, "HAS_MARGIN": 0, "WINDOW": window}
    before, after = problem.op.margins(problem.input, window, problem.output.shape[2:])
    return {**window_params(problem, window), "HAS_MARGIN": int(any(before + after)), "WINDOW": window}


def aligned_run(layout: Layout, axes: str) -> int:
    """8, 4, 2 or 1: counted along `axes` in C order, each run of so many elements is one aligned access.

    >>> [aligned_run(Layout.parse(text), "yx") for text in ("f16:bfyx:2x3x14x14", "f16:bfyx:2x3x4x8:x=2")]
    [4, 2]
    """
    if layout.format.swizzle:
        return 1
    run, left = 1, [axis for axis in axes if layout.extent(axis) > 1]
    for digit, radix in zip(layout.format.digits[::-1], layout.radices[::-1], strict=True):
        if radix == 1:
            continue
        if not left or digit.axes != left[-1] or digit.divisor > 1:
            break
        axis = left.pop()
        run *= math.gcd(layout.extent(axis), radix, layout.padding(axis)[0])
        if radix != layout.extent(axis) or any(layout.padding(axis)):
            break
    return math.gcd(run, 8)
