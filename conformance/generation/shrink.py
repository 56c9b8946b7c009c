"""The one shrinker: it simplifies the choices of a failing case, and then its values.

Hypothesis can shrink only what it drew itself, in a process that survived. This also starts from a fixed
edge case or from a crash, and it stops within a budget, since a try may cost a build.
"""

import collections
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from clref.conformance.generation.picker import Attempt, Recipe, Topic
from clref.layouts.dtypes import Array

VALUE_TRIES = 80
# Of formats and the like, only the first few are simpler in any way that helps a reader.
_SIMPLER_NAMES = 4


def shrink(
    start: Attempt,
    best_failure: Callable[[list[Recipe]], Attempt | None],
    tries: int,
    *,
    per_round: int = 1,
    is_worth_trying: Callable[[Recipe], bool] = lambda recipe: True,
    others: Sequence[Mapping[str, Any]] = (),
) -> Attempt:
    """Move choices to earlier options for as long as the failure stays.

    `best_failure` runs a round of recipes, and gives the simplest that still shows the symptom. `others` are
    recipes that are known to fail too.
    """
    best, seen = start, {repr(start.recipe)}
    # A move that did not help seldom helps later, so each waits until all the others have had a turn.
    spent: set[str] = set()

    def candidates() -> Iterator[Recipe]:
        for move in _moves(best, others):
            recipe = best.recipe | move
            if repr(move) not in spent and repr(recipe) not in seen:
                spent.add(repr(move))
                seen.add(repr(recipe))
                if is_worth_trying(recipe):
                    yield recipe

    has_moved = False
    while tries > 0:
        if recipes := list(itertools.islice(candidates(), min(per_round, tries))):
            tries -= len(recipes)
            if simpler := best_failure(recipes):
                best, has_moved = simpler, True
        elif has_moved:
            spent, has_moved = set(), False
        else:
            break
    return best


def _moves(best: Attempt, others: Sequence[Mapping[str, Any]]) -> Iterator[Recipe]:
    """Changes to a recipe, the boldest first."""
    simpler = {}
    for name, value in best.recipe.items():
        options = list(dict.fromkeys(best.options[name]))
        if earlier := options[: options.index(value)]:
            simpler[name] = earlier[:_SIMPLER_NAMES] if isinstance(value, str) else earlier

    def reset(names: Sequence[str], but: str = "") -> Recipe:
        return {name: simpler[name][0] for name in names if name != but}

    loose = list(simpler)
    sizes = [name for name in loose if best.topics[name] is Topic.SIZE]
    padding = [name for name in loose if best.topics[name] is Topic.PADDING]
    yield reset(loose)
    yield reset([name for name in loose if any(each.get(name) == simpler[name][0] for each in others)])
    yield reset(padding)
    yield reset(sizes)
    yield from (reset(loose, but=name) for name in sizes)
    yield from (reset(padding, but=name) for name in padding)
    yield from (reset(sizes, but=name) for name in sizes)
    for step in range(max(map(len, simpler.values()), default=0)):
        yield from ({name: options[step]} for name, options in simpler.items() if step < len(options))


def shrink_values(
    inputs: Mapping[str, Array], still_fails: Callable[[dict[str, Array]], bool], tries: int = VALUE_TRIES
) -> dict[str, Array] | None:
    """Turn elements into 0, and then those that are left into 1 or a whole number, while the failure stays.

    Gives None if zeros alone fail, since the values then have no part in the failure.
    """
    best = dict(inputs)
    if still_fails({name: np.zeros_like(values) for name, values in best.items()}):
        return None
    for simplify in (np.zeros_like, np.ones_like, np.trunc):
        parts = collections.deque((name, np.flatnonzero(values)) for name, values in best.items())
        for _ in range(tries // 2 if simplify is np.zeros_like else tries // 4):
            if not parts:
                break
            name, places = parts.popleft()
            values = best[name].copy()
            with np.errstate(invalid="ignore"):
                values.flat[places] = simplify(values.flat[places])
            if values.tobytes() == best[name].tobytes() or still_fails(best | {name: values}):
                best[name] = values
            elif places.size > 1:
                parts.extend((name, half) for half in np.array_split(places, 2))
    return best
