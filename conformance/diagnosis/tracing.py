"""Why an element is wrong: the line that stored it, the loads that fed it, and what should have fed it."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from clref.conformance.core.case import Case
from clref.conformance.core.report import Report
from clref.conformance.diagnosis.dependencies import Box, describe_box
from clref.conformance.executors.emulated import trace_stores
from clref.layouts.dtypes import Array
from clref.layouts.errors import listing
from clref.layouts.integers import ceil_div
from clref.layouts.launch.binding import Access
from clref.layouts.launch.observation import Remark, SourceLine
from clref.layouts.launch.program import KernelProgram
from clref.layouts.layout import Layout, Region
from clref.layouts.notation import write_coordinate
from clref.layouts.system.worker import InlineWorker

if TYPE_CHECKING:
    from clref.reference.emulator.marks import Load

Needs: TypeAlias = Callable[[str, tuple[int, ...]], Mapping[str, Box]]
"""From an element of an output to the parts of the inputs that its true value depends on."""
_MOST_LINES = 6
_REGIONS = {Region.PADDING: "padding", Region.LANE: "a spare lane"}


@dataclass
class Trace:
    tensor: str
    offset: int
    lines: list[str] = field(default_factory=list)
    stray_loads: list[Remark] = field(default_factory=list)
    stores: list[Remark] = field(default_factory=list)
    read: dict[str, dict[int, str]] = field(default_factory=dict)
    """By tensor and offset, words for each element that fed the traced one."""
    items: list[tuple[int, ...]] = field(default_factory=list)
    """The work-items that stored it."""
    place: tuple[int, ...] | None = None
    """Its coordinates, if it is a result."""
    needed: Mapping[str, Box] = field(default_factory=dict)


def trace_element(
    worker: InlineWorker, emulated: Report, name: str, offset: int, needs: Needs | None
) -> Trace:
    """`emulated` is the emulator's report on the case. Raises `EmulatorLimit` if it cannot be traced."""
    case, trace = emulated.case, Trace(name, offset)
    layout, stores = case.layouts[name], worker.call(trace_stores, case, name, offset)
    subject = f"{name} at {_place(layout, offset)}"
    trace.lines.append(f"trace of {subject}:")
    if not stores:
        lines = emulated.execution.coverage.store_lines.get(name, ())[:_MOST_LINES]
        trace.stores = [Remark(at, f"never stores {subject}") for at in lines]
        trace.lines += [f"  {at} never stores it{_quoted(case, at)}" for at in lines] or [
            "  no line stores it"
        ]
    for store in dict.fromkeys([*stores[:1], *stores[-2:]]):
        item = f"work-item ({', '.join(map(str, store.item))})"
        trace.items.append(store.item)
        trace.stores.insert(0, Remark(store.at, f"stores {subject}"))
        trace.lines.append(f"  {store.at} stored it in {item}{_quoted(case, store.at)}")
    region, coordinate = layout.locate(offset)
    is_result = name in case.expected and region is Region.DATA
    trace.place = tuple(coordinate.values()) if is_result and coordinate else None
    needed = needs(name, trace.place) if needs and trace.place else None
    trace.needed = needed or {}
    if stores and is_result:
        _add_loads(trace, case, stores[-1].loads, needed)
    if needed is not None:
        parts = [
            f"{role} at {describe_box(case.layouts[role], box, case.blocks.get(role))}"
            for role, box in needed.items()
        ]
        trace.lines.append(f"  the true value depends on {listing(parts) if parts else 'no input'}")
    return trace


def _add_loads(trace: Trace, case: Case, loads: Sequence["Load"], needed: Mapping[str, Box] | None) -> None:
    """A line for each line of the source and each way in which its loads lie, the stray ones first."""
    found: list[tuple[bool, Remark]] = []
    tensors = {each.name for each in case.bindings if each.access is not Access.SCRATCH}
    known = sorted((each for each in loads if each.buffer in tensors), key=lambda each: each[:2])
    for (at, buffer), group in itertools.groupby(known, key=lambda each: (each.at, each.buffer)):
        name = case.aliases.get(buffer, buffer)
        bits = case.layouts[name].dtype.size_bits
        spans = [
            range(each.offset_bytes * 8 // bits, ceil_div((each.offset_bytes + each.size_bytes) * 8, bits))
            for each in group
        ]
        offsets = np.unique(np.fromiter(itertools.chain(*spans), np.int64))
        for chosen, what, is_stray in _sorted_out(case, offsets, name, needed):
            if chosen.size:
                text = (
                    f"reads {name} at {_offsets(chosen)}, which {'is' if chosen.size == 1 else 'are'} {what}"
                )
                # A word of packed bits cannot be read without its neighbours.
                found.append((is_stray and bits >= 8, Remark(at, text)))
                trace.read.setdefault(name, {}).update(dict.fromkeys(chosen.tolist(), f"read by {at}"))
    found.sort(key=lambda each: not each[0])
    trace.stray_loads = [remark for is_stray, remark in found if is_stray]
    trace.lines += [f"  {at} {what.replace('reads', 'read', 1)}" for _, (at, what) in found[:_MOST_LINES]]
    if len(found) > _MOST_LINES:
        trace.lines.append(f"  and {len(found) - _MOST_LINES} more groups of loads")


def _sorted_out(
    case: Case, offsets: Array, name: str, needed: Mapping[str, Box] | None
) -> list[tuple[Array, str, bool]]:
    """The offsets by where they lie: each part with words for it, and with whether it is stray."""
    layout, is_output = case.layouts[name], name in case.expected
    regions = layout.regions_at(offsets)
    parts = [(offsets[regions[region]], words, True) for region, words in _REGIONS.items()]
    parts += [
        (offsets[offsets < 0], "before its start", True),
        (offsets[offsets >= layout.size_slots], "past its end", True),
    ]
    data = offsets[regions[Region.DATA]]
    coordinates = list(layout.coordinates_at(data).values())
    is_needed = np.full(len(data), needed is None or name in needed)
    for values, allowed in zip(coordinates, (needed or {}).get(name, ()), strict=False):
        is_needed &= np.isin(values, allowed)
    for chosen, is_stray in ((~is_needed, True), (is_needed, False)):
        words = describe_box(
            layout, [np.unique(values[chosen]) for values in coordinates], case.blocks.get(name)
        )
        if is_stray:
            words += (
                ", as it was before the launch" if is_output else ", on which the true value does not depend"
            )
        parts.append((data[chosen], words, is_stray))
    return parts


def _place(layout: Layout, offset: int) -> str:
    region, coordinate = layout.locate(offset)
    if region is Region.DATA and coordinate:
        return write_coordinate(coordinate).replace(",", " ")
    side = "before its start" if offset < 0 else "past its end"
    return f"offset {offset}, which is {_REGIONS.get(region, side)}"


def _offsets(offsets: Array) -> str:
    if len(offsets) <= 3:
        return f"offset{'s' if len(offsets) > 1 else ''} {listing(list(map(str, offsets)))}"
    return f"{len(offsets)} offsets from {offsets[0]} to {offsets[-1]}"


def _quoted(case: Case, at: SourceLine) -> str:
    text = case.program.source.line_at(at) if isinstance(case.program, KernelProgram) else ""
    return f":\n      {text}" if text else ""
