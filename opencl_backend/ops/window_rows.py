"""The work-items of kernels/window_rows.h, which the tuned pooling and the depthwise convolution share."""

import math

from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout
from clref.layouts.ops.window import Slide
from clref.opencl_backend.build.kernel import Dispatch, per_item
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops import locate
from clref.opencl_backend.runtime.description import DeviceDescription

_MAX_TILE = 8
_MAX_SUMS = 16
# A specialised build unrolls this many.
_MAX_LOADS = 64


def obstacle(output: Layout, rows: Slide, columns: Slide) -> str | None:
    if _span(rows) * columns.taps > _MAX_LOADS:
        return f"takes windows of up to {_MAX_LOADS} elements, counting the rows that a dilation skips"
    return locate.obstacle(output)


def feature_vector(layout: Layout) -> int:
    """How many features, 128 bits at most, always lie together and aligned."""
    if layout.format.digits[-1][:2] != ("f", 1) or layout.axes[1] != "f":
        return 1
    return math.gcd(128 // layout.dtype.size_bits, layout.radices[-1], layout.padding("f")[0])


def launch(
    output: Layout,
    rows: Slide,
    columns: Slide,
    width: int,
    device: DeviceDescription,
    params: dict[str, Param],
) -> Dispatch:
    """The launch in which each work-item takes a tile of rows and `width` features."""
    tile, digits = _tile(output, rows, columns, width), []
    for axis, divisor, modulus in reversed(output.format.digits):
        # An item takes the first steps of y and f itself.
        step = max(divisor, {"y": tile, "f": width}.get(axis, 1))
        span = divisor * modulus if modulus else output.extent(axis)
        digits.append((ceil_div(span, step), output.axes.index(axis), step))
    items = math.prod([radix for radix, _, _ in digits])
    params = params | locate.digit_params(digits, output)
    return per_item(
        items, device, params | {"ITEMS": items, "TILE": tile, "WIDTH": width}, {"MAX_TILE": _MAX_TILE}
    )


def _span(slide: Slide) -> int:
    return (slide.taps - 1) * slide.dilation + 1


def _tile(output: Layout, rows: Slide, columns: Slide, width: int) -> int:
    """The rows of outputs for one item: as many as fit in registers, with little wasted on the last tile."""
    if len(output.format.lines["y"]) > 1:
        return 1
    most = min(_MAX_TILE, _MAX_SUMS // width, (_MAX_LOADS // columns.taps - _span(rows)) // rows.stride + 1)
    return ceil_div(rows.outputs, ceil_div(rows.outputs, most))
