"""What the kernel classes of fully_connected and convolution share; kernels/weighted.h reads these macros."""

from typing import TypeVar

from clref.layouts.arithmetic import STANDARD, Arithmetic
from clref.layouts.dtypes import DTYPES
from clref.layouts.ops.weighted import FUSED_FUNCTIONS, Weighted
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import Kernel
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.build.type_codes import TYPE_CODES
from clref.opencl_backend.runtime.description import DeviceDescription

WeightedT = TypeVar("WeightedT", bound=Weighted)
FLOAT_NAMES = ("f32", "f16", "bf16")


class WeightedKernel(Kernel[WeightedT]):
    """Sums as the op's `accumulation` asks, unless a subclass declares its own arithmetic."""

    def arithmetic(self, problem: Problem[WeightedT], device: DeviceDescription) -> Arithmetic:
        return problem.op.arithmetic(problem.inputs) or STANDARD

    def params(self, problem: Problem[WeightedT], device: DeviceDescription) -> dict[str, Param]:
        op, arithmetic = problem.op, self.arithmetic(problem, device)
        return {
            "ACCUMULATOR": TYPE_CODES[DTYPES[arithmetic.accumulator]],
            "IS_FUSED": int(arithmetic.product == "fused"),
            "ACTIVATION": FUSED_FUNCTIONS.index(op.activation.function),
            "ACTIVATION_A": op.activation.a,
            "ACTIVATION_B": op.activation.b,
            "INPUT_QF": op.input_qf,
            "OUTPUT_QF": op.output_qf,
        }
