"""Where a buffer's tensor is known, a write may be inside the buffer and still be a fault."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from clref.conformance.captures.agreement import split_by_region
from clref.conformance.core.case import Case, Execution
from clref.conformance.core.comparison import Fault, Finding
from clref.conformance.executors.emulated import split_allowed, trace_stores
from clref.layouts.launch.observation import Hazard, Observation, Remark


def with_writes_outside_tensors(case: Case, emulated: Execution) -> tuple[Execution, list[Finding]]:
    """The run with an observation for each such finding, and those findings that are not allowed."""
    found: dict[Observation, Finding] = {}
    for finding in _changes(case, emulated) if not emulated.mishap else ():
        offset = int(finding.offsets[0])
        for store in trace_stores(case, finding.tensor, offset)[-1:]:
            where = (
                finding.layout.locate(offset)
                if finding.kind is Fault.IN_PADDING
                else "past the end of its tensor"
            )
            remark = Remark(store.at, f"writes {finding.tensor} at offset {offset} ({where})")
            found[Observation(Hazard.WRITE_OUT_OF_BOUNDS, (remark, *store.callers), store.item)] = finding
    faults, allowed = split_allowed(tuple(found), case.emulation)
    coverage = emulated.coverage._replace(allowed=(*emulated.coverage.allowed, *allowed))
    run = dataclasses.replace(emulated, observations=(*emulated.observations, *faults), coverage=coverage)
    return run, [found[each] for each in faults]


def _changes(case: Case, emulated: Execution) -> Iterator[Finding]:
    """Padding may hold a neighbour's data, and a buffer from a pool may be longer than its tensor.

    Spare lanes are free, and so are zeros in padding, which is what it should hold.
    """
    for binding in case.bindings:
        if binding.tensor and not binding.image:
            old, new = case.before[binding.name].slots, emulated.after[binding.name].slots
            offsets = np.flatnonzero(old != new)
            offsets = offsets[(new[offsets] != 0) | (offsets >= binding.tensor.size_slots)]
            changes = Finding(binding.name, Fault.WRONG, offsets, old[offsets], new[offsets], binding.tensor)
            yield from (
                each for each in split_by_region(changes) if each.kind in (Fault.IN_PADDING, Fault.PAST_END)
            )
