"""Find the devices that work, and choose one."""

import functools
import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from clref.layouts.errors import DeviceError, InputError, quote
from clref.layouts.system import disk_cache
from clref.layouts.system.worker import Worker, WorkerLost
from clref.opencl_backend.runtime import probe
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.loader import INSTALL_HINT, all_devices, describe, missing_tool
from clref.opencl_backend.runtime.programs import read_source

_PROBE_SECONDS = 120


@dataclass(frozen=True, eq=False)
class Candidate:
    """A device that some runtime lists. It is probed, in a child process, when first asked about."""

    index: int
    identity: tuple[Any, ...]
    handle: Any
    description: DeviceDescription

    @cached_property
    def _probed(self) -> dict[str, Any]:
        if missing := missing_tool(self.description):
            return {"broken": missing}
        key = (self.identity, probe.NEEDED, read_source(probe.SOURCE))
        if saved := disk_cache.load(*key):
            return dict(json.loads(saved))
        try:
            with Worker() as worker:
                found = worker.call(probe.probe, self.identity, timeout=_PROBE_SECONDS)
        except (DeviceError, WorkerLost) as error:
            return {"broken": f"it cannot run a test kernel ({error}); {INSTALL_HINT}"}
        disk_cache.store(json.dumps(found).encode(), *key)
        return found

    @property
    def broken(self) -> str | None:
        """Why the device is of no use, with the fix."""
        return self._probed.get("broken")

    @property
    def facts(self) -> dict[str, bool]:
        return dict(self._probed.get("facts", {}))

    @property
    def build_options(self) -> tuple[str, ...]:
        return tuple(self._probed["options"])

    @property
    def shortfalls(self) -> list[str]:
        """What bit-exact results rely on, and this device lacks."""
        return [name for name in probe.NEEDED if not self.facts.get(name)]


@functools.cache
def candidates() -> tuple[Candidate, ...]:
    """Every listed device, the preferred first: GPUs, then those with more features."""
    found = [(identity, handle, describe(handle)) for identity, handle in all_devices().items()]
    found.sort(key=lambda entry: (not entry[2].is_gpu, -len(entry[2].features), entry[0]))
    return tuple(Candidate(index, *entry) for index, entry in enumerate(found))


def find_device(spec: str | int | None = None) -> Candidate:
    """The first working device that has this index or this text in its name; by default CLREF_DEVICE's."""
    text = str(os.environ.get("CLREF_DEVICE", "") if spec is None else spec).strip().lower()
    if not candidates():
        raise DeviceError(f"no OpenCL device was found; {INSTALL_HINT}")
    matching = [each for each in candidates() if text == str(each.index)]
    # A small number is an index even when no device has it, and must not match the 100 of a model's name.
    if not matching and not (text.isdecimal() and len(text) < 3):
        matching = [each for each in candidates() if text in f"{each.description} {each.identity[0]}".lower()]
    if not matching:
        listing = "; ".join(f"{each.index}: {each.description}" for each in candidates())
        raise InputError(f"no device matches {quote(text)}; choose by index or name from {listing}")
    for candidate in matching:
        if not candidate.broken:
            return candidate
    raise DeviceError(f"{matching[0].description} does not work: {matching[0].broken}")
