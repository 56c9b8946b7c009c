"""Run the launches of a program on buffers, one chunk of work-groups after the other."""

from collections.abc import Mapping

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import ArgumentSizeError, BuildError, EmulatorLimit, LaunchError
from clref.layouts.launch.observation import Hazard, Remark
from clref.layouts.launch.program import (
    BYTES,
    LOCAL,
    POINTER,
    SCRATCH,
    TENSOR,
    Argument,
    KernelProgram,
    Launch,
)
from clref.reference.emulator.frontend.compiler import compile_program
from clref.reference.emulator.frontend.extensions import EXTENSIONS
from clref.reference.emulator.frontend.ir import AddressSpace, IrType, KernelInfo, Shape
from clref.reference.emulator.grid import Chunk, Grid
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.marks import Marker
from clref.reference.emulator.memory import Extent, MemoryObject, pointer_to
from clref.reference.emulator.program import Template, Translation, translation_of
from clref.reference.emulator.settings import HostBuffer, Settings
from clref.reference.emulator.translate import kernel_routine
from clref.reference.emulator.value import Value, uniform

USUAL_SUB_GROUP_SIZE = 32
MOST_BYTES = 2**30
"""Of all buffers together, and of one chunk's local and private memory. Shadows take several times that."""
_CHUNK_ITEMS = 2**14
_CHUNK_BYTES = 2**26
_MOST_ITEMS = 2**31


def translated(program: KernelProgram, settings: Settings) -> Translation:
    """Raises `BuildError` for a fault in the source, and `EmulatorLimit` for what the emulator lacks."""
    extensions = frozenset(EXTENSIONS) if settings.extensions is None else settings.extensions
    translation = translation_of(compile_program(program.source, program.macros, extensions))
    for launch in program.launches:
        if launch.entry not in translation.module.kernels:
            names = ", ".join(translation.module.kernels) or "none"
            raise BuildError(f"the program has no kernel {launch.entry}; it has {names}")
        kernel_routine(translation, launch.entry)
    return translation


