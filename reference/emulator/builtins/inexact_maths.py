"""The functions of floats that a device may miss by some ULP. They are computed in a wider type."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.builtins.exact_maths import with_second_result
from clref.reference.emulator.builtins.pure import has_floats, pure
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.rounding import widened

_QUICK_PREFIXES = ("native_", "half_")
_QUICK_ULPS = 8192
"""OpenCL's bound for the half_ functions, and for relaxed mathematics. It sets none for the native_ ones."""


class Approximation(NamedTuple):
    function: Callable[..., Array]
    ulps: float
    """The error that OpenCL allows in f32."""
    is_irrational: bool = False
    """Except at 0, a device may err even where the wider type shows no rounding, as for tanh(30)."""
    is_exponential: bool = False
    rough_error: float = 0
    """The absolute error that relaxed mathematics allows. It matters where the result is near 0."""

    def computed(self, machine: LaunchMachine, x: Array, *others: Array) -> Array:
        wide = self.function(widened(x), *others)
        if self.is_exponential and machine.noise:
            wide = machine.noise.capped(wide, x.dtype, machine.at)
        ulps = _QUICK_ULPS if machine.noise and machine.noise.is_relaxed else self.ulps
        if machine.noise and ulps == _QUICK_ULPS and self.rough_error:
            wide = machine.noise.shifted(wide, self.rough_error)
        return machine.rounded(wide, x.dtype, ulps, self.is_irrational and x != 0)


def find(signature: Signature) -> Operation | None:
    name = signature.name
    if not has_floats(signature):
        return None
    if name in _PAIRS:
        return with_second_result(signature, _PAIRS[name])
    if name.startswith(_QUICK_PREFIXES):
        quick = (_FUNCTIONS | _ONLY_QUICK).get(name.partition("_")[2])
        return quick and pure(signature, quick._replace(ulps=_QUICK_ULPS).computed)
    return pure(signature, _FUNCTIONS[name].computed) if name in _FUNCTIONS else None


def _pi(x: Array) -> Array:
    return np.arccos(x.dtype.type(-1))


def _in_half_turns(function: np.ufunc) -> Callable[..., Array]:
    return lambda x, *others: function(x, *others) / _pi(x)


def _sinpi(x: Array) -> Array:
    turn = np.fmod(np.abs(x), 2)
    part = np.fmod(turn, 1)
    size = np.sin(_pi(x) * np.minimum(part, 1 - part))
    return np.where(turn > 1, -size, size) * np.copysign(1, x)


def _cospi(x: Array) -> Array:
    turn = np.fmod(np.abs(x), 2)
    return np.sin(_pi(x) * (0.5 - np.minimum(turn, 2 - turn)))


def _powr(x: Array, y: Array) -> Array:
    is_indefinite = ((y == 0) & ((x == 0) | np.isinf(x))) | ((x == 1) & np.isinf(y))
    return np.where((x < 0) | is_indefinite | np.isnan(x) | np.isnan(y), np.nan, np.abs(x) ** y)


def _rootn(x: Array, n: Array) -> Array:
    root, is_odd = np.abs(x) ** (1 / n.astype(x.dtype)), n % 2 == 1
    return np.where(is_odd, np.copysign(root, x), np.where((x < 0) | (n == 0), np.nan, root))


def _from_math(function: Callable[[float], float]) -> Callable[[Array], Array]:
    """NumPy lacks these."""
    each = np.frompyfunc(function, 1, 1)
    return lambda x: np.asarray(each(x.astype(np.float64)), x.dtype)


def _tgamma(x: float) -> float:
    try:
        return math.gamma(x)
    except (OverflowError, ValueError):
        return math.nan if x <= -1 else math.copysign(math.inf, x)


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


def _sign_of_gamma(x: Array) -> Array:
    is_pole = (x <= 0) & (x == np.floor(x))
    return np.where(is_pole | np.isnan(x), 0, np.where((x < 0) & (np.fmod(np.floor(x), 2) != 0), -1, 1))


_FUNCTIONS = {
    "sqrt": Approximation(np.sqrt, 3),
    "rsqrt": Approximation(lambda x: 1 / np.sqrt(x), 2),
    "cbrt": Approximation(np.cbrt, 2),
    "hypot": Approximation(np.hypot, 4),
    "pow": Approximation(np.power, 16),
    "pown": Approximation(np.power, 16),
    "powr": Approximation(_powr, 16),
    "rootn": Approximation(_rootn, 16),
    "exp": Approximation(np.exp, 3, True, is_exponential=True),
    "exp2": Approximation(np.exp2, 3, is_exponential=True),
    "exp10": Approximation(lambda x: 10**x, 3, is_exponential=True),
    "expm1": Approximation(np.expm1, 3, True, is_exponential=True),
    "log": Approximation(np.log, 3, rough_error=2**-21),
    "log2": Approximation(np.log2, 3, rough_error=2**-21),
    "log10": Approximation(np.log10, 3, rough_error=2**-21),
    "log1p": Approximation(np.log1p, 2, True),
    "sin": Approximation(np.sin, 4, True, rough_error=2**-11),
    "cos": Approximation(np.cos, 4, True, rough_error=2**-11),
    "tan": Approximation(np.tan, 5, True, rough_error=2**-11),
    "sinpi": Approximation(_sinpi, 4),
    "cospi": Approximation(_cospi, 4),
    "tanpi": Approximation(lambda x: _sinpi(x) / _cospi(x), 6),
    "asin": Approximation(np.arcsin, 4, True),
    "acos": Approximation(np.arccos, 4),
    "atan": Approximation(np.arctan, 5, True),
    "atan2": Approximation(np.arctan2, 6),
    "asinpi": Approximation(_in_half_turns(np.arcsin), 5),
    "acospi": Approximation(_in_half_turns(np.arccos), 5),
    "atanpi": Approximation(_in_half_turns(np.arctan), 5),
    "atan2pi": Approximation(_in_half_turns(np.arctan2), 6),
    "sinh": Approximation(np.sinh, 4, True),
    "cosh": Approximation(np.cosh, 4, True),
    "tanh": Approximation(np.tanh, 5, True),
    "asinh": Approximation(np.arcsinh, 4, True),
    "acosh": Approximation(np.arccosh, 4),
    "atanh": Approximation(np.arctanh, 5, True),
    "erf": Approximation(_from_math(math.erf), 16, True),
    "erfc": Approximation(_from_math(math.erfc), 16, True),
    "tgamma": Approximation(_from_math(_tgamma), 16, True),
    # OpenCL sets no bound for it, so it has that of tgamma.
    "lgamma": Approximation(_from_math(_lgamma), 16, True),
    "degrees": Approximation(np.degrees, 2),
    "radians": Approximation(np.radians, 2),
}
_ONLY_QUICK = {"divide": Approximation(np.divide, 0), "recip": Approximation(np.reciprocal, 0)}
_PAIRS: dict[str, Callable[..., tuple[Array, Array]]] = {
    "sincos": lambda machine, x: (
        _FUNCTIONS["sin"].computed(machine, x),
        _FUNCTIONS["cos"].computed(machine, x),
    ),
    "lgamma_r": lambda machine, x: (_FUNCTIONS["lgamma"].computed(machine, x), _sign_of_gamma(x)),
}
