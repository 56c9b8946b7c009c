"""Problems for reorder, winograd and broadcast."""

from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import BIN, FLOATS, PLAIN
from clref.layouts.format import Format
from clref.layouts.layout import Layout
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.ops.reorder import MEAN_MODES, Reorder, folded
from clref.layouts.ops.winograd import TRANSFORMS, Winograd
from clref.layouts.problem import Problem


def reorder(pick: Picker) -> Problem[Reorder]:
    formats = {"input": pick.format("input", None, None), "output": pick.format("output", None, None)}
    pools = {role: FLOATS if format.image else (*PLAIN, BIN) for role, format in formats.items()}
    dtypes = {"input": pick.dtype("input", pools["input"])}
    # A move within one type is the usual case, and the only one that must keep NaN payloads.
    is_move = (
        pick.one("move", (True, False, False), pick.turn % 4 == 3) and dtypes["input"] in pools["output"]
    )
    dtypes["output"] = dtypes["input"] if is_move else pick.dtype("output", pools["output"])

    lead, other = sorted(formats.values(), key=_freedom, reverse=True)
    budget = pick.one("budget", (3000,) * 7 + (30_000,), 3000)
    leading = Layout("f32", lead, pick.shape("shape", lead, other, budget=budget))
    layouts = {role: pick.layout(role, dtypes[role], f, folded(leading, f)) for role, f in formats.items()}

    inputs, mode = {"input": layouts["input"]}, "subtract"
    if layouts["input"].axes[:2] == "bf" and pick.chance("mean", 5):
        source, mode = layouts["input"], pick.one("mean_mode", MEAN_MODES)
        shape = [min(source.extent(axis), pick.one(f"mean.{axis}", (1, 2, 3, 99))) for axis in "bfyx"]
        inputs["mean"] = pick.tensor("mean", pick.dtype("mean", FLOATS), shape)
    return Problem(Reorder(mode), inputs, layouts["output"])


def _freedom(format: Format) -> tuple[bool, bool, int]:
    """Sorts first the format whose shape the other one can be folded from."""
    return any(extent > 1 for _, extent in format.fixed), not format.fixed, len(format.axes)


def winograd(pick: Picker) -> Problem[Winograd]:
    names = tuple(TRANSFORMS)
    op = Winograd(pick.one("transform", names, names[pick.turn % len(names)]))
    is_data = op.transform.startswith("data")
    least = 3 if op.transform == "data_forward" else 1
    batch = pick.extent("shape.b", () if is_data else (8, 16))
    size = (pick.extent("shape.y"), pick.one("shape.x", range(least, 15))) if is_data else (3, 3)
    source = pick.tensor("input", pick.dtype("input", FLOATS), (batch, pick.extent("shape.f"), *size), None)
    usual, dtype = op.default_output({"input": source}), pick.dtype("output", FLOATS)
    if pick.chance("any_output", 3):
        return Problem(op, {"input": source}, pick.tensor("output", dtype, usual.shape, None))
    format = pick.one("output.format", TRANSFORMS[op.transform])
    return Problem(op, {"input": source}, usual.replace(dtype=dtype, format=format))


def broadcast(pick: Picker) -> Problem[Broadcast]:
    format, dtype = pick.format("output", axes=None), pick.dtype("input", PLAIN)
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
