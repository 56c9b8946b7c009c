"""Run a failing case again with one thing changed, to see what its result depends on."""

import functools
from dataclasses import dataclass, field

import numpy as np

from clref.conformance.specs.builder import Space
from clref.conformance.specs.config import BACKWARDS, SUB_GROUP_SIZE
from clref.conformance.specs.expectation import Rules
from clref.conformance.specs.runs import Execute, Outcome, Run, run_again
from clref.conformance.specs.spec import Spec
from clref.conformance.specs.sweep import Bench
from clref.conformance.verify import buffers

REPEATS = 10
_EXACT = Rules()


@dataclass
class Dependence:
    differing_runs: int = 0
    other: Run | None = None
    """An identical run with another result."""
    garbage: list[tuple[str, str]] = field(default_factory=list)
    """Each input and region whose content changes the result."""
    cure: str = ""
    """A region which, once it is zero in every input, makes the result right."""
    prefill: bool = False
    is_right_from_zeros: bool = False
    """Whether a result that depends on the pre-fill is right once the output starts as zeros."""
    order: bool = False
    right_sub_group_size: int = 0

    def lines(self) -> list[str]:
        found = [
            f"the result varies: {self.differing_runs} of {REPEATS} identical runs differ from the first"
        ] * bool(self.differing_runs)
        found += [
            f"the result depends on what lies in the {region} of {role}" for role, region in self.garbage
        ]
        found += ["the result depends on what the output held before"] * self.prefill
        found += ["the result depends on the order in which work-items run"] * self.order
        return found + [f"the result is right with sub-groups of {self.right_sub_group_size}"] * bool(
            self.right_sub_group_size
        )


def experiment(spec: Spec, outcome: Outcome, execute: Execute) -> Dependence:
    found, run = Dependence(), outcome.shown
    if outcome.mishap or not run.findings:
        return found
    rules = Rules.of(spec)

    differs = functools.partial(_differs, run)

    def zeroed(roles: list[str], region: str) -> Run:
        changed = {
            role: buffers.with_region(run.before[role], run.layouts[role], run.guard_bytes, region, 0)
            for role in roles
        }
        return run_again(execute, rules, run, **changed)

    for _ in range(REPEATS):
        if differs(again := run_again(execute, rules, run)):
            found.differing_runs, found.other = found.differing_runs + 1, again
        if again.mishap:
            return found
    if found.differing_runs:
        return found
    for region in (buffers.LANES, buffers.PADDING, buffers.GUARDS):
        roles = [role for role in spec.inputs if region in buffers.dirty_regions(spec.tensors[role])]
        for role in roles:
            dirtied = buffers.with_region(
                run.before[role], run.layouts[role], run.guard_bytes, region, _noise(run, role)
            )
            if differs(zeroed([role], region)) or differs(run_again(execute, rules, run, **{role: dirtied})):
                found.garbage.append((role, region))
        if any(each == region for _, each in found.garbage) and not zeroed(roles, region).failed:
            found.cure = found.cure or region
    if (again := run_again(execute, rules, run, output=~run.before["output"])).actual:
        was_written = ~_EXACT.accepts(
            run.data, buffers.data_of(run.before["output"], run.layouts["output"], run.guard_bytes)
        )
        found.prefill = bool((was_written & ~_EXACT.accepts(run.data, again.data)).any())
    if found.prefill:
        cleared = run_again(execute, rules, run, output=np.zeros_like(run.before["output"]))
        found.is_right_from_zeros = not cleared.failed
    return found


def try_schedules(bench: Bench, space: Space, outcome: Outcome, found: Dependence) -> None:
    """Add to `found` what another order or sub-group size changes. Each costs a build."""
    run, rules = outcome.shown, Rules.of(space.spec)
    if outcome.mishap or not run.findings or found.differing_runs:
        return
    for name in (BACKWARDS, SUB_GROUP_SIZE):
        for option in (each for each in space.options.get(name, ()) if each != outcome.case.choices[name]):
            if case := space.case({**outcome.case.choices, name: option}):
                again = run_again(next(bench.station.load([case.launch], [case.layouts])).execute, rules, run)
                found.order |= name == BACKWARDS and _differs(run, again)
                if name == SUB_GROUP_SIZE and not again.failed:
                    found.right_sub_group_size = option
                    break


def _differs(run: Run, other: Run) -> bool:
    return not other.actual or not _EXACT.accepts(run.data, other.data).all()


def _noise(run: Run, role: str) -> int:
    """Bits that are a number well above the data in every type."""
    dtype = run.layouts[role].dtype
    return int(buffers.to_bits(np.array([dtype.scalar(99)], dtype.numpy), run.layouts[role])[0])
