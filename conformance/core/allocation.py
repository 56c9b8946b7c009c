"""Buffers as a test sees them: with guards on both sides, and with garbage wherever there is no data."""

from collections.abc import Callable, Mapping

import numpy as np

from clref.conformance.generation.values import marker_bytes, random_bytes
from clref.layouts.dtypes import Array
from clref.layouts.layout import Layout
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.memory import Memory
from clref.reference.packing import to_bytes, to_slots, write_data, write_padded

GUARD_BYTES = 4096
"""A multiple of every device's alignment, since the buffer between the guards is a sub-buffer."""


def inner(allocation: Array, guard_bytes: int = GUARD_BYTES) -> Array:
    """The buffer between the guards, as a view."""
    return allocation[guard_bytes : len(allocation) - guard_bytes]


def edited(allocation: Array, layout: Layout, edit: Callable[[Array], None]) -> Array:
    """A copy of an allocation, after `edit` has changed the slots of its buffer."""
    result = allocation.copy()
    slots = to_slots(inner(result), layout)
    edit(slots)
    inner(result)[:] = to_bytes(slots, layout)
    return result


def with_data(allocation: Array, array: Array, layout: Layout) -> Array:
    return edited(allocation, layout, lambda slots: write_data(slots, array, layout))


def dirty_input(random: np.random.Generator, array: Array, layout: Layout) -> Array:
    """`array` amid noise or all ones. The latter is a NaN, which a multiply by zero lets through."""
    size = layout.size_bytes + 2 * GUARD_BYTES
    garbage = random_bytes(random, size) if random.random() < 0.5 else np.full(size, 0xFF, np.uint8)
    return with_data(garbage, array, layout)


def marked_output(random: np.random.Generator, layout: Layout) -> Array:
    """A marker in the guards, the data and the padding; zero in the spare lanes."""
    marked = marker_bytes(random, layout.size_bytes + 2 * GUARD_BYTES)
    shape = tuple(layout.padded_extents.values())
    marker = to_slots(inner(marked), layout)[: int(np.prod(shape))].reshape(shape)

    def mark(slots: Array) -> None:
        slots[:] = 0
        write_padded(slots, marker, layout)

    return edited(marked, layout, mark)


class GuardedMemory:
    """Allocations on a device. Kernels see `memories`, and `read` brings back the guards too."""

    def __init__(
        self, device: Device, layouts: Mapping[str, Layout], allocations: Mapping[str, Array]
    ) -> None:
        self._device = device
        self._whole = {role: device.allocate(raw.size, raw) for role, raw in allocations.items()}
        self.memories = {}
        for role, whole in self._whole.items():
            buffer = whole.get_sub_region(GUARD_BYTES, layouts[role].size_bytes)
            self.memories[role] = Memory(device, layouts[role], buffer)
            self.memories[role].written()

    def read(self) -> dict[str, Array]:
        for memory in self.memories.values():
            memory.readable()
        return {role: self._device.read(whole) for role, whole in self._whole.items()}
