"""Say how far results are off: in a failure, and in a pass that allowed for rounding."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from clref.conformance.core.comparison import Fault
from clref.conformance.core.report import Report
from clref.conformance.core.tolerance import distance, last_place
from clref.conformance.executors.gauge import Gauge
from clref.conformance.executors.panel import Panel
from clref.conformance.specs.leeway import Passed
from clref.conformance.specs.sensitivity import precision, truth_spreads
from clref.conformance.specs.spec import Spec
from clref.conformance.specs.sweep import Sweep
from clref.layouts.dtypes import F16
from clref.layouts.errors import BuildError, EmulatorLimit

_UNSTABLE, _UNSTABLE_IN_HALF = 512, 16
"""Errors in units of what the last place of the inputs can do. Half has too few bits for the first limit."""


def measures(report: Report, name: str, place: tuple[int, ...]) -> dict[str, Any]:
    """An element's error, and what it was allowed. A figure that is not finite is None."""
    tolerance, result = report.case.tolerances[name], report.execution.after[name].data
    expected = tolerance.nearest(report.case.expected[name], result)
    wanted, got = np.atleast_1d(expected[place], result[place])
    error = float(tolerance.errors(expected, result)[place])
    allowed = max(tolerance.room(expected)[place], tolerance.ulp * last_place(expected)[place])
    is_finite = bool(np.isfinite(error))
    return {
        "tensor": name,
        "at": dict(zip(report.case.layouts[name].axes, place, strict=True)),
        "absolute": error if is_finite else None,
        "relative": error / abs(float(wanted[0])) if is_finite and wanted[0] else None,
        "ulp": int(distance(wanted, got)[0]) if is_finite else None,
        "allowed": float(allowed) if np.isfinite(allowed) else None,
    }


def _rounded(number: float) -> str:
    """To two digits, but 260 and not 2.6e+02."""
    return f"{float(f'{number:.2g}'):g}"


def describe_measures(found: dict[str, Any]) -> str:
    if found["absolute"] is None:
        return "not finite"
    relative = "" if found["relative"] is None else f"{_rounded(found['relative'])} relative, "
    allowed = (
        f"up to {_rounded(found['allowed'])} was allowed" if found["allowed"] else "no error was allowed"
    )
    return f"{_rounded(found['absolute'])} absolute, {relative}{found['ulp']:,} ULP; {allowed}"


def largest_error(report: Report) -> dict[str, Any] | None:
    """Of the wrong elements of the first output that has any."""
    for finding in report.findings:
        if finding.kind is Fault.WRONG and not finding.layout.dtype.is_sign:
            name, places = finding.tensor, tuple(finding.layout.coordinates_at(finding.offsets).values())
            result = report.execution.after[name].data
            worst = report.case.tolerances[name].errors(report.case.expected[name], result)[places].argmax()
            return measures(report, name, tuple(int(each[worst]) for each in places))
    return None


def allowed_errors(sweep: Sweep) -> tuple[list[str], list[dict[str, Any]]]:
    """For a pass: notes, and the same as data, on the largest error of each output and type."""
    by_type: dict[tuple[str, str], list[tuple[Passed, float]]] = {}
    for passed, largest in sweep.leeway.worst():
        key = (passed.output, passed.config.layouts[passed.output].dtype.name)
        by_type.setdefault(key, []).append((passed, largest))
    notes, details = [], []
    for (name, dtype), records in by_type.items():
        passed, _ = max(records, key=lambda each: each[0].error / max(each[1], each[0].error))
        found = measures(passed.report, name, passed.place)
        notes.append(
            f"the largest error that passed in {name} ({dtype}) is {describe_measures(found)}"
            f"\n  it arose at {passed.config}, when the inputs held {passed.kind}"
        )
        warning = _instability(sweep, records)
        details.append({**found, "dtype": dtype, "sizes": dict(passed.config.sizes), "warning": warning})
        notes += [f"warning: {warning}"] if warning else []
    return notes, details


def _instability(sweep: Sweep, records: list[tuple[Passed, float]]) -> str | None:
    def units(record: tuple[Passed, float]) -> float:
        (error, config, _, report, name, place), largest = record
        if report.case.tolerances[name].measured is None or not config.layouts[name].dtype.is_float:
            return 0
        spread = truth_spreads(sweep.truth, config, report.case.inputs)[name][place]
        return error / unit if (unit := float(spread) + precision(config) * largest) else 0

    times, passed = max(((units(each), each[0]) for each in records), key=lambda pair: pair[0])
    has_half = precision(passed.config) >= F16.epsilon
    if times <= (_UNSTABLE_IN_HALF if has_half else _UNSTABLE):
        return None
    at = None
    with sweep.pool.borrow() as worker, contextlib.suppress(EmulatorLimit, BuildError):
        gauge = Gauge(passed.report.case, Panel(sweep.route, worker, sweep.ledger).emulator)
        at = gauge.line_of_most_error(passed.output, passed.place)
    return (
        f"the kernel is unstable, so a fault could hide in its allowance. At {passed.config}, "
        f"on {passed.kind}, its rounding gives an error of {_rounded(passed.error)}, which is "
        f"{times:,.0f} times what the precision of the inputs explains"
        + (f". Most of it arises at {at}" if at else "")
    )


def loose_tolerances(spec: Spec) -> Iterator[str]:
    for name in spec.outputs:
        for dtype in spec.dtypes(name):
            for setting in spec.stated(name, dtype).too_loose(dtype):
                key = setting.split()[0]
                yield (
                    f"warning: {setting} is looser than the whole precision of {dtype}, so nearly any {name} "
                    f"passes; leave it out, or give a table such as {key} = {{ f32 = ... }}"
                )
