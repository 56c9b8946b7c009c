"""Sums of products, following an `Arithmetic` record: a loop over terms, vectorised over outputs."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from clref.layouts.arithmetic import HOPPER_TERMS, Arithmetic
from clref.layouts.dtypes import BF16, DTYPES, F16, Array, DataType
from clref.layouts.errors import InputError
from clref.reference.fma import fma
from clref.reference.tensor_cores import hopper_step

Term: TypeAlias = tuple[Array, Array]


def sum_products(
    terms: Iterable[Term],
    arithmetic: Arithmetic,
    bias: Array | None = None,
    operands: DataType | None = None,
) -> Array:
    """The sum of a * b over `terms`, plus `bias`, in the accumulator's type. The arrays broadcast.

    `operands` is the type that all factors had before they were widened, if there is one.
    """
    accumulator = DTYPES[arithmetic.accumulator].numpy
    zero = np.zeros((), accumulator)
    bias = None if bias is None else bias.astype(accumulator)
    start = bias if bias is not None and arithmetic.bias == "first" else zero
    runs = _batches(terms, arithmetic.split_terms) if arithmetic.split_terms else iter([terms])
    total = _sum_run(next(runs, ()), start, arithmetic, operands)
    for run in runs:
        total = total + _sum_run(run, zero, arithmetic, operands)
    return total + bias if bias is not None and arithmetic.bias == "last" else total


def _sum_run(terms: Iterable[Term], total: Array, arithmetic: Arithmetic, operands: DataType | None) -> Array:
    if arithmetic.product == "hopper":
        if operands is None or operands not in (F16, BF16):
            raise InputError(
                "hopper products need factors that are all f16 or all bf16, in fully_connected, gemm or a "
                "convolution; convert the inputs, or choose another product"
            )
        for step in _batches(terms, HOPPER_TERMS):
            total = hopper_step(list(step), total, operands)
        return total
    accumulator = DTYPES[arithmetic.accumulator].numpy
    for a, b in terms:
        if arithmetic.is_float64:
            total = total + np.multiply(a, b, dtype=np.float64)
        elif arithmetic.product == "fused":
            total = fma(a, b, total, accumulator)
        else:
            product = np.multiply(a, b, dtype=np.float64).astype(DTYPES[arithmetic.product].numpy)
            total = fma(product, 1, total, accumulator)
    return total


def _batches(terms: Iterable[Term], size: int) -> Iterator[Iterable[Term]]:
    """Each batch must be used up before the next is asked for."""
    rest = iter(terms)
    for first in rest:
        yield itertools.chain([first], itertools.islice(rest, size - 1))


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
