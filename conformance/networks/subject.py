"""Random networks as a subject of `check`."""

from collections.abc import Callable
from dataclasses import dataclass

from clref.conformance.networks.case import NetworkReport
from clref.conformance.networks.graphs import build_network
from clref.conformance.networks.walk import run_network_case
from clref.conformance.picking import Picker
from clref.opencl_backend.device import Device
from clref.opencl_backend.kernel import SupportKey


@dataclass(frozen=True)
class NetworkSubject:
    op: str = "network"
    name: str = "planned_network"

    @property
    def key(self) -> SupportKey:
        return SupportKey()

    def prepare(
        self, pick: Picker, device: Device, stream: int, specialised: bool
    ) -> Callable[[bool], NetworkReport]:
        case = build_network(pick, device.description, stream, specialised)

        def run(launch: bool) -> NetworkReport:
            plan = case.plan(device.description)
            return run_network_case(case, device, plan) if launch else NetworkReport(case, str(device), plan)

        return run
