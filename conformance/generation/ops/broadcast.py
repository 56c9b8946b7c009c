"""Problems for broadcast."""

from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import UNPACKED
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.problem import Problem


def broadcast(pick: Picker) -> Problem[Broadcast]:
    format, dtype = pick.format("output", axes=None), pick.dtype("input", UNPACKED)
    pick.assume(len(format.axes) >= 4)
    sizes, axes, periods = pick.shape("shape", format), [], []
    for place, (axis, size) in enumerate(zip(format.axes, sizes, strict=True)):
        if pick.chance(f"along.{axis}", 4):
            axes.append(place)
        else:
            divisors = [n for n in range(1, size + 1) if size % n == 0]
            periods.append(pick.one(f"period.{axis}", [*divisors, size]))
    source = pick.tensor("input", dtype, [1] * len(axes) + periods)
    return Problem(Broadcast(sizes, axes), {"input": source}, pick.layout("output", dtype, format, sizes))
