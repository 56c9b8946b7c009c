"""Check a user's index formula against a layout, then against other shapes and paddings."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from clref.layouts.cldnn.macro_names import find_variable
from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError, quote
from clref.layouts.formulas.c_integers import UndefinedError
from clref.layouts.formulas.formula import Formula
from clref.layouts.integers import whole
from clref.layouts.layout import Layout, as_layout
from clref.layouts.notation import write_coordinate
from clref.layouts.views.explanation import describe, index_type

MAX_EXHAUSTIVE = 2**21
"""A larger tensor is checked at a sample of its elements."""
_MAX_TRIED_COUNT = 2**14
_RANDOM_CASES = 60
_SHRINK_RANGE = 40
_SHRINK_STEPS = 600


class Counterexample(NamedTuple):
    """What a formula gets wrong in one layout."""

    layout: Layout
    problems: tuple[str, ...]
    coordinate: dict[str, int] | None = None
    expected: int | None = None
    actual: int | None = None
    wrong: int = 0
    collisions: int = 0
    """Elements whose offset an earlier element already has."""
    overruns: int = 0

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"layout": str(self.layout)}

    def __str__(self) -> str:
        return "\n  ".join([str(self.layout), *self.problems])


@dataclass
class FormulaReport:
    layout: Layout
    checked: int
    """How many elements of `layout` were checked."""
    given: Counterexample | None
    smallest: Counterexample | None = None
    """The smallest counterexample found by varying what the formula reads."""
    limits: dict[str, Counterexample] = field(default_factory=dict)
    """Counterexamples from varying what the formula does not read, and so makes no claim about."""
    layouts_tried: int = 0

    @property
    def passed(self) -> bool:
        return self.given is None and self.smallest is None

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {
            **{"verdict": "pass" if self.passed else "fail", "layout": str(self.layout)},
            **{"elements_checked": self.checked, "other_layouts_tried": self.layouts_tried},
            "given": self.given and self.given.to_dict(),
            "counterexample": self.smallest and self.smallest.to_dict(),
            "limits": {what: finding.to_dict() for what, finding in self.limits.items()},
        }

    def __str__(self) -> str:
        count = self.layout.count
        scope = f"all {count}" if self.checked == count else f"a sample of {self.checked} of the {count}"
        lines = [f"wrong for {self.given}" if self.given else f"right for {scope} elements of {self.layout}"]
        if self.smallest:
            opening = "" if self.given else "but wrong elsewhere; "
            lines.append(f"{opening}smallest counterexample: {self.smallest}")
        elif self.passed and self.layouts_tried:
            lines.append(f"right for {self.layouts_tried} other shapes or paddings")
        for what, finding in self.limits.items():
            lines.append(f"limit: it does not read the {what}, so it is wrong for {finding}")
        return "\n".join(lines)


def check_formula(
    layout: Layout | str, formula: str, *, assume: str | None = None, type: str | None = None
) -> FormulaReport:
    """Compare a C expression over b, f, y, x and B, F, Y, X with the true offsets.

    Other layouts are tried only where `assume` holds. `type` is the C type of every variable; by default
    it is int, or long if the offsets need it.

    >>> check_formula("f32:nChw16c:2x32x3x5", "b*F*Y*X + (f/16*Y*X + y*X + x)*16 + f%16").smallest.layout
    Layout.parse('f32:b_fs_yx_fsv16:2x1x1x1')
    """
    layout = as_layout(layout)
    whole(layout.size_elements, f"the size of {layout}")
    checker = _Checker(layout, formula, assume, type or index_type(layout))
    checked = np.broadcast(*_coordinates(layout, MAX_EXHAUSTIVE)).size
    report = FormulaReport(layout, checked, checker.examine(layout, MAX_EXHAUSTIVE))
    shaped, padded = checker.read_axes()
    report.smallest, report.layouts_tried = checker.search(shaped, padded, report.given)
    if report.passed:
        unread = "".join(axis for axis in layout.axes if axis not in padded)
        if not shaped and (found := checker.search(layout.axes, "")[0]):
            report.limits["shape"] = found
        if unread and (found := checker.search(shaped, unread)[0]):
            report.limits[f"padding of {', '.join(unread)}"] = found
    return report


class _Checker:
    def __init__(self, layout: Layout, formula: str, assume: str | None, type: str) -> None:
        self.layout, self.type = layout, type
        self.formula, self.assume = Formula.parse(formula), Formula.parse("1" if assume is None else assume)
        self.names = {
            name: find_variable(name, layout) for name in sorted(self.formula.names | self.assume.names)
        }
        if any(self.names[name].role == "coordinate" for name in self.assume.names):
            raise InputError(f"the assumption {quote(assume)} reads a coordinate; use extents such as F")
        if not self.admits(layout):
            raise InputError(f"{layout} breaks the assumption {quote(assume)}; change one of them")

    def read_axes(self) -> tuple[str, str]:
        """The axes whose extent may vary (all, once it reads any), and those whose padding it reads."""
        names = [self.names[name] for name in self.formula.names if self.names[name].role != "coordinate"]
        roles, axes = {name.role for name in names}, self.layout.axes
        padded = {name.axis for name in names if name.role in ("before", "after", "padded")}
        reads_all = bool(roles & {"pitch", "offset"})
        shaped = axes if roles - {"before", "after"} else ""
        return shaped, "".join(a for a in axes if reads_all or a in padded)

    def values(self, layout: Layout) -> dict[str, int]:
        return {text: name.value(layout) for text, name in self.names.items() if name.role != "coordinate"}

    def admits(self, layout: Layout) -> bool:
        try:
            return bool(self.assume.evaluate(self.values(layout)))
        except UndefinedError:
            return False

    def examine(self, layout: Layout, most: int = _MAX_TRIED_COUNT) -> Counterexample | None:
        coordinates = _coordinates(layout, most)
        values: dict[str, Any] = self.values(layout)
        for text, (role, axis) in self.names.items():
            if role == "coordinate":
                values[text] = coordinates[layout.axes.index(axis)] if axis in layout.axes else 0
        try:
            result = self.formula.evaluate(values, self.type)
        except UndefinedError as error:
            return Counterexample(layout, (f"{error}, which C leaves undefined",))
        expected = layout.offset_unchecked(coordinates)
        actual = np.broadcast_to(np.asarray(result), expected.shape)
        return None if np.array_equal(actual, expected) else _finding(layout, coordinates, expected, actual)

    def search(
        self, shaped: str, padded: str, known: Counterexample | None = None
    ) -> tuple[Counterexample | None, int]:
        """The smallest failure found by varying these extents and paddings, and the number of layouts."""
        if not (shaped or padded):
            return None, 0
        candidates = set(filter(None, self._candidates(shaped, padded))) - {self.layout}
        admitted = sorted(filter(self.admits, candidates), key=_smallness)
        found = filter(None, (next(filter(None, map(self.examine, admitted)), None), known))
        shrunk = [self._shrink(finding, shaped, padded) for finding in found]
        return min(shrunk, key=lambda finding: _smallness(finding.layout), default=None), len(admitted)

    def _shrink(self, finding: Counterexample, shaped: str, padded: str) -> Counterexample:
        steps = iter(range(_SHRINK_STEPS))
        while True:
            layout = finding.layout
            smaller = (
                _vary(layout, {(part, axis): value})
                for part, axes, least in (("shape", shaped, 1), ("lower", padded, 0), ("upper", padded, 0))
                for axis in axes
                for value in _below(getattr(layout, part)[layout.axes.index(axis)], least)
            )
            admitted = (each for each, _ in zip(smaller, steps, strict=False) if each and self.admits(each))
            better = next(filter(None, map(self.examine, admitted)), None)
            if better is None:
                return finding
            finding = better

    def _candidates(self, shaped: str, padded: str) -> Iterator[Layout | None]:
        """From the smallest shape: each number changed alone, then two or three at once, then at random."""
        layout, generator = self.layout, random.Random(0)
        choices = {("shape", axis): _telling_extents(layout, axis) for axis in shaped}
        choices |= {(side, axis): [0, 1, 2, 3] for axis in padded for side in ("lower", "upper")}
        smallest = {key: values[0] for key, values in choices.items()}
        trials = [{key: value} for key, values in choices.items() for value in values]
        for size in (2, 3) if len(choices) <= 6 else (2,):
            trials += [{k: choices[k][1] for k in keys} for keys in itertools.combinations(choices, size)]
        for _ in range(_RANDOM_CASES * (10 if self.assume.names else 1)):
            trials.append({k: generator.choice(v[: generator.choice([3, None])]) for k, v in choices.items()})
        # An assumption may rule out every small shape, so the given one is a second starting point.
        changes = [smallest | trial for trial in trials] + (trials[:100] if self.assume.names else [])
        for varied in (_vary(layout, change) for change in changes):
            yield varied if varied and (varied.count <= _MAX_TRIED_COUNT or not shaped) else None


def _telling_extents(layout: Layout, axis: str) -> list[int]:
    blocks = {digit.divisor for digit in layout.format.digits if axis in digit.axes}
    blocks |= {multiple for line, multiple in layout.format.multiples.items() if axis in line}
    near = {extent for block in blocks for extent in (block - 1, block, block + 1, 2 * block, 2 * block + 1)}
    return sorted((near | {1, 2, 3, 5, 8, 17, layout.extent(axis)}) - {0})


def _below(value: int, least: int) -> list[int]:
    if value <= _SHRINK_RANGE:
        return list(range(least, value))
    return sorted({least, value - 1, *(value >> shift for shift in range(1, value.bit_length()))})


def _smallness(layout: Layout) -> tuple[Any, ...]:
    return layout.count, sum(layout.lower) + sum(layout.upper), layout


def _vary(layout: Layout, changes: dict[tuple[str, str], int]) -> Layout | None:
    """None where the format forbids the result, as images forbid padding."""
    parts = {part: list(getattr(layout, part)) for part in ("shape", "lower", "upper")}
    for (part, axis), value in changes.items():
        if part != "shape" or axis not in dict(layout.format.fixed):
            parts[part][layout.axes.index(axis)] = value
    try:
        varied = layout.replace(**parts)
    except InputError:
        return None
    return varied if varied.size_elements < 2**63 else None


def _coordinates(layout: Layout, most: int) -> list[Array]:
    """Up to `most` elements, all; else the first ones along each axis, the last one, and a seeded sample."""
    if layout.count <= most:
        return list(np.indices(layout.shape, np.int64, sparse=True))
    shape, generator = np.array(layout.shape), np.random.default_rng(0)
    runs = np.minimum(
        np.arange(min(256, most // 256))[:, None, None] * np.eye(len(shape), dtype=np.int64), shape - 1
    )
    rows = [
        runs.reshape(-1, len(shape)),
        generator.integers(0, shape, (most // 32, len(shape))),
        shape[None] - 1,
    ]
    points = np.concatenate(rows)
    points = points[np.unique(layout.offset_unchecked(list(points.T)), return_index=True)[1]]
    return list(points.T)


def _finding(layout: Layout, coordinates: list[Array], expected: Array, actual: Array) -> Counterexample:
    shape, expected, actual = expected.shape, expected.ravel(), actual.ravel()

    def coordinate(place: int) -> dict[str, int]:
        values = (int(np.broadcast_to(each, shape).flat[place]) for each in coordinates)
        return dict(zip(layout.axes, values, strict=True))

    def name(place: int) -> str:
        return write_coordinate(coordinate(place))

    wrong = np.flatnonzero(actual != expected)
    first, given, true = wrong[0], int(actual[wrong[0]]), int(expected[wrong[0]])
    sampled = " sampled" if actual.size < layout.count else ""
    problems = [
        f"{name(first)} lies at {true}, but the formula gives {given}, "
        f"which is {describe(layout.locate(given))}",
        f"wrong offsets: {wrong.size} of {actual.size}{sampled}",
    ]
    order = np.argsort(actual, kind="stable")
    repeats = np.flatnonzero(actual[order[1:]] == actual[order[:-1]])
    if repeats.size:
        at = repeats[0]
        pair = f"{name(order[at])} and {name(order[at + 1])}"
        problems.append(f"collisions: {repeats.size}; {pair} both get {actual[order[at]]}")
    outside = np.flatnonzero((actual < 0) | (actual >= layout.size_elements))
    if outside.size:
        at = outside[0]
        problems.append(
            f"overruns: {outside.size}; {name(at)} gets {actual[at]} in a buffer of {layout.size_elements}"
        )
    return Counterexample(
        layout, tuple(problems), coordinate(first), true, given, wrong.size, repeats.size, outside.size
    )
