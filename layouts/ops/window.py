"""The geometry of a window that slides over y and x."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.layouts.ops.parameters import spatial
from clref.layouts.problem import Op


class Slide(NamedTuple):
    """A window along one axis. Tap j of output i reads the position offset + i * stride + j * dilation."""

    extent: int
    outputs: int
    taps: int
    stride: int
    dilation: int
    offset: int

    def taps_within(self, start: int, end: int) -> Array:
        """For each output, how many of its taps read a position from `start` up to `end`."""
        origins = self.offset + np.arange(self.outputs) * self.stride
        first, last = (np.clip(-((origins - bound) // self.dilation), 0, self.taps) for bound in (start, end))
        counts: Array = last - first
        return counts


@dataclass(frozen=True, kw_only=True)
class Windowed(Op):
    """Tap j of output y reads input_offset + y * stride + j * dilation. Pairs are (y, x)."""

    takes_z: ClassVar[bool] = False
    """Whether a parameter may also be a triple (z, y, x)."""

    stride: tuple[int, ...] = (1, 1)
    dilation: tuple[int, ...] = (1, 1)
    input_offset: tuple[int, ...] = (0, 0)
    """Negative is padding; positive skips rows or columns."""
    output_size: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        self._normalise(
            stride=spatial(self.stride, "stride", 1, self.takes_z),
            dilation=spatial(self.dilation, "dilation", 1, self.takes_z),
            input_offset=spatial(self.input_offset, "input_offset", None, self.takes_z),
        )
        if self.output_size is not None:
            self._normalise(output_size=spatial(self.output_size, "output_size", 1, self.takes_z))

    def spatial_size(self, source: Layout, window: tuple[int, ...]) -> tuple[int, ...]:
        sizes = []
        for axis, taps, stride, dilation, offset in zip(
            "yx", window, self.stride, self.dilation, self.input_offset, strict=True
        ):
            room = source.extent(axis) - 2 * offset
            if room < 0:
                raise InputError(
                    f"input_offset {offset} on {axis} is over half the extent of {source}; reduce it"
                )
            sizes.append(max(0, room - (taps - 1) * dilation - 1) // stride + 1)
        return self.output_size or tuple(sizes)

    def margins(
        self, source: Layout, window: tuple[int, ...], size: tuple[int, ...]
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """How far the taps reach before the input and after it, each as (y, x)."""
        before, after = [], []
        for axis, taps, outputs, stride, dilation, offset in zip(
            "yx", window, size, self.stride, self.dilation, self.input_offset, strict=True
        ):
            before.append(max(0, -offset))
            after.append(
                max(0, offset + (outputs - 1) * stride + (taps - 1) * dilation + 1 - source.extent(axis))
            )
        return tuple(before), tuple(after)
