"""What a register holds for all the work-items that are running."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array


class Value:
    """A scalar has the shape (items,), and a vector (components, items). What all items share has one column.

    `marks` follow the data wherever it goes, and are 0 or None for an ordinary value. In a usual run they
    say where an undefined value comes from, and in a trace which loads fed it. They have the data's
    components, and a column for each item or one for all. Neither array is ever changed.
    """

    __slots__ = ("data", "marks")

    def __init__(self, data: Array, marks: Array | None = None) -> None:
        self.data, self.marks = data, marks

    @property
    def is_uniform(self) -> bool:
        return self.data.shape[-1] == 1 and (self.marks is None or self.marks.shape[-1] == 1)

    def moved(self, move: Callable[[Array], Array]) -> "Value":
        """The result of an operation that only picks or rearranges elements, as the marks are too."""
        return Value(move(self.data), None if self.marks is None else if_any(move(self.marks)))

    def component(self, place: int) -> "Value":
        """Of a vector, as a scalar."""
        return Value(self.data[place], None if self.marks is None else if_any(self.marks[place]))

    def spread(self, count: int) -> "Value":
        """With a column for each of `count` items."""
        return self.moved(lambda array: with_columns(array, count))

    def all_marks(self) -> Array:
        return np.zeros((*self.data.shape[:-1], 1), np.int32) if self.marks is None else self.marks


def uniform(number: Any, dtype: Any) -> Value:
    return Value(np.array([number], dtype))


def combined(move: Callable[..., Array], *values: Value) -> Value:
    """`Value.moved`, for elements that are picked from several values."""
    data = move(*(each.data for each in values))
    if all(each.marks is None for each in values):
        return Value(data)
    return Value(data, if_any(move(*(each.all_marks() for each in values))))


def chosen(condition: Array, first: Value, second: Value) -> Value:
    def pick(if_true: Array, if_false: Array) -> Array:
        return np.where(condition, if_true, if_false)

    return combined(pick, first, second)


def if_any(marks: Array) -> Array | None:
    return marks if np.count_nonzero(marks) else None


def with_columns(array: Array, count: int) -> Array:
    """From an array that has this many, or one."""
    return array if array.shape[-1] == count else array.repeat(count, axis=-1)


def least(row: Array) -> int:
    """On a short row this takes a fifth of the time of `min`."""
    return int(row[row.argmin()])


def greatest(row: Array) -> int:
    return int(row[row.argmax()])


def stacked(*arrays: Array) -> Array:
    """The components of scalars and vectors, one after the other."""
    count = max(each.shape[-1] for each in arrays)
    return np.concatenate([with_columns(each, count).reshape(-1, count) for each in arrays])


def unsigned(array: Array) -> Array:
    """Integers are held as signed ones; this is the same bits without a sign."""
    return array if array.dtype.kind == "b" else array.view(_UNSIGNED[array.itemsize])


_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
