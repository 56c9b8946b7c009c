"""The ids and sizes that a work-item can ask for."""

from collections.abc import Callable

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.integers import ceil_div
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.grid import Chunk, as_column
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value


def find(signature: Signature) -> Operation | None:
    if signature.name in _BY_DIMENSION:
        return _by_dimension(*_BY_DIMENSION[signature.name])
    if signature.name not in _SINGLE:
        return None
    get, dtype = _SINGLE[signature.name], signature.result.dtype

    def run(machine: LaunchMachine) -> Value:
        whole = machine.state(get, lambda: _shared_if_equal(np.atleast_1d(get(machine.chunk)).astype(dtype)))
        return Value(machine.items.of(whole))

    return run


def _by_dimension(get: Callable[[Chunk], Array], beyond: int) -> Operation:
    def run(machine: LaunchMachine, dimension: Value) -> Value:
        def row(number: int) -> Array:
            if not 0 <= number < 3:
                return np.array([beyond], np.int64)
            whole = machine.state((get, number), lambda: _shared_if_equal(get(machine.chunk)[number]))
            return machine.items.of(whole)

        if len(dimension.data) == 1:
            return Value(row(int(dimension.data[0])), dimension.marks)
        data = np.select([dimension.data == each for each in range(3)], list(map(row, range(3))), beyond)
        return Value(data, dimension.marks)

    return run


def _shared_if_equal(row: Array) -> Array:
    return row if (row != row[0]).any() else row[:1]


def _global_linear_id(chunk: Chunk) -> Array:
    x, y, z = chunk.global_id - as_column(chunk.grid.global_offset)
    ids: Array = (z * chunk.grid.global_size[1] + y) * chunk.grid.global_size[0] + x
    return ids


_BY_DIMENSION: dict[str, tuple[Callable[[Chunk], Array], int]] = {
    "get_global_id": (lambda chunk: chunk.global_id, 0),
    "get_local_id": (lambda chunk: chunk.local_id, 0),
    "get_group_id": (lambda chunk: chunk.group_id, 0),
    "get_global_offset": (lambda chunk: as_column(chunk.grid.global_offset), 0),
    "get_global_size": (lambda chunk: as_column(chunk.grid.global_size), 1),
    "get_local_size": (lambda chunk: chunk.local_size, 1),
    "get_enqueued_local_size": (lambda chunk: as_column(chunk.grid.local_size), 1),
    "get_num_groups": (lambda chunk: as_column(chunk.grid.group_counts), 1),
}
"""Each with its result for a dimension that does not exist."""

_SINGLE: dict[str, Callable[[Chunk], Array | int]] = {
    "get_work_dim": lambda chunk: chunk.grid.dimensions,
    "get_global_linear_id": _global_linear_id,
    "get_local_linear_id": lambda chunk: chunk.local_linear_id,
    "get_sub_group_local_id": lambda chunk: chunk.lane,
    "get_sub_group_id": lambda chunk: chunk.local_linear_id // chunk.grid.sub_group_size,
    "get_sub_group_size": lambda chunk: chunk.sub_group_sizes[chunk.sub_group],
    "get_max_sub_group_size": lambda chunk: chunk.grid.sub_group_size,
    "get_num_sub_groups": lambda chunk: -(-chunk.group_sizes // chunk.grid.sub_group_size)[chunk.group],
    "get_enqueued_num_sub_groups": lambda chunk: ceil_div(chunk.grid.group_size, chunk.grid.sub_group_size),
}
