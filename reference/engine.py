"""The reference as an engine: one call per op, on arrays or on packed buffers."""

from collections.abc import Mapping
from typing import Any

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, DataType
from clref.layouts.engine import Engine, Tensor
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout, as_layout
from clref.layouts.problem import Op, Problem
from clref.layouts.validate import checked_bytes
from clref.reference.conversion import convert
from clref.reference.ops import evaluate
from clref.reference.packing import pack, to_bytes, to_slots, unpack, write_data


class HostTensor(Tensor):
    def __init__(self, raw: Array, layout: Layout, unrounded: Array | None = None) -> None:
        self.layout, self._raw, self._unrounded = layout, raw, unrounded

    def raw(self) -> Array:
        return self._raw.copy()

    def numpy(self) -> Array:
        """The logical array; for a result of the float64 mode, before it was rounded into the buffer."""
        return unpack(self._raw, self.layout) if self._unrounded is None else self._unrounded


class Reference(Engine[HostTensor]):
    """The engine that runs ops in NumPy alone. It has the methods of `Engine`.

    `arithmetic` overrides the way of summing that an op's parameters ask for. With `Arithmetic("f64")` all
    the work is done in float64.

    >>> Reference().reorder([2.7, -2.7, 200, -300], dtype="i8").ravel().tolist()
    [2, -2, 127, -128]
    """

    def __init__(self, arithmetic: Arithmetic | None = None) -> None:
        self.arithmetic = arithmetic

    def tensor(self, array: Any, layout: Layout | str) -> HostTensor:
        return HostTensor(pack(array, layout), as_layout(layout))

    def from_bytes(self, raw: Any, layout: Layout | str) -> HostTensor:
        layout = as_layout(layout)
        return HostTensor(checked_bytes(raw, layout).copy(), layout)

    def run(
        self,
        op: Op,
        inputs: Mapping[str, HostTensor],
        output: Layout | HostTensor | None = None,
        dtype: DataType | None = None,
    ) -> HostTensor:
        if isinstance(output, Tensor) and not isinstance(output, HostTensor):
            raise InputError(f"{output} belongs to another engine; give its layout instead")
        target = output.layout if isinstance(output, HostTensor) else output
        problem = Problem.of(op, {role: tensor.layout for role, tensor in inputs.items()}, target, dtype)
        arrays = {role: unpack(tensor.raw(), tensor.layout) for role, tensor in inputs.items()}
        layout, values = problem.output, evaluate(problem, arrays, self.arithmetic)
        unrounded = values if values.dtype != layout.dtype.numpy else None
        stored = convert(values, layout.dtype)
        if not isinstance(output, HostTensor):
            return HostTensor(pack(stored, layout), layout, unrounded)
        slots = to_slots(output._raw, layout)
        write_data(slots, stored, layout)
        output._raw, output._unrounded = to_bytes(slots, layout), unrounded
        return output
