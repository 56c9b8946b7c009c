"""The one meaning of "equal", and the one meaning of a unit in the last place (ULP)."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from clref.layouts.dtypes import Array, is_floating


class Lanes(StrEnum):
    """What a kernel may do to the spare lanes of an output."""

    FREE = "free"
    ZERO = "zero"
    UNTOUCHED = "untouched"
    UNTOUCHED_OR_ZERO = "untouched or zero"


class Measure(StrEnum):
    """What the emulator may measure for a result that differs, and then allow. `NOTHING` is false."""

    NOTHING = ""
    ROUNDING = "rounding"
    BUT_RUNNING_SUMS = "rounding but for running sums"
    """A long sum in f16 stalls, and is not to earn an allowance by that."""


@dataclass(frozen=True)
class Tolerance:
    ulp: int = 0
    lanes: Lanes = Lanes.UNTOUCHED
    signed_zeros: bool = True
    exact_nan: bool = False
    """Whether a NaN equals only a NaN with the same bits."""
    rtol: float = 0
    atol: float = 0
    """An error of up to atol + rtol * |expected| is allowed."""
    allowance: Array | None = field(default=None, compare=False, repr=False)
    """For each element of the logical array, an absolute error that is allowed too. Infinity allows all."""
    second: Array | None = field(default=None, compare=False, repr=False)
    """Another logical array that is just as right."""
    measure: Measure = Measure.NOTHING
    measured: Array | None = field(default=None, compare=False, repr=False)
    """Like `allowance`, but it was measured, and so holds for one kernel only."""

    def accepts(self, wanted: Array, got: Array) -> Array:
        """For each element of two arrays of one type, whether they count as equal."""
        same = self._is_near(wanted, got)
        return same if self.second is None or same.all() else same | self._is_near(self.second, got)

    def nearest(self, wanted: Array, got: Array) -> Array:
        """For each element, the right value that is nearer to the result."""
        if self.second is None:
            return wanted
        return np.where(errors_between(self.second, got) < errors_between(wanted, got), self.second, wanted)

    def errors(self, wanted: Array, got: Array) -> Array:
        return errors_between(self.nearest(wanted, got), got)

    def left_out(self, wanted: Array) -> Array:
        """The elements that may be anything."""
        return np.zeros(wanted.shape, bool) if self.allowance is None else np.isinf(self.allowance)

    @np.errstate(invalid="ignore")  # ml_dtypes flags each look at a signalling NaN.
    def _is_near(self, wanted: Array, got: Array) -> Array:
        is_float, unsigned = is_floating(wanted.dtype), f"u{wanted.itemsize}"
        same: Array = wanted.view(unsigned) == got.view(unsigned) if is_float else wanted == got
        if same.all():
            return same
        if is_float and not self.exact_nan:
            same |= np.isnan(wanted) & np.isnan(got)
        if not self.signed_zeros:
            same |= (wanted == 0) & (got == 0)
        if self.ulp:
            same |= np.isfinite(wanted) & np.isfinite(got) & (distance(wanted, got) <= self.ulp)
        if self.allowance is not None or self.measured is not None or self.rtol or self.atol:
            room = self.room(wanted)
            same |= ((errors_between(wanted, got) <= room) & (room > 0)) | np.isinf(room)
        return same

    def room(self, wanted: Array) -> Array:
        """The absolute error that is allowed for each element, apart from `ulp`."""
        sizes = np.abs(np.where(np.isfinite(wanted), wanted, 0).astype(np.float64))
        room = self.atol + self.rtol * sizes
        for more in (self.allowance, self.measured):
            room = room if more is None else np.maximum(room, more)
        return room

    def rejects_zeros(self, wanted: Array) -> bool:
        """Whether an output of zeros would fail. If not, a pass proves nothing."""
        return not self.accepts(wanted, np.zeros_like(wanted)).all()


@np.errstate(invalid="ignore", over="ignore")
def errors_between(first: Array, second: Array) -> Array:
    """Absolute, as float64. An infinity or a NaN is infinitely far from all but its like."""
    errors = np.abs(first.astype(np.float64) - second.astype(np.float64))
    are_alike = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.where(are_alike, 0, np.where(np.isnan(errors), np.inf, errors))


def largest_finite(arrays: Iterable[Array]) -> float:
    """By size, whatever the sign."""
    sizes = (np.abs(each.astype(np.float64)) for each in arrays)
    return max((float(each[np.isfinite(each)].max(initial=0)) for each in sizes), default=0)


def last_place(values: Array) -> Array:
    """The size of one ULP at each value."""
    if not is_floating(values.dtype):
        return np.ones(values.shape)
    with np.errstate(all="ignore"):
        steps = np.spacing(np.abs(values)).astype(np.float64)
    return np.where(np.isfinite(steps), steps, 0)


def distance(first: Array, second: Array) -> Array:
    """How many steps from one value of the type to the next lie between two arrays of one type, as uint64.

    -0 and +0 are one point on the way, but since their bits differ they are one step from each other.

    >>> distance(np.float32([-1e-45, -0.0, 1]), np.float32([1e-45, 0.0, 1])).tolist()
    [2, 1, 0]
    """
    a, b = _rank(first), _rank(second)
    steps: Array = np.maximum(a, b).view(np.uint64) - np.minimum(a, b).view(np.uint64)
    if is_floating(first.dtype):
        steps[(steps == 0) & (np.signbit(first) != np.signbit(second))] = 1
    return steps


def _rank(values: Array) -> Array:
    if not is_floating(values.dtype):
        return values if values.dtype == np.uint64 else values.astype(np.int64)
    steps = np.abs(values).view(f"u{values.itemsize}").astype(np.int64)
    return np.where(np.signbit(values), -steps, steps)
