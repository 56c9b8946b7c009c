"""Point at the lines of a built-in kernel that fails on the emulator."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from clref.conformance.core.allocation import Allocation
from clref.conformance.core.comparison import Finding
from clref.conformance.core.report import Report
from clref.conformance.diagnosis.locating import locations_of
from clref.conformance.executors.emulated_device import EmulatedBuffer, EmulatedDevice
from clref.conformance.executors.panel import run_case
from clref.conformance.networks.case import NetworkReport
from clref.layouts.dtypes import Array
from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import Remark
from clref.layouts.launch.program import KernelProgram
from clref.opencl_backend.runtime.device import Device
from clref.reference.emulator.settings import HostBuffer

if TYPE_CHECKING:
    from clref.reference.emulator.running import Store


class _TracingDevice(EmulatedDevice):
    """It collects the stores to one element of an allocation, over all launches."""

    def __init__(self, device: EmulatedDevice, allocation: Allocation, offset: int) -> None:
        super().__init__(device.identity.position, device.timeout)
        self.stores: list[Store] = []
        self._raw, self._offset_bytes = allocation.raw, offset * allocation.layout.dtype.size_bits // 8
        self._traced: EmulatedBuffer | None = None

    def guarded(self, raw: Array, guard_bytes: int) -> tuple[EmulatedBuffer, EmulatedBuffer]:
        whole, inner = super().guarded(raw, guard_bytes)
        if raw is self._raw:
            self._traced = inner
        return whole, inner

    def execute(
        self, program: KernelProgram, buffers: Mapping[str, HostBuffer], names: Mapping[EmulatedBuffer, str]
    ) -> None:
        from clref.reference.emulator.running import stores_to

        if self._traced and self._traced in names:
            self.stores += stores_to(program, buffers, self.settings, names[self._traced], self._offset_bytes)
        super().execute(program, buffers, names)


def locate_built_in(report: Report | NetworkReport, device: Device) -> tuple[list[str], list[dict[str, Any]]]:
    """Lines to add to the report, and its locations. A real device gives neither."""
    if not isinstance(device, EmulatedDevice):
        return [], []
    alone = report.alone if isinstance(report, NetworkReport) else report
    lines, remarks = list[str](), list[Remark]()
    if alone is not None and alone.findings:
        lines, remarks = _last_store(alone, alone.findings[0], device)
    return lines, locations_of(report.observations, remarks)


def _last_store(report: Report, finding: Finding, device: EmulatedDevice) -> tuple[list[str], list[Remark]]:
    offset = int(finding.offsets[0])
    subject = f"{finding.tensor} at offset {offset}"
    tracing = _TracingDevice(device, report.case.before[finding.tensor], offset)
    try:
        run_case(report.case, tracing)
    except EmulatorLimit as limit:
        return [f"the store of {subject} could not be traced: {limit}"], []
    if not tracing.stores:
        return [f"no work-item stores {subject}"], []
    store = tracing.stores[-1]
    item = ", ".join(map(str, store.item))
    lines = [f"{store.at}: work-item ({item}) stores {subject}"]
    lines += [f"  {each.at}: {each.what}" for each in store.callers]
    return lines, [Remark(store.at, f"stores {subject}"), *store.callers]
