"""The builder of every op's problems, and the step from a problem to a case."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clref.conformance.core.case import Case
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
from clref.conformance.generation.values import MOODS, random_values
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


def fill_case(problem: Problem[Any], pick: Picker, stream: int = 0, **options: Any) -> Case:
    """The problem with values. Cases of different `stream`s never share them."""
    mood, seed = pick.one("values", MOODS), pick.one("seed", range(64))
    random = np.random.default_rng([stream, seed])
    arrays = {
        role: pick.values[role](random, layout)
        if role in pick.values
        else random_values(random, layout.dtype, layout.shape, mood)
        for role, layout in problem.inputs.items()
    }
    return Case.of(problem, arrays, int(random.integers(2**32)), **options)
