"""Run a failing case again with one thing changed, to see what its result depends on."""

import dataclasses
import math
from dataclasses import dataclass, field

import numpy as np

from clref.conformance.core.allocation import Allocation, Zone, bits_of
from clref.conformance.core.case import Executor, Fusing, Symptom
from clref.conformance.core.report import Report, judge
from clref.conformance.core.tolerance import Tolerance
from clref.conformance.executors.emulated import EMULATOR
from clref.conformance.specs.cases import dirty_zones
from clref.conformance.specs.config import BACKWARDS, SUB_GROUP_SIZE, Config
from clref.conformance.specs.space import Space
from clref.conformance.specs.spec import Spec
from clref.layouts.launch.binding import Access

REPEATS = 10
_EXACT = Tolerance()
_WIDE_SUB_GROUPS = (64, 128)
"""Other makers have these, and their kernels often take a work-group for one sub-group."""
_NOISE = 99
"""A number well above the data, in every type."""


@dataclass
class Dependence:
    differing_runs: int = 0
    other: Report | None = None
    """An identical run with another result."""
    garbage: list[tuple[str, Zone]] = field(default_factory=list)
    """Each input and zone whose content changes the result."""
    cure: Zone | None = None
    """A zone which, once it is zero in every input, makes the result right."""
    prefill: bool = False
    is_right_from_zeros: bool = False
    """Whether a result that depends on the pre-fill is right once the output starts as zeros."""
    order: bool = False
    right_sub_group_size: int = 0
    right_fusing: Fusing | None = None
    surplus_items: str | None = None
    ignored_inputs: str | None = None

    def lines(self) -> list[str]:
        found = []
        if self.differing_runs:
            found.append(
                f"the result varies: {self.differing_runs} of {REPEATS} identical runs differ from the first"
            )
        found += [f"the result depends on what lies in the {zone} of {role}" for role, zone in self.garbage]
        if self.prefill:
            found.append("the result depends on what the output held before")
        if self.order:
            found.append("the result depends on the order in which work-items run")
        if self.right_sub_group_size:
            found.append(f"the result is right with sub-groups of {self.right_sub_group_size}")
        if self.right_fusing:
            verb = "fuses" if self.right_fusing is Fusing.FUSED else "does not fuse"
            found.append(
                f"the result is right on a device that {verb} a*b+c; "
                f'if yours all do so, set fusing = "{self.right_fusing}"'
            )
        return found


def experiment(spec: Spec, first: Report, executor: Executor) -> Dependence:
    found, case = Dependence(), first.case
    if first.symptom is not Symptom.WRONG:
        return found

    def rerun(changed: dict[str, Allocation]) -> Report:
        return judge(dataclasses.replace(case, before={**case.before, **changed}), executor)

    def filled(roles: list[str], zone: Zone, value: int) -> Report:
        return rerun(
            {role: case.before[role].with_zone(zone, bits_of(value, case.layouts[role])) for role in roles}
        )

    if first.execution.compiled.has_fusable and judge(turned := case.with_other_fusing(), executor):
        found.right_fusing = turned.emulation.fusing
    for _ in range(0 if first.device == EMULATOR else REPEATS):
        if _differs(first, again := rerun({})):
            found.differing_runs, found.other = found.differing_runs + 1, again
        if again.error:
            return found
    if found.differing_runs:
        return found
    for zone in Zone:
        roles = [role for role in spec.inputs if zone in dirty_zones(spec.tensors[role])]
        roles = [role for role in roles if case.before[role].places.zones[zone].size]
        felt = [role for role in roles if any(_differs(first, filled([role], zone, n)) for n in (0, _NOISE))]
        found.garbage += [(role, zone) for role in felt]
        if felt and not found.cure and not _is_wrong(filled(roles, zone, 0)):
            found.cure = zone
    unset = [each.name for each in case.bindings if each.access is Access.WRITE and not each.has_init]
    outputs = {role: case.before[role] for role in unset}
    inverted = rerun({role: each.with_raw(~each.raw) for role, each in outputs.items()})
    if inverted.error:
        return found
    for role, before in outputs.items():
        result, other = first.execution.after[role].data, inverted.execution.after[role].data
        found.prefill |= bool((~_EXACT.accepts(result, before.data) & ~_EXACT.accepts(result, other)).any())
    if found.prefill:
        cleared = rerun({role: each.with_raw(np.zeros_like(each.raw)) for role, each in outputs.items()})
        found.is_right_from_zeros = not _is_wrong(cleared)
    return found


def try_schedules(space: Space, config: Config, first: Report, executor: Executor, found: Dependence) -> None:
    """Add to `found` what another order or sub-group size changes. Each costs a build."""
    if first.symptom is not Symptom.WRONG or found.differing_runs:
        return

    def reruns(name: str, *more: int) -> dict[int, Report]:
        options = (*more, *space.knobs[name].options) if name in space.knobs else ()
        configs = {n: space.config({**config.choices, name: n}) for n in options if n != config.choices[name]}
        return {
            option: judge(dataclasses.replace(first.case, program=each.program), executor)
            for option, each in configs.items()
            if each
        }

    found.order = any(_differs(first, again) for again in reruns(BACKWARDS).values())
    group = math.prod(config.launch.local_size or ()) if config.launch else 1
    whole = [group] if first.device == EMULATOR and group in _WIDE_SUB_GROUPS else []
    sizes = reruns(SUB_GROUP_SIZE, *whole)
    found.right_sub_group_size = next((size for size, again in sizes.items() if again.passed), 0)


def _is_wrong(report: Report) -> bool:
    return bool(report.findings or report.error)


def _differs(first: Report, other: Report) -> bool:
    return bool(other.error) or not all(
        _EXACT.accepts(first.execution.after[role].data, other.execution.after[role].data).all()
        for role in first.case.expected
    )
