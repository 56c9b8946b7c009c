"""The allocations of one run: what surrounds the data beforehand, and what may have changed afterwards."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from clref.conformance.core.allocation import GUARD_BYTES
from clref.conformance.core.comparison import Finding, compare_all
from clref.conformance.generation.values import marker_bytes, random_bytes
from clref.conformance.specs.expectation import Rules
from clref.conformance.specs.spec import TensorSpec
from clref.layouts.dtypes import BIN, Array
from clref.layouts.integers import round_up
from clref.layouts.layout import Layout, Region
from clref.reference.packing import to_bytes, to_slots

LARGE = 1000
"""Far above any small integer, yet exact in sums, so that a mistake which reads it can be replayed."""
GARBAGE = ("zeros", "NaN", "large values", "large negative values", "noise")
TAME_GARBAGE = (GARBAGE[0], *GARBAGE[2:4])
LANES, PADDING, GUARDS = "spare lanes", "padding", "surroundings"
NOT_ZEROED = "not zeroed in spare lanes"
_MOST_GUARD_BYTES = 2**16


@dataclass(frozen=True)
class Geometry:
    """Places in an allocation, counted in slots from its start."""

    origin: int
    data: Array
    """In the logical shape."""
    regions: Mapping[str, Array]
    own_lanes: Array
    """The spare lanes beside data, as opposed to those beside padding."""


def guard_bytes_for(layouts: Mapping[str, Layout]) -> int:
    """As long as the largest buffer, if that is modest, so that an index twice too large is still caught."""
    return round_up(min(max(each.size_bytes for each in layouts.values()), _MOST_GUARD_BYTES), GUARD_BYTES)


@functools.lru_cache(256)
def _small_geometry(layout: Layout, guard_bytes: int) -> Geometry:
    origin, masks = guard_bytes * 8 // layout.dtype.size_bits, layout.masks()
    lanes = np.flatnonzero(masks[Region.LANE])
    beside_padding = np.zeros(len(lanes), bool)
    for values, extent, upper in zip(
        layout.coordinates_at(lanes).values(), layout.shape, layout.upper, strict=True
    ):
        beside_padding |= (values < 0) | ((values >= extent) & (values < extent + upper))
    regions = {
        LANES: lanes + origin,
        PADDING: np.flatnonzero(masks[Region.PADDING]) + origin,
        GUARDS: np.r_[:origin, origin + layout.size_slots : 2 * origin + layout.size_slots],
    }
    own = lanes[~beside_padding | (lanes >= layout.size_elements)]
    return Geometry(origin, layout.offsets() + origin, regions, own + origin)


_large_geometry = functools.lru_cache(4)(_small_geometry.__wrapped__)


def geometry(layout: Layout, guard_bytes: int) -> Geometry:
    return (_small_geometry if layout.size_slots < 2**16 else _large_geometry)(layout, guard_bytes)


def to_bits(values: Array, layout: Layout) -> Array:
    return (values > 0).view(np.uint8) if layout.dtype is BIN else values.view(layout.dtype.unsigned)


def to_values(bits: Array, layout: Layout) -> Array:
    return (
        bits.astype(np.int8) * np.int8(2) - np.int8(1)
        if layout.dtype is BIN
        else bits.view(layout.dtype.numpy)
    )


def dirty_regions(tensor: TensorSpec) -> list[str]:
    """Where an input may hold anything."""
    return [LANES] * (tensor.lanes == "any") + [PADDING] * (tensor.fill is None) + [GUARDS]


def input_allocation(
    random: np.random.Generator,
    values: Array,
    layout: Layout,
    tensor: TensorSpec,
    guard_bytes: int,
    garbage: str,
) -> Array:
    size, places = layout.size_bytes + 2 * guard_bytes, geometry(layout, guard_bytes)
    raw = (
        random_bytes(random, size)
        if garbage == "noise"
        else np.full(size, 0xFF * (garbage != "zeros"), np.uint8)
    )
    slots = to_slots(raw, layout)
    if garbage.startswith("large"):
        slots[:] = _bits_of(-LARGE if "negative" in garbage else LARGE, layout)
    if tensor.lanes == "zero":
        slots[places.regions[LANES]] = 0
    if tensor.fill is not None:
        slots[places.regions[PADDING]] = _bits_of(layout.fill, layout)
    slots[places.data] = to_bits(values, layout)
    return to_bytes(slots, layout)


def prefills(
    random: np.random.Generator, layout: Layout, tensor: TensorSpec, guard_bytes: int
) -> list[Array]:
    """Two outputs that differ in every bit, so that no result can be mistaken for "never written"."""
    marker = marker_bytes(random, layout.size_bytes + 2 * guard_bytes)
    if tensor.fill is None:
        return [marker, ~marker]
    return [
        with_region(each, layout, guard_bytes, PADDING, _bits_of(layout.fill, layout))
        for each in (marker, ~marker)
    ]


def with_region(allocation: Array, layout: Layout, guard_bytes: int, region: str, bits: Array | int) -> Array:
    slots = to_slots(allocation.copy(), layout)
    slots[geometry(layout, guard_bytes).regions[region]] = bits
    return to_bytes(slots, layout)


def data_of(allocation: Array, layout: Layout, guard_bytes: int) -> Array:
    return to_values(to_slots(allocation, layout)[geometry(layout, guard_bytes).data], layout)


def acceptable(
    rules: Rules, layout: Layout, guard_bytes: int, before: Array, expected: Array, actual: Array
) -> Array:
    """The right output that is nearest to `actual`, so that every byte which differs from it is a fault."""
    places = geometry(layout, guard_bytes)
    slots, got = to_slots(before.copy(), layout), to_slots(actual, layout)
    data, lanes = got[places.data], places.regions[LANES]
    slots[places.data] = np.where(
        rules.accepts(expected, to_values(data, layout)), data, to_bits(expected, layout)
    )
    if rules.lanes == "free":
        slots[lanes] = got[lanes]
    elif rules.lanes == "zero":
        slots[lanes[got[lanes] == 0]] = 0
        slots[places.own_lanes] = 0
    return to_bytes(slots, layout)


def find_faults(
    layouts: Mapping[str, Layout],
    guard_bytes: int,
    before: Mapping[str, Array],
    right: Array,
    actual: Mapping[str, Array],
) -> list[Finding]:
    """`compare_all`, which calls lanes written even where the fault is that they were not."""
    findings = compare_all(layouts, before, right, actual, guard_bytes, exact_nan=True)
    for index, finding in enumerate(findings):
        if finding.tensor == "output" and finding.kind.endswith(LANES):
            origin = geometry(finding.layout, guard_bytes).origin
            if (to_slots(before["output"], finding.layout)[finding.offsets + origin] == finding.actual).all():
                findings[index] = dataclasses.replace(finding, kind=NOT_ZEROED)
    return findings


def _bits_of(value: float, layout: Layout) -> Array:
    return to_bits(np.array([layout.dtype.scalar(value)], layout.dtype.numpy), layout)
