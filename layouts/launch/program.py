"""A user's kernel with all that one shape of it needs: its macros and its launches."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clref.layouts.launch.source import KernelSource

SCALARS = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8"},
}
"""OpenCL's scalar types, as NumPy dtypes."""
VECTORS = {f"{name}{count}": (name, count) for name in SCALARS for count in (2, 3, 4, 8, 16)}
"""OpenCL's vector types, each with its scalar type and its length."""
TENSOR, LOCAL, SCRATCH = "tensor", "local", "scratch"
POINTER, BYTES = "pointer", "bytes"
"""A buffer's name with an offset in bytes; and any value at all, such as a struct, in hexadecimal."""


class Argument(NamedTuple):
    """A tensor with its name, local or scratch memory with its bytes, or a type with its value or values."""

    kind: str
    value: Any

    @property
    def scalar(self) -> Any:
        """The value as a NumPy number or array. Floats travel as text, since JSON has no infinity."""
        if self.kind in VECTORS:
            element, count = VECTORS[self.kind]
            # A vector of three takes the room of four.
            values = (*self.value, 0) if count == 3 else self.value
            return np.array([Argument(element, each).scalar for each in values])
        number = float(self.value) if isinstance(self.value, str) else self.value
        with np.errstate(over="ignore"):
            return np.array(number).astype(SCALARS[self.kind])[()]


def scalar_type(kind: str) -> tuple[str, int] | None:
    """The type of the components of a scalar or a vector, and their number."""
    return (kind, 1) if kind in SCALARS else VECTORS.get(kind)


class Parameter(NamedTuple):
    """One parameter of a kernel function. Its name and type are empty if the compiler does not tell."""

    name: str
    type: str
    is_local: bool
    is_const: bool

    @property
    def is_image(self) -> bool:
        return bool(re.fullmatch(r"image\dd\w*_t", self.type))

    @property
    def is_global_pointer(self) -> bool:
        """Constant memory counts too."""
        return self.type.endswith("*") and not self.is_local


@dataclass(frozen=True)
class Launch:
    entry: str
    arguments: tuple[Argument, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    global_offset: tuple[int, ...] = ()

    @property
    def is_uniform(self) -> bool:
        """Whether every work-group has the full local size."""
        pairs = zip(self.global_size, self.local_size or (), strict=False)
        return all(size % step == 0 for size, step in pairs)

    def __str__(self) -> str:
        sizes = {"global": self.global_size, "local": self.local_size}
        return "; ".join(f"{name} size {', '.join(map(str, each))}" for name, each in sizes.items() if each)


@dataclass(frozen=True)
class KernelProgram:
    source: KernelSource
    macros: str
    launches: tuple[Launch, ...]
    backwards: bool = False
    """Hand out the ids in descending order, which is as legal a schedule as any other."""
    sub_group_size: int = 0
    """For emulated sub-groups, unless the kernel asks for a size."""

    def __str__(self) -> str:
        named = [f"{each.entry} with {each}" for each in self.launches]
        words = [", then ".join(named) if len(named) > 1 else str(self.launches[0])]
        if self.backwards:
            words.append("work-items in descending order")
        if self.sub_group_size:
            words.append(f"sub-groups of {self.sub_group_size}")
        return "; ".join(words)
