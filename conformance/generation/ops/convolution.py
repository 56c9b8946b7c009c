"""Problems for convolution."""

import math
from typing import Any

from clref.conformance.generation.ops.weighted import INPUT_TYPES, add_operands, with_any_output
from clref.conformance.generation.picker import Picker, blocks_of
from clref.layouts.dtypes import DataType
from clref.layouts.layout import Layout
from clref.layouts.ops.convolution import Convolution
from clref.layouts.problem import Problem


def convolution(pick: Picker) -> Problem[Convolution]:
    format, dtype = pick.format("input"), pick.dtype("input", INPUT_TYPES)
    if pick.scope.key.only_depthwise:
        groups = 1 if format.fixed else pick.extent("groups", blocks_of("f", format)[:1] or (4,), 33)
        channels, outputs = 1, pick.one("outputs", (1, 1, 1, 2, 3))
    else:
        groups = 1 if format.fixed else pick.one("groups", (1, 1, 1, 1, 2, 3))
        channels = 1 if format.fixed else pick.extent("channels", blocks_of("f", format)[:1], 33 // groups)
        outputs = pick.extent("outputs", (16,), 33 // groups, pick.chance("outputs.long", 8))
    source = pick_source(
        pick, dtype, format, channels * groups, budget=40_000 // (channels * outputs * groups)
    )
    inputs, (window, geometry) = {"input": source}, pick_window(pick, source, most_taps=160 // channels)
    params = add_operands(pick, inputs, (outputs * groups, channels, *window))
    return with_any_output(pick, Convolution(groups=groups, **geometry, **params), inputs)


def pick_source(pick: Picker, dtype: DataType, format: Any, features: int, budget: int) -> Layout:
    """A convolution's input, with about `budget` positions at most."""
    batch = pick.extent("shape.b", blocks_of("b", format), 3)
    rows = 1 if format.fixed else pick.extent("shape.y", most=max(3, budget // batch // 4))
    columns = pick.extent("shape.x", most=max(5, budget // batch // rows), long=pick.chance("shape.long", 4))
    return pick.layout("input", dtype, format, (batch, features, rows, columns))


def pick_window(pick: Picker, source: Layout, most_taps: int) -> tuple[tuple[int, ...], dict[str, Any]]:
    window: list[int] = []
    params: dict[str, Any] = {"stride": [], "dilation": [], "input_offset": []}
    for axis in "yx":
        room = max(2, most_taps // math.prod(window))
        window.append(pick.one(f"window.{axis}", [n for n in (1, 2, 3, 3, 5) if n <= room]))
        params["stride"].append(pick.one(f"stride.{axis}", (1, 1, 2, 3)))
        params["dilation"].append(pick.one(f"dilation.{axis}", (1, 1, 2, 3)))
        offsets = [n for n in (0, -1, -1, -2, 1, 2) if 2 * n <= source.extent(axis)]
        params["input_offset"].append(pick.one(f"input_offset.{axis}", offsets))
    if pick.chance("output_size", 5):
        params["output_size"] = [pick.extent(f"output_size.{axis}", most=5) for axis in "yx"]
    return tuple(window), params
