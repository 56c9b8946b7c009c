"""The main job: property-test the OpenCL backend against the reference."""

import functools
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from clref.conformance.check.batch import BRIEF_TERMS, Batch, Progress, run_batch, save_failure, symptom_of
from clref.conformance.check.targets import NETWORKS, Target
from clref.conformance.core.case import Mishap, Symptom
from clref.conformance.core.pool import Pool
from clref.conformance.core.python_loader import load_plugins
from clref.conformance.core.summary import Failure, Summary, Tally
from clref.conformance.executors.emulated import EMULATOR
from clref.conformance.executors.emulated_device import UNSEEN_IMAGES
from clref.conformance.executors.routes import UNSEEN_GUARDS, is_emulator
from clref.conformance.generation.picker import Attempt, Recipe
from clref.conformance.generation.shrink import shrink
from clref.conformance.vectors.runner import check_known_answers
from clref.layouts.dtypes import data_type
from clref.layouts.errors import InputError, unknown
from clref.layouts.format_lookup import find_format
from clref.layouts.integers import ceil_div, whole
from clref.layouts.ops import OPS
from clref.layouts.ops.parameters import wholes
from clref.layouts.system.worker import InlineWorker, WorkerLost
from clref.opencl_backend.runtime.description import HOPPER_CORES
from clref.opencl_backend.runtime.discovery import Candidate, find_device
from clref.opencl_backend.selection.registry import find_kernel, kernels_of

EXAMPLES, THOROUGH_EXAMPLES, SPECIALISED_EXAMPLES = 60, 1000, 12
"""Random cases for each kernel."""
BRIEF_EXAMPLES, _BRIEF_SPECIALISED_EXAMPLES = 10, 2
"""The same on the emulator, where a case costs much more, and a build of its own hardly adds to that."""
_BATCH_EXAMPLES = 250
_SHRINK_TRIES = 400
_MOST_EXAMPLES = 1_000_000
# A specialised try costs a build, a crash costs a new process, and a hang costs the timeout.
_COSTLY_TRIES = {Symptom.NO_BUILD: 25, Symptom.CRASHED: 12, Symptom.HUNG: 0}


class _Result(NamedTuple):
    batch: Batch
    tally: Tally
    failing: dict[Symptom, Recipe]


