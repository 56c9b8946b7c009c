"""One batch of `check`: some edge cases and some random ones for one kernel. This runs in a worker."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir

from clref.conformance.check.targets import Skipped, Subject, Verdict
from clref.conformance.core.plugins import load_plugin
from clref.conformance.core.summary import Tally
from clref.conformance.generation.picker import EdgePicker, Picker, Recipe, RecipePicker, Rejected, Scope
from clref.conformance.strategies import built
from clref.layouts.system.disk_cache import cache_folder
from clref.layouts.system.worker import note
from clref.opencl_backend.runtime.device import Device, open_device

_EDGE_ATTEMPTS = 16
_LEAST_EDGES = 12
_SPECIALISED_EDGES = 4
_FAILURES_ENOUGH = 200


@dataclass(frozen=True)
class Batch:
    subject: Subject
    device: int
    formats: tuple[str, ...]
    dtypes: tuple[str, ...]
    plugins: tuple[Path, ...]
    specialised: bool
    edges: tuple[int, int] | None
    """Run every n-th edge case from the i-th, as (i, n)."""
    examples: int
    seed: int

    def open(self) -> tuple[Device, Scope]:
        for plugin in self.plugins:
            load_plugin(plugin)
        return open_device(self.device), Scope(self.formats, self.dtypes, self.subject.key)


def run_batch(batch: Batch) -> tuple[Tally, dict[str, Recipe]]:
    """The counts, and for each symptom the first recipe that showed it. Notes each recipe before it runs."""
    device, scope = batch.open()
    tally, started = Tally(batch.subject.op, batch.subject.name), time.perf_counter()
    failing: dict[str, Recipe] = {}

    def prepare(pick: Picker) -> tuple[Recipe, Callable[[bool], Verdict] | Skipped]:
        try:
            return pick.recipe, batch.subject.prepare(pick, device, batch.seed, batch.specialised)
        except Skipped as skipped:
            return pick.recipe, skipped

    def run(prepared: tuple[Recipe, Callable[[bool], Verdict] | Skipped]) -> None:
        recipe, case = prepared
        if isinstance(case, Skipped):
            tally.skips[str(case)] += 1
        elif tally.failed < _FAILURES_ENOUGH and "does not compile" not in failing:
            note((recipe, tally.passed))
            report = case(True)
            tally.count("format", *(layout.format.name for layout in report.layouts))
            tally.count("dtype", *(layout.dtype.name for layout in report.layouts))
            tally.count("build", "specialised" if batch.specialised else "shape-generic")
            for topic, names in getattr(report, "coverage", {}).items():
                tally.count(topic, *names)
            if report.symptom:
                failing.setdefault(report.symptom, recipe)
            tally.passed, tally.failed = (
                tally.passed + (not report.symptom),
                tally.failed + bool(report.symptom),
            )

    if batch.edges:
        for turn in range(_edge_count(batch, scope, prepare))[batch.edges[0] :: batch.edges[1]]:
            for attempt in range(_EDGE_ATTEMPTS):
                with contextlib.suppress(Rejected):
                    run(prepare(EdgePicker(scope, turn, attempt)))
                    break
    if batch.examples:
        with contextlib.suppress(hypothesis.errors.Unsatisfiable):
            _settings(batch)(hypothesis.given(built(prepare, scope))(run))()
    tally.seconds = time.perf_counter() - started
    return tally, failing


def _edge_count(batch: Batch, scope: Scope, prepare: Callable[[Picker], object]) -> int:
    """Three rounds over the formats: one below, at and above their blocks."""
    if batch.specialised:
        return _SPECIALISED_EDGES
    pick = EdgePicker(scope, 0)
    with contextlib.suppress(Rejected):
        prepare(pick)
    return max(_LEAST_EDGES, 0 if scope.formats else 3 * pick.formats_swept)


def _settings(batch: Batch) -> Callable[[Callable[[], None]], Callable[[], None]]:
    settings = hypothesis.settings(
        max_examples=batch.examples,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    return lambda test: hypothesis.seed(batch.seed)(settings(test))


def keep_hypothesis_files_in_cache() -> None:
    """Or Hypothesis leaves a folder wherever the command was run."""
    set_hypothesis_home_dir(cache_folder() / "hypothesis")


def run_recipe(batch: Batch, recipe: Recipe, launch: bool = True) -> Verdict | None:
    """The report for one recipe, or None if it makes no case. Notes the choices that it came to."""
    device, scope = batch.open()
    pick = RecipePicker(recipe, scope)
    try:
        case = batch.subject.prepare(pick, device, batch.seed, batch.specialised)
    except (Rejected, Skipped):
        return None
    note(pick.attempt)
    return case(launch)
