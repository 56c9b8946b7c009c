"""The check for indices that wrap at 32 bits, for specs whose sizes reach that far."""

from collections.abc import Mapping

from clref.conformance.core.archive import Archive, describe_program
from clref.conformance.core.pool import Pool
from clref.conformance.core.python_loader import UserFunction
from clref.conformance.core.summary import Failure
from clref.conformance.diagnosis.causes import INDEX_WRAPS, Cause
from clref.conformance.executors.in_worker import BUILD_SECONDS
from clref.conformance.specs.config import Config
from clref.conformance.specs.samples import origin_of
from clref.conformance.specs.spec import Spec
from clref.conformance.verify.wording import cause_details, describe_causes
from clref.layouts.errors import DeviceError, LaunchError
from clref.layouts.launch.program import KernelProgram
from clref.layouts.layout import Layout
from clref.layouts.system.worker import WorkerLost
from clref.opencl_backend.runtime.description import Identity
from clref.opencl_backend.runtime.discovery import candidates, find_device
from clref.opencl_backend.user.index_overflow import find_wrap
from clref.opencl_backend.user.launching import prepare

SIGNED_LIMIT = 2**31


def find_overflow(
    program: KernelProgram | UserFunction,
    layouts: Mapping[str, Layout],
    device: Identity | str | int | None,
    timeout: float,
) -> tuple[Failure | None, str]:
    """The failure, if an index wraps, and the device. Raises `DeviceError` if that stays unknown."""
    if not isinstance(program, KernelProgram):
        raise DeviceError("it needs an OpenCL kernel")
    devices = (find_device(device), *candidates())
    host = next((each for each in devices if not each.description.is_gpu and not each.broken), None)
    if not host:
        raise DeviceError("it needs a CPU device, such as PoCL")
    try:
        with Pool(1) as pool, pool.borrow() as worker:
            worker.call(prepare, host.identity, (program,), 0, timeout=BUILD_SECONDS)
            wrap = worker.call(find_wrap, host.identity, program, layouts, timeout=3 * timeout)
    except (WorkerLost, LaunchError) as error:
        raise DeviceError(f"the last work-group did not finish: {error}") from None
    if not wrap:
        return None, str(host.description)
    verb = "written" if wrap.role == "output" else "read"
    text = f"{wrap.role} ends at offset {wrap.last_offset}, but {wrap.landed_at} is {verb}; index with size_t"
    evidence = "the last work-group ran alone, on address space without memory behind it"
    causes = [Cause(INDEX_WRAPS, text, evidence)]
    lines = [f"{program.launches[0].entry}: fails at the largest size"]
    lines += [f"  {role}: {layout}" for role, layout in layouts.items()] + describe_causes(causes)
    details = {**cause_details(causes), "tensors": {role: str(each) for role, each in layouts.items()}}
    return Failure("\n".join(lines), details=details), str(host.description)


def overflow_archive(spec: Spec, config: Config, failure: Failure, device: str) -> Archive:
    """It has layouts but no bytes, since the tensors never existed."""
    described = describe_program(config.program, origin_of(spec, config), spec.tolerances[spec.outputs[0]])
    return Archive(
        {**described, "device": device, "far": failure.details["tensors"], "error": failure.text}, {}
    )
