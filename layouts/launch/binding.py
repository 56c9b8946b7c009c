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


class ImageFormat(NamedTuple):
    """How a buffer's bytes are an image: row after row, with nothing between the rows."""

    width: int
    height: int
    order: str
    """OpenCL's channel order without its CL_, such as "RGBA"."""
    channel_type: str
    """OpenCL's channel type without its CL_, such as "HALF_FLOAT"."""


class Binding(NamedTuple):
    name: str
    layout: Layout
    access: Access
    image: ImageFormat | None = None
    """How a buffer format is bound to an image parameter. An image format has its own."""
    tensor: Layout | None = None
    """Where `layout` is only a row of all that a buffer holds, the tensor that lies at its start."""

    @property
    def is_output(self) -> bool:
        return self.access in (Access.WRITE, Access.READ_WRITE)
