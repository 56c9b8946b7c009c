"""The builder of every op's problems, and of values for their inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clref.conformance.generation.ops import (
    binary_convolution,
    broadcast,
    convolution,
    deconvolution,
    elementwise,
    fully_connected,
    gemm,
    lrn,
    pooling,
    reductions,
    remapping,
    reorder,
    winograd,
)
from clref.conformance.generation.picker import Picker
from clref.conformance.generation.values import DRAWN, random_values
from clref.layouts.dtypes import Array
from clref.layouts.problem import Problem

BUILDERS: dict[str, Callable[[Picker], Problem[Any]]] = {
    "reorder": reorder.reorder,
    "winograd": winograd.winograd,
    "fully_connected": fully_connected.fully_connected,
    "broadcast": broadcast.broadcast,
    "lrn": lrn.lrn,
    "convolution": convolution.convolution,
    "binary_convolution": binary_convolution.binary_convolution,
    "activation": elementwise.activation,
    "eltwise": elementwise.eltwise,
    "scale": elementwise.scale,
    "quantize": elementwise.quantize,
    "concatenation": remapping.concatenation,
    "crop": remapping.crop,
    "permute": remapping.permute,
    "reshape": remapping.reshape,
    "border": remapping.border,
    "tile": remapping.tile,
    "gather": remapping.gather,
    "reduce": reductions.reduce,
    "softmax": reductions.softmax,
    "mvn": reductions.mvn,
    "pooling": pooling.pooling,
    "deconvolution": deconvolution.deconvolution,
    "gemm": gemm.gemm,
}


def build_problem(op: str, pick: Picker) -> Problem[Any]:
    problem = BUILDERS[op](pick)
    pick.assume(pick.scope.covers(list(problem.layouts.values())))
    return problem


def draw_inputs(problem: Problem[Any], pick: Picker, stream: int) -> tuple[dict[str, Array], int]:
    """Logical arrays, and a seed for the garbage around them. No two `stream`s share them."""
    kind, seed = pick.one("values", DRAWN), pick.one("seed", range(64))
    random = np.random.default_rng([stream, seed])
    arrays = {
        role: pick.values[role](random, layout)
        if role in pick.values
        else random_values(random, layout.dtype, layout.shape, kind)
        for role, layout in problem.inputs.items()
    }
    return arrays, int(random.integers(2**32))
