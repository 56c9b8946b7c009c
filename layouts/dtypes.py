"""The seven element types of clDNN."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clref.layouts.errors import InputError, quote, unknown

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = Mapping[str, Array]
"""Logical arrays by role."""


@dataclass(frozen=True, eq=False)
class DataType:
    """One element type. There is one object per type, so compare with `is`."""

    name: str
    size_bits: int
    numpy: np.dtype[Any]
    """The dtype of logical arrays. Packed bits appear there as int8 -1 and +1."""
    c_name: str
    min: int | float
    max: int | float

    @property
    def size_bytes(self) -> int:
        """Bytes of one element or, for packed bits, of one 32-bit word."""
        return self.size_bits // 8 or 4

    @property
    def alignment_bytes(self) -> int:
        return self.size_bytes

    @property
    def is_float(self) -> bool:
        return self.numpy.kind == "f"

    @property
    def unsigned(self) -> np.dtype[Any]:
        """The unsigned dtype that shows the bits of a logical array."""
        return np.dtype(f"u{self.numpy.itemsize}")

    def scalar(self, value: object) -> int | float:
        """A number in this type: nearest-even for floats, toward zero and saturated for integers."""
        if not isinstance(value, numbers.Real):
            raise InputError(f"{quote(value)} is not a number; give an int or a float")
        if isinstance(value, numbers.Integral):
            number: float = max(-(2**200), min(int(value), 2**200))
        else:
            number = float(value)
        if self.is_float:
            with np.errstate(over="ignore"):
                return math.nan if math.isnan(number) else float(self.numpy.type(float(number)))
        if self is BIN:
            return int(number > 0)
        return 0 if math.isnan(number) else int(max(self.min, min(number, self.max)))

    def __str__(self) -> str:
        return self.name

    __repr__ = __str__

    def __reduce__(self) -> tuple[Any, ...]:
        return data_type, (self.name,)


_F32_MAX = float(np.finfo(np.float32).max)

BIN = DataType("bin", 1, np.dtype("i1"), "uint", -1, 1)
U8 = DataType("u8", 8, np.dtype("u1"), "uchar", 0, 255)
I8 = DataType("i8", 8, np.dtype("i1"), "char", -128, 127)
F16 = DataType("f16", 16, np.dtype("f2"), "half", -65504.0, 65504.0)
F32 = DataType("f32", 32, np.dtype("f4"), "float", -_F32_MAX, _F32_MAX)
I32 = DataType("i32", 32, np.dtype("i4"), "int", -(2**31), 2**31 - 1)
I64 = DataType("i64", 64, np.dtype("i8"), "long", -(2**63), 2**63 - 1)

DTYPES = {dtype.name: dtype for dtype in (BIN, U8, I8, F16, F32, I32, I64)}
FLOATS = (F32, F16)
BYTES = (I8, U8)
PLAIN = (F32, F16, I8, U8, I32, I64)
"""Every type but packed bits."""

_BY_NUMPY_NAME = {dtype.numpy.name: dtype for dtype in PLAIN}
_BY_NAME = DTYPES | _BY_NUMPY_NAME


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
