"""The main job: property-test the OpenCL backend against the reference."""

import contextlib
import queue
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clref.conformance.check.batch import Batch, keep_hypothesis_files_in_cache, run_batch, run_recipe
from clref.conformance.check.targets import KernelSubject, Subject, Verdict
from clref.conformance.core.plugins import load_plugin
from clref.conformance.core.summary import Failure, Summary, Tally
from clref.conformance.generation.picker import Attempt, Recipe
from clref.conformance.generation.shrink import shrink
from clref.conformance.networks.subject import NetworkSubject
from clref.conformance.vectors.runner import check_known_answers
from clref.layouts.dtypes import data_type
from clref.layouts.errors import InputError, unknown
from clref.layouts.format_lookup import find_format
from clref.layouts.integers import ceil_div, whole
from clref.layouts.ops import OPS
from clref.layouts.ops.parameters import wholes
from clref.layouts.system.limits import core_count
from clref.layouts.system.worker import InlineWorker, Worker, WorkerLost
from clref.opencl_backend.runtime.discovery import find_device
from clref.opencl_backend.selection.registry import find_kernel, kernels_of

EXAMPLES, THOROUGH_EXAMPLES, SPECIALISED_EXAMPLES = 60, 1000, 12
"""Random cases for each kernel."""
_BATCH_EXAMPLES = 250
# A specialised try costs a build, a crash costs a new process, and a hang costs the timeout.
_SHRINK_TRIES = {"ordinary": 400, "specialised": 25, "crashed": 12, "hung": 0}


@dataclass(frozen=True)
class _Run:
    timeout: float
    folder: Path
    progress: Callable[[int, int], None]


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
    """Run the fixed edge cases and then random ones for every kernel, as `clref check` does.

    `examples` is the number of random cases for each op. With `jobs=0` all runs in this process, which sees
    kernels registered here; more jobs survive crashes and hangs, and see only those that `plugins` register.
    """
    started, files = time.perf_counter(), tuple(Path(plugin).resolve() for plugin in plugins)
    for plugin in files:
        load_plugin(plugin)
    subjects = _subjects(_names(ops), _names(kernels))
    formats = tuple(find_format(name).name for name in _names(formats))
    dtypes = tuple(data_type(name).name for name in _names(dtypes))
    if examples is not None:
        whole(examples, "the number of examples", 0)
    if len(wholes(shard, "the shard", 1)) != 2 or shard[0] > shard[1]:
        raise InputError(f"the shard {shard} does not exist; give a pair from (1, N) to (N, N)")
    found = find_device(device)

    batches = [
        Batch(
            subject,
            found.index,
            formats,
            dtypes,
            files,
            specialised,
            edges,
            count,
            _stream(seed, subject, *place),
        )
        for subject in subjects
        for specialised, edges, count, place in _portions(subject, subjects, examples, thorough, shard)
    ]
    run = _Run(timeout, Path(save_to), progress)
    tallies = {subject.name: Tally(subject.op, subject.name) for subject in subjects}
    for tally in _run_all(batches, run, whole(jobs, "the number of jobs", 0)):
        tallies[tally.name].add(tally)
    for tally in tallies.values():
        _explain_if_empty(tally, bool(formats or dtypes), shard[1] > 1)
        for failure in tally.failures:
            failure.replay_options = tuple(word for plugin in plugins for word in ("--plugin", str(plugin)))
    table = check_known_answers({each.op for each in subjects}, formats, run.folder)
    notes = [f"this device lacks what exact results rely on: {', '.join(found.shortfalls)}"] * bool(
        found.shortfalls
    )
    notes += _unreached(tallies.values(), {"format": formats, "dtype": dtypes})
    settings = {"seed": seed, "shard": "{}/{}".format(*shard)}
    return Summary(
        [*tallies.values(), *table], time.perf_counter() - started, str(found.description), notes, settings
    )


def default_jobs() -> int:
    return min(core_count(), 8)


