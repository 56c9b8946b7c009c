"""An open device: a connection to it, and what it was measured to do."""

import functools
from typing import Any

from clref.layouts.errors import DeviceError
from clref.opencl_backend.runtime.connection import Connection
from clref.opencl_backend.runtime.description import Identity
from clref.opencl_backend.runtime.discovery import Candidate, find_device, working_devices
from clref.opencl_backend.runtime.inspection import Measurements, clash
from clref.opencl_backend.runtime.libraries import libraries
from clref.opencl_backend.runtime.loader import is_loaded
from clref.opencl_backend.runtime.programs import build, find_entry


class Device(Connection):
    def __init__(self, identity: Identity, measured: Measurements) -> None:
        super().__init__(identity)
        self.traits, self.shortfalls = measured.traits, measured.shortfalls
        self.description = self.description.with_traits(self.traits)
        self.build_options = measured.options

    @property
    def index(self) -> int:
        """Its place in `clref devices`, which is for people. Other processes are given its identity."""
        return find_device(self.identity).index

    def kernel(self, source: str, entry: str) -> Any:
        """A built kernel of ours, with exact divide and sqrt, and without warnings on standard error."""
        return find_entry(build(self.context, source, (*self.build_options, "-w")), entry)


def open_device(spec: Device | Identity | str | int | None = None) -> Device:
    """The device with this identity, index, or text in its name. Each is opened once per process."""
    if isinstance(spec, Device):
        return spec
    obstacles = []
    for candidate in working_devices(spec):
        if not (obstacle := _obstacle(candidate)):
            return _open(candidate)
        obstacles.append(obstacle)
    raise DeviceError(obstacles[0])


@functools.cache
def _obstacle(candidate: Candidate) -> str | None:
    """Some runtimes abort a process that holds another, so a child process tries the mixture first."""
    loaded = [library for library in libraries() if is_loaded(library)]
    if loaded and not is_loaded(candidate.identity.library) and (reason := clash(loaded, candidate.identity)):
        return (
            f"{candidate.description} cannot share a process with {' and '.join(loaded)}, which this one "
            f"has loaded ({reason}); use it in a process of its own"
        )
    return None


@functools.cache
def _open(candidate: Candidate) -> Device:
    return Device(candidate.identity, candidate.measured)
