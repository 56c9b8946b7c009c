"""Choices that the builders of many ops share."""

from collections.abc import Sequence
from typing import Any, TypeVar

from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import FLOATS, PLAIN, DataType
from clref.layouts.layout import Layout
from clref.layouts.problem import Inputs, Op, Problem, can_hold, first_of

MOSTLY_FLOATS = (*PLAIN, *FLOATS, *FLOATS)
_Option = TypeVar("_Option")


def in_turn(pick: Picker, name: str, options: Sequence[_Option]) -> _Option:
    """A choice that the edge cases run through, shifted each round so that it meets other types."""
    return pick.one(name, options, options[(pick.turn + pick.turn // len(options)) % len(options)])


def main_input(pick: Picker, dtypes: Sequence[DataType], budget: int = 1500) -> Layout:
    """In a data format of any rank."""
    format = pick.format("input", axes=None)
    pick.assume(len(format.axes) >= 4)
    dtype = pick.dtype("input", dtypes)
    return pick.layout("input", dtype, format, pick.shape("shape", format, budget=budget))


def beside(pick: Picker, role: str, main: Layout, dtype: DataType, shape: Sequence[int]) -> Layout:
    """Another tensor with the axes of `main`. Often it lies alike too, as the fast paths want."""
    alike = (
        pick.one(f"{role}.alike", ("format", "format and padding", "", ""))
        if can_hold(main.format, shape, dtype)
        else ""
    )
    if alike == "format":
        return pick.layout(role, dtype, main.format, shape)
    if alike:
        return main.replace(dtype=dtype, shape=tuple(shape))
    axes = main.axes if len(shape) == len(main.axes) else None
    return pick.layout(role, dtype, pick.format(role, "data", axes, (shape, dtype)), shape)


def broadcast_from(pick: Picker, role: str, main: Layout, dtype: DataType) -> Layout:
    """A tensor with the shape of `main`, or with 1 on some of its axes."""
    kept = pick.one(f"{role}.kept", ("all", "all", "f", "", "some"))
    if kept == "some":
        kept = "".join(axis for axis in main.axes if pick.chance(f"{role}.keeps.{axis}"))
    shape = [main.extent(axis) if kept == "all" or axis in kept else 1 for axis in main.axes]
    return beside(pick, role, main, dtype, shape)


def with_output(pick: Picker, op: Op, inputs: Inputs) -> Problem[Any]:
    dtypes = op.output_dtypes(inputs)
    dtype = pick.dtype("output", dtypes) if len(dtypes) > 1 and pick.chance("other_dtype", 4) else dtypes[0]
    return Problem(op, inputs, beside(pick, "output", first_of(inputs), dtype, op.output_shape(inputs)))
