"""Run many configurations of a spec on a pool of workers, and remember every outcome."""

import threading
from collections.abc import Callable, Sequence
from enum import StrEnum

from clref.conformance.core.case import Symptom
from clref.conformance.core.pool import Pool
from clref.conformance.executors.emulated import EMULATOR
from clref.conformance.executors.panel import Ledger, Panel
from clref.conformance.executors.routes import Route
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.outcome import Outcome, try_config
from clref.layouts.errors import EmulatorLimit
from clref.layouts.integers import ceil_div
from clref.layouts.system.worker import InlineWorker

_BATCH = 12
_MOST_CRASHES = 4


class Stop(StrEnum):
    """Why no more cases are started."""

    HUNG = "the kernel hung"
    CRASHED = "the kernel crashed"
    CLASH = "an argument has the wrong type"


class Sweep:
    def __init__(self, truth: Truth, route: Route, pool: Pool, seed: int) -> None:
        self.truth, self.route, self.pool, self.seed = truth, route, pool, seed
        self.outcomes: dict[str, Outcome] = {}
        self.stopped: Stop | None = None
        self.ledger = Ledger()
        self.skipped: dict[str, str] = {}
        """Why nothing could run a configuration."""
        self._crashes, self._lock = 0, threading.Lock()

    def run(self, configs: Sequence[Config], done: Callable[[], None] = lambda: None) -> list[Outcome]:
        """The outcomes in the order of the configurations, without those that a stop kept from running."""
        new = list({each.key: each for each in configs if each.key not in self.outcomes}.values())
        count = min(len(new), ceil_div(len(new), _BATCH * self.pool.size) * self.pool.size)

        def run_batch(worker: InlineWorker, batch: list[Config]) -> None:
            panel = Panel(self.route, worker, self.ledger, [each.program for each in batch])
            for config in batch:
                if self.stopped:
                    return
                try:
                    self._record(try_config(panel, self.truth, config, self.seed))
                except EmulatorLimit as limit:
                    self.skipped[config.key] = str(limit)
                done()

        self.pool.map(run_batch, [new[start::count] for start in range(count)])
        return [self.outcomes[each.key] for each in configs if each.key in self.outcomes]

    def allow_more_crashes(self) -> None:
        """Each costs a new worker, so a sweep stops after a few; shrinking gets as many again."""
        if self.stopped is Stop.CRASHED:
            self._crashes, self.stopped = 0, None

    def _record(self, outcome: Outcome) -> None:
        # The emulator sees at once that a loop is endless, whereas a device takes the whole timeout.
        is_slow_hang = outcome.mishap is Symptom.HUNG and outcome.shown.report.device != EMULATOR
        with self._lock:
            self.outcomes[outcome.config.key] = outcome
            self._crashes += outcome.mishap in (Symptom.CRASHED, Symptom.HUNG)
            if is_slow_hang or self._crashes >= _MOST_CRASHES:
                self.stopped = Stop.HUNG if outcome.mishap is Symptom.HUNG else self.stopped or Stop.CRASHED
            elif outcome.compiled.clash and outcome.failed:
                self.stopped = Stop.CLASH
