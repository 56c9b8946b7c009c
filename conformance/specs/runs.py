"""Run one built case many times: other values, other garbage, another pre-fill."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from clref.conformance.core.comparison import Finding
from clref.conformance.specs.config import Case
from clref.conformance.specs.expectation import Rules, Truth
from clref.conformance.specs.samples import Sample, samples
from clref.conformance.verify import buffers
from clref.layouts.dtypes import Array
from clref.layouts.errors import LaunchError
from clref.layouts.layout import Layout
from clref.layouts.system.worker import WorkerLost

Execute: TypeAlias = Callable[[Mapping[str, Array]], dict[str, Array]]
"""From the allocations before a run to those after it."""
CRASHED, HUNG, REFUSED = "crashed", "hung", "could not run"
_KEPT_SLOTS = 2**16
_KEPT_FAILURES = 4


class Mishap(NamedTuple):
    kind: str
    text: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


@dataclass(frozen=True)
class Run:
    sample: Sample
    garbage: str
    layouts: Mapping[str, Layout]
    guard_bytes: int
    before: Mapping[str, Array]
    actual: Mapping[str, Array]
    """Empty if the kernel never finished."""
    right: Array
    findings: list[Finding]
    mishap: Mishap | None

    @property
    def failed(self) -> bool:
        return bool(self.findings or self.mishap)

    @property
    def data(self) -> Array:
        return buffers.data_of(self.actual["output"], self.layouts["output"], self.guard_bytes)


@dataclass
class Outcome:
    case: Case
    runs: list[Run] = field(default_factory=list)
    """Those that a diagnosis may need, with the first that failed."""
    is_telling: bool = False
    """Whether an output of zeros would have failed."""
    left_out: int = 0
    """Samples whose result depends on the order of a sum."""
    objections: list[str] | None = None
    """Oclgrind's; None if it did not run."""
    clash: str = ""
    """How a pointer's type contradicts its tensor's."""
    is_batched: bool = False
    is_emulated: bool = False

    @property
    def failed(self) -> bool:
        return bool(self.objections) or any(run.failed for run in self.runs)

    @property
    def shown(self) -> Run:
        return next((run for run in self.runs if run.failed), self.runs[0])

    @property
    def mishap(self) -> str:
        return next((run.mishap.kind for run in self.runs if run.mishap), "")


def run_once(
    execute: Execute,
    rules: Rules,
    layouts: Mapping[str, Layout],
    guard_bytes: int,
    before: Mapping[str, Array],
    sample: Sample,
    garbage: str,
) -> Run:
    actual, mishap = {}, None
    try:
        actual = execute(before)
    except WorkerLost as lost:
        mishap = Mishap(HUNG if lost.hung else CRASHED, str(lost))
    except LaunchError as error:
        mishap = Mishap(REFUSED, str(error))
    assert sample.expected is not None
    output = actual.get("output", before["output"])
    right = buffers.acceptable(
        rules, layouts["output"], guard_bytes, before["output"], sample.expected, output
    )
    findings = buffers.find_faults(layouts, guard_bytes, before, right, actual)
    return Run(sample, garbage, layouts, guard_bytes, before, actual, right, findings, mishap)


def run_again(execute: Execute, rules: Rules, run: Run, **changed: Array) -> Run:
    return run_once(
        execute, rules, run.layouts, run.guard_bytes, {**run.before, **changed}, run.sample, run.garbage
    )


def try_case(execute: Execute, truth: Truth, case: Case, seed: int) -> Outcome:
    spec, outcome, rules = truth.spec, Outcome(case), Rules.of(truth.spec)
    # The schedule is left out, so that two schedules of one case can be compared.
    identity = repr([str(layout) for layout in case.layouts.values()])
    random = np.random.default_rng([seed % 2**64, zlib.crc32(identity.encode())])
    guard_bytes = buffers.guard_bytes_for(case.layouts)
    prefills = buffers.prefills(random, case.layouts["output"], spec.tensors["output"], guard_bytes)
    for turn, (sample, garbage) in enumerate(_schedule(samples(truth, case, random))):
        if sample.expected is None:
            outcome.left_out += 1
            continue
        outcome.is_telling |= not rules.accepts(sample.expected, _zeros(case.layouts["output"])).all()
        before = {
            role: buffers.input_allocation(
                random, values, case.layouts[role], spec.tensors[role], guard_bytes, garbage
            )
            for role, values in sample.inputs.items()
        }
        run = run_once(
            execute,
            rules,
            case.layouts,
            guard_bytes,
            before | {"output": prefills[turn % 2]},
            sample,
            garbage,
        )
        room = _KEPT_FAILURES if case.slots <= _KEPT_SLOTS else 1
        is_baseline = turn == 0 or (turn == 2 and room > 1)
        if is_baseline or run.mishap or (run.failed and sum(each.failed for each in outcome.runs) < room):
            outcome.runs.append(run)
        if run.mishap:
            break
    return outcome


def _schedule(drawn: Iterator[Sample]) -> Iterator[tuple[Sample, str]]:
    """The first values amid each kind of garbage; then the rest, each amid what would show up against it."""
    first = next(drawn)
    yield from ((first, garbage) for garbage in buffers.GARBAGE)
    for sample in drawn:
        yield sample, "large negative values" if sample.name.startswith("positive") else "large values"


def _zeros(layout: Layout) -> Array:
    return buffers.to_values(np.zeros(layout.shape, layout.dtype.unsigned), layout)
