"""Sets of work-items, and the variables that keep a value for each item while others run."""

from collections.abc import Sequence

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.value import Value, if_any


class Items:
    """Some items of a chunk. Branches split a set, and where its parts all meet it is the same object."""

    __slots__ = ("_known_within", "count", "index", "parent")

    def __init__(self, index: Array, parent: "Items | None" = None) -> None:
        self.index, self.count, self.parent = index, len(index), parent
        self._known_within: Items | None = None

    def of(self, array: Array) -> Array:
        """These items' columns, from an array with one for every item of the chunk or one for all."""
        return array if self.parent is None or array.shape[-1] == 1 else array.take(self.index, axis=-1)

    def where(self, chosen: Array) -> "Items":
        return Items(self.index[chosen], self)

    def is_within(self, other: "Items") -> bool:
        """Whether this set is `other` or was split from it. False proves nothing."""
        if other.parent is None:
            return True
        ancestor = self
        while ancestor.count < other.count and ancestor._known_within is not other and ancestor.parent:
            ancestor = ancestor.parent
        if ancestor is other or ancestor._known_within is other:
            self._known_within = other
            return True
        return False


def joined(parts: Sequence[Items]) -> Items:
    if len(parts) == 1:
        return parts[0]
    count, whole = sum([each.count for each in parts]), parts[0]
    if whole.parent and whole.parent.count == count and parts[-1].parent is whole.parent and len(parts) == 2:
        return whole.parent
    while whole.parent and not (whole.count >= count and all(each.is_within(whole) for each in parts)):
        whole = whole.parent
    if whole.count == count:
        return whole
    return Items(np.sort(np.concatenate([each.index for each in parts]), kind="stable"), whole)


class PlainVariable:
    """A variable whose address is never taken.

    The last value is kept as it came, with the items that it is for, and is merged with those of the other
    items only when it must be. So a loop costs no copies, and a counter that all items share stays shared.
    """

    __slots__ = ("_all", "_chunk_size", "_is_merged", "_is_own", "_items", "_last")

    def __init__(self, everyone: Items, start: Value) -> None:
        self._all, self._last, self._items, self._chunk_size = start, start, everyone, everyone.count
        self._is_merged, self._is_own = True, False

    def load(self, items: Items) -> Value:
        last = self._last
        if items is self._items or (last.is_uniform and items.is_within(self._items)):
            return last
        if not self._is_merged:
            self._merge()
        whole = self._all
        if items.parent is None or self._chunk_size == 1:
            self._is_own = False
        self._items = items
        self._last = Value(
            items.of(whole.data), None if whole.marks is None else if_any(items.of(whole.marks))
        )
        return self._last

    def store(self, items: Items, value: Value) -> None:
        if not (items is self._items or self._is_merged or self._items.is_within(items)):
            self._merge()
        self._items, self._last, self._is_merged = items, value, False

    def _copied(self, array: Array) -> Array:
        return array.repeat(self._chunk_size, axis=-1) if array.shape[-1] == 1 else array.copy()

    def _merge(self) -> None:
        self._is_merged, last, whole = True, self._last, self._all
        if self._items.parent is None:
            self._all, self._is_own = last, False
            return
        if not self._is_own:
            whole = whole.moved(self._copied)
            self._all, self._is_own = whole, True
        if whole.data.ndim == 1:
            whole.data[self._items.index] = last.data
        else:
            whole.data[:, self._items.index] = last.data
        if whole.marks is None and last.marks is not None:
            whole.marks = np.zeros(whole.data.shape, np.int32)
        if whole.marks is not None:
            whole.marks[..., self._items.index] = 0 if last.marks is None else last.marks