def check(
    ops: Sequence[str] = (),
    *,
    kernels: Sequence[str] = (),
    formats: Sequence[str] = (),
    dtypes: Sequence[str] = (),
    examples: int | None = None,
    seed: int = 0,
    device: str | int | None = None,
    thorough: bool = False,
    jobs: int = 0,
    shard: tuple[int, int] = (1, 1),
    timeout: float = 120,
    plugins: Sequence[Path | str] = (),
    save_to: Path | str = "clref-failures",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Test the built-in and the registered kernels against the reference, as `clref check` does.

    Each kernel gets its fixed edge cases and then random ones; `examples` is the number of random cases for
    each op. With `jobs=0` everything runs in this process, which sees the kernels that were registered here.
    With more, the run survives crashes and hangs, but sees only the kernels that the files in `plugins`
    register. The other parameters are the command's options.
    """
    started, files = time.perf_counter(), tuple(Path(plugin).resolve() for plugin in plugins)
    load_plugins(files)
    targets = _targets(_names(ops), _names(kernels))
    formats = tuple(find_format(name).name for name in _names(formats))
    dtypes = tuple(data_type(name).name for name in _names(dtypes))
    if examples is not None and whole(examples, "the number of examples", 0) > _MOST_EXAMPLES:
        raise InputError(
            f"examples is {examples}; give {_MOST_EXAMPLES:,} at most, and use other seeds for more"
        )
    if len(wholes(shard, "the shard", 1)) != 2 or shard[0] > shard[1]:
        raise InputError(f"the shard {shard} does not exist; give a pair from (1, N) to (N, N)")
    found = None if is_emulator(device) else find_device(device)
    identity, is_brief = found.identity if found else None, not found and not thorough
    out_of_reach = [] if kernels or (found and found.has(HOPPER_CORES)) else _needing_tensor_cores(targets)
    targets = [target for target in targets if target not in out_of_reach]
    batches = [
        Batch(target, identity, timeout, is_brief, formats, dtypes, files, (shard[0], shard[1]), *portion)
        for target in targets
        for portion in _portions(target, targets, examples, thorough, is_brief, seed)
    ]
    tallies = {target.name: Tally(target.op, target.name) for target in targets}
    known_answers = functools.partial(
        check_known_answers, {each.op for each in targets}, formats, Path(save_to)
    )
    with Pool(min(whole(jobs, "the number of jobs", 0), len(batches))) as pool:
        table, results = _run_all(pool, known_answers, batches, progress)
        _explain_all(pool, results, Path(save_to))
    for _, tally, _ in results:
        tallies[tally.name].add(tally)
    options = [word for plugin in plugins for word in ("--plugin", str(plugin))]
    for tally in tallies.values():
        _explain_if_empty(tally, bool(formats or dtypes), shard[1] > 1)
        for failure in tally.failures:
            failure.replay_options = (*options, *(() if found else ("--device", EMULATOR)))
    notes = _limits_of(found, tallies.values())
    if out_of_reach:
        names = ", ".join(target.name for target in out_of_reach)
        notes.append(f"not checked: {names}, for lack of Hopper's tensor cores; their twins stand in")
    if is_brief:
        notes.append(
            f"not checked: cases that give one work-item more than {BRIEF_TERMS} terms; --thorough has them"
        )
    notes += _unreached(tallies.values(), {"format": formats, "dtype": dtypes})
    settings = {"seed": seed, "shard": "{}/{}".format(*shard)}
    name = str(found.description) if found else EMULATOR
    return Summary([*tallies.values(), *table], time.perf_counter() - started, name, notes, settings)


def _needing_tensor_cores(targets: Sequence[Target]) -> list[Target]:
    return [target for target in targets if HOPPER_CORES in target.key.needs]


def _limits_of(device: Candidate | None, tallies: Collection[Tally]) -> list[str]:
    if device is None:
        formats = {name for tally in tallies for name in tally.coverage.get("format", ())}
        return [f"not checked: {UNSEEN_IMAGES}"] if any(find_format(name).image for name in formats) else []
    notes = []
    if device.shortfalls:
        notes.append(f"this device lacks what exact results rely on: {', '.join(device.shortfalls)}")
    if not device.traits.sees_guards:
        notes.append(f"not checked: {UNSEEN_GUARDS}")
    return notes


def _names(given: Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _targets(ops: Sequence[str], kernels: Sequence[str]) -> list[Target]:
    if strange := [name for name in ops if name not in (*OPS, NETWORKS.op)]:
        raise unknown("op", strange[0], (*OPS, NETWORKS.op))
    for kernel in map(find_kernel, kernels):
        if ops and kernel.op not in ops:
            raise InputError(f"{kernel.name} is a kernel of {kernel.op}; add that op, or name no op")
    targets = [
        Target(kernel.op, kernel.name)
        for kernel in kernels_of()
        if (kernel.name in kernels if kernels else not ops or kernel.op in ops)
    ]
    return [*targets, NETWORKS] if NETWORKS.op in ops or not (ops or kernels) else targets


def _portions(
    target: Target, targets: Sequence[Target], examples: int | None, thorough: bool, is_brief: bool, seed: int
) -> Iterator[tuple[bool, bool, int, int]]:
    """A target's batches: the build mode, whether it has the edge cases, its random cases, and its seed."""
    peers = [each for each in targets if each.op == target.op]
    total = THOROUGH_EXAMPLES if thorough else BRIEF_EXAMPLES if is_brief else EXAMPLES
    if examples is not None:
        total = _share(examples, peers.index(target), len(peers))
    counts = {False: total}
    if thorough or is_brief:
        counts[True] = min(total, SPECIALISED_EXAMPLES if thorough else _BRIEF_SPECIALISED_EXAMPLES)
    for specialised, count in counts.items():
        parts = max(1, ceil_div(count, _BATCH_EXAMPLES))
        for part in range(parts):
            stream = zlib.crc32(repr((seed, target.name, specialised, part)).encode())
            yield specialised, part == 0, _share(count, part, parts), stream


def _share(total: int, index: int, among: int) -> int:
    return total // among + (index < total % among)


def _run_all(
    pool: Pool,
    known_answers: Callable[[], list[Tally]],
    batches: Sequence[Batch],
    progress: Callable[[int, int], None],
) -> tuple[list[Tally], list[_Result]]:
    """The known answers go first, so that they run beside the batches, in a worker that is still sound."""
    table, results = list[Tally](), dict[Batch, _Result]()

    def work(worker: InlineWorker, batch: Batch | None) -> None:
        if batch is None:
            table.extend(worker.call(known_answers))
        else:
            results[batch] = _Result(batch, *_run_guarded(worker, batch))
        progress(len(results), len(batches))

    progress(0, len(batches))
    pool.map(work, [None, *batches])
    return table, [results[batch] for batch in batches]


def _explain_all(pool: Pool, results: Sequence[_Result], folder: Path) -> None:
    """Add a failure for the first case that showed each symptom of each target."""
    firsts: dict[tuple[str, Symptom], tuple[Tally, Batch, Symptom, Recipe]] = {}
    for batch, tally, failing in results:
        for symptom, recipe in failing.items():
            firsts.setdefault((tally.name, symptom), (tally, batch, symptom, recipe))
    failures = pool.map(lambda worker, first: _explain(worker, *first[1:], folder), firsts.values())
    for (tally, *_), failure in zip(firsts.values(), failures, strict=True):
        tally.failures.append(failure)


def _run_guarded(worker: InlineWorker, batch: Batch) -> tuple[Tally, dict[Symptom, Recipe]]:
    begun: list[Progress] = []
    try:
        return worker.call(run_batch, batch, timeout=batch.patience, on_note=begun.append)
    except WorkerLost as lost:
        tally = Tally(batch.target.op, batch.target.name)
        if not begun:
            tally.skips[f"the worker process was lost before its first case: {lost}"] += 1
            return tally, {}
        recipe, tally.passed, tally.failed, failing = begun[-1]
        if batch.device is None:
            tally.skips[f"the emulator did not finish: {lost}"] += 1
            return tally, failing
        tally.failed += 1
        return tally, {**failing, Mishap.of(lost).symptom: recipe}


def _explain(worker: InlineWorker, batch: Batch, symptom: Symptom, recipe: Recipe, folder: Path) -> Failure:
    """Shrink a failing recipe, and save the smallest case that still shows the symptom."""
    timeout = batch.patience
    mishap = Mishap(symptom, f"no answer after {batch.timeout:g} s") if symptom is Symptom.HUNG else None

    def still_fails(recipes: list[Recipe]) -> Attempt | None:
        nonlocal mishap
        attempts: list[Attempt] = []
        try:
            shown = worker.call(symptom_of, batch, recipes[0], timeout=timeout, on_note=attempts.append)
        except WorkerLost as lost:
            if (shown := Mishap.of(lost).symptom) is symptom:
                mishap = Mishap.of(lost)
        return attempts[0] if attempts and shown is symptom else None

    tries = _COSTLY_TRIES.get(
        symptom, _COSTLY_TRIES[Symptom.NO_BUILD] if batch.specialised else _SHRINK_TRIES
    )
    if tries and (first := still_fails([recipe])):
        recipe = shrink(first, still_fails, tries).recipe
    try:
        return worker.call(save_failure, batch, recipe, symptom, mishap, folder, timeout=timeout)
    except WorkerLost as lost:
        return worker.call(save_failure, batch, recipe, Mishap.of(lost).symptom, Mishap.of(lost), folder)


def _explain_if_empty(tally: Tally, is_filtered: bool, is_shard: bool) -> None:
    if tally.passed or tally.failed or tally.skips:
        return
    if is_filtered or is_shard:
        tally.not_applicable = (
            "no case of it has these formats and types" if is_filtered else "its cases are in other shards"
        )
    else:
        tally.skips["the kernel declined every case that was drawn"] += 1


def _unreached(tallies: Collection[Tally], asked: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"no case had the {topic} {name}: these kernels do not take it, or too few cases were drawn"
        for topic, names in asked.items()
        for name in names
        if not any(name in tally.coverage.get(topic, ()) for tally in tallies)
    ]
