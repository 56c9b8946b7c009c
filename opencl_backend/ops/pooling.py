"""The kernels of pooling."""

from clref.layouts.ops.pooling import POOLING_MODES, Pooling
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, Kernel, SupportKey, tuned_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops import window_rows
from clref.opencl_backend.ops.weighted import FLOAT_NAMES
from clref.opencl_backend.runtime.description import DeviceDescription


class PoolingGeneral(Kernel[Pooling]):
    name = "pooling_general"
    op = "pooling"
    key = EVERY_TYPE

    def params(self, problem: Problem[Pooling], device: DeviceDescription) -> dict[str, Param]:
        op, slides = problem.op, problem.op.slides(problem.input)
        _, _, taps, strides, dilations, offsets = zip(*slides, strict=True)
        return {
            "MODE": POOLING_MODES.index(op.mode),
            "TAPS": taps,
            "STRIDE": strides,
            "DILATION": dilations,
            "ORIGIN": offsets,
            "COUNTED_MARGIN": tuple(map(op.counted_margin, slides)),
            # Widens the indices if a far tap would overflow them.
            "REACH": max(
                s.extent + 2 * abs(s.offset) + s.outputs * s.stride + s.taps * s.dilation for s in slides
            ),
        }


class PoolingRows(PoolingGeneral):
    name = "pooling_rows"
    key = SupportKey(input_dtypes=FLOAT_NAMES)

    def validate(self, problem: Problem[Pooling], device: DeviceDescription) -> str | None:
        depth, rows, columns = problem.op.slides(problem.input)
        if (depth.outputs, depth.taps, depth.stride, depth.offset) != (depth.extent, 1, 1, 0):
            return "pools only over y and x"
        return window_rows.obstacle(problem.output, rows, columns)

    def priority(self, problem: Problem[Pooling], device: DeviceDescription) -> float:
        return tuned_priority(problem, 5)

    def dispatch(self, problem: Problem[Pooling], device: DeviceDescription) -> Dispatch:
        _, rows, columns = problem.op.slides(problem.input)
        width = min(map(window_rows.feature_vector, problem.layouts.values()))
        return window_rows.launch(problem.output, rows, columns, width, device, self.params(problem, device))
