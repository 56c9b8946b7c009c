"""Say where an allocation is not as it should be: by region, coordinate, offset and bits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from clref.conformance.core.allocation import Allocation
from clref.conformance.core.tolerance import Lanes, Tolerance
from clref.layouts.dtypes import Array
from clref.layouts.launch.binding import Access, Binding
from clref.layouts.layout import Layout, Region

_SAMPLES = 5


class Fault(StrEnum):
    WRONG = "wrong"
    CHANGED = "changed"
    """Data of an input."""
    NEVER_WRITTEN = "never written"
    IN_PADDING = "written in padding"
    IN_LANES = "written in spare lanes"
    NOT_ZEROED = "not zeroed in spare lanes"
    BEFORE_START = "written before the start"
    PAST_END = "written past the end"


@dataclass(frozen=True)
class Finding:
    """Slots of one tensor that went wrong in one way."""

    tensor: str
    kind: Fault
    offsets: Array
    """In elements from the start of the buffer, so negative in the guard before it."""
    expected: Array
    actual: Array
    layout: Layout

    @property
    def extent(self) -> str:
        """The box that holds the slots, such as "b=0..1 f=16 y=0..2 x=0..4"."""
        inside = self.offsets[(self.offsets >= 0) & (self.offsets < self.layout.size_elements)]
        spans = self.layout.coordinates_at(inside) if inside.size else {"offset": self.offsets}
        ends = {name: (values.min(), values.max()) for name, values in spans.items()}
        return " ".join(
            f"{name}={low}..{high}" if high > low else f"{name}={low}" for name, (low, high) in ends.items()
        )

    @property
    def heading(self) -> str:
        count = len(self.offsets)
        return (
            f"{self.tensor}: {count} {'elements' if count > 1 else 'element'} {self.kind}, at {self.extent}"
        )

    def samples(self) -> list[dict[str, Any]]:
        return [
            {
                "offset": offset,
                **self.layout.locate(offset)._asdict(),
                "expected": show_bits(expected, self.layout),
                "actual": show_bits(actual, self.layout),
            }
            for offset, expected, actual in zip(
                self.offsets[:_SAMPLES].tolist(), self.expected, self.actual, strict=False
            )
        ]

    def to_json(self) -> dict[str, Any]:
        counts = {"count": len(self.offsets), "extent": self.extent}
        return {"tensor": self.tensor, "kind": str(self.kind), **counts, "samples": self.samples()}

    def __str__(self) -> str:
        lines = [self.heading]
        for sample in self.samples():
            place = f"offset {sample['offset']} ({self.layout.locate(sample['offset'])})"
            lines.append(f"  {place}: expected {sample['expected']}, got {sample['actual']}")
        if len(self.offsets) > _SAMPLES:
            lines.append(f"  and {len(self.offsets) - _SAMPLES} more")
        return "\n".join(lines)


def show_bits(bits: Any, layout: Layout) -> str:
    dtype = layout.dtype
    if dtype.size_bits == 1:
        return f"bit {bits}"
    return f"{dtype.decode(np.array(bits, dtype.unsigned))[()]!s} (0x{int(bits):0{dtype.size_bits // 4}x})"


def compare(
    tensor: str, before: Allocation, after: Allocation, expected: Array | None, tolerance: Tolerance
) -> list[Finding]:
    """How `after` differs from `before` with the logical array `expected` in it, or from `before` itself."""
    layout, right = before.layout, before if expected is None else before.with_data(expected)
    if tolerance.lanes is Lanes.ZERO:
        right = right.with_slots(right.places.own_lanes, 0)
    if np.array_equal(right.raw, after.raw):
        return []
    if expected is not None:
        data = after.data
        right = right.with_data(np.where(tolerance.accepts(expected, data), data, expected))
    wanted, got = right.slots, after.slots
    places = np.flatnonzero(wanted != got)
    wanted, got, offsets = wanted[places], got[places], places - before.origin
    regions = layout.regions_at(offsets)
    data = regions[Region.DATA]
    lanes = regions[Region.LANE] & (tolerance.lanes is not Lanes.FREE)
    if tolerance.lanes is not Lanes.UNTOUCHED:
        lanes &= got != 0
    untouched = before.slots[places] == got
    lane_fault = Fault.NOT_ZEROED if untouched[lanes].all() else Fault.IN_LANES
    # A packed element that is wrong often equals its marker by chance, so that tells nothing on its own.
    if layout.dtype.is_packed and not untouched[data].all():
        untouched[:] = False
    faults = {
        Fault.CHANGED if expected is None else Fault.WRONG: data & ~untouched,
        Fault.NEVER_WRITTEN: data & untouched,
        Fault.IN_PADDING: regions[Region.PADDING],
        lane_fault: lanes,
        Fault.BEFORE_START: offsets < 0,
        Fault.PAST_END: offsets >= layout.size_slots,
    }
    return [
        Finding(tensor, fault, offsets[mask], wanted[mask], got[mask], layout)
        for fault, mask in faults.items()
        if mask.any()
    ]


def compare_all(
    bindings: Sequence[Binding],
    before: Mapping[str, Allocation],
    after: Mapping[str, Allocation],
    expected: Mapping[str, Array],
    tolerances: Mapping[str, Tolerance],
) -> list[Finding]:
    """The findings in every allocation that came back, those in the outputs first."""
    findings = []
    for binding in sorted(bindings, key=lambda each: not each.is_output):
        name = binding.name
        if name not in after:
            continue
        if binding.is_output:
            findings += compare(name, before[name], after[name], expected[name], tolerances[name])
            continue
        found = compare(name, before[name], after[name], None, Tolerance())
        outside = [each for each in found if each.kind in (Fault.BEFORE_START, Fault.PAST_END)]
        findings += outside if binding.access is Access.SCRATCH else found
    return findings
