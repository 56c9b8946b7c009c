"""A buffer that a program is given, and what the program may do with it."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from clref.layouts.block_type import BlockType
from clref.layouts.dtypes import F16, DataType
from clref.layouts.layout import Layout

ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
"""By the number of channels."""
CHANNEL_TYPES = {
    **{"f32": ("FLOAT", 4), "f16": ("HALF_FLOAT", 2), "bf16": ("UNSIGNED_INT16", 2)},
    **{f"i{bits}": (f"SIGNED_INT{bits}", bits // 8) for bits in (8, 16, 32)},
    **{f"u{bits}": (f"UNSIGNED_INT{bits}", bits // 8) for bits in (8, 16, 32)},
    "bin": ("UNSIGNED_INT32", 4),
}
"""By the name of a tensor's type: the channel type of its image, and the bytes of a channel."""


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
    """0 for an image of one dimension."""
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
    alias: str | None = None
    """For an output in place, the input whose buffer it is. That input is then bound to no argument."""
    has_init: bool = False
    """Whether the host stores a known value in it before the launch."""
    tensor: Layout | None = None
    """Where `layout` is only a row of all that a buffer holds, the tensor that lies at its start."""
    blocks: BlockType | None = None
    """For an input of a block type, whose `layout` counts bytes."""

    @property
    def is_output(self) -> bool:
        return self.access in (Access.WRITE, Access.READ_WRITE)

    @property
    def image_format(self) -> ImageFormat | None:
        if not self.layout.image:
            return self.image
        width, height, channels = self.layout.image
        return ImageFormat(width, height, ORDERS[channels], CHANNEL_TYPES[self.layout.dtype.name][0])


def float_types(bindings: Iterable[Binding]) -> set[DataType]:
    """Those that a kernel has reason to compute in. Blocks count as f16, which their scales mostly are."""
    return {
        F16 if each.blocks else each.layout.dtype
        for each in bindings
        if each.blocks or each.layout.dtype.is_float
    }
