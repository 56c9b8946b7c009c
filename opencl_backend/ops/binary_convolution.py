"""The kernels of binary_convolution."""

from clref.layouts.ops.binary_convolution import BinaryConvolution
from clref.layouts.problem import Problem
from clref.opencl_backend.description import DeviceDescription
from clref.opencl_backend.kernel import Kernel
from clref.opencl_backend.macros import Param
from clref.opencl_backend.ops.window import window_params


class BinaryConvolutionGeneral(Kernel[BinaryConvolution]):
    name = "binary_convolution_general"
    op = "binary_convolution"

    def params(self, problem: Problem[BinaryConvolution], device: DeviceDescription) -> dict[str, Param]:
        return {
            **window_params(problem, problem.inputs["weights"].shape[2:]),
            "OFF_INPUT": problem.op.off_input,
        }
