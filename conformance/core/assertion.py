"""An assertion for tests that run a kernel by themselves."""

from typing import Any

import numpy as np

from clref.conformance.core.allocation import Allocation
from clref.conformance.core.comparison import compare
from clref.conformance.core.tolerance import Lanes, Tolerance
from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError, unknown
from clref.layouts.integers import whole
from clref.layouts.layout import Layout, as_layout
from clref.layouts.validate import checked_array, checked_bytes
from clref.reference.packing import pack, unpack

_LANE_RULES = ("free", "zero", "untouched")


def assert_buffers_equal(
    actual: Any, expected: Any, layout: Layout | str, *, ulp: int = 0, lanes: str = "free", before: Any = None
) -> None:
    """Compare a device buffer with a logical array or with another buffer, and say where they differ.

    Padding must hold what it held in `before`, which is the buffer ahead of the run. Without `before` it must
    hold what an expected buffer holds there, or else the layout's fill value. `lanes` and `ulp` mean what
    they mean in a spec. Any NaN equals any NaN.

    >>> assert_buffers_equal(np.float32([1, 5]), np.float32([[[[1, 2]]]]), "f32:bfyx:1x1x1x2")
    Traceback (most recent call last):
    AssertionError: f32:bfyx:1x1x1x2 differs
    output: 1 element wrong, at b=0 f=0 y=0 x=1
      offset 1 (data b=0,f=0,y=0,x=1): expected 2.0 (0x40000000), got 5.0 (0x40a00000)
    """
    __tracebackhide__ = True
    layout = as_layout(layout)
    if lanes not in _LANE_RULES:
        raise unknown("rule for lanes", lanes, _LANE_RULES)
    if np.ndim(expected) > 1:
        expected = pack(checked_array(expected, layout), layout)
    got, wanted = _bytes_of(actual, layout), _bytes_of(expected, layout)
    start = Allocation(layout, 0, wanted if before is None else _bytes_of(before, layout))
    tolerance = Tolerance(whole(ulp, "ulp", 0), Lanes(lanes))
    if findings := compare("output", start, start.with_raw(got), unpack(wanted, layout), tolerance):
        raise AssertionError("\n".join([f"{layout} differs", *map(str, findings)]))


def _bytes_of(buffer: Any, layout: Layout) -> Array:
    """An array of another type is a slip, unless that type is one for raw bits."""
    raw, word = checked_bytes(buffer, layout), layout.dtype.word
    if isinstance(buffer, np.ndarray) and (dtype := buffer.dtype.newbyteorder("=")) != word:
        is_signed_twin = dtype.kind == "i" and not layout.dtype.is_float and dtype.itemsize == word.itemsize
        if dtype.kind != "u" and dtype != np.int8 and not is_signed_twin:
            raise InputError(
                f"the array holds {dtype}, but {layout} holds {layout.dtype}; "
                "correct the layout, or pass array.view(np.uint8) to compare its bytes as that type"
            )
    return raw
