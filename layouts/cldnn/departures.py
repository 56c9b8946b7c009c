"""Where clDNN 2019 R3, its host API or its kernels, departs from the truth for a given layout."""

import itertools
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from clref.layouts.cldnn.host import HostLayout, has_host_api
from clref.layouts.dtypes import CLDNN_TYPES
from clref.layouts.layout import Layout, as_layout
from clref.layouts.notation import write_coordinate


class Departure(NamedTuple):
    topic: Literal["size", "offset", "pitch", "padding", "shape"]
    message: str


class _Kernels(NamedTuple):
    """What upstream's kernels get right for one format."""

    both_sides: str = ""
    upper_side: str = ""
    also: Callable[[Layout, str], bool] = lambda layout, axis: False
    """Whether other padding of an axis happens to work."""
    needs: str = ""
    shape_works: Callable[[Layout], bool] = lambda layout: True


def _whole_blocks_of_b(block: int) -> _Kernels:
    return _Kernels(needs=f"B % {block} == 0", shape_works=lambda layout: layout.extent("b") % block == 0)


_ANY_PADDING = _Kernels("bfwzyx")

# A format without a row honours no padding and works for every shape.
_KERNELS = {
    **dict.fromkeys(("yxfb", "byxf", "bfyx", "fyxb", "bfzyx", "bfwzyx"), _ANY_PADDING),
    "b_fs_yx_fsv16": _Kernels("yx", "bf", lambda layout, axis: axis == "f" and layout.lower[1] % 16 == 0),
    "bf8_xy16": _Kernels("", "b"),
    "b_fs_yx_32fp": _Kernels("yx", "b"),
    "winograd_2x3_s1_data": _Kernels("", "bfyx"),
    "byxf_af32": _Kernels("byx"),
    "byx8_f4": _Kernels(
        "by", "", lambda layout, axis: sum(layout.padding(axis)) % layout.format.multiples[axis] == 0
    ),
    "fs_bs_yx_bsv4_fsv32": _Kernels("yx", "f"),
    "b_fs_yx_fsv4": _Kernels("yx", "b"),
    "fs_b_yx_fsv32": _Kernels("fyx"),
    "b_fs_zyx_fsv16": _Kernels(
        "",
        "bzyx",
        lambda layout, axis: axis == "b" and layout.extent("f") % 16 == 0,
        "B == 1 or F % 16 == 0",
        lambda layout: layout.extent("b") == 1 or layout.extent("f") % 16 == 0,
    ),
    "oiyx_o16": _Kernels(needs="F == 1", shape_works=lambda layout: layout.extent("f") == 1),
    "winograd_2x3_s1_fused_weights": _whole_blocks_of_b(8),
    "winograd_6x3_s1_fused_weights": _whole_blocks_of_b(16),
    "image_2d_weights_winograd_6x3_s1_fbxyb": _Kernels(
        needs="B == 16", shape_works=lambda layout: layout.extent("b") == 16
    ),
    "image_2d_weights_winograd_6x3_s1_xfbyb": _whole_blocks_of_b(16),
}


def departures(layout: Layout | str) -> list[Departure]:
    """Each way in which clDNN 2019 R3 disagrees with `layout`; none for a format or type that it lacks.

    The cost does not grow with the tensor: offsets are compared on both sides of every digit's step.
    """
    layout = as_layout(layout)
    if not has_host_api(layout.format) or layout.dtype not in CLDNN_TYPES:
        return []
    return [*_of_host(layout), *_of_kernels(layout)]


def _of_host(layout: Layout) -> Iterator[Departure]:
    host = HostLayout.of(layout)
    if host.bytes_count != layout.size_bytes:
        message = f"clDNN's host API gives a size of {host.bytes_count} bytes; it is {layout.size_bytes}"
        yield Departure("size", message)
    if layout.image:
        yield Departure("offset", "clDNN's host API treats an image as a plain buffer, not as pixels")
        return
    probes = np.array(list(itertools.product(*(_probes(layout, axis) for axis in layout.axes))), object).T
    true = layout.offset_unchecked(list(probes))
    claimed = host.linear_offset_unchecked(dict(zip(layout.axes, probes, strict=True)))
    if (wrong := np.flatnonzero(true != claimed)).size:
        first = wrong[0]
        place = write_coordinate(dict(zip(layout.axes, probes[:, first], strict=True)))
        yield Departure(
            "offset", f"clDNN's host API puts {place} at {claimed[first]}; it is at {true[first]}"
        )
    for axis, pitch in host.pitches.items():
        if layout.extent(axis) > 1 and pitch != (step := layout.offset(**{axis: 1}) - layout.offset()):
            yield Departure(
                "pitch",
                f"clDNN's host API gives {axis} a pitch of {pitch}; the true step from 0 to 1 is {step}",
            )


def _probes(layout: Layout, axis: str) -> list[int]:
    """The ends of an axis, and the coordinates at which one of its digits first steps."""
    steps = {digit.divisor for digit in layout.format.digits if axis in digit.axes} | {1}
    lower, extent = layout.padding(axis)[0], layout.extent(axis)
    return sorted({0, extent - 1} | {c for step in steps if (c := step - lower % step) < extent})


def _of_kernels(layout: Layout) -> Iterator[Departure]:
    kernels = _KERNELS.get(layout.format.name, _Kernels())
    for axis, lower, upper in zip(layout.axes, layout.lower, layout.upper, strict=True):
        honoured = axis in kernels.both_sides or (axis in kernels.upper_side and not lower)
        if (lower or upper) and not honoured and not kernels.also(layout, axis):
            message = (
                f"clDNN 2019 R3's kernels ignore or misplace padding {axis}={lower}+{upper} in this format"
            )
            yield Departure("padding", message)
    if not kernels.shape_works(layout):
        yield Departure("shape", f"clDNN 2019 R3's kernels get this format right only when {kernels.needs}")
