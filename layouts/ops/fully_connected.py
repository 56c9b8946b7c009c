"""fully_connected: each output feature is a weighted sum of a whole batch item."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from clref.layouts.dtypes import BYTES, FLOATS, I4, U4, DataType
from clref.layouts.errors import InputError
from clref.layouts.integers import ceil_div, whole
from clref.layouts.layout import Layout
from clref.layouts.notation import write_shape
from clref.layouts.ops.weighted import Weighted
from clref.layouts.problem import Inputs

CODES = (U4, I4, *BYTES)
"""The types of compressed weights."""


@dataclass(frozen=True, kw_only=True)
class FullyConnected(Weighted):
    """out[b, o] = sum of input[b, k] * weights[o, k], with k = (f * Y + y) * X + x on both operands.

    With `weights_scale` the weights are compressed. They hold codes, and each group g of consecutive k
    stands for (code - weights_zero_point[o, g]) * weights_scale[o, g], worked out in f32.
    """

    name = "fully_connected"
    rare_roles = ("weights_scale", "weights_zero_point")
    optional_roles = (*Weighted.optional_roles, *rare_roles)

    group_size: int | None = None
    """Needed only if the last group is shorter than the others."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group_size is not None:
            self._normalise(group_size=whole(self.group_size, "group_size", 1))

    def terms_per_group(self, inputs: Inputs) -> int:
        terms = terms_of(inputs["weights"])
        return min(terms, self.group_size or terms // inputs["weights_scale"].shape[1])

    def weights_dtypes(self, inputs: Inputs) -> Sequence[DataType]:
        return CODES if is_compressed(inputs) else super().weights_dtypes(inputs)

    def check_operands(self, inputs: Inputs) -> None:
        if is_compressed(inputs):
            self.require_dtype("input", inputs["input"], FLOATS)
        elif inputs["weights"].dtype in (I4, U4) or "weights_zero_point" in inputs or self.group_size:
            raise InputError(
                "4-bit weights, weights_zero_point and group_size belong to compressed weights; "
                "give weights_scale too"
            )
        super().check_operands(inputs)
        if is_compressed(inputs):
            self._check_groups(inputs)

    def _check_groups(self, inputs: Inputs) -> None:
        weights, scale = inputs["weights"], inputs["weights_scale"]
        self.require_dtype("weights_scale", scale, FLOATS)
        outputs, terms, groups = weights.shape[0], terms_of(weights), scale.shape[1]
        wanted = (outputs, ceil_div(terms, self.group_size) if self.group_size else groups, 1, 1)
        if scale.shape != wanted:
            raise InputError(
                f"the weights_scale is {scale}; it needs one value for each output and each group of inputs, "
                f"in the shape {write_shape(wanted) if self.group_size else f'{outputs}xGROUPSx1x1'}"
            )
        if terms % groups and not self.group_size:
            raise InputError(
                f"{terms} inputs do not make {groups} equal groups; "
                "give group_size, and the last group may be shorter"
            )
        if zero_point := inputs.get("weights_zero_point"):
            self.require_dtype("weights_zero_point", zero_point, CODES + FLOATS)
            if zero_point.shape != scale.shape and zero_point.count > 1:
                raise InputError(
                    f"the weights_zero_point is {zero_point}; "
                    f"it needs the scale's shape, {write_shape(scale.shape)}, or a single value"
                )

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        self.check_operands(inputs)
        source, weights = inputs["input"], inputs["weights"]
        if terms_of(source) != terms_of(weights):
            raise InputError(
                f"the input {source} has {terms_of(source)} values per batch item, but the weights {weights} "
                f"have {terms_of(weights)} per output; the two must be equal"
            )
        return source.shape[0], weights.shape[0], 1, 1

    def default_output(self, inputs: Inputs, dtype: DataType | None = None) -> Layout:
        shape, source = self.output_shape(inputs), inputs["input"]
        order = list(map(str, source.format.digits))
        batch_last = order[-1] == "b" or (order == list("bfyx") and shape[0] > 1)
        return Layout(dtype or source.dtype, "yxfb" if batch_last else "bfyx", shape)


def is_compressed(inputs: Inputs) -> bool:
    return "weights_scale" in inputs


def terms_of(layout: Layout) -> int:
    """The elements of one batch item, or of one output's weights."""
    return math.prod(layout.shape[1:])
