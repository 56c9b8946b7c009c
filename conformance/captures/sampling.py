"""Choose the work-groups that run when a launch is too large to run whole."""

import dataclasses
import itertools

import numpy as np

from clref.conformance.core.case import Case, Execution
from clref.conformance.executors.emulated import emulate
from clref.layouts.errors import EmulatorLimit
from clref.reference.emulator.grid import Grid
from clref.reference.emulator.settings import ITEMS_PER_STEP, STEPS_PER_SECOND

_FEW_ITEMS = 2**12
"""So many work-items cost little more than two work-groups do."""
_ITEMS_PER_SECOND = 2**19
_SHARE_OF_BUDGET = 0.5
_RETREAT = 8


def run_what_fits(case: Case, grid: Grid) -> tuple[Case, Execution]:
    """The case, with a sample of its work-groups if they do not all fit its budget, and its run."""
    if grid.group_count <= 2 or grid.group_count * grid.group_size <= _FEW_ITEMS:
        return case, emulate(case)
    ends = _with_groups(case, (0, grid.group_count - 1))
    pilot = emulate(ends)
    instructions = max(pilot.coverage.steps / (1 + 2 * grid.group_size / ITEMS_PER_STEP), 1)
    steps = _SHARE_OF_BUDGET * case.origin.timeout * STEPS_PER_SECOND
    items = min((steps / instructions - 1) * ITEMS_PER_STEP, case.origin.timeout * _ITEMS_PER_SECOND)
    count = min(int(items) // grid.group_size, grid.group_count)
    while count > 2 and not pilot.mishap:
        larger = case if count == grid.group_count else _with_groups(case, sample_of_groups(grid, count))
        try:
            return larger, emulate(larger)
        except EmulatorLimit:
            # The groups in the middle have more to do than those at the ends.
            count //= _RETREAT
    return ends, pilot


def sample_of_groups(grid: Grid, count: int) -> tuple[int, ...]:
    """The first, the last and the other corners, and then pairs of neighbours, which race most often."""
    last, (wide, high, _) = grid.group_count - 1, grid.group_counts
    corners = itertools.product(*((0, each - 1) for each in grid.group_counts))
    chosen = [0, last, *(x + wide * (y + high * z) for x, y, z in corners), 1, last - 1]
    pairs = np.random.default_rng(0).choice((last + 1) // 2, min(count, (last + 1) // 2), replace=False)
    chosen += [2 * pair + second for pair in pairs.tolist() for second in (0, 1)]
    return tuple(sorted(list(dict.fromkeys(chosen))[:count]))


def _with_groups(case: Case, groups: tuple[int, ...]) -> Case:
    return dataclasses.replace(case, emulation=dataclasses.replace(case.emulation, groups=groups))
