"""Judge the buffers that a device recorded. What is expected of them is the emulator's own result."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from clref.conformance.captures.recording import element_type, row
from clref.conformance.core.allocation import Allocation
from clref.conformance.core.case import Case, Execution
from clref.conformance.core.comparison import Fault, Finding
from clref.conformance.core.report import Report, judge
from clref.conformance.core.tolerance import Measure, Tolerance, errors_between, largest_finite
from clref.conformance.executors.emulated import emulate
from clref.conformance.executors.gauge import Gauge
from clref.layouts.dtypes import Array, DataType
from clref.layouts.launch.binding import Access, Binding
from clref.layouts.launch.program import KernelProgram
from clref.layouts.layout import Layout, Region
from clref.reference.emulator.settings import STEPS_PER_SECOND

RELAXED_SHARE = 2**-10
"""The share of the largest result by which relaxed functions, with their 8192 ULP, may make a device err."""
_RECORDED = "the device that was recorded"
_LEAST_RERUNS = 24


def judge_recorded(case: Case, emulated: Execution, recorded: Mapping[str, Array]) -> Report:
    """Without any allowance for rounding. `recorded` has the bytes of each buffer after the launch.

    A buffer may be an arena of which a launch touches little, so only the part that changed counts as data.
    """
    bindings, before, plain, after = [], dict(case.before), dict(emulated.after), {}
    for binding in case.bindings:
        name = binding.name
        if name in recorded:
            dtype = _stored_type(binding, emulated)
            old, ours, theirs = (
                raw.view(dtype.unsigned) for raw in (before[name].raw, plain[name].raw, recorded[name])
            )
            theirs = _without_what_is_free(binding, old, ours, theirs, bool(case.emulation.groups))
            if (changed := (ours != old) | (theirs != old)).any():
                start, rest = int(changed.argmax()), int(changed[::-1].argmax())
                layout = row(dtype, changed.size - start - rest, start, rest)
                binding = binding._replace(layout=layout, access=Access.READ_WRITE)
                before[name], plain[name], after[name] = (
                    Allocation(layout, 0, each.view(np.uint8)) for each in (old, ours, theirs)
                )
        bindings.append(binding)
    expected = {name: plain[name].data for name in after}
    tolerances = {each.name: _tolerance(each, expected[each.name]) for each in bindings if each.name in after}
    case = dataclasses.replace(
        case, bindings=tuple(bindings), before=before, expected=expected, tolerances=tolerances
    )
    return judge(case, lambda case: dataclasses.replace(emulated, device=_RECORDED, after=after))


def allowing_for_rounding(report: Report, emulated: Execution) -> Report:
    """Relaxed mathematics may earn a kernel any allowance at all, so it excuses small errors only."""
    program = report.case.program
    assert isinstance(program, KernelProgram)
    if report.findings:
        report = with_measured_rounding(report, emulated, is_relaxed=False)
    if report.findings and program.source.relaxing_option and is_near(report, RELAXED_SHARE):
        report = with_measured_rounding(report, emulated, is_relaxed=True)
    return report


def with_measured_rounding(report: Report, emulated: Execution, is_relaxed: bool) -> Report:
    case = report.case
    plain = {name: case.before[name].with_raw(emulated.after[name].raw) for name in case.expected}
    gauge = Gauge(
        case, emulate, dataclasses.replace(emulated, after=plain), has_truth=False, is_relaxed=is_relaxed
    )
    # A device may round to the very value that the element had before, so that proves nothing here.
    wrong = {each.tensor: dataclasses.replace(each, kind=Fault.WRONG) for each in report.findings}
    most_runs = max(_LEAST_RERUNS, case.origin.timeout * STEPS_PER_SECOND / max(emulated.coverage.steps, 1))
    return gauge.judge(dataclasses.replace(report, findings=list(wrong.values())), True, most_runs)


def is_near(report: Report, share: float) -> bool:
    """Whether no error exceeds this share of the largest result.

    Only finite results count, since a relaxed device need not keep infinities and NaN.
    """
    for name in {each.tensor for each in report.findings}:
        expected, recorded = report.case.expected[name], report.execution.after[name].data
        room = share * largest_finite([expected[expected != report.case.before[name].data]])
        is_far = ~report.case.tolerances[name].accepts(expected, recorded) & np.isfinite(expected)
        if expected.dtype.kind != "f" or (errors_between(expected, recorded)[is_far] > room).any():
            return False
    return True


def by_region(report: Report) -> list[Finding]:
    """The findings in terms of each buffer's tensor, or else of the whole buffer."""
    bindings, found = {each.name: each for each in report.case.bindings}, []
    for finding in report.findings:
        layout = whole_layout(bindings[finding.tensor])
        found += split_by_region(dataclasses.replace(finding, layout=layout))
    return found


def whole_layout(binding: Binding) -> Layout:
    return binding.tensor or row(binding.layout.dtype, binding.layout.size_elements)


def split_by_region(finding: Finding) -> list[Finding]:
    offsets, regions = finding.offsets, finding.layout.regions_at(finding.offsets)
    masks = {
        finding.kind: regions[Region.DATA],
        Fault.IN_PADDING: regions[Region.PADDING],
        Fault.IN_LANES: regions[Region.LANE],
        Fault.PAST_END: offsets >= finding.layout.size_slots,
    }
    return [
        Finding(
            finding.tensor, kind, offsets[mask], finding.expected[mask], finding.actual[mask], finding.layout
        )
        for kind, mask in masks.items()
        if mask.any()
    ]


def _stored_type(binding: Binding, emulated: Execution) -> DataType:
    """Many kernels take bytes or void, and cast the pointer. Their stores then tell what a buffer holds."""
    declared, stored = binding.layout.dtype, emulated.coverage.stored_types.get(binding.name)
    floats = {each for each in stored or () if each.kind == "f"}
    if binding.tensor or not floats or declared.numpy in floats:
        return declared
    # Of a mixture, such as a block of bytes with its scale, integers are the only common form.
    narrowest = min(each.itemsize for each in stored or ())
    wanted = next(iter(floats)) if len(stored or ()) == 1 else np.dtype(f"i{narrowest}")
    return element_type(wanted, binding.layout.size_bytes)


def _without_what_is_free(
    binding: Binding, old: Array, ours: Array, theirs: Array, is_sampled: bool
) -> Array:
    """The device's slots, but with the emulator's wherever they may differ."""
    if is_sampled:
        theirs = np.where(ours == old, ours, theirs)
    if binding.tensor:
        offsets = np.flatnonzero((ours != theirs) & (ours != old))
        lanes = offsets[binding.tensor.regions_at(offsets)[Region.LANE]]
        theirs = theirs.copy()
        theirs[lanes] = ours[lanes]
    return theirs


def _tolerance(binding: Binding, expected: Array) -> Tolerance:
    flushed = None
    if expected.dtype.kind == "f":
        # A device may have no subnormal values.
        flushed = np.where(np.abs(expected) < np.finfo(expected.dtype).smallest_normal, 0, expected)
    # A write to a normalised channel may err by 0.6 of a step.
    ulp = 1 if binding.image and "NORM" in binding.image.channel_type else 0
    return Tolerance(ulp, signed_zeros=False, second=flushed, measure=Measure.ROUNDING)
