"""Problems for deconvolution."""

from typing import Any

from clref.conformance.generation.ops import weighted
from clref.conformance.generation.ops.operands import with_output
from clref.conformance.generation.picker import Picker, blocks_of
from clref.layouts.dtypes import FLOATS
from clref.layouts.ops.deconvolution import Deconvolution
from clref.layouts.problem import Problem


def deconvolution(pick: Picker) -> Problem[Deconvolution]:
    format, dtype = pick.format("input"), pick.dtype("input", FLOATS)
    groups = 1 if format.fixed else pick.one("groups", (1, 1, 1, 2, 3))
    channels = 1 if format.fixed else pick.extent("channels", blocks_of("f", format)[:1], 17 // groups)
    outputs = pick.extent("outputs", (8,), 9 // groups)
    batch, rows = pick.extent("shape.b", most=2), 1 if format.fixed else pick.extent("shape.y", most=3)
    source = pick.layout(
        "input", dtype, format, (batch, channels * groups, rows, pick.extent("shape.x", most=5))
    )
    window: list[int] = []
    params: dict[str, Any] = {"stride": [], "dilation": [], "input_offset": []}
    for axis in "yx":
        most = max(2, 40 // channels // (window[0] if window else 1))
        window.append(pick.one(f"window.{axis}", [n for n in (1, 2, 3, 4) if n <= most]))
        params["stride"].append(pick.one(f"stride.{axis}", (1, 2, 2, 3)))
        params["dilation"].append(pick.one(f"dilation.{axis}", (1, 1, 2)))
        offsets = [n for n in (0, -1, -1, -2, 1) if source.extent(axis) + window[-1] - 1 + 2 * n > 0]
        params["input_offset"].append(pick.one(f"input_offset.{axis}", offsets))
    if pick.chance("output_size", 5):
        params["output_size"] = [pick.extent(f"output_size.{axis}") for axis in "yx"]
    inputs = {"input": source}
    params |= weighted.add_operands(pick, inputs, (outputs * groups, channels, *window))
    return with_output(pick, Deconvolution(groups=groups, **params), inputs)
