"""Copies between global and local memory that a work-group starts, and later waits for.

No single item does a copy. So a group's first and last items both do all of it here, and whichever item has
used the memory with no barrier in between, it races with one of them.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard, Remark, SourceLine
from clref.reference.emulator.builtins.signature import Signature, dtype_of
from clref.reference.emulator.builtins.teams import acting_for, picked, require_same, teams_of
from clref.reference.emulator.checks.races import Manner
from clref.reference.emulator.frontend.ir import AddressSpace
from clref.reference.emulator.items import Items
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value, stacked, uniform, unsigned

_LONGEST_STRIDE = 2**32
"""In elements. A longer one leaves every buffer just as this one does."""


class _Side(NamedTuple):
    pointer: Value
    places: Array


class _Copy(NamedTuple):
    """Its values have a column for each of its items."""

    at: SourceLine
    calls: list[Remark]
    event: int
    items: Items
    source: _Side
    target: _Side
    data: Value
    alignment: int

    def part(self, chosen: Array) -> "_Copy":
        source, target = (
            _Side(picked(each.pointer, chosen), each.places) for each in (self.source, self.target)
        )
        items, data = self.items.where(chosen), picked(self.data, chosen)
        return self._replace(items=items, source=source, target=target, data=data)


class _Pending:
    def __init__(self, machine: LaunchMachine) -> None:
        self.copies: list[_Copy] = []
        self.last_event = 0
        machine.at_end_of_chunk.append(lambda: self._report(machine))

    def _report(self, machine: LaunchMachine) -> None:
        for copy in self.copies:
            with _as_started(machine, copy):
                machine.observe(Hazard.OTHER, 0, "starts an async copy that its work-group never waits for")


def find(signature: Signature) -> Operation | None:
    if signature.name == "wait_group_events":
        return _wait
    if signature.name not in ("async_work_group_copy", "async_work_group_strided_copy"):
        return None
    element = signature.parameters[0]
    start = functools.partial(
        _start,
        dtype=np.dtype(f"i{dtype_of(element).itemsize}"),
        width=4 if element.count == 3 else element.count,
        to_local=element.space is AddressSpace.LOCAL,
    )
    if signature.name == "async_work_group_strided_copy":
        return start
    return lambda machine, target, source, count, event: start(
        machine, target, source, count, uniform(1, np.int64), event
    )


def _pending(machine: LaunchMachine) -> _Pending:
    return machine.state(_Pending, lambda: _Pending(machine))


@contextlib.contextmanager
def _as_started(machine: LaunchMachine, copy: _Copy) -> Iterator[None]:
    """So that a fault is reported at the line of the copy."""
    at, calls, machine.at, machine.calls = machine.at, machine.calls, copy.at, copy.calls
    with acting_for(machine, copy.items):
        yield
    machine.at, machine.calls = at, calls


def _require_agreement(machine: LaunchMachine, name: str, *arguments: Value) -> None:
    machine.require_together(name, is_sub_group=False)
    for each in arguments:
        machine.require_defined(each, f"gives {name}")
        require_same(machine, teams_of(machine, is_sub_group=False), each, f"gives {name} an argument")


def _start(
    machine: LaunchMachine, *arguments: Value, dtype: np.dtype[Any], width: int, to_local: bool
) -> Value:
    target, source, count, stride, event = arguments
    _require_agreement(machine, "an async copy", *arguments)
    pending, alignment = _pending(machine), width * dtype.itemsize
    pending.last_event += 1
    events = np.where(event.data == 0, pending.last_event, event.data)
    # One element more than the local object holds is enough to show that a copy overruns it.
    most = _room_bytes(machine, target if to_local else source) // alignment + 1
    counts, strides = (
        np.minimum(unsigned(count.data), most),
        np.minimum(unsigned(stride.data), _LONGEST_STRIDE),
    )
    groups = machine.items.of(machine.chunk.group)
    acts = (np.diff(groups, prepend=-1) != 0) | (np.diff(groups, append=-1) != 0)
    kinds = stacked(counts.astype(np.int64), strides.astype(np.int64), events)
    for kind in np.unique(kinds[:, kinds[0] > 0], axis=1).T:
        chosen = acts & (kinds == kind[:, None]).all(axis=0)
        elements, step, number = kind.tolist()
        dense, spread = (_places(elements, each, width) for each in (1, step))
        reading = _Side(picked(source, chosen), spread if to_local else dense)
        writing = _Side(picked(target, chosen), dense if to_local else spread)
        with acting_for(machine, items := machine.items.where(chosen)):
            data = machine.load(reading.pointer, dtype, reading.places, alignment, Manner.COPY)
            if to_local:
                what = "starts an async copy, whose data is not there before wait_group_events"
                early = machine.undefined(Value(data.data[:, :1]), np.ones(1, bool), what)
                machine.store(writing.pointer, early, alignment, writing.places, Manner.COPY)
        pending.copies.append(
            _Copy(machine.at, list(machine.calls), number, items, reading, writing, data, alignment)
        )
    return Value(events)


def _places(count: int, stride: int, width: int) -> Array:
    return (np.arange(count)[:, None] * stride * width + np.arange(width)).reshape(-1, 1)


def _room_bytes(machine: LaunchMachine, pointer: Value) -> int:
    return max(each.extent.size_bytes if each else 0 for each, _ in machine.memories_at(pointer.data))


def _wait(machine: LaunchMachine, count: Value, events_at: Value) -> None:
    _require_agreement(machine, "wait_group_events", count)
    most = min(int(count.data.max()), _room_bytes(machine, events_at) // 8 + 1)
    if most < 1:
        return
    events = machine.load(events_at, np.dtype(np.int64), most, 8)
    is_listed = np.arange(most)[:, None] < count.data
    events = events.moved(lambda rows: np.where(is_listed, rows, 0))
    _require_agreement(machine, "wait_group_events", events)
    pending, remaining = _pending(machine), []
    for copy in pending.copies:
        waits = np.broadcast_to((events.data == copy.event).any(axis=0), machine.items.count)
        arrives = np.isin(copy.items.index, machine.items.index[waits])
        if arrives.any():
            _finish(machine, copy.part(arrives))
        if not arrives.all():
            remaining.append(copy.part(~arrives) if arrives.any() else copy)
    pending.copies = remaining


def _finish(machine: LaunchMachine, copy: _Copy) -> None:
    source, target = copy.source, copy.target
    with _as_started(machine, copy):
        # A device may read the source as late as now, so what was written to it meanwhile races.
        machine.load(source.pointer, copy.data.data.dtype, source.places, 1, Manner.COPY)
        machine.store(target.pointer, copy.data, copy.alignment, target.places, Manner.COPY)
