"""A type whose values are stored in blocks of codes and scales, as ggml's q4_0 is.

It is no `DataType`, since a value has no slot of its own. Such a tensor is laid out as its bytes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.notation import write_spans


class BlockType(NamedTuple):
    name: str
    values: int
    """How many one block holds."""
    size_bytes: int

    def describe(self, places: Array) -> str:
        """Bytes, counted from the start of a row of blocks, as in "bytes 2..17 of blocks 0..3"."""
        blocks, within = (np.unique(each) for each in np.divmod(places, self.size_bytes))
        return (
            f"byte{'s' if len(within) > 1 else ''} {write_spans(within)} "
            f"of block{'s' if len(blocks) > 1 else ''} {write_spans(blocks)}"
        )

    def __str__(self) -> str:
        return self.name


def block_axis(shape: Sequence[int]) -> int:
    """Where the blocks run in the shape of a tensor's bytes: along the last extent that is not 1."""
    return max(axis for axis, extent in enumerate(shape) if extent > 1)
