"""The emulator's front door: run a program, or trace one element of its output."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import Hazard, Observation, Remark, SourceLine
from clref.layouts.launch.program import KernelProgram
from clref.reference.emulator.launching import Runner
from clref.reference.emulator.marks import Load, Marker, Tracer
from clref.reference.emulator.memory import Memory
from clref.reference.emulator.routine import Endless
from clref.reference.emulator.settings import HostBuffer, Result, Settings
from clref.reference.emulator.value import Value
from clref.reference.emulator.watch import first_of

_OTHER_FILLS = (0x00, 0x7B, 0xF7)
"""As floats and as integers: zero, a large value and a large negative one."""


class Store(NamedTuple):
    at: SourceLine
    item: tuple[int, ...]
    group: int
    loads: tuple[Load, ...] = ()
    """Those from buffers that fed the value, directly or by way of other memory and other items."""


def run(program: KernelProgram, buffers: Mapping[str, HostBuffer], settings: Settings) -> Result:
    """Raises `BuildError` or `LaunchError` as a device would, and `EmulatorLimit` for what it cannot do."""
    runner, endless = Runner(program, buffers, settings, Marker()), ""
    machine, translation = runner.machine, runner.translation
    try:
        runner.run()
    except Endless as error:
        endless = str(error)
        machine.observe(Hazard.OTHER, 0, "loops for ever, since the loop has come back to an earlier state")
    observations = list(machine.observations.values())
    if not endless:
        observations += _undefined_results(runner, buffers, settings)
    blocks = [block for routine in translation.routines.values() for block in routine.blocks]
    lines = {line: False for block in blocks for line in block.lines}
    return Result(
        {name: each.raw[: buffers[name].raw.size] for name, each in runner.buffers.items()},
        tuple(observations),
        endless,
        lines | {line: True for block in blocks if block in machine.executed for line in block.lines},
        translation.module.arms,
        {name: sorted(each.store_lines or translation.store_lines) for name, each in runner.buffers.items()},
        {name: each.reach_bytes for name, each in runner.buffers.items()},
        "".join(machine.printed),
    )


def trace(
    program: KernelProgram,
    buffers: Mapping[str, HostBuffer],
    settings: Settings,
    name: str,
    offset_bytes: int,
) -> list[Store]:
    """The stores to one byte of a buffer, in their order. The last has its loads, unless there are too many."""
    stores = _stores(program, buffers, settings, Marker(), name, offset_bytes)
    if not stores:
        return []
    if len(program.launches) == 1 and len({each.group for each in stores}) == 1:
        settings = dataclasses.replace(settings, groups=lambda count: [stores[-1].group])
    with contextlib.suppress(EmulatorLimit):
        stores[-1:] = _stores(program, buffers, settings, Tracer(), name, offset_bytes)[-1:] or stores[-1:]
    return stores


def _stores(
    program: KernelProgram,
    buffers: Mapping[str, HostBuffer],
    settings: Settings,
    marker: Marker,
    name: str,
    offset: int,
) -> list[Store]:
    runner = Runner(program, buffers, dataclasses.replace(settings, checks_races=False), marker)
    machine, position = runner.machine, offset + buffers[name].guard_bytes
    found, last_marks = list[Store](), np.zeros(1, np.int32)

    def listen(memory: Memory, positions: Array, value: Value, columns: Array) -> None:
        nonlocal last_marks
        hits = (positions <= position) & (position < positions + value.data.itemsize)
        if memory is runner.buffers[name] and hits.any():
            last_marks = np.broadcast_to(value.all_marks(), hits.shape)[hits][-1:]
            for column in np.broadcast_to(columns, hits.shape)[hits][-2:].tolist():
                group = machine.chunk.groups[machine.chunk.group[machine.items.index[column]]]
                found.append(Store(machine.at, machine.global_id(column), int(group)))

    machine.on_store = listen
    with contextlib.suppress(Endless):
        runner.run()
    if found and isinstance(marker, Tracer):
        found[-1] = found[-1]._replace(loads=tuple(marker.loads_of(last_marks)))
    return found


def _undefined_results(
    runner: Runner, buffers: Mapping[str, HostBuffer], settings: Settings
) -> list[Observation]:
    """Marks cover whole elements, so a byte counts only if it really changes with what is undefined."""
    found, program = [], runner.program
    for name, memory in runner.buffers.items():
        buffer = buffers[name]
        if not buffer.results or "marks" not in memory.shadows or not memory.shadows["marks"].any():
            continue
        inside = slice(buffer.guard_bytes, buffer.guard_bytes + memory.extent.size_bytes)
        marks = memory.shadows["marks"].repeat(memory.grain)[inside] * buffer.results()
        for fill in _OTHER_FILLS if marks.any() else ():
            other = Runner(
                program, buffers, dataclasses.replace(settings, fill=fill, checks_races=False), Marker()
            )
            with contextlib.suppress(Endless):
                other.run()
            if (changes := (marks != 0) & (other.buffers[name].raw[inside] != memory.raw[inside])).any():
                (offset,) = first_of(changes)
                hazard, origin = runner.machine.marker.explain(int(marks[offset]))
                for store in _stores(program, buffers, settings, Marker(), name, offset)[-1:]:
                    remark = Remark(store.at, f"stores an undefined value in {memory.extent.place(offset)}")
                    found.append(Observation(hazard, (remark, origin), store.item))
                break
    return found
