"""Problems for lrn."""

from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import FLOATS
from clref.layouts.ops.lrn import EVEN_DIVIDERS, REGIONS, Lrn
from clref.layouts.problem import Problem


def lrn(pick: Picker) -> Problem[Lrn]:
    format, dtype = pick.format("input"), pick.dtype("input", FLOATS)
    shape = pick.shape("shape", format, budget=1500)
    op = Lrn(
        size=pick.one("size", (1, 2, 3, 3, 4, 5, 5, 7, 9)),
        alpha=pick.number("alpha", "1 1e-4 0.3 -0.01 0"),
        beta=pick.number("beta", "0.75 0.75 0.75 0.6 0.5 1 2.5 -1.3 40 0"),
        k=pick.number("k", "1 2 0.01 0"),
        norm_region=pick.one("norm_region", REGIONS),
        even_divider=pick.one("even_divider", EVEN_DIVIDERS),
    )
    source = pick.layout("input", dtype, format, shape)
    output = pick.tensor("output", dtype, shape) if pick.chance("other_format", 3) else None
    return Problem(op, {"input": source}, output or pick.layout("output", dtype, format, shape))
