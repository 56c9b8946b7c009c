"""Shuffles and broadcasts, by which an item gets a value of another in its sub-group or work-group."""

from collections.abc import Callable

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.builtins.teams import Teams, picked, require_same, teams_of
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value, chosen, unsigned


def find(signature: Signature) -> Operation | None:
    return _FUNCTIONS.get(signature.name)


def _fetched(machine: LaunchMachine, teams: Teams, value: Value, places: Array, index: Value) -> Value:
    """The value of the item at each of these places in the team. `index` is what they were computed from."""
    items = machine.items
    columns = items.of(teams.first) + places
    if items is machine.everyone and places.min() >= 0 and places.max() < teams.smallest:
        result = picked(value, columns)
    else:
        sources, is_outside = columns, (places < 0) | (places >= items.of(teams.size))
        columns = items.index.searchsorted(sources).clip(max=items.count - 1)
        result = picked(value, columns)
        if (is_absent := items.index[columns] != sources).any():
            result = machine.undefined(result, is_absent, "takes a value from an item that does not get here")
        if is_outside.any():
            result = machine.undefined(result, is_outside, f"takes a value from outside the {teams.kind}")
    return result if index.marks is None else machine.marker.derived(result.data, result, index)


def _shuffle(source: Callable[[Array, Array], Array]) -> Operation:
    """`source` gives a lane from the item's own lane and the function's index."""

    def run(machine: LaunchMachine, value: Value, index: Value) -> Value:
        teams = teams_of(machine, is_sub_group=True)
        lanes = source(machine.items.of(teams.place), unsigned(index.data).astype(np.int64))
        return _fetched(machine, teams, value, lanes, index)

    return run


def _window(machine: LaunchMachine, low: Value, high: Value, shift: Array, delta: Value) -> Value:
    """From two sub-groups' worth of values side by side, the one at the item's lane plus `shift`."""
    teams, width = teams_of(machine, is_sub_group=True), machine.chunk.grid.sub_group_size
    lanes = machine.items.of(teams.place) + shift
    is_high = lanes >= width
    lanes = np.where(is_high, lanes - width, lanes)
    return chosen(is_high, *(_fetched(machine, teams, each, lanes, delta) for each in (high, low)))


def _shuffle_down(machine: LaunchMachine, current: Value, following: Value, delta: Value) -> Value:
    return _window(machine, current, following, delta.data, delta)


def _shuffle_up(machine: LaunchMachine, previous: Value, current: Value, delta: Value) -> Value:
    return _window(machine, previous, current, machine.chunk.grid.sub_group_size - delta.data, delta)


def _sub_group_broadcast(machine: LaunchMachine, value: Value, lane: Value) -> Value:
    teams = teams_of(machine, is_sub_group=True)
    machine.require_together("a broadcast", is_sub_group=True)
    require_same(machine, teams, lane, "gives a broadcast an id")
    return _fetched(machine, teams, value, lane.data, lane)


def _work_group_broadcast(machine: LaunchMachine, value: Value, *ids: Value) -> Value:
    teams, sizes = teams_of(machine, is_sub_group=False), machine.items.of(machine.chunk.local_size)
    machine.require_together("a broadcast", is_sub_group=False)
    places, is_inside = np.zeros(1, np.int64), np.ones(1, bool)
    for local_id, size in reversed(list(zip(ids, sizes, strict=False))):
        require_same(machine, teams, local_id, "gives a broadcast an id")
        places = places * size + local_id.data
        is_inside = is_inside & (local_id.data >= 0) & (local_id.data < size)
    return _fetched(
        machine, teams, value, np.where(is_inside, places, -1), machine.marker.derived(places, *ids)
    )


_FUNCTIONS: dict[str, Operation] = {
    **dict.fromkeys(("sub_group_shuffle", "intel_sub_group_shuffle"), _shuffle(lambda lane, index: index)),
    **dict.fromkeys(("sub_group_shuffle_xor", "intel_sub_group_shuffle_xor"), _shuffle(np.bitwise_xor)),
    "sub_group_shuffle_down": _shuffle(np.add),
    "sub_group_shuffle_up": _shuffle(np.subtract),
    "intel_sub_group_shuffle_down": _shuffle_down,
    "intel_sub_group_shuffle_up": _shuffle_up,
    **dict.fromkeys(("sub_group_broadcast", "intel_sub_group_broadcast"), _sub_group_broadcast),
    "work_group_broadcast": _work_group_broadcast,
}
