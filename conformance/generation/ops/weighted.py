"""Choices that the builders of the ops with weights share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import BYTES, F32, FLOATS, I32, Array, DataType
from clref.layouts.layout import Layout
from clref.layouts.ops.weighted import ACCUMULATIONS, FUSED_FUNCTIONS
from clref.layouts.problem import Op, Problem

# Floats twice, since they have more ways to go wrong.
INPUT_TYPES = (*FLOATS, *BYTES, *FLOATS)


def add_operands(
    pick: Picker,
    inputs: dict[str, Layout],
    weights_shape: tuple[int, ...],
    weights_dtypes: Sequence[DataType] = (),
) -> dict[str, Any]:
    """Add the weights, and maybe a bias and factors, to `inputs`. Returns their parameters."""
    dtype, per_feature = inputs["input"].dtype, (1, weights_shape[0], 1, 1)
    quantised = dtype in BYTES
    usual = BYTES if quantised else (dtype,) * 5 + (*FLOATS, *BYTES)
    weights_dtype = pick.dtype("weights", weights_dtypes or usual)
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


def with_any_output(pick: Picker, op: Op, inputs: dict[str, Layout]) -> Problem[Any]:
    dtype = pick.dtype("output", op.output_dtypes(inputs))
    return Problem(op, inputs, pick.tensor("output", dtype, op.output_shape(inputs)))
