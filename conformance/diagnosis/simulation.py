"""Simulate a mistake in the reference, and see whether that gives the buffer which the kernel gave."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from clref.conformance.core.allocation import Zone, to_values
from clref.conformance.core.tolerance import Lanes, errors_between
from clref.conformance.diagnosis.altered_arithmetic import Alteration, intercepted
from clref.conformance.specs.config import Config, make_config
from clref.conformance.specs.domains import is_within
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.outcome import Run
from clref.layouts.dtypes import Array, to_native
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.reference.conversion import convert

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
    roles: Sequence[str] = ()
    """The tensors that it blames, for a mistake that may be made in any of them."""


class Scene:
    """One run that finished, with the means to replay it. One output is looked at, and is called "output"."""

    def __init__(self, truth: Truth, config: Config, run: Run, name: str = "output") -> None:
        case = run.report.case
        self.truth, self.config, self.run, tolerance = truth, config, run, case.tolerances[name]
        self._roles = {**{role: role for role in truth.spec.inputs}, "output": name}
        self.layouts = {ours: config.layouts[theirs] for ours, theirs in self._roles.items()}
        self.output, self.inputs, self.expected = config.layouts[name], case.inputs, case.expected[name]
        self.before, self.after = case.before[name], run.report.execution.after[name]
        self.offsets = self.output.offsets()
        # A replay gives one answer, in any order, so all that an element is allowed becomes one number.
        self.tolerance = dataclasses.replace(tolerance, allowance=None, second=None, measured=None)
        room = dataclasses.replace(tolerance, rtol=0, atol=0).room(self.expected)
        self._room = room + errors_between(self.expected, tolerance.nearest(self.expected, self.after.data))
        self.global_size = config.launch.global_size if config.launch else ()

    def size_name(self, line: str, role: str = "output") -> str:
        """One or more neighbouring axes of a tensor, as the spec's shape spells them."""
        layout, shape = self.layouts[role], self.truth.spec.tensors[self._roles[role]].shape
        formulas = dict(zip(layout.axes, map(str, shape or layout.axes.upper()), strict=False))
        if self.config.problem and role == "output" and not shape:
            formulas = self._sizes_behind_output
        texts = [formulas[axis] for axis in line if formulas.get(axis, "1") != "1"] or [line.upper()]
        return " * ".join(text if text.isalnum() else f"({text})" for text in texts)

    @functools.cached_property
    def _sizes_behind_output(self) -> dict[str, str]:
        """An op may move a size to another axis. The axis is the one that follows when the size grows."""
        config, names = self.config, {axis: f"the output's {axis}" for axis in self.output.axes}
        for name, size in config.sizes.items():
            grown = {name: 2 * size}
            with contextlib.suppress(InputError):
                spec = dataclasses.replace(self.truth.spec, assume=None)
                output = make_config(spec, {**config.sizes, **grown}, {**config.choices, **grown}).layouts[
                    "output"
                ]
                follows = [
                    a for a in output.axes if (self.output.extent(a), output.extent(a)) == (size, 2 * size)
                ]
                names |= dict.fromkeys(follows, name)
        return names

    def read_at_bytes(self, role: str, offsets_bytes: Array) -> Array:
        """Like `read`, at addresses that need not be aligned."""
        allocation = self.run.report.case.before[self._roles[role]]
        dtype = allocation.layout.dtype
        places = offsets_bytes[..., None] + allocation.guard_bytes + np.arange(dtype.size_bytes)
        return np.ascontiguousarray(allocation.raw[places]).view(dtype.numpy)[..., 0]

    def read(self, role: str, offsets: Array, layout: Layout | None = None) -> Array:
        """Elements of an allocation as it was before the run; `layout` may give them another type."""
        allocation = dataclasses.replace(
            self.run.report.case.before[self._roles[role]], layout=layout or self.layouts[role]
        )
        places = offsets + allocation.origin
        if places.min() < 0:
            raise IndexError("what lies before the guard is unknown")
        return to_values(allocation.slots[places], allocation.layout)

    def unconverted(self, changed: Mapping[str, Array], alteration: Alteration | None = None) -> Array:
        if self.truth.is_kernel:
            raise InputError("a kernel is too slow to replay mistakes in")
        inputs = {**self.inputs, **changed}
        # Garbage as an index or a count may make the truth take all memory.
        integers = {role: each for role, each in inputs.items() if not self.layouts[role].dtype.is_float}
        if not is_within(self.config, integers):
            raise InputError("an integer input leaves its range")
        if alteration:
            wrap = functools.partial(intercepted, alteration=alteration)
            if not self.config.problem:
                inputs = {role: to_native(each) for role, each in inputs.items()}
            answer = self.truth.unchecked(self.config, inputs, wrap, alteration.arithmetic)
        else:
            answer = self.truth.unchecked(self.config, inputs)
        return self.truth.by_output(answer)[self._roles["output"]]

    def compute(self, changed: Mapping[str, Array], alteration: Alteration | None = None) -> Array:
        if not changed and not alteration:
            return self.expected
        return self.stored(self.unconverted(changed, alteration), alteration)

    def stored(self, result: Array, alteration: Alteration | None = None) -> Array:
        if alteration and alteration.cast and not self.output.dtype.is_sign:
            result = alteration.cast(result, self.output.dtype.numpy)
        return convert(result, self.output.dtype).reshape(self.output.shape)

    def in_place(self, values: Array, **more: Any) -> Writes:
        return Writes(self.offsets, values, **more)

    @functools.cached_property
    def _slots(self) -> tuple[Array, Array]:
        return self.before.slots, self.after.slots

    @functools.cached_property
    def _excused(self) -> Array:
        """Slots that may look untouched, or are, whatever the mistake."""
        (before, actual), lanes = self._slots, self.before.places.zones[Zone.LANES]
        excused: Array = before == actual
        excused[lanes] |= (self.tolerance.lanes is Lanes.FREE) | (
            (self.tolerance.lanes is Lanes.ZERO) & (actual[lanes] == 0)
        )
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
        stray[self.offsets + self.before.origin] = False
        if self.tolerance.lanes is Lanes.FREE:
            stray[self.before.places.zones[Zone.LANES]] = False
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
        places = offsets.ravel() + self.before.origin
        return places[(places >= 0) & (places < len(self._slots[0]))]

    def _matches(self, writes: Writes) -> tuple[Array, Array]:
        actual, matches = self._slots[1], self._excused.copy()
        places = np.broadcast_to(writes.offsets, writes.values.shape).ravel() + self.before.origin
        inside = (places >= 0) & (places < len(actual))
        places, values = places[inside], writes.values.ravel()[inside]
        allowance = np.zeros(len(actual))
        allowance[self.offsets + self.before.origin] = self._room
        tolerance = dataclasses.replace(
            self.tolerance,
            signed_zeros=self.tolerance.signed_zeros and writes.signed_zeros,
            allowance=allowance[places] if allowance.any() else None,
        )
        matches[places] = False
        matches[places[tolerance.accepts(values, to_values(actual[places], self.output))]] = True
        is_known = np.ones(len(actual), bool)
        is_known[self._inside(writes.unsure)] = False
        matches[self._inside(writes.stray)] = True
        return matches | ~is_known, is_known


def grid(shape: Sequence[int]) -> list[Array]:
    return list(np.indices(shape, np.int64, sparse=True))
