"""Name the cause of a failure, or none.

A cause is either simulated or measured. A simulated one lists mistakes, and is named only if one of them,
made in the reference, gives the kernel's own buffer in every case that ran, the passing ones too. A
measured one is what an experiment on the kernel itself has shown. To add a cause, add a row.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clref.conformance.core.allocation import Garbage, Zone
from clref.conformance.core.case import Symptom
from clref.conformance.core.comparison import Fault, Finding
from clref.conformance.core.python_loader import TimeLimit
from clref.conformance.diagnosis.experiments import Dependence
from clref.conformance.diagnosis.mistakes import addressing, bounds, numerics, padding
from clref.conformance.diagnosis.simulation import Contradiction, Mistake, Scene
from clref.conformance.executors.emulated import EMULATOR
from clref.conformance.generation.values import SMALL_INTEGERS
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.outcome import Outcome
from clref.layouts.errors import listing
from clref.layouts.launch.observation import Hazard, Observation

_MOST_SLOTS = 2**20
"""Thousands of replays on a larger buffer would take minutes."""
_LEAST_EVIDENCE = 4
"""Wrong elements that a replay must account for, since a misplaced small integer may fit by chance."""
_TAME = (Garbage.ZEROS, Garbage.LARGE, Garbage.LARGE_NEGATIVE)


class Cause(NamedTuple):
    name: str
    text: str
    evidence: str

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


class Simulated(NamedTuple):
    name: str
    mistakes: Callable[[Sequence[Scene]], Iterator[Mistake]]
    is_about_values: bool = False
    """Otherwise only runs on small integers amid tame garbage count, where sums are exact."""
    unless: str = ""
    """A cause that says the same more exactly."""
    names_all: bool = False
    """Whether every mistake that fits is named, and not only the first."""


@dataclass(frozen=True)
class Evidence:
    shown: Outcome
    failures: Sequence[Outcome]
    dependence: Dependence
    observations: Sequence[Observation]

    @property
    def findings(self) -> list[Finding]:
        return [finding for each in self.failures for run in each.runs for finding in run.report.findings]

    @property
    def kinds(self) -> set[Fault]:
        return {finding.kind for finding in self.findings}

    def observed(self, *hazards: Hazard) -> str | None:
        found = (each.remarks[0] for each in self.observations if each.hazard in hazards)
        return next((f"{at} {what}" for at, what in found), None)

    def only_cure(self, zone: Zone) -> str | None:
        """The inputs, if no case fails amid zeros, and zeros in this zone cure the one shown."""
        if self.dependence.cure is not zone or any(each.runs[0].is_wrong for each in self.failures):
            return None
        return listing([role for role, where in self.dependence.garbage if where is zone])


PARTIAL_BLOCK, LAUNCH, LANES_LEAK = "partial block skipped", "wrong launch size", "spare lanes leak in"
OUT_OF_BOUNDS, ELEMENT_TYPE, PACKING = "read out of bounds", "wrong element type or unit", "sub-byte packing"
ROUNDING, RACE = "rounding or special values", "race or device assumption"
INDEX_WRAPS = "index wraps at 32 bits"
_BY_EXPERIMENT = "runs of the kernel itself show it"
SURPLUS, NOT_INITIALISED = "surplus work-items write", "output not initialised"

SIMULATED = (
    Simulated(PARTIAL_BLOCK, bounds.tail_skipped),
    Simulated(LAUNCH, bounds.launch_too_small, unless=PARTIAL_BLOCK),
    Simulated(SURPLUS, bounds.surplus_items),
    Simulated("partial tile overruns", bounds.tile_overrun, unless=SURPLUS),
    Simulated(LANES_LEAK, bounds.lanes_leak),
    Simulated("padding ignored", padding.padding_ignored),
    Simulated("padding miscounted", padding.padding_miscounted),
    Simulated("padding miscounted", padding.window_padding, unless="padding miscounted"),
    Simulated("padding starts mid-block", padding.padding_mid_block),
    Simulated("another format", addressing.another_format, names_all=True),
    Simulated("axes exchanged", addressing.axes_exchanged),
    Simulated("operand misaddressed", addressing.other_operand),
    Simulated(OUT_OF_BOUNDS, bounds.reads_past_edge, unless=LANES_LEAK),
    Simulated("off by one", padding.constant_shift),
    Simulated(ELEMENT_TYPE, addressing.wrong_unit),
    Simulated(PACKING, addressing.bit_order),
    Simulated(NOT_INITIALISED, bounds.adds_to_output),
    Simulated("negative results lost", numerics.negatives_lost, unless=LANES_LEAK),
    Simulated("wrong comparison", numerics.equality),
    Simulated("f16 overflow", numerics.half_overflow, True),
    Simulated("f16 accumulator", numerics.half_rounding, True),
    Simulated(ROUNDING, numerics.conversion, True),
    Simulated(ROUNDING, numerics.special_values, True, unless=ROUNDING),
)


def _refused_launch(seen: Evidence) -> str | None:
    mishap = seen.shown.shown.report.execution.mishap
    return mishap.text if mishap and mishap.is_about_sizes else None


def _endless_loop(seen: Evidence) -> str | None:
    report = seen.shown.shown.report
    if report.symptom is Symptom.HUNG and report.device == EMULATOR:
        return "a loop comes back to the very same state, so it can never end"
    return None


def _unused_bits(seen: Evidence) -> str | None:
    is_about_lanes = seen.kinds and seen.kinds <= {Fault.IN_LANES, Fault.NOT_ZEROED}
    if is_about_lanes and all(each.layout.dtype.is_sign for each in seen.findings):
        return "the data is right, but the unused bits of a word are not as the rule for lanes demands"
    return None


def _stale_lanes(seen: Evidence) -> str | None:
    if seen.kinds == {Fault.NOT_ZEROED}:
        return 'the data is right, but spare lanes keep their old bytes, and the spec says lanes = "zero"'
    return None


def _leaking_lanes(seen: Evidence) -> str | None:
    if roles := seen.only_cure(Zone.LANES):
        return (
            f"the result is right only with zeros in the spare lanes of {roles}; NaN * 0 is NaN, so skip them"
        )
    return None


def _leaking_padding(seen: Evidence) -> str | None:
    if roles := seen.only_cure(Zone.PADDING):
        return (
            f"the result is right only with zeros in the padding of {roles}; if that is agreed, set fill = 0"
        )
    return None


def _read_outside(seen: Evidence) -> str | None:
    if roles := seen.only_cure(Zone.GUARDS):
        return f"the result is right only with zeros in the memory around {roles}"
    return seen.observed(Hazard.READ_OUT_OF_BOUNDS) if seen.kinds <= {Fault.WRONG} else None


def _needs_cleared_output(seen: Evidence) -> str | None:
    if seen.dependence.is_right_from_zeros and seen.kinds <= {Fault.WRONG, Fault.NEVER_WRITTEN}:
        return (
            "the kernel reads its output: the smallest case is right if that starts as zeros; "
            "if the host clears it, set init = 0"
        )
    return None


def _zero_signs(seen: Evidence) -> str | None:
    findings = seen.findings
    are_zeros = all(not ((each.expected | each.actual) << 1).any() for each in findings)
    if seen.kinds == {Fault.WRONG} and all(each.layout.dtype.is_float for each in findings) and are_zeros:
        return "only the sign of zero differs"
    return None


def _race(seen: Evidence) -> str | None:
    if size := seen.dependence.right_sub_group_size:
        if any(each.compiled.sub_group_size == size for each in seen.failures):
            return f"the result depends on the sub-group size, though other cases fail with {size} too"
        return (
            f"the kernel needs sub-groups of {size}, but does not ask for them with intel_reqd_sub_group_size"
        )
    # Work-items that collide through a wrong index also race, but they leave other slots unwritten.
    if seen.kinds <= {Fault.WRONG} and not seen.dependence.garbage:
        if seen.dependence.differing_runs or seen.dependence.order:
            return "work-items race, or read local or private memory before it is written"
        return seen.observed(Hazard.RACE, Hazard.SUB_GROUP_RACE)
    return None


MEASURED: tuple[tuple[str, Callable[[Evidence], str | None]], ...] = (
    (LAUNCH, _refused_launch),
    ("endless loop", _endless_loop),
    (SURPLUS, lambda seen: seen.dependence.surplus_items),
    (PACKING, _unused_bits),
    ("spare lanes left dirty", _stale_lanes),
    (LANES_LEAK, _leaking_lanes),
    ("padding leaks in", _leaking_padding),
    (OUT_OF_BOUNDS, _read_outside),
    (ROUNDING, _zero_signs),
    (RACE, _race),
    (NOT_INITIALISED, _needs_cleared_output),
    ("misaligned access", lambda seen: seen.observed(Hazard.MISALIGNED)),
    ("divergent barrier", lambda seen: seen.observed(Hazard.DIVERGENT_BARRIER)),
    (RACE, lambda seen: seen.observed(Hazard.UNINITIALISED) if seen.kinds <= {Fault.WRONG} else None),
    ("inputs left out", lambda seen: seen.dependence.ignored_inputs),
    ("write out of bounds", lambda seen: seen.observed(Hazard.WRITE_OUT_OF_BOUNDS)),
    ("undefined behaviour", lambda seen: None if seen.shown.mishap else seen.observed(Hazard.OTHER)),
)


def measured_causes(
    shown: Outcome, outcomes: Sequence[Outcome], dependence: Dependence, observations: Sequence[Observation]
) -> list[Cause]:
    seen = Evidence(shown, [shown, *(each for each in outcomes if each.failed)], dependence, observations)
    for name, measure in MEASURED:
        if text := measure(seen):
            return [Cause(name, text, _BY_EXPERIMENT)]
    return []


def simulated_causes(truth: Truth, shown: Outcome, outcomes: Sequence[Outcome]) -> list[Cause]:
    """Every cause that fits; several only if no case that ran tells them apart."""
    if shown.compiled.clash:
        return [Cause(ELEMENT_TYPE, shown.compiled.clash, "the kernel's signature shows it")]
    others = [each for each in outcomes if each.config is not shown.config]
    outcomes = [shown, *sorted(others, key=lambda each: (each.config.slots, each.config.key))]
    outputs = truth.spec.outputs
    name = next((each.tensor for each in shown.shown.report.findings if each.tensor in outputs), outputs[0])
    where = f"in {name}, " if len(outputs) > 1 else ""
    scenes = [
        Scene(truth, each.config, run, name) for each in outcomes for run in each.runs if not run.report.error
    ]
    if not scenes or scenes[0].config is not outcomes[0].config:
        return []
    # This comes first, since skipping a block that is larger than the tensors would fit it too.
    have_all_finished = len(outcomes) == len({scene.config.key for scene in scenes})
    if have_all_finished and (text := _nothing_written(scenes, outputs)):
        return [Cause("output never written", where + text, _BY_EXPERIMENT)]
    if any(finding.tensor not in outputs for scene in scenes for finding in scene.run.report.findings):
        return []
    # Those with most to account for come first, so that nearly every mistake is dropped at once.
    scenes.sort(key=lambda scene: (not 0 < scene.config.slots < 2**13, -min(int(scene.wrong.sum()), 64)))
    tame = [each for each in scenes if each.run.garbage in _TAME and each.run.kind in SMALL_INTEGERS]
    found: list[Cause] = []
    for row in SIMULATED:
        relevant = scenes if row.is_about_values else tame
        if row.unless in [each.name for each in found] or not any(each.wrong.any() for each in relevant):
            continue
        if shown.config.slots > _MOST_SLOTS and not row.is_about_values:
            continue
        blamed: Sequence[str] | None = None
        least = 1 if row.is_about_values else _LEAST_EVIDENCE
        for mistake in row.mistakes(relevant):
            # Of several fits, those that blame further tensors, to no effect, add nothing.
            if blamed in (None, mistake.roles) and (cases := _reproduces(mistake, relevant, shown, least)):
                counted = f"{cases} cases" if cases > 1 else "this case"
                evidence = f"clref made this mistake on purpose, and got the kernel's output in {counted}"
                found.append(Cause(row.name, where + mistake.text, evidence))
                blamed = mistake.roles
                if not row.names_all:
                    break
    return found


def _nothing_written(scenes: Sequence[Scene], outputs: Sequence[str]) -> str | None:
    if not all(np.array_equal(each.before.raw, each.after.raw) for each in scenes):
        return None
    is_opencl, text = bool(scenes[0].global_size), "no run changed the output's buffer"
    if changed := sorted(
        {each.tensor for scene in scenes for each in scene.run.report.findings} - set(outputs)
    ):
        text += f", but the kernel writes into {listing(changed)}"
        return f"{text}; is args in order?" if is_opencl else text
    return text if is_opencl else f'{text}; write into it, as in buffers["output"][:] = result'


def _reproduces(mistake: Mistake, scenes: Sequence[Scene], shown: Outcome, least: int) -> int:
    """In how many cases the mistake gives the kernel's output; 0 if any contradicts it, or too few fit."""
    accounted: dict[str, int] = {}
    failing = {scene.config.key for scene in scenes if scene.wrong.any()}
    silent = set()
    for scene in scenes:
        try:
            with np.errstate(all="ignore"):
                writes = mistake.replay(scene)
        except (Contradiction, TimeLimit):
            return 0
        except (Exception, SystemExit):
            # A replay feeds the user's function shapes and values that it was never meant for.
            writes = None
        if writes is None:
            silent |= {scene.config.key} & failing
            if len(silent) > len(failing) // 2:
                return 0
        elif (count := scene.accounted_for(writes)) is None:
            return 0
        else:
            accounted[scene.config.key] = accounted.get(scene.config.key, 0) + count
    return len(accounted) if shown.config.key in failing and sum(accounted.values()) >= least else 0
