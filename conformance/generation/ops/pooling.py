"""Problems for pooling."""

from typing import Any

from clref.conformance.generation.ops.operands import in_turn, main_input, with_output
from clref.conformance.generation.picker import Picker, Rejected
from clref.layouts.dtypes import BYTES, FLOATS
from clref.layouts.errors import InputError
from clref.layouts.ops.pooling import POOLING_MODES, Pooling
from clref.layouts.problem import Problem


def pooling(pick: Picker) -> Problem[Pooling]:
    source = main_input(pick, (*FLOATS, *BYTES, *FLOATS), 3000)
    params: dict[str, Any] = {"size": [], "stride": [], "dilation": [], "input_offset": []}
    axes = "zyx" if "z" in source.axes and not pick.chance("flat", 4) else "yx"
    for axis in axes:
        extent = source.extent(axis)
        size = pick.one(f"size.{axis}", (1, 2, 2, 3, 3, 5, min(extent, 9)))
        dilation = pick.one(f"dilation.{axis}", (1, 1, 1, min(extent, 2), min(extent, 3)))
        offsets = [n for n in (0, 0, -1, -1, -2, 1) if -size < n < extent]
        params["size"].append(size)
        params["stride"].append(pick.one(f"stride.{axis}", (1, 2, 2, 3)))
        params["dilation"].append(dilation)
        params["input_offset"].append(pick.one(f"input_offset.{axis}", offsets))
    op = Pooling(mode=in_turn(pick, "mode", POOLING_MODES), **params)
    if pick.chance("output_size", 5):
        sizes = [max(1, slide.outputs - 1) for slide in op.slides(source)[-len(op.size) :]]
        op = Pooling(mode=op.mode, output_size=tuple(sizes), **params)
    try:
        op.output_shape({"input": source})
    except InputError:
        # A dilated window can step over the whole input.
        raise Rejected from None
    return with_output(pick, op, {"input": source})
