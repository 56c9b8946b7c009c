"""The ids of a launch's work-items."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import LaunchSizeError
from clref.layouts.integers import ceil_div
from clref.layouts.launch.program import Launch

MAX_GROUP_SIZE = 8192
"""The most that any device is known to take."""
_CHOSEN_GROUP_SIZE = 64


class Grid:
    """The sizes of a launch, each with three dimensions."""

    def __init__(
        self, launch: Launch, required: tuple[int, ...] | None, non_uniform: bool, sub_group_size: int
    ) -> None:
        self.dimensions, self.sub_group_size = len(launch.global_size), sub_group_size
        self.global_size, self.global_offset = (
            _padded(launch.global_size, 1),
            _padded(launch.global_offset, 0),
        )
        self.local_size = _padded(launch.local_size or required or (_chosen(launch.global_size[0]),), 1)
        self.group_size = math.prod(self.local_size)
        self.group_counts = tuple(map(ceil_div, self.global_size, self.local_size))
        self.group_count = math.prod(self.group_counts)
        self.running: Sequence[int] = range(self.group_count)
        """The linear ids of the groups that run."""
        self.is_uniform = self.group_count * self.group_size == math.prod(self.global_size)
        shown = self.local_size[: self.dimensions]
        if required and self.local_size != _padded(required, 1):
            raise LaunchSizeError(f"the local size is {shown}, but the kernel requires {required}")
        if self.group_size > MAX_GROUP_SIZE:
            raise LaunchSizeError(
                f"local size {shown} is more than the {MAX_GROUP_SIZE} items that any device takes"
            )
        if not (self.is_uniform or non_uniform):
            raise LaunchSizeError(f"global size {launch.global_size} is not a multiple of local size {shown}")

    def global_id_of(self, number: int) -> tuple[int, ...]:
        """From `Chunk.number`."""
        chunk = Chunk(self, number // self.group_size, 1)
        return tuple(chunk.global_id[: self.dimensions, number % self.group_size].tolist())


class Chunk:
    """Whole work-groups that run together. Unless it says otherwise, an array has a column for each item.

    Items lie in the order of their groups, and within a group in the order of their linear local ids.
    """

    def __init__(self, grid: Grid, start: int, most_groups: int) -> None:
        """`start` is a place in `Grid.running`."""
        groups = np.asarray(grid.running[start : start + most_groups], np.int64)
        self.grid, self._start, self.groups = grid, start, groups
        """The linear ids of the groups."""
        self.count = len(groups) * grid.group_size if grid.is_uniform else int(self.group_sizes.sum())

    @cached_property
    def _group_ids(self) -> Array:
        return _digits(self.groups, self.grid.group_counts)

    @cached_property
    def _local_sizes(self) -> Array:
        usual = as_column(self.grid.local_size)
        return np.minimum(usual, as_column(self.grid.global_size) - self._group_ids * usual)

    @cached_property
    def group_sizes(self) -> Array:
        """For each group."""
        if self.grid.is_uniform:
            return np.array([self.grid.group_size]).repeat(len(self.groups))
        sizes: Array = self._local_sizes.prod(axis=0)
        return sizes

    @cached_property
    def group(self) -> Array:
        """The place of the item's group in this chunk."""
        return np.arange(len(self.groups)).repeat(self.group_sizes)

    @cached_property
    def local_linear_id(self) -> Array:
        if self.grid.is_uniform:
            return np.arange(self.grid.group_size)[None].repeat(len(self.groups), axis=0).ravel()
        firsts: Array = self.group_sizes.cumsum() - self.group_sizes
        return np.arange(self.count) - firsts.repeat(self.group_sizes)

    @cached_property
    def number(self) -> Array:
        """Unique in the run. Divided by `Grid.group_size`, it gives the group's place in `Grid.running`."""
        places = np.arange(self._start, self._start + len(self.groups))
        return (places * self.grid.group_size).repeat(self.group_sizes) + self.local_linear_id

    @cached_property
    def group_id(self) -> Array:
        """With a row for each dimension, as the next three have."""
        return self._group_ids.repeat(self.group_sizes, axis=1)

    @cached_property
    def local_size(self) -> Array:
        """With one column for all, unless some group is smaller."""
        return as_column(self.grid.local_size) if self.grid.is_uniform else self._local_sizes[:, self.group]

    @cached_property
    def local_id(self) -> Array:
        if self.grid.is_uniform:
            return _local_ids(self.grid.local_size)[:, None].repeat(len(self.groups), axis=1).reshape(3, -1)
        return _digits(self.local_linear_id, self.local_size)

    @cached_property
    def global_id(self) -> Array:
        firsts = self._group_ids * as_column(self.grid.local_size) + as_column(self.grid.global_offset)
        ids: Array = firsts.repeat(self.group_sizes, axis=1) + self.local_id
        return ids

    @cached_property
    def lane(self) -> Array:
        """The id within the sub-group. Sub-groups are formed by linear local id, as on Intel's GPUs."""
        return self.local_linear_id % self.grid.sub_group_size

    @cached_property
    def sub_group(self) -> Array:
        """The place of the item's sub-group in this chunk."""
        places: Array = (self.lane == 0).cumsum() - 1
        return places

    @cached_property
    def sub_group_sizes(self) -> Array:
        """For each sub-group."""
        return np.bincount(self.sub_group)


def _padded(sizes: tuple[int, ...], usual: int) -> tuple[int, ...]:
    return (*sizes, usual, usual, usual)[:3]


def _chosen(global_size: int) -> int:
    """The local size for a launch that gives none."""
    return next(size for size in range(_CHOSEN_GROUP_SIZE, 0, -1) if global_size % size == 0)


@lru_cache(256)
def as_column(sizes: tuple[int, ...]) -> Array:
    return np.array(sizes, np.int64)[:, None]


@lru_cache(64)
def _local_ids(local_size: tuple[int, ...]) -> Array:
    return _digits(np.arange(math.prod(local_size)), local_size)


def _digits(numbers: Array, sizes: Array | tuple[int, ...]) -> Array:
    rest, x = np.divmod(numbers, sizes[0])
    z, y = np.divmod(rest, sizes[1])
    return np.array([x, y, z])
