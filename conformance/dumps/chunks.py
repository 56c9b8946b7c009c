"""Work on a large tensor piece by piece, so that peak memory stays near twice its size."""

from collections.abc import Iterator

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.integers import ceil_div, round_up
from clref.layouts.layout import Layout
from clref.reference.packing import unpack

CHUNK = 1 << 20


def chunks(array: Array) -> Iterator[Array]:
    """Pieces of a contiguous array, small enough that working on one adds little to peak memory."""
    flat = array.reshape(-1)
    return (flat[start : start + CHUNK] for start in range(0, flat.size, CHUNK))


def unpack_in_slabs(content: Array, layout: Layout, slots: int = 4 * CHUNK) -> Array:
    """`unpack`, a few steps of the outermost digit at a time, since some formats need a working copy."""
    place = next((place for place, radix in enumerate(layout.radices) if radix > 1), 0)
    axis, divisor, modulus = layout.format.digits[place]
    is_divisible = len(axis) == 1 and not (
        modulus or any(layout.padding(axis)) or axis in dict(layout.format.fixed)
    )
    if layout.size_slots <= slots or not is_divisible or layout.dtype.is_packed:
        return unpack(content, layout)
    bytes_per_step = layout.strides[place] * layout.dtype.size_bytes
    length = round_up(ceil_div(slots, layout.strides[place]) * divisor, layout.format.multiples[axis])
    array = np.empty(layout.shape, layout.dtype.numpy)
    for start in range(0, layout.extent(axis), length):
        part = array[(slice(None),) * layout.axes.index(axis) + (slice(start, start + length),)]
        slab = layout.replace(shape=part.shape)
        part[...] = unpack(content[start // divisor * bytes_per_step :][: slab.size_bytes], slab)
    return array
