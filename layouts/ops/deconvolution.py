"""deconvolution: the transpose of a convolution."""

from dataclasses import dataclass

from clref.layouts.dtypes import FLOATS
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.layouts.ops.convolution import Convolution
from clref.layouts.problem import Inputs


@dataclass(frozen=True, kw_only=True)
class Deconvolution(Convolution):
    """Input i and tap k add to output i * stride + k * dilation + input_offset.

    Weights are [O, C, KY, KX] as for convolution, with C input features per group. Floats only.
    """

    name = "deconvolution"

    def check_operands(self, inputs: Inputs) -> None:
        self.require_dtype("input", inputs["input"], FLOATS)
        super().check_operands(inputs)

    def spatial_size(self, source: Layout, window: tuple[int, ...]) -> tuple[int, ...]:
        sizes = self.output_size or tuple(
            (extent - 1) * stride + (taps - 1) * dilation + 1 + 2 * offset
            for extent, taps, stride, dilation, offset in zip(
                source.shape[2:], window, self.stride, self.dilation, self.input_offset, strict=True
            )
        )
        if min(sizes) < 1:
            raise InputError(
                f"input_offset {self.input_offset} trims away the whole deconvolution of {source}; "
                "bring it nearer to 0"
            )
        return sizes
