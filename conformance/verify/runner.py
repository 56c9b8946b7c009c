"""`verify`: sweep the cases, shrink a failure, and find its cause."""

import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clref.conformance.check.runner import default_jobs
from clref.conformance.core.archive import Archive
from clref.conformance.core.summary import Failure, Summary, Tally
from clref.conformance.diagnosis.causes import measured_causes, replayed_causes
from clref.conformance.diagnosis.conditions import separating_condition
from clref.conformance.diagnosis.experiments import Dependence, experiment, try_schedules
from clref.conformance.specs.builder import Space
from clref.conformance.specs.custom_layer import load_layer
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.runs import HUNG
from clref.conformance.specs.spec import Spec, load_spec, make_spec
from clref.conformance.specs.sweep import Bench, Station, on_capable_device
from clref.conformance.verify import index_overflow as far
from clref.conformance.verify import report, saved
from clref.conformance.verify.reducing import smallest_failure
from clref.layouts.errors import DeviceError, InputError
from clref.layouts.integers import whole
from clref.layouts.launch.source import UserKernel
from clref.opencl_backend.runtime.discovery import Candidate
from clref.opencl_backend.user.building import is_emulated

SHRINK = 48
_MOST_EXAMPLES = 10_000


@dataclass(frozen=True)
class _Settings:
    examples: int | None
    seed: int
    jobs: int
    shard: tuple[int, int]
    sanitize: bool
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
    """Property-test a kernel. `spec` is a TOML or custom-layer XML file, whose keys `keys` replace.

    `shrink` is how many more cases may be built to narrow a failure down.
    """
    started, loaded = time.perf_counter(), read_spec(spec, keys)
    if not 1 <= whole(shard[0], "the shard") <= whole(shard[1], "the number of shards"):
        raise InputError(f"the shard is {shard}; give (I, N) with I from 1 to N")
    if examples is not None and whole(examples, "examples", 0) > _MOST_EXAMPLES:
        raise InputError(f"examples is {examples}; each is a build, so give {_MOST_EXAMPLES:,} at most")
    if sanitize and not isinstance(loaded.kernel, UserKernel):
        raise InputError("only an OpenCL kernel can be sanitized, and this one is a Python callable")
    jobs = default_jobs() if jobs is None else whole(jobs, "jobs", 1)
    folder = None if save_to is None else Path(save_to)
    settings = _Settings(
        examples, whole(seed, "the seed"), jobs, shard, sanitize, whole(shrink, "shrink", 0), folder, progress
    )
    truth = Truth(loaded)
    summary = on_capable_device(loaded.kernel, device, lambda chosen: _verify(truth, chosen, settings))
    summary.seconds = summary.tallies[0].seconds = time.perf_counter() - started
    return summary


def read_spec(path: Path | str | None, keys: Mapping[str, Any]) -> Spec:
    if path is None:
        return make_spec(keys, Path())
    return (load_layer if Path(path).suffix.lower() == ".xml" else load_spec)(path, **keys)


def _verify(truth: Truth, device: Candidate | None, settings: _Settings) -> Summary:
    spec, (part, parts) = truth.spec, settings.shard
    space = Space(spec, _leaves_sub_group_size_open(spec, device))
    planned, obstacle = space.plan(settings.examples, settings.seed), space.obstacle
    if obstacle and not planned and not space.largest():
        raise InputError(f"no case fits {spec.name}: {obstacle}")
    cases, tally, counter = planned[part - 1 :: parts], Tally("verify", spec.name), itertools.count(1)
    shown_settings = {
        "seed": settings.seed,
        "shard": f"{part}/{parts}",
        "cases": [case.identity for case in cases],
    }
    summary = Summary(
        [tally], 0, str(device.description) if device else None, list(spec.notes), shown_settings
    )
    with Bench(
        truth, device, min(settings.jobs, max(len(cases), 1)), settings.seed, settings.sanitize
    ) as bench:
        outcomes = bench.run(cases, lambda: settings.progress(next(counter), len(cases)))
        tally.failed = sum(each.failed for each in outcomes)
        tally.passed = len(outcomes) - tally.failed
        if len(outcomes) < len(cases):
            tally.skips[bench.stopped] = len(cases) - len(outcomes)
        if tally.failed:
            tally.failures.append(_explain(bench, space, settings, summary))
    gaps = report.not_checked(space, outcomes, settings.sanitize)
    if part == 1 and not tally.failed:
        _check_far_end(space, device, settings, summary)
    if not outcomes:
        summary.inconclusive = (
            f"no values were compared: {obstacle}" if obstacle and not planned else "no case was due"
        )
    elif not any(each.is_telling for each in outcomes):
        summary.inconclusive = "an output of zeros would have passed too; see expect, values and ulp"
    elif settings.sanitize and all(each.objections is None for each in outcomes):
        summary.inconclusive = "no case ran under Oclgrind"
    if clash := next((each.clash for each in outcomes if each.clash and not tally.failed), None):
        summary.notes.append(f"{clash}; that did no harm in these cases")
    summary.notes.append("not checked:" + "".join(f"\n  {each}" for each in gaps))
    summary.settings["not_checked"] = gaps
    return summary


