"""How a call of a built-in function reaches the tables."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clref.layouts.launch.program import SCALARS
from clref.reference.emulator.frontend.ir import IrType, ParameterType
from clref.reference.emulator.operations import Operation


class Signature(NamedTuple):
    name: str
    """As in the source, such as "convert_int4_sat". LLVM's own keep theirs, such as "llvm.fmuladd.f32"."""
    parameters: tuple[ParameterType, ...]
    """Empty if the name is not mangled."""
    operands: tuple[IrType, ...]
    result: IrType


Family: TypeAlias = Callable[[Signature], Operation | None]
"""Gives the operation for a function of its own, and None for any other. It is asked once for each call in
the source. The operation's result must have exactly the dtype and the components of `Signature.result`."""


def dtype_of(kind: ParameterType) -> np.dtype[Any]:
    """With its true signedness, whereas a `Value` holds every integer as a signed one."""
    return np.dtype(SCALARS[kind.name])
