"""reorder: the same values in another format, type or padding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from clref.layouts.dtypes import DTYPES, FLOATS, DataType
from clref.layouts.errors import InputError
from clref.layouts.format import Format
from clref.layouts.layout import Layout
from clref.layouts.notation import write_shape
from clref.layouts.ops.parameters import one_of
from clref.layouts.problem import Inputs, Op

MEAN_MODES = ("subtract", "mul", "div", "none")


@dataclass(frozen=True)
class Reorder(Op):
    """Move and convert. A mean repeats by modulo on each axis, and is applied in its own type."""

    name = "reorder"
    optional_roles = ("mean",)

    mean_mode: str = "subtract"

    def __post_init__(self) -> None:
        one_of(self.mean_mode, "mean_mode", MEAN_MODES)

    def uses_mean(self, inputs: Inputs) -> bool:
        return "mean" in inputs and self.mean_mode != "none"

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        source = inputs["input"]
        if mean := inputs.get("mean"):
            self.require_dtype("mean", mean, FLOATS)
            if extra := [axis for axis in mean.axes if axis not in source.axes and mean.extent(axis) > 1]:
                raise InputError(
                    f"the mean {mean} varies along {extra[0]}, an axis that the input {source} lacks"
                )
        return source.shape

    def output_dtypes(self, inputs: Inputs) -> Sequence[DataType]:
        return (inputs["input"].dtype, *DTYPES.values())

    def check_output(self, inputs: Inputs, output: Layout) -> None:
        self.output_shape(inputs)
        source = inputs["input"]
        if output.shape != folded(source, output.format) and source.shape != folded(output, source.format):
            raise InputError(
                f"{source} becomes {write_shape(folded(source, output.format))} in {output.format}, "
                f"not {write_shape(output.shape)}; reorder keeps the shape, apart from folding axes"
            )

    def moves_bits(self, inputs: Inputs, output: Layout) -> bool:
        return inputs["input"].dtype is output.dtype and not self.uses_mean(inputs)


def folded(source: Layout, format: Format) -> tuple[int, ...]:
    """The shape that `source` takes in `format`. The elements keep their C order.

    An axis that the format lacks, or whose extent it fixes at 1, folds into the next one inwards.
    """
    if len(source.axes) == len(format.axes) and not format.fixed:
        return source.shape
    kept = [axis for axis in format.axes if (axis, 1) not in format.fixed]
    shape, waiting = dict.fromkeys(format.axes, 1), []
    for axis, extent in zip(source.axes, source.shape, strict=True):
        waiting.append(extent)
        if axis in kept:
            shape[axis], waiting = math.prod(waiting), []
    shape[kept[-1]] *= math.prod(waiting)
    return tuple(shape.values())
