"""`judge` runs a case, and gives the `Report` on it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from clref.conformance.core.archive import Archive, nearest_right, write_case
from clref.conformance.core.case import Case, Execution, Executor, Symptom
from clref.conformance.core.comparison import Finding, compare_all
from clref.conformance.core.tolerance import Tolerance
from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Observation
from clref.layouts.layout import Layout


@dataclass(eq=False, repr=False)
class Report:
    """The outcome of one case. It is true only if the case passed, and prints as what went wrong."""

    case: Case
    execution: Execution
    findings: list[Finding]
    """The ways in which the buffers differ from what they should hold."""
    unmeasured: str = ""
    """Why rounding could not be measured, if the result differs and the case asks for that."""

    @property
    def symptom(self) -> Symptom:
        if self.execution.mishap:
            return self.execution.mishap.symptom
        if self.findings:
            return Symptom.WRONG
        return Symptom.OBSERVED if self.execution.observations else Symptom.NONE

    @property
    def passed(self) -> bool:
        return not self.symptom

    def __bool__(self) -> bool:
        return self.passed

    @property
    def device(self) -> str | None:
        return self.execution.device

    @property
    def error(self) -> str:
        """Why the kernel gave no result at all."""
        return str(self.execution.mishap or "")

    @property
    def observations(self) -> tuple[Observation, ...]:
        """The faults that the emulator saw, such as a race."""
        return self.execution.observations

    @property
    def source(self) -> str:
        return self.execution.compiled.source

    @property
    def layouts(self) -> list[Layout]:
        return list(self.case.layouts.values())

    @property
    def actual(self) -> dict[str, Array]:
        """The bytes of each buffer and its guards after the run."""
        return {name: each.raw for name, each in self.execution.after.items()}

    @property
    def expected(self) -> Array:
        """The bytes of the first output and its guards as they should have been."""
        return nearest_right(self.case, self.execution, self.findings, next(iter(self.case.expected)))

    def with_tolerances(self, tolerances: Mapping[str, Tolerance]) -> "Report":
        """The same run, judged anew."""
        report = judge(dataclasses.replace(self.case, tolerances=tolerances), lambda case: self.execution)
        return dataclasses.replace(report, unmeasured=self.unmeasured)

    def with_allowances(self, allowances: Mapping[str, Array]) -> "Report":
        tolerances = dict(self.case.tolerances)
        for name, more in allowances.items():
            old = tolerances[name].allowance
            allowance = more if old is None else np.maximum(old, more)
            tolerances[name] = dataclasses.replace(tolerances[name], allowance=allowance)
        return self.with_tolerances(tolerances)

    def archive(self) -> Archive:
        return write_case(self.case, self.execution, self.findings)

    def describe(self) -> list[str]:
        """What went wrong."""
        lines = [self.error] if self.error else []
        return [*lines, *map(str, self.findings), *(each.text for each in self.execution.observations)]

    def __repr__(self) -> str:
        lines = [repr(self.case), f"  device: {self.device or 'none, since the kernel is Python'}"]
        return "\n".join(lines + (self.describe() or ["every bit agrees"]))


def judge(case: Case, executor: Executor) -> Report:
    """Each output must hold what is expected, and every other slot of every allocation what it held."""
    execution = executor(case)
    findings = compare_all(case.bindings, case.before, execution.after, case.expected, case.tolerances)
    return Report(case, execution, findings)
