"""The kernels of binary_convolution."""

from clref.layouts.integers import ceil_div, round_up
from clref.layouts.ops.binary_convolution import BinaryConvolution
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, Kernel, SupportKey
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops.window import window_params
from clref.opencl_backend.runtime.description import DeviceDescription

_FEATURES_PER_ITEM = 16


class BinaryConvolutionGeneral(Kernel[BinaryConvolution]):
    name = "binary_convolution_general"
    op = "binary_convolution"
    key = EVERY_TYPE

    def params(self, problem: Problem[BinaryConvolution], device: DeviceDescription) -> dict[str, Param]:
        return {
            **window_params(problem, problem.inputs["weights"].shape[2:]),
            "OFF_INPUT": problem.op.off_input,
        }


class BinaryConvolutionXor(BinaryConvolutionGeneral):
    name = "binary_convolution_xor"
    key = SupportKey(
        input_formats=("b_fs_yx_32fp",),
        reorders_input=True,
        weights_formats=("os_is_yx_osv32_isv32p",),
        later_dtypes=("bf16",),
    )

    def validate(self, problem: Problem[BinaryConvolution], device: DeviceDescription) -> str | None:
        lower = problem.input.padding("f")[0]
        return (
            f"needs the input's padding before f to be a multiple of 32, not {lower}" if lower % 32 else None
        )

    def priority(self, problem: Problem[BinaryConvolution], device: DeviceDescription) -> float:
        return 3

    def dispatch(self, problem: Problem[BinaryConvolution], device: DeviceDescription) -> Dispatch:
        features, group = problem.output.shape[1], min(128, device.max_group_size)
        size = (round_up(problem.output.count // features, group), ceil_div(features, _FEATURES_PER_ITEM))
        return Dispatch(size, (group, 1), self.params(problem, device))
