"""Compare two dumps by coordinate and region."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from clref.conformance.core.tolerance import distance
from clref.conformance.dumps.chunks import CHUNK
from clref.conformance.dumps.reading import Dump, RawBuffer, WarningNote
from clref.conformance.dumps.text import printed
from clref.layouts.dtypes import I64, U64, Array, data_type, is_floating, is_native, native_dtype, to_native
from clref.layouts.errors import InputError
from clref.layouts.format import MAX_RANK
from clref.layouts.layout import Region
from clref.layouts.notation import write_coordinate, write_shape, write_spans
from clref.layouts.spellings.blocks import positional_axes
from clref.layouts.tables import columns
from clref.layouts.views.explanation import REGION_NAMES
from clref.reference.packing import to_slots

_EXAMPLES = 8
_SPANS = 6


class DifferingElement(NamedTuple):
    coordinate: dict[str, int]
    first: str
    second: str
    ulp: int | None
    """None if only one of the two is NaN or infinite."""


@dataclass
class Difference:
    """How two tensors differ. Padding and spare lanes are compared where both files hold the same ones."""

    compared: int = 0
    differing: dict[Region, int] = field(default_factory=dict)
    max_ulp: int = 0
    max_error: float = 0.0
    one_nan: int = 0
    ulp_type: str = ""
    where: dict[str, str] = field(default_factory=dict)
    """For each axis on which only some coordinates have a mismatch, those coordinates."""
    examples: list[DifferingElement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why no element could be paired."""
    strict: bool = False

    @property
    def passed(self) -> bool:
        counts = self.differing.values() if self.strict else [self.differing.get(Region.DATA)]
        return self.problem is None and not any(counts)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def summary(self) -> str:
        if self.problem:
            return self.problem
        count = self.differing[Region.DATA]
        parts = [
            f"{count} of {self.compared} elements differ" if count else f"all {self.compared} elements agree"
        ]
        if self.where:
            parts.append("only at " + " and ".join(f"{axis}={spans}" for axis, spans in self.where.items()))
        if self.max_ulp:
            parts.append(f"by up to {self.max_ulp} ULP of {self.ulp_type} ({self.max_error:.6g})")
        if self.one_nan:
            parts.append(f"{self.one_nan} NaN or infinite on one side only")
        others = (
            f"{n} {REGION_NAMES[r]} slots differ"
            for r, n in self.differing.items()
            if n and r is not Region.DATA
        )
        return "; ".join([", ".join(parts), *others])

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": "pass" if self.passed else "fail",
            "summary": self.summary,
            **{key: value for key, value in vars(self).items() if key not in ("problem", "strict")},
            "examples": [example._asdict() for example in self.examples],
        }

    def lines(self) -> list[str]:
        """The summary and the examples, without the notes."""
        rows = [(write_coordinate(at), a, b, "-" if ulp is None else ulp) for at, a, b, ulp in self.examples]
        table = columns([("coordinate", "A", "B", "ULP"), *rows]) if rows else []
        return [self.summary, *table]

    def __str__(self) -> str:
        return "\n".join([*self.lines(), *(f"note: {note}" for note in self.notes)])


def compare_dumps(first: Dump, second: Dump, ulp: int = 0, strict: bool = False) -> Difference:
    """Compare two results of `read_dump` element by element, as `clref diff` does.

    Two elements agree if they are at most `ulp` steps apart, or are both NaN. If either dump is text, they
    also agree if they print the same to six decimals. With `strict`, a difference in padding or spare lanes
    counts too.
    """
    if not ulp >= 0:
        raise InputError(f"ulp is {ulp}; it must be 0 or more")
    result = Difference(strict=strict)
    for name, dump in (("A", first), ("B", second)):
        if not isinstance(dump, Dump):
            raise InputError(f"a {type(dump).__name__} is not a dump; give what read_dump returns")
        result.notes += [f"{name}: {note}" for note in dump.notes if isinstance(note, WarningNote)]
    a, b = _paired(first, second, result)
    if result.problem:
        return result
    measure = _Measure(a.dtype, b.dtype, first.is_text or second.is_text)
    result.notes += measure.notes
    result.compared, result.ulp_type = a.size, measure.dtype.name
    wrong = np.zeros(a.shape, bool)
    for start in range(0, a.size, CHUNK):
        ours, theirs, flags = (array.reshape(-1)[start : start + CHUNK] for array in (a, b, wrong))
        steps, one_nan = measure.distances(ours, theirs)
        flags[:] = (steps > ulp) | one_nan
        result.one_nan += int(one_nan.sum())
        result.max_ulp = max(result.max_ulp, int(steps.max()))
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.abs(ours[steps > 0].astype(np.float64) - theirs[steps > 0].astype(np.float64))
        result.max_error = max(result.max_error, float(errors[np.isfinite(errors)].max(initial=0)))
    result.differing[Region.DATA] = int(np.count_nonzero(wrong))
    if result.differing[Region.DATA]:
        named = (dump.axes for dump in (first, second) if dump.array.shape[1:] == a.shape[1:] and dump.axes)
        axes = next(named, None) or (
            positional_axes(a.ndim) if a.ndim <= MAX_RANK else map(str, range(a.ndim))
        )
        _locate(result, wrong, list(axes), a, b, measure)
    if first.buffer and second.buffer:
        result.differing |= _compare_margins(first.buffer, second.buffer, measure)
    if strict and len(result.differing) == 1:
        result.notes.append("the files share no padding or spare lanes, so only data was compared")
    return result


