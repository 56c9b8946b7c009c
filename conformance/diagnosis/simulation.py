"""Replay a mistake in the reference, and see whether that gives the buffer which the kernel gave."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from clref.conformance.specs.altered_arithmetic import Bend
from clref.conformance.specs.config import Case
from clref.conformance.specs.expectation import Rules, Truth
from clref.conformance.specs.runs import Run
from clref.conformance.verify import buffers
from clref.layouts.dtypes import BIN, Array
from clref.layouts.layout import Layout
from clref.reference.conversion import convert
from clref.reference.packing import to_slots

_NOWHERE = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Writes:
    """What a mistaken kernel writes, by offset in the output. Any writer of a slot may win."""

    offsets: Array
    values: Array
    stray: Array = field(default_factory=_NOWHERE.copy)
    """Slots that it also writes, with values that the reference cannot know."""
    unsure: Array = field(default_factory=_NOWHERE.copy)
    """Slots about which the replay says nothing."""
    signed_zeros: bool = True


class Contradiction(Exception):
    """A replay has found that the mistake cannot be the kernel's."""


class Mistake(NamedTuple):
    text: str
    replay: Callable[["Scene"], Writes]
    """Any exception but `Contradiction` means that it can say nothing about a scene."""


class Scene:
    """One run that finished, with the means to replay it."""

    def __init__(self, truth: Truth, case: Case, run: Run) -> None:
        assert run.sample.expected is not None
        self.truth, self.case, self.run, self.rules = truth, case, run, Rules.of(truth.spec)
        self.layouts, self.output = case.layouts, case.layouts["output"]
        self.inputs, self.expected = run.sample.inputs, run.sample.expected
        self.places = buffers.geometry(self.output, run.guard_bytes)
        self.offsets = self.places.data - self.places.origin

    def read(self, role: str, offsets: Array, layout: Layout | None = None) -> Array:
        """Elements of an allocation as it was before the run; `layout` may give them another type."""
        layout = layout or self.layouts[role]
        places = offsets + self.run.guard_bytes * 8 // layout.dtype.size_bits
        if places.min() < 0:
            raise IndexError("what lies before the guard is unknown")
        return buffers.to_values(to_slots(self.run.before[role], layout)[places], layout)

    def unconverted(self, changed: Mapping[str, Array], bend: Bend | None = None) -> Array:
        return self.truth.unconverted(self.case, {**self.inputs, **changed}, bend)

    def compute(self, changed: Mapping[str, Array], bend: Bend | None = None) -> Array:
        if not changed and not bend:
            return self.expected
        return self.stored(self.unconverted(changed, bend), bend)

    def stored(self, result: Array, bend: Bend | None = None) -> Array:
        if bend and bend.cast and self.output.dtype is not BIN:
            result = bend.cast(result, self.output.dtype.numpy)
        return convert(result, self.output.dtype).reshape(self.output.shape)

    def in_place(self, values: Array, **more: Any) -> Writes:
        return Writes(self.offsets, values, **more)

    @functools.cached_property
    def _slots(self) -> tuple[Array, Array]:
        return to_slots(self.run.before["output"], self.output), to_slots(
            self.run.actual["output"], self.output
        )

    @functools.cached_property
    def _excused(self) -> Array:
        """Slots that may look untouched, or are, whatever the mistake."""
        (before, actual), lanes = self._slots, self.places.regions[buffers.LANES]
        excused: Array = before == actual
        excused[lanes] |= (self.rules.lanes == "free") | ((self.rules.lanes == "zero") & (actual[lanes] == 0))
        return excused

    @functools.cached_property
    def wrong(self) -> Array:
        """The slots that a mistake has to account for."""
        return ~self._matches(self.in_place(self.expected))[0]

    def accounted_for(self, writes: Writes) -> int | None:
        """How many wrong slots the writes account for; None if they give another buffer."""
        matches, is_known = self._matches(writes)
        if not matches.all():
            return None
        # A stray write must show wherever it can, though a narrow value may equal the pre-fill by chance.
        (before, actual), stray = self._slots, np.zeros(len(matches), bool)
        stray[self._inside(writes.stray)] = True
        stray[self.places.data] = False
        if self.rules.lanes == "free":
            stray[self.places.regions[buffers.LANES]] = False
        unchanged, count = np.count_nonzero(stray & (before == actual)), np.count_nonzero(stray)
        chance = 2.0**-self.output.dtype.size_bits
        if unchanged > count * chance + 5 * (count * chance) ** 0.5 + (count > 8 or chance > 0.001):
            return None
        # The sign of a zero that the replay leaves open is nothing that it explains.
        exactly = (
            matches
            if writes.signed_zeros
            else self._matches(dataclasses.replace(writes, signed_zeros=True))[0]
        )
        # Among many writers of one slot, some value would fit by chance.
        is_clear = np.bincount(self._inside(writes.offsets), minlength=len(matches)) <= 2
        return int(np.count_nonzero(self.wrong & is_known & exactly & is_clear))

    def _inside(self, offsets: Array) -> Array:
        places = offsets.ravel() + self.places.origin
        return places[(places >= 0) & (places < len(self._slots[0]))]

    def _matches(self, writes: Writes) -> tuple[Array, Array]:
        actual, matches = self._slots[1], self._excused.copy()
        places = np.broadcast_to(writes.offsets, writes.values.shape).ravel() + self.places.origin
        inside = (places >= 0) & (places < len(actual))
        places, values = places[inside], writes.values.ravel()[inside]
        rules = dataclasses.replace(self.rules, signed_zeros=self.rules.signed_zeros and writes.signed_zeros)
        matches[places] = False
        matches[places[rules.accepts(values, buffers.to_values(actual[places], self.output))]] = True
        is_known = np.ones(len(actual), bool)
        is_known[self._inside(writes.unsure)] = False
        matches[self._inside(writes.stray)] = True
        return matches | ~is_known, is_known


def grid(shape: Sequence[int]) -> list[Array]:
    return list(np.indices(shape, np.int64, sparse=True))


def listing(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
