"""A fault that was seen while a kernel ran, whether or not it reached the result."""

from enum import StrEnum
from typing import NamedTuple

from clref.layouts.errors import LaunchError


class Hazard(StrEnum):
    READ_OUT_OF_BOUNDS = "read-out-of-bounds"
    MISALIGNED = "misaligned"
    RACE = "race"
    SUB_GROUP_RACE = "sub-group-race"
    DIVERGENT_BARRIER = "divergent-barrier"
    UNINITIALISED = "uninitialised"
    WRITE_OUT_OF_BOUNDS = "write-out-of-bounds"
    INDEX_OVERFLOW = "index-overflow"
    OTHER = "other"
    """Anything else that OpenCL leaves undefined, such as a null pointer or an async copy without a wait."""


ALLOWABLE = tuple(Hazard)[:6]
"""The kinds that real kernels commit on purpose."""


class SourceLine(NamedTuple):
    file: str
    line: int
    """It counts from 1. What has no place in the source, such as a scratch buffer, has the line 0."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Remark(NamedTuple):
    """A line of the user's source, and what happens there."""

    at: SourceLine
    what: str


class Observation(NamedTuple):
    hazard: Hazard
    remarks: tuple[Remark, ...]
    """The faulty line, and then other lines that have a part in the fault."""
    item: tuple[int, ...]
    """The global id of a work-item that commits it."""
    is_stray: bool = False
    """Whether it is an access through a pointer that is not null, and leads to no object at all."""

    @property
    def text(self) -> str:
        first, *others = self.remarks
        lines = [f"{first.at}: work-item ({', '.join(map(str, self.item))}) {first.what}"]
        lines += [f"  {at}: {what}" if at.line else f"  the kernel {what}" for at, what in others]
        return "\n".join(lines)


class ObservedFault(LaunchError):
    """How the emulator fails a launch when it stands in the place of a device."""

    def __init__(self, observations: tuple[Observation, ...]) -> None:
        super().__init__(observations)
        self.observations = observations

    def __str__(self) -> str:
        return "\n".join(each.text for each in self.observations)
