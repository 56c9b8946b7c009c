"""Problems for activation, eltwise, scale and quantize."""

import numpy as np

from clref.conformance.generation.ops.operands import (
    MOSTLY_FLOATS,
    broadcast_from,
    in_turn,
    main_input,
    with_output,
)
from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import FLOATS, PLAIN, Array
from clref.layouts.layout import Layout
from clref.layouts.ops.elementwise import (
    COMPARISONS,
    ELTWISE_MODES,
    FUNCTIONS,
    INTEGER_FUNCTIONS,
    PARAMETERS_OF,
    Activation,
    Eltwise,
    Quantize,
    Scale,
)
from clref.layouts.problem import Problem

_PARAMETERS = {"a": "0.25 -1.3 0 2 3 0.5 -1 -0.75 1e-6", "b": "6.1 0.5 0 -2 300"}


def activation(pick: Picker) -> Problem[Activation]:
    function = in_turn(pick, "function", FUNCTIONS)
    source = main_input(pick, PLAIN if function in INTEGER_FUNCTIONS else FLOATS)
    inputs, names = {"input": source}, PARAMETERS_OF.get(function, "")
    if names and source.dtype.is_float and pick.chance("slope", 3):
        inputs["slope"] = broadcast_from(pick, "slope", source, pick.dtype("slope", FLOATS))
    parameters = {name: pick.number(name, _PARAMETERS[name]) for name in names}
    return with_output(pick, Activation(function, **parameters), inputs)


def eltwise(pick: Picker) -> Problem[Eltwise]:
    mode, main = in_turn(pick, "mode", ("sum", *ELTWISE_MODES)), main_input(pick, MOSTLY_FLOATS)
    count = 2 if mode in COMPARISONS else pick.one("count", (2, 2, 2, 3, 4))
    layouts = [main]
    for role in Eltwise.role_names(count)[1:]:
        dtype = pick.dtype(role, PLAIN) if pick.chance(f"{role}.other_dtype", 5) else main.dtype
        layouts.append(broadcast_from(pick, role, main, dtype))
    if pick.chance("first_is_broadcast", 5):
        layouts.reverse()
    coefficients = None
    if mode == "sum" and pick.chance("coefficients"):
        coefficients = tuple(pick.number(f"coefficient{index}", "1 -1 0.3 2 0") for index in range(count))
    return with_output(
        pick, Eltwise(mode, coefficients), dict(zip(Eltwise.role_names(count), layouts, strict=True))
    )


def scale(pick: Picker) -> Problem[Scale]:
    source = main_input(pick, FLOATS)
    roles = ("scale", "bias") if pick.chance("bias") else ("scale",)
    others = {role: broadcast_from(pick, role, source, pick.dtype(role, FLOATS)) for role in roles}
    return with_output(pick, Scale(), {"input": source, **others})


def quantize(pick: Picker) -> Problem[Quantize]:
    source = main_input(pick, FLOATS, 800)
    dtype = pick.dtype("bounds", FLOATS)
    bounds = {role: broadcast_from(pick, role, source, dtype) for role in Quantize.roles[1:]}
    if not pick.chance("any_bounds", 4):
        pick.values["input_low"] = lambda random, layout: -_bounds(random, layout)
        pick.values["input_high"] = _bounds
    op = Quantize(pick.one("levels", (2, 3, 5, 16, 255, 256, 65536)))
    return with_output(pick, op, {"input": source, **bounds})


def _bounds(random: np.random.Generator, layout: Layout) -> Array:
    """Ranges that hold most values, and put whole numbers on ties."""
    return random.choice(np.array([0, 2, 4, 8, 2.7], layout.dtype.numpy), layout.shape)
