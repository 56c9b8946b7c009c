"""Races: two accesses by different items, of which one writes, and which nothing puts in order.

Running in lock-step hides them, so each grain of shared memory (see `MemoryObject`) remembers who used it.
It keeps a stamp of its last writer and of its last reader. The next access may be by that same item, so it
also keeps a stamp of another writer and of another reader. A stamp is the item's number times 2**32, plus the
number of the access, which also tells the time.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard, Remark, SourceLine
from clref.reference.emulator.frontend.ir import AddressSpace
from clref.reference.emulator.memory import MemoryObject
from clref.reference.emulator.value import with_columns
from clref.reference.emulator.watch import Watch

FENCES = {AddressSpace.LOCAL: "CLK_LOCAL_MEM_FENCE", AddressSpace.GLOBAL: "CLK_GLOBAL_MEM_FENCE"}
_TIME = 2**32 - 1
_MOST_WAITING_READS = 64


class Manner(Enum):
    PLAIN = auto()
    VOLATILE = auto()
    ATOMIC = auto()
    UPDATE = auto()
    """The read of an atomic that goes on to write. The write stands for both, so other readers stay known."""
    COPY = auto()
    """An async copy. The wait orders its own group's later accesses, and until then its data is undefined."""
    EXCHANGE = auto()
    """An atomic compare-and-exchange. Its loop usually starts from a volatile read, which does no harm."""


_ATOMIC = (Manner.ATOMIC, Manner.UPDATE, Manner.EXCHANGE)


class _Event(NamedTuple):
    at: SourceLine
    is_write: bool
    manner: Manner


class _Recent:
    """What has happened to one object since a barrier ordered everything in it."""

    def __init__(self, since: int) -> None:
        self.since = since
        self.has_writes = self.has_reads = False
        self.reads: list[tuple[Array, int, Array]] = []
        """Not yet in the shadows, since they matter only if a write follows."""


