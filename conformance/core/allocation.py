"""A buffer under test: with guards on both sides, and with garbage wherever there is no data."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.layout import Layout, Region
from clref.reference.packing import to_bytes, to_slots, unpack, write_data, write_padded

GUARD_BYTES = 4096
"""A multiple of every device's alignment, since the buffer between the guards is a sub-buffer."""
_LARGE = 1000
"""Far above any small integer, yet exact in sums, so that a mistake which reads it can be simulated."""


class Zone(StrEnum):
    """The parts of an allocation that hold no data."""

    LANES = "spare lanes"
    PADDING = "padding"
    GUARDS = "surroundings"


class Garbage(StrEnum):
    ZEROS = "zeros"
    NAN = "NaN"
    """All ones, which a multiply by zero lets through."""
    LARGE = "large values"
    LARGE_NEGATIVE = "large negative values"
    NOISE = "noise"


class Places(NamedTuple):
    """Where things lie, counted in slots from the start of an allocation."""

    zones: Mapping[Zone, Array]
    own_lanes: Array
    """The spare lanes beside data, as opposed to those beside padding."""


@dataclass(frozen=True, eq=False)
class Allocation:
    layout: Layout
    guard_bytes: int
    raw: Array = field(repr=False)

    @classmethod
    def of_garbage(
        cls, layout: Layout, guard_bytes: int, garbage: Garbage, random: np.random.Generator
    ) -> Self:
        size = layout.size_bytes + 2 * guard_bytes
        if garbage is Garbage.NOISE:
            return cls(layout, guard_bytes, random_bytes(random, size))
        if garbage in (Garbage.ZEROS, Garbage.NAN):
            return cls(layout, guard_bytes, np.full(size, 0xFF if garbage is Garbage.NAN else 0, np.uint8))
        large = min(_LARGE, layout.dtype.max) if layout.dtype.is_float else _LARGE
        bits = bits_of(large if garbage is Garbage.LARGE else -large, layout)
        return cls(layout, guard_bytes, to_bytes(bits.repeat(size * 8 // layout.dtype.size_bits), layout))

    @classmethod
    def marked(cls, layout: Layout, guard_bytes: int, random: np.random.Generator) -> Self:
        """Noise that is never a NaN, which would equal a NaN result, nor zero, the likeliest stray value."""
        noise = random_bytes(random, layout.size_bytes + 2 * guard_bytes)
        lowest_bits = 0x11 if layout.dtype.size_bits == 4 else 0x01
        return cls(layout, guard_bytes, noise & np.uint8(0xBF) | np.uint8(lowest_bits))

    @property
    def buffer(self) -> Array:
        """The bytes between the guards, as a view."""
        return self.raw[self.guard_bytes : len(self.raw) - self.guard_bytes]

    @property
    def slots(self) -> Array:
        """The bits of each element, the guards included."""
        return to_slots(self.raw, self.layout)

    @property
    def origin(self) -> int:
        """The slot at which the buffer starts."""
        return self.guard_bytes * 8 // self.layout.dtype.size_bits

    @property
    def data(self) -> Array:
        return unpack(self.buffer, self.layout)

    @property
    def places(self) -> Places:
        cached = _small_places if self.layout.size_slots < 2**16 else _large_places
        return cached(self.layout, self.origin)

    def with_raw(self, raw: Array) -> Self:
        return dataclasses.replace(self, raw=raw)

    def with_slots(self, places: Array, bits: Array | int) -> Self:
        slots = self.slots.copy()
        slots[places] = bits
        return self.with_raw(to_bytes(slots, self.layout))

    def with_zone(self, zone: Zone, bits: Array | int) -> Self:
        return self.with_slots(self.places.zones[zone], bits)

    def with_data(self, values: Array, fill: bool = False) -> Self:
        """With a logical array in its place and, if asked, the layout's fill value in the padding."""
        slots = self.slots.copy()
        inside = slots[self.origin :]
        if fill:
            write_padded(inside, slots.dtype.type(self.layout.fill_bits), self.layout)
        write_data(inside, values, self.layout)
        return self.with_raw(to_bytes(slots, self.layout))

    def with_zero_lanes(self) -> Self:
        """As `with_zone` would give, but without listing the lanes, which costs more than a small case."""
        is_kept = np.zeros(self.layout.size_slots, bool)
        write_padded(is_kept, True, self.layout)
        return self.with_slots(np.flatnonzero(~is_kept) + self.origin, 0)


def random_bytes(random: np.random.Generator, size: int) -> Array:
    return random.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size]


def bits_of(value: float, layout: Layout) -> Array:
    """A number as one slot."""
    return np.array([layout.dtype.bits_of(value)], layout.dtype.unsigned)


def to_values(bits: Array, layout: Layout) -> Array:
    return layout.dtype.decode(bits)


def _places(layout: Layout, origin: int) -> Places:
    masks = layout.masks()
    lanes = np.flatnonzero(masks[Region.LANE])
    beside_padding = np.zeros(len(lanes), bool)
    coordinates = layout.coordinates_at(lanes).values()
    for values, extent, upper in zip(coordinates, layout.shape, layout.upper, strict=True):
        beside_padding |= (values < 0) | ((values >= extent) & (values < extent + upper))
    zones = {
        Zone.LANES: lanes + origin,
        Zone.PADDING: np.flatnonzero(masks[Region.PADDING]) + origin,
        Zone.GUARDS: np.r_[:origin, origin + layout.size_slots : 2 * origin + layout.size_slots],
    }
    return Places(zones, lanes[~beside_padding | (lanes >= layout.size_elements)] + origin)


_small_places, _large_places = functools.lru_cache(256)(_places), functools.lru_cache(4)(_places)
