"""The kernels of convolution."""

import dataclasses
import math

from clref.layouts.arithmetic import STANDARD, Arithmetic
from clref.layouts.integers import ceil_div
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.window import Slide
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, SupportKey, gpu_priority, per_item
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops import window_rows
from clref.opencl_backend.ops.weighted import FLOAT_NAMES, WeightedKernel
from clref.opencl_backend.ops.window import window_params
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.programs import KERNELS


def groups_obstacle(op: Convolution) -> str | None:
    return f"takes only groups=1, not groups={op.groups}" if op.groups > 1 else None


class ConvolutionGeneral(WeightedKernel[Convolution]):
    name = "convolution_general"
    op = "convolution"
    key = EVERY_TYPE

    def params(self, problem: Problem[Convolution], device: DeviceDescription) -> dict[str, Param]:
        window = window_params(problem, problem.inputs["weights"].shape[2:])
        return {**super().params(problem, device), **window, "GROUPS": problem.op.groups}


class _ConvolutionOsv16(ConvolutionGeneral):
    source = KERNELS / "convolution_osv16.cl"

    def validate(self, problem: Problem[Convolution], device: DeviceDescription) -> str | None:
        return groups_obstacle(problem.op)

    def priority(self, problem: Problem[Convolution], device: DeviceDescription) -> float:
        return 4

    def arithmetic(self, problem: Problem[Convolution], device: DeviceDescription) -> Arithmetic:
        return STANDARD

    def dispatch(self, problem: Problem[Convolution], device: DeviceDescription) -> Dispatch:
        items = math.prod(map(ceil_div, problem.output.shape, (1, 16, 1, 4)))
        params = {
            **self.params(problem, device),
            "ITEMS": items,
            "CHANNEL_BLOCK": self.arithmetic(problem, device).channel_block,
            "STORED_PADDING": int(self.key.stored_padding),
        }
        return dataclasses.replace(per_item(items, device, params), entry="convolution_osv16")


class ConvolutionBfyxPadded(_ConvolutionOsv16):
    name = "convolution_bfyx_padded"
    key = SupportKey(
        input_dtypes=FLOAT_NAMES,
        input_formats=("bfyx",),
        weights_formats=("os_iyx_osv16",),
        stored_padding=True,
        different_weights_types=False,
    )


class ConvolutionFsv16(_ConvolutionOsv16):
    name = "convolution_fsv16"
    key = SupportKey(
        input_dtypes=FLOAT_NAMES,
        input_formats=("b_fs_yx_fsv16",),
        weights_formats=("os_is_yx_isv16_osv16",),
        different_weights_types=False,
    )

    def arithmetic(self, problem: Problem[Convolution], device: DeviceDescription) -> Arithmetic:
        return STANDARD if problem.op.arithmetic(problem.inputs) else Arithmetic(channel_block=16)


class ConvolutionDepthwise(ConvolutionGeneral):
    name = "convolution_depthwise"
    key = SupportKey(input_dtypes=FLOAT_NAMES, different_weights_types=False, only_depthwise=True)

    def validate(self, problem: Problem[Convolution], device: DeviceDescription) -> str | None:
        return window_rows.obstacle(problem.output, *_slides(problem))

    def priority(self, problem: Problem[Convolution], device: DeviceDescription) -> float:
        # With many outputs for each input feature, the product of matrices shares more of its loads.
        return gpu_priority(problem, device, 1 if problem.output.shape[1] <= 4 * problem.op.groups else 5)

    def dispatch(self, problem: Problem[Convolution], device: DeviceDescription) -> Dispatch:
        source, output, (rows, columns) = problem.input, problem.output, _slides(problem)
        keeps_features = output.shape[1] == source.shape[1]
        width = min(map(window_rows.feature_vector, (source, output))) if keeps_features else 1
        return window_rows.launch(output, rows, columns, width, device, self.params(problem, device))


def _slides(problem: Problem[Convolution]) -> tuple[Slide, Slide]:
    op, tensors = problem.op, (problem.input, problem.output, problem.inputs["weights"])
    sizes = [layout.shape[2:] for layout in tensors]
    rows, columns = map(Slide, *sizes, op.stride, op.dilation, op.input_offset)
    return rows, columns