def _names(given: Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _subjects(ops: Sequence[str], kernels: Sequence[str]) -> list[Subject]:
    network, wanted = NetworkSubject(), set(ops)
    for name in (name for name in ops if name not in (*OPS, network.op)):
        raise unknown("op", name, (*OPS, network.op))
    for kernel in map(find_kernel, kernels):
        if wanted and kernel.op not in wanted:
            raise InputError(f"{kernel.name} is a kernel of {kernel.op}; add that op, or name no op")
    subjects: list[Subject] = [
        KernelSubject(kernel.op, kernel.name)
        for kernel in kernels_of()
        if (kernel.name in kernels if kernels else not wanted or kernel.op in wanted)
    ]
    return subjects + [network] * (network.op in wanted or not (wanted or kernels))


def _portions(
    subject: Subject,
    subjects: Sequence[Subject],
    examples: int | None,
    thorough: bool,
    shard: tuple[int, int],
) -> Iterator[tuple[bool, tuple[int, int] | None, int, tuple[int, ...]]]:
    """A subject's work in this shard: build mode, edge cases, random cases, and the portion's identity."""
    peers = [each for each in subjects if each.op == subject.op]
    total = THOROUGH_EXAMPLES if thorough else EXAMPLES
    if examples is not None:
        total = _share(examples, peers.index(subject), len(peers))
    index, shards = shard[0] - 1, shard[1]
    for specialised, count in [(False, total), *[(True, min(total, SPECIALISED_EXAMPLES))] * thorough]:
        mine = _share(count, index, shards)
        parts = max(1, ceil_div(mine, _BATCH_EXAMPLES))
        for part in range(parts):
            edges = (index, shards) if part == 0 else None
            yield specialised, edges, _share(mine, part, parts), (specialised, index, part)


def _share(total: int, index: int, among: int) -> int:
    return total // among + (index < total % among)


def _stream(seed: int, subject: Subject, *place: int) -> int:
    return zlib.crc32(repr((seed, subject.name, place)).encode())


def _run_all(batches: Sequence[Batch], run: _Run, jobs: int) -> list[Tally]:
    idle: queue.SimpleQueue[InlineWorker] = queue.SimpleQueue()
    done, reported = [], set[tuple[str, str]]()

    def work(batch: Batch) -> tuple[Tally, dict[str, Recipe]]:
        with _borrowed(idle) as worker:
            if jobs:
                worker.call(keep_hypothesis_files_in_cache)
            result = _run_guarded(worker, batch, run)
        done.append(batch)
        run.progress(len(done), len(batches))
        return result

    def explain(task: tuple[Tally, Batch, str, Recipe]) -> Failure:
        with _borrowed(idle) as worker:
            return _explain(worker, *task[1:], run)

    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(jobs or 1))
        for _ in range(min(jobs, len(batches)) or 1):
            idle.put(stack.enter_context(Worker() if jobs else InlineWorker()))
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        each: Any = pool.map if jobs else map
        run.progress(0, len(batches))
        results = list(each(work, batches))
        tasks: list[tuple[Tally, Batch, str, Recipe]] = []
        for batch, (tally, failing) in zip(batches, results, strict=True):
            tasks += [
                (tally, batch, symptom, recipe)
                for symptom, recipe in failing.items()
                if (tally.name, symptom) not in reported
            ]
            reported |= {(tally.name, symptom) for symptom in failing}
        for task, failure in zip(tasks, each(explain, tasks), strict=True):
            task[0].failures.append(failure)
    return [tally for tally, _ in results]


@contextlib.contextmanager
def _borrowed(idle: "queue.SimpleQueue[InlineWorker]") -> Iterator[InlineWorker]:
    worker = idle.get()
    try:
        yield worker
    finally:
        idle.put(worker)


def _run_guarded(worker: InlineWorker, batch: Batch, run: _Run) -> tuple[Tally, dict[str, Recipe]]:
    latest: dict[str, Any] = {}
    try:
        return worker.call(
            run_batch, batch, timeout=run.timeout, on_note=lambda note: latest.update(note=note)
        )
    except WorkerLost as lost:
        tally = Tally(batch.subject.op, batch.subject.name)
        if not latest:
            tally.skips[f"the worker process was lost before its first case: {lost}"] += 1
            return tally, {}
        (recipe, tally.passed), tally.failed = latest["note"], 1
        return tally, {_symptom(lost): recipe}


def _symptom(lost: WorkerLost) -> str:
    return "hung" if lost.hung else "crashed"


def _explain(worker: InlineWorker, batch: Batch, symptom: str, recipe: Recipe, run: _Run) -> Failure:
    """Shrink a failing recipe, and save the smallest case that still shows the symptom."""
    reports: list[Any] = []

    def still_fails(candidate: Recipe) -> Attempt | None:
        attempts: list[Attempt] = []
        report: Verdict | WorkerLost | None
        try:
            report = worker.call(run_recipe, batch, candidate, timeout=run.timeout, on_note=attempts.append)
        except WorkerLost as lost:
            report = lost
        if report is None or not attempts:
            return None
        if symptom != (_symptom(report) if isinstance(report, WorkerLost) else report.symptom):
            return None
        reports.append(report)
        return attempts[0]

    if symptom != "hung" and (first := still_fails(recipe)):
        costly = batch.specialised or symptom == "does not compile"
        recipe = shrink(
            first,
            lambda recipes: still_fails(recipes[0]),
            _SHRINK_TRIES.get(symptom, _SHRINK_TRIES["specialised" if costly else "ordinary"]),
        ).recipe
    report = reports[-1] if reports else None
    if report is None or isinstance(report, WorkerLost):
        cause = (
            f"no answer after {run.timeout:g} s"
            if symptom == "hung"
            else "once, but not when it ran again (a race?)"
        )
        cause, report = (
            cause if report is None else str(report),
            worker.call(run_recipe, batch, recipe, False),
        )
        assert report is not None
        report.error = f"{symptom}: {cause}"
    details = {
        "kernel": batch.subject.name,
        "symptom": symptom,
        "findings": [each.to_json() for each in report.findings],
    }
    try:
        return Failure(str(report), report.archive().save(run.folder, batch.subject.name), details)
    except OSError as error:
        return Failure(f"{report}\nthe case could not be saved: {error}", None, details)


def _explain_if_empty(tally: Tally, is_filtered: bool, is_shard: bool) -> None:
    if tally.passed or tally.failed or tally.skips:
        return
    if is_filtered or is_shard:
        tally.not_applicable = (
            "no case of it has these formats and types" if is_filtered else "none in this shard"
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
