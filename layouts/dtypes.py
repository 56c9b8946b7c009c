"""The element types, each a row of data: clDNN's seven, and the ten that inference has taken up since."""

import enum
import importlib
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clref.layouts.errors import InputError, quote, unknown

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = Mapping[str, Array]
"""Logical arrays by role."""

_ROUNDS_TO_INFINITY = 2**1024 - 2**970


class Encoding(enum.IntEnum):
    """What an element's bits mean."""

    UNSIGNED = 0
    SIGNED = 1
    """Two's complement."""
    FLOAT = 2
    """A sign, a biased exponent and a fraction."""
    SIGN = 3
    """1 stands for +1, and 0 for -1. Anything above 0 is stored as 1."""


@dataclass(frozen=True, eq=False)
class DataType:
    """One element type. There is one object per type, so compare with `is`."""

    name: str
    encoding: Encoding
    size_bits: int
    size_bytes: int
    """Bytes of one element or, for a packed type, of the word that elements share, lowest bits first."""
    numpy_name: str
    c_name: str
    """What a kernel's pointer points to. Where OpenCL C lacks the type, that is an unsigned word."""
    fraction_bits: int = 0
    has_infinity: bool = False
    """Without it, a float's greatest exponent holds numbers too, and only its last code is NaN."""

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The dtype of logical arrays. Packed bits appear there as int8 -1 and +1."""
        # Importing ml_dtypes takes longer than all the rest of a start, so only its own types pay for that.
        home = importlib.import_module("ml_dtypes") if self.numpy_name in _NATIVE else np
        scalar_type: type[np.generic] = getattr(home, self.numpy_name)
        return np.dtype(scalar_type)

    @property
    def alignment_bytes(self) -> int:
        return self.size_bytes

    @property
    def is_float(self) -> bool:
        return self.encoding is Encoding.FLOAT

    @property
    def is_sign(self) -> bool:
        return self.encoding is Encoding.SIGN

    @property
    def is_packed(self) -> bool:
        """Whether several elements share a byte."""
        return self.size_bits < 8

    @cached_property
    def unsigned(self) -> np.dtype[Any]:
        """The unsigned dtype that shows the bits of a logical array."""
        return np.dtype(f"u{self.numpy.itemsize}")

    @property
    def word(self) -> np.dtype[Any]:
        """The dtype of a buffer: that of its elements or, for a packed type, of the words that hold them."""
        return np.dtype(f"u{self.size_bytes}") if self.is_packed else self.numpy

    @cached_property
    def max(self) -> int | float:
        """The largest finite value."""
        if not self.is_float:
            return (1 << self.precision) - 1
        if self.has_infinity:
            return math.ldexp(2 - self.epsilon, self._bias)
        return math.ldexp(2 - 2 * self.epsilon, self._bias + 1)

    @cached_property
    def min(self) -> int | float:
        return {Encoding.UNSIGNED: 0, Encoding.SIGNED: -self.max - 1}.get(self.encoding, -self.max)

    @cached_property
    def precision(self) -> int:
        """The significant bits of a value. The type holds every integer from 0 to below 2 ** precision."""
        if self.is_float:
            return self.fraction_bits + 1
        return self.size_bits - (self.encoding is Encoding.SIGNED)

    @property
    def epsilon(self) -> float:
        """The step from 1 to the next value of a float type."""
        return 2.0 ** (1 - self.precision)

    @cached_property
    def least_normal(self) -> float:
        """Of a float type."""
        return math.ldexp(1, 1 - self._bias)

    @property
    def _bias(self) -> int:
        return (1 << self.size_bits - self.fraction_bits - 2) - 1

    def encode(self, values: Array) -> Array:
        """The bits of each element of a logical array. Unless the type is packed, this is a view."""
        if self.is_sign:
            return np.asarray(values > 0).view(np.uint8)
        bits = values.view(self.unsigned.newbyteorder(values.dtype.byteorder))
        # ml_dtypes keeps a packed element in a byte of its own, and leaves anything in the upper bits.
        return bits & np.uint8(2**self.size_bits - 1) if self.is_packed else bits

    def decode(self, bits: Array) -> Array:
        """The inverse of `encode`."""
        if self.is_sign:
            return bits.astype(np.int8) * np.int8(2) - np.int8(1)
        return bits.view(self.numpy)

    def scalar(self, value: object) -> int | float:
        """A number in this type: nearest-even for floats, toward zero and saturated for integers."""
        if type(value) is int and not value:  # The fill of nearly every layout.
            return 0.0 if self.is_float else 0
        if isinstance(value, np.generic) and is_real(value.dtype):
            value = to_native(np.asarray(value))[()]
        if not isinstance(value, numbers.Real):
            raise InputError(f"{quote(value)} is not a number; give an int or a float")
        number: float = int(value) if isinstance(value, numbers.Integral) else float(value)
        if abs(number) >= _ROUNDS_TO_INFINITY:
            number = math.inf if number > 0 else -math.inf
        if self.is_float:
            with np.errstate(all="ignore"):
                rounded = float(self.numpy.type(float(number)))
            return math.nan if math.isnan(rounded) else rounded
        if self.is_sign:
            return int(number > 0)
        return 0 if math.isnan(number) else int(max(self.min, min(number, self.max)))

    def bits_of(self, value: object) -> int:
        """`scalar(value)` as it lies in a slot."""
        return int(self.encode(np.array(self.scalar(value), self.numpy)))

    def __str__(self) -> str:
        return self.name

    __repr__ = __str__

    def __reduce__(self) -> tuple[Any, ...]:
        return data_type, (self.name,)


BIN = DataType("bin", Encoding.SIGN, 1, 4, "int8", "uint")
U8 = DataType("u8", Encoding.UNSIGNED, 8, 1, "uint8", "uchar")
I8 = DataType("i8", Encoding.SIGNED, 8, 1, "int8", "char")
F16 = DataType("f16", Encoding.FLOAT, 16, 2, "float16", "half", fraction_bits=10, has_infinity=True)
F32 = DataType("f32", Encoding.FLOAT, 32, 4, "float32", "float", fraction_bits=23, has_infinity=True)
I32 = DataType("i32", Encoding.SIGNED, 32, 4, "int32", "int")
I64 = DataType("i64", Encoding.SIGNED, 64, 8, "int64", "long")
BF16 = DataType("bf16", Encoding.FLOAT, 16, 2, "bfloat16", "ushort", fraction_bits=7, has_infinity=True)
F8E4M3 = DataType("f8e4m3", Encoding.FLOAT, 8, 1, "float8_e4m3fn", "uchar", fraction_bits=3)
F8E5M2 = DataType("f8e5m2", Encoding.FLOAT, 8, 1, "float8_e5m2", "uchar", fraction_bits=2, has_infinity=True)
I4 = DataType("i4", Encoding.SIGNED, 4, 1, "int4", "uchar")
U4 = DataType("u4", Encoding.UNSIGNED, 4, 1, "uint4", "uchar")
I16 = DataType("i16", Encoding.SIGNED, 16, 2, "int16", "short")
U16 = DataType("u16", Encoding.UNSIGNED, 16, 2, "uint16", "ushort")
U32 = DataType("u32", Encoding.UNSIGNED, 32, 4, "uint32", "uint")
U64 = DataType("u64", Encoding.UNSIGNED, 64, 8, "uint64", "ulong")
F64 = DataType("f64", Encoding.FLOAT, 64, 8, "float64", "double", fraction_bits=52, has_infinity=True)

CLDNN_TYPES = (F32, F16, I8, U8, I32, I64, BIN)
LATER_TYPES = (BF16, F8E4M3, F8E5M2, I4, U4, I16, U16, U32, U64, F64)
DTYPES = {dtype.name: dtype for dtype in (*CLDNN_TYPES, *LATER_TYPES)}
UNPACKED = tuple(dtype for dtype in DTYPES.values() if not dtype.is_packed)
"""What the ops that only move elements take."""
FLOATS = (F32, F16, BF16)
"""The floats that ops compute with."""
BYTES = (I8, U8)
PLAIN = (F32, F16, I8, U8, I32, I64, BF16)
"""Every type that ops compute with, but for packed bits."""
PIXELS = (F32, F16)
"""What an image format can hold."""

_BY_NUMPY_NAME = {dtype.numpy_name: dtype for dtype in DTYPES.values() if not dtype.is_sign}
_BY_NAME = DTYPES | _BY_NUMPY_NAME
_NATIVE = {"bfloat16": F32, "float8_e4m3fn": F32, "float8_e5m2": F32, "int4": I8, "uint4": U8}
"""For each dtype of ml_dtypes, a type of NumPy's own that holds its values."""


def data_type(spec: object) -> DataType:
    """The type for a name in any letter case, or for a NumPy dtype of either byte order."""
    if isinstance(spec, DataType):
        return spec
    if isinstance(spec, type) and issubclass(spec, np.generic):
        spec = spec.__name__
    name = spec.name if isinstance(spec, np.dtype) else spec
    if isinstance(name, str) and (found := _BY_NAME.get(name.strip().lower())):
        return found
    raise unknown("data type", name, DTYPES)


def native_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A dtype of NumPy's own that holds every value of this one. The `kind` of ml_dtypes' says nothing."""
    return dtype if is_native(dtype) else _NATIVE[dtype.type.__name__].numpy


def is_native(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__name__ not in _NATIVE


def to_native(values: Array) -> Array:
    """The same values in `native_dtype`; the array itself if it has that already."""
    if is_native(values.dtype):
        return values
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        return values.astype(native_dtype(values.dtype))


def is_floating(dtype: np.dtype[Any]) -> bool:
    return native_dtype(dtype).kind == "f"


def is_real(dtype: np.dtype[Any]) -> bool:
    """Whether it holds booleans, integers or floats."""
    return native_dtype(dtype).kind in "biuf"
