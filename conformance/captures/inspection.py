"""The verdict on one captured launch. All of this runs in a worker."""

import dataclasses
import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from clref.conformance.captures.agreement import allowing_for_rounding, by_region, judge_recorded
from clref.conformance.captures.folders import AFTER, SOURCE_FILE, Capture, DamagedCapture
from clref.conformance.captures.guesses import (
    Assumption,
    guesses_of,
    other_doubts,
    tested_macros,
    why_in_doubt,
)
from clref.conformance.captures.recording import Recording, read_recording
from clref.conformance.captures.sampling import run_what_fits
from clref.conformance.captures.tensors import with_writes_outside_tensors
from clref.conformance.captures.wording import describe_failure
from clref.conformance.core.case import Case, Emulation, Execution, Fusing, Origin
from clref.conformance.core.report import Report, judge
from clref.conformance.core.summary import Tally
from clref.conformance.executors.emulated import emulate
from clref.layouts.errors import BuildError, EmulatorLimit, InputError, LaunchSizeError, first_error, listing
from clref.layouts.launch.binding import Access
from clref.layouts.launch.source import KernelSource
from clref.reference.emulator.grid import Grid

_USUAL_SUB_GROUP_SIZES = (32, 16, 8)


@dataclass(frozen=True)
class Wishes:
    """What the user said about every launch."""

    emulation: Emulation
    sub_group_sizes: tuple[int, ...]
    announced: tuple[str, ...]
    """Extensions of which the kernel is told, although the emulator has none of their functions."""
    source: KernelSource | None
    timeout: float


class Inspected(NamedTuple):
    tally: Tally
    notes: list[str]
    lacks_kernel: bool = False
    """Whether the source that the user gave has no kernel of this name."""


class _Trial(NamedTuple):
    """The launch on one device that the emulator plays."""

    case: Case
    emulated: Execution
    report: Report
    is_exact: bool

    @property
    def has_fault(self) -> bool:
        return bool(self.emulated.mishap or self.emulated.observations)

    @property
    def badness(self) -> tuple[float, bool]:
        """A device that comes nearer to the recorded buffers is the likelier one, even with a fault."""
        wrong = sum(len(each.offsets) for each in self.report.findings)
        return math.inf if self.emulated.mishap else wrong, self.has_fault


def inspect_launch(capture: Capture, shown_source: str, wishes: Wishes) -> Inspected:
    """Raises `DamagedCapture` and `EmulatorLimit`, and `BuildError` for the user's own source."""
    started, tally, notes = time.perf_counter(), Tally(capture.label, capture.folder.name), list[str]()
    recording = _read(capture, wishes)
    if recording is None:
        tally.not_applicable = f"the source that was given has no kernel {capture.entry}"
    elif not all(recording.launch.global_size):
        tally.not_applicable = "the launch has no work-items"
    else:
        _judge(capture, recording, wishes, shown_source, tally, notes)
    tally.seconds = time.perf_counter() - started
    return Inspected(tally, notes, recording is None)


def _judge(
    capture: Capture, recording: Recording, wishes: Wishes, shown_source: str, tally: Tally, notes: list[str]
) -> None:
    trial, guesses = _best_trial(recording, wishes, notes)
    if recording.unrecorded and not trial.report:
        raise DamagedCapture(f"the capture has no buffer for {listing(recording.unrecorded)}")
    strays = [each for each in trial.emulated.observations if each.is_stray]
    if strays and recording.may_follow_stored_pointers:
        raise EmulatorLimit(
            f"{strays[0].remarks[0].at} follows a pointer that is no argument, and a capture does not record "
            "the memory that it leads to"
        )
    notes += [each.text for each in guesses]
    notes += [
        f"the capture has no buffer for {name}; assumed a null pointer" for name in recording.unrecorded
    ]
    emulated, overruns = with_writes_outside_tensors(trial.case, trial.emulated)
    trial = trial._replace(emulated=emulated)
    notes += [
        f"not checked: {each.hazard} at {each.remarks[0].at}, which is allowed"
        for each in emulated.coverage.allowed
    ]
    missing = [name for name in trial.case.before if name not in recording.after]
    if (
        trial.report.findings
        and not trial.has_fault
        and (doubts := _doubts(capture, recording, trial, guesses, wishes))
    ):
        tally.skips[f"the recorded buffers differ from the emulator's, but {'; '.join(doubts)}"] += 1
        notes += map(str, by_region(trial.report))
    elif trial.report.findings or trial.has_fault:
        tally.record(has_failed=True)
        tally.failures.append(
            describe_failure(trial.case, emulated, trial.report, overruns, missing, shown_source)
        )
    elif missing:
        tally.skips[
            f"no fault was seen, but {AFTER} lacks {listing(missing)}, so the result cannot be compared"
        ] += 1
    elif not trial.report.case.expected and trial.case.emulation.groups and recording.has_changes:
        tally.skips["the work-groups that ran changed no buffer, so no result could be compared"] += 1
    else:
        tally.record(has_failed=False)
        if not trial.report.case.expected:
            notes.append("the launch changed no buffer, so there was no result to compare")
        tally.count("agreement", "exact" if trial.is_exact else "rounded")


def _read(capture: Capture, wishes: Wishes) -> Recording | None:
    """None if the user's source is not for this launch."""
    launch, source = capture.launch(), wishes.source or _captured_source(capture)
    announced = (f"-D{name}=1" for name in wishes.announced)
    source = dataclasses.replace(source, options=(*announced, *capture.options, *source.options))
    origin = Origin(capture.folder.name, timeout=wishes.timeout)
    try:
        recording = read_recording(capture, launch, source, origin, _emulation_for(capture, wishes.emulation))
    except BuildError as error:
        if wishes.source:
            raise
        raise _why_no_build(capture, source, error) from None
    if not recording and not wishes.source:
        raise DamagedCapture(f"{SOURCE_FILE} has no kernel {launch.entry}")
    return recording


