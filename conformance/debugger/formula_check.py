"""Check a user's index formula against a layout, then against other shapes and paddings."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from clref.conformance.debugger.variations import MAX_TRIED_COUNT, Variations
from clref.conformance.generation.picker import Attempt, Recipe
from clref.conformance.generation.shrink import shrink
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
_SHRINK_TRIES = 600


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

    def examine(self, layout: Layout, most: int = MAX_TRIED_COUNT) -> Counterexample | None:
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
        variations = Variations(self.layout, shaped, padded)
        candidates = variations.sweep(is_restricted=bool(self.assume.names))
        admitted = sorted(filter(self.admits, candidates), key=_smallness)
        first = next(filter(None, map(self.examine, admitted)), None)
        shrunk = [self._shrink(each, variations) for each in (first, known) if each]
        return min(shrunk, key=lambda each: _smallness(each.layout), default=None), len(admitted)

    def _shrink(self, failure: Counterexample, variations: Variations) -> Counterexample:
        def still_fails(recipes: list[Recipe]) -> Attempt | None:
            nonlocal failure
            layout = variations.build(recipes[0])
            if not (layout and self.admits(layout) and (smaller := self.examine(layout))):
                return None
            failure = smaller
            return variations.attempt(recipes[0])

        shrink(variations.attempt(variations.recipe(failure.layout)), still_fails, _SHRINK_TRIES)
        return failure


def _smallness(layout: Layout) -> tuple[Any, ...]:
    return layout.count, sum(layout.lower) + sum(layout.upper), layout


def _coordinates(layout: Layout, most: int) -> list[Array]:
    """All of up to `most` elements. Of more, the first ones along each axis, a seeded sample and the last."""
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
