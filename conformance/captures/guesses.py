"""What a capture does not record about its device, and whether that may be why the buffers differ."""

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from clref.conformance.captures.agreement import RELAXED_SHARE, is_near, with_measured_rounding
from clref.conformance.captures.recording import Recording
from clref.conformance.core.case import Case, Execution
from clref.conformance.core.report import Report
from clref.conformance.executors.emulated import emulate
from clref.layouts.dtypes import Array
from clref.layouts.errors import BuildError, EmulatorLimit, listing
from clref.layouts.launch.program import KernelProgram
from clref.layouts.launch.source import KernelSource
from clref.reference.emulator.frontend.extensions import EXTENSIONS
from clref.reference.emulator.frontend.ir import Address, AddressSpace, Register
from clref.reference.emulator.frontend.prelude import features
from clref.reference.emulator.grid import Grid

_CONDITION = re.compile(r"(?m)^\s*#\s*(?:el)?if.*")
_OF_DEVICES = re.compile(
    r"\b(?:cl_[a-z]+_\w+|__opencl_c_\w+|__OPENCL_VERSION__|FP_FAST_FMA\w*|__NV_CL_C_VERSION|__AMD(?:GCN)?__)\b"
)
_OF_GROUPS = r"get_(local|group|num|enqueued)_|sub_group|work_group"
_SUB_GROUP_SIZES = (64, 128, 4, 8, 16, 32, 1)
_MOST_MACROS = 8
_FILTER_SHARE = 2**-7
"""The share of the largest result by which a linear filter may err. A GPU's has weights of 8 bits."""
_PROBE_BYTES = 256


class Assumption(NamedTuple):
    text: str
    others: Mapping[str, Case] | None = None
    """The launch on devices of which the guess is false, by words for each. None if none can be tried."""


def tested_macros(source: KernelSource) -> list[str]:
    """The macros that an #if of the source tests, and that only a device defines."""
    names = (name for line in _CONDITION.findall(source.code) for name in _OF_DEVICES.findall(line))
    return [name for name in dict.fromkeys(names) if name not in source.macros]


def guesses_of(recording: Recording, case: Case, grid: Grid, is_size_guessed: bool) -> Iterator[Assumption]:
    """The assumptions about the device that a report names, even if the launch passes."""
    program = case.program
    assert isinstance(program, KernelProgram)
    launch = program.launches[0]
    if case.emulation.extensions is None and tested_macros(program.source):
        yield _of_macros(case, program, is_size_guessed)
    if is_size_guessed:
        others = {
            f"with --sub-group-size {size}": _with(case, sub_group_size=size)
            for size in _SUB_GROUP_SIZES
            if size != program.sub_group_size
        }
        yield Assumption(f"assumed sub-groups of {program.sub_group_size} (--sub-group-size)", others)
    is_chosen = not launch.local_size and not recording.module.kernels[launch.entry].required_local_size
    if is_chosen and recording.calls(_OF_GROUPS):
        sizes = [tuple(math.gcd(each, most) for each in launch.global_size) for most in (1, 4, 16, 128, 256)]
        others = {
            f"with the local size {size}": _with(
                case, launches=(dataclasses.replace(launch, local_size=size),)
            )
            for size in sizes
        }
        shown = ", ".join(map(str, grid.local_size[: grid.dimensions]))
        text = f"the driver chose the local size; assumed {shown}"
        yield Assumption(text, None if case.emulation.groups else others)
    for name in recording.maybe_null:
        yield Assumption(f"{name} was set to a buffer and to null at different times; assumed the buffer")


def _of_macros(case: Case, program: KernelProgram, is_size_guessed: bool) -> Assumption:
    tested, is_recent = tested_macros(program.source), program.source.language >= "CL2"
    ours = {*features(frozenset(EXTENSIONS), 300 if is_recent else 120), "__OPENCL_VERSION__"}

    def flipped(names: list[str]) -> str:
        return "".join(f"#undef {each}\n" if each in ours else f"#define {each} 1\n" for each in names)

    others = {
        f"{'without' if name in ours else 'with'} {name}": _with(case, macros=flipped([name]))
        for name in tested[:_MOST_MACROS]
    }
    others["with the opposite assumption for every one of those macros"] = _with(case, macros=flipped(tested))
    if vendors := [name for name in tested if not name.startswith(("cl_khr", "__"))]:
        size = _SUB_GROUP_SIZES[0] if is_size_guessed else program.sub_group_size
        others["as another vendor's device"] = _with(case, macros=flipped(vendors), sub_group_size=size)
    has, lacks = ([name for name in tested if (name in ours) == is_ours] for is_ours in (True, False))
    parts = [f"{verb} {listing(names)}" for verb, names in (("has", has), ("lacks", lacks)) if names]
    return Assumption(f"assumed that the device {', and '.join(parts)} (--extensions)", others)


