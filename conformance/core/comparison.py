"""Compare two buffers of one layout, and say where they differ: by region, coordinate, offset and bits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clref.layouts.dtypes import BIN, Array
from clref.layouts.layout import Layout, Region
from clref.reference.packing import to_slots

_SAMPLES = 5


@dataclass(frozen=True)
class Finding:
    """Slots of one tensor that went wrong in one way."""

    tensor: str
    kind: str
    """wrong, never written, written in padding, written in spare lanes, written before the start,
    written past the end; for an input, changed."""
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
        return " ".join(f"{name}={low}" + f"..{high}" * int(high > low) for name, (low, high) in ends.items())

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
        return {"tensor": self.tensor, "kind": self.kind, **counts, "samples": self.samples()}

    def __str__(self) -> str:
        count = len(self.offsets)
        lines = [f"{self.tensor}: {count} element{'s' * (count > 1)} {self.kind}, at {self.extent}"]
        for sample in self.samples():
            place = f"offset {sample['offset']} ({self.layout.locate(sample['offset'])})"
            lines.append(f"  {place}: expected {sample['expected']}, got {sample['actual']}")
        return "\n".join(lines + [f"  and {count - _SAMPLES} more"] * (count > _SAMPLES))


def show_bits(bits: Any, layout: Layout) -> str:
    dtype = layout.dtype
    if dtype is BIN:
        return f"bit {bits}"
    return (
        f"{np.array(bits, dtype.unsigned).view(dtype.numpy)[()]!s} (0x{int(bits):0{dtype.size_bits // 4}x})"
    )


def compare(
    expected: Array,
    actual: Array,
    layout: Layout,
    *,
    tensor: str = "output",
    guard_bytes: int = 0,
    before: Array | None = None,
    exact_nan: bool = True,
) -> list[Finding]:
    """How two allocations differ, each being a buffer with `guard_bytes` on both sides.

    `before` is what the allocation held at first, and tells "never written" from "wrong". Without
    `exact_nan`, any NaN equals any NaN in the data. Nothing else is ever tolerated.
    """
    if np.array_equal(expected, actual):
        return []
    wanted, got = to_slots(expected, layout), to_slots(actual, layout)
    places = np.flatnonzero(wanted != got)
    wanted, got, offsets = wanted[places], got[places], places - guard_bytes * 8 // layout.dtype.size_bits
    regions = layout.regions_at(offsets)
    data = regions[Region.DATA]
    if layout.dtype.is_float and not exact_nan:
        data = data & ~(np.isnan(wanted.view(layout.dtype.numpy)) & np.isnan(got.view(layout.dtype.numpy)))
    untouched = np.zeros_like(data) if before is None else to_slots(before, layout)[places] == got
    # A bit that is wrong always equals its marker or the opposite, so that tells nothing on its own.
    if layout.dtype is BIN and not untouched[data].all():
        untouched[:] = False
    kinds = {
        "wrong" if tensor == "output" else "changed": data & ~untouched,
        "never written": data & untouched,
        "written in padding": regions[Region.PADDING],
        "written in spare lanes": regions[Region.LANE],
        "written before the start": offsets < 0,
        "written past the end": offsets >= layout.size_slots,
    }
    return [
        Finding(tensor, kind, offsets[mask], wanted[mask], got[mask], layout)
        for kind, mask in kinds.items()
        if mask.any()
    ]


def compare_all(
    layouts: Mapping[str, Layout],
    before: Mapping[str, Array],
    expected: Array,
    actual: Mapping[str, Array],
    guard_bytes: int,
    exact_nan: bool,
) -> list[Finding]:
    """The allocations after a run, by role: the output must be `expected`, and the inputs unchanged."""
    return [
        finding
        for role in sorted(actual, key=lambda role: role != "output")
        for finding in compare(
            expected if role == "output" else before[role],
            actual[role],
            layouts[role],
            tensor=role,
            guard_bytes=guard_bytes,
            before=before[role],
            exact_nan=exact_nan or role != "output",
        )
    ]
