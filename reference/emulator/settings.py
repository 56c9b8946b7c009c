"""The emulated device, the buffers that it is given, and what a run gives back."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.binding import ImageFormat
from clref.layouts.launch.observation import Observation, SourceLine
from clref.layouts.layout import Layout
from clref.reference.emulator.rounding import Noise

STEPS_PER_SECOND = 400_000
"""A step is one instruction for a few items."""
ITEMS_PER_STEP = 512
"""So many further items make each step count once more."""


@dataclass(frozen=True)
class Settings:
    extensions: frozenset[str] | None = None
    """What the device announces to the kernel; None for all that the emulator has."""
    is_fused: bool = False
    """Whether mad and a*b+c round once."""
    steps: int = 10 * STEPS_PER_SECOND
    groups: Callable[[int], Sequence[int]] = range
    """From the number of a launch's work-groups to the linear ids of those that run."""
    checks_races: bool = True
    watches_wraps: bool = False
    """Report an address that comes from 32-bit arithmetic which overflowed."""
    noise: Noise | None = None
    fill: int = 0xFF
    """The byte that undefined values consist of."""


@dataclass(frozen=True)
class HostBuffer:
    raw: Array
    """Its bytes with the guards. They are not changed."""
    guard_bytes: int = 0
    element_bits: int = 0
    """Of a tensor, whose offsets are then reported in elements."""
    is_written: bool = True
    """If not, no races are looked for in it."""
    is_initialised: bool = True
    results: Callable[[], Array] | None = None
    """Gives, for each byte between the guards, whether an undefined value there is a fault."""
    image: ImageFormat | None = None
    size_bytes: int | None = None
    """For a buffer that is too large to exist, with an empty `raw`. What is read from it means nothing."""
    undefined: Array | None = None
    """For each byte between the guards, whether it has no value yet. See `RunResult.undefined`."""
    tensor: Layout | None = None
    """For the coordinates in messages."""


@dataclass
class RunResult:
    after: Mapping[str, Array]
    observations: tuple[Observation, ...]
    endless: str = ""
    """If the kernel never ends, where it loops. The buffers are then as they were at that point."""
    lines: Mapping[SourceLine, bool] = field(default_factory=dict)
    """Each line with code that the kernel can reach, and whether it ran."""
    arms: Mapping[SourceLine, bool] = field(default_factory=dict)
    """Each arm of an #if, and whether it was compiled."""
    store_lines: Mapping[str, Sequence[SourceLine]] = field(default_factory=dict)
    """For each buffer, the lines that wrote to it or, if none did, those that might have."""
    reach_bytes: Mapping[str, int] = field(default_factory=dict)
    """For each buffer that is too large to exist, the furthest offset that was accessed."""
    printed: str = ""
    undefined: Mapping[str, Array] = field(default_factory=dict)
    """For each buffer that came with `undefined` bytes and still has some, those bytes."""
    steps: float = 0
    """How many of its budget the run took."""
    stored_types: Mapping[str, Set[np.dtype[Any]]] = field(default_factory=dict)
    """For each buffer, the types of the values that were written to it. Integers are signed."""
