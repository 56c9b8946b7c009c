"""Problems for fully_connected."""

import math

from clref.conformance.generation.ops.weighted import INPUT_TYPES, add_operands, with_any_output
from clref.conformance.generation.picker import Picker
from clref.layouts.ops.fully_connected import FullyConnected
from clref.layouts.problem import Problem

_EIGHTS = (8, 16, 24, 32, 40, 48, 64)


def fully_connected(pick: Picker) -> Problem[FullyConnected]:
    format, dtype = pick.format("input"), pick.dtype("input", INPUT_TYPES)
    style = pick.one("style", ("any",) * 6 + ("eights",) * 5 + ("long",), "long" if pick.turn == 1 else None)
    if style == "any":
        shape = pick.shape("shape", format, budget=150)
        outputs = pick.extent("outputs", (8, 16), long=pick.chance("outputs.long", 6))
    else:
        # Batched kernels want multiples of 8; f16 sums of ones stall at 2048.
        batch = pick.one("shape.b", _EIGHTS if style == "eights" else (1, 8))
        terms = pick.one("terms", (1, 8, 9, 12, 16, 24, 32, 72) if style == "eights" else (136, 520, 2056))
        rows = pick.one("shape.y", [n for n in (1, 2, 4) if terms % n == 0])
        shape = (batch, 1, 1, terms) if format.fixed else (batch, terms // rows, rows, 1)
        outputs = pick.one("outputs", _EIGHTS[: None if style == "eights" else 1])
    flat = (math.prod(shape[1:]), 1, 1)
    inputs = {"input": pick.layout("input", dtype, format, shape)}
    params = add_operands(pick, inputs, (outputs, *(flat if pick.chance("flat_weights", 3) else shape[1:])))
    return with_any_output(pick, FullyConnected(**params), inputs)