def _paired(first: Dump, second: Dump, result: Difference) -> tuple[Array, Array]:
    a, b = np.atleast_1d(first.array, second.array)
    if len(a) != len(b) and (first if len(a) < len(b) else second).is_batch_limited:
        batches = min(len(a), len(b))
        result.notes.append(
            f"a batch limit was in force, so only {batches} of {max(len(a), len(b))} batches count"
        )
        a, b = a[:batches], b[:batches]
    if (a.ndim == b.ndim and a.shape != b.shape) or a.squeeze().shape != b.squeeze().shape:
        result.problem = f"the shapes differ: {write_shape(a.shape)} and {write_shape(b.shape)}"
        return a, b
    if not all(map(int.__eq__, a.shape, b.shape)):
        result.notes.append(
            f"{write_shape(a.shape)} and {write_shape(b.shape)} were paired by leaving out extents of 1"
        )
    shape = a.shape if first.axes or not second.axes else b.shape
    return a.reshape(shape), b.reshape(shape)


def _precision(dtype: np.dtype[Any]) -> int:
    return int(np.finfo(dtype).nmant) + 1 if is_native(dtype) else data_type(dtype).precision


class _Measure:
    """Distances in the narrower of two float types, or in whole numbers."""

    def __init__(self, first: np.dtype[Any], second: np.dtype[Any], has_text: bool) -> None:
        floats = sorted(filter(is_floating, (first, second)), key=_precision)
        self.has_text, self.notes = has_text, []
        if len(floats) == 2:
            self.dtype = floats[0] if floats[0].itemsize <= 8 else np.dtype(np.float64)
        elif floats:
            self.dtype = np.result_type(native_dtype(first), native_dtype(second), np.float32)
        else:
            self.dtype = np.dtype(np.uint64 if first == second == np.uint64 else np.int64)
        if len(floats) == 2 and first != second:
            self.notes.append(f"the {floats[1]} values were rounded to {self.dtype} first")
        if has_text:
            self.notes.append(
                "text passes through f32 and has six decimals, so agreement is not bit equality; "
                "that needs binary dumps"
            )

    def distances(self, first: Array, second: Array) -> tuple[Array, Array]:
        """The steps between two runs of values, and where a NaN or an infinity is on one side only."""
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = [each.astype(self.dtype, copy=False) for each in (first, second)]
            steps = distance(*rounded)
            # A type without infinity turns a number that is too large for it into NaN.
            is_lost = np.isnan(rounded[0]) != np.isnan(rounded[1])
        first, second = to_native(first), to_native(second)
        first_nan, second_nan = np.isnan(first), np.isnan(second)
        steps[first_nan | second_nan] = 0
        if self.has_text:
            apart = np.flatnonzero(steps)
            steps[apart[printed(first[apart]) == printed(second[apart])]] = 0
        if self.dtype.kind == "i":
            # A u64 can wrap onto a negative i64, so those few are measured in Python's integers.
            wrapped = (first > I64.max) | (second > I64.max)
            exact = np.abs(first[wrapped].astype(object) - second[wrapped].astype(object))
            steps[wrapped] = np.minimum(exact, U64.max, dtype=object)
        # Rounding can turn a number into an infinity, so the values are taken as they were.
        apart_in_kind = is_lost | (first_nan != second_nan) | (np.isinf(first) != np.isinf(second))
        steps[apart_in_kind] = 0
        return steps, apart_in_kind


def _locate(result: Difference, wrong: Array, axes: list[str], a: Array, b: Array, measure: _Measure) -> None:
    for place, axis in enumerate(axes):
        hit = wrong.any(axis=tuple(other for other in range(wrong.ndim) if other != place))
        if not hit.all():
            result.where[axis] = write_spans(np.flatnonzero(hit), _SPANS)
    flat, start = wrong.reshape(-1), 0
    for _ in range(min(_EXAMPLES, result.differing[Region.DATA])):
        at = start + int(flat[start:].argmax())
        ours, theirs = a.reshape(-1)[at : at + 1], b.reshape(-1)[at : at + 1]
        steps, one_nan = measure.distances(ours, theirs)
        coordinate = dict(zip(axes, map(int, np.unravel_index(at, wrong.shape)), strict=True))
        result.examples.append(
            DifferingElement(coordinate, str(ours[0]), str(theirs[0]), None if one_nan[0] else int(steps[0]))
        )
        start = at + 1


def _compare_margins(first: RawBuffer, second: RawBuffer, measure: _Measure) -> dict[Region, int]:
    layout = first.layout
    is_alike = second.layout.replace(dtype=layout.dtype, fill=layout.fill) == layout
    if (
        not is_alike
        or second.layout.size_slots != layout.size_slots
        or second.layout.dtype.is_sign != layout.dtype.is_sign
    ):
        return {}
    counts = {region: 0 for region in (Region.PADDING, Region.LANE) if layout.region_sizes[region]}
    if not counts:
        return {}
    a, b = (each.dtype.decode(to_slots(content, each)) for content, each in (first, second))
    for start in range(0, a.size, CHUNK):
        steps, one_nan = measure.distances(a[start : start + CHUNK], b[start : start + CHUNK])
        regions = layout.regions_at(start + np.flatnonzero((steps > 0) | one_nan))
        counts = {region: count + int(regions[region].sum()) for region, count in counts.items()}
    return counts
