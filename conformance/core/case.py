"""A `Case` holds every byte of one run of an op; running it on both engines gives a `Report`."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from clref.conformance.core.allocation import (
    GUARD_BYTES,
    GuardedMemory,
    dirty_input,
    edited,
    inner,
    marked_output,
    with_data,
)
from clref.conformance.core.archive import Archive
from clref.conformance.core.comparison import Finding, compare_all
from clref.layouts.dtypes import Array
from clref.layouts.errors import BuildError, LaunchError
from clref.layouts.layout import Layout
from clref.layouts.ops import find_op
from clref.layouts.problem import Problem
from clref.opencl_backend.execution import Build, Executable
from clref.opencl_backend.runtime.device import Device, open_device
from clref.opencl_backend.selection.selector import Choice, Preferences, select
from clref.reference.ops import evaluate
from clref.reference.packing import unpack, write_padded


@dataclass(frozen=True, eq=False)
class Case:
    problem: Problem[Any]
    allocations: Mapping[str, Array] = field(repr=False)
    """By role, what each buffer and its guards hold before the run."""
    kernel: str | None = None
    """The kernel to force; None leaves it to the selector."""
    build: Build = field(default_factory=Build)

    @classmethod
    def of(cls, problem: Problem[Any], arrays: Mapping[str, Array], seed: int = 0, **options: Any) -> Self:
        """Logical inputs with garbage around them, and an output that is marked."""
        random = np.random.default_rng(seed)
        allocations = {
            role: dirty_input(random, arrays[role], layout) for role, layout in problem.inputs.items()
        }
        return cls(problem, {**allocations, "output": marked_output(random, problem.output)}, **options)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        saved, inputs = archive.description, archive.layouts
        output = inputs.pop("output")
        problem = Problem(find_op(saved["op"]).from_params(saved["params"]), inputs, output)
        allocations = {role: archive.arrays[f"before_{role}"] for role in problem.layouts}
        return cls(problem, allocations, saved["kernel"], Build(**saved["build"]))

    def __repr__(self) -> str:
        how = f"\n  kernel: {self.kernel} ({'specialised' if self.build.specialised else 'shape-generic'})"
        return str(self.problem) + how * bool(self.kernel)


@dataclass(eq=False)
class Report:
    case: Case
    device: str
    expected: Array = field(repr=False)
    actual: Mapping[str, Array] = field(default_factory=dict, repr=False)
    source: str = field(default="", repr=False)
    findings: list[Finding] = field(default_factory=list)
    error: str = ""
    """Why the kernel gave no result at all."""

    @property
    def passed(self) -> bool:
        return not self.findings and not self.error

    def __bool__(self) -> bool:
        return self.passed

    @property
    def symptom(self) -> str:
        """The broad kind of failure, which shrinking must keep; empty for a pass."""
        return self.error.partition(":")[0] or ("wrong bits" if self.findings else "")

    @property
    def layouts(self) -> list[Layout]:
        return list(self.case.problem.layouts.values())

    def archive(self) -> Archive:
        case, problem = self.case, self.case.problem
        description = {
            "kind": "check",
            "op": problem.op.name,
            "params": problem.op.params,
            "tensors": {role: str(layout) for role, layout in problem.layouts.items()},
            "guard_bytes": GUARD_BYTES,
            "exact_nan": problem.op.moves_bits(problem.inputs, problem.output),
            "kernel": case.kernel,
            "build": case.build._asdict(),
            "device": self.device,
            "error": self.error,
            "source": self.source,
        }
        before = {f"before_{role}": raw for role, raw in case.allocations.items()}
        actual = {f"actual_{role}": raw for role, raw in self.actual.items()}
        return Archive(description, {**before, **actual, "expected_output": self.expected})

    def __str__(self) -> str:
        verdict = self.error or "\n".join(map(str, self.findings)) or "every bit agrees"
        return "\n".join([repr(self.case), f"  device: {self.device}", verdict])


def run_case(case: Case, device: Device | str | int | None = None, choice: Choice | None = None) -> Report:
    """Run a case on a device and in the reference, and compare every allocation whole."""
    device = open_device(device)
    choice = choice or select(case.problem, device.description, Preferences(case.kernel))
    report = expectation(case, choice, device)
    layouts = case.problem.layouts
    try:
        executable = Executable(device, choice, case.build)
        report.source = executable.launches[0].source
        guarded = GuardedMemory(device, layouts, report.case.allocations)
        executable.run(
            {role: guarded.memories[role] for role in case.problem.inputs}, guarded.memories["output"]
        )
        report.actual = guarded.read()
    except (BuildError, LaunchError) as error:
        report.error = f"{'does not compile' if isinstance(error, BuildError) else 'cannot launch'}: {error}"
        return report
    exact_nan = case.problem.op.moves_bits(case.problem.inputs, case.problem.output)
    report.findings = compare_all(
        layouts, report.case.allocations, report.expected, report.actual, GUARD_BYTES, exact_nan
    )
    return report


def expectation(case: Case, choice: Choice, device: Device) -> Report:
    """A report that holds what the reference expects of this kernel, and no result yet."""
    problem, allocations = case.problem, dict(case.allocations)
    arrays = {role: unpack(inner(allocations[role]), layout) for role, layout in problem.inputs.items()}
    if choice.kernel.key.stored_padding and choice.problem.input == problem.input:
        role, source = next(iter(problem.inputs.items()))
        fill = source.dtype.unsigned.type(source.fill_bits)
        filled = edited(allocations[role], source, lambda slots: write_padded(slots, fill, source))
        allocations[role] = with_data(filled, arrays[role], source)
    expected = with_data(allocations["output"], evaluate(problem, arrays, choice.arithmetic), problem.output)
    return Report(
        dataclasses.replace(case, allocations=allocations, kernel=choice.kernel.name), str(device), expected
    )
