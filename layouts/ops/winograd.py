"""winograd: the one-dimensional Winograd transforms of weights and of data."""

from collections.abc import Sequence
from dataclasses import dataclass

from clref.layouts.dtypes import FLOATS, DataType
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.layouts.ops.parameters import one_of
from clref.layouts.problem import Inputs, Op

# Each transform, with the formats that clDNN stores its result in.
TRANSFORMS = {
    "data_forward": ("winograd_2x3_s1_data",),
    "data_inverse": ("bfyx",),
    "weights_2x3_rows": ("winograd_2x3_s1_weights",),
    "weights_2x3_columns": ("winograd_2x3_s1_fused_weights",),
    "weights_6x3_columns": (
        "winograd_6x3_s1_fused_weights",
        "image_2d_weights_winograd_6x3_s1_fbxyb",
        "image_2d_weights_winograd_6x3_s1_xfbyb",
    ),
}


@dataclass(frozen=True)
class Winograd(Op):
    """Transform 3x3 weights by F(2,3) or F(6,3), or rows of data by F(2,3) or its inverse."""

    name = "winograd"

    transform: str

    def __post_init__(self) -> None:
        one_of(self.transform, "Winograd transform", tuple(TRANSFORMS))

    @property
    def is_6x3(self) -> bool:
        return self.transform == "weights_6x3_columns"

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        self.require_four_axes(inputs)
        source = inputs["input"]
        self.require_dtype("input", source, FLOATS)
        b, f, y, x = source.shape
        if self.transform == "data_inverse":
            return b, f, y, x // 4 * 2 + min(x % 4, 1)
        if self.transform == "data_forward":
            if x < 3:
                raise InputError(
                    f"{source} has rows of {x}; the forward Winograd transform needs X of 3 or more"
                )
            return b, f, y, (x - 2) // 2 * 4 + x % 2 * 3
        if (y, x) != (3, 3):
            raise InputError(f"{source} holds {y}x{x} filters; the Winograd weight transforms need 3x3")
        return b, f, 3, 8 if self.is_6x3 else 4

    def output_dtypes(self, inputs: Inputs) -> Sequence[DataType]:
        return (inputs["input"].dtype, *FLOATS)

    def default_output(self, inputs: Inputs, dtype: DataType | None = None) -> Layout:
        shape, source = self.output_shape(inputs), inputs["input"]
        # clDNN rounds the transformed data up to whole tiles, and to the rows that its convolution reads.
        tiles = (
            {"y": (2 - shape[2]) % 8, "x": source.shape[3] % 2} if self.transform == "data_forward" else {}
        )
        return Layout(dtype or source.dtype, TRANSFORMS[self.transform][0], shape, upper=tiles)
