"""mad and fma, and the common and geometric functions, which are made of several rounded steps."""

from collections.abc import Callable

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.builtins.pure import has_floats, pure
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation, stepped
from clref.reference.emulator.rounding import widened
from clref.reference.fma import fma, fma_of_doubles

_LENGTH_ULPS = 5
_FAST_ULPS = 8192


def find(signature: Signature) -> Operation | None:
    name = "mad" if signature.name.startswith("llvm.fmuladd.") else signature.name
    return pure(signature, _FUNCTIONS[name]) if name in _FUNCTIONS and has_floats(signature) else None


def _fma(machine: LaunchMachine, a: Array, b: Array, c: Array) -> Array:
    if machine.noise and a.itemsize < 8:
        return machine.noise.summed(widened(a) * b, c, a.dtype, machine.at)
    result = fma_of_doubles(a, b, c) if a.itemsize == 8 else fma(a, b, c, a.dtype)
    if not machine.noise:
        return result
    # No type holds a product of doubles, so the wide sum is wrong where it cancels.
    wide = widened(a) * b + c
    return machine.rounded(np.where(wide.astype(a.dtype) == result, wide, result), a.dtype, 1)


def _mad(machine: LaunchMachine, a: Array, b: Array, c: Array) -> Array:
    """A measurement of rounding splits it, since two roundings are the worse case."""
    if machine.settings.is_fused and not machine.noise:
        return _fma(machine, a, b, c)
    return stepped(machine, np.add, stepped(machine, np.multiply, a, b), c)


def _mix(machine: LaunchMachine, x: Array, y: Array, share: Array) -> Array:
    return _mad(machine, stepped(machine, np.subtract, y, x), share, x)


def _smoothstep(machine: LaunchMachine, low: Array, high: Array, x: Array) -> Array:
    share = stepped(machine, np.divide, *(stepped(machine, np.subtract, each, low) for each in (x, high)))
    share = np.fmin(np.fmax(share, 0), 1)
    rest = _mad(machine, share, np.full(1, -2, x.dtype), np.full(1, 3, x.dtype))
    return stepped(machine, np.multiply, stepped(machine, np.multiply, share, share), rest)


def _dot(machine: LaunchMachine, a: Array, b: Array) -> Array:
    a, b = np.atleast_2d(a, b)
    total = stepped(machine, np.multiply, a[0], b[0])
    for left, right in zip(a[1:], b[1:], strict=True):
        total = _mad(machine, left, right, total)
    return total


def _cross(machine: LaunchMachine, a: Array, b: Array) -> Array:
    after, before = [1, 2, 0], [2, 0, 1]
    rows = _mad(machine, a[after], b[before], -stepped(machine, np.multiply, a[before], b[after]))
    return np.pad(rows, ((0, len(a) - 3), (0, 0)))


def _norm(x: Array) -> Array:
    """hypot never overflows needlessly, but it lets an infinity hide a NaN."""
    rows = np.atleast_2d(widened(x))
    return np.where(np.isnan(rows).any(axis=0), np.nan, np.hypot.reduce(rows, axis=0, initial=0))


def _normalised(x: Array) -> Array:
    """A vector with infinite components points along those, and one of zeros stays as it is."""
    is_infinite = np.isinf(x)
    has_infinity = np.atleast_2d(is_infinite).any(axis=0)
    x = np.where(has_infinity, np.where(is_infinite, np.sign(x), x * 0), x)
    norm = _norm(x)
    return x / np.where(norm == 0, 1, norm)


def _metric(prefix: str, ulps: float) -> dict[str, Callable[..., Array]]:
    def length(machine: LaunchMachine, x: Array) -> Array:
        return machine.rounded(_norm(x), x.dtype, ulps)

    return {
        f"{prefix}length": length,
        f"{prefix}distance": lambda machine, a, b: length(machine, stepped(machine, np.subtract, a, b)),
        f"{prefix}normalize": lambda machine, x: machine.rounded(_normalised(x), x.dtype, ulps),
    }


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "fma": _fma,
    "mad": _mad,
    "mix": _mix,
    "smoothstep": _smoothstep,
    "dot": _dot,
    "cross": _cross,
    **_metric("", _LENGTH_ULPS),
    **_metric("fast_", _FAST_ULPS),
}
