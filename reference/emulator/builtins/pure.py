"""What the functions share whose results depend on their arguments alone."""

from collections.abc import Callable

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.builtins.signature import Signature, dtype_of
from clref.reference.emulator.frontend.ir import IrType
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value


def has_floats(signature: Signature) -> bool:
    return bool(signature.operands) and signature.operands[0].dtype.kind == "f"


def pure(signature: Signature, function: Callable[..., Array]) -> Operation:
    """`function` gets the machine, and each operand's data with its true signedness."""
    dtypes = [dtype_of(each) for each in signature.parameters] or [each.dtype for each in signature.operands]

    def run(machine: LaunchMachine, *values: Value) -> Value:
        data = function(machine, *[each.data.view(dtype) for each, dtype in zip(values, dtypes, strict=True)])
        return machine.marker.derived(as_result(data, signature.result), *values)

    return run


def exact(signature: Signature, function: Callable[..., Array]) -> Operation:
    """For a function that never rounds, and so needs no machine."""
    return pure(signature, lambda machine, *arrays: function(*arrays))


def as_result(data: Array, kind: IrType) -> Array:
    data = data.astype(kind.dtype, copy=False)
    return np.broadcast_to(data, (kind.count, len(data))) if kind.count > 1 and data.ndim == 1 else data
