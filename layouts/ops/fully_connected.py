"""fully_connected: each output feature is a weighted sum of a whole batch item."""

import math
from dataclasses import dataclass

from clref.layouts.dtypes import DataType
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.layouts.ops.weighted import Weighted
from clref.layouts.problem import Inputs


@dataclass(frozen=True)
class FullyConnected(Weighted):
    """out[b, o] = sum of input[b, k] * weights[o, k], with k = (f * Y + y) * X + x on both operands."""

    name = "fully_connected"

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


def terms_of(layout: Layout) -> int:
    """The elements of one batch item, or of one output's weights."""
    return math.prod(layout.shape[1:])
