"""The check for indices that wrap at 32 bits, for specs whose sizes reach that far."""

from collections.abc import Mapping

from clref.conformance.core.summary import Failure
from clref.conformance.diagnosis.causes import INDEX_WRAPS, Cause
from clref.conformance.specs.sweep import BUILD_SECONDS
from clref.conformance.verify import report
from clref.layouts.errors import DeviceError, LaunchError
from clref.layouts.launch.source import UserKernel
from clref.layouts.layout import Layout
from clref.layouts.system.worker import Worker, WorkerLost
from clref.opencl_backend.runtime.discovery import candidates, find_device
from clref.opencl_backend.user.building import Launch
from clref.opencl_backend.user.index_overflow import find_wrap
from clref.opencl_backend.user.launching import Batch, prepare

SIGNED_LIMIT = 2**31


def replay(
    kernel: UserKernel,
    launch: Launch,
    layouts: Mapping[str, Layout],
    device: str | int | None,
    timeout: float,
) -> tuple[Failure | None, str]:
    """The failure, if an index wraps, and the device. Raises `DeviceError` if that stays unknown."""
    chosen = find_device(device)
    hosts = [each for each in (chosen, *candidates()) if not each.description.is_gpu and not each.broken]
    if not hosts:
        raise DeviceError("it needs a CPU device, such as PoCL")
    batch = Batch(hosts[0].index, kernel, (launch,))
    try:
        with Worker() as worker:
            worker.call(prepare, batch, 0, timeout=BUILD_SECONDS)
            wrap = worker.call(find_wrap, batch, layouts, timeout=3 * timeout)
    except (WorkerLost, LaunchError) as error:
        raise DeviceError(f"the last work-group did not finish: {error}") from None
    if not wrap:
        return None, str(hosts[0].description)
    verb = "written" if wrap.role == "output" else "read"
    text = f"{wrap.role} ends at offset {wrap.last_offset}, but {wrap.landed_at} is {verb}; index with size_t"
    causes = [
        Cause(INDEX_WRAPS, text, "the last work-group ran alone, on address space without memory behind it")
    ]
    lines = [f"  {role}: {layout}" for role, layout in layouts.items()] + report.describe_causes(causes)
    details = {**report.cause_details(causes), "tensors": {role: str(each) for role, each in layouts.items()}}
    return Failure("\n".join([f"{kernel.entry}: fails at the largest size", *lines]), details=details), str(
        hosts[0].description
    )
