"""Run a user's NumPy function with other arithmetic, such as an f16 accumulator or a missing clip.

The function gets arrays of a subclass, through which NumPy offers every operation to an `Alteration`. A
function that drops the subclass, as `np.asarray` does, simply computes what it always does.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array

_MOST_TERMS = 2**22


@dataclass(frozen=True)
class Alteration:
    swaps: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """Stand-ins for NumPy's functions, by name."""
    total: Callable[[Array], Array] | None = None
    """A stand-in for every sum of floats. It sums over the first axis."""
    after: Callable[[Array], Array] | None = None
    """Applied to each float that an elementwise operation gives."""
    cast: Callable[[Array, np.dtype[Any]], Array] | None = None
    arithmetic: Arithmetic | None = None
    """The same mistake for a built-in op."""


class InterceptedArray(np.ndarray[Any, Any]):
    alteration: Alteration

    def __array_finalize__(self, source: Any) -> None:
        self.alteration = getattr(source, "alteration", Alteration())

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        alteration, operands, targets = self.alteration, plain(inputs), options.pop("out", None)
        options = {key: plain(value) for key, value in options.items()}
        is_float = any(np.asarray(each).dtype.kind == "f" for each in operands)
        if alteration.total and is_float and ufunc is np.add and method == "reduce":
            result = _reduced(alteration.total, operands[0], **options)
        elif alteration.total and is_float and ufunc is np.matmul:
            result = _matmul(alteration.total, *operands)
        elif method == "__call__" and ufunc.__name__ in alteration.swaps:
            result = alteration.swaps[ufunc.__name__](*operands)
        else:
            kept = {"out": tuple(each.copy() for each in plain(targets))} if targets else {}
            result = getattr(ufunc, method)(*operands, **options, **kept)
        if alteration.after and getattr(result, "dtype", np.dtype(int)).kind == "f":
            result = alteration.after(result).astype(result.dtype)
        if targets:
            plain(targets[0])[...] = result
            result = targets[0]
        return intercepted(result, alteration)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        alteration, name = self.alteration, function.__name__
        if name in alteration.swaps:
            return intercepted(alteration.swaps[name](*plain(args)), alteration)
        if alteration.total and self.dtype.kind == "f":
            if name == "einsum" and isinstance(args[0], str) and "->" in args[0] and "." not in args[0]:
                return intercepted(_einsum(alteration.total, *plain(args)), alteration)
            if name == "dot" and all(np.ndim(each) in (1, 2) for each in args):
                return intercepted(_matmul(alteration.total, *plain(args)), alteration)
        return intercepted(super().__array_function__(function, types, args, options), alteration)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        values = plain(self)
        return intercepted(
            self.alteration.cast(values, np.dtype(dtype)) if self.alteration.cast else values.astype(dtype),
            self.alteration,
        )


def intercepted(value: Any, alteration: Alteration) -> Any:
    if not isinstance(value, np.ndarray | np.floating):
        return value
    result = np.asarray(value).view(InterceptedArray)
    result.alteration = alteration
    return result


def plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    return value.view(np.ndarray) if isinstance(value, InterceptedArray) else value


def in_order(dtype: type[np.floating[Any]], is_fused: bool) -> Callable[[Array], Array]:
    """A running sum in `dtype`. If fused, a term is not rounded before it is added."""

    def total(terms: Array) -> Array:
        rounded = terms.astype(dtype)
        if not is_fused or np.array_equal(rounded, terms):
            return np.asarray(np.add.accumulate(rounded, axis=0, dtype=dtype)[-1] + dtype(0))
        running = np.zeros(terms.shape[1:], dtype)
        for term in terms:
            running = np.asarray(running + term, np.float64).astype(dtype)
        return running

    return total


def _reduced(
    total: Callable[[Array], Array],
    array: Array,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: bool = False,
    **rest: Any,
) -> Array:
    axes = sorted(range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim))
    terms = np.moveaxis(np.where(rest.get("where", True), array, 0), axes, range(len(axes)))
    terms = terms.reshape(-1, *terms.shape[len(axes) :]).astype(np.float64)
    result = np.asarray(total(terms)).astype(dtype or array.dtype)
    return np.expand_dims(result, tuple(axes)) if keepdims else result


def _matmul(total: Callable[[Array], Array], left: Array, right: Array) -> Array:
    first, second = "mk"[left.ndim < 2 :], "kn"[: 1 + (right.ndim > 1)]
    outer = ["abcdefgh"[8 - max(each.ndim - 2, 0) :] for each in (left, right)]
    kept = max(outer, key=len) + (first + second).replace("k", "")
    return _einsum(total, f"{outer[0]}{first},{outer[1]}{second}->{kept}", left, right)


def _einsum(total: Callable[[Array], Array], subscripts: str, *operands: Array) -> Array:
    given, kept = subscripts.replace(" ", "").split("->")
    summed = "".join(dict.fromkeys(letter for letter in given if letter not in kept + ","))
    extents = dict(zip(given.replace(",", ""), (n for each in operands for n in each.shape), strict=True))
    if math.prod(extents.values()) > _MOST_TERMS:
        raise MemoryError("too many terms to list")
    terms = np.einsum(f"{given}->{summed}{kept}", *(each.astype(np.float64) for each in operands))
    return _reduced(total, terms, tuple(range(len(summed))), np.result_type(*operands))
