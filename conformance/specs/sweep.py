"""Run many configurations of a spec on a pool of workers, and remember every outcome."""

import collections
import dataclasses
import threading
from collections.abc import Callable, Sequence
from enum import StrEnum

from clref.conformance.core.case import Symptom
from clref.conformance.core.pool import Pool
from clref.conformance.executors.emulated import EMULATOR
from clref.conformance.executors.panel import Ledger, Panel
from clref.conformance.executors.routes import Route
from clref.conformance.generation.values import FINITE_FLOATS
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.leeway import Leeway
from clref.conformance.specs.outcome import Outcome, try_config
from clref.conformance.specs.samples import Share
from clref.layouts.errors import EmulatorLimit, Error
from clref.layouts.integers import ceil_div
from clref.layouts.system.worker import InlineWorker

_BATCH = 12
_MOST_CRASHES = 4
_KINDS_PER_CASE = 2
_LEAST_TURNS = 4
"""How often each kind of real values is run for each choice of types, if there are cases enough."""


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
        self.ledger, self.leeway = Ledger(), Leeway()
        self.skipped: dict[str, str] = {}
        """Why nothing could run a configuration."""
        self.too_far: dict[str, str] = {}
        """The same for far ones, which nobody asked for."""
        self._crashes, self._lock = 0, threading.Lock()
        self._shares: dict[str, Share] = {}
        self._later_share = Share(kinds=0)

    def start(self, configs: Sequence[Config], done: Callable[[], None]) -> list[Outcome]:
        """`run` for the planned configurations, among which the kinds of real values are dealt out."""
        self._shares = _dealt(configs)
        outcomes = self.run(configs, done)
        kinds = [each.shown.kind for each in outcomes if each.failed and each.shown.kind in FINITE_FLOATS]
        if not kinds or self.stopped:
            return outcomes
        # Or a case would seem to pass only because it was dealt other values.
        self._later_share = Share(kinds=0, suspect=collections.Counter(kinds).most_common(1)[0][0])
        for each in outcomes:
            if not each.failed and self._later_share.suspect not in each.share.dealt():
                del self.outcomes[each.config.key], self._shares[each.config.key]
        return self.run(configs)

    def run(self, configs: Sequence[Config], done: Callable[[], None] = lambda: None) -> list[Outcome]:
        """The outcomes in the order of the configurations, without those that a stop kept from running."""
        done_with = {*self.outcomes, *self.too_far, *self.skipped}
        new = {each.key: each for each in configs if each.key not in done_with}
        # The usual ones show whether the emulator can run the kernel at all.
        for is_far in (False, True):
            self._run_batches([each for each in new.values() if each.is_far == is_far], done)
        return [self.outcomes[each.key] for each in configs if each.key in self.outcomes]

    def _run_batches(self, configs: list[Config], done: Callable[[], None]) -> None:
        count = min(len(configs), ceil_div(len(configs), _BATCH * self.pool.size) * self.pool.size)

        def run_batch(worker: InlineWorker, batch: list[Config]) -> None:
            panel = Panel(self.route, worker, self.ledger, [each.program for each in batch])
            for config in batch:
                if self.stopped:
                    return
                (self._try_far if config.is_far else self._try)(panel, config)
                done()

        self.pool.map(run_batch, [configs[start::count] for start in range(count)])

    def _outcome(self, panel: Panel, config: Config) -> Outcome:
        share = self._shares.get(config.key, self._later_share)
        return try_config(panel, self.truth, config, self.seed, share, self.leeway)

    def _try(self, panel: Panel, config: Config) -> None:
        try:
            outcome = self._outcome(panel, config)
        except EmulatorLimit as limit:
            self.skipped[config.key] = str(limit)
            return
        if outcome.doubt and not outcome.failed:
            self.skipped[config.key] = (
                f"a result differs by no more than rounding might explain, but {outcome.doubt}; "
                "state what is acceptable with rtol and atol"
            )
        else:
            self._record(outcome)

    def _try_far(self, panel: Panel, config: Config) -> None:
        """A limit that it meets must not change how other cases run, so it gets a ledger of its own."""
        needs_emulator = self.route.needs_emulator or (self.route.emulates and not self.ledger.limit)
        panel.route = dataclasses.replace(self.route, needs_emulator=needs_emulator)
        panel.ledger = dataclasses.replace(self.ledger)
        try:
            outcome = self._outcome(panel, config)
        except Error as error:
            self.too_far[config.key] = f"{config}: {str(error).splitlines()[0]}"
            return
        self.ledger.is_known_faulty |= panel.ledger.is_known_faulty
        is_device = outcome.runs[-1].report.device != EMULATOR
        if is_device and outcome.mishap in (Symptom.NO_RUN, Symptom.HUNG):
            self.too_far[config.key] = f"{config}: {outcome.runs[-1].report.error.splitlines()[0]}"
        else:
            self._record(outcome)

    def confirmed(self, outcome: Outcome) -> Outcome:
        """Once one case has failed, others get fewer reruns for rounding. This gives one all of them."""
        if not outcome.is_hasty or sum(each.failed for each in self.outcomes.values()) == 1:
            return outcome
        with self.pool.borrow() as worker:
            panel = Panel(self.route, worker, dataclasses.replace(self.ledger, is_known_faulty=False))
            again = try_config(panel, self.truth, outcome.config, self.seed, outcome.share)
        self.outcomes[outcome.config.key] = again
        return again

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


def _dealt(configs: Sequence[Config]) -> dict[str, Share]:
    groups: dict[object, list[Config]] = collections.defaultdict(list)
    for config in configs:
        groups[config.is_far, *(each.dtype for each in config.layouts.values())].append(config)
    shares: dict[str, Share] = {}
    for group in groups.values():
        kinds = max(_KINDS_PER_CASE, ceil_div(_LEAST_TURNS * len(FINITE_FLOATS), len(group)))
        kinds = 1 if group[0].is_far else min(kinds, len(FINITE_FLOATS))
        shares |= {each.key: Share(place * kinds, kinds) for place, each in enumerate(group)}
    return shares
