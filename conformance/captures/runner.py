"""`inspect`: every captured launch of a folder, summed up."""

import dataclasses
import fnmatch
import itertools
import math
import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from clref.conformance.captures.folders import SOURCE_FILE, Capture, find_captures
from clref.conformance.captures.guesses import tested_macros
from clref.conformance.captures.inspection import Inspected, Wishes, inspect_launch
from clref.conformance.core.case import TIMEOUT_SECONDS
from clref.conformance.core.pool import Pool, default_jobs
from clref.conformance.core.summary import Summary, Tally
from clref.conformance.executors.emulated import EMULATOR
from clref.conformance.specs.emulation_keys import read_emulation, read_sub_group_sizes, read_words
from clref.layouts.errors import EmulatorLimit, InputError, quote, unknown
from clref.layouts.integers import whole
from clref.layouts.launch.source import KernelSource, read_kernel
from clref.layouts.system.files import shown_path
from clref.layouts.system.worker import InlineWorker, WorkerLost
from clref.reference.emulator.frontend.extensions import EXTENSIONS

_OF_A_VENDOR = re.compile(r"cl_(amd|arm|img|nv|qcom)_\w+")


def inspect(
    folder: str | os.PathLike[str],
    *,
    kernel: str | Sequence[str] = (),
    source: str | os.PathLike[str] | None = None,
    allow: str | Sequence[str] = (),
    extensions: str | Sequence[str] | None = None,
    sub_group_size: int | Sequence[int] = (),
    fusing: str = "both",
    timeout: float = TIMEOUT_SECONDS,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Run captured launches on the emulator, and compare its buffers with those that the device left.

    `folder` is the folder of one launch, or any folder that has such folders below it. `kernel` selects
    kernels or launches by name or pattern. `source` is a file to run in the place of the captured source. The
    other parameters are the options of `clref inspect`.
    """
    started = time.perf_counter()
    jobs = default_jobs() if jobs is None else whole(jobs, "jobs", 1)
    captures, done = _chosen(find_captures(Path(folder)), read_words(kernel, "kernel")), itertools.count(1)
    keys = {"allow": allow, "fusing": fusing, "sub_group_size": sub_group_size}
    wishes = _wishes(captures, source, extensions, timeout, keys)

    def work(worker: InlineWorker, capture: Capture) -> Inspected:
        try:
            return worker.call(inspect_launch, capture, shown_path(capture.folder / SOURCE_FILE), wishes)
        except InputError as error:
            if len(captures) == 1:
                raise InputError(f"{shown_path(capture.folder)}: {error}") from None
            return _skipped(capture, str(error))
        except EmulatorLimit as limit:
            return _skipped(capture, str(limit))
        except WorkerLost as lost:
            return _skipped(capture, f"the emulator did not finish: {lost}")
        finally:
            progress(next(done), len(captures))

    progress(0, len(captures))
    with Pool(min(jobs, len(captures)), EMULATOR) as pool:
        found = pool.map(work, captures)
    tallies = [each.tally for each in found]
    if source and all(each.lacks_kernel for each in found):
        names = ", ".join(dict.fromkeys(each.group for each in tallies))
        raise InputError(f"{source} has none of the kernels that were captured: {quote(names, 200)}")
    _name_apart(tallies, captures)
    _shorten_repeats(tallies)
    return Summary(tallies, time.perf_counter() - started, EMULATOR, _merged_notes(found))


def _wishes(
    captures: list[Capture],
    source: str | os.PathLike[str] | None,
    extensions: str | Sequence[str] | None,
    timeout: float,
    keys: dict[str, Any],
) -> Wishes:
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise InputError(f"timeout is {quote(timeout)}; give a number of seconds above 0")
    edited = None if source is None else read_kernel([Path(source)], [], "", Path(), stand_ins=False)
    names = read_words(extensions or (), "extensions")
    announced = tuple(each for each in names if each not in EXTENSIONS and _is_meant(each, captures, edited))
    if extensions is not None:
        keys["extensions"] = [each for each in names if each not in announced]
    return Wishes(read_emulation(keys), read_sub_group_sizes(keys), announced, edited, timeout)


def _is_meant(extension: str, captures: list[Capture], edited: KernelSource | None) -> bool:
    """Whether a name that the emulator does not know is a real extension, and not a misspelt one."""
    if _OF_A_VENDOR.fullmatch(extension) or (edited and extension in tested_macros(edited)):
        return True
    return any(extension in _tested_by(each) for each in captures)


def _tested_by(capture: Capture) -> list[str]:
    try:
        return tested_macros(KernelSource(capture.raw_source))
    except InputError:
        # The launch itself will report its damage.
        return []


def _chosen(captures: list[Capture], patterns: Sequence[str]) -> list[Capture]:
    def matches(capture: Capture, pattern: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for name in (capture.label, capture.folder.name))

    for pattern in patterns:
        if not any(matches(each, pattern) for each in captures):
            raise unknown("kernel", pattern, [each.label for each in captures], "a * stands for any text")
    return [each for each in captures if not patterns or any(matches(each, pattern) for pattern in patterns)]


def _skipped(capture: Capture, reason: str) -> Inspected:
    tally = Tally(capture.label, capture.folder.name)
    tally.skips[reason] += 1
    return Inspected(tally, [])


def _name_apart(tallies: list[Tally], captures: list[Capture]) -> None:
    """Each process numbers its launches from 0, so those of several need their folders."""
    if len({each.name for each in tallies}) < len(tallies):
        common = os.path.commonpath([each.folder for each in captures])
        for tally, capture in zip(tallies, captures, strict=True):
            short, tally.name = tally.name, capture.folder.relative_to(common).as_posix()
            for failure in tally.failures:
                failure.text = tally.name + failure.text.removeprefix(short)
                failure.details["launch"] = tally.name


def _shorten_repeats(tallies: list[Tally]) -> None:
    """A network launches one kernel many times, and one full report of its fault is enough."""
    first: dict[object, str] = {}
    for tally in tallies:
        for place, failure in enumerate(tally.failures):
            earlier = first.setdefault(failure.text.removeprefix(tally.name), tally.name)
            if earlier != tally.name:
                tally.failures[place] = dataclasses.replace(failure, text=f"{tally.name}: just as {earlier}")


def _merged_notes(found: list[Inspected]) -> list[str]:
    launches: dict[str, list[str]] = {}
    for each in found:
        for note in dict.fromkeys(each.notes):
            launches.setdefault(note, []).append(each.tally.name)
    if len(found) == 1:
        return list(launches)
    return [
        f"{first}{f' and {len(others)} more' if others else ''}: {note}"
        for note, (first, *others) in launches.items()
    ]
