"""A buffer that a program is given, and what the program may do with it."""

from enum import StrEnum
from typing import NamedTuple

from clref.layouts.layout import Layout


class Access(StrEnum):
    READ = "read"
    WRITE = "write"
    READ_WRITE = "read_write"
    SCRATCH = "scratch"
    """It lives across the launches of one run, and its content is not compared."""


class Binding(NamedTuple):
    name: str
    layout: Layout
    access: Access

    @property
    def is_output(self) -> bool:
        return self.access in (Access.WRITE, Access.READ_WRITE)
