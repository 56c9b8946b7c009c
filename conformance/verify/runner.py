"""`verify`: sweep the cases, shrink a failure, and find its cause."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clref.conformance.core.archive import Archive
from clref.conformance.core.pool import default_jobs
from clref.conformance.core.summary import Failure, Summary, Tally
from clref.conformance.executors.panel import Ledger, panel_for
from clref.conformance.executors.routes import Route, on_capable_route
from clref.conformance.specs.against import truth_of
from clref.conformance.specs.custom_layer import read_spec
from clref.conformance.specs.defines import macro_notes
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.outcome import Outcome
from clref.conformance.specs.plan import asked_for, largest, plan
from clref.conformance.specs.samples import Sampler
from clref.conformance.specs.space import LARGEST_GROUP, Space
from clref.conformance.specs.sweep import Sweep
from clref.conformance.verify.errors import allowed_errors, loose_tolerances
from clref.conformance.verify.explain import explain
from clref.conformance.verify.gaps import not_checked
from clref.conformance.verify.index_overflow import SIGNED_LIMIT, find_overflow, overflow_archive
from clref.layouts.errors import DeviceError, EmulatorLimit, InputError
from clref.layouts.integers import whole
from clref.layouts.launch.source import KernelSource

SHRINK = 48
_USUAL_SUB_GROUP_SIZES = (16, 8, 32)
_MOST_EXAMPLES = 10_000


@dataclass(frozen=True)
class _Settings:
    examples: int | None
    seed: int
    jobs: int
    shard: tuple[int, int]
    shrink: int
    save_to: Path | None
    progress: Callable[[int, int], None]


def verify(
    spec: Path | str | None = None,
    /,
    *,
    device: str | int | None = None,
    examples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    shard: tuple[int, int] = (1, 1),
    sanitize: bool = False,
    shrink: int = SHRINK,
    save_to: Path | str | None = "clref-failures",
    progress: Callable[[int, int], None] = lambda done, total: None,
    **keys: Any,
) -> Summary:
    """Test your own kernel on generated cases, as `clref verify` does, and say what is wrong with it.

    `spec` is a TOML file or a custom layer's XML file. Any key of a spec may be given by name, and then
    replaces the file's; with enough keys no file is needed. `shrink` is how many further cases may be built
    to narrow a failure down. `shard` is the pair (I, N), and `save_to=None` saves no case. `progress` is
    called with the number of cases that are done and their total. The other parameters are the command's
    options.
    """
    started, loaded = time.perf_counter(), read_spec(spec, keys)
    if not 1 <= whole(shard[0], "the shard") <= whole(shard[1], "the number of shards"):
        raise InputError(f"the shard is {shard}; give (I, N) with I from 1 to N")
    if examples is not None and whole(examples, "examples", 0) > _MOST_EXAMPLES:
        raise InputError(f"examples is {examples}; each is a build, so give {_MOST_EXAMPLES:,} at most")
    if sanitize and not isinstance(loaded.kernel, KernelSource):
        raise InputError("only an OpenCL kernel can be sanitized, and this one is a Python callable")
    jobs = default_jobs() if jobs is None else whole(jobs, "jobs", 1)
    folder = None if save_to is None else Path(save_to)
    settings = _Settings(
        examples, whole(seed, "the seed"), jobs, shard, whole(shrink, "shrink", 0), folder, progress
    )
    truth = truth_of(loaded)

    def run(route: Route) -> Summary:
        with truth.running_on(route, settings.jobs):
            return _verify(truth, route, settings)

    summary = on_capable_route(loaded.kernel, device, run, sanitize)
    summary.seconds = summary.tallies[0].seconds = time.perf_counter() - started
    return summary


def _verify(truth: Truth, route: Route, settings: _Settings) -> Summary:
    spec, (part, parts) = truth.spec, settings.shard
    largest_group = route.device.description.max_group_size if route.device else LARGEST_GROUP
    space = Space(spec, _sub_group_sizes(truth, route), bool(route.device), largest_group)
    planned, obstacle = plan(space, settings.examples, settings.seed), space.obstacle
    if obstacle and not planned and not largest(space):
        raise InputError(f"no case fits {spec.name}: {obstacle}")
    configs, tally, counter = planned[part - 1 :: parts], Tally("verify", spec.name), itertools.count(1)
    shown = {"seed": settings.seed, "shard": f"{part}/{parts}", "cases": [each.identity for each in configs]}
    notes = [*spec.notes, *macro_notes(spec), *route.notes, *loose_tolerances(spec)]
    summary = Summary([tally], 0, route.name, notes, shown)
    with route.pool(min(settings.jobs, max(len(configs), 1))) as pool:
        sweep = Sweep(truth, route, pool, settings.seed)
        outcomes = sweep.start(configs, lambda: settings.progress(next(counter), len(configs)))
        for outcome in outcomes:
            tally.record(outcome.failed)
        tally.skips.update(sweep.skipped.values())
        if sweep.stopped and (left := len(configs) - len(outcomes) - len(sweep.skipped) - len(sweep.too_far)):
            tally.skips[str(sweep.stopped)] = left
        if tally.failed:
            _add_failure(summary, *explain(sweep, space, settings.shrink), settings.save_to)
        else:
            notes, summary.settings["rounding"] = allowed_errors(sweep)
            summary.notes += notes
    if 0 < len(planned) < (count := asked_for(space, settings.examples)):
        limit = "assume" if spec.assume else "host" if spec.host else ""
        reason = f"{limit} leaves no more that could be found" if limit else "no other case was found"
        summary.notes.append(f"only {len(planned)} of the {count} cases that were asked for ran: {reason}")
    _name_the_stand_in(summary, route, sweep.ledger)
    if part == 1 and not tally.failed:
        _check_indices(space, route, summary, settings.save_to)
    if obstacle and not planned:
        summary.inconclusive = f"no values were compared: {obstacle}"
    else:
        summary.inconclusive = _doubt(outcomes, tally)
    if not tally.failed and (clashes := [each.compiled.clash for each in outcomes if each.compiled.clash]):
        summary.notes.append(f"{clashes[0]}; that did no harm in these cases")
    gaps = summary.settings["not_checked"] = not_checked(space, sweep, outcomes)
    summary.notes.append("not checked:" + "".join(f"\n  {each}" for each in gaps))
    return summary


def _name_the_stand_in(summary: Summary, route: Route, ledger: Ledger) -> None:
    device = route.device or ledger.stand_in
    if not ledger.limit or route.needs_emulator or not device:
        return
    summary.notes.append(f"{device.description} stood in for the emulator: {ledger.limit}")
    if not ledger.lines:
        summary.device = str(device.description)
    elif ledger.stand_in:
        summary.device = f"{route.name} and {device.description}"


def _doubt(outcomes: list[Outcome], tally: Tally) -> str:
    """Why the cases that passed prove nothing."""
    if not outcomes:
        return "no case could run" if tally.skips else "no case was due"
    if not any(each.is_telling for each in outcomes):
        return "an output of zeros would have passed too; see expect, values and the tolerance"
    return ""


def _sub_group_sizes(truth: Truth, route: Route) -> tuple[int, ...]:
    """The sizes to try. A kernel that asks for none must work with any."""
    spec = truth.spec
    if not isinstance(spec.kernel, KernelSource) or not spec.kernel.mentions("sub_group"):
        return spec.sub_group_sizes
    if not (configs := plan(Space(spec), 1, 0)):
        return ()
    # The attribute may stand in a branch that is not taken, so only a build can tell.
    try:
        with panel_for(route) as panel:
            sample = next(iter(Sampler(truth, configs[0], 0, panel.can_emulate)))
            compiled = panel.judge(sample.case).execution.compiled
    except EmulatorLimit:
        return spec.sub_group_sizes
    if compiled.asks_for_size:
        return ()
    return spec.sub_group_sizes or (_USUAL_SUB_GROUP_SIZES if compiled.sub_group_size else ())


def _check_indices(space: Space, route: Route, summary: Summary, folder: Path | None) -> None:
    spec, tally = space.spec, summary.tallies[0]
    if not spec.sizes or not (config := largest(space)) or config.slots <= SIGNED_LIMIT:
        return
    bound = set(spec.buffers.values())
    layouts = {each.name: each.layout for each in config.bindings if each.name in bound}
    try:
        failure, device = find_overflow(config.program, layouts, route, spec.emulation, spec.timeout)
    except DeviceError as error:
        tally.skips[f"the check for indices beyond 32 bits at {config}: {error}"] += 1
        return
    tally.record(failure)
    if failure:
        _add_failure(summary, failure, overflow_archive(spec, config, failure, device), folder)
    else:
        summary.notes.append(
            f"at {config}, the last work-group's indices do not wrap; its values were not compared"
        )


def _add_failure(summary: Summary, failure: Failure, saved: Archive, folder: Path | None) -> None:
    summary.tallies[0].failures.append(failure)
    if folder is not None:
        failure.saved = saved.try_save(folder, saved.description["name"], summary.notes)
        failure.replay_options += saved.replay_options
