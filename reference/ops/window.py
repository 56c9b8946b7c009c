"""The values under each tap of a sliding window."""

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.ops.window import Windowed


def tap(
    source: Array, op: Windowed, row: int, column: int, size: tuple[int, ...], off_input: float = 0
) -> Array:
    """What tap (row, column) reads for every output position: `source` with its last two axes as `size`."""
    result = np.full((*source.shape[:-2], *size), off_input, source.dtype)
    outputs, inputs = [], []
    for axis, index in enumerate((row, column)):
        start, stride = op.input_offset[axis] + index * op.dilation[axis], op.stride[axis]
        first = max(0, -(start // stride))
        end = min(size[axis], -((start - source.shape[axis - 2]) // stride))
        if end <= first:
            return result
        outputs.append(slice(first, end))
        inputs.append(slice(start + first * stride, start + (end - 1) * stride + 1, stride))
    result[..., outputs[0], outputs[1]] = source[..., inputs[0], inputs[1]]
    return result


def integer_convolution(
    source: Array, weights: Array, op: Windowed, size: tuple[int, ...], groups: int = 1, off_input: int = 0
) -> Array:
    """The exact sums as int64. float64 holds every partial sum of byte products, in any order."""
    batch, (outputs, channels, rows, columns) = len(source), weights.shape
    grouped = weights.astype(np.float64).reshape(groups, outputs // groups, channels, rows, columns)
    total = np.zeros((batch, groups, outputs // groups, size[0] * size[1]))
    for row, column in np.ndindex(rows, columns):
        values = tap(source, op, row, column, size, off_input).reshape(batch, groups, channels, -1)
        total += grouped[..., row, column] @ values.astype(np.float64)
    return total.reshape(batch, outputs, *size).astype(np.int64)
