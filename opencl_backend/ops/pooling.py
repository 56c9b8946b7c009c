"""The kernels of pooling."""

import math

from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout
from clref.layouts.ops.pooling import POOLING_MODES, Pooling
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import (
    EVERY_TYPE,
    Dispatch,
    Kernel,
    SupportKey,
    per_item,
    tuned_priority,
)
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops import locate
from clref.opencl_backend.ops.weighted import FLOAT_NAMES
from clref.opencl_backend.runtime.description import DeviceDescription

_MAX_TILE = 8
# A specialised build unrolls this many.
_MAX_LOADS = 64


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
        if ((rows.taps - 1) * rows.dilation + 1) * columns.taps > _MAX_LOADS:
            return f"takes windows of up to {_MAX_LOADS} elements"
        return locate.obstacle(problem.output)

    def priority(self, problem: Problem[Pooling], device: DeviceDescription) -> float:
        return tuned_priority(problem, 5)

    def dispatch(self, problem: Problem[Pooling], device: DeviceDescription) -> Dispatch:
        output, width = problem.output, min(map(_feature_vector, problem.layouts.values()))
        tile, digits = _tile(problem, width), []
        for axis, divisor, modulus in reversed(output.format.digits):
            # An item takes the first steps of y and f itself.
            step = max(divisor, {"y": tile, "f": width}.get(axis, 1))
            span = divisor * modulus if modulus else output.extent(axis)
            digits.append((ceil_div(span, step), output.axes.index(axis), step))
        items = math.prod([radix for radix, _, _ in digits])
        params = self.params(problem, device) | locate.digit_params(digits, (0,) * len(output.shape))
        return per_item(
            items, device, params | {"ITEMS": items, "TILE": tile, "WIDTH": width}, {"MAX_TILE": _MAX_TILE}
        )


def _feature_vector(layout: Layout) -> int:
    """How many features, 128 bits at most, always lie together and aligned."""
    if layout.format.digits[-1][:2] != ("f", 1) or layout.axes[1] != "f":
        return 1
    return math.gcd(128 // layout.dtype.size_bits, layout.radices[-1], layout.padding("f")[0])


def _tile(problem: Problem[Pooling], width: int) -> int:
    """The rows of outputs for one item: as many as fit in registers, with little wasted on the last tile."""
    _, rows, columns = problem.op.slides(problem.input)
    if len(problem.output.format.lines["y"]) > 1:
        return 1
    window = (rows.taps - 1) * rows.dilation + 1
    most = min(_MAX_TILE, 16 // width, (_MAX_LOADS // columns.taps - window) // rows.stride + 1)
    return ceil_div(rows.outputs, ceil_div(rows.outputs, most))
