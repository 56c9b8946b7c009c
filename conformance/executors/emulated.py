"""Run a user's OpenCL kernel on the emulator. The emulator is imported only when it is needed."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from clref.conformance.core.allocation import Allocation
from clref.conformance.core.case import (
    Case,
    Compiled,
    Coverage,
    Emulation,
    Execution,
    Fusing,
    Mishap,
    Program,
    Symptom,
)
from clref.conformance.executors.signature import check_signature
from clref.layouts.dtypes import Array
from clref.layouts.errors import ArgumentSizeError, BuildError, EmulatorLimit, InputError, LaunchError
from clref.layouts.launch.binding import Access, Binding
from clref.layouts.launch.observation import Hazard, Observation, SourceLine
from clref.layouts.launch.program import KernelProgram
from clref.reference.emulator.rounding import Noise, Rounded
from clref.reference.emulator.settings import STEPS_PER_SECOND, HostBuffer, Settings

if TYPE_CHECKING:
    from clref.reference.emulator.running import Store

EMULATOR = "emulator"


def emulate(case: Case, noise: Noise | None = None) -> Execution:
    """An executor for this process. Raises `EmulatorLimit` for what the emulator cannot run."""
    from clref.reference.emulator.launching import USUAL_SUB_GROUP_SIZE, translated
    from clref.reference.emulator.running import run

    program, settings = case.program, settings_for(case.emulation, case.origin.timeout)
    assert isinstance(program, KernelProgram)
    translation = translated(program, settings)
    kernels = [translation.module.kernels[each.entry] for each in program.launches]
    clash = check_signature(program.launches, [each.parameters for each in kernels], case.bindings)
    required = min(each.required_sub_group_size for each in kernels)
    size = (required or program.sub_group_size or USUAL_SUB_GROUP_SIZE) if translation.uses_sub_groups else 0
    compiled = Compiled("", clash, False, size, bool(required), translation.has_fusable)
    if noise:
        settings = dataclasses.replace(settings, noise=noise, checks_races=False)
    try:
        result = run(program, _buffers(case, watches_results=not noise), settings)
    except ArgumentSizeError as error:
        raise InputError(f"{error}; give it the type that the kernel declares") from None
    except LaunchError as error:
        return Execution(EMULATOR, mishap=Mishap.of(error, Symptom.NO_RUN), compiled=compiled)
    if result.endless:
        return Execution(EMULATOR, {}, Mishap(Symptom.HUNG, result.endless), result.observations, compiled)
    observations, allowed = split_allowed(result.observations, case.emulation)
    after = {name: each.with_raw(result.after[name]) for name, each in case.before.items()}
    rounded = noise.seen if noise else Rounded()
    coverage = Coverage(
        result.lines, result.arms, result.store_lines, allowed, rounded, result.steps, result.stored_types
    )
    return Execution(EMULATOR, after, None, observations, compiled, coverage, result.printed)


def can_translate(program: Program, emulation: Emulation) -> bool:
    from clref.reference.emulator.launching import translated

    try:
        return isinstance(program, KernelProgram) and bool(translated(program, settings_for(emulation, 0)))
    except (BuildError, EmulatorLimit):
        return False


def trace_stores(case: Case, name: str, offset: int) -> "list[Store]":
    """The stores to the element of a tensor at this offset. The last has the loads that fed it."""
    from clref.reference.emulator.running import trace

    assert isinstance(case.program, KernelProgram)
    settings = settings_for(case.emulation, case.origin.timeout)
    return trace(
        case.program, _buffers(case, False), settings, name, offset * case.layouts[name].dtype.size_bits // 8
    )


def settings_for(emulation: Emulation, timeout: float) -> Settings:
    extensions = None if emulation.extensions is None else frozenset(emulation.extensions)
    settings = Settings(extensions, emulation.fusing is Fusing.FUSED, int(timeout * STEPS_PER_SECOND))
    return dataclasses.replace(settings, groups=lambda _: emulation.groups) if emulation.groups else settings


def split_allowed(
    observations: tuple[Observation, ...], emulation: Emulation
) -> tuple[tuple[Observation, ...], tuple[Observation, ...]]:
    """Those that count, and those that the user says are meant."""

    def is_allowed(observation: Observation) -> bool:
        kinds = {observation.hazard, Hazard.RACE if observation.hazard is Hazard.SUB_GROUP_RACE else None}
        return any(
            entry in kinds or any(_is_line(entry, each.at) for each in observation.remarks)
            for entry in emulation.allow
        )

    allowed = tuple(filter(is_allowed, observations))
    return tuple(each for each in observations if each not in allowed), allowed


def _is_line(entry: str, at: SourceLine) -> bool:
    """A file may be named by the end of its path."""
    file, _, line = entry.rpartition(":")
    parts = PurePosixPath(file).parts
    return bool(file) and line == str(at.line) and PurePosixPath(at.file).parts[-len(parts) :] == parts


def _buffers(case: Case, watches_results: bool) -> Mapping[str, HostBuffer]:
    return {each.name: _buffer(each, case.before[each.name], watches_results) for each in case.bindings}


def _buffer(binding: Binding, allocation: Allocation, watches_results: bool) -> HostBuffer:
    layout = binding.layout
    return HostBuffer(
        allocation.raw,
        allocation.guard_bytes,
        0 if binding.access is Access.SCRATCH else layout.dtype.size_bits,
        is_written=binding.access is not Access.READ,
        is_initialised=binding.access is not Access.SCRATCH or binding.has_init,
        results=functools.partial(_data_bytes, binding) if binding.is_output and watches_results else None,
        image=binding.image_format,
        tensor=binding.tensor,
    )


def _data_bytes(binding: Binding) -> Array:
    layout = binding.tensor or binding.layout
    is_data, bits = np.zeros(binding.layout.size_bytes, bool), layout.dtype.size_bits
    is_data[layout.offsets().reshape(-1, 1) * bits // 8 + np.arange(max(bits // 8, 1))] = True
    return is_data
