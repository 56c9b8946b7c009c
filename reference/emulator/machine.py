"""The state of one launch, and what instructions and built-in functions do to it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard, Remark
from clref.reference.emulator.checks.bounds import check_alignment, check_bounds, report_stray
from clref.reference.emulator.checks.races import Manner, Races
from clref.reference.emulator.frontend.ir import AddressSpace
from clref.reference.emulator.grid import Chunk
from clref.reference.emulator.marks import Load, Marker, Tracer
from clref.reference.emulator.memory import NUMBER_SHIFT, MemoryObject
from clref.reference.emulator.settings import ITEMS_PER_STEP, Settings
from clref.reference.emulator.value import Value, chosen, greatest, if_any, least, unsigned, with_columns
from clref.reference.emulator.watch import Watch, first_of

_State = TypeVar("_State")
_BYTE = np.dtype(np.int8)
_ALL = np.ones(1, bool)
_RUNS = {count: np.arange(count)[:, None] for count in range(1, 129)}
_FIRST = _RUNS[1]
_WIDEST_VECTOR = 16
_SHARED_STORE_STEPS = 10
"""For the search for races, which takes about as long as so many steps may."""


class LaunchMachine(Watch):
    def __init__(
        self,
        settings: Settings,
        marker: Marker,
        create: Callable[["LaunchMachine", int], MemoryObject | None],
    ) -> None:
        """`create` makes the object that has a number, for the present chunk."""
        super().__init__()
        self.settings, self.marker, self.noise, self._create = settings, marker, settings.noise, create
        self.races = Races(self)
        self.memories: dict[int, MemoryObject] = {}
        self.steps_left = float(settings.steps)
        self.printed: list[str] = []
        self.polls = 0
        """Counts the atomic and volatile accesses to shared memory, by which an item may wait for another."""
        self.on_store: Callable[[MemoryObject, Array, Value, Array], None] | None = None
        """Hears of each store to global memory: its positions in bytes, its values, and their columns."""
        self.at_end_of_chunk: list[Callable[[], None]] = []
        self.executed: set[Any] = set()
        """The blocks that have run."""
        self._states: dict[Any, Any] = {}

    def start_launch(self, keep: Callable[[int], bool]) -> None:
        """The end of a launch orders all that happened in it. `keep` tells the objects that outlive it."""
        self.races = Races(self)
        self.memories = {number: each for number, each in self.memories.items() if keep(number)}
        for memory in self.memories.values():
            memory.shadows = {name: each for name, each in memory.shadows.items() if name == "marks"}

    def enter(self, chunk: Chunk) -> None:
        super().enter(chunk)
        self.races.enter()
        own = (AddressSpace.LOCAL, AddressSpace.PRIVATE)
        self.memories = {
            number: each for number, each in self.memories.items() if each.extent.space not in own
        }
        self._states, self.at_end_of_chunk = {}, []

    def spend(self, steps: int) -> None:
        """Take steps from the budget, for the running items."""
        self.steps_left -= steps * (1 + self.items.count / ITEMS_PER_STEP)

    def state(self, key: Any, make: Callable[[], _State]) -> _State:
        """Something that lives as long as the chunk, and is made when it is first asked for."""
        if key not in self._states:
            self._states[key] = make()
        found: _State = self._states[key]
        return found

    def memory_at(self, pointer: int) -> MemoryObject | None:
        """The object that a pointer belongs to, however far it has strayed."""
        number = pointer >> NUMBER_SHIFT
        if number not in self.memories and (created := self._create(self, number)):
            self.memories[number] = created
        return self.memories.get(number)

    def memories_at(self, pointers: Array) -> list[tuple[MemoryObject | None, Array]]:
        """Each object that some of the pointers belong to, with a mask of those."""
        numbers = pointers >> NUMBER_SHIFT
        return [
            (self.memory_at(each << NUMBER_SHIFT), numbers == each) for each in np.unique(numbers).tolist()
        ]

    def rounded(self, wide: Array, dtype: np.dtype[Any], ulps: float, inexact: Any = False) -> Array:
        """The result of an operation that OpenCL allows an error of `ulps`, from its value in a wider type.

        `inexact` tells where a device may err although `wide` happens to fit the type.
        """
        return self.noise.rounded(wide, dtype, ulps, self.at, inexact) if self.noise else wide.astype(dtype)

    def undefined(self, value: Value, where: Array, what: str) -> Value:
        """`value`, but undefined `where`. `what` says what this line does, as in "divides by zero"."""
        where = np.broadcast_to(where, (*value.data.shape[:-1], where.shape[-1]))
        filler = np.full(value.data.itemsize, self.settings.fill, np.uint8).view(value.data.dtype)
        mark = self.marker.origin(Hazard.UNINITIALISED, Remark(self.at, what))
        return Value(
            np.where(where, filler, value.data), if_any(np.where(where, np.int32(mark), value.all_marks()))
        )

    def require_defined(self, value: Value, what: str, is_address: bool = False) -> None:
        """`what` follows the work-item, as in "branches on"."""
        if value.marks is None or isinstance(self.marker, Tracer) or not np.count_nonzero(value.marks):
            return
        where = first_of(value.marks != 0)
        hazard, origin = self.marker.explain(int(value.marks[where]))
        if hazard is Hazard.UNINITIALISED:
            self.observe(hazard, where[-1], f"{what} an undefined value", origin)
        elif is_address:
            self.observe(hazard, where[-1], f"{what} an index that has overflowed 32 bits", origin)

    def require_together(self, name: str, is_sub_group: bool) -> None:
        """Report a barrier or a collective function that only some items of a group or sub-group reach."""
        if self.items is self.everyone or self.has_seen(Hazard.DIVERGENT_BARRIER):
            return
        chunk, kind = self.chunk, "sub-group" if is_sub_group else "work-group"
        teams = self.items.of(chunk.sub_group if is_sub_group else chunk.group)
        present, sizes = (
            np.bincount(teams)[teams],
            (chunk.sub_group_sizes if is_sub_group else chunk.group_sizes)[teams],
        )
        if (present != sizes).any():
            column = int((present != sizes).argmax())
            what = f"reaches {name} with only {present[column]} of the {sizes[column]} items of its {kind}"
            self.observe(Hazard.DIVERGENT_BARRIER, column, what)

    def load(
        self,
        pointer: Value,
        dtype: np.dtype[Any],
        components: int | Array,
        alignment: int,
        manner: Manner = Manner.PLAIN,
    ) -> Value:
        """A vector, even of one component. `components` is a count, or a column of offsets in elements."""
        places = _run(components)
        if (low_bits := _low_bits(pointer)) & dtype.itemsize - 1:
            value = self.load(pointer, _BYTE, _in_bytes(places, dtype.itemsize), alignment, manner)
            return self.marker.reinterpreted(value, dtype, len(places)).moved(np.atleast_2d)
        result = None
        for memory, index, valid in self._locate(
            pointer, dtype.itemsize, places, alignment if low_bits & alignment - 1 else 1, False
        ):
            value = self._read(memory, index, dtype, valid, manner)
            if valid is None:
                result = value
                continue
            if result is None:
                result = self._stray_value(places, dtype)
            result = chosen(valid, value, result)
        result = result or self._stray_value(places, dtype)
        return (
            self.marker.derived(result.data, result, pointer) if isinstance(self.marker, Tracer) else result
        )

    def store(
        self,
        pointer: Value,
        value: Value,
        alignment: int,
        components: Array | None = None,
        manner: Manner = Manner.PLAIN,
    ) -> None:
        """A scalar or a vector. Where several items write one place, the last one wins."""
        if value.data.ndim == 1:
            value = Value(value.data[None], None if value.marks is None else value.marks[None])
        places, size = _run(len(value.data) if components is None else components), value.data.itemsize
        if (low_bits := _low_bits(pointer)) & size - 1:
            value = self.marker.reinterpreted(value, _BYTE, len(places) * size)
            self.store(pointer, value, alignment, _in_bytes(places, size), manner)
            return
        for memory, index, valid in self._locate(
            pointer, size, places, alignment if low_bits & alignment - 1 else 1, True
        ):
            self._write(memory, index, value, valid, manner)

    def _locate(
        self, pointer: Value, size: int, places: Array, alignment: int, is_write: bool
    ) -> list[tuple[MemoryObject, Array, Array | None]]:
        """For each object that is accessed, the index of each element, and a mask of those that exist.

        The mask is None if all do. `alignment` is 1 unless some pointer lacks it.
        """
        self.spend(min(len(places), _WIDEST_VECTOR))
        if pointer.marks is not None:
            self.require_defined(
                pointer, "writes at an address from" if is_write else "reads at an address from", True
            )
        pointers = pointer.data
        low, high = (int(pointers[0]),) * 2 if len(pointers) == 1 else (least(pointers), greatest(pointers))
        memory = self.memory_at(low)
        if memory and memory.span_bytes and alignment == 1:
            reach = size if places is _FIRST else (greatest(places.ravel()) + 1) * size
            if memory.base <= low and high + reach <= memory.base + memory.extent.size_bytes:
                first = (pointers - (memory.base - memory.extent.guard_bytes)) >> size.bit_length() - 1
                first = self._in_own_copy(memory, first, size)
                return [(memory, first[None] if places is _FIRST else first + places, None)]
        found = []
        for memory, lanes in self.memories_at(pointers):
            if not memory:
                report_stray(self, pointers, is_write, lanes)
                continue
            extent, offsets = memory.extent, pointers - memory.base
            memory.reach_bytes = max(memory.reach_bytes, int(offsets[lanes].max()))
            check_bounds(self, extent, offsets + places * size, size, is_write, lanes)
            check_alignment(self, extent, offsets, alignment, is_write, lanes)
            index = (offsets + extent.guard_bytes) // size + places
            valid = lanes & (index >= 0) & (index < memory.span_bytes // size)
            found.append((memory, self._in_own_copy(memory, np.where(valid, index, 0), size), valid))
        return found

    def _in_own_copy(self, memory: MemoryObject, index: Array, size: int) -> Array:
        space = memory.extent.space
        if space is AddressSpace.PRIVATE:
            return index + self.items.index * (memory.stride_bytes // size)
        if space is AddressSpace.LOCAL:
            return index + self.items.of(self.chunk.group) * (memory.stride_bytes // size)
        return index

    def _read(
        self, memory: MemoryObject, index: Array, dtype: np.dtype[Any], valid: Array | None, manner: Manner
    ) -> Value:
        size, extent = dtype.itemsize, memory.extent
        if memory.is_shared:
            if manner is not Manner.PLAIN:
                self.polls += 1
            if self.settings.checks_races:
                (flat,), columns = self._flattened(valid, index)
                self.races.read(memory, flat, size, columns, manner)
        marks = None
        if "marks" in memory.shadows:
            grains = memory.grains(index, size)
            marks = if_any(self.marker.reduce(memory.shadows["marks"][grains]))
        if isinstance(self.marker, Tracer) and extent.space is AddressSpace.GLOBAL:
            fresh = self.marker.loaded(Load(self.at, extent.name, 0, size), index * size - extent.guard_bytes)
            marks = fresh if marks is None else np.where(marks != 0, marks, fresh)
        return Value(memory.view(dtype).take(index), marks)

    def _write(
        self, memory: MemoryObject, index: Array, value: Value, valid: Array | None, manner: Manner
    ) -> None:
        if memory.extent.space is AddressSpace.CONSTANT:
            self.observe(Hazard.OTHER, 0, f"writes to {memory.extent.name}, which is constant")
            return
        bits, marks, size = unsigned(value.data), value.all_marks(), value.data.itemsize
        index = with_columns(index, self.items.count)
        (index, bits, marks), columns = self._flattened(valid, index, bits, marks)
        memory.store_lines.add(self.at)
        memory.stored_types.add(value.data.dtype)
        if memory.is_shared:
            self.spend(_SHARED_STORE_STEPS)
            if manner not in (Manner.PLAIN, Manner.VOLATILE):
                self.polls += 1
            if self.settings.checks_races:
                self.races.write(memory, index, bits, columns, manner)
        memory.view(bits.dtype)[index] = bits
        if value.marks is not None or "marks" in memory.shadows:
            grains = memory.grains(index, size)
            memory.shadow("marks", np.int32)[grains] = marks
        if self.on_store and memory.extent.space is AddressSpace.GLOBAL:
            columns = np.arange(self.items.count) if columns is None else columns
            self.on_store(memory, index * size, Value(bits, marks), columns)

    def _flattened(self, valid: Array | None, *arrays: Array) -> tuple[tuple[Array, ...], Array | None]:
        """The valid elements of each array in a row, with their columns; or all, as they are."""
        if valid is None:
            return arrays, None
        valid = np.broadcast_to(valid, (len(valid), self.items.count))
        return tuple(np.broadcast_to(each, valid.shape)[valid] for each in arrays), np.nonzero(valid)[1]

    def _stray_value(self, places: Array, dtype: np.dtype[Any]) -> Value:
        if self.settings.watches_wraps:
            return Value(np.zeros(places.shape, dtype))
        return self.undefined(Value(np.zeros(places.shape, dtype)), _ALL, "reads outside any buffer")


def _run(components: int | Array) -> Array:
    if not isinstance(components, int):
        return components
    return _RUNS[components] if components in _RUNS else np.arange(components)[:, None]


def _low_bits(pointer: Value) -> int:
    """The bits that any of the pointers has."""
    return int(pointer.data[0] if len(pointer.data) == 1 else np.bitwise_or.reduce(pointer.data))


def _in_bytes(places: Array, size: int) -> Array:
    return (places * size + np.arange(size)).reshape(-1, 1)
