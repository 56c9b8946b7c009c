"""The macros with which kernels/locate.h turns a work-item's number into a coordinate of the output."""

import itertools
from collections.abc import Iterable

from clref.layouts.layout import Layout
from clref.opencl_backend.build.kernel_macros import Param


def obstacle(layout: Layout) -> str | None:
    """Why a coordinate of this layout cannot be found from its digits one by one, or None."""
    format = layout.format
    is_simple = not format.swizzle and len(format.lines) == len(format.axes)
    return None if is_simple else f"takes no format that shuffles an axis or merges two, as {format} does"


def has_gaps(output: Layout) -> bool:
    """Whether padding cuts through the innermost runs, and so leaves sectors of memory partly written."""
    return any(output.padding(output.format.digits[-1].axes))


def written_extent(output: Layout, axis: str) -> int:
    """The extent with the spare lanes that follow the data directly, and so may be set to zero with it."""
    lower, upper = output.padding(axis)
    return output.extent(axis) if upper else output.buffer_extents[axis] - lower


def digit_params(digits: Iterable[tuple[int, int, int]], output: Layout) -> dict[str, Param]:
    """`digits` run from the innermost outwards. Each is a radix, the place of an axis and a step on it."""
    listed = list(digits)
    return {
        "DIGITS": (len(listed), *itertools.chain.from_iterable(listed)),
        "LOWER": (0,) * len(output.shape),
        "WRITTEN": tuple(written_extent(output, axis) for axis in output.axes),
    }


def slot_params(output: Layout) -> dict[str, Param]:
    """For numbers that are the slots of the output's buffer."""
    digits = [
        (radix, output.axes.index(digit.axes), digit.divisor)
        for digit, radix in zip(output.format.digits, output.radices, strict=True)
    ]
    return {**digit_params(reversed(digits), output), "LOWER": output.lower, "SLOTS": output.size_elements}
