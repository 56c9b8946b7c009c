"""Problems for fully_connected, convolution and binary_convolution."""

import math
from typing import Any

import numpy as np

from clref.conformance.generation.picker import Picker, blocks_of
from clref.layouts.dtypes import BIN, BYTES, F16, F32, FLOATS, I32, Array, DataType
from clref.layouts.layout import Layout
from clref.layouts.ops.binary_convolution import BinaryConvolution
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.fully_connected import FullyConnected
from clref.layouts.ops.weighted import ACCUMULATIONS, FUSED_FUNCTIONS
from clref.layouts.problem import Op, Problem

# Floats twice, since they have more ways to go wrong.
_INPUT_TYPES = (*FLOATS, *BYTES, *FLOATS)
_EIGHTS = (8, 16, 24, 32, 40, 48, 64)


def fully_connected(pick: Picker) -> Problem[FullyConnected]:
    format, dtype = pick.format("input"), pick.dtype("input", _INPUT_TYPES)
    style = pick.one("style", ("any",) * 6 + ("eights",) * 5 + ("long",), "long" if pick.turn == 1 else None)
    if style == "any":
        shape = pick.shape("shape", format, budget=150)
        outputs = pick.extent("outputs", (8, 16), long=pick.chance("outputs.long", 6))
    else:
        # Batched kernels want multiples of 8; f16 sums of ones stall at 2048.
        batch = pick.one("shape.b", _EIGHTS if style == "eights" else (1, 8))
        terms = pick.one("terms", (1, 8, 9, 12, 16, 24, 32, 72) if style == "eights" else (136, 520, 2056))
        rows = pick.one("shape.y", [n for n in (1, 2, 4) if terms % n == 0])
        shape = (batch, 1, 1, terms) if format.fixed else (batch, terms // rows, rows, 1)
        outputs = pick.one("outputs", _EIGHTS[: None if style == "eights" else 1])
    flat = (math.prod(shape[1:]), 1, 1)
    inputs = {"input": pick.layout("input", dtype, format, shape)}
    params = add_operands(pick, inputs, (outputs, *(flat if pick.chance("flat_weights", 3) else shape[1:])))
    return _with_output(pick, FullyConnected(**params), inputs)


def convolution(pick: Picker) -> Problem[Convolution]:
    format, dtype = pick.format("input"), pick.dtype("input", _INPUT_TYPES)
    groups = 1 if format.fixed else pick.one("groups", (1, 1, 1, 1, 2, 3))
    channels = 1 if format.fixed else pick.extent("channels", blocks_of("f", format)[:1], 33 // groups)
    outputs = pick.extent("outputs", (16,), 33 // groups, pick.chance("outputs.long", 8))
    source = _source(pick, dtype, format, channels * groups, budget=40_000 // (channels * outputs * groups))
    inputs, (window, geometry) = {"input": source}, _window(pick, source, most_taps=160 // channels)
    params = add_operands(pick, inputs, (outputs * groups, channels, *window))
    return _with_output(pick, Convolution(groups=groups, **geometry, **params), inputs)


def binary_convolution(pick: Picker) -> Problem[BinaryConvolution]:
    format, dtype = pick.format("input"), pick.dtype("input", (BIN,))
    channels = 1 if format.fixed else pick.extent("channels", (32,), 65)
    outputs = pick.extent("outputs", (8, 32), 65)
    source = _source(pick, dtype, format, channels, budget=20_000 // (channels * outputs))
    window, geometry = _window(pick, source, most_taps=9)
    inputs = {
        "input": source,
        "weights": pick.tensor("weights", BIN, (outputs, channels, *window), "weights"),
    }
    op = BinaryConvolution(**geometry, pad_value=pick.number("pad_value", "0 -1 1 0.5 -2"))
    return _with_output(pick, op, inputs)


def _source(pick: Picker, dtype: DataType, format: Any, features: int, budget: int) -> Layout:
    """A convolution's input, with about `budget` positions at most."""
    batch = pick.extent("shape.b", blocks_of("b", format), 3)
    rows = 1 if format.fixed else pick.extent("shape.y", most=max(3, budget // batch // 4))
    columns = pick.extent("shape.x", most=max(5, budget // batch // rows), long=pick.chance("shape.long", 4))
    return pick.layout("input", dtype, format, (batch, features, rows, columns))


def _window(pick: Picker, source: Layout, most_taps: int) -> tuple[tuple[int, ...], dict[str, Any]]:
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


def add_operands(pick: Picker, inputs: dict[str, Layout], weights_shape: tuple[int, ...]) -> dict[str, Any]:
    """Add the weights, and maybe a bias and factors, to `inputs`. Returns their parameters."""
    dtype, per_feature = inputs["input"].dtype, (1, weights_shape[0], 1, 1)
    quantised = dtype in BYTES
    weights_dtype = pick.dtype("weights", BYTES if quantised else (dtype,) * 5 + (F32, F16, *BYTES))
    inputs["weights"] = pick.tensor("weights", weights_dtype, weights_shape, "weights")
    if pick.chance("bias"):
        bias_dtype = pick.dtype("bias", (F32, I32) if quantised else (dtype, dtype, *FLOATS))
        inputs["bias"] = pick.tensor("bias", bias_dtype, per_feature)
    function = pick.one("activation", ("none", *FUSED_FUNCTIONS))
    bounds = {"a": pick.number("a", "0.25 -1.3 0"), "b": 6.1} if function in FUSED_FUNCTIONS[2:] else {}
    params: dict[str, Any] = {"activation": {"function": function, **bounds}}
    if not quantised:
        return {**params, "accumulation": pick.one("accumulation", ("any", "any", *ACCUMULATIONS))}
    if pick.chance("weights_qf"):
        inputs["weights_qf"] = pick.tensor("weights_qf", F32, per_feature)
        pick.values["weights_qf"] = _factors
    # Halves give ties, and the small ones keep large sums from all saturating.
    return {
        **params,
        "input_qf": pick.number("input_qf", "1 0.5 0.013"),
        "output_qf": pick.number("output_qf", "1 0.5 0.07"),
    }


def _factors(random: np.random.Generator, layout: Layout) -> Array:
    return random.choice(np.array([1, 0.5, 0.25, 0.031, -0.11, 0.0017], np.float32), layout.shape)


def _with_output(pick: Picker, op: Op, inputs: dict[str, Layout]) -> Problem[Any]:
    dtype = pick.dtype("output", op.output_dtypes(inputs))
    return Problem(op, inputs, pick.tensor("output", dtype, op.output_shape(inputs)))
