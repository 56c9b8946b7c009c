"""The objects that pointers point into.

A pointer is an int64: the number of its object times 2**48, plus 2**47, plus the offset in bytes. So casts
cost nothing, and however far an access strays, it is known which object it left.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.integers import round_up
from clref.layouts.launch.binding import ImageFormat
from clref.layouts.launch.observation import SourceLine
from clref.layouts.layout import Layout
from clref.reference.emulator.frontend.ir import AddressSpace

NUMBER_SHIFT = 48
MOST_OBJECTS = 2**15
_WIDEST = 8


def pointer_to(number: int, offset_bytes: int = 0) -> int:
    return (number << NUMBER_SHIFT) + (1 << NUMBER_SHIFT - 1) + offset_bytes


@dataclass(frozen=True)
class Extent:
    """What an object is, apart from its bytes."""

    name: str
    space: AddressSpace
    size_bytes: int
    at: SourceLine | None = None
    """Where it is declared; None for an argument."""
    element_bits: int = 0
    """Of a tensor, whose offsets are reported in elements."""
    guard_bytes: int = 0
    image: ImageFormat | None = None
    tensor: Layout | None = None
    """If it is given, places are reported with their regions and coordinates."""

    def place(self, offset_bytes: int) -> str:
        if self.element_bits and not offset_bytes * 8 % self.element_bits:
            offset = offset_bytes * 8 // self.element_bits
            location = self.tensor.locate(offset) if self.tensor else None
            where = f" ({location})" if location and location.coordinate else ""
            return f"{self.name} at offset {offset}{where}"
        return f"{self.name} at byte {offset_bytes}"


class MemoryObject:
    """One object's bytes, in a copy for each group if it is local, and for each item if it is private.

    Its shadows have an entry for each grain, which is the smallest element that has been accessed.
    """

    def __init__(
        self,
        number: int,
        extent: Extent,
        copies: int,
        content: Array | None,
        is_shared: bool,
        has_bytes: bool = True,
    ) -> None:
        self.base, self.extent, self.is_shared = pointer_to(number), extent, is_shared
        """`is_shared` says that items may race on it."""
        self.span_bytes = extent.size_bytes + 2 * extent.guard_bytes if has_bytes else 0
        self.stride_bytes = round_up(max(self.span_bytes, 1), _WIDEST)
        self.raw = np.zeros(copies * self.stride_bytes, np.uint8)
        if content is not None:
            self.rows[:, : len(content)] = content
        self.grain, self.reach_bytes = _WIDEST, 0
        self.shadows: dict[str, Array] = {}
        self.store_lines: set[SourceLine] = set()
        self.stored_types: set[np.dtype[Any]] = set()
        self._views: dict[np.dtype[Any], Array] = {}

    @property
    def rows(self) -> Array:
        return self.raw.reshape(-1, self.stride_bytes)

    @property
    def inside(self) -> Array:
        """A buffer's bytes between its guards."""
        return self.raw[self.extent.guard_bytes : self.extent.guard_bytes + self.extent.size_bytes]

    def view(self, dtype: np.dtype[Any]) -> Array:
        if dtype not in self._views:
            self._views[dtype] = self.raw.view(dtype)
        return self._views[dtype]

    def shadow(self, name: str, dtype: Any) -> Array:
        if name not in self.shadows:
            self.shadows[name] = np.zeros(self.raw.size // self.grain, dtype)
        return self.shadows[name]

    def grains(self, index: Array, size_bytes: int) -> Array:
        """The grains of the elements of this size at `index`, along a new first axis."""
        if size_bytes < self.grain:
            self.shadows = {
                name: each.repeat(self.grain // size_bytes) for name, each in self.shadows.items()
            }
            self.grain = size_bytes
        if size_bytes == self.grain:
            return index[None]
        count = size_bytes // self.grain
        return index * count + np.arange(count).reshape(-1, *[1] * index.ndim)

    def offset_of(self, position_bytes: int) -> int:
        """From a place in `raw` to the offset in the object."""
        return position_bytes % self.stride_bytes - self.extent.guard_bytes

    def forget_bytes(self, where: Array, fill: int, mark: int) -> None:
        """Make these bytes between the guards uninitialised. With the usual fill, they keep their garbage."""
        self.inside[where] ^= fill ^ 0xFF
        is_undefined = np.zeros(self.raw.size, bool)
        is_undefined[self.extent.guard_bytes :][: where.size] = where
        # The grain is as coarse as the edges between defined and undefined bytes allow.
        self.grain = math.gcd(self.grain, *(np.flatnonzero(np.diff(is_undefined)) + 1).tolist())
        self.shadow("marks", np.int32)[is_undefined[:: self.grain]] = mark

    def forget(self, copies: Array | slice, fill: int, mark: int) -> None:
        """Make these copies uninitialised."""
        self.rows[copies] = fill
        if mark or "marks" in self.shadows:
            self.shadow("marks", np.int32).reshape(len(self.rows), -1)[copies] = mark
