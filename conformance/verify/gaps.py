"""What a run did not check, and so what a pass does not prove."""

import itertools
import math
from collections.abc import Iterable, Sequence

from clref.conformance.executors.emulated import EMULATOR
from clref.conformance.executors.panel import Ledger
from clref.conformance.executors.routes import UNSEEN_GUARDS, Route
from clref.conformance.specs.config import SUB_GROUP_SIZE
from clref.conformance.specs.outcome import Outcome
from clref.conformance.specs.space import Space
from clref.conformance.specs.sweep import Sweep
from clref.layouts.errors import listing
from clref.layouts.launch.observation import SourceLine
from clref.layouts.launch.source import KernelSource

_MOST_SPANS = 12
_MOST_FILES = 4


def not_checked(space: Space, sweep: Sweep, outcomes: Sequence[Outcome]) -> list[str]:
    gaps = [*_of_the_route(sweep.route, sweep.ledger), *_of_the_source(sweep.ledger, outcomes)]
    gaps += [*_of_the_values(space, outcomes), *_of_the_cases(space, outcomes)]
    if reasons := sorted(sweep.too_far.values()):
        gaps.append(
            f"{len(reasons)} of the cases with one large size, which could not run, such as {reasons[0]}"
        )
    return [*gaps, *_of_unformed_sub_groups(space, outcomes)]


def _of_the_route(route: Route, ledger: Ledger) -> list[str]:
    gaps, unseen = [], "reads out of bounds, misaligned accesses and races that do not reach the result"
    if not route.name:
        gaps.append("reads out of bounds that do not reach the result")
    elif not route.emulates:
        gaps.append(f"{unseen} (add --sanitize to see them)")
    elif ledger.limit and not route.needs_emulator:
        gaps.append(f"{unseen}, in the cases that the emulator could not run")
    if not route.is_isolated:
        gaps.append("crashes and hangs: only a function at the top level of a module can run in a worker")
    if (device := route.device or ledger.stand_in) and not device.traits.sees_guards:
        gaps.append(UNSEEN_GUARDS)
    return gaps


def _of_the_source(ledger: Ledger, outcomes: Sequence[Outcome]) -> list[str]:
    gaps = [f"{hazard} at {at}, which is allowed" for hazard, at in ledger.allowed]
    if any(each.failed for each in outcomes):
        return gaps
    if idle := [at for at, has_run in ledger.lines.items() if not has_run]:
        gaps.append(f"lines that no case executed: {describe_lines(idle)}")
    if skipped := [at for at, is_compiled in ledger.arms.items() if not is_compiled]:
        gaps.append(f"arms of #if that no case compiled: {describe_lines(skipped)}")
    return gaps


def describe_lines(lines: Iterable[SourceLine]) -> str:
    """As in "k.cl:4,7-9"."""
    parts = []
    for file, group in itertools.groupby(sorted(lines), key=lambda each: each.file):
        numbers = [each.line for each in group]
        runs = [
            [n for _, n in run]
            for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
        ]
        spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
        more = f" and {sum(map(len, runs[_MOST_SPANS:]))} more" if len(runs) > _MOST_SPANS else ""
        parts.append(f"{file}:{','.join(spans[:_MOST_SPANS])}{more}")
    if len(parts) > _MOST_FILES:
        parts[_MOST_FILES:] = [f"and some in {len(parts) - _MOST_FILES} more files"]
    return "; ".join(parts)


def _of_the_values(space: Space, outcomes: Sequence[Outcome]) -> list[str]:
    spec, gaps = space.spec, []
    if spec.against:
        gaps.append(f"a fault that this kernel shares with {spec.against.name}, which it is compared against")
    if made := [role for role in spec.inputs if spec.tensors[role].make]:
        gaps.append(f"values of {listing(made)} other than those that make gives")
    if spec.values == "exact":
        gaps.append(
            'values other than small integers, and so rounding and overflow (set values = "auto" to try them)'
        )
    if any(each.lacks_real_values for each in outcomes):
        gaps.append(
            "real values, since rounding can be measured only on the emulator; "
            "they count once a tolerance is stated (rtol, atol)"
        )
    if left_out := sum(each.left_out for each in outcomes):
        gaps.append(
            f"{left_out} of the sets of values, or parts of them, "
            "for which the truth overflows or is undefined"
        )
    if spec.values != "any":
        gaps.append('infinities, NaN, subnormal values and the sign of zero (set values = "any" to try them)')
    elif excused := sum(each.excused for each in outcomes):
        gaps.append(f"the last bits of {excused} runs, where the order of a sum matters beyond the tolerance")
    return gaps


def _of_the_cases(space: Space, outcomes: Sequence[Outcome]) -> list[str]:
    spec, gaps = space.spec, []
    if bare := [role for role, tensor in spec.tensors.items() if not tensor.pad]:
        gaps.append(f"padding on {listing(bare)} (set pad in a tensor's table to try it)")
    reached = [
        f"{name}={max(each.config.sizes[name] for each in outcomes)}" for name in space.ranges if outcomes
    ]
    if reached:
        gaps.append(f"sizes above {' '.join(reached)} (raise --examples or the ranges in [sizes])")
    # A size that may be 0 or less is no extent, so a product with it would mean nothing.
    highs = {name: high for name, (low, high) in spec.sizes.items() if low > 0}
    joint = max((math.prod(each.config.sizes[name] for name in highs) for each in outcomes), default=0)
    if len(highs) > 1 and 0 < joint < math.prod(highs.values()):
        gaps.append(
            f"cases in which {' * '.join(highs)} is above {joint:,} (raise the lower ends in [sizes])"
        )
    if SUB_GROUP_SIZE in space.knobs and (tried := {each.compiled.sub_group_size for each in outcomes} - {0}):
        gaps.append(
            f"sub-groups of other sizes than {listing(list(map(str, sorted(tried))))} (set sub_group_size)"
        )
    return gaps


def _of_unformed_sub_groups(space: Space, outcomes: Sequence[Outcome]) -> list[str]:
    """A device cannot give its own sub-groups every size, and then runs with a size of its choice."""
    kernel = space.spec.kernel
    if not isinstance(kernel, KernelSource) or not kernel.mentions("sub_group"):
        return []
    ran_instead: dict[int, set[int]] = {}
    for each in outcomes:
        wanted, ran = each.config.choices.get(SUB_GROUP_SIZE, 0), each.compiled.sub_group_size
        is_on_device = each.runs[0].report.device != EMULATOR
        if is_on_device and wanted not in (0, ran) and not each.compiled.asks_for_size:
            ran_instead.setdefault(wanted, set()).add(ran)
    return [
        f"sub-groups of {wanted} where the device could not be made to form them; it ran "
        + listing(
            [f"sub-groups of {size}" if size else "a size that it does not tell" for size in sorted(ran)]
        )
        for wanted, ran in sorted(ran_instead.items())
    ]
