"""One batch of `check`: some edge cases and some random ones for one kernel. This runs in a worker."""

import contextlib
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from clref.conformance.check.locating import locate_built_in
from clref.conformance.check.targets import AnyReport, Drawn, Skipped, Target
from clref.conformance.core.case import Mishap, Symptom
from clref.conformance.core.python_loader import load_plugins
from clref.conformance.core.report import Report
from clref.conformance.core.summary import Failure, Tally
from clref.conformance.diagnosis.simplest_values import with_simplest_values
from clref.conformance.executors.emulated_device import emulated_devices
from clref.conformance.executors.panel import run_case
from clref.conformance.generation.picker import EdgePicker, Picker, Recipe, RecipePicker, Rejected, Scope
from clref.conformance.networks.case import NetworkReport
from clref.layouts.errors import EmulatorLimit
from clref.layouts.system.worker import note
from clref.opencl_backend.runtime.description import Identity
from clref.opencl_backend.runtime.device import Device, open_device

_EDGE_ATTEMPTS = 16
_LEAST_EDGES = 12
_SPECIALISED_EDGES = 4
_FAILURES_ENOUGH = 200
BRIEF_TERMS = 300
"""The emulator runs all work-items at once, so its time goes with the longest loop of one item."""


class Progress(NamedTuple):
    """The case that a batch is about to run, and what it has found so far, in case its process is lost."""

    recipe: Recipe
    passed: int
    failed: int
    failing: dict[Symptom, Recipe]


@dataclass(frozen=True)
class Batch:
    target: Target
    device: Identity | None
    """None is the emulator, as each of the devices that it plays."""
    timeout: float
    is_brief: bool
    """Whether it has only one round of edge cases, and no case with more than `BRIEF_TERMS` for an item."""
    formats: tuple[str, ...]
    dtypes: tuple[str, ...]
    plugins: tuple[Path, ...]
    shard: tuple[int, int]
    specialised: bool
    has_edges: bool
    examples: int
    seed: int

    @property
    def patience(self) -> float | None:
        """The seconds to wait for a case. The emulator counts steps instead, which load cannot change."""
        return self.timeout if self.device else None

    def open(self) -> tuple[Sequence[Device], Scope]:
        load_plugins(self.plugins)
        devices = [open_device(self.device)] if self.device else emulated_devices(self.timeout)
        return devices, Scope(self.formats, self.dtypes, self.target.key, has_long_rows=bool(self.device))

    def draw(self, pick: Picker, devices: Sequence[Device]) -> Drawn:
        drawn = self.target.draw(pick, devices, self.seed, self.specialised)
        pick.assume(not self.is_brief or drawn.terms_per_item <= BRIEF_TERMS)
        return drawn

    def edge_turns(self, formats: int) -> Sequence[int]:
        """Three rounds over the formats: one below, at and above their blocks."""
        if self.specialised:
            return range(_SPECIALISED_EDGES)
        if self.is_brief and formats >= _LEAST_EDGES:
            return [place % 3 * formats + place for place in range(formats)]
        return range(max(_LEAST_EDGES, 3 * formats))

    def owns(self, drawn: Drawn) -> bool:
        """Every shard draws the same cases, and each problem belongs to one of them."""
        index, shards = self.shard
        return shards == 1 or zlib.crc32(repr(drawn.case).encode()) % shards == index - 1

    def repeat(self, recipe: Recipe) -> Drawn | None:
        """The case of a recipe, if it makes one. Notes the choices that it came to."""
        devices, scope = self.open()
        pick = RecipePicker(recipe, scope)
        try:
            drawn = self.draw(pick, devices)
        except (Rejected, Skipped):
            return None
        note(pick.attempt)
        return drawn


def run_batch(batch: Batch) -> tuple[Tally, dict[Symptom, Recipe]]:
    """The counts, and the first recipe that showed each symptom. Notes its progress before each case."""
    devices, scope = batch.open()
    tally, started = Tally(batch.target.op, batch.target.name), time.perf_counter()
    failing: dict[Symptom, Recipe] = {}

    def wants_more() -> bool:
        return tally.failed < _FAILURES_ENOUGH and Symptom.NO_BUILD not in failing

    def draw(pick: Picker) -> tuple[Recipe, Drawn | Skipped]:
        try:
            return pick.recipe, batch.draw(pick, devices)
        except Skipped as skipped:
            return pick.recipe, skipped

    def run(made: tuple[Recipe, Drawn | Skipped]) -> None:
        recipe, drawn = made
        if isinstance(drawn, Skipped):
            tally.skips[str(drawn)] += 1
        elif batch.owns(drawn) and wants_more():
            note(Progress(recipe, tally.passed, tally.failed, failing))
            try:
                report = drawn.run()
            except EmulatorLimit as limit:
                tally.skips[str(limit)] += 1
                return
            _count(tally, report, batch.specialised)
            if len(devices) > 1:
                tally.count("device", drawn.device.identity.name)
            if report.symptom:
                failing.setdefault(report.symptom, recipe)

    if batch.has_edges:
        first = EdgePicker(scope, 0)
        with contextlib.suppress(Rejected):
            draw(first)
        for turn in batch.edge_turns(0 if scope.formats else first.formats_swept):
            for attempt in range(_EDGE_ATTEMPTS):
                with contextlib.suppress(Rejected):
                    run(draw(EdgePicker(scope, turn, attempt)))
                    break
    if batch.examples and wants_more():
        # The process that only hands out the batches need not wait for Hypothesis to load.
        from clref.conformance.generation.drawing import built, for_each_drawn

        for_each_drawn(built(draw, scope), run, batch.examples, batch.seed)
    tally.seconds = time.perf_counter() - started
    return tally, failing


def _count(tally: Tally, report: AnyReport, specialised: bool) -> None:
    tally.record(report.symptom)
    tally.count("format", *(layout.format.name for layout in report.layouts))
    tally.count("dtype", *(layout.dtype.name for layout in report.layouts))
    tally.count("build", "specialised" if specialised else "shape-generic")
    if isinstance(report, NetworkReport):
        for topic, names in report.coverage.items():
            tally.count(topic, *names)


def symptom_of(batch: Batch, recipe: Recipe) -> Symptom:
    drawn = batch.repeat(recipe)
    try:
        return drawn.run().symptom if drawn else Symptom.NONE
    except EmulatorLimit:
        return Symptom.NONE


def save_failure(
    batch: Batch, recipe: Recipe, symptom: Symptom, mishap: Mishap | None, folder: Path
) -> Failure:
    """Report and save a failing recipe. With a mishap, it does not run again."""
    drawn, values = batch.repeat(recipe), list[str]()
    assert drawn
    report = drawn.without_result(mishap) if mishap else drawn.run()
    if report.symptom is not symptom:
        text = "this happened once, but not when the case ran again, so suspect a race"
        report = drawn.without_result(Mishap(symptom, text))
    if isinstance(report, Report):
        report, values = with_simplest_values(report, lambda case: run_case(case, drawn.device, drawn.choice))
    traced, locations = locate_built_in(report, drawn.device)
    lines = [str(report), *values, *traced]
    path = report.archive().try_save(folder, batch.target.name, lines)
    findings = [each.to_json() for each in report.findings]
    details = {"kernel": batch.target.name, "symptom": str(symptom), "findings": findings}
    return Failure("\n".join(lines), path, details | {"locations": locations})
