"""The geometry of a window that slides over y and x."""

from dataclasses import dataclass

from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.layouts.ops.parameters import pair
from clref.layouts.problem import Op


@dataclass(frozen=True, kw_only=True)
class Windowed(Op):
    """Tap j of output y reads input_offset + y * stride + j * dilation. Pairs are (y, x)."""

    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    input_offset: tuple[int, int] = (0, 0)
    """Negative is padding; positive skips rows or columns."""
    output_size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        self._normalise(
            stride=pair(self.stride, "stride", 1),
            dilation=pair(self.dilation, "dilation", 1),
            input_offset=pair(self.input_offset, "input_offset"),
            output_size=None if self.output_size is None else pair(self.output_size, "output_size", 1),
        )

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
