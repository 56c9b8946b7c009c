"""A fault that was seen while a kernel ran, whether or not it reached the result."""

from enum import StrEnum
from typing import NamedTuple


class Hazard(StrEnum):
    READ_OUT_OF_BOUNDS = "read-out-of-bounds"
    RACE = "race"
    OTHER = "other"


class Observation(NamedTuple):
    hazard: Hazard
    text: str
