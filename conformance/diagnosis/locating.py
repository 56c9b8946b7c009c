"""Point at the lines of a failure, with the emulator's help wherever the case ran."""

import contextlib
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from clref.conformance.core.comparison import Fault
from clref.conformance.core.report import Report
from clref.conformance.diagnosis.tracing import Needs, Trace, trace_element
from clref.conformance.executors.emulated import EMULATOR
from clref.conformance.executors.panel import Panel
from clref.layouts.errors import BuildError, EmulatorLimit
from clref.layouts.launch.observation import Observation, Remark
from clref.layouts.launch.program import KernelProgram

MOST_LOCATIONS = 5
_MOST_TRACES = 2


@dataclass
class Located:
    observations: tuple[Observation, ...] = ()
    traces: list[Trace] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    disagrees: bool = False
    """A device fails the case, and the emulator finds nothing wrong with it."""

    def lines(self) -> list[str]:
        return [*(line for each in self.traces for line in each.lines), *self.notes]

    def locations(self) -> list[dict[str, Any]]:
        stray = [remark for each in self.traces for remark in each.stray_loads[:3]]
        stores = [remark for each in self.traces for remark in each.stores]
        return locations_of(self.observations, [*stray[:3], *stores])


def locations_of(observations: tuple[Observation, ...], traced: list[Remark]) -> list[dict[str, Any]]:
    """One for each line, the most telling first: the faults, the trace, then the faults' context."""
    faults = [each.remarks[0] for each in observations]
    context = [remark for each in observations for remark in each.remarks[1:] if remark.at.line]
    first: dict[object, Remark] = {}
    for remark in (*faults[:3], *traced, *faults[3:], *context):
        first.setdefault(remark.at, remark)
    return [
        {"file": at.file, "line": at.line, "what": what} for at, what in list(first.values())[:MOST_LOCATIONS]
    ]


def locate(
    panel: Panel,
    report: Report,
    needs: Needs | None,
    excuse: Callable[[Report], Report] = lambda report: report,
) -> Located:
    """Trace the first element of each of the first findings."""
    if not isinstance(report.case.program, KernelProgram):
        return Located()
    try:
        emulated = report if report.device == EMULATOR else panel.judge_emulated(report.case, excuse)
    except (EmulatorLimit, BuildError) as error:
        return Located(notes=[f"no line can be named, since the emulator cannot run this case: {error}"])
    if emulated.passed:
        note = f"the emulator passes this case and sees no fault in it, so it and {report.device} disagree"
        return Located(notes=[f"{note}; the driver is a suspect"], disagrees=True)
    found = Located(emulated.execution.observations)
    # A wrong value tells more than a slot that nobody wrote.
    findings = sorted(
        emulated.findings, key=lambda each: each.kind in (Fault.NEVER_WRITTEN, Fault.NOT_ZEROED)
    )
    for finding in findings[:_MOST_TRACES]:
        with contextlib.suppress(EmulatorLimit):
            found.traces.append(
                trace_element(panel.worker, emulated, finding.tensor, int(finding.offsets[0]), needs)
            )
    return found


def with_observations(report: Report, located: Located) -> Report:
    """A device's report, with what the emulator saw in the same case."""
    return Report(
        report.case, dataclasses.replace(report.execution, observations=located.observations), report.findings
    )
