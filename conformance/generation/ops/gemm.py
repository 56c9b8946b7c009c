"""Problems for gemm."""

from clref.conformance.generation.ops.operands import beside, main_input, with_output
from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import FLOATS
from clref.layouts.ops.gemm import GEMM_ACCUMULATIONS, Gemm
from clref.layouts.problem import Problem


def gemm(pick: Picker) -> Problem[Gemm]:
    left = main_input(pick, FLOATS, 500)
    op = Gemm(
        alpha=pick.number("alpha", "1 0.3 -2"),
        beta=pick.number("beta", "1 0.7 0"),
        transpose_input0=pick.chance("transpose_input0"),
        transpose_input1=pick.chance("transpose_input1"),
        accumulation=pick.one("accumulation", ("any", *GEMM_ACCUMULATIONS)),
    )
    matrix = (left.shape[-2 if op.transpose_input0 else -1], pick.extent("columns", (8,), most=17))
    leading = [
        pick.one(f"input1.{axis}", (extent, 1, 2 * extent if extent < 3 else extent))
        for axis, extent in zip(left.axes[:-2], left.shape, strict=False)
    ]
    shape = (*leading, *matrix[:: -1 if op.transpose_input1 else 1])
    dtype = pick.dtype("input1", (left.dtype, left.dtype, *FLOATS))
    inputs = {"input0": left, "input1": beside(pick, "input1", left, dtype, shape)}
    if pick.chance("input2"):
        periods = [
            pick.one(f"input2.{axis}", (n, n, 1, n if n % 2 else n // 2))
            for axis, n in zip(left.axes, op.output_shape(inputs), strict=True)
        ]
        inputs["input2"] = beside(pick, "input2", left, pick.dtype("input2", FLOATS), periods)
    return with_output(pick, op, inputs)