def _captured_source(capture: Capture) -> KernelSource:
    """It is named without its folder, so that the launches of one program share a compilation."""
    if not (text := capture.raw_source.replace("\0", "")).strip():
        if capture.is_compiled:
            raise EmulatorLimit(
                "the program came as a binary, which is never loaded; give its source with --source"
            )
        raise DamagedCapture(f"{SOURCE_FILE} is missing or empty; give the program's source with --source")
    source = KernelSource(f'#line 1 "{SOURCE_FILE}"\n{text}\n')
    has_headers = source.mentions(r"#\s*include")
    return (
        dataclasses.replace(source, options=(f'-I"{capture.folder.as_posix()}"',)) if has_headers else source
    )


def _why_no_build(capture: Capture, source: KernelSource, error: BuildError) -> InputError | EmulatorLimit:
    """A device has built the program, so a whole source is not at fault."""
    reason = f"{SOURCE_FILE} does not build on the emulator: {first_error(error)}"
    is_intact = "\0" in capture.raw_source  # The layer ends a source with one.
    if not is_intact and source.code.count("{") != source.code.count("}"):
        return DamagedCapture(f"{reason}; it was cut short")
    if source.mentions(r"#\s*include"):
        return EmulatorLimit(f"{reason}; a capture holds no headers, so copy them into its folder")
    if tested := tested_macros(source):
        return EmulatorLimit(f"{reason}; it tests {listing(tested)}, so name the device's with --extensions")
    return EmulatorLimit(reason) if is_intact else DamagedCapture(f"{reason}; it was cut short or edited")


def _emulation_for(capture: Capture, emulation: Emulation) -> Emulation:
    """An allowed line may name the captured source by any end of its path."""
    path, lines = (capture.folder / SOURCE_FILE).as_posix(), []
    for file, _, line in (each.rpartition(":") for each in emulation.allow):
        if file and path.endswith("/" + file.lstrip("./")):
            lines.append(f"{SOURCE_FILE}:{line}")
    return dataclasses.replace(emulation, allow=(*emulation.allow, *lines))


def _best_trial(recording: Recording, wishes: Wishes, notes: list[str]) -> tuple[_Trial, list[Assumption]]:
    """The device had one size of sub-groups, so one size that passes is enough."""
    case, launch, program = recording.case, recording.launch, recording.program
    kernel = recording.module.kernels[launch.entry]
    is_open = bool(recording.calls("sub_group")) and not kernel.required_sub_group_size
    try:
        grid = Grid(launch, kernel.required_local_size, program.source.allows_non_uniform_groups, 1)
    except LaunchSizeError:
        return _trial(recording, case, emulate(case)), []
    trials: dict[int, _Trial] = {}
    for size in (wishes.sub_group_sizes or _USUAL_SUB_GROUP_SIZES) if is_open else (0,):
        sized = dataclasses.replace(case, program=dataclasses.replace(program, sub_group_size=size))
        trials[size] = _trial(recording, *run_what_fits(sized, grid))
        if trials[size].report:
            break
    best = min(trials.values(), key=lambda each: each.badness)
    for size, each in trials.items():
        if best.report and each.emulated.observations:
            notes.append(f"sub-groups of {size} would give a fault: {each.emulated.observations[0].text}")
    if sample := best.case.emulation.groups:
        notes.append(
            f"the launch is too large, so a sample of {len(sample):,} of its {grid.group_count:,} "
            "work-groups ran, the first and the last among them; a higher --timeout runs more"
        )
    return best, list(guesses_of(recording, best.case, grid, is_open and not wishes.sub_group_sizes))


def _trial(recording: Recording, case: Case, emulated: Execution) -> _Trial:
    if emulated.mishap:
        return _Trial(case, emulated, judge(case, lambda case: emulated), False)
    stored = emulated.coverage.stored_types
    if any(each.access is Access.READ and stored[each.name] for each in case.bindings):
        # The kernel casts a const away, and races are looked for only where it may write.
        bindings = tuple(each._replace(access=Access.READ_WRITE) for each in case.bindings)
        case = dataclasses.replace(case, bindings=bindings)
        emulated = emulate(case)
    report = judge_recorded(case, emulated, recording.comparable(emulated))
    if report.findings and case.emulation.fusing is Fusing.BOTH and emulated.compiled.has_fusable:
        fused = case.with_other_fusing()
        if not (run := emulate(fused)).mishap:
            other = judge_recorded(fused, run, recording.comparable(run))
            if not other.findings:
                return _Trial(fused, run, other, True)
    return _Trial(case, emulated, allowing_for_rounding(report, emulated), not report.findings)


def _doubts(
    capture: Capture, recording: Recording, trial: _Trial, guesses: list[Assumption], wishes: Wishes
) -> list[str]:
    doubts = [why_in_doubt(each, trial.report, trial.emulated) for each in guesses]
    doubts += other_doubts(recording, trial.report, trial.emulated)
    if wishes.source and _is_spoiled(capture, wishes):
        doubts.append("they come from the captured kernel, whose fault reaches its result")
    return list(filter(None, doubts))


def _is_spoiled(capture: Capture, wishes: Wishes) -> bool:
    """Whether the recorded buffers are no measure for a kernel that was mended."""
    try:
        recording = _read(capture, dataclasses.replace(wishes, source=None))
        trial = _best_trial(recording, wishes, [])[0] if recording else None
    except (DamagedCapture, EmulatorLimit):
        return False
    return bool(trial and trial.has_fault and trial.report.findings)
