"""Problems for reorder."""

from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import DTYPES, FLOATS, PIXELS
from clref.layouts.format import Format
from clref.layouts.layout import Layout
from clref.layouts.ops.reorder import MEAN_MODES, Reorder, folded
from clref.layouts.problem import Problem


def reorder(pick: Picker) -> Problem[Reorder]:
    formats = {"input": pick.format("input", None, None), "output": pick.format("output", None, None)}
    pools = {role: PIXELS if format.image else tuple(DTYPES.values()) for role, format in formats.items()}
    dtypes = {"input": pick.dtype("input", pools["input"])}
    # A move within one type is the usual case, and the only one that must keep NaN payloads.
    is_move = (
        pick.one("move", (True, False, False), pick.turn % 4 == 3) and dtypes["input"] in pools["output"]
    )
    dtypes["output"] = dtypes["input"] if is_move else pick.dtype("output", pools["output"], pick.turn + 1)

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
