"""Mistakes in arithmetic: narrow accumulators, rounding, saturation and special values."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from clref.conformance.core.tolerance import errors_between, last_place
from clref.conformance.diagnosis.altered_arithmetic import Alteration, in_order
from clref.conformance.diagnosis.simulation import Contradiction, Mistake, Scene, Writes
from clref.conformance.generation.values import SMALL_INTEGERS, ValueKind
from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, DataType, data_type, is_floating, native_dtype, to_native
from clref.reference.conversion import narrow_toward_zero, round_half_away

_WHOLE = (*SMALL_INTEGERS, ValueKind.ONES, ValueKind.HUNDREDS, ValueKind.HALVES)
_ROUNDINGS: dict[str, Callable[[Array], Array] | None] = {
    "": None,
    "fractions are cut off instead of rounded": np.trunc,
    "ties are rounded away from zero": round_half_away,
    "ties are rounded to even": np.rint,
    "ties are rounded upwards": lambda values: np.floor(values + values.dtype.type(0.5)),
    "fractions are rounded downwards": np.floor,
    "0.5 is added and the fraction cut off": lambda values: np.trunc(values + values.dtype.type(0.5)),
}
_HALF_SUMS = (
    Alteration(total=in_order(np.float16, False), arithmetic=Arithmetic("f16", "f16")),
    Alteration(total=in_order(np.float16, True), arithmetic=Arithmetic("f16")),
)
_ALL_HALF = Alteration(total=in_order(np.float16, False), after=lambda values: values.astype(np.float16))


def half_overflow(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    if _overflows(scenes):
        yield from _altered("an f16 accumulator passes 65504 on the way; keep sums in float", *_HALF_SUMS)
        yield from _altered(
            "an intermediate result is kept in f16 and passes 65504; compute in float", _ALL_HALF
        )


def half_rounding(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    if not _overflows(scenes):
        yield from _altered(
            "terms are added one by one in f16, where a long sum stalls; keep sums in float", *_HALF_SUMS
        )
        yield from _altered("every intermediate result is rounded to f16; compute in float", _ALL_HALF)


def conversion(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def replay(alteration: Alteration, is_copy: bool, scene: Scene) -> Writes:
        # A kernel that only converts needs no reference, which may hide its rounding from an alteration.
        first = to_native(next(iter(scene.inputs.values())))
        if is_copy and not _only_converts(scene, first):
            raise Contradiction
        values = scene.stored(first, alteration) if is_copy else scene.compute({}, alteration)
        is_undefined = np.zeros(scene.output.shape, bool)
        for each in scene.inputs.values():
            if (
                is_floating(each.dtype)
                and each.shape == is_undefined.shape
                and not scene.output.dtype.is_float
            ):
                is_undefined |= ~(np.abs(each.astype(np.float64)) < 2**24)
        return scene.in_place(values, unsure=scene.offsets[is_undefined])

    stored = f"when they are stored as {scenes[0].output.dtype}"
    alterations = {
        f"results are rounded toward zero {stored}": Alteration(cast=partial(_narrowed, narrow_toward_zero)),
        f"ties are rounded away from zero {stored}": Alteration(cast=partial(_narrowed, _ties_away)),
    }
    for wraps, (words, rounding) in itertools.product((False, True), _ROUNDINGS.items()):
        swaps: dict[str, Callable[..., Any]] = {"clip": lambda values, *ends: values} if wraps else {}
        swaps |= dict.fromkeys(("rint", "round", "around", "trunc"), rounding) if rounding else {}
        parts = [words, "values wrap around instead of saturating"] if wraps else [words]
        if text := ", and ".join(filter(None, parts)):
            alterations[text] = Alteration(swaps, cast=partial(_cast, rounding, wraps))
    for is_copy, (text, alteration) in itertools.product((False, True), alterations.items()):
        yield Mistake(text, partial(replay, alteration, is_copy))
    yield from _altered(
        "results are rounded toward zero when stored", Alteration(arithmetic=Arithmetic(store="toward_zero"))
    )


def _only_converts(scene: Scene, given: Array) -> bool:
    """Whether each true value lies within a last place of its input, as far as both are finite."""
    if given.size != scene.expected.size:
        return False
    errors = errors_between(scene.stored(given), scene.expected)
    return bool((errors <= last_place(scene.expected))[np.isfinite(errors)].all())


def special_values(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def flushed(values: Array) -> Array:
        if not (dtype := data_type(values.dtype)).is_float:
            return values
        return np.where(np.abs(values) < dtype.least_normal, np.copysign(0, values), values)

    def after(change: Callable[[Array], Array], signed_zeros: bool, scene: Scene) -> Writes:
        return scene.in_place(change(scene.expected).astype(scene.expected.dtype), signed_zeros=signed_zeros)

    def clipped(values: Array, low: Any, high: Any) -> Any:
        return np.fmin(np.fmax(values, -np.inf if low is None else low), np.inf if high is None else high)

    if not scenes[0].output.dtype.is_float:
        return
    yield Mistake("-0 becomes +0", partial(after, lambda values: values + 0, True))
    yield Mistake(
        "NaN becomes 0", partial(after, lambda values: np.where(np.isnan(values), 0, values), False)
    )
    swallowing = Alteration({"maximum": np.fmax, "minimum": np.fmin, "clip": clipped})
    text = "a maximum or minimum drops NaN, as fmax and fmin do"
    yield Mistake(text, lambda scene: scene.in_place(scene.compute({}, swallowing), signed_zeros=False))
    yield Mistake(
        "infinity becomes the largest finite value", partial(after, partial(np.nan_to_num, nan=np.nan), True)
    )
    yield Mistake("subnormal results become 0", partial(after, flushed, False))
    yield Mistake(
        "subnormal inputs and results become 0",
        lambda scene: scene.in_place(
            flushed(scene.compute({role: flushed(each) for role, each in scene.inputs.items()})),
            signed_zeros=False,
        ),
    )


def equality(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    loose = Alteration({"greater": np.greater_equal, "less": np.less_equal})
    strict = Alteration({"greater_equal": np.greater, "less_equal": np.less})
    yield from _altered("equal values pass a test that should be strict, as with >= for >", loose)
    yield from _altered("equal values fail a test that they should pass, as with > for >=", strict)


def negatives_lost(scenes: Sequence[Scene]) -> Iterator[Mistake]:
    def replay(least: float, scene: Scene) -> Writes:
        return scene.in_place(np.fmax(scene.expected, scene.expected.dtype.type(least)), signed_zeros=False)

    for name, least in {"0": 0.0, "FLT_MIN": float(np.finfo(np.float32).tiny)}.items():
        yield Mistake(f"results below {name} become {name}", partial(replay, least))


def _altered(text: str, *alterations: Alteration) -> Iterator[Mistake]:
    def replay(alteration: Alteration, scene: Scene) -> Writes:
        altered, own = scene.compute({}, alteration), scene.stored(scene.unconverted({}))
        # Where the truth in its own types goes wrong in the same way, the alteration explains nothing.
        is_idle = (errors_between(own, altered) == 0) & (errors_between(own, scene.expected) > 0)
        return scene.in_place(altered, unsure=scene.offsets[is_idle], signed_zeros=False)

    return (Mistake(text, partial(replay, alteration)) for alteration in alterations)


def _overflows(scenes: Sequence[Scene]) -> bool:
    """Whether the gravest fault is an overflow: on whole numbers, a finite result that is lost altogether."""
    for scene in scenes:
        if scene.wrong.any() and scene.run.kind in _WHOLE:
            got, wanted = scene.after.data, scene.expected
            is_lost = ~np.isfinite(got)
            if scene.run.kind is ValueKind.HUNDREDS:
                is_lost |= (got == 0) & (np.abs(wanted) > 2**-10)
            if (np.isfinite(wanted) & is_lost).any():
                return True
    return False


def _narrowed(rounding: Callable[[Array, DataType], Array], values: Array, dtype: np.dtype[Any]) -> Array:
    if is_floating(dtype) and dtype.itemsize <= 2 and is_floating(values.dtype):
        return rounding(values, data_type(dtype))
    return values.astype(dtype)


def _ties_away(values: Array, dtype: DataType) -> Array:
    wide = values.astype(np.float64)
    return np.nextafter(wide, 2 * wide).astype(dtype.numpy)


def _cast(
    rounding: Callable[[Array], Array] | None, wraps: bool, values: Array, dtype: np.dtype[Any]
) -> Array:
    if native_dtype(dtype).kind not in "iu":
        return values.astype(dtype)
    if is_floating(values.dtype):
        values = np.nan_to_num((rounding or np.trunc)(values).astype(np.float64)).clip(-(2.0**62), 2.0**62)
    whole, limits = values.astype(np.int64), data_type(dtype)
    return (whole if wraps else whole.clip(limits.min, limits.max)).astype(dtype)
