"""What the rest of clref calls: run a program, or trace one element of its output."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import Hazard, Observation, Remark, SourceLine
from clref.layouts.launch.program import KernelProgram
from clref.reference.emulator.gaps import gaps_in
from clref.reference.emulator.launching import Runner
from clref.reference.emulator.marks import Load, Marker, Tracer
from clref.reference.emulator.memory import MemoryObject
from clref.reference.emulator.routine import Endless
from clref.reference.emulator.settings import HostBuffer, RunResult, Settings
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
    callers: tuple[Remark, ...] = ()
    """The calls that led to it, the innermost first."""


def run(program: KernelProgram, buffers: Mapping[str, HostBuffer], settings: Settings) -> RunResult:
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
    return RunResult(
        {name: each.raw[: buffers[name].raw.size] for name, each in runner.buffers.items()},
        tuple(observations),
        endless,
        lines | {line: True for block in blocks if block in machine.executed for line in block.lines},
        translation.module.arms,
        {name: sorted(each.store_lines or translation.store_lines) for name, each in runner.buffers.items()},
        {name: each.reach_bytes for name, each in runner.buffers.items()},
        "".join(machine.printed),
        {} if endless else _still_undefined(runner, buffers, settings),
        settings.steps - machine.steps_left,
        {name: each.stored_types for name, each in runner.buffers.items()},
    )


def trace(
    program: KernelProgram,
    buffers: Mapping[str, HostBuffer],
    settings: Settings,
    name: str,
    offset_bytes: int,
) -> list[Store]:
    """As `stores_to`, and the last store has its loads unless there are too many."""
    stores = stores_to(program, buffers, settings, name, offset_bytes)
    if not stores:
        return []
    if len(program.launches) == 1 and len({each.group for each in stores}) == 1:
        settings = dataclasses.replace(settings, groups=lambda count: [stores[-1].group])
    with contextlib.suppress(EmulatorLimit):
        stores[-1:] = stores_to(program, buffers, settings, name, offset_bytes, Tracer())[-1:] or stores[-1:]
    return stores


def stores_to(
    program: KernelProgram,
    buffers: Mapping[str, HostBuffer],
    settings: Settings,
    name: str,
    offset_bytes: int,
    tracer: Tracer | None = None,
) -> list[Store]:
    """The stores to one byte of a buffer, in order. With a `tracer`, the last has its loads."""
    runner = Runner(program, buffers, dataclasses.replace(settings, checks_races=False), tracer or Marker())
    machine, position = runner.machine, offset_bytes + buffers[name].guard_bytes
    found, last_marks = list[Store](), np.zeros(1, np.int32)

    def listen(memory: MemoryObject, positions: Array, value: Value, columns: Array) -> None:
        nonlocal last_marks
        hits = (positions <= position) & (position < positions + value.data.itemsize)
        if memory is runner.buffers[name] and hits.any():
            last_marks = np.broadcast_to(value.all_marks(), hits.shape)[hits][-1:]
            for column in np.broadcast_to(columns, hits.shape)[hits][-2:].tolist():
                group = machine.chunk.groups[machine.chunk.group[machine.items.index[column]]]
                callers = tuple(reversed(machine.calls))
                found.append(Store(machine.at, machine.global_id(column), int(group), (), callers))

    machine.on_store = listen
    with contextlib.suppress(Endless):
        runner.run()
    if found and tracer:
        found[-1] = found[-1]._replace(loads=tuple(tracer.loads_of(last_marks)))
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
        marks = _byte_marks(memory) * buffer.results()
        # What had no value at the start, and was left alone, is no result.
        marks[marks == runner.first_marks.get(name, 0)] = 0
        if (gaps := gaps_in(runner.translation.module, program, name, marks.size)) is not None:
            marks[gaps] = 0
        for fill in _OTHER_FILLS if marks.any() else ():
            other = _with_fill(program, buffers, settings, fill)
            if (changes := (marks != 0) & (other.buffers[name].inside != memory.inside)).any():
                (offset,) = first_of(changes)
                hazard, origin = runner.machine.marker.explain(int(marks[offset]))
                for store in stores_to(program, buffers, settings, name, offset)[-1:]:
                    remark = Remark(store.at, f"stores an undefined value in {memory.extent.place(offset)}")
                    found.append(Observation(hazard, (remark, origin, *store.callers), store.item))
                break
    return found


def _still_undefined(
    runner: Runner, buffers: Mapping[str, HostBuffer], settings: Settings
) -> dict[str, Array]:
    """As for results, a marked byte counts only if it really changes."""
    found, other = {}, None
    for name, memory in runner.buffers.items():
        if buffers[name].undefined is not None and (marks := _byte_marks(memory)).any():
            other = other or _with_fill(runner.program, buffers, settings, _OTHER_FILLS[0])
            if (changes := (marks != 0) & (other.buffers[name].inside != memory.inside)).any():
                found[name] = changes
    return found


def _byte_marks(memory: MemoryObject) -> Array:
    start = memory.extent.guard_bytes
    return memory.shadows["marks"].repeat(memory.grain)[start : start + memory.extent.size_bytes]


def _with_fill(
    program: KernelProgram, buffers: Mapping[str, HostBuffer], settings: Settings, fill: int
) -> Runner:
    """A finished run in which undefined values consist of another byte."""
    runner = Runner(program, buffers, dataclasses.replace(settings, fill=fill, checks_races=False), Marker())
    with contextlib.suppress(Endless):
        runner.run()
    return runner