def _with(case: Case, **changes: object) -> Case:
    return dataclasses.replace(case, program=dataclasses.replace(case.program, **changes))  # type: ignore[type-var]


def why_in_doubt(guess: Assumption, report: Report, emulated: Execution) -> str:
    """Empty if every other device that was tried gives the emulator's result, within rounding."""
    doubt = f"a guess may be why: {guess.text}"
    if guess.others is None:
        return doubt
    ours, may_matter = {name: each.raw for name, each in emulated.after.items()}, False
    for words, case in guess.others.items():
        try:
            other = emulate(case)
        except BuildError:
            continue
        except EmulatorLimit:
            may_matter = True
            continue
        if other.mishap:
            may_matter = True
            continue
        theirs = {name: each.raw for name, each in report.execution.after.items()}
        if _agree(report, other, theirs):
            return f"the buffers agree {words}"
        may_matter |= not _agree(report, other, ours)
    return doubt if may_matter else ""


def _agree(report: Report, run: Execution, raws: Mapping[str, Array]) -> bool:
    """In the parts of the buffers that the report compares, and with its allowance."""
    case = report.case
    for name in case.expected:
        first, second = (case.before[name].with_raw(raw).data for raw in (run.after[name].raw, raws[name]))
        if not dataclasses.replace(case.tolerances[name], second=None).accepts(first, second).all():
            return False
    return True


def other_doubts(recording: Recording, report: Report, emulated: Execution) -> Iterator[str]:
    """What no emulator can know, and may explain these findings."""
    program, module, instructions = recording.program, recording.module, recording.instructions
    atomics = recording.calls(r"^_Z\d+atom(ic)?_")
    used = {
        id(each)
        for instruction in instructions
        for each in instruction.operands
        if isinstance(each, Register)
    }
    if atomics and report.case.emulation.groups:
        yield "the kernel uses atomics, so the groups that did not run may have a part in each result"
    elif any(id(each.result) in used or re.search("xchg|exchange|store", each.name) for each in atomics):
        yield "the kernel's result may depend on the order in which its atomics ran"
    variables = {each.variable for one in instructions for each in one.operands if isinstance(each, Address)}
    if any(
        module.variables[each].space is AddressSpace.GLOBAL for each in variables if each in module.variables
    ):
        yield "a capture does not hold the program's global variables; assumed their initial values"
    if (relaxing := program.source.relaxing_option) and (
        is_near(report, RELAXED_SHARE)
        or not with_measured_rounding(report, emulated, is_relaxed=True).findings
    ):
        yield f"{relaxing} lets a device be that inaccurate"
    is_filtered = recording.has_linear_sampler or program.source.mentions("CLK_FILTER_LINEAR")
    if is_filtered and is_near(report, _FILTER_SHARE):
        yield "the difference is slight, and OpenCL does not say how accurate a linear filter is"
    if pair := _overlap(recording, report):
        yield f"{listing(pair)} seem to share memory, as sub-buffers can, which a capture does not record"


def _overlap(recording: Recording, report: Report) -> list[str]:
    """Two buffers whose common part changed alike, although the kernel has no store to one of them."""
    before, after = recording.case.allocations, recording.after
    for name in report.case.expected:
        if report.execution.coverage.stored_types.get(name):
            continue
        start = int((before[name] != after[name]).argmax())
        for other in sorted(after.keys() - {name}):
            start_of_other = (before[other] != after[other]).argmax()
            # The first change in the common part is the first in one of the two, or else it is searched for.
            found = after[other].tobytes().find(after[name][start : start + _PROBE_BYTES].tobytes())
            for shift in {int(start_of_other) - start, found - start, before[other].size - before[name].size}:
                low, high = max(0, -shift), min(before[name].size, before[other].size - shift)
                if low <= start < high and all(
                    np.array_equal(each[name][low:high], each[other][low + shift : high + shift])
                    for each in (before, after)
                ):
                    return [name, other]
    return []
