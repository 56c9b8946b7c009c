"""The backend as an engine: one call per op, on tensors that stay on the device."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array, DataType, data_type, native_dtype
from clref.layouts.engine import Engine, Tensor
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout, as_layout
from clref.layouts.ops.reorder import Reorder
from clref.layouts.problem import Op, Problem, planar_layout
from clref.layouts.system.limits import require_memory
from clref.layouts.validate import checked_array, checked_bytes
from clref.opencl_backend.execution import Build, Executable, fresh, prepare
from clref.opencl_backend.runtime.device import Device, open_device
from clref.opencl_backend.runtime.memory import Memory
from clref.opencl_backend.selection.registry import find_kernel
from clref.opencl_backend.selection.selector import Preferences

_EXECUTABLES_KEPT = 256


class DeviceTensor(Tensor):
    def __init__(self, engine: "OpenCL", memory: Memory) -> None:
        self.layout, self.memory, self._engine = memory.layout, memory, engine

    def raw(self) -> Array:
        require_memory(self.layout.size_bytes, f"reading {self.layout}")
        return self.memory.device.read(self.memory.readable())

    def numpy(self) -> Array:
        planar = _array_layout(self.layout)
        held = self if _is_same_bytes(self.layout, planar) else self._engine._transfer(self, planar)
        return (
            held.raw()
            .view(planar.dtype.numpy)
            .astype(self.layout.dtype.numpy, copy=False)
            .reshape(planar.shape)
        )


class OpenCL(Engine[DeviceTensor]):
    """The engine that runs ops on an OpenCL device. It has the methods of `Engine`.

    `device` is an index in the list of `clref devices`, or a part of a device's name. `force` names the
    kernel to use for its op, and `deny` names kernels to avoid. `specialised` compiles shapes in as
    constants, which is quick to run but costs a build for each new shape. By default only large tensors get
    that.
    """

    def __init__(
        self,
        device: Device | str | int | None = None,
        *,
        force: str | None = None,
        deny: Collection[str] = (),
        specialised: bool | None = None,
    ) -> None:
        self._forced = {find_kernel(force).op: force} if force else {}
        self._denied = tuple(find_kernel(name).name for name in ([deny] if isinstance(deny, str) else deny))
        self._specialised = specialised
        self._executables: dict[tuple[Any, ...], Executable] = {}
        self.device = open_device(device)

    def tensor(self, array: Any, layout: Layout | str) -> DeviceTensor:
        layout = as_layout(layout)
        self.device.require_room(layout.size_bytes, layout)
        values, planar = checked_array(array, layout), _array_layout(layout)
        values = np.ascontiguousarray(values > 0 if layout.dtype.is_sign else values, planar.dtype.numpy)
        if _is_same_bytes(layout, planar):
            return self.from_bytes(values, layout)
        return self._transfer(self.from_bytes(values, planar), layout)

    def from_bytes(self, raw: Any, layout: Layout | str) -> DeviceTensor:
        layout = as_layout(layout)
        return DeviceTensor(self, Memory.allocate(self.device, layout, checked_bytes(raw, layout)))

    def run(
        self,
        op: Op,
        inputs: Mapping[str, DeviceTensor],
        output: Layout | DeviceTensor | None = None,
        dtype: DataType | None = None,
    ) -> DeviceTensor:
        memories = {role: self._memory_of(tensor) for role, tensor in inputs.items()}
        target = self._memory_of(output) if isinstance(output, Tensor) else None
        if target in memories.values():
            raise InputError(
                f"the output {output} is also an input; kernels do not run in place, so use another"
            )
        layouts = {role: memory.layout for role, memory in memories.items()}
        executable = self.executable(
            op, layouts, output.layout if isinstance(output, Tensor) else output, dtype
        )
        target = target or fresh(self.device, executable.choice.problem.output)
        executable.run(memories, target)
        return output if isinstance(output, DeviceTensor) else DeviceTensor(self, target)

    def executable(
        self,
        op: Op,
        inputs: Mapping[str, Layout],
        output: Layout | None = None,
        dtype: DataType | None = None,
    ) -> Executable:
        """What `run` would use: the selector's choice, and the launches with their final source."""
        # The op as text, since 0.0 equals -0.0 but does not give the same bits.
        key = (repr(op), *inputs.items(), output, dtype)
        if executable := self._executables.get(key):
            return executable
        problem = Problem.of(op, inputs, output, dtype)
        for layout in problem.layouts.values():
            self.device.require_room(layout.size_bytes, layout)
        build = Build.of(problem.layouts.values(), self._specialised)
        executable = prepare(
            self.device, problem, build, Preferences(self._forced.get(op.name), self._denied)
        )
        if len(self._executables) >= _EXECUTABLES_KEPT:
            del self._executables[next(iter(self._executables))]
        self._executables[key] = executable
        return executable

    def finish(self) -> None:
        """Wait for everything that has been enqueued."""
        self.device.finish()

    def _transfer(self, tensor: DeviceTensor, layout: Layout) -> DeviceTensor:
        """The reorder of an upload or a download, which need not fit a forced kernel."""
        moved = self._mover.run(Reorder(), {"input": tensor}, layout)
        return DeviceTensor(self, moved.memory)

    @functools.cached_property
    def _mover(self) -> "OpenCL":
        if Reorder.name not in self._forced:
            return self
        return OpenCL(self.device, deny=self._denied, specialised=self._specialised)

    def _memory_of(self, tensor: Tensor) -> Memory:
        if not isinstance(tensor, DeviceTensor) or tensor.memory.device is not self.device:
            raise InputError(
                f"{tensor} is not on {self.device}; copy it with from_bytes(tensor.raw(), tensor.layout)"
            )
        return tensor.memory


def _array_layout(layout: Layout) -> Layout:
    """The layout of the NumPy array that stands for a tensor."""
    dtype = layout.dtype
    return planar_layout(layout, data_type(native_dtype(dtype.numpy)) if dtype.is_packed else dtype)


def _is_same_bytes(layout: Layout, planar: Layout) -> bool:
    return (
        layout.format.digits == planar.format.digits
        and layout.size_bytes == planar.size_bytes
        and not layout.dtype.is_packed
    )
