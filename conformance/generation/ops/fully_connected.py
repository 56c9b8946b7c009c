"""Problems for fully_connected."""

import math

from clref.conformance.generation.ops.weighted import INPUT_TYPES, add_operands, with_any_output
from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import FLOATS
from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout
from clref.layouts.ops.fully_connected import CODES, FullyConnected, terms_of
from clref.layouts.problem import Problem

_EIGHTS = (8, 16, 24, 32, 40, 48, 64)


def fully_connected(pick: Picker) -> Problem[FullyConnected]:
    is_compressed = _is_compressed(pick)
    format, dtype = pick.format("input"), pick.dtype("input", FLOATS if is_compressed else INPUT_TYPES)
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
    weights_shape = (outputs, *(flat if pick.chance("flat_weights", 3) else shape[1:]))
    params = add_operands(pick, inputs, weights_shape, CODES if is_compressed else ())
    if is_compressed:
        params["group_size"] = _add_groups(pick, inputs)
    return with_any_output(pick, FullyConnected(**params), inputs)


def _is_compressed(pick: Picker) -> bool:
    """Always for a kernel that takes such weights, and otherwise only if 4-bit types were asked for."""
    if "weights_scale" in pick.scope.key.rare_roles:
        return True
    return any(each.is_packed and each.name in pick.scope.dtypes for each in CODES) and pick.chance(
        "compressed"
    )


def _add_groups(pick: Picker, inputs: dict[str, Layout]) -> int | None:
    """Add the scales, and maybe zero points, to `inputs`. Returns the parameter group_size."""
    weights, terms = inputs["weights"], terms_of(inputs["weights"])
    size = pick.one("group_size", [terms, *(n for n in (1, 2, 3, 8, 32, 128) if terms // 80 < n < terms)])
    shape = (weights.shape[0], ceil_div(terms, size), 1, 1)
    inputs["weights_scale"] = pick.tensor("weights_scale", pick.dtype("weights_scale", FLOATS), shape, None)
    if style := pick.one("zero_point", ("", "for each group", "for each group", "single")):
        dtype = pick.dtype("weights_zero_point", (weights.dtype, weights.dtype, *CODES, *FLOATS))
        held = (1, 1, 1, 1) if style == "single" else shape
        inputs["weights_zero_point"] = pick.tensor("weights_zero_point", dtype, held, None)
    return size if terms % size or pick.chance("names_group_size") else None
