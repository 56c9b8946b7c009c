"""The closures that a routine consists of. Each number that they are given is a place in the frame."""

from collections.abc import Sequence

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard, Remark, SourceLine
from clref.reference.emulator.checks.races import Manner
from clref.reference.emulator.components import PartialStore
from clref.reference.emulator.frontend.ir import Instruction, Shape
from clref.reference.emulator.items import Items
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.routine import Action, Frame, Jump, Routine
from clref.reference.emulator.value import Value

_FOURTH = np.array([[False], [False], [False], [True]])


def apply(operation: Operation, target: int | None, sources: Sequence[int], at: SourceLine) -> Action:
    """One and two operands are spelt out, since they are most of a kernel's time."""

    def with_one(machine: LaunchMachine, frame: Frame) -> None:
        machine.at = at
        frame[result] = operation(machine, frame[first])

    def with_two(machine: LaunchMachine, frame: Frame) -> None:
        machine.at = at
        frame[result] = operation(machine, frame[first], frame[second])

    def with_any(machine: LaunchMachine, frame: Frame) -> None:
        machine.at = at
        value = operation(machine, *[frame[each] for each in sources])
        if target is not None:
            frame[target] = value

    if target is None or len(sources) not in (1, 2):
        return with_any
    result, first, second = target, sources[0], sources[-1]
    return with_one if len(sources) == 1 else with_two


def load_cell(target: int, cell: int) -> Action:
    def run(machine: LaunchMachine, frame: Frame) -> None:
        frame[target] = frame[cell].load(machine.items)

    return run


def store_cell(cell: int, source: int) -> Action:
    return lambda machine, frame: frame[cell].store(machine.items, frame[source])


def forget(machine: LaunchMachine, pointer: Value, origin: Remark) -> None:
    """A function's array or struct starts uninitialised in each call."""
    memory = machine.memory_at(int(pointer.data[0]))
    assert memory
    memory.forget(
        machine.items.index, machine.settings.fill, machine.marker.origin(Hazard.UNINITIALISED, origin)
    )


def loading(load: Instruction, needed: Array | None) -> Operation:
    """With `needed`, only those components are read, and the others are left with any value."""
    assert load.result
    kind, alignment, manner = load.result.type, load.alignment, _manner(load)
    if kind.shape is Shape.SCALAR:
        return lambda machine, pointer: machine.load(pointer, kind.dtype, 1, alignment, manner).component(0)
    # A vector of three takes the room of four.
    components = kind.size_bytes // kind.dtype.itemsize if needed is None else needed
    rows = slice(kind.count) if needed is None else needed[:, 0].searchsorted(range(kind.count)) % len(needed)
    return lambda machine, pointer: machine.load(pointer, kind.dtype, components, alignment, manner).moved(
        lambda loaded: loaded[rows]
    )


def storing(store: Instruction, partial: PartialStore | None) -> Operation:
    kind, alignment, manner = store.operands[0].type, store.alignment, _manner(store)

    def whole(machine: LaunchMachine, value: Value, pointer: Value) -> None:
        if kind.count == 3:
            value = machine.undefined(
                value.moved(lambda rows: rows[[0, 1, 2, 2]]), _FOURTH, "stores a vector of 3 in the room of 4"
            )
        machine.store(pointer, value, alignment, None, manner)

    def one(machine: LaunchMachine, value: Value, pointer: Value, place: Value) -> None:
        if len(place.data) == 1 and place.data[0] >= 0:
            machine.require_defined(place, "picks a component by")
            machine.store(pointer, value, alignment, place.data.astype(np.int64)[:, None], manner)
        else:
            moved = pointer.data + place.data.astype(np.int64) * kind.dtype.itemsize
            machine.store(
                machine.marker.derived(moved, pointer, place), value, kind.dtype.itemsize, None, manner
            )

    def several(machine: LaunchMachine, value: Value, pointer: Value) -> None:
        assert partial
        machine.store(
            pointer, value.moved(lambda rows: rows[partial.sources]), alignment, partial.places, manner
        )

    if partial is None:
        return whole
    return one if partial.place else several


def calling(routine: Routine, remark: Remark) -> Operation:
    def run(machine: LaunchMachine, *arguments: Value) -> Value | None:
        machine.calls.append(remark)
        result = routine.call(machine, arguments)
        machine.calls.pop()
        return result

    return run


def go_to(target: int) -> Jump:
    return lambda machine, frame: ((target, machine.items),)


def branching(source: int, if_true: int, if_false: int, at: SourceLine) -> Jump:
    def run(machine: LaunchMachine, frame: Frame) -> Sequence[tuple[int, Items]]:
        condition, items = frame[source], machine.items
        if condition.marks is not None:
            machine.at = at
            machine.require_defined(condition, "branches on")
        data = condition.data
        if len(data) == 1 or np.count_nonzero(data) in (0, len(data)):
            return ((if_true if data[0] else if_false, items),)
        return (if_true, items.where(data)), (if_false, items.where(~data))

    return run


def switching(source: int, cases: Sequence[int], targets: Sequence[int], at: SourceLine) -> Jump:
    """The first of `targets` is the default."""

    def run(machine: LaunchMachine, frame: Frame) -> Sequence[tuple[int, Items]]:
        machine.at, value = at, frame[source]
        machine.require_defined(value, "branches on")
        chosen = np.full(value.data.shape, targets[0])
        for case, target in zip(cases, targets[1:], strict=True):
            chosen[value.data == case] = target
        taken = np.unique(chosen).tolist()
        return [
            (each, machine.items if len(taken) == 1 else machine.items.where(chosen == each))
            for each in taken
        ]

    return run


def leaving(unreachable: SourceLine | None) -> Jump:
    def run(machine: LaunchMachine, frame: Frame) -> Sequence[tuple[int, Items]]:
        if unreachable:
            machine.at = unreachable
            machine.observe(Hazard.OTHER, 0, "reaches a point that the source promises is never reached")
        return ()

    return run


def _manner(access: Instruction) -> Manner:
    return Manner.VOLATILE if "volatile" in access.flags else Manner.PLAIN
