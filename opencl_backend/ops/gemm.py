"""The kernels of gemm."""

from clref.layouts.ops.gemm import Gemm
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Kernel
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.runtime.description import DeviceDescription


class GemmGeneral(Kernel[Gemm]):
    name = "gemm_general"
    op = "gemm"
    key = EVERY_TYPE

    def params(self, problem: Problem[Gemm], device: DeviceDescription) -> dict[str, Param]:
        op = problem.op
        transposes = {"TRANSPOSE0": int(op.transpose_input0), "TRANSPOSE1": int(op.transpose_input1)}
        return {**transposes, "ADDS": int(op.adds(problem.inputs)), "ALPHA": op.alpha, "BETA": op.beta}