def _leaves_sub_group_size_open(spec: Spec, device: Candidate | None) -> bool:
    """Whether sub-groups are emulated for a kernel that asks for no size, and so must work with any."""
    kernel = spec.kernel
    if not device or not isinstance(kernel, UserKernel) or not is_emulated(kernel, device.description):
        return False
    if not kernel.mentions("(?i)reqd_sub_group"):
        return True
    # The attribute may stand in a branch that is not taken; only PoCL is known to tell.
    if device.description.platform != "PoCL" or not (cases := Space(spec).plan(1, 0)):
        return False
    with Station(kernel, device, spec.timeout) as station:
        return not next(station.load([cases[0].launch], [cases[0].layouts])).asks_for_size


def _explain(bench: Bench, space: Space, settings: _Settings, summary: Summary) -> Failure:
    spec = bench.truth.spec
    # On PoCL, a case that cannot share a program costs several that can.
    is_slow = "PoCL" in str(summary.device) and not any(each.is_batched for each in bench.outcomes.values())
    budget = settings.shrink // (3 if is_slow and len(bench.outcomes) > settings.jobs else 1)
    bench.allow_more_crashes()
    smallest_failure(bench, space, budget * 5 // 8)
    condition = None if bench.stopped else separating_condition(bench, space, settings.shrink // 4)
    # The search for a condition may have come upon a smaller failure.
    shown, dependence = smallest_failure(bench, space, budget // 8), Dependence()
    outcomes, has_passed = list(bench.outcomes.values()), False
    if shown.mishap != HUNG and not shown.clash:
        # What is reported and saved is a run of the user's source on its own.
        alone, execute = bench.run_alone(shown.case)
        shown, has_passed = alone if alone.failed else shown, not alone.failed
        dependence = experiment(spec, shown, execute)
    if not (causes := replayed_causes(bench.truth, shown, outcomes)):
        try_schedules(bench, space, shown, dependence)
        causes = measured_causes(shown, outcomes, dependence)
    depends = dependence.lines() + ["the result varies: this case passed when it ran again"] * has_passed
    failure = report.failure_report(spec, shown, outcomes, condition, depends, causes)
    _save(
        saved.to_archive(spec, shown, dependence.other, failure, summary.device), failure, settings, summary
    )
    return failure


def _check_far_end(space: Space, device: Candidate | None, settings: _Settings, summary: Summary) -> None:
    spec, tally = space.spec, summary.tallies[0]
    if not spec.sizes or not (case := space.largest()) or case.slots <= far.SIGNED_LIMIT:
        return
    try:
        if not device or not isinstance(spec.kernel, UserKernel):
            raise DeviceError("it needs an OpenCL kernel")
        failure, name = far.replay(spec.kernel, case.launch, case.layouts, device.index, spec.timeout)
    except DeviceError as error:
        tally.skips[f"the check for indices beyond 32 bits at {case}: {error}"] += 1
        return
    tally.passed, tally.failed = tally.passed + (not failure), tally.failed + bool(failure)
    if failure:
        tally.failures.append(failure)
        described = {
            **saved.describe(spec, case, name),
            "far": failure.details["tensors"],
            "error": failure.text,
        }
        _save(Archive(described, {}), failure, settings, summary)
    else:
        summary.notes.append(
            f"at {case}, the last work-group's indices do not wrap; its values were not compared"
        )


def _save(archive: Archive, failure: Failure, settings: _Settings, summary: Summary) -> None:
    if settings.save_to is None:
        return
    try:
        failure.saved = archive.save(settings.save_to, archive.description["name"])
    except OSError as error:
        summary.notes.append(f"the case could not be saved in {settings.save_to}: {error.strerror}")
    if archive.description["kernel"] is None:
        spec = archive.description["origin"].get("spec")
        failure.replay_options = ("--spec", spec) if spec else ("--offline",)
