"""Values for an input that has `range` or `make`."""

import inspect
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from clref.conformance.core.python_loader import (
    TimeLimit,
    UserFunction,
    call_function,
    describe_exception,
    load_function,
)
from clref.conformance.specs.config import Config
from clref.conformance.specs.spec import Spec
from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError
from clref.layouts.formulas.formula import Formula
from clref.layouts.notation import write_shape
from clref.layouts.validate import fits_shape
from clref.reference.conversion import convert

_WINDOW = 9
"""Values that fall outside a range move to within this distance of its point nearest to 0."""
_OPEN_END = 100
"""How far values reach toward an end that is infinite."""
_AT_AN_END = 1 / 8


def held_to_domain(
    spec: Spec,
    config: Config,
    inputs: Mapping[str, Array],
    random: np.random.Generator,
    spread: Collection[str] = (),
) -> dict[str, Array]:
    """The inputs, each changed as little as its `range` demands, or else made by its `make`.

    Those in `spread`, and indices, cover the whole of their range, with both of its ends.
    """
    found = dict(inputs)
    for role in inputs:
        tensor, layout = spec.tensors[role], config.layouts[role]
        if tensor.make:
            found[role] = _made(spec, config, role, tensor.make, random)
        elif tensor.range:
            is_sized = any(isinstance(each, Formula) and each.names for each in tensor.range)
            is_spread = role in spread or (is_sized and not layout.dtype.is_float)
            draw = _spread if is_spread else _folded
            found[role] = draw(inputs[role], *config.ranges[role], random)
    return found


def has_real_domain(spec: Spec, config: Config) -> bool:
    """Whether even the runs on small integers may get other values, on which a kernel rounds."""
    return any(
        spec.tensors[role].is_constrained and config.layouts[role].dtype.is_float for role in spec.inputs
    )


def is_within(config: Config, inputs: Mapping[str, Array]) -> bool:
    return all(_inside(inputs[role], *ends).all() for role, ends in config.ranges.items() if role in inputs)


def _inside(values: Array, low: float, high: float) -> Array:
    return np.asarray((values >= low) & (values <= high))


def _is_whole(values: Array) -> bool:
    return isinstance(values.flat[0].item(), int)


def _spread(like: Array, low: Any, high: Any, random: np.random.Generator) -> Array:
    if _is_whole(like):
        values = random.integers(low, high, like.shape, np.uint64 if low >= 0 else np.int64, endpoint=True)
    else:
        low, high = _closed(low, high, _OPEN_END)
        share = random.random(like.shape)
        values = np.clip(low * (1 - share) + high * share, low, high)
    ends = random.permutation(np.array([low, high], values.dtype))
    values = np.where(random.random(like.shape) < _AT_AN_END, random.choice(ends, like.shape), values)
    values.flat[random.choice(values.size, min(values.size, 2), replace=False)] = ends
    return values.astype(like.dtype)


def _closed(low: float, high: float, reach: float) -> tuple[float, float]:
    least = min(high, 0) - reach if math.isinf(low) else low
    most = max(low, 0) + reach if math.isinf(high) else high
    return least, most


def _folded(values: Array, low: Any, high: Any, random: np.random.Generator) -> Array:
    """A value keeps its size if the other sign fits. Whole numbers stay whole if the range has several."""
    with np.errstate(all="ignore"):
        mirrored = np.where(_inside(values, low, high), values, -values).astype(values.dtype)
        are_whole = _is_whole(values) or not (values % 1).any()
    middle = min(max(0, low), high)
    near, far = max(low, middle - _WINDOW), min(high, middle + _WINDOW)
    if _is_whole(values):
        others = random.integers(near, far, values.shape, np.uint64 if near >= 0 else np.int64, endpoint=True)
    elif are_whole and math.ceil(near) < math.floor(far) < 2**62 and near > -(2**62):
        others = random.integers(math.ceil(near), math.floor(far), values.shape, endpoint=True)
    else:
        others = np.clip(random.uniform(near, far, values.shape), low, high)
    return np.where(_inside(mirrored, low, high), mirrored, others.astype(values.dtype))


def _made(spec: Spec, config: Config, role: str, make: UserFunction, random: np.random.Generator) -> Array:
    layout, function = config.layouts[role], load_function(make)
    shape = layout.shape[: len(spec.tensors[role].shape or layout.shape)]
    subject = f"for {config} make of {role}"
    try:
        parameters = list(inspect.signature(function).parameters.values())[2:]
        takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters)
        asked = {each.name for each in parameters}
        named = {name: value for name, value in config.names.items() if takes_all or name in asked}
        values = np.asarray(call_function("make", spec.python_seconds, function, random, shape, **named))
    except TimeLimit:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{subject} {describe_exception(error)}") from error
    if not np.can_cast(values.dtype, np.float64, "same_kind"):
        raise InputError(f"{subject} gives {values.dtype}; it must return one numeric array")
    if not fits_shape(values, shape):
        raise InputError(
            f"{subject} gives the shape {write_shape(values.shape) or '()'}; it must be {write_shape(shape)}"
        )
    stored = convert(values, layout.dtype)
    if not layout.dtype.is_float and not layout.dtype.is_sign and (lost := stored != values).any():
        raise InputError(f"{subject} gives {values[lost][0]}, which is no {layout.dtype}; round or clip it")
    return np.ascontiguousarray(stored).reshape(layout.shape)