class Runner:
    """One run of a program. `machine` has what it saw."""

    def __init__(
        self, program: KernelProgram, buffers: Mapping[str, HostBuffer], settings: Settings, marker: Marker
    ) -> None:
        if (total := sum(each.raw.size for each in buffers.values())) > MOST_BYTES:
            raise EmulatorLimit(f"the buffers have {total:,} bytes, and the emulator takes {MOST_BYTES:,}")
        self.program, self.translation = program, translated(program, settings)
        self.machine = LaunchMachine(settings, marker, self._create)
        self.first_marks: dict[str, int] = {}
        """For each buffer that starts with undefined bytes, their mark."""
        self.buffers = {
            name: self._buffer(number, name, each) for number, (name, each) in enumerate(buffers.items(), 1)
        }
        self._arguments: dict[int, Template] = {}
        """The objects that exist only for one launch."""

    def run(self) -> None:
        with np.errstate(all="ignore"):
            for launch in self.program.launches:
                if all(launch.global_size):
                    self._launch(launch)

    def _launch(self, launch: Launch) -> None:
        machine, translation = self.machine, self.translation
        info, routine = translation.module.kernels[launch.entry], kernel_routine(translation, launch.entry)
        width = info.required_sub_group_size or self.program.sub_group_size or USUAL_SUB_GROUP_SIZE
        grid = Grid(launch, info.required_local_size, self.program.source.allows_non_uniform_groups, width)
        grid.running = machine.settings.groups(grid.group_count)
        if machine.settings.checks_races and len(grid.running) * grid.group_size > _MOST_ITEMS:
            raise EmulatorLimit(f"the launch has more than {_MOST_ITEMS:,} work-items")
        machine.start_launch(keep=lambda number: number not in self._arguments)
        self._arguments = {}
        values = self._values(launch, info)
        at_once = self._groups_at_once(grid)
        for start in range(0, len(grid.running), at_once):
            machine.enter(Chunk(grid, start, at_once))
            routine.call(machine, values)
            for finish in machine.at_end_of_chunk:
                finish()

    def _groups_at_once(self, grid: Grid) -> int:
        copies = {AddressSpace.LOCAL: 1, AddressSpace.PRIVATE: grid.group_size}
        extents = [each.extent for each in (*self.translation.templates.values(), *self._arguments.values())]
        size_bytes = sum(each.size_bytes * copies.get(each.space, 0) for each in extents)
        if size_bytes > MOST_BYTES:
            raise EmulatorLimit(
                f"one work-group needs {size_bytes:,} bytes, and the emulator takes {MOST_BYTES:,}"
            )
        return max(1, min(_CHUNK_ITEMS // grid.group_size, _CHUNK_BYTES // max(size_bytes, 1)))

    def _buffer(self, number: int, name: str, buffer: HostBuffer) -> MemoryObject:
        size = buffer.raw.size - 2 * buffer.guard_bytes if buffer.size_bytes is None else buffer.size_bytes
        bits, guard_bytes = buffer.element_bits, buffer.guard_bytes
        extent = Extent(name, AddressSpace.GLOBAL, size, None, bits, guard_bytes, buffer.image, buffer.tensor)
        memory = MemoryObject(
            number, extent, 1, buffer.raw, buffer.is_written, has_bytes=buffer.size_bytes is None
        )
        undefined = buffer.undefined if buffer.is_initialised else np.ones(memory.inside.size, bool)
        if undefined is not None:
            self.first_marks[name] = self._origin(extent)
            memory.forget_bytes(undefined, self.machine.settings.fill, self.first_marks[name])
        self.machine.memories[number] = memory
        return memory

    def _create(self, machine: LaunchMachine, number: int) -> MemoryObject | None:
        if not (template := self._arguments.get(number) or self.translation.templates.get(number)):
            return None
        extent, initial = template
        copies = {AddressSpace.LOCAL: len(machine.chunk.groups), AddressSpace.PRIVATE: machine.chunk.count}
        is_shared = extent.space in (AddressSpace.LOCAL, AddressSpace.GLOBAL)
        memory = MemoryObject(number, extent, copies.get(extent.space, 1), initial, is_shared)
        if initial is None and is_shared:
            memory.forget(slice(None), machine.settings.fill, self._origin(extent))
        return memory

    def _origin(self, extent: Extent) -> int:
        remark = Remark(extent.at or self.machine.at, f"has {extent.name}, which starts without a value")
        return self.machine.marker.origin(Hazard.UNINITIALISED, remark)

    def _values(self, launch: Launch, info: KernelInfo) -> list[Value]:
        function = self.translation.module.functions[launch.entry]
        if len(launch.arguments) != len(function.parameters):
            raise LaunchError(
                f"{launch.entry} takes {len(function.parameters)} arguments, not {len(launch.arguments)}"
            )
        return [
            self._value(argument, info.parameters[place].name, function.by_value.get(place, register.type))
            for place, (argument, register) in enumerate(
                zip(launch.arguments, function.parameters, strict=True)
            )
        ]

    def _value(self, argument: Argument, name: str, kind: IrType) -> Value:
        if argument.kind == TENSOR:
            return uniform(self.buffers[argument.value].base, np.int64)
        if argument.kind == POINTER:
            return uniform(self.buffers[argument.value[0]].base + argument.value[1], np.int64)
        if argument.kind in (LOCAL, SCRATCH):
            space = AddressSpace.LOCAL if argument.kind == LOCAL else AddressSpace.GLOBAL
            return self._add_argument(Extent(name, space, argument.value), None)
        raw = bytes.fromhex(argument.value) if argument.kind == BYTES else argument.scalar.tobytes()
        if len(raw) != kind.size_bytes:
            raise ArgumentSizeError(
                f"the argument {name} has {kind.size_bytes} bytes, but is given {len(raw)}"
            )
        if kind.shape is Shape.AGGREGATE:
            return self._add_argument(
                Extent(name, AddressSpace.CONSTANT, len(raw)), np.frombuffer(raw, np.uint8)
            )
        data = np.frombuffer(raw, kind.dtype)[: kind.count]
        if self.machine.noise:
            data = self.machine.noise.literal(data)
        return Value(data[:, None] if kind.shape is Shape.VECTOR else data)

    def _add_argument(self, extent: Extent, initial: Array | None) -> Value:
        number = len(self.buffers) + len(self._arguments) + 1
        self._arguments[number] = Template(extent, initial)
        return uniform(pointer_to(number), np.int64)
