"""How far the truth moves when its inputs move by their last place.

That tells an unstable kernel from a problem that is touchy in itself. It also stands in where a kernel's own
rounding cannot be measured.
"""

import contextlib
from collections.abc import Mapping

import numpy as np

from clref.conformance.core.case import Case
from clref.conformance.core.tolerance import errors_between, largest_finite
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.sum_order import order_allowances
from clref.layouts.dtypes import F32, Array, data_type
from clref.layouts.errors import InputError

_TRIALS = 8
_GUESSED_UNITS = 16


def precision(config: Config) -> float:
    """The relative size of the last place of the narrowest float among the tensors."""
    floats = [each.dtype for each in config.layouts.values() if each.dtype.is_float]
    return max(each.epsilon for each in floats or [F32])


def truth_spreads(truth: Truth, config: Config, inputs: Mapping[str, Array]) -> dict[str, Array]:
    plain, random = truth.results(config, inputs), np.random.default_rng(0)
    spreads = {name: np.zeros(each.shape) for name, each in plain.items()}
    for _ in range(_TRIALS):
        moved = {role: _moved(each, random) for role, each in inputs.items()}
        with contextlib.suppress(InputError):
            for name, result in truth.results(config, moved).items():
                error = errors_between(plain[name], result)
                spreads[name] = np.maximum(spreads[name], np.where(np.isfinite(error), error, 0))
    return spreads


def guessed_allowances(truth: Truth, config: Config, case: Case) -> dict[str, Array]:
    """A generous guess at what rounding can do, for a kernel that the emulator cannot run."""
    inputs, found = case.inputs, {}
    orders = order_allowances(truth, config, inputs)
    for name, spread in truth_spreads(truth, config, inputs).items():
        if config.layouts[name].dtype.is_float:
            unit = spread + precision(config) * largest_finite([case.expected[name]])
            spread = (_GUESSED_UNITS + case.tolerances[name].ulp) * unit
        else:
            # The value before it was made whole may have lain at a tie.
            spread = np.maximum(spread, 1)
        found[name] = np.maximum(spread, orders.get(name, 0))
    return found


def _moved(values: Array, random: np.random.Generator) -> Array:
    if not (dtype := data_type(values.dtype)).is_float:
        return values
    goals = random.choice(np.array([dtype.min, dtype.max], values.dtype), values.shape)
    return np.where(values == 0, values, np.nextafter(values, goals))
