"""The kernels of deconvolution."""

from clref.layouts.ops.deconvolution import Deconvolution
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops.weighted import WeightedKernel
from clref.opencl_backend.ops.window import window_params
from clref.opencl_backend.runtime.description import DeviceDescription


class DeconvolutionGeneral(WeightedKernel[Deconvolution]):
    name = "deconvolution_general"
    op = "deconvolution"

    def params(self, problem: Problem[Deconvolution], device: DeviceDescription) -> dict[str, Param]:
        window = window_params(problem, problem.inputs["weights"].shape[2:])
        return {**super().params(problem, device), **window, "GROUPS": problem.op.groups}
