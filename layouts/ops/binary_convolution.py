"""binary_convolution: convolution of ±1 values that are stored as bits."""

from collections.abc import Sequence
from dataclasses import dataclass

from clref.layouts.dtypes import BIN, F32, FLOATS, DataType
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.layouts.ops.parameters import real
from clref.layouts.ops.window import Windowed
from clref.layouts.problem import Inputs


@dataclass(frozen=True, kw_only=True)
class BinaryConvolution(Windowed):
    """One group and no bias. Reads off the input give 0 for `pad_value` 0, -1 for -1, and otherwise +1."""

    name = "binary_convolution"
    roles = ("input", "weights")
    array_dtype = BIN

    pad_value: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(real, "pad_value")

    @property
    def off_input(self) -> int:
        return int(self.pad_value) if self.pad_value in (0, -1) else 1

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        self.require_four_axes(inputs)
        for role, layout in inputs.items():
            self.require_dtype(role, layout, (BIN,))
        source, weights = inputs["input"], inputs["weights"]
        if source.shape[1] != weights.shape[1]:
            raise InputError(
                f"the input {source} and the weights {weights} must have the same number of features"
            )
        return source.shape[0], weights.shape[0], *self.spatial_size(source, weights.shape[2:])

    def output_dtypes(self, inputs: Inputs) -> Sequence[DataType]:
        return FLOATS

    def default_output(self, inputs: Inputs, dtype: DataType | None = None) -> Layout:
        return Layout(dtype or F32, "bfyx", self.output_shape(inputs))
