"""Find the smallest failing configuration, in rounds, since those that are built together are cheaper."""

import math
from typing import Any

from clref.conformance.generation.picker import Attempt, Recipe
from clref.conformance.generation.shrink import shrink
from clref.conformance.specs.config import Config
from clref.conformance.specs.outcome import Outcome
from clref.conformance.specs.space import Space
from clref.conformance.specs.sweep import Sweep

_ROUND = 8


def smallest_failure(sweep: Sweep, space: Space, tries: int) -> Outcome:
    """A wrong buffer never gives way to a crash or to a fault that was only observed, which tell less."""

    def weight(config: Config) -> tuple[int, ...]:
        volume = sum(math.prod(layout.padded_extents.values()) for layout in config.layouts.values())
        places = [knob.options.index(config.choices[name]) for name, knob in space.knobs.items()]
        return volume, sum(map(abs, config.sizes.values())), sum(places)

    def rank(outcome: Outcome) -> tuple[Any, ...]:
        return _telling(outcome), weight(outcome.config), outcome.config.key

    best, *others = sorted((each for each in sweep.outcomes.values() if each.failed), key=rank)

    def is_worth_trying(recipe: Recipe) -> bool:
        config = None if sweep.stopped else space.config(recipe)
        return bool(config and config.key not in sweep.outcomes and weight(config) < weight(best.config))

    def best_failure(recipes: list[Recipe]) -> Attempt | None:
        nonlocal best
        outcomes = sweep.run(list(filter(None, map(space.config, recipes))))
        if not (alike := [each for each in outcomes if each.failed and _telling(each) <= _telling(best)]):
            return None
        best = min(alike, key=rank)
        return space.attempt(best.config.choices)

    hints = [each.config.choices for each in others[:_ROUND]]
    start = space.attempt(best.config.choices)
    shrink(start, best_failure, tries, per_round=_ROUND, is_worth_trying=is_worth_trying, others=hints)
    return best


def _telling(outcome: Outcome) -> int:
    """The lowest tells most."""
    return 2 if outcome.mishap else 0 if outcome.shown.is_wrong else 1
