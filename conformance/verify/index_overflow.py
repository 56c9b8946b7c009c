"""The check for indices that wrap at 32 bits, for specs whose sizes reach that far."""

import contextlib
import dataclasses
from collections.abc import Mapping

import numpy as np

from clref.conformance.core.archive import Archive
from clref.conformance.core.case import Emulation
from clref.conformance.core.pool import Pool
from clref.conformance.core.python_loader import UserFunction
from clref.conformance.core.saved_program import describe_program
from clref.conformance.core.summary import Failure
from clref.conformance.diagnosis.causes import INDEX_WRAPS, Cause
from clref.conformance.diagnosis.locating import locations_of
from clref.conformance.executors.emulated import EMULATOR, settings_for, split_allowed
from clref.conformance.executors.routes import Route
from clref.conformance.specs.cases import origin_of
from clref.conformance.specs.config import Config
from clref.conformance.specs.spec import Spec
from clref.conformance.specs.tensor_keys import OUTPUT_ROLE
from clref.conformance.verify.wording import cause_details, describe_causes
from clref.layouts.errors import BuildError, DeviceError, EmulatorLimit, LaunchError
from clref.layouts.launch.observation import Hazard, Observation
from clref.layouts.launch.program import KernelProgram
from clref.layouts.layout import Layout
from clref.layouts.system.worker import WorkerLost
from clref.opencl_backend.runtime.discovery import Candidate, candidates
from clref.opencl_backend.user.index_overflow import find_wrap
from clref.opencl_backend.user.launching import BUILD_SECONDS, prepare
from clref.reference.emulator.settings import HostBuffer

SIGNED_LIMIT = 2**31
_OF_ADDRESSES = (Hazard.INDEX_OVERFLOW, Hazard.READ_OUT_OF_BOUNDS, Hazard.WRITE_OUT_OF_BOUNDS)


def find_overflow(
    program: KernelProgram | UserFunction,
    layouts: Mapping[str, Layout],
    route: Route,
    emulation: Emulation,
    timeout: float,
) -> tuple[Failure | None, str]:
    """The failure, if an index wraps, and what showed it. Raises `DeviceError` if that stays unknown."""
    if not isinstance(program, KernelProgram):
        raise DeviceError("it needs an OpenCL kernel")
    # A device shows a wrap only through one launch and one output.
    outputs = list(filter(OUTPUT_ROLE.fullmatch, layouts))
    needs_emulator = route.needs_emulator or len(program.launches) > 1 or len(outputs) > 1
    if route.emulates or needs_emulator:
        try:
            seen = _on_emulator(program, layouts, emulation, timeout)
        except (DeviceError, BuildError):
            if needs_emulator:
                raise
        else:
            text = f"{seen[0].remarks[0].at} {seen[0].remarks[0].what}" if seen else None
            return _failure(program, layouts, text, seen) if text else None, EMULATOR
    text, host = _on_device(program, layouts, route.device, timeout)
    seen = ()
    if text and not route.emulates:
        with contextlib.suppress(DeviceError, BuildError):
            seen = _on_emulator(program, layouts, emulation, timeout)
    return _failure(program, layouts, text, seen) if text else None, host


def _on_emulator(
    program: KernelProgram, layouts: Mapping[str, Layout], emulation: Emulation, timeout: float
) -> tuple[Observation, ...]:
    from clref.reference.emulator.running import run

    settings = dataclasses.replace(
        settings_for(emulation, timeout),
        groups=lambda count: [count - 1],
        checks_races=False,
        watches_wraps=True,
    )
    buffers = {
        name: HostBuffer(np.zeros(0, np.uint8), element_bits=each.dtype.size_bits, size_bytes=each.size_bytes)
        for name, each in layouts.items()
    }
    try:
        result = run(program, buffers, settings)
    except LaunchError as error:
        raise DeviceError(f"the last work-group did not run: {error}") from None
    # Nothing that is read means anything, so only addresses count.
    seen = tuple(
        each for each in split_allowed(result.observations, emulation)[0] if each.hazard in _OF_ADDRESSES
    )
    furthest = max(result.reach_bytes[name] * 8 // each.dtype.size_bits for name, each in layouts.items())
    if not seen and furthest < SIGNED_LIMIT:
        raise EmulatorLimit("the last work-group does not reach the end of any tensor")
    return seen


def _on_device(
    program: KernelProgram, layouts: Mapping[str, Layout], chosen: Candidate | None, timeout: float
) -> tuple[str | None, str]:
    devices = (chosen, *candidates()) if chosen else candidates()
    host = next((each for each in devices if not each.description.is_gpu and not each.broken), None)
    if not host:
        raise DeviceError("it needs a CPU device, such as PoCL")
    try:
        with Pool(1) as pool, pool.borrow() as worker:
            worker.call(prepare, host.identity, (program,), 0, timeout=BUILD_SECONDS)
            wrap = worker.call(find_wrap, host.identity, program, layouts, timeout=3 * timeout)
    except (WorkerLost, LaunchError) as error:
        raise DeviceError(f"the last work-group did not finish: {error}") from None
    name = str(host.description)
    if not wrap:
        return None, name
    verb = "written" if wrap.role.startswith("output") else "read"
    return f"{wrap.role} ends at offset {wrap.last_offset}, but {wrap.landed_at} is {verb}", name


def _failure(
    program: KernelProgram, layouts: Mapping[str, Layout], text: str, seen: tuple[Observation, ...]
) -> Failure:
    evidence = "the last work-group ran alone, on address space without memory behind it"
    causes = [Cause(INDEX_WRAPS, f"{text}; index with size_t", evidence)]
    lines = [f"{program.launches[0].entry}: fails at the largest size"]
    lines += [f"  {role}: {layout}" for role, layout in layouts.items()]
    lines += [*(each.text for each in seen), *describe_causes(causes)]
    # The line that overflows is the one to change.
    origins = [each.remarks[1] for each in seen if each.hazard is Hazard.INDEX_OVERFLOW]
    details = {**cause_details(causes), "tensors": {role: str(each) for role, each in layouts.items()}}
    return Failure("\n".join(lines), details={**details, "locations": locations_of(seen, origins)})


def overflow_archive(spec: Spec, config: Config, failure: Failure, device: str) -> Archive:
    """It has layouts but no bytes, since the tensors never existed."""
    described = describe_program(config.program, origin_of(spec, config), spec.emulation)
    facts = {"device": device, "layouts": failure.details["tensors"], "error": failure.text}
    return Archive({"kind": "index overflow", **described, **facts}, {})
