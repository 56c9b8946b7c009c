"""Run a saved network again."""

from typing import TYPE_CHECKING

from clref.conformance.core import archive
from clref.conformance.core.summary import Failure
from clref.conformance.networks.case import NetworkCase
from clref.conformance.networks.compare import run_guarded

if TYPE_CHECKING:
    from clref.conformance.replay import Request


def replay_network(saved: archive.Archive, request: "Request") -> tuple[Failure | None, str | None]:
    """The network is planned afresh, so a repair of the planner shows too."""
    with archive.reading(request.path):
        case = NetworkCase.from_archive(saved)
    report = run_guarded(case, request.device, request.plugins, request.isolated, request.timeout)
    details = {"layer": report.layer, "findings": [each.to_json() for each in report.findings]}
    return None if report.passed else Failure(str(report), details=details), report.device
