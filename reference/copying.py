"""Large strided copies, cut so that they stay in the cache and use more than one core."""

import itertools
from concurrent.futures import ThreadPoolExecutor

from clref.layouts.dtypes import Array
from clref.layouts.integers import ceil_div
from clref.layouts.limits import core_count

_SMALL_BYTES = 2**21
_MOST_THREADS = 4
# NumPy walks in the target's order. It keeps up while it reads from about this many places in turn.
_MOST_STREAMS = 64


def copy_into(target: Array, source: Array) -> None:
    if target.nbytes < _SMALL_BYTES:
        target[...] = source
        return
    order = sorted((a for a in range(target.ndim) if target.shape[a] > 1), key=lambda a: target.strides[a])
    along = min(order, key=lambda axis: abs(source.strides[axis]))
    # The innermost axis stays whole, since it is NumPy's inner loop.
    steps, streams = list(target.shape), target.shape[order[0]]
    for axis in order[1 : order.index(along)]:
        steps[axis] = min(steps[axis], max(1, _MOST_STREAMS // streams))
        streams *= steps[axis]
    threads = min(core_count(), _MOST_THREADS)
    # Pieces of the outermost axes keep the threads apart, and what a piece writes within the cache.
    pieces = max(threads, target.nbytes // _SMALL_BYTES // 2)
    for axis in reversed(order):
        parts = min(pieces, steps[axis])
        steps[axis], pieces = ceil_div(steps[axis], parts), ceil_div(pieces, parts)
    outer_first = sorted(range(target.ndim), key=lambda axis: -target.strides[axis])
    target, source = target.transpose(outer_first), source.transpose(outer_first)
    cuts = [
        [slice(at, at + steps[a]) for at in range(0, n, steps[a])]
        for a, n in zip(outer_first, target.shape, strict=True)
    ]
    boxes = list(itertools.product(*cuts))

    def copy_share(first: int) -> None:
        for box in boxes[first : first + share]:
            target[box] = source[box]

    share = ceil_div(len(boxes), threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(copy_share, range(0, len(boxes), share)))
