"""broadcast: tile a tensor to a larger shape."""

from dataclasses import dataclass
from typing import Any

from clref.layouts.dtypes import UNPACKED
from clref.layouts.errors import InputError, quote
from clref.layouts.format_lookup import planar_format
from clref.layouts.integers import whole
from clref.layouts.layout import Layout
from clref.layouts.ops.parameters import wholes
from clref.layouts.problem import Inputs, Op


@dataclass(frozen=True)
class Broadcast(Op):
    """The input's last extents land, in order, on the axes outside `broadcast_axes`, and repeat by modulo.

    Axes are letters ("by"), or clDNN's numbers in logical order (0 is b).
    """

    name = "broadcast"

    broadcast_sizes: tuple[int, ...]
    broadcast_axes: Any = ()

    def __post_init__(self) -> None:
        sizes = wholes(self.broadcast_sizes, "broadcast_sizes", 1)
        letters = planar_format(len(sizes)).axes
        axes = [
            letters.find(a) if isinstance(a, str) else whole(a, "a broadcast axis")
            for a in self.broadcast_axes
        ]
        given = quote(self.broadcast_axes)
        if len(axes) > len(sizes):
            raise InputError(
                f"broadcast_axes {given} has {len(axes)} entries; the output has only {len(sizes)} axes"
            )
        if not all(0 <= axis < len(sizes) for axis in axes):
            raise InputError(
                f"broadcast_axes {given} is out of range; use {', '.join(letters)} or 0 to {len(sizes) - 1}"
            )
        if len(set(axes)) < len(axes):
            raise InputError(f"broadcast_axes {given} repeats an axis; name each once")
        self._normalise(broadcast_sizes=sizes, broadcast_axes=tuple(sorted(axes)))

    @property
    def input_order(self) -> tuple[int, ...]:
        """For each output axis, the input axis that lands on it."""
        places = range(len(self.broadcast_sizes))
        order = [*self.broadcast_axes, *(axis for axis in places if axis not in self.broadcast_axes)]
        return tuple(map(order.index, places))

    def periods(self, source: Layout) -> tuple[int, ...]:
        """For each output axis, the extent after which it repeats."""
        return tuple(source.shape[axis] for axis in self.input_order)

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        source, sizes, count = inputs["input"], self.broadcast_sizes, len(self.broadcast_axes)
        self.require_dtype("input", source, UNPACKED)
        if len(source.shape) != len(sizes):
            raise InputError(f"broadcast_sizes {sizes} needs one entry for each axis of {source}")
        if any(extent != 1 for extent in source.shape[:count]):
            raise InputError(f"with {count} broadcast axes, the first {count} extents of {source} must be 1")
        for axis, size, period in zip(source.axes, sizes, self.periods(source), strict=True):
            if size % period:
                raise InputError(
                    f"broadcast_sizes has {size} on {axis}, which must be a multiple of the input's {period}"
                )
        return sizes

    def moves_bits(self, inputs: Inputs, output: Layout) -> bool:
        return True
