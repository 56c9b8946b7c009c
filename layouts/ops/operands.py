"""Rules for ops that take several tensors."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from clref.layouts.dtypes import DataType
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.layouts.problem import Inputs, Op, first_of


@dataclass(frozen=True)
class Variadic(Op):
    """An op whose inputs are input0, input1 and so on, as many as the caller has."""

    @classmethod
    def role_names(cls, count: int) -> Sequence[str]:
        return [f"input{index}" for index in range(max(count, len(cls.roles)))]


def require_alike(op: Op, inputs: Inputs, dtypes: Collection[DataType]) -> Layout:
    """The main input, once every input is known to have its axes and one of these types."""
    main = first_of(inputs)
    for role, layout in inputs.items():
        op.require_dtype(role, layout, dtypes)
        if layout.axes != main.axes:
            raise InputError(
                f"the {role} of {op.name} is {layout}; it needs the same axes as {main}, so reshape it"
            )
    return main


def require_broadcast(op: Op, inputs: Inputs, shape: Sequence[int]) -> None:
    for role, layout in inputs.items():
        for axis, extent, wanted in zip(layout.axes, layout.shape, shape, strict=True):
            if extent not in (1, wanted):
                raise InputError(
                    f"the {role} of {op.name} is {layout}, with {extent} on {axis}; "
                    f"it must have {wanted} there, or 1 to be broadcast"
                )
