"""Input values for a case, chosen so that the order of a kernel's sums cannot change its result."""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clref.conformance.generation.values import MOODS, random_values
from clref.conformance.specs.altered_arithmetic import Bend
from clref.conformance.specs.config import Case
from clref.conformance.specs.expectation import OutOfRange, Rules, Truth
from clref.layouts.dtypes import BIN, F16, Array
from clref.layouts.layout import Layout
from clref.reference.conversion import convert

_WHOLE_IN_F16, _WHOLE_IN_F32 = 2**11, 2**24
_SCALES = ((9, 1.0), (3, 1.0), (1, 1.0), (1, 1 / 4), (1, 1 / 32))
"""The largest value, and the share of values that are not zero."""
_SIGNS = {"small integers": 0, "negative integers": -1, "positive integers": 1}
_WIDE = ("hundreds", "halves", "integers, infinities and NaN", *dict.fromkeys(MOODS[1:]))


class Sample(NamedTuple):
    name: str
    inputs: dict[str, Array]
    expected: Array | None
    """None if the result depends on the order of a sum by more than the rules allow."""


def samples(truth: Truth, case: Case, random: np.random.Generator) -> Iterator[Sample]:
    spec, layouts = truth.spec, {role: case.layouts[role] for role in truth.spec.inputs}
    has_half = any(layout.dtype is F16 for layout in case.layouts.values())

    def integers(scale: tuple[int, float], sign: int) -> dict[str, Array]:
        return {role: _integers(random, layout, *scale, sign) for role, layout in layouts.items()}

    limit = _WHOLE_IN_F16 if has_half else _WHOLE_IN_F32 if case.layouts["output"].dtype.is_float else np.inf
    scale = next(
        (each for each in _SCALES if _stays_below(limit, truth, case, integers(each, 1))), _SCALES[1]
    )
    for name, sign in _SIGNS.items():
        for smaller in _SCALES[_SCALES.index(scale) :]:
            inputs = integers(smaller, sign)
            try:
                yield Sample(name, inputs, truth(case, inputs))
                break
            except OutOfRange:
                if smaller == _SCALES[-1]:
                    raise
    # Whoever sets sizes at which even a sum of ones outgrows f16 wants to know about it.
    if has_half and spec.sizes and scale[1] < 1:
        ones = integers((1, 1.0), 1)
        yield Sample("ones", ones, truth(case, ones))
    for name in _WIDE if spec.values == "any" else ():
        inputs = {role: _wide(random, layout, name) for role, layout in layouts.items()}
        expected = truth(case, inputs)
        yield Sample(
            f"{name} values" if name in MOODS else name,
            inputs,
            None if _order_matters(truth, case, inputs, expected) else expected,
        )


def _integers(random: np.random.Generator, layout: Layout, most: int, share: float, sign: int) -> Array:
    if layout.dtype is BIN:
        return random_values(random, BIN, layout.shape, "integers")
    values = random.integers(int(bool(sign)), most + 1, layout.shape)
    if layout.dtype.min < 0:
        values *= sign or random.integers(0, 2, layout.shape) * 2 - 1
    if share < 1:
        values *= random.random(layout.shape) < share
    return values.astype(layout.dtype.numpy)


def _wide(random: np.random.Generator, layout: Layout, name: str) -> Array:
    dtype, shape = layout.dtype, layout.shape
    if name in MOODS or dtype is BIN:
        return random_values(random, dtype, shape, name)
    if name == "hundreds":
        return random.integers(0, int(min(dtype.max, 400)), shape, endpoint=True).astype(dtype.numpy)
    if name == "halves":
        return convert(random.integers(-600, 600, shape) / 2, dtype)
    values = random_values(random, dtype, shape, "integers")
    if dtype.is_float:
        values.reshape(-1)[random.integers(0, values.size, 4)] = random.permutation(
            [np.inf, -np.inf, np.nan, -0.0]
        )
    return values


def _stays_below(limit: float, truth: Truth, case: Case, inputs: dict[str, Array]) -> bool:
    try:
        seen = [truth(case, inputs).astype(np.float64)]
    except OutOfRange:
        return False

    def watched(terms: Array) -> Array:
        seen.append(np.abs(terms).sum(axis=0))
        return np.asarray(terms.sum(axis=0))

    # A mean hides its sum.
    if limit == _WHOLE_IN_F16 and not case.problem:
        with contextlib.suppress(Exception, SystemExit):
            truth.unconverted(case, inputs, Bend(total=watched))
    return all(np.abs(each[np.isfinite(each)]).max(initial=0) <= limit for each in map(np.atleast_1d, seen))


def _order_matters(truth: Truth, case: Case, inputs: dict[str, Array], expected: Array) -> bool:
    """Move each sum to both ends of what an f32 accumulator can give in some order, and compare."""
    rules, output, moved = Rules(truth.spec.ulp, signed_zeros=False), case.layouts["output"], []

    def at_end(terms: Array, side: int) -> Array:
        finite = np.where(np.isfinite(terms), terms, 0)
        size = np.abs(finite).sum(axis=0)
        # Terms that are all multiples of the sum's last place add up exactly.
        place = np.ldexp(1.0, np.maximum(np.frexp(size)[1] - 24, -149))
        is_exact = (finite % place == 0).all(axis=0) | (len(terms) < 2)
        error = np.where(
            size > np.finfo(np.float32).max, np.inf, np.where(is_exact, 0, len(terms) * place / 2)
        )
        moved.append(error.any())
        return np.asarray(terms.sum(axis=0) + side * error)

    with contextlib.suppress(Exception, SystemExit):
        for side in (1, -1) if not case.problem else ():
            result = truth.unconverted(case, inputs, Bend(total=functools.partial(at_end, side=side)))
            if not any(moved):
                break
            if not rules.accepts(expected, convert(result.reshape(output.shape), output.dtype)).all():
                return True
    return False
