"""What the built-in functions share that act for a sub-group, a work-group or some of the running items."""

import contextlib
from collections.abc import Iterator

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard
from clref.reference.emulator.checks.races import Manner
from clref.reference.emulator.items import Items
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.value import Value
from clref.reference.emulator.watch import first_of


class Teams:
    """The sub-groups or the work-groups of a chunk. Each array has a column for every item of the chunk."""

    def __init__(self, machine: LaunchMachine, is_sub_group: bool) -> None:
        chunk = machine.chunk
        sizes = chunk.sub_group_sizes if is_sub_group else chunk.group_sizes
        self.kind = "sub-group" if is_sub_group else "work-group"
        self.team = chunk.sub_group if is_sub_group else chunk.group
        self.place = chunk.lane if is_sub_group else chunk.local_linear_id
        self.first: Array = np.arange(chunk.count) - self.place
        """The first item of the item's team."""
        self.size: Array = sizes[self.team]
        self.smallest, self.largest = int(sizes.min()), int(sizes.max())


def teams_of(machine: LaunchMachine, is_sub_group: bool) -> Teams:
    return machine.state((Teams, is_sub_group), lambda: Teams(machine, is_sub_group))


def require_same(machine: LaunchMachine, teams: Teams, value: Value, what: str) -> None:
    """`what` follows the work-item, as in "gives a barrier flags"."""
    if value.data.shape[-1] == 1:
        return
    differs = (value.data[..., 1:] != value.data[..., :-1]) & (np.diff(machine.items.of(teams.team)) == 0)
    if differs.any():
        machine.observe(
            Hazard.OTHER, first_of(differs)[-1] + 1, f"{what} that not all items of its {teams.kind} share"
        )


def picked(value: Value, columns: Array) -> Value:
    """`columns` are numbers of columns, or a mask of them."""
    return value.moved(lambda array: array if array.shape[-1] == 1 else array[..., columns])


def of_first_items(machine: LaunchMachine, teams: Teams, value: Value) -> Value:
    """For each running item, what the first running item of its team has."""
    team = machine.items.of(teams.team)
    is_first = np.diff(team, prepend=-1) != 0
    return picked(value, np.flatnonzero(is_first)[np.cumsum(is_first) - 1])


@contextlib.contextmanager
def acting_for(machine: LaunchMachine, items: Items) -> Iterator[None]:
    running, machine.items = machine.items, items
    yield
    machine.items = running


def store_where(
    machine: LaunchMachine, chosen: Array, pointer: Value, value: Value, manner: Manner = Manner.PLAIN
) -> None:
    """A store by the chosen ones of the running items."""
    if chosen.all():
        machine.store(pointer, value, 1, None, manner)
    elif chosen.any():
        with acting_for(machine, machine.items.where(chosen)):
            machine.store(picked(pointer, chosen), picked(value, chosen), 1, None, manner)
