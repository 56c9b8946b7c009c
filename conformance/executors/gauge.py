"""Measure how far rounding can move a kernel's result, by running it again with random rounding.

docs/verdict.md explains the rule.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from clref.conformance.core.case import Case, Execution, Fusing
from clref.conformance.core.comparison import Fault, Finding
from clref.conformance.core.report import Report
from clref.conformance.core.tolerance import Measure, errors_between, largest_finite, last_place
from clref.conformance.executors.emulated import EMULATOR
from clref.layouts.dtypes import BF16, F16, F64, Array
from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.binding import float_types
from clref.layouts.launch.observation import SourceLine
from clref.reference.emulator.rounding import Noise, Rounded

Emulator: TypeAlias = Callable[[Case, Noise | None], Execution]
MOST_RERUNS = 64
SPREADS_ALLOWED = 4
_MOST_DEVICE_RERUNS = 32
_TRUTH_ULPS = 256
"""What the truth may be off by, in last places of the largest input and in the wider type that it gets."""
_HALF_FLOOR = F16.least_normal / 2
"""Times the largest input. An intermediate value may leave half's range and do no more harm than this."""
_LARGEST_INTEGER = 2**15
"""A larger one may well be packed codes, and says nothing about the size of a result."""
_EXTREME_RERUNS = 2
_QUICK_RERUNS = 4
_HOPELESS = 256
"""An error of this many spreads is not brought into reach by further reruns."""
_LENIENCY = 8
_RERUNS_PER_LINE = 3
_REFERENCE_RERUNS = 16


