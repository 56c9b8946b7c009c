"""Sums of products, following an `Arithmetic` record: a loop over terms, vectorised over outputs."""

from collections.abc import Iterable

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import DTYPES, Array
from clref.reference.fma import fma


def sum_products(
    terms: Iterable[tuple[Array, Array]], arithmetic: Arithmetic, bias: Array | None = None
) -> Array:
    """The sum of a * b over `terms`, plus `bias`, in the accumulator's type. The arrays broadcast."""
    accumulator = DTYPES[arithmetic.accumulator].numpy
    zero = np.zeros((), accumulator)
    bias = None if bias is None else bias.astype(accumulator)
    run = bias if bias is not None and arithmetic.bias == "first" else zero
    merged = None
    for index, (a, b) in enumerate(terms):
        if index and arithmetic.split_terms and index % arithmetic.split_terms == 0:
            merged, run = run if merged is None else merged + run, zero
        if arithmetic.is_float64:
            run = run + np.multiply(a, b, dtype=np.float64)
        elif arithmetic.product == "fused":
            run = fma(a, b, run, accumulator)
        else:
            product = np.multiply(a, b, dtype=np.float64).astype(DTYPES[arithmetic.product].numpy)
            run = fma(product, 1, run, accumulator)
    total = run if merged is None else merged + run
    return total + bias if bias is not None and arithmetic.bias == "last" else total


def window_order(
    channels: int, rows: int, columns: int, arithmetic: Arithmetic
) -> list[tuple[int, int, int]]:
    """The (c, y, x) of a window's terms, in the order in which they are summed."""
    block = arithmetic.channel_block
    return [
        (c, y, x)
        for first in range(0, channels, block)
        for y in range(rows)
        for x in range(columns)
        for c in range(first, min(first + block, channels))
    ]
