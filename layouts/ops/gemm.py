"""gemm: matrix products, with rows on y and columns on x."""

from dataclasses import dataclass

from clref.layouts.arithmetic import STANDARD, Arithmetic
from clref.layouts.dtypes import FLOATS
from clref.layouts.errors import InputError
from clref.layouts.ops.operands import require_alike
from clref.layouts.ops.parameters import flag, one_of, real
from clref.layouts.problem import Inputs, Op

GEMM_ACCUMULATIONS = ("f32_fma_chain", "any")


@dataclass(frozen=True)
class Gemm(Op):
    """alpha * input0 @ input1 + beta * input2. The axes before y, and all of input2's, repeat by modulo.

    With beta = 0, which is the default, input2 is not read.
    """

    name = "gemm"
    roles = ("input0", "input1")
    optional_roles = ("input2",)

    alpha: float = 1.0
    beta: float = 0.0
    transpose_input0: bool = False
    transpose_input1: bool = False
    accumulation: str = "f32_fma_chain"

    def __post_init__(self) -> None:
        self._check(real, "alpha", "beta")
        self._check(flag, "transpose_input0", "transpose_input1")
        one_of(self.accumulation, "accumulation", GEMM_ACCUMULATIONS)

    def arithmetic(self, inputs: Inputs) -> Arithmetic | None:
        return None if self.accumulation == "any" else STANDARD

    def adds(self, inputs: Inputs) -> bool:
        return "input2" in inputs and self.beta != 0

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        left, right = require_alike(self, inputs, FLOATS), inputs["input1"]
        rows, terms = left.shape[-2:][:: -1 if self.transpose_input0 else 1]
        right_terms, columns = right.shape[-2:][:: -1 if self.transpose_input1 else 1]
        if terms != right_terms:
            raise InputError(
                f"gemm pairs {terms} columns of {left} with {right_terms} rows of {right}; "
                "the two must be equal, so check the shapes and the transposes"
            )
        shape = (*map(max, left.shape[:-2], right.shape[:-2]), rows, columns)
        for role, layout in inputs.items():
            repeated = layout.axes if role == "input2" else layout.axes[:-2]
            for axis, extent, wanted in zip(repeated, layout.shape, shape, strict=False):
                if wanted % extent:
                    raise InputError(
                        f"the {role} of gemm is {layout}, with {extent} on {axis}; "
                        f"that must divide the output's {wanted}"
                    )
        return shape
