"""reduce, softmax and mvn. Each works on a matrix with one row for each result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.reductions import Mvn, Reduce, Reduction, Softmax, fraction_bits
from clref.layouts.problem import Problem
from clref.reference import elementary
from clref.reference.ops.elementwise import widened


def pairwise(rows: Array, combine: Callable[[Array, Array], Array] = np.add) -> Array:
    """Combine neighbours, then neighbouring results, and so on. An odd one at the end waits for its turn."""
    while (count := rows.shape[1]) > 1:
        pairs = combine(rows[:, : count - 1 : 2], rows[:, 1::2])
        rows = np.concatenate([pairs, rows[:, -1:]], 1) if count % 2 else pairs
    return rows


def _mean(rows: Array) -> Array:
    result: Array = pairwise(rows) / rows.dtype.type(rows.shape[1])
    return result


def _log_sum_exp(rows: Array) -> Array:
    largest = pairwise(rows, elementary.maximum)
    shift = np.where(np.isfinite(largest), largest, 0)
    result: Array = elementary.log(pairwise(elementary.exp(rows - shift))) + shift
    return result


_MODES: dict[str, Callable[[Array], Any]] = {
    "sum": pairwise,
    "prod": lambda rows: pairwise(rows, np.multiply),
    "max": lambda rows: pairwise(rows, elementary.maximum),
    "min": lambda rows: pairwise(rows, elementary.minimum),
    "and": lambda rows: (rows != 0).all(1),
    "or": lambda rows: (rows != 0).any(1),
    "sum_square": lambda rows: pairwise(rows * rows),
    "l1": lambda rows: pairwise(np.abs(rows)),
    "mean": _mean,
    "l2": lambda rows: np.sqrt(pairwise(rows * rows)),
    "log_sum": lambda rows: elementary.log(pairwise(rows)),
    "log_sum_exp": _log_sum_exp,
}


def reduce(problem: Problem[Reduce], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    rows = _rows(problem, arrays["input"])
    rows = widened(rows, arithmetic) if problem.op.is_real(problem.inputs) else rows.astype(np.int64)
    return np.reshape(_MODES[problem.op.mode](rows), problem.output.shape)


def softmax(problem: Problem[Softmax], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    rows = widened(_rows(problem, arrays["input"]), arithmetic)
    largest = rows.max(1, keepdims=True)
    terms = elementary.exp(rows - largest)
    if arithmetic.is_float64:
        return _from_rows(problem, terms / terms.sum(1, keepdims=True))
    one = np.float32(2 ** fraction_bits(rows.shape[1]))
    total = (np.where(terms > 0, terms, 0) * one).astype(np.int64).sum(1, keepdims=True)
    return _from_rows(problem, terms * np.where(np.isfinite(largest), one / total.astype(np.float32), np.nan))


def mvn(problem: Problem[Mvn], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    rows = widened(_rows(problem, arrays["input"]), arithmetic)
    centred = rows - _mean(rows)
    if problem.op.normalize_variance:
        centred = centred / np.sqrt(_mean(centred * centred) + widened(problem.op.epsilon, arithmetic))
    return _from_rows(problem, centred)


def _order(problem: Problem[Reduction]) -> list[int]:
    """The kept axes, then the reduced ones."""
    reduced = problem.op.reduced(problem.input)
    return sorted(range(len(problem.input.shape)), key=reduced.__contains__)


def _rows(problem: Problem[Reduction], values: Array) -> Array:
    return values.transpose(_order(problem)).reshape(-1, np.prod(problem.op.row_shape(problem.input)))


def _from_rows(problem: Problem[Reduction], rows: Array) -> Array:
    order = _order(problem)
    return rows.reshape([problem.input.shape[place] for place in order]).transpose(np.argsort(order))
