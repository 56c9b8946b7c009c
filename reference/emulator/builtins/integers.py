"""The integer functions, and the dot products of bytes."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.builtins.pure import exact, has_floats
from clref.reference.emulator.builtins.signature import Signature, dtype_of
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value, unsigned

_PACKED_DOT = re.compile(r"dot(?:_acc_sat)?_4x8packed_([su])([su])_u?int")
_BYTES = {"s": np.int8, "u": np.uint8}
_SHIFTS = np.arange(0, 32, 8, dtype=np.uint32)[:, None]


def find(signature: Signature) -> Operation | None:
    if has_floats(signature):
        return None
    if signature.name in ("mul24", "mad24"):
        return _product_of_24_bits(signature)
    if match := _PACKED_DOT.fullmatch(signature.name):
        return exact(signature, lambda a, b, *sum_: _dot(_bytes(a, match[1]), _bytes(b, match[2]), *sum_))
    return exact(signature, _FUNCTIONS[signature.name]) if signature.name in _FUNCTIONS else None


def _wide(data: Array) -> Array:
    """In a type that holds a product of two such values plus a third."""
    return data.astype(object if data.itemsize == 8 else f"{data.dtype.kind}8")


def _saturated(wide: Array, dtype: np.dtype[Any]) -> Array:
    limits = np.iinfo(dtype)
    return np.clip(wide, limits.min, limits.max).astype(dtype)


def _sub_sat(a: Array, b: Array) -> Array:
    return a - np.minimum(a, b) if a.dtype.kind == "u" else _saturated(_wide(a) - _wide(b), a.dtype)


def _mul_hi(a: Array, b: Array) -> Array:
    return (_wide(a) * _wide(b) >> 8 * a.itemsize).astype(a.dtype)


def _leading_zeros(data: Array) -> Array:
    bits, shift = unsigned(data), 1
    while shift < 8 * data.itemsize:
        bits, shift = bits | bits >> shift, 2 * shift
    return np.bitwise_count(~bits)


def _trailing_zeros(data: Array) -> Array:
    return np.bitwise_count(unsigned(~data & data - 1))


def _rotate(data: Array, count: Array) -> Array:
    bits, last = unsigned(data), 8 * data.itemsize - 1
    return bits << (unsigned(count) & last) | bits >> (-unsigned(count) & last)


def _upsample(high: Array, low: Array) -> Array:
    wide = np.dtype(f"u{2 * low.itemsize}")
    return high.astype(wide) << 8 * low.itemsize | low.astype(wide)


def _bytes(packed: Array, sign: str) -> Array:
    return (packed >> _SHIFTS).astype(_BYTES[sign])


def _dot(a: Array, b: Array, accumulator: Array | None = None) -> Array:
    total = (a.astype(np.int64) * b).sum(axis=0)
    return total if accumulator is None else _saturated(total + accumulator, accumulator.dtype)


def _product_of_24_bits(signature: Signature) -> Operation:
    """Some devices use only the low 24 bits of each factor, and others all 32."""
    plain = exact(signature, lambda a, b, c=0: a * b + c)
    bias = 2**23 if dtype_of(signature.parameters[0]).kind == "i" else 0

    def run(machine: LaunchMachine, a: Value, b: Value, *added: Value) -> Value:
        result = plain(machine, a, b, *added)
        assert result
        is_too_wide = (a.data + bias | b.data + bias) >> 24 != 0
        if not is_too_wide.any():
            return result
        return machine.undefined(result, is_too_wide, f"gives {signature.name} a factor of more than 24 bits")

    return run


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "abs": np.abs,
    "abs_diff": lambda a, b: np.maximum(a, b) - np.minimum(a, b),
    "add_sat": lambda a, b: _saturated(_wide(a) + _wide(b), a.dtype),
    "sub_sat": _sub_sat,
    "hadd": lambda a, b: (a >> 1) + (b >> 1) + (a & b & 1),
    "rhadd": lambda a, b: (a >> 1) + (b >> 1) + ((a | b) & 1),
    "min": np.minimum,
    "max": np.maximum,
    "clamp": lambda x, least, most: np.minimum(np.maximum(x, least), most),
    "clz": _leading_zeros,
    "ctz": _trailing_zeros,
    "popcount": lambda x: np.bitwise_count(unsigned(x)),
    "mul_hi": _mul_hi,
    "mad_hi": lambda a, b, c: _mul_hi(a, b) + c,
    "mad_sat": lambda a, b, c: _saturated(_wide(a) * _wide(b) + _wide(c), a.dtype),
    "rotate": _rotate,
    "upsample": _upsample,
    "dot": _dot,
    "dot_acc_sat": _dot,
}
