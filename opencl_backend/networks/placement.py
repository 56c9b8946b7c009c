"""Where tensors lie: in a layout of their own, or as a box inside another tensor.

Axes are padded before they are blocked, so a box of a tensor is that tensor's buffer with more padding.
That holds at any corner and in every format but images, which have no padding.
"""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from clref.layouts.layout import Layout
from clref.layouts.problem import Problem
from clref.opencl_backend.build.boxes import Corner, box_layout, concatenated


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


def can_nest(part: Layout, whole: Layout) -> bool:
    return part.dtype is whole.dtype and part.format == whole.format and not whole.format.image


JOINS: dict[str, Callable[[Problem[Any]], Mapping[str, Corner]]] = {"concatenation": concatenated}
"""Ops whose inputs are boxes that tile the output, with the corner of each role."""
CUTS: dict[str, Callable[[Problem[Any]], Corner]] = {"crop": lambda problem: problem.op.start(problem.input)}
"""Ops whose output is a box of the input, with its corner."""
