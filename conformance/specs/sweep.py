"""Run many configurations of a spec on a pool of workers, and remember every outcome."""

import threading
from collections.abc import Callable, Sequence
from enum import StrEnum

from clref.conformance.core.case import Executor, Symptom
from clref.conformance.core.pool import Pool
from clref.conformance.executors.on_device import sanitized
from clref.conformance.executors.routes import Route
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.outcome import Outcome, try_config
from clref.layouts.errors import DeviceError
from clref.layouts.integers import ceil_div
from clref.layouts.system.worker import InlineWorker

SANITIZED_ELEMENTS = 2**13
_BATCH = 12
_MOST_CRASHES = 4


class Stop(StrEnum):
    """Why no more cases are started."""

    HUNG = "the kernel hung"
    CRASHED = "the kernel crashed"
    CLASH = "an argument has the wrong type"


class Sweep:
    """With `simulators`, each small case also runs under Oclgrind."""

    def __init__(self, truth: Truth, route: Route, pool: Pool, seed: int, simulators: Pool | None) -> None:
        self.truth, self.route, self.pool, self.seed = truth, route, pool, seed
        self.outcomes: dict[str, Outcome] = {}
        self.stopped: Stop | None = None
        self._simulators, self._crashes, self._lock = simulators, 0, threading.Lock()

    def run(self, configs: Sequence[Config], done: Callable[[], None] = lambda: None) -> list[Outcome]:
        """The outcomes in the order of the configurations, without those that a stop kept from running."""
        new = list({each.key: each for each in configs if each.key not in self.outcomes}.values())
        count = min(len(new), ceil_div(len(new), _BATCH * self.pool.size) * self.pool.size)

        def run_batch(worker: InlineWorker, batch: list[Config]) -> None:
            executor = self.route.executor(worker, [each.program for each in batch])
            for config in batch:
                if self.stopped:
                    return
                outcome = self.try_config(executor, config)
                with self._lock:
                    self._record(outcome)
                    done()

        self.pool.map(run_batch, [new[start::count] for start in range(count)])
        return [self.outcomes[each.key] for each in configs if each.key in self.outcomes]

    def allow_more_crashes(self) -> None:
        """Each costs a new worker, so a sweep stops after a few; shrinking gets as many again."""
        if self.stopped is Stop.CRASHED:
            self._crashes, self.stopped = 0, None

    def try_config(self, executor: Executor, config: Config) -> Outcome:
        outcome = try_config(executor, self.truth, config, self.seed)
        is_small = max(layout.count for layout in config.layouts.values()) <= SANITIZED_ELEMENTS
        if self._simulators and is_small and outcome.mishap in (Symptom.NONE, Symptom.CRASHED):
            place = next((place for place, run in enumerate(outcome.runs) if run.failed), 0)
            try:
                with self._simulators.borrow() as worker:
                    outcome.runs[place] = outcome.shown._replace(
                        report=sanitized(outcome.shown.report, worker)
                    )
                outcome.is_sanitized = True
            except DeviceError as error:
                outcome.unfinished = str(error)
        return outcome

    def _record(self, outcome: Outcome) -> None:
        self.outcomes[outcome.config.key] = outcome
        self._crashes += outcome.mishap is Symptom.CRASHED
        if outcome.mishap is Symptom.HUNG:
            self.stopped = Stop.HUNG
        elif self._crashes >= _MOST_CRASHES:
            self.stopped = Stop.CRASHED
        elif outcome.compiled.clash and outcome.failed:
            self.stopped = Stop.CLASH
