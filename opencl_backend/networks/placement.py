"""Where tensors lie: in a layout of their own, or as a box inside another tensor.

Axes are padded before they are blocked, so a box of a tensor is that tensor's buffer with more padding.
That holds at any corner and in every format but images, which have no padding.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from clref.layouts.layout import Layout
from clref.layouts.problem import Problem

Corner = tuple[int, ...]


class Box(NamedTuple):
    whole: str
    corner: Corner


@dataclass(frozen=True)
class Placement:
    own: Mapping[str, Layout]
    """Each node's layout where it has a buffer to itself: as stated, or with more padding."""
    boxes: Mapping[str, Box] = field(default_factory=dict)
    in_place: frozenset[str] = frozenset()
    """The layers that need no kernel of their own."""

    def layout(self, name: str) -> Layout:
        if name not in self.boxes:
            return self.own[name]
        whole, corner = self.boxes[name]
        return box_layout(self.layout(whole), corner, self.own[name].shape)

    def owner(self, name: str) -> str:
        return self.owner(self.boxes[name].whole) if name in self.boxes else name

    def widened(self, name: str, layout: Layout) -> Self:
        return dataclasses.replace(self, own={**self.own, name: self.own[name].max_padding(layout)})

    def nested(self, name: str, box: Box, layer: str) -> Self:
        """With `name` inside another tensor, so that `layer` has nothing to do for it."""
        return dataclasses.replace(self, boxes={**self.boxes, name: box}, in_place=self.in_place | {layer})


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


def can_nest(part: Layout, whole: Layout) -> bool:
    return part.dtype is whole.dtype and part.format == whole.format and not whole.format.image


def _concatenated(problem: Problem[Any]) -> dict[str, Corner]:
    axis = problem.op.axis
    starts = itertools.accumulate((part.extent(axis) for part in problem.inputs.values()), initial=0)
    return {
        role: tuple(start if each == axis else 0 for each in problem.output.axes)
        for role, start in zip(problem.inputs, starts, strict=False)
    }


JOINS: dict[str, Callable[[Problem[Any]], Mapping[str, Corner]]] = {"concatenation": _concatenated}
"""Ops whose inputs are boxes that tile the output, with the corner of each role."""
CUTS: dict[str, Callable[[Problem[Any]], Corner]] = {"crop": lambda problem: problem.op.start(problem.input)}
"""Ops whose output is a box of the input, with its corner."""
