"""Random networks as a subject of `check`."""

from collections.abc import Callable
from dataclasses import dataclass

from clref.conformance.generation.picker import Picker
from clref.conformance.networks.case import NetworkReport
from clref.conformance.networks.graphs import build_network
from clref.conformance.networks.stepwise import run_network_case
from clref.opencl_backend.build.kernel import SupportKey
from clref.opencl_backend.runtime.device import Device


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
