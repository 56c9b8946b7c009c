"""Problems for winograd."""

from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import FLOATS
from clref.layouts.format_lookup import find_format
from clref.layouts.ops.winograd import TRANSFORMS, Winograd
from clref.layouts.problem import Problem, can_hold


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
    pick.assume(can_hold(find_format(format), usual.shape, dtype))
    return Problem(op, {"input": source}, usual.replace(dtype=dtype, format=format))
