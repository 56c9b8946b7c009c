"""The failure of a captured launch, in words and as data."""

import contextlib
import dataclasses
import shlex
from collections.abc import Sequence

from clref.conformance.captures.agreement import by_region, whole_layout
from clref.conformance.captures.folders import AFTER, SOURCE_FILE
from clref.conformance.core.case import Case, Execution
from clref.conformance.core.comparison import Finding
from clref.conformance.core.report import Report
from clref.conformance.core.summary import Failure
from clref.conformance.diagnosis.locating import Located
from clref.conformance.diagnosis.tracing import trace_element
from clref.layouts.errors import EmulatorLimit, listing
from clref.layouts.launch.observation import ALLOWABLE, Observation
from clref.layouts.launch.program import KernelProgram
from clref.layouts.system.worker import InlineWorker

_PRINTED_LINES = 20


def describe_failure(
    case: Case,
    emulated: Execution,
    report: Report,
    overruns: list[Finding],
    missing: Sequence[str],
    shown_source: str,
) -> Failure:
    """`report` is on the recorded buffers, of which `missing` are not there."""
    program, findings = case.program, by_region(report)
    assert isinstance(program, KernelProgram)
    launch, located = program.launches[0], _located(report, emulated, findings)
    tensors = {each.name: str(each.tensor) for each in case.bindings if each.tensor}
    lines = [
        f"{case.origin.name}: {launch.entry}; {program}",
        *(f"  {name}: {each}" for name, each in tensors.items()),
    ]
    lines += [report.error] if report.error else []
    for observation in emulated.observations:
        first, *rest = observation.text.split("\n")
        code = program.source.line_at(observation.remarks[0].at)
        lines += [first, *([f"      {code}"] if code else []), *rest]
    lines += [each.heading for each in overruns]
    if findings:
        lines.append("the recorded buffers differ beyond rounding; the emulator's value is the expected one:")
        lines += [*map(str, findings), *located.lines()]
    elif missing:
        lines.append(f"{AFTER} lacks {listing(missing)}; the program may have ended in this launch")
    elif not report.error:
        lines.append("the recorded buffers agree with the emulator's")
    lines += _ways_out(emulated.observations) if not report.error else []
    if printed := emulated.printed.splitlines():
        lines += ["the kernel printed:", *(f"  {each}" for each in printed[:_PRINTED_LINES])]
    details = {
        "launch": case.origin.name,
        "kernel": launch.entry,
        "tensors": tensors,
        "global_size": launch.global_size,
        "local_size": launch.local_size,
        "error": report.error or None,
        "findings": [each.to_json() for each in (*overruns, *findings)],
        "sanitizer": [each.text for each in emulated.observations] or None,
        "locations": [
            each | {"file": shown_source} if each["file"] == SOURCE_FILE else each
            for each in located.locations()
        ],
    }
    return Failure("\n".join(lines), details=details)


def _located(report: Report, emulated: Execution, findings: list[Finding]) -> Located:
    located, case = Located(emulated.observations), report.case
    # A trace speaks of the coordinates in each binding's layout.
    bindings = tuple(each._replace(layout=whole_layout(each)) for each in case.bindings)
    whole = Report(dataclasses.replace(case, bindings=bindings), emulated, findings)
    for finding in findings[:1]:
        with contextlib.suppress(EmulatorLimit):
            located.traces.append(
                trace_element(InlineWorker(), whole, finding.tensor, int(finding.offsets[0]), None)
            )
    return located


def _ways_out(observations: Sequence[Observation]) -> list[str]:
    if not observations:
        return []
    lines = ",".join(dict.fromkeys(str(each.remarks[0].at) for each in observations))
    kinds = list(dict.fromkeys(each.hazard for each in observations))
    everywhere = f", or for every line --allow {','.join(kinds)}" if set(kinds) <= set(ALLOWABLE) else ""
    return [f"if that is meant, pass --allow {shlex.quote(lines)}{everywhere}"]
