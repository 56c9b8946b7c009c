"""Problems for reduce, softmax and mvn."""

from clref.conformance.generation.ops.operands import MOSTLY_FLOATS, in_turn, main_input, with_output
from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import FLOATS
from clref.layouts.layout import Layout
from clref.layouts.ops.reductions import REDUCE_MODES, Mvn, Reduce, Softmax
from clref.layouts.problem import Problem
from clref.reference.conversion import convert


def reduce(pick: Picker) -> Problem[Reduce]:
    source = _with_long_rows(pick) or main_input(pick, MOSTLY_FLOATS)
    mode = in_turn(pick, "mode", REDUCE_MODES)
    op = Reduce(mode, not pick.chance("drop_dims", 3), axes=_axes(pick, source))
    return with_output(pick, op, {"input": source})


def softmax(pick: Picker) -> Problem[Softmax]:
    budget = pick.one("budget", (1500,) * 7 + (20_000,), 1500)
    source = _with_long_rows(pick) or main_input(pick, FLOATS, budget)
    return with_output(pick, Softmax(axes=_axes(pick, source)), {"input": source})


def mvn(pick: Picker) -> Problem[Mvn]:
    source = _with_long_rows(pick) or main_input(pick, FLOATS)
    op = Mvn(
        axes=_axes(pick, source),
        across_channels=pick.chance("across_channels", 3),
        normalize_variance=not pick.chance("mean_only", 4),
        epsilon=pick.number("epsilon", "1e-10 1e-5 0.5 0"),
    )
    return with_output(pick, op, {"input": source})


def _with_long_rows(pick: Picker) -> Layout | None:
    """Now and then, an input whose batch items are too large for a work-group."""
    options, is_its_turn = (False,) * 15 + (True,), pick.turn % 16 == 2
    if not pick.scope.has_long_rows or not pick.one("long_rows", options, is_its_turn):
        return None
    # Among so many terms, a single special value would decide the result.
    pick.values["input"] = lambda random, layout: convert(random.standard_normal(layout.shape), layout.dtype)
    format = pick.format("input")
    shape = (pick.size("shape.b", 1, 2), 11, 51, pick.size("shape.x", 53, 64))
    return pick.layout("input", pick.dtype("input", FLOATS), format, shape)


def _axes(pick: Picker, source: Layout) -> str | None:
    if pick.recipe.get("long_rows"):
        return pick.one("axes", ("fyx", "fyx", "all", "yx"), "fyx")
    axes = pick.one("axes", (None, "f", "f", "x", "y", "yx", "all", "some", "some"))
    if axes == "some":
        return "".join(axis for axis in source.axes if pick.chance(f"axes.{axis}")) or "b"
    return axes
