"""How far the order of an f32 sum can move a result.

The truth is only ever called, and never looked into, so that a verdict does not depend on how it is spelt.
"""

import functools
from collections.abc import Mapping

import numpy as np

from clref.conformance.generation.values import small_integers
from clref.conformance.specs.config import Config, make_config
from clref.conformance.specs.domains import held_to_domain
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.names import Unfit
from clref.layouts.dtypes import F32, F64, Array, is_floating, to_native
from clref.reference.conversion import convert

_TRIALS = 6
_LEAST_TERMS = 256
"""Leaves room for the rounding of the terms themselves, as in the exponentials of a softmax."""
_SAFE_EXPONENT = 60
"""Beyond this, a sum of squares leaves the range of f32, and its order can decide anything."""
_UNDERFLOW = 2.0**-75
"""Its square is what a product can lose when it is rounded to a subnormal."""
_EXACT_QUARTERS = 2**22


def count_terms(truth: Truth, config: Config, changed_to: int) -> int:
    """About how many elements of one input reach each output element, to judge by how far one spreads."""
    ones = {
        role: np.ones(config.layouts[role].shape, config.layouts[role].dtype.numpy)
        for role in truth.spec.inputs
    }
    ones = held_to_domain(truth.spec, config, ones, np.random.default_rng(0))
    plain, most = truth.results(config, ones), 1
    for role, values in _free(truth, ones).items():
        changed = values.copy()
        changed[tuple(extent // 2 for extent in values.shape)] = changed_to
        for name, result in truth.results(config, ones | {role: changed}).items():
            reached = np.count_nonzero(_differs(result, plain[name]))
            most = max(most, max(int(reached), 1) * values.size // result.size)
    return most


def sees_only_differences(truth: Truth, config: Config, inputs: Mapping[str, Array]) -> bool:
    """Whether a constant can be added to the inputs, as for a softmax. Its sums then hold no squares."""
    plain = truth.results(config, inputs)
    moved = truth.results(
        config, {**inputs, **{role: each + 1 for role, each in _free(truth, inputs).items()}}
    )
    return all(np.allclose(moved[name], each, 2**-8, 2**-14, equal_nan=True) for name, each in plain.items())


def order_allowances(truth: Truth, config: Config, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """For each output in which the order of a sum may matter, the error that it can give each element."""
    if not inputs or not any(layout.dtype.is_float for layout in config.layouts.values()):
        return {}
    with np.errstate(all="ignore"):
        finite = {
            role: np.where(np.isfinite(each), each, 0).astype(each.dtype) for role, each in inputs.items()
        }
        found = {name: _allowance(truth, config, name, finite) for name in truth.spec.outputs}
    return {name: each for name, each in found.items() if each.any()}


def _allowance(truth: Truth, config: Config, name: str, inputs: dict[str, Array]) -> Array:
    def result(given: Mapping[str, Array]) -> Array:
        return truth.results(config, given)[name].astype(np.float64)

    is_sum, keeps_integers = _structure(truth, config, name)
    values = np.concatenate([each.ravel().astype(np.float64) for each in inputs.values()])
    if np.frexp(values)[1].max() > _SAFE_EXPONENT:
        if not is_sum.any() and _has_one_term(truth, config, name):
            return np.full(is_sum.shape, np.inf)
        return np.where(is_sum, np.inf, 0)
    if not is_sum.any():
        return np.zeros(is_sum.shape)
    if keeps_integers and not (values % 0.5).any():
        sizes = np.abs(result(inputs | {role: np.abs(each) for role, each in _free(truth, inputs).items()}))
        is_sum = is_sum & ~(np.maximum(sizes, np.abs(values).max()) < _EXACT_QUARTERS)
    # Each addition may lose half a unit of the sum so far. Moving the inputs as much shows what that does.
    relative = max(_LEAST_TERMS, *(each.size for each in inputs.values())) * _sum_epsilon(config)
    dtypes = [config.layouts[role].dtype for role in inputs]
    step = max([relative, *(2 * each.epsilon for each in dtypes if each.is_float)])
    plain, random, dtype = result(inputs), np.random.default_rng(0), config.layouts[name].dtype
    spread = np.zeros(plain.shape)
    for _ in range(_TRIALS):
        moved = dict(inputs)
        for role, each in _free(truth, inputs).items():
            if role in truth.spec.blocks:
                continue
            scaled = each.astype(np.float64) * (1 + step * random.uniform(-1, 1, each.shape))
            scaled += _UNDERFLOW * random.uniform(-1, 1, each.shape) * np.sign(scaled)
            moved[role] = convert(
                scaled if is_floating(each.dtype) else np.rint(scaled), config.layouts[role].dtype
            )
        spread = np.maximum(spread, np.abs(result(moved) - plain))
    if dtype.is_float:
        last_place = np.spacing(np.abs(convert(plain, dtype)))
        spread = 4 * spread * relative / step + relative * np.abs(plain) + last_place
    return np.where(is_sum, np.nan_to_num(spread, nan=np.inf, posinf=np.inf), 0)


def _sum_epsilon(config: Config) -> float:
    floats = {each.dtype for each in config.layouts.values() if each.dtype.is_float}
    return (F64 if floats == {F64} else F32).epsilon


def _has_one_term(truth: Truth, config: Config, name: str) -> bool:
    """Whether the output is no sum only because some extent is 1. That one term can overflow all the same."""
    sizes = {
        size: 2
        if value == 1 and size not in truth.spec.listed and truth.spec.sizes.get(size, (1, 2))[1] > 1
        else value
        for size, value in config.choices.items()
        if size in config.sizes
    }
    try:
        wider = make_config(truth.spec, sizes, {**config.choices, **sizes})
    except Unfit:
        return False
    return bool(_structure(truth, wider, name)[0].any())


@functools.lru_cache(8)
def _structure(truth: Truth, config: Config, name: str) -> tuple[Array, bool]:
    """Which elements combine several terms, and whether whole inputs give whole results."""
    random = np.random.default_rng(0)
    base = {role: small_integers(random, config.layouts[role], 3, 1, 1) for role in truth.spec.inputs}
    base = held_to_domain(truth.spec, config, base, random)
    plain, free = truth.results(config, base)[name], _free(truth, base)

    def depends_on(role: str, chosen: Array) -> Array:
        values = base[role]
        other = np.where(chosen, np.nan if is_floating(values.dtype) else 1 - values // 2 * 2, values)
        result = truth.results(config, base | {role: other.astype(values.dtype)})[name]
        return _differs(result, plain)

    several, tensors = np.zeros(plain.shape, bool), np.zeros(plain.shape, int)
    for role, values in free.items():
        places = np.arange(values.size).reshape(values.shape)
        tensors += depends_on(role, places >= 0)
        # Any two elements differ in some bit of their places.
        for bit in range((values.size - 1).bit_length()):
            is_set = places >> bit & 1 == 1
            several |= depends_on(role, is_set) & depends_on(role, ~is_set)
    # A maximum also looks at many elements, but gives one of them back as it is.
    real = base | {role: (each + random.random(each.shape)).astype(each.dtype) for role, each in free.items()}
    floats = [to_native(each).ravel() for each in real.values() if is_floating(each.dtype)]
    is_selection = bool(floats) and np.isin(truth.results(config, real)[name], np.concatenate(floats)).all()
    return (several | (tensors > 2)) & (not is_selection), not (plain.astype(np.float64) % 1).any()


def _free(truth: Truth, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Those that may be given any values."""
    return {role: each for role, each in inputs.items() if not truth.spec.tensors[role].is_constrained}


def _differs(first: Array, second: Array) -> Array:
    return np.asarray((first != second) & ~(np.isnan(first) & np.isnan(second)))
