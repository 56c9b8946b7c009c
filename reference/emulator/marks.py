"""What the marks of a `Value` mean, and how those of several operands become one."""

import functools
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import Hazard, Remark, SourceLine
from clref.reference.emulator.value import Value, if_any

_MOST_NODES = 2**24


class Marker:
    """A mark is the number of the place where an undefined value arose. Of several, one is enough."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[Hazard, Remark], int] = {}

    def origin(self, hazard: Hazard, remark: Remark) -> int:
        return self._numbers.setdefault((hazard, remark), len(self._numbers) + 1)

    def explain(self, mark: int) -> tuple[Hazard, Remark]:
        return list(self._numbers)[mark - 1]

    def merge(self, first: Array, second: Array) -> Array:
        return np.maximum(first, second)

    def of_all(self, *values: Value) -> Array | None:
        """For a result in which each component depends on the same component of every operand."""
        merged = None
        for each in values:
            if each.marks is not None:
                merged = each.marks if merged is None else self.merge(merged, each.marks)
        return merged

    def derived(self, data: Array, *values: Value) -> Value:
        """`data` with the marks of its operands. A scalar made of vectors depends on all their components."""
        marks = self.of_all(*values)
        if marks is not None and marks.shape[:-1] != data.shape[:-1]:
            whole = self.reduce(marks) if marks.ndim > 1 else marks
            marks = np.broadcast_to(whole, (*data.shape[:-1], whole.shape[-1]))
        return Value(data, marks)

    def reduce(self, marks: Array) -> Array:
        """Merged along the first axis."""
        merged: Array = functools.reduce(self.merge, marks)
        return merged

    def reinterpreted(self, value: Value, dtype: np.dtype[np.generic], count: int) -> Value:
        """The same bytes as `count` components of another type. With a count of 1 it is a scalar."""
        data, marks = np.atleast_2d(value.data), value.marks
        if data.itemsize == dtype.itemsize:
            return Value(value.data.view(dtype), marks)
        shape = (count, -1) if count > 1 else (-1,)
        if marks is not None:
            marks = np.atleast_2d(marks)
            if dtype.itemsize < data.itemsize:
                marks = marks.repeat(data.itemsize // dtype.itemsize, axis=0)
            else:
                marks = self.reduce(marks.reshape(count, len(marks) // count, -1).swapaxes(0, 1))
            marks = if_any(marks.reshape(shape))
        return Value(np.ascontiguousarray(data.T).view(dtype).T.reshape(shape), marks)


class Load(NamedTuple):
    at: SourceLine
    buffer: str
    offset_bytes: int
    size_bytes: int


class Tracer(Marker):
    """A mark is a node of a graph, which is a load from a buffer or the pair of two earlier nodes."""

    def __init__(self) -> None:
        super().__init__()
        self._starts, self._count = list[int](), 1
        self._runs: list[tuple[Load | None, Array]] = []
        """The nodes in the order of their numbers: a load with its offsets, or None with pairs."""

    def origin(self, hazard: Hazard, remark: Remark) -> int:
        return 0

    def merge(self, first: Array, second: Array) -> Array:
        first, second = np.broadcast_arrays(first, second)
        merged, is_pair = np.maximum(first, second), (first != second) & (np.minimum(first, second) > 0)
        merged[is_pair] = self._add(None, np.stack([first[is_pair], second[is_pair]], axis=1))
        return merged

    def loaded(self, load: Load, offsets_bytes: Array) -> Array:
        return self._add(load, offsets_bytes.ravel()).reshape(offsets_bytes.shape)

    def loads_of(self, marks: Array) -> list[Load]:
        """The loads that fed values with these marks, in the order in which they happened."""
        seen, waiting, found = set[int](), set(marks.ravel().tolist()) - {0}, {}
        starts = np.array(self._starts)
        while waiting:
            seen.add(mark := waiting.pop())
            run = int(starts.searchsorted(mark, "right")) - 1
            load, entries = self._runs[run]
            entry = entries[mark - self._starts[run]]
            if load:
                found[mark] = load._replace(offset_bytes=int(entry))
            else:
                waiting |= set(entry.tolist()) - seen
        return list(dict.fromkeys(found[mark] for mark in sorted(found)))

    def _add(self, load: Load | None, entries: Array) -> Array:
        start, self._count = self._count, self._count + len(entries)
        if self._count > _MOST_NODES:
            raise EmulatorLimit(f"a trace holds {_MOST_NODES:,} values at most")
        self._starts.append(start)
        self._runs.append((load, entries))
        return np.arange(start, self._count, dtype=np.int32)
