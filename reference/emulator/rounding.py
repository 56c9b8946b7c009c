"""Round each inexact operation another way, within the error that OpenCL allows it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import SourceLine

_MOST_IN_HALF = 2
_LOW_BITS = {2: 2**5 - 1, 4: 2**12 - 1, 8: 2**26 - 1}


@dataclass
class Noise:
    seed: int
    narrowest_bytes: int = 4
    """Operations in a narrower type are never moved, so that a needless half gets no allowance."""
    moves_conversions: bool = True
    """From integers to floats."""
    moves_exact: bool = False
    """Also move arithmetic whose result is exact, since a device may have rearranged it."""
    only: SourceLine | None = None
    """Move the operations of this line alone."""
    lines: set[SourceLine] = field(default_factory=set)
    """Those on which something has been moved."""

    def __post_init__(self) -> None:
        self._random = np.random.default_rng(self.seed)

    def rounded(
        self, wide: Array, dtype: np.dtype[Any], ulps: float, at: SourceLine, inexact: Any = False
    ) -> Array:
        """`wide` in `dtype`. Noise is added before the rounding, or a long sum's bias would not show."""
        plain = wide.astype(dtype)
        if dtype.itemsize < self.narrowest_bytes or self.only not in (None, at):
            return plain
        is_moved = (plain != wide) | inexact | self.moves_exact
        is_moved &= np.isfinite(plain) & (plain != 0)
        if not is_moved.any():
            return plain
        self.lines.add(at)
        reach = min(ulps, _MOST_IN_HALF) if dtype.itemsize == 2 else ulps
        moved = (wide + self._random.uniform(-reach, reach, wide.shape) * np.spacing(plain)).astype(dtype)
        return np.where(is_moved & np.isfinite(moved) & (np.sign(moved) == np.sign(plain)), moved, plain)

    def literal(self, data: Array) -> Array:
        """A constant such as 0.1f is itself a rounded value. Equal ones move alike throughout a run."""
        if data.dtype.kind != "f" or data.itemsize < self.narrowest_bytes or self.only:
            return data
        bits = data.view(f"u{data.itemsize}")
        is_rounded = (bits & _LOW_BITS[data.itemsize] != 0) & (data != np.trunc(data)) & np.isfinite(data)
        if not is_rounded.any():
            return data
        sizes = np.abs(data).view(bits.dtype).ravel().tolist()
        steps = [np.random.default_rng([self.seed, size]).integers(-1, 2) for size in sizes]
        moved: Array = (bits + np.reshape(steps, data.shape).astype(bits.dtype)).view(data.dtype)
        return np.where(is_rounded, moved, data)


def widened(array: Array) -> Array:
    """In a type that shows whether an operation on it rounds."""
    return array.astype(np.longdouble if array.dtype == np.float64 else np.float64)
