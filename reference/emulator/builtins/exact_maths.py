"""The functions of floats that have one right result."""

from collections.abc import Callable

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.conversion import round_half_away
from clref.reference.emulator.builtins.pure import as_result, exact, has_floats, pure
from clref.reference.emulator.builtins.signature import Signature, dtype_of
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation, stepped
from clref.reference.emulator.rounding import widened
from clref.reference.emulator.value import Value

_INT = np.iinfo(np.int32)
_QUOTIENTS = 128
"""remquo gives the low seven bits of the quotient."""


def find(signature: Signature) -> Operation | None:
    name = signature.name
    if name == "nan":
        return exact(signature, lambda code: np.full(code.shape, np.nan))
    if not has_floats(signature):
        return None
    if name == "fdim":
        return pure(signature, lambda machine, x, y: np.where(x <= y, 0, stepped(machine, np.subtract, x, y)))
    if name in _PAIRS:
        return with_second_result(signature, lambda machine, *arrays: _PAIRS[name](*arrays))
    return exact(signature, _FUNCTIONS[name]) if name in _FUNCTIONS else None


def with_second_result(signature: Signature, function: Callable[..., tuple[Array, Array]]) -> Operation:
    """For a function that stores a second result through its last argument."""
    stored = dtype_of(signature.parameters[-1])

    def run(machine: LaunchMachine, *values: Value) -> Value:
        *operands, pointer = values
        first, second = function(machine, *(each.data for each in operands))
        machine.store(pointer, machine.marker.derived(second.astype(stored), *operands), stored.itemsize)
        return machine.marker.derived(as_result(first, signature.result), *operands)

    return run


def _min(x: Array, y: Array) -> Array:
    return np.where(y < x, y, x)


def _max(x: Array, y: Array) -> Array:
    return np.where(x < y, y, x)


def _fmin(x: Array, y: Array) -> Array:
    """Of two zeros it gives x. Which one NumPy's gives depends on the type and on the processor."""
    return np.where((y < x) | np.isnan(x), y, x)


def _fmax(x: Array, y: Array) -> Array:
    return np.where((x < y) | np.isnan(x), y, x)


def _nextafter(x: Array, y: Array) -> Array:
    """For two zeros in half, NumPy's gives x."""
    return np.where(x == y, y, np.nextafter(x, y))


def _by_magnitude(compare: np.ufunc, at_a_tie: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    return lambda x, y: np.select([compare(abs(x), abs(y)), compare(abs(y), abs(x))], [x, y], at_a_tie(x, y))


def _logb(x: Array) -> Array:
    return np.where(np.isfinite(x), np.where(x == 0, -np.inf, np.frexp(x)[1] - 1), np.abs(x))


def _ilogb(x: Array) -> Array:
    return np.where(np.isfinite(x), np.where(x == 0, _INT.min, np.frexp(x)[1] - 1), _INT.max)


def _frexp(x: Array) -> tuple[Array, Array]:
    fraction, exponent = np.frexp(x)
    return fraction, np.where(np.isfinite(x), exponent, 0)


def _fract(x: Array) -> tuple[Array, Array]:
    whole, below_one = np.floor(x), 1 - np.finfo(x.dtype).epsneg
    is_special = np.isinf(x) | (x == 0)
    return np.where(is_special, np.copysign(0, x), np.minimum(x - whole, below_one)), whole


def _remquo(x: Array, y: Array) -> tuple[Array, Array]:
    divisor = np.abs(widened(y))
    reduced = np.fmod(np.abs(widened(x)), _QUOTIENTS * divisor)
    rest = np.fmod(reduced, divisor)
    quotient = np.nan_to_num(np.rint((reduced - rest) / divisor)).astype(np.int32)
    goes_up = (rest > divisor - rest) | ((rest == divisor - rest) & (quotient % 2 == 1))
    rest, quotient = np.where(goes_up, rest - divisor, rest), (quotient + goes_up) % _QUOTIENTS
    return np.where(np.signbit(x), -rest, rest), np.where(np.signbit(x) ^ np.signbit(y), -quotient, quotient)


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{"fabs": np.abs, "copysign": np.copysign, "nextafter": _nextafter, "ldexp": np.ldexp},
    **{"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rint": np.rint, "round": round_half_away},
    **{"fmin": _fmin, "fmax": _fmax, "fmod": np.fmod, "logb": _logb, "ilogb": _ilogb},
    "min": _min,
    "max": _max,
    "clamp": lambda x, least, most: _fmin(_fmax(x, least), most),
    "maxmag": _by_magnitude(np.greater, _fmax),
    "minmag": _by_magnitude(np.less, _fmin),
    "remainder": lambda x, y: _remquo(x, y)[0],
    "sign": lambda x: np.where(x == 0, x, np.nan_to_num(np.sign(x))),
    "step": lambda edge, x: ~(x < edge),
}
_PAIRS: dict[str, Callable[..., tuple[Array, Array]]] = {
    "fract": _fract,
    "frexp": _frexp,
    "modf": np.modf,
    "remquo": _remquo,
}
