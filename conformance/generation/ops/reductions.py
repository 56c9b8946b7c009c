"""Problems for reduce, softmax and mvn."""

from clref.conformance.generation.ops.operands import MOSTLY_FLOATS, in_turn, main_input, with_output
from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import FLOATS
from clref.layouts.layout import Layout
from clref.layouts.ops.reductions import REDUCE_MODES, Mvn, Reduce, Softmax
from clref.layouts.problem import Problem


def reduce(pick: Picker) -> Problem[Reduce]:
    source, mode = main_input(pick, MOSTLY_FLOATS), in_turn(pick, "mode", REDUCE_MODES)
    op = Reduce(mode, not pick.chance("drop_dims", 3), axes=_axes(pick, source))
    return with_output(pick, op, {"input": source})


def softmax(pick: Picker) -> Problem[Softmax]:
    source = main_input(pick, FLOATS, pick.one("budget", (1500,) * 7 + (20_000,), 1500))
    return with_output(pick, Softmax(axes=_axes(pick, source)), {"input": source})


def mvn(pick: Picker) -> Problem[Mvn]:
    source = main_input(pick, FLOATS)
    op = Mvn(
        axes=_axes(pick, source),
        across_channels=pick.chance("across_channels", 3),
        normalize_variance=not pick.chance("mean_only", 4),
        epsilon=pick.number("epsilon", "1e-10 1e-5 0.5 0"),
    )
    return with_output(pick, op, {"input": source})


def _axes(pick: Picker, source: Layout) -> str | None:
    axes = pick.one("axes", (None, "f", "f", "x", "y", "yx", "all", "some", "some"))
    if axes == "some":
        return "".join(axis for axis in source.axes if pick.chance(f"axes.{axis}")) or "b"
    return axes
