"""Named choices, from which a case is built.

A builder asks a `Picker` for each choice, with the simplest option first. The answers can then come from
Hypothesis, from a sweep over the edges, or from a recorded recipe, and one builder serves all three.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from clref.layouts.catalog import FORMATS
from clref.layouts.dtypes import DTYPES, Array, DataType
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format
from clref.layouts.integers import round_up
from clref.layouts.layout import Layout
from clref.layouts.problem import can_hold
from clref.opencl_backend.build.kernel import SupportKey

Recipe: TypeAlias = dict[str, Any]
_Option = TypeVar("_Option")

_SHORT = (1, 2, 3, 4, 5, 8)
_LONG = (1, 2, 7, 9, 16, 17, 24, 31, 32, 40, 64, 65, 100, 132, 260)
_MARGINS = ((0, 0), (0, 1), (1, 0), (1, 1), (1, 2), (2, 1), (0, 3), (3, 0), (4, 4))
_PADDED_SLOTS = 40_000


class Rejected(Exception):
    """These choices make no case, or none that the kernel accepts."""


class Topic(Enum):
    """What a choice is about."""

    SIZE = auto()
    PADDING = auto()
    OTHER = auto()


class Attempt(NamedTuple):
    """The choices that a builder really made, and by name the options and the topic of each."""

    recipe: Recipe
    options: Mapping[str, Sequence[Any]]
    topics: Mapping[str, Topic]


@dataclass(frozen=True)
class Scope:
    """What cases should lean towards. Each must involve one of `formats` and one of `dtypes`, if given."""

    formats: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    key: SupportKey = field(default_factory=SupportKey)
    has_long_rows: bool = False
    """Whether a reduction may have rows that no work-group holds. The emulator is too slow for them."""

    def covers(self, layouts: Sequence[Layout]) -> bool:
        return (not self.formats or any(layout.format.name in self.formats for layout in layouts)) and (
            not self.dtypes or any(layout.dtype.name in self.dtypes for layout in layouts)
        )


class Picker:
    """Gives the simplest case; subclasses override `_answer`."""

    turn = 0
    """The number of an edge case."""

    def __init__(self, scope: Scope | None = None) -> None:
        self.scope = scope or Scope()
        self.recipe: Recipe = {}
        self._options: dict[str, Sequence[Any]] = {}
        self._topics: dict[str, Topic] = {}
        self.values: dict[str, Callable[[np.random.Generator, Layout], Array]] = {}
        """By role, a builder's own maker of values, for an input that cannot hold just anything."""
        self.formats_swept = 0
        self._dtypes_swept = 1

    def _answer(self, name: str, options: Sequence[_Option], edge: _Option | None) -> _Option:
        return options[0]

    def _size(self, name: str, low: int, high: int, block: int) -> int:
        size = self._answer(name, range(low, high + 1), None)
        style = self._answer(name, ("any", "small", "near a block"), None)
        if style == "small" and low < high:
            first = max(low, 1)
            return round(first * math.pow(max(high, 1) / first, (size - low) / (high - low)))
        if style == "near a block" and block > 1:
            return round(size / block) * block + self._answer(name, (0, 0, -1, 1), None)
        return size

    @property
    def attempt(self) -> Attempt:
        return Attempt(self.recipe, self._options, self._topics)

    def one(
        self, name: str, options: Sequence[_Option], edge: _Option | None = None, topic: Topic = Topic.OTHER
    ) -> _Option:
        """One of `options`, which may repeat for weight. An edge case takes `edge` if it is among them."""
        self.assume(len(options) > 0)
        value = options[0] if len(options) == 1 else self._answer(name, options, edge)
        self.recipe[name], self._options[name], self._topics[name] = value, options, topic
        return value

    def size(self, name: str, low: int, high: int, block: int = 1) -> int:
        """Any number of a range, leaning toward small ones and toward the multiples of `block`."""
        size = min(max(self._size(name, low, high, block), low), high)
        edges = [low, low + 1, block + 1, block, low + 2, size - block, size // 2, block // 2 + 1]
        power = 1 << max(size - 1, 1).bit_length() - 1
        steps = [2 * block + 1, power + 1, size - 1, *(size - (size >> shift) for shift in range(2, 12, 2))]
        simpler = [each for each in (*edges, *steps) if max(low, 0) <= each < size]
        if size < 0:
            simpler = [each for each in (0, -1, high, -(-size // 2), size + 1) if size < each <= min(high, 0)]
        self._options[name] = [*(simpler if low >= 0 or size <= 0 else [0, *simpler]), size]
        self.recipe[name], self._topics[name] = size, Topic.SIZE
        return size

    def chance(self, name: str, one_in: int = 2) -> bool:
        return self.one(name, (False,) * (one_in - 1) + (True,))

    def number(self, name: str, options: str) -> float:
        """One of the blank-separated numbers. They travel as text, which keeps NaN and -0 apart."""
        return float(self.one(name, options.split()))

    def assume(self, condition: object) -> None:
        if not condition:
            raise Rejected

    def dtype(self, role: str, pool: Sequence[DataType], shift: int = 0) -> DataType:
        """One that the kernel takes. Edge cases run through them, and start `shift` further on."""
        key = self.scope.key
        allowed = {"input": key.input_dtypes, "output": key.output_dtypes}.get(role)
        known = [dtype.name for dtype in pool if key.knows(dtype)]
        names = [name for name in known if allowed is None or name in allowed]
        self.assume(names)
        edge = None if self.scope.dtypes else names[(self.turn // self._dtypes_swept + shift) % len(names)]
        self._dtypes_swept *= len(names)
        return DTYPES[self.one(f"{role}.dtype", _leaning(names, self.scope.dtypes), edge)]

    def format(
        self,
        role: str,
        kind: str | None = "data",
        axes: str | None = "bfyx",
        holding: tuple[Sequence[int], DataType] | None = None,
    ) -> Format:
        """A format of this kind and these axes (None: any) that can hold a shape and type, if given."""
        key = self.scope.key
        listed = {
            "input": key.input_formats,
            "output": key.output_formats,
            "weights": key.weights_formats,
        }.get(role)
        is_required = role == "output" or (role == "input" and not key.reorders_input)
        pool = _pool(kind, axes, self.scope.formats, tuple(listed or ()), is_required)
        names = [name for name, format in pool.items() if holding is None or can_hold(format, *holding)]
        self.assume(names)
        # The first format runs through its options; later ones follow at a distance that changes each round.
        distance = 7 * (1 + self.turn // self.formats_swept) if self.formats_swept else 0
        edge = None if self.scope.formats else names[(self.turn + distance) % len(names)]
        self.formats_swept = self.formats_swept or len(names)
        return find_format(self.one(f"{role}.format", _leaning(names, self.scope.formats or listed), edge))

    def extent(self, name: str, blocks: Sequence[int] = (), most: int = 300, long: bool = False) -> int:
        """An extent on either side of each block's multiples. `most` yields to just over one block."""
        options = _extents(tuple(sorted(set(blocks) - {1})), max(most, max(blocks, default=1) + 1), long)
        step = self.turn // (self.formats_swept or 1) % 3 - 1
        edge = max(blocks) + step if max(blocks, default=1) > 1 else {"b": 2, "y": 2, "x": 3}.get(name[-1])
        return self.one(name, options, None if long else edge, Topic.SIZE)

    def shape(self, role: str, format: Format, *others: Format, budget: int = 4000) -> tuple[int, ...]:
        """A shape for `format`, of up to about `budget` elements, that also troubles `others`."""
        extents = dict(format.fixed)
        free = [axis for axis in format.axes if axis not in extents]
        blocks = {axis: blocks_of(axis, format, *others) for axis in free}
        long = self.one(f"{role}.long", ("", "", *free), "")
        for done, axis in enumerate(sorted(free, key=lambda axis: (axis != long, not blocks[axis])), 1):
            most = budget // math.prod(extents.values()) // 2 ** min(2, len(free) - done)
            extents[axis] = self.extent(f"{role}.{axis}", blocks[axis], max(most, 3), axis == long)
        return tuple(extents[axis] for axis in format.axes)

    def layout(self, role: str, dtype: DataType, format: Format, shape: Sequence[int]) -> Layout:
        """The layout with some padding: none, on y and x, or on every axis."""
        self.assume(can_hold(format, shape, dtype))
        key, is_main = self.scope.key, role in ("input", "output")
        styles = ("",) if format.image or (is_main and not key.pitches) else ("", "", "yx", "all")
        style = self.one(f"{role}.padding", styles, "all" if self.turn % 2 else None)
        lower, upper = {}, {}
        rounded = {
            a: round_up(n, format.multiples.get(a, 1)) for a, n in zip(format.axes, shape, strict=True)
        }
        for axis in reversed(format.axes):
            if style == "all" or axis in style:
                block, extent = format.multiples.get(axis, 1), shape[format.axes.index(axis)]
                room = max(rounded[axis], _PADDED_SLOTS * rounded[axis] // math.prod(rounded.values()))
                margins = _margins(block, room - extent, key.offsets or not is_main)
                lower[axis], upper[axis] = self.one(f"{role}.padding.{axis}", margins, (1, 2), Topic.PADDING)
                rounded[axis] = round_up(extent + lower[axis] + upper[axis], block)
        fill = self.number(f"{role}.fill", "0 0 0 1.5 -0") if style else 0
        return Layout(dtype, format, tuple(shape), lower, upper, fill)

    def tensor(self, role: str, dtype: DataType, shape: Sequence[int], kind: str | None = "data") -> Layout:
        """A layout of a known shape, in any format that can hold it."""
        axes = "bfyx" if len(shape) == 4 else None
        return self.layout(role, dtype, self.format(role, kind, axes, (shape, dtype)), shape)


class RandomPicker(Picker):
    def __init__(self, random: Random, scope: Scope | None = None) -> None:
        super().__init__(scope)
        self._random = random

    def _answer(self, name: str, options: Sequence[_Option], edge: _Option | None) -> _Option:
        return self._random.choice(options)


class EdgePicker(RandomPicker):
    """The fixed edge cases. Retries after a rejection keep only the first format, then nothing."""

    def __init__(self, scope: Scope, turn: int, attempt: int = 0) -> None:
        super().__init__(Random(turn * 1000 + attempt), scope)
        self.turn, self._attempt = turn, attempt

    def _answer(self, name: str, options: Sequence[_Option], edge: _Option | None) -> _Option:
        is_kept = self._attempt == 0 or (self._attempt < 6 and name == "input.format")
        return edge if edge is not None and is_kept and edge in options else self._random.choice(options)


class RecipePicker(Picker):
    """Repeats recorded choices. One that no longer applies gives way to the next smaller, or the simplest."""

    def __init__(self, recipe: Mapping[str, Any], scope: Scope | None = None) -> None:
        super().__init__(scope)
        self._given = recipe

    def extent(self, name: str, blocks: Sequence[int] = (), most: int = 300, long: bool = False) -> int:
        """An extent is kept even if a simpler format would not have offered it, so that both can shrink."""
        given = self._given.get(name, 1)
        smaller = {*_extents(tuple(blocks), given, long), *_SHORT, *_LONG, 33}
        options = [*sorted(extent for extent in smaller if extent < given), given]
        return self.one(name, options, topic=Topic.SIZE)

    def _size(self, name: str, low: int, high: int, block: int) -> int:
        return int(self._given.get(name, max(low, 0)))

    def _answer(self, name: str, options: Sequence[Any], edge: Any) -> Any:
        value = self._given.get(name)
        if value in list(options):
            return value
        return max(
            (option for option in options if type(value) is int and option < value), default=options[0]
        )


def blocks_of(axis: str, *formats: Format) -> list[int]:
    """The sizes of the blocks that these formats cut an axis into."""
    sizes = [
        multiple for format in formats for line, multiple in format.multiples.items() if line[-1] == axis
    ]
    sizes += [digit.divisor for format in formats for digit in format.digits if digit.axes == axis]
    return [size for size in sizes if size > 1]


def _leaning(names: list[str], favourites: Sequence[str] | None) -> list[str]:
    """`names`, with enough repeats of the favourites among them that most choices fall on one."""
    liked = [name for name in names if name in (favourites or ())]
    return liked + names + liked * (2 * len(names) // len(liked)) if 0 < len(liked) < len(names) else names


@functools.cache
def _pool(
    kind: str | None, axes: str | None, asked: tuple[str, ...], listed: tuple[str, ...], only_listed: bool
) -> dict[str, Format]:
    # Planar first, as the simplest. A format that the user asks for serves whatever its kind.
    built_in = [
        name for name in dict.fromkeys(("bfyx", "oiyx", *FORMATS)) if kind in (None, FORMATS[name].kind)
    ]
    formats = map(find_format, listed if listed and only_listed else (*built_in, *listed, *asked))
    return {format.name: format for format in formats if axes in (None, format.axes)}


@functools.cache
def _extents(blocks: tuple[int, ...], most: int, long: bool) -> tuple[int, ...]:
    near = {count * block + step for block in blocks for count in (1, 2) for step in (-1, 0, 1)}
    near |= {3 * block + 1 for block in blocks}
    return tuple(
        sorted(n for n in {*near, *(_LONG if long else _SHORT[: 3 if blocks else None])} if n <= most)
    )


@functools.cache
def _margins(block: int, room: int, may_have_lower: bool) -> tuple[tuple[int, int], ...]:
    margins = (*_MARGINS, (block, 0), (block - 1, 2), (0, block)) if block > 1 else _MARGINS
    return tuple(pair for pair in margins if sum(pair) <= room and (may_have_lower or not pair[0]))
