"""Name the cause of a failure, or none.

A cause is either replayed or measured. A replayed one lists mistakes, and is named only if one of them,
made in the reference, gives the kernel's own buffer in every case that ran, the passing ones too. A
measured one is what an experiment on the kernel itself has shown. To add a cause, add a row.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clref.conformance.diagnosis.experiments import Dependence
from clref.conformance.diagnosis.mistakes import addressing, numerics, padding
from clref.conformance.diagnosis.mistakes import bounds as coverage
from clref.conformance.diagnosis.simulation import Contradiction, Mistake, Scene, listing
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.runs import REFUSED, Outcome
from clref.conformance.verify import buffers
from clref.layouts.dtypes import BIN

_MOST_SLOTS = 2**20
"""Thousands of replays on a larger buffer would take minutes."""
_LEAST_EVIDENCE = 4
"""Wrong elements that a replay must account for, since a misplaced small integer may fit by chance."""


class Cause(NamedTuple):
    name: str
    text: str
    evidence: str

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


class Replayed(NamedTuple):
    name: str
    mistakes: Callable[[Sequence[Scene]], Iterator[Mistake]]
    is_about_values: bool = False
    """Otherwise only runs on small integers amid tame garbage count, where sums are exact."""
    unless: str = ""
    """A cause that says the same more exactly."""
    names_all: bool = False


@dataclass(frozen=True)
class Evidence:
    shown: Outcome
    failures: Sequence[Outcome]
    dependence: Dependence

    @property
    def kinds(self) -> set[str]:
        return {finding.kind for each in self.failures for run in each.runs for finding in run.findings}

    def objection(self, words: str) -> str | None:
        return next((each for each in self.shown.objections or () if words in each), None)

    def only_cure(self, region: str) -> str | None:
        """The inputs, if no case fails amid zeros, and zeros in this region cure the one shown."""
        if self.dependence.cure != region or any(each.runs[0].failed for each in self.failures):
            return None
        return listing([role for role, where in self.dependence.garbage if where == region])


PARTIAL_BLOCK, LAUNCH, LANES_LEAK = "partial block skipped", "wrong launch size", "spare lanes leak in"
OUT_OF_BOUNDS, ELEMENT_TYPE, PACKING = "read out of bounds", "wrong element type or unit", "sub-byte packing"
ROUNDING, RACE, INDEX_WRAPS = (
    "rounding or special values",
    "race or device assumption",
    "index wraps at 32 bits",
)
SURPLUS, NOT_INITIALISED = "surplus work-items write", "output not initialised"

REPLAYED = (
    Replayed(PARTIAL_BLOCK, coverage.tail_skipped),
    Replayed(LAUNCH, coverage.launch_too_small, unless=PARTIAL_BLOCK),
    Replayed(SURPLUS, coverage.surplus_items),
    Replayed("partial tile overruns", coverage.tile_overrun, unless=SURPLUS),
    Replayed(LANES_LEAK, coverage.lanes_leak),
    Replayed("padding ignored", padding.padding_ignored),
    Replayed("padding miscounted", padding.padding_miscounted),
    Replayed("padding miscounted", padding.window_padding, unless="padding miscounted"),
    Replayed("padding starts mid-block", padding.padding_mid_block),
    Replayed("another format", addressing.another_format, names_all=True),
    Replayed("axes exchanged", addressing.axes_exchanged),
    Replayed("operand misaddressed", addressing.other_operand),
    Replayed(OUT_OF_BOUNDS, coverage.reads_past_edge, unless=LANES_LEAK),
    Replayed("off by one", padding.constant_shift),
    Replayed(ELEMENT_TYPE, addressing.wrong_unit),
    Replayed(PACKING, addressing.bit_order),
    Replayed(NOT_INITIALISED, coverage.adds_to_output),
    Replayed("negative results lost", numerics.negatives_lost, unless=LANES_LEAK),
    Replayed("wrong comparison", numerics.equality),
    Replayed("f16 overflow", numerics.half_overflow, True),
    Replayed("f16 accumulator", numerics.half_rounding, True),
    Replayed(ROUNDING, numerics.conversion, True),
    Replayed(ROUNDING, numerics.special_values, True, unless=ROUNDING),
)


def _refused_launch(seen: Evidence) -> str | None:
    mishap = seen.shown.shown.mishap
    is_about_sizes = (
        mishap and mishap.kind == REFUSED and ("multiple" in mishap.text or "_WORK_" in mishap.text)
    )
    return mishap.text if mishap and is_about_sizes else None


def _unused_bits(seen: Evidence) -> str | None:
    if seen.shown.case.layouts["output"].dtype is BIN and all(
        kind.endswith(buffers.LANES) for kind in seen.kinds or [""]
    ):
        return "the data is right, but the unused bits of a word are not as the rule for lanes demands"
    return None


def _stale_lanes(seen: Evidence) -> str | None:
    if seen.kinds == {buffers.NOT_ZEROED}:
        return 'the data is right, but spare lanes keep their old bytes, and the spec says lanes = "zero"'
    return None


def _leaking_lanes(seen: Evidence) -> str | None:
    if roles := seen.only_cure(buffers.LANES):
        return (
            f"the result is right only with zeros in the spare lanes of {roles}; NaN * 0 is NaN, so skip them"
        )
    return None


def _leaking_padding(seen: Evidence) -> str | None:
    if roles := seen.only_cure(buffers.PADDING):
        return (
            f"the result is right only with zeros in the padding of {roles}; if that is agreed, set fill = 0"
        )
    return None


def _read_outside(seen: Evidence) -> str | None:
    if roles := seen.only_cure(buffers.GUARDS):
        return f"the result is right only with zeros in the memory around {roles}"
    return None if seen.kinds else seen.objection("invalid read")


def _needs_cleared_output(seen: Evidence) -> str | None:
    if seen.dependence.is_right_from_zeros and seen.kinds <= {"wrong", "never written"}:
        return "the kernel reads its output: the smallest case is right if that starts as zeros"
    return None


def _zero_signs(seen: Evidence) -> str | None:
    findings = [finding for each in seen.failures for run in each.runs for finding in run.findings]
    are_zeros = all(not ((each.expected | each.actual) << 1).any() for each in findings)
    if seen.kinds == {"wrong"} and all(each.layout.dtype.is_float for each in findings) and are_zeros:
        return "only the sign of zero differs"
    return None


def _race(seen: Evidence) -> str | None:
    if size := seen.dependence.right_sub_group_size:
        return (
            f"the kernel needs sub-groups of {size}, but does not ask for them with intel_reqd_sub_group_size"
        )
    # Work-items that collide through a wrong index also race, but they leave other slots unwritten.
    if seen.kinds <= {"wrong"} and not seen.dependence.garbage:
        if seen.dependence.differing_runs or seen.dependence.order:
            return "work-items race, or read local or private memory before it is written"
        return seen.objection("data race")
    return None


MEASURED: tuple[tuple[str, Callable[[Evidence], str | None]], ...] = (
    (LAUNCH, _refused_launch),
    (PACKING, _unused_bits),
    ("spare lanes left dirty", _stale_lanes),
    (LANES_LEAK, _leaking_lanes),
    ("padding leaks in", _leaking_padding),
    (OUT_OF_BOUNDS, _read_outside),
    (ROUNDING, _zero_signs),
    (RACE, _race),
    (NOT_INITIALISED, _needs_cleared_output),
)


def measured_causes(shown: Outcome, outcomes: Sequence[Outcome], dependence: Dependence) -> list[Cause]:
    seen = Evidence(shown, [shown, *(each for each in outcomes if each.failed)], dependence)
    for name, measure in MEASURED:
        if text := measure(seen):
            return [Cause(name, text, "runs of the kernel itself show it")]
    return []


def replayed_causes(truth: Truth, shown: Outcome, outcomes: Sequence[Outcome]) -> list[Cause]:
    """Every cause that fits; several only if no case that ran tells them apart."""
    if shown.clash:
        return [Cause(ELEMENT_TYPE, shown.clash, "the kernel's signature shows it")]
    others = [each for each in outcomes if each.case is not shown.case]
    outcomes = [shown, *sorted(others, key=lambda each: (each.case.slots, each.case.key))]
    scenes = [Scene(truth, each.case, run) for each in outcomes for run in each.runs if run.actual]
    if not scenes or scenes[0].case is not outcomes[0].case:
        return []
    # Every block that is larger than the tensors would fit this too.
    if len(outcomes) == len({scene.case.key for scene in scenes}) and (text := _nothing_written(scenes)):
        return [Cause("output never written", text, "runs of the kernel itself show it")]
    if any(finding.tensor != "output" for scene in scenes for finding in scene.run.findings):
        return []
    # Those with most to account for come first, so that nearly every mistake is dropped at once.
    scenes.sort(key=lambda scene: (not 0 < scene.case.slots < 2**13, -min(int(scene.wrong.sum()), 64)))
    tame = [
        each
        for each in scenes
        if each.run.garbage in buffers.TAME_GARBAGE and each.run.sample.name.endswith("integers")
    ]
    found: list[Cause] = []
    for row in REPLAYED:
        relevant = scenes if row.is_about_values else tame
        if row.unless in [each.name for each in found] or not any(each.wrong.any() for each in relevant):
            continue
        if shown.case.slots > _MOST_SLOTS and not row.is_about_values:
            continue
        subject, least = "", 1 if row.is_about_values else _LEAST_EVIDENCE
        for mistake in row.mistakes(relevant):
            # Of several fits, those that blame further tensors, to no effect, add nothing.
            if mistake.text.startswith(subject) and (cases := _reproduces(mistake, relevant, shown, least)):
                evidence = f"replayed in the reference, this gives the kernel's output in {cases} cases"
                found.append(Cause(row.name, mistake.text, evidence))
                subject = mistake.text.split(" as ")[0] + " as "
                if not row.names_all:
                    break
    return found


def _nothing_written(scenes: Sequence[Scene]) -> str | None:
    if not all(np.array_equal(each.run.before["output"], each.run.actual["output"]) for each in scenes):
        return None
    is_opencl, text = bool(scenes[0].case.launch.global_size), "no run changed the output's buffer"
    if changed := sorted({each.tensor for scene in scenes for each in scene.run.findings} - {"output"}):
        return f"{text}, but the kernel writes into {listing(changed)}" + "; is args in order?" * is_opencl
    return text if is_opencl else f'{text}; write into it, as in buffers["output"][:] = result'


def _reproduces(mistake: Mistake, scenes: Sequence[Scene], shown: Outcome, least: int) -> int:
    """In how many cases; 0 if any contradicts it, or if it accounts for too little."""
    accounted: dict[str, int] = {}
    failing = {scene.case.key for scene in scenes if scene.wrong.any()}
    silent = set()
    for scene in scenes:
        try:
            with np.errstate(all="ignore"):
                writes = mistake.replay(scene)
        except Contradiction:
            return 0
        except (Exception, SystemExit):
            # A replay feeds the user's function shapes and values that it was never meant for.
            writes = None
        if writes is None:
            silent |= {scene.case.key} & failing
            if len(silent) > len(failing) // 2:
                return 0
        elif (count := scene.accounted_for(writes)) is None:
            return 0
        else:
            accounted[scene.case.key] = accounted.get(scene.case.key, 0) + count
    return len(accounted) if shown.case.key in failing and sum(accounted.values()) >= least else 0
