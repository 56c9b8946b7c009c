"""The values under each tap of a sliding window."""

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.ops.window import Slide, Windowed


def tap(
    source: Array, op: Windowed, row: int, column: int, size: tuple[int, ...], off_input: float = 0
) -> Array:
    """What tap (row, column) reads for every output position: `source` with its last two axes as `size`."""
    slides = map(Slide, source.shape[-2:], size, (1, 1), op.stride, op.dilation, op.input_offset)
    result = np.full((*source.shape[:-2], *size), off_input, source.dtype)
    outputs, inputs = zip(*map(overlap, slides, (row, column)), strict=True)
    result[..., *outputs] = source[..., *inputs]
    return result


def overlap(slide: Slide, index: int) -> tuple[slice, slice]:
    """The outputs for which one tap lies on the input, and the positions that it reads for them."""
    start, stride = slide.offset + index * slide.dilation, slide.stride
    first, end = max(0, -(start // stride)), min(slide.outputs, -((start - slide.extent) // stride))
    if end <= first:
        return slice(0), slice(0)
    return slice(first, end), slice(start + first * stride, start + (end - 1) * stride + 1, stride)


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
