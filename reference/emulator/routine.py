"""A translated function, and how work-items move through its blocks.

Of the blocks at which items wait, the first always runs next. `ordering` says which that is.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import SourceLine
from clref.reference.emulator.items import Items, PlainVariable, joined
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.settings import STEPS_PER_SECOND
from clref.reference.emulator.value import Value

Frame: TypeAlias = list[Any]
"""A function's registers, constants and cells."""
Action: TypeAlias = Callable[[LaunchMachine, Frame], None]
Jump: TypeAlias = Callable[[LaunchMachine, Frame], Sequence[tuple[int, Items]]]

_FIRST_SNAPSHOT = 3 * 2**7
"""Snapshots are taken at twice as many turns each time, which finds cycles of 2**n and of 3 * 2**n turns."""


class Endless(Exception):
    """A loop has come back to a state that it was in before."""


@dataclass(eq=False)
class Block:
    actions: list[Action]
    jump: Jump
    steps: int
    lines: frozenset[SourceLine] = frozenset()
    loop: SourceLine | None = None
    """Set on the block that is added behind each loop, where its items gather for the next turn."""


@dataclass(eq=False)
class Routine:
    name: str
    blocks: list[Block] = field(default_factory=list)
    constants: list[Value | None] = field(default_factory=list)
    """What each entry of a new frame holds."""
    starts: dict[int, Callable[[LaunchMachine], Any]] = field(default_factory=dict)
    """The same for the entries that depend on the run."""
    result: int | None = None
    """The cell of the value that it returns."""

    def call(self, machine: LaunchMachine, arguments: Sequence[Value]) -> Value | None:
        """OpenCL has no recursion, so one frame serves all calls in a chunk."""
        frame: Frame = machine.state(self, lambda: self._frame(machine))
        frame[: len(arguments)] = arguments
        callers, blocks, executed = machine.items, self.blocks, machine.executed
        place, items = 0, callers
        waiting: dict[int, list[Items]] = {}
        loops: dict[Block, _Loop] = {}
        while True:
            block, machine.items = blocks[place], items
            machine.spend(block.steps)
            executed.add(block)
            if block.loop:
                machine.at = block.loop
                (loops.get(block) or loops.setdefault(block, _Loop())).turn(machine, frame)
            for action in block.actions:
                action(machine, frame)
            moves = block.jump(machine, frame)
            if len(moves) == 1 and (not waiting or moves[0][0] < min(waiting)):
                place, items = moves[0]
                continue
            for target, moving in moves:
                waiting.setdefault(target, []).append(moving)
            if not waiting:
                break
            place = min(waiting)
            items = joined(waiting.pop(place))
        machine.items = callers
        if machine.steps_left < 0:
            raise _out_of_steps(machine)
        return None if self.result is None else frame[self.result].load(callers)

    def _frame(self, machine: LaunchMachine) -> Frame:
        frame: Frame = self.constants.copy()
        for entry, start in self.starts.items():
            frame[entry] = start(machine)
        return frame


class _Loop:
    def __init__(self) -> None:
        self._turns, self._next_snapshot = 0, _FIRST_SNAPSHOT
        self._snapshot, self._polls = b"", 0

    def turn(self, machine: LaunchMachine, frame: Frame) -> None:
        if machine.steps_left < 0:
            raise _out_of_steps(machine)
        self._turns += 1
        if self._turns < self._next_snapshot:
            return
        snapshot = _snapshot(machine, frame)
        if snapshot == self._snapshot:
            is_alone = (
                machine.items is machine.everyone
                and len(machine.chunk.groups) == machine.chunk.grid.group_count
            )
            if machine.polls > self._polls and not is_alone:
                raise EmulatorLimit(
                    f"the loop at {machine.at} waits for another work-item, which the emulator cannot run"
                )
            item = ", ".join(map(str, machine.global_id(0)))
            raise Endless(f"the loop at {machine.at} never ends for work-item ({item})")
        self._snapshot, self._polls, self._next_snapshot = snapshot, machine.polls, 2 * self._turns


def _snapshot(machine: LaunchMachine, frame: Frame) -> bytes:
    """A digest of all that the rest of a loop depends on.

    That includes the variables of the items that wait, since an outer loop may go on until they are done.
    """
    digest, everyone = hashlib.blake2b(machine.items.index.tobytes()), machine.everyone
    for cell in frame:
        if isinstance(cell, PlainVariable):
            digest.update(cell.load(everyone).spread(everyone.count).data.tobytes())
    for memory in machine.memories.values():
        if memory.store_lines:
            digest.update(memory.raw.data)
    return digest.digest()


def _out_of_steps(machine: LaunchMachine) -> EmulatorLimit:
    steps = machine.settings.steps
    return EmulatorLimit(
        f"the emulator's budget of {steps:,} steps ran out at {machine.at}; if the kernel does end, "
        f"raise timeout above {steps / STEPS_PER_SECOND:g}, or lower the sizes"
    )
