"""Where a runtime departs from the specification, and so is no judge. PoCL is 7.1, and Intel's is 2026.2."""

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np


class Departure(NamedTuple):
    runtimes: str
    pattern: str
    """It is found in the text of a call, or in the name of a buffer."""
    rule: str
    """What the specification says. The emulator follows it."""
    where: Callable
    """From the sweep's operands, with the emulator's `result` among them."""
    right: dict[str, float] | None = None
    """The values of some expressions, in which T is each type of floats. Without them, the other runtime
    agrees with the emulator."""


def _has_two_zeros(on):
    return (on.result == 0) & (sum(each == 0 for each in (on.x, on.y, on.z, on.s, on.t)) > 1)


def _is_subnormal(array):
    return (abs(array) < np.finfo(array.dtype).smallest_normal) & (array != 0)


def _is_fourth(on):
    return np.arange(on.result.size).reshape(on.result.shape) % 4 == 3


DEPARTURES = [
    Departure(
        "pocl intel",
        r"^(f?m(in|ax)(mag)?|clamp)\(",
        "min and max give x unless y is less or greater, and neither zero is.",
        lambda on: on.x.dtype.kind == "f" and _has_two_zeros(on),
        {f"{name}((T)-0.0, (T)0)": -0.0 for name in ("min", "max", "fmin", "fmax", "minmag", "maxmag")}
        | {f"{name}((T)0, (T)-0.0)": 0.0 for name in ("min", "max", "fmin", "fmax", "minmag", "maxmag")}
        | {"clamp((T)-0.0, (T)0, (T)0)": -0.0},
    ),
    Departure(
        "pocl intel",
        r"^fract\(",
        "fract of a zero or an infinity is a zero of its sign, and that of NaN is NaN.",
        lambda on: (on.x == 0) | ~np.isfinite(on.x),
        {"fract((T)NAN, &part)": np.nan}
        | {
            "fract((T)-0.0, &part)": -0.0,
            "fract((T)INFINITY, &part)": 0.0,
            "fract((T)-INFINITY, &part)": -0.0,
        },
    ),
    Departure(
        "pocl intel",
        r"^\(lgamma_r",
        "The sign from lgamma_r is 0 at zero and at the negative integers.",
        lambda on: (on.x <= 0) & (on.x == np.floor(on.x)),
        {"(lgamma_r((T)0, &count), count)": 0, "(lgamma_r((T)-3, &count), count)": 0},
    ),
    Departure(
        "pocl",
        r"^(sinpi|cospi|tanpi|atanpi|tgamma)\(",
        "The sign of a zero is prescribed, or is that of the value that underflows.",
        lambda on: on.result == 0,
        {"sinpi((T)1)": 0.0, "sinpi((T)-1)": -0.0, "cospi((T)0.5)": 0.0, "tanpi((T)1)": -0.0}
        | {"atanpi((T)-0.0)": -0.0, "tgamma((T)-200.5)": -0.0},
    ),
    Departure(
        "pocl",
        r"^exp\(",
        "Overflow is allowed only within the bound, and this double's exp lies 213 ULP below the largest.",
        lambda on: on.x.astype("f8") == 709.782712893384,
        {"isfinite(exp(709.782712893384))": 1},
    ),
    Departure(
        "pocl",
        r"^\(?(half_)?(sin|cos|tan|sincos)\(",
        "A function of a vector works on each component alone, even if another is huge.",
        lambda on: (abs(on.x) < 2**-6) & ~(abs(on.x) < 2**23).all(axis=1, keepdims=True),
        {"sin((float2)(0x1p-60f, 1e30f)).x == 0x1p-60f": 1},
    ),
    Departure(
        "pocl",
        r"^normalize\(",
        "normalize of a NaN is NaN, for a scalar too.",
        lambda on: np.isnan(on.x) & (on.x.shape[1] == 1),
        {"normalize((T)NAN)": np.nan},
    ),
    Departure(
        "intel",
        r"^convert_uint\d*_sat",
        "A conversion that saturates gives 0 for NaN.",
        lambda on: on.x != on.x,
        {"convert_uint_sat((T)NAN)": 0},
    ),
    Departure(
        "intel",
        r"^half_(recip|rsqrt)\(",
        "A device that has subnormal floats may not flush them.",
        lambda on: _is_subnormal(on.x) | _is_subnormal(on.result),
    ),
    Departure(
        "intel",
        r"^mad_sat\(",
        "mad_sat saturates the exact a * b + c, for long too.",
        lambda on: (
            (on.x.dtype == np.int64) & (abs(on.x.astype("f8") * on.y) + abs(on.z.astype("f8")) >= 2**63)
        ),
        {"mad_sat(1L, LONG_MAX, 5L) == LONG_MAX": 1},
    ),
    Departure(
        "intel",
        r"^mad_sat\(",
        "mad_sat of a vector is that of each component, for int and uint too.",
        lambda on: on.x.itemsize == 4 and on.x.shape[1] > 1,
        {"mad_sat((int2)0, (int2)1, (int2)-5).x": -5},
    ),
    Departure(
        "intel",
        r"^shuffle\(",
        "shuffle moves whole components, of four longs or doubles too.",
        lambda on: (on.x.shape[1], on.x.itemsize) == (4, 8),
    ),
    Departure(
        "intel",
        r"^step\(",
        "step gives 0 if x is less than the edge, and otherwise 1.",
        lambda on: np.isnan(on.x) | np.isnan(on.y) | np.isnan(on.s),
        {"step((T)NAN, (T)0)": 1, "step((T)0, (T)NAN)": 1},
    ),
    Departure(
        "intel",
        r"^pown\(",
        "An odd power that underflows keeps its sign.",
        lambda on: (on.result == 0) & (on.x < 0),
        {"pown((T)-0.25, 1075)": -0.0},
    ),
    Departure(
        "intel",
        r"^normalize\(",
        "normalize keeps zeros, follows infinite components, and neither overflows nor underflows.",
        lambda on: (
            ~(abs(np.log2(abs(on.x).max(axis=1, keepdims=True))) < np.finfo(on.x.dtype).maxexp / 2 - 1)
        ),
    ),
    Departure(
        "intel",
        r"^(length|distance|normalize)\(",
        "In half too, no length is negative, and that of a short vector is finite.",
        lambda on: on.x.dtype == np.float16,
        {"length((T)-3)": 3, "distance((T)1, (T)3)": 2, "normalize((T)-2.5)": -1},
    ),
    Departure("intel", r"^by_vstorea_half3", "vstorea_half3 writes three halves, not four.", _is_fourth),
    Departure(
        "intel",
        r"^work_group_all\(i - 30\)",
        "A predicate holds if it is not zero, whichever bits it has.",
        lambda on: True,
    ),
    Departure(
        "intel",
        r"^to_\w+_unorm",
        "A colour is converted with saturation, so NaN becomes 0.",
        lambda on: np.isnan(on.colours).reshape(-1, 4).any(axis=1).reshape(8, 8, 1),
    ),
    Departure(
        "pocl", r"^read_image\w+\(r_", "An image of CL_R has an alpha of 1, on its border too.", _is_fourth
    ),
    Departure(
        "pocl", r"^get_enqueued_num_sub_groups", "It counts a full group's sub-groups.", lambda on: True
    ),
]


def excuses(runtime, sweep):
    """Gives a function from a call's text or a buffer's name, and our result, to where that may differ."""

    def is_excused(text, result):
        on, found = (
            SimpleNamespace(**sweep.values | sweep.operands, result=result),
            np.zeros(result.shape, bool),
        )
        for each in DEPARTURES:
            if runtime in each.runtimes and re.search(each.pattern, text):
                with np.errstate(all="ignore"):
                    found |= each.where(on)
        return found

    return is_excused