class Gauge:
    """The spread of each element for one kernel and one set of values. It reruns only as often as needed."""

    def __init__(
        self,
        case: Case,
        emulator: Emulator,
        plain: Execution | None = None,
        has_truth: bool = True,
        is_relaxed: bool = False,
    ) -> None:
        """`plain` is the emulator's ordinary run of the case. Raises `EmulatorLimit` if there is none.

        Without a truth, that run is what is expected of a device. The kernel's choice of types is then not on
        trial, and its inputs, which may lie amid any garbage, earn no allowance by their size.
        `is_relaxed` lets a device's functions be as rough as relaxed mathematics allows.
        """
        self._has_truth, self._is_relaxed = has_truth, is_relaxed
        self.case = case.with_fusing(Fusing.SEPARATE)
        self._emulator, plain = emulator, plain or emulator(self.case, None)
        if plain.mishap:
            raise EmulatorLimit(f"on the emulator the kernel {plain.mishap}")
        self._plain = {name: plain.after[name].data for name in case.expected}
        self._spreads = {name: np.zeros(each.shape) for name, each in self._plain.items()}
        self._device_spreads = dict(self._spreads)
        self._reference_plain: dict[str, Array] = {}
        self._rounded, self._device_reruns = Rounded(), 0
        self._floats = float_types(case.bindings)
        self.reruns = 0

    def serves(self, case: Case) -> bool:
        return case.expected is self.case.expected and case.program is self.case.program

    def judge(self, report: Report, is_known_faulty: bool, most_runs: float = math.inf) -> Report:
        """The report with the measured allowance.

        If the kernel is at fault anyway, the allowance only has to set the gross errors apart, which takes
        a few reruns.
        """
        case, is_device = report.case, report.device != EMULATOR
        errors = {each.tensor: _errors(report, each) for each in report.findings if each.kind is Fault.WRONG}
        is_lost = len(errors) < len(report.findings) or not all(
            case.tolerances[name].measure for name in errors
        )
        departs = {
            name: errors_between(each, report.execution.after[name].data) > 0 if is_device else np.False_
            for name, each in self._plain.items()
        }
        leniency = 0
        while True:
            allowed = {name: self._allowed(name, departs[name]) for name in self._plain}
            wrong = {name: each > allowed[name] for name, each in errors.items()}
            if not any(each.any() for each in wrong.values()):
                break
            if self.reruns >= _QUICK_RERUNS and (
                is_lost or (is_known_faulty and self._is_hopeless(errors, wrong))
            ):
                leniency = _LENIENCY
                break
            if self.reruns + self._device_reruns >= most_runs:
                break
            if not self._rerun(any((wrong[name] & departs[name]).any() for name in wrong)):
                break
        tolerances = dict(case.tolerances)
        for name in (name for name in allowed if tolerances[name].measure):
            measured = self._allowed(name, departs[name], leniency) if leniency else allowed[name]
            tolerances[name] = dataclasses.replace(tolerances[name], measured=measured)
        if is_lost or any(each.any() for each in wrong.values()):
            return report.with_tolerances(tolerances)
        return Report(dataclasses.replace(case, tolerances=tolerances), report.execution, [])

    def line_of_most_error(self, name: str, place: tuple[int, ...]) -> SourceLine | None:
        """The line whose rounding alone moves an element furthest."""
        self._spreads_of(self._noise(0))

        def spread(at: SourceLine) -> float:
            noises = (self._noise(seed, only=at) for seed in range(_RERUNS_PER_LINE))
            return max(float(self._spreads_of(noise)[name][place]) for noise in noises)

        return max(sorted(self._rounded.lines), key=spread, default=None)

    def _rerun(self, device_departs: bool) -> bool:
        """False if no further rerun can help."""
        may_move = not self.reruns or (self._rounded and self.reruns < MOST_RERUNS)
        may_rearrange = device_departs and self._device_reruns < _MOST_DEVICE_RERUNS
        if may_rearrange and (not may_move or self._device_reruns < self.reruns):
            noise = self._noise(MOST_RERUNS + self._device_reruns, moves_exact=True)
            self._device_spreads = _larger(self._device_spreads, self._spreads_of(noise))
            self._device_reruns += 1
        elif may_move:
            self._spreads = _larger(self._spreads, self._spreads_of(self._noise(self.reruns)))
            self.reruns += 1
        return bool(may_move or may_rearrange)

    def _noise(self, seed: int, moves_exact: bool = False, only: SourceLine | None = None) -> Noise:
        floats = self._floats
        measures = [each.measure for each in self.case.tolerances.values()]
        narrowest = min((each.size_bytes for each in floats), default=4)
        return Noise(
            seed,
            narrowest_bytes=max(narrowest, 2) if self._has_truth else 2,
            moves_conversions=bool(floats) or not self._has_truth,
            moves_exact=moves_exact,
            moves_running_sums=Measure.BUT_RUNNING_SUMS not in measures,
            is_extreme=seed < _EXTREME_RERUNS,
            caps_exponentials=seed == 0,
            is_relaxed=moves_exact and self._is_relaxed,
            moves_bf16=BF16 in floats and Measure.BUT_RUNNING_SUMS not in measures,
            only=only,
        )

    def _spreads_of(self, noise: Noise) -> dict[str, Array]:
        spreads = self._moves(self.case, self._plain, noise)
        if self.case.reference and not noise.only:
            theirs = self._reference_moves(self.case.reference, noise)
            spreads = {name: each + theirs[name] for name, each in spreads.items()}
        return spreads

    def reference_allowances(self) -> dict[str, Array]:
        """What the rounding of the kernel that gave the truth allows, whatever kernel is held against it."""
        spreads = {name: np.zeros(each.shape) for name, each in self._plain.items()}
        for seed in range(_REFERENCE_RERUNS):
            if self.case.reference:
                spreads = _larger(spreads, self._reference_moves(self.case.reference, self._noise(seed)))
        return {name: SPREADS_ALLOWED * each for name, each in spreads.items()}

    def _reference_moves(self, reference: Case, noise: Noise) -> dict[str, Array]:
        if not self._reference_plain:
            if (plain := self._emulator(reference, None)).mishap:
                raise EmulatorLimit(f"on the emulator the kernel of against {plain.mishap}")
            self._reference_plain = {name: plain.after[name].data for name in self._plain}
        moves = self._moves(reference, self._reference_plain, noise)
        return {name: each.reshape(self._plain[name].shape) for name, each in moves.items()}

    def _moves(self, case: Case, plain: Mapping[str, Array], noise: Noise) -> dict[str, Array]:
        execution = self._emulator(case, noise)
        if execution.mishap:
            # Other rounding may keep a loop from converging, which says nothing about the result.
            return {name: np.zeros(each.shape) for name, each in plain.items()}
        self._rounded |= execution.coverage.rounded
        moves = {name: errors_between(each, execution.after[name].data) for name, each in plain.items()}
        return {name: np.where(np.isfinite(each), each, 0) for name, each in moves.items()}

    def _allowed(self, name: str, departs: Array | np.bool_, leniency: int = 0) -> Array:
        """`departs` tells where a device's result is not the emulator's."""
        expected, spread = self.case.expected[name], self._spreads[name]
        if self._device_reruns:
            spread = np.maximum(spread, self._device_spreads[name] * departs)
        if leniency and self._rounded:
            spread = leniency * np.maximum(spread, last_place(expected))
        if not self.case.layouts[name].dtype.is_float:
            return SPREADS_ALLOWED * spread
        floor, half_floor = self._floors
        # Where the kernel never rounds, the truth still may, and then leaves a trace in place of a zero.
        floors = (
            floor if self._rounded else floor * ((expected != 0) & (np.abs(expected) <= np.float64(floor)))
        )
        has_half = any(each.dtype is F16 for each in self.case.layouts.values())
        may_lose_halves = (departs & has_half) | self._rounded.left_half_range
        return SPREADS_ALLOWED * spread + np.maximum(floors, half_floor * may_lose_halves)

    @functools.cached_property
    def _floors(self) -> tuple[float, float]:
        if not self._has_truth:
            return 0, 0
        layouts, inputs = self.case.layouts, self.case.inputs
        largest_float = largest_finite(inputs[role] for role in inputs if layouts[role].dtype.is_float)
        largest = max(largest_float, min(largest_finite(inputs.values()), _LARGEST_INTEGER))
        truth_type = np.longdouble if self._floats == {F64} else np.float64
        return _TRUTH_ULPS * float(np.finfo(truth_type).eps) * largest, _HALF_FLOOR * largest_float

    def _is_hopeless(self, errors: Mapping[str, Array], wrong: Mapping[str, Array]) -> bool:
        """An element that has not moved at all may lie at a step, as of floor, and move far next time."""
        for name, error in errors.items():
            spread = self._spreads[name]
            if (wrong[name] & (error > _HOPELESS * spread) & ((spread > 0) | np.isinf(error))).any():
                return True
        return False


def _errors(report: Report, finding: Finding) -> Array:
    """For the whole output, with 0 where an element is accepted already."""
    name, tolerance = finding.tensor, report.case.tolerances[finding.tensor]
    expected, result = report.case.expected[name], report.execution.after[name].data
    # A zero of the wrong sign is no distance away, and yet no rounding explains it.
    errors = np.maximum(tolerance.errors(expected, result), np.finfo(float).tiny)
    return np.where(tolerance.accepts(expected, result), 0, errors)


def _larger(first: Mapping[str, Array], second: Mapping[str, Array]) -> dict[str, Array]:
    return {name: np.maximum(each, second[name]) for name, each in first.items()}
