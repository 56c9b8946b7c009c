"""Find the devices that work, and choose one. No runtime is loaded into this process."""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from clref.layouts.errors import DeviceError, InputError, quote
from clref.opencl_backend.runtime.description import DeviceDescription, Identity, Traits
from clref.opencl_backend.runtime.inspection import Measurements, list_devices, measure
from clref.opencl_backend.runtime.libraries import libraries, missing_linker

OTHER_WAYS = "install a GPU driver or your system's PoCL (Debian, Ubuntu: apt-get install pocl-opencl-icd)"


@dataclass(frozen=True, eq=False)
class Candidate:
    """A device that some runtime lists. It is probed, in a child process, when first asked about."""

    identity: Identity
    description: DeviceDescription

    @property
    def missing_tool(self) -> str | None:
        return (
            missing_linker() if self.description.platform == "PoCL" and not self.description.is_gpu else None
        )

    @cached_property
    def measured(self) -> Measurements:
        return Measurements(self.missing_tool) if self.missing_tool else measure(self.identity)

    @property
    def index(self) -> int:
        """Its place in `clref devices`, which is for people. Other processes are given its identity."""
        return candidates().index(self)

    @property
    def broken(self) -> str | None:
        """Why the device is of no use."""
        return self.measured.broken

    @property
    def traits(self) -> Traits:
        return self.measured.traits

    @property
    def shortfalls(self) -> list[str]:
        return self.measured.shortfalls

    def has(self, need: str) -> bool:
        """Whether it works, and has the feature, the language or the trait of this name."""
        is_listed = need in (*self.description.features, *self.description.languages)
        return not self.broken and (is_listed or vars(self.traits).get(need, False))


@functools.cache
def _runtime(library: str) -> tuple[list[Candidate], str | None]:
    devices, failure = list_devices(library)
    return [Candidate(*device) for device in devices.items()], failure


@functools.cache
def candidates() -> tuple[Candidate, ...]:
    """Every listed device, the preferred first: GPUs, then those with more features, then newer drivers."""
    found: dict[object, Candidate] = {}
    for library in libraries():
        for each in _runtime(library)[0]:
            # One runtime may be registered both by name and by path.
            found.setdefault((each.description, each.identity.position), each)
    return tuple(sorted(found.values(), key=_preference))


def _preference(candidate: Candidate) -> tuple[object, ...]:
    found, identity = candidate.description, candidate.identity
    newest = [-int(number) for number in re.findall(r"\d+", found.version)]
    return not found.is_gpu, -len(found.features), identity.platform, newest, found.name, identity.position


def failed_runtimes() -> dict[str, str]:
    """The libraries that gave no device, each with the reason."""
    return {library: failure for library in libraries() if (failure := _runtime(library)[1])}


def find_device(spec: Identity | str | int | None = None) -> Candidate:
    """The first working device with this identity, index, or text in its name; by default CLREF_DEVICE's."""
    return next(working_devices(spec))


def working_devices(spec: Identity | str | int | None) -> Iterator[Candidate]:
    """All that `find_device` could mean, each probed only when its turn comes. There is at least one."""
    if isinstance(spec, Identity):
        listed, failure = _runtime(spec.library)
        matching = [each for each in listed if each.identity == spec]
        if not matching:
            raise DeviceError(f"{spec.name} is gone: {failure or 'its runtime no longer lists it'}")
    else:
        matching = _matching(
            str(os.environ.get("CLREF_DEVICE", "") if spec is None else spec).strip().lower()
        )
    if all(each.broken for each in matching):
        first = matching[0]
        reason = first.missing_tool or f"{first.broken}; {_way_out()}"
        raise DeviceError(f"{first.description} does not work: {reason}")
    return (each for each in matching if not each.broken)


def _matching(text: str) -> list[Candidate]:
    if text == "emulator":
        raise InputError(
            "the emulator serves clref's checks, but this needs a real OpenCL device; "
            "name one of `clref devices`, or name none and unset CLREF_DEVICE"
        )
    # A small number is an index even when no device has it, and must not match the 100 of a model's name.
    is_index = text.isdecimal() and len(text) < 3
    names = {
        each: f"{each.description} {each.identity.platform} {each.description.version}".lower()
        for each in candidates()
    }
    matching = [
        each for each, name in names.items() if (text == str(each.index) if is_index else text in name)
    ]
    if matching:
        return matching
    # Several runtimes may fail for one reason.
    failures = {
        reason: f"{Path(library).name or 'the runtime'} gives none: {reason}"
        for library, reason in failed_runtimes().items()
        if not candidates() or (not is_index and text in Path(library).name.lower())
    }
    if failures or not candidates():
        wanted = f" for {quote(text)}" if text else ""
        raise DeviceError("; ".join([f"no OpenCL device was found{wanted}", *failures.values(), _way_out()]))
    listing = "; ".join(f"{each.index}: {each.description}" for each in candidates())
    raise InputError(f"no device matches {quote(text)}; choose by index or name from {listing}")


def _way_out() -> str:
    hint = f"run `clref devices --install` to fetch PoCL, or {OTHER_WAYS}"
    if os.environ.get("OCL_ICD_VENDORS"):
        return f"unset OCL_ICD_VENDORS, which limits the runtimes; if need be, {hint}"
    return hint
