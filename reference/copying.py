"""Large strided copies, cut into boxes that stay in the cache and shared among the cores."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor

from clref.layouts.dtypes import Array
from clref.layouts.integers import ceil_div
from clref.layouts.system.limits import core_count

_SMALL_BYTES = 2**21
_BOX_BYTES = 2**18
_MOST_THREADS = 4
# Rows that are a multiple of this apart compete for the same few cache lines, so many are gathered first.
_ALIASING_BYTES, _MOST_STREAMS = 2**16, 32


def copy_into(target: Array, source: Array) -> None:
    if target.nbytes < _SMALL_BYTES:
        target[...] = source
        return
    target, source = target.squeeze(), source.squeeze()
    outer_first = sorted(range(target.ndim), key=lambda axis: -target.strides[axis])
    target, source = target.transpose(outer_first), source.transpose(outer_first)
    sides = _box(source)
    cuts = [
        [slice(at, at + side) for at in range(0, n, side)]
        for n, side in zip(target.shape, sides, strict=True)
    ]
    boxes = list(itertools.product(*cuts))
    is_gathered = source.strides[-1] % _ALIASING_BYTES == 0 and sides[-1] > _MOST_STREAMS

    def copy_share(first: int) -> None:
        for box in boxes[first : first + share]:
            target[box] = source[box].copy("K") if is_gathered else source[box]

    threads = min(core_count(), _MOST_THREADS)
    share = ceil_div(len(boxes), threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(copy_share, range(0, len(boxes), share)))


def _box(source: Array) -> list[int]:
    """The sides of a box, grown in turn along whichever array has the shorter contiguous run in it."""
    shape, sides = source.shape, [1] * source.ndim
    orders = (
        range(source.ndim - 1, -1, -1),
        sorted(range(source.ndim), key=lambda axis: abs(source.strides[axis])),
    )
    while math.prod(sides) * source.itemsize < _BOX_BYTES:
        runs = []
        for order in orders:
            partial = next(place for place, axis in enumerate(order) if sides[axis] < shape[axis])
            runs.append((math.prod([sides[axis] for axis in order[: partial + 1]]), order[partial]))
        axis = min(runs)[1]
        sides[axis] = min(2 * sides[axis], shape[axis])
    return sides
