"""Choose what runs a user's kernel: the emulator, a device, both, or Python."""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from clref.conformance.core.pool import Pool
from clref.conformance.core.python_loader import UserFunction, by_name
from clref.conformance.executors.emulated import EMULATOR
from clref.layouts.errors import BuildError, DeviceError, first_error
from clref.layouts.launch.program import KernelProgram
from clref.layouts.launch.source import KernelSource
from clref.opencl_backend.runtime.description import Identity
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.discovery import Candidate, candidates, find_device
from clref.opencl_backend.user.building import Lacks

Wanted: TypeAlias = Device | Identity | str | int | None
"""A device as a caller may name it."""
UNSEEN_GUARDS = "writes just outside a buffer, since the probe found that this device does not show them"
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Route:
    """With neither the emulator nor a device, the kernel is a Python callable."""

    emulates: bool = False
    device: Candidate | None = None
    """It runs every case, after the emulator if there is that too."""
    needs_emulator: bool = False
    """The emulator was asked for. Otherwise a device stands in for what it cannot run."""
    stand_in: Candidate | None = None
    """That device, if it is not the usual one."""
    is_isolated: bool = True
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str | None:
        names = [EMULATOR] if self.emulates else []
        return " and ".join([*names, str(self.device.description)] if self.device else names) or None

    def pool(self, jobs: int) -> Pool:
        jobs = jobs if self.is_isolated else 0
        if device := self.device or self.stand_in:
            return Pool(jobs, device.identity.library)
        return Pool(jobs, EMULATOR if self.emulates else None)


def is_emulator(wanted: Wanted) -> bool:
    if isinstance(wanted, Device | Identity):
        return (wanted.identity if isinstance(wanted, Device) else wanted).platform == EMULATOR
    text = os.environ.get("CLREF_DEVICE", "") if wanted is None else wanted
    return isinstance(text, str) and text.strip().lower() == EMULATOR


def on_capable_route(
    kernel: KernelSource | KernelProgram | UserFunction,
    wanted: Wanted,
    work: Callable[[Route], _Result],
    sanitize: bool = False,
) -> _Result:
    """Do the work on what the user chose, or else on the emulator and on a GPU if there is one."""
    if isinstance(kernel, UserFunction):
        return work(Route(is_isolated=by_name(kernel) is not None))
    if is_emulator(wanted):
        return work(Route(emulates=True, needs_emulator=True))
    if wanted is not None or os.environ.get("CLREF_DEVICE", "").strip():
        device = find_device(wanted.identity if isinstance(wanted, Device) else wanted)
        return work(Route(sanitize, device, sanitize))
    route = Route(emulates=True, needs_emulator=sanitize)
    if gpu := next((each for each in _devices() if each.description.is_gpu and not each.broken), None):
        try:
            return work(dataclasses.replace(route, device=gpu))
        except (Lacks, BuildError) as error:
            note = f"{gpu.description} was left out: {first_error(error)}"
            route = dataclasses.replace(route, notes=(note,))
    try:
        return work(route)
    except Lacks as lacks:
        for other in _devices():
            if other.has(lacks.need):
                return work(dataclasses.replace(route, stand_in=other))
        raise


def _devices() -> tuple[Candidate, ...]:
    try:
        return candidates()
    except DeviceError:
        return ()
