"""Problems for binary_convolution."""

from clref.conformance.generation.ops.convolution import pick_source, pick_window
from clref.conformance.generation.ops.weighted import with_any_output
from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import BIN
from clref.layouts.ops.binary_convolution import BinaryConvolution
from clref.layouts.problem import Problem


def binary_convolution(pick: Picker) -> Problem[BinaryConvolution]:
    format, dtype = pick.format("input"), pick.dtype("input", (BIN,))
    channels = 1 if format.fixed else pick.extent("channels", (32,), 65)
    outputs = pick.extent("outputs", (8, 32), 65)
    source = pick_source(pick, dtype, format, channels, budget=20_000 // (channels * outputs))
    window, geometry = pick_window(pick, source, most_taps=9)
    inputs = {
        "input": source,
        "weights": pick.tensor("weights", BIN, (outputs, channels, *window), "weights"),
    }
    op = BinaryConvolution(**geometry, pad_value=pick.number("pad_value", "0 -1 1 0.5 -2"))
    return with_any_output(pick, op, inputs)
