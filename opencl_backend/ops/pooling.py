"""The kernels of pooling."""

from clref.layouts.ops.pooling import POOLING_MODES, Pooling
from clref.layouts.problem import Problem
from clref.opencl_backend.description import DeviceDescription
from clref.opencl_backend.kernel import Kernel
from clref.opencl_backend.macros import Param


class PoolingGeneral(Kernel[Pooling]):
    name = "pooling_general"
    op = "pooling"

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
