"""Arithmetic on OpenCL C's integer types, for Python ints and for NumPy arrays alike."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clref.layouts.errors import InputError

_SAFE_IN_INT64 = 2**62


class UndefinedError(InputError):
    """C gives an operation no meaning: a division by zero, a signed overflow or a shift out of range."""


class CType(NamedTuple):
    """The order of the fields makes `max` C's usual arithmetic conversion."""

    bits: int
    unsigned: bool
    name: str

    @property
    def least(self) -> int:
        return 0 if self.unsigned else -(1 << self.bits - 1)

    @property
    def most(self) -> int:
        return self.least + (1 << self.bits) - 1


C_TYPES = {
    prefix + name: CType(bits, bool(prefix), prefix + name)
    for name, bits in (("char", 8), ("short", 16), ("int", 32), ("long", 64))
    for prefix in ("", "u")
}
INT, UINT, LONG, ULONG = (C_TYPES[name] for name in ("int", "uint", "long", "ulong"))


class Typed(NamedTuple):
    number: Any
    """An int, or an array of int64 or, where that could overflow, of Python ints."""
    type: CType


def _divide(left: Any, right: Any) -> Any:
    return abs(left) // abs(right) * select((left < 0) != (right < 0), -1, 1)


COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": _divide},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<<": operator.lshift, ">>": operator.rshift},
    "%": lambda left, right: left - _divide(left, right) * right,
}


def convert(number: Any, to: CType) -> Typed:
    """A cast: the value wraps into the type's range."""
    low, high = _range(number)
    if low < to.least or high > to.most:
        number = (_exact(number) - to.least) % (1 << to.bits) + to.least
        low, high = _range(number)
    if isinstance(number, np.ndarray):
        number = number.astype(np.int64 if max(-low, high) < _SAFE_IN_INT64 else object, copy=False)
    return Typed(number if isinstance(number, np.ndarray) else int(number), to)


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    if not isinstance(condition, np.ndarray):
        return if_true if condition else if_false
    if max(_magnitude(if_true), _magnitude(if_false)) >= _SAFE_IN_INT64:
        if_true, if_false = np.asarray(if_true, object), np.asarray(if_false, object)
    return np.where(condition, if_true, if_false)


def operate(symbol: str, left: Typed, right: Typed, live: Any = True) -> Typed:
    """`left symbol right`. What C leaves undefined is an error, but only for elements that are `live`."""
    is_shift = symbol in ("<<", ">>")
    common = max(INT, left.type, INT if is_shift else right.type)
    a, b = convert(left.number, common).number, convert(right.number, LONG if is_shift else common).number
    if symbol in "/%":
        b = _refuse(b == 0, live, "divides by zero", b)
    elif is_shift:
        b = _refuse((b < 0) | (b >= common.bits), live, f"shifts by less than 0 or over {common.bits - 1}", b)
    sizes = _magnitude(a), _magnitude(b)
    if max(*sizes, _ARITHMETIC[symbol](*sizes) if symbol in ("*", "<<") else 0) >= _SAFE_IN_INT64:
        a, b = _exact(a), _exact(b)
    if symbol in COMPARISONS:
        return convert(COMPARISONS[symbol](a, b), INT)
    result = _ARITHMETIC[symbol](a, b)
    if not common.unsigned and symbol != "<<" and _magnitude(result) > common.most:
        overflow = (result < common.least) | (result > common.most)
        result = _refuse(overflow, live, f"overflows the type {common.name}", result)
    return convert(result, common)


def within_24_bits(factor: Typed, function: str, live: Any = True) -> Typed:
    """A factor of mul24 or mad24, whose result is up to the device beyond that range."""
    kind = CType(24, max(INT, factor.type).unsigned, "")
    outside = (factor.number < kind.least) | (factor.number > kind.most)
    return Typed(
        _refuse(outside, live, f"gives {function} a factor beyond 24 bits", factor.number), factor.type
    )


def _refuse(wrong: Any, live: Any, problem: str, number: Any) -> Any:
    """`number`, made harmless where it is wrong in a branch that is not taken."""
    if not np.any(wrong):
        return number
    if np.any(wrong & live):
        raise UndefinedError(problem)
    return select(wrong, 1, number)


def _range(number: Any) -> tuple[int, int]:
    if isinstance(number, np.ndarray):
        return int(number.min(initial=0)), int(number.max(initial=0))
    return number, number


def _magnitude(number: Any) -> int:
    return max(map(abs, _range(number)))


def _exact(number: Any) -> Any:
    return number.astype(object) if isinstance(number, np.ndarray) else number
