"""concatenation, crop, permute, reshape, border, tile and gather."""

from typing import Any

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import I64, Array, Arrays
from clref.layouts.ops.remapping import Border, Concatenation, Crop, Gather, Permute, Reshape, Tile
from clref.layouts.problem import Problem
from clref.reference.conversion import convert

_NUMPY_BORDERS: dict[str, Any] = {
    "edge": "edge",
    "mirror": "symmetric",
    "mirror_101": "reflect",
    "wrap": "wrap",
}


def concatenation(problem: Problem[Concatenation], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    return np.concatenate(
        [arrays[role] for role in problem.inputs], problem.input.axes.index(problem.op.axis)
    )


def crop(problem: Problem[Crop], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    box = zip(problem.op.start(problem.input), problem.output.shape, strict=True)
    return arrays["input"][tuple(slice(start, start + size) for start, size in box)]


def permute(problem: Problem[Permute], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    return arrays["input"].transpose([problem.input.axes.index(axis) for axis in problem.op.order])


def reshape(problem: Problem[Reshape], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    return arrays["input"].reshape(problem.output.shape)


def border(problem: Problem[Border], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    op, dtype, widths = problem.op, problem.input.dtype, problem.op.widths(problem.input)
    if op.mode in _NUMPY_BORDERS:
        return np.asarray(np.pad(arrays["input"], widths, _NUMPY_BORDERS[op.mode]))
    return np.pad(arrays["input"], widths, constant_values=dtype.numpy.type(dtype.scalar(op.value)))


def tile(problem: Problem[Tile], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    return np.tile(arrays["input"], problem.op.repeats.over(problem.input, "repeats", 1))


def gather(problem: Problem[Gather], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    place = problem.input.axes.index(problem.op.axis)
    extent, indices = problem.input.shape[place], convert(arrays["indices"], I64).ravel()
    result = np.take(arrays["input"], indices % extent, place)
    np.moveaxis(result, place, 0)[(indices < -extent) | (indices >= extent)] = 0
    return result.reshape(problem.output.shape)
