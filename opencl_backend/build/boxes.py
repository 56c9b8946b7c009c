"""Boxes inside a tensor, which networks place their tensors in and kernels walk over."""

import functools
import itertools
from typing import Any

from clref.layouts.layout import Layout
from clref.layouts.problem import Problem

Corner = tuple[int, ...]


@functools.lru_cache(4096)
def box_layout(whole: Layout, corner: Corner, shape: tuple[int, ...]) -> Layout:
    """The layout of a box of `whole`, in the same buffer.

    >>> print(box_layout(Layout.parse("f32:b_fs_yx_fsv16:1x20x4x4:x=1"), (0, 3, 0, 1), (1, 5, 4, 3)))
    f32:b_fs_yx_fsv16:1x5x4x3:f=3+12,x=2+1
    """
    lower = [margin + start for margin, start in zip(whole.lower, corner, strict=True)]
    totals = whole.padded_extents.values()
    upper = [total - before - extent for total, before, extent in zip(totals, lower, shape, strict=True)]
    return whole.replace(shape=shape, lower=lower, upper=upper)


def concatenated(problem: Problem[Any]) -> dict[str, Corner]:
    """Where each input of a concatenation begins in the output."""
    axis = problem.op.axis
    starts = itertools.accumulate((part.extent(axis) for part in problem.inputs.values()), initial=0)
    return {
        role: tuple(start if each == axis else 0 for each in problem.output.axes)
        for role, start in zip(problem.inputs, starts, strict=False)
    }