class Races:
    """For one launch."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._events = [_Event(watch.at, False, Manner.PLAIN)]
        self._recent: dict[MemoryObject, _Recent] = {}
        self._signals: dict[int, int] = {}
        self.is_fenced = False
        """Whether a fence or an ordered atomic has run, so that atomics may order one group after another."""

    def enter(self) -> None:
        """Call for each new chunk."""
        chunk = self._watch.chunk
        self._forget_local_memory()
        self._group_times = {space: np.zeros(len(chunk.groups), np.int64) for space in (*FENCES, None)}
        """For each group, when it last passed a barrier that fences this space; under None, any barrier."""
        self._item_times = {space: np.zeros(chunk.count, np.int64) for space in FENCES}
        """The same for each item and the barriers of its sub-group."""
        self._barrier_line, self._numbers = self._watch.at, chunk.number << 32

    def barrier(self, spaces: list[AddressSpace], is_sub_group: bool) -> None:
        watch, now = self._watch, len(self._events)
        if is_sub_group:
            for space in spaces:
                self._item_times[space][watch.items.index] = now
            return
        is_everyone = watch.items is watch.everyone
        for key in (*spaces, None):
            self._group_times[key][slice(None) if is_everyone else watch.items.of(watch.chunk.group)] = now
        self._barrier_line = watch.at
        if is_everyone and AddressSpace.LOCAL in spaces:
            self._forget_local_memory()

    def signal(self) -> None:
        """The running items have used an atomic on global memory."""
        if self.is_fenced:
            groups = np.unique(
                self._watch.items.of(self._watch.chunk.number) // self._watch.chunk.grid.group_size
            )
            self._signals |= dict.fromkeys(groups.tolist(), len(self._events))

    def read(
        self, memory: MemoryObject, index: Array, size_bytes: int, columns: Array | None, manner: Manner
    ) -> None:
        """`index` has a column for each running item, or is flat with the `columns` that it belongs to."""
        recent, stamps = self._recent_of(memory), self._stamps(False, manner, columns)
        index = with_columns(index, len(stamps))
        if recent.has_writes:
            grains = memory.grains(index, size_bytes)
            self._check(memory, grains, memory.shadows["writer"][grains], stamps, columns)
            if manner not in _ATOMIC and "other atomic" in memory.shadows:
                self._check(memory, grains, memory.shadows["other atomic"][grains], stamps, columns)
        if manner is not Manner.UPDATE:
            recent.reads.append((index, size_bytes, stamps))
        if len(recent.reads) > _MOST_WAITING_READS:
            self._enter_reads(memory, recent)

    def write(
        self, memory: MemoryObject, index: Array, bits: Array, columns: Array | None, manner: Manner
    ) -> None:
        """Call before the store. Writes of the same value do not race with each other."""
        recent, stamps = self._recent_of(memory), self._stamps(True, manner, columns)
        index = with_columns(index, len(stamps))
        self._enter_reads(memory, recent)
        grains, held = memory.grains(index, bits.itemsize), memory.view(bits.dtype)
        writer, is_atomic = memory.shadow("writer", np.int64), manner in _ATOMIC
        former, hides_a_writer = writer[grains], is_atomic
        if recent.has_writes:
            changes = held[index] != bits
            hides_a_writer |= np.count_nonzero(changes) < changes.size
            self._check(memory, grains, former * changes, stamps, columns)
            for name in ("other writer",) if is_atomic else ("other writer", "other atomic"):
                if name in memory.shadows:
                    self._check(memory, grains, memory.shadows[name][grains] * changes, stamps, columns)
        for name in ("reader", "other reader") if recent.has_reads else ():
            if name in memory.shadows:
                self._check(memory, grains, memory.shadows[name][grains], stamps, columns)
        recent.has_writes = True
        writer[grains] = stamps
        # Of the items that write one place now, only one has left its stamp.
        last = writer[grains]
        is_contested = np.count_nonzero(last != stamps) > 0
        if is_contested and manner in (Manner.PLAIN, Manner.VOLATILE):
            held[index] = bits
            self._check(memory, grains, last * (held[index] != bits), stamps, columns)
        if is_contested or hides_a_writer:
            self._keep_rivals(
                memory, "other atomic" if is_atomic else "other writer", grains, former, last, stamps
            )

    def _forget_local_memory(self) -> None:
        self._recent = {
            each: recent for each, recent in self._recent.items() if each.extent.space is AddressSpace.GLOBAL
        }

    def _recent_of(self, memory: MemoryObject) -> _Recent:
        if memory not in self._recent:
            self._recent[memory] = _Recent(len(self._events))
        return self._recent[memory]

    def _are_rivals(self, memory: MemoryObject, earlier: Array, stamps: Array) -> Array:
        """Whether each earlier stamp is recent, and another item's."""
        rivals: Array = ((earlier ^ stamps) > _TIME) & (earlier & _TIME >= self._recent[memory].since)
        return rivals

    def _enter_reads(self, memory: MemoryObject, recent: _Recent) -> None:
        for index, size_bytes, stamps in recent.reads:
            grains = memory.grains(index, size_bytes)
            reader = memory.shadow("reader", np.int64)
            former = reader[grains]
            reader[grains] = stamps
            self._keep_rivals(memory, "other reader", grains, former, reader[grains], stamps)
            recent.has_reads = True
        recent.reads.clear()

    def _keep_rivals(
        self, memory: MemoryObject, name: str, grains: Array, former: Array, last: Array, stamps: Array
    ) -> None:
        """Keep in the shadow `name` a stamp that `last` has displaced, if it is another item's."""
        rivals = np.where(last != stamps, stamps, former)
        is_rival = self._are_rivals(memory, rivals, last)
        if not np.count_nonzero(is_rival):
            return
        # Backwards, so that the first rival stays, which is the likeliest to be of another group.
        grains, rivals, former, last = (each[is_rival][::-1] for each in (grains, rivals, former, last))
        shadow = memory.shadow(name, np.int64)
        if memory.extent.space is AddressSpace.GLOBAL:
            # No barrier will order an item of another group, so it never gives way.
            group = self._watch.chunk.grid.group_size << 32
            for kept in (former, shadow[grains]):
                rivals = np.where((kept != 0) & (kept // group != last // group), kept, rivals)
        shadow[grains] = rivals

    def _stamps(self, is_write: bool, manner: Manner, columns: Array | None) -> Array:
        watch = self._watch
        self._events.append(_Event(watch.at, is_write, manner))
        stamps = watch.items.of(self._numbers) | len(self._events) - 1
        return stamps if columns is None else stamps[columns]

    def _check(
        self, memory: MemoryObject, grains: Array, earlier: Array, stamps: Array, columns: Array | None
    ) -> None:
        """Report the first of the `earlier` stamps, in which 0 stands for none, that nothing orders."""
        watch, space, grid = self._watch, memory.extent.space, self._watch.chunk.grid
        (suspects,) = self._are_rivals(memory, earlier, stamps).ravel().nonzero()
        if not suspects.size:
            return
        places = suspects % len(stamps)
        columns = places if columns is None else columns[places]
        items, earlier = watch.items.index[columns], earlier.ravel()[suspects]
        ours, theirs, times = stamps[places] >> 32, earlier >> 32, earlier & _TIME
        in_group = ours // grid.group_size == theirs // grid.group_size
        in_sub_group = in_group & (
            ours % grid.group_size // grid.sub_group_size == theirs % grid.group_size // grid.sub_group_size
        )
        races = ~(in_group & (times < self._group_times[space][watch.chunk.group[items]]))
        races &= ~(in_sub_group & (times < self._item_times[space][items]))
        if not races.any():
            return
        event = self._events[-1]
        for time in np.unique(times[races]).tolist():
            if _go_together(event, self._events[time]):
                races &= times != time
            elif self._events[time].manner is Manner.COPY:
                races &= (times != time) | ~in_group
        if self._signals and space is AddressSpace.GLOBAL:
            for place in np.flatnonzero(races).tolist():
                sent, received = (
                    self._signals.get(int(each[place]) // grid.group_size, 0) for each in (theirs, ours)
                )
                races[place] = not times[place] < sent <= received
        for hazard, chosen in (
            (Hazard.RACE, races & ~in_sub_group),
            (Hazard.SUB_GROUP_RACE, races & in_sub_group),
        ):
            if chosen.any() and not watch.has_seen(hazard):
                first = int(chosen.argmax())
                offset = memory.offset_of(int(grains.ravel()[suspects[first]]) * memory.grain)
                self._report(
                    hazard, memory, offset, int(columns[first]), int(earlier[first]), bool(in_group[first])
                )

    def _report(
        self, hazard: Hazard, memory: MemoryObject, offset: int, column: int, stamp: int, in_group: bool
    ) -> None:
        watch, event, other = self._watch, self._events[-1], self._events[stamp & _TIME]
        who = f"work-item ({', '.join(map(str, watch.chunk.grid.global_id_of(stamp >> 32)))})"
        verbs = ["writes" if each.is_write else "reads" for each in (event, other)]
        place, remarks = memory.extent.place(offset), []
        if not in_group:
            why = "from another work-group"
        elif stamp & _TIME < self._group_times[None][watch.chunk.group[watch.items.index[column]]]:
            fence = FENCES[memory.extent.space]
            why = f"with no barrier between them that has {fence}"
            remarks.append(Remark(self._barrier_line, f"is a barrier without {fence}"))
        else:
            why = "with no barrier between them"
        if other.at != event.at:
            remarks.append(Remark(other.at, f"{verbs[1]} {place} in {who}"))
        what = f"{verbs[0]} {place} in a race: {who} {verbs[1]} it {why}"
        watch.observe(hazard, column, what, *remarks)


def _go_together(first: _Event, second: _Event) -> bool:
    manners = {first.manner, second.manner}
    if manners == {Manner.VOLATILE, Manner.EXCHANGE}:
        return not (first if first.manner is Manner.VOLATILE else second).is_write
    return manners.issubset(_ATOMIC)
