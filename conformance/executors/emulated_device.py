"""The emulator in the place of an open device, so that the backend's own host code runs its kernels there."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clref.conformance.executors.emulated import EMULATOR
from clref.conformance.executors.routes import Wanted, is_emulator
from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import ObservedFault
from clref.layouts.launch.program import BYTES, TENSOR, Argument, KernelProgram, Launch, Parameter
from clref.layouts.launch.source import KernelSource
from clref.opencl_backend.runtime.description import DeviceDescription, Identity, Traits
from clref.opencl_backend.runtime.device import Device, open_device
from clref.reference.emulator.settings import STEPS_PER_SECOND, HostBuffer, Settings

CASE_SECONDS = 120.0
UNSEEN_IMAGES = "the copies to and from image objects, since on the emulator an image format stays a buffer"
_NULL = Argument(BYTES, "00" * 8)
_EXTENSIONS_OF = {"f16": "fp16", "f64": "fp64", "sub_groups": "subgroup"}
"""By feature, the word in the names of its extensions."""


class _Model(NamedTuple):
    description: DeviceDescription
    build_options: tuple[str, ...] = ()
    is_fused: bool = False


# Between them, they take each side of every choice that a built-in kernel makes by device.
_MODELS = (
    _Model(DeviceDescription("a GPU with sub-groups")),
    _Model(
        DeviceDescription(
            "a GPU with large work-groups",
            features=frozenset({"images", "f64"}),
            max_group_size=1024,
            max_local_sizes=(1024, 1024, 64),
            local_memory_bytes=48 * 1024,
            compute_units=132,
        ),
        is_fused=True,
    ),
    _Model(
        DeviceDescription("a CPU", is_gpu=False, features=frozenset({"images", "f16"}), compute_units=4),
        ("-DPOCL_DEVICE_ADDRESS_BITS=64",),
    ),
)


@dataclass(eq=False)
class EmulatedBuffer:
    raw: Array
    """With the guards. A buffer between guards shares it with its parent."""
    guard_bytes: int = 0
    undefined: Array | None = None
    """The bytes that nothing has written yet, if there are any."""

    @property
    def inside(self) -> Array:
        return self.raw[self.guard_bytes : self.raw.size - self.guard_bytes]


class _Kernel(NamedTuple):
    source: KernelSource
    entry: str
    parameters: tuple[Parameter, ...]


class EmulatedDevice(Device):
    """A launch runs at once, and raises `ObservedFault` if the emulator sees a fault in it."""

    has_image_objects = False

    def __init__(self, position: int, timeout: float) -> None:
        """This leaves out all that `Device` does to open a runtime. `timeout` scales each launch's steps."""
        from clref.reference.emulator.frontend.extensions import EXTENSIONS

        model, self.build_options, is_fused = _MODELS[position]
        self.description = dataclasses.replace(model, name=f"{EMULATOR}, as {model.name}")
        self.identity = Identity("", EMULATOR, "", model.name, position)
        self.traits, self.shortfalls = Traits(sees_guards=True, linear_sub_groups=True), []
        lacking = [word for feature, word in _EXTENSIONS_OF.items() if feature not in model.features]
        extensions = frozenset(name for name in EXTENSIONS if not any(word in name for word in lacking))
        self.timeout = timeout
        self.settings = Settings(extensions, is_fused, int(timeout * STEPS_PER_SECOND))

    def allocate(self, size_bytes: int, content: Array | None = None) -> EmulatedBuffer:
        self.require_room(size_bytes, "a buffer")
        if content is None:
            return EmulatedBuffer(np.full(size_bytes, 0xFF, np.uint8), undefined=np.ones(size_bytes, bool))
        return EmulatedBuffer(np.frombuffer(content.tobytes(), np.uint8).copy())

    def guarded(self, raw: Array, guard_bytes: int) -> tuple[EmulatedBuffer, EmulatedBuffer]:
        whole = self.allocate(raw.nbytes, raw)
        return whole, EmulatedBuffer(whole.raw, guard_bytes)

    def clear(self, buffer: EmulatedBuffer) -> None:
        buffer.inside[:], buffer.undefined = 0, None

    def copy(self, target: EmulatedBuffer, source: EmulatedBuffer) -> None:
        size = source.inside.size
        target.inside[:size] = source.inside
        undefined = np.zeros(target.inside.size, bool) if target.undefined is None else target.undefined
        undefined[:size] = False if source.undefined is None else source.undefined
        target.undefined = undefined if undefined.any() else None

    def read(self, buffer: EmulatedBuffer) -> Array:
        return buffer.inside.copy()

    def finish(self) -> None:
        pass

    def kernel(self, source: str, entry: str) -> _Kernel:
        from clref.reference.emulator.launching import translated

        text = KernelSource(source, self.build_options)
        translation = translated(KernelProgram(text, "", (Launch(entry, (), (), None),)), self.settings)
        return _Kernel(text, entry, translation.module.kernels[entry].parameters)

    def launch(
        self,
        kernel: _Kernel,
        arguments: Sequence[Any],
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        non_uniform: bool = False,
    ) -> None:
        # A buffer that is passed twice is one object, with the name of its first parameter.
        names: dict[EmulatedBuffer, str] = {}
        written = set()
        for buffer, parameter in zip(arguments, kernel.parameters, strict=False):
            if buffer is not None:
                names.setdefault(buffer, parameter.name)
            if not parameter.is_const:
                written.add(buffer)
        bound = tuple(Argument(TENSOR, names[each]) if each in names else _NULL for each in arguments)
        launch = Launch(kernel.entry, bound, tuple(global_size), tuple(local_size) if local_size else None)
        buffers = {name: _host_buffer(buffer, buffer in written) for buffer, name in names.items()}
        self.execute(KernelProgram(kernel.source, "", (launch,)), buffers, names)

    def execute(
        self, program: KernelProgram, buffers: Mapping[str, HostBuffer], names: Mapping[EmulatedBuffer, str]
    ) -> None:
        from clref.reference.emulator.running import run

        result = run(program, buffers, self.settings)
        if result.observations:
            raise ObservedFault(result.observations)
        for buffer, name in names.items():
            buffer.raw[:], buffer.undefined = result.after[name], result.undefined.get(name)


def _host_buffer(buffer: EmulatedBuffer, is_written: bool) -> HostBuffer:
    """Our kernels have no reason to store an undefined value anywhere, so every byte counts as a result."""
    every_byte = functools.partial(np.ones, buffer.inside.size, bool)
    return HostBuffer(
        buffer.raw, buffer.guard_bytes, is_written=is_written, results=every_byte, undefined=buffer.undefined
    )


@functools.cache
def emulated_devices(timeout: float = CASE_SECONDS) -> tuple[EmulatedDevice, ...]:
    return tuple(EmulatedDevice(position, timeout) for position in range(len(_MODELS)))


def open_backend_device(wanted: Wanted, timeout: float = CASE_SECONDS) -> Device:
    """`open_device`, which also takes the emulator: by name as its first model, or by a model's identity."""
    if isinstance(wanted, Device) or not is_emulator(wanted):
        return open_device(wanted)
    return emulated_devices(timeout)[wanted.position if isinstance(wanted, Identity) else 0]


def emulated_for_replay(wanted: Wanted, saved_on: object, timeout: float) -> Device | None:
    """The emulated device for a saved case, if it is asked for, or if it found the case and nothing is."""
    devices = emulated_devices(timeout)
    same = next((each for each in devices if str(each) == saved_on), None)
    if is_emulator(wanted):
        return same or devices[0]
    return same if wanted is None and not os.environ.get("CLREF_DEVICE", "").strip() else None
