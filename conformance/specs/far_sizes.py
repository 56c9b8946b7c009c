"""Cases in which one size is large and the others are small.

A kernel often has a limit that no formula shows: a local array of 256, or one pass of its work-group.
"""

import itertools
import math
from collections.abc import Iterator
from random import Random

from clref.conformance.generation.picker import RandomPicker, Recipe
from clref.conformance.specs.config import Config
from clref.conformance.specs.space import Space
from clref.layouts.integers import round_up

_PAST_LIMITS = (1024 + 7, 256 + 5)
_MOST_ELEMENTS = 2**18
_ALIGNMENTS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
"""For an `assume` that wants a multiple."""
_TRIES = 6


def far_configs(space: Space, example: Config) -> Iterator[Config]:
    """Each size in turn reaches one goal, before any reaches its next. `example` is any case that fits."""
    local_size = (example.launch.local_size if example.launch else None) or ()
    groups = sorted({each for each in (math.prod(local_size), *local_size) if each > 1}, reverse=True)
    goals = [max(_PAST_LIMITS[0], 2 * max(groups, default=0) + 3), _PAST_LIMITS[1]]
    goals += [2 * each for each in groups[:1]] + groups[:1]
    for turn, (goal, name) in enumerate(itertools.product(goals, space.ranges)):
        low, high = space.ranges[name]
        # The edge cases have these multiples already.
        is_known = goal <= high and space.blocks[name] % goal in (0, goal // 2)
        is_allowed = low <= goal <= high if name in space.spec.sizes else True
        is_needed = goal in goals[2:] or name not in space.spec.sizes
        if is_known or not (is_allowed and is_needed):
            continue
        if config := _reaching(space, name, goal, example, turn):
            yield config


def _reaching(space: Space, name: str, goal: int, example: Config, turn: int) -> Config | None:
    random, most = Random(turn), space.spec.sizes.get(name, (1, 2 * goal))[1]
    sizes = dict.fromkeys(round_up(goal, each) for each in (*_ALIGNMENTS, space.blocks[name]))
    for attempt, size in itertools.product(range(_TRIES), sizes):
        recipe = space.choose(RandomPicker(random)) | _small_sizes(space, random, attempt)
        if attempt >= _TRIES - 2:
            recipe = space.simplest if attempt % 2 else dict(example.choices)
        if size <= most and (config := space.config(recipe | {name: size}, _MOST_ELEMENTS)):
            return config
    return None


def _small_sizes(space: Space, random: Random, attempt: int) -> Recipe:
    """One or two; after that a block, which an `assume` is most likely to accept."""
    return {
        name: min(max(low, random.randint(1, 2) if attempt < 2 else space.blocks[name]), high)
        for name, (low, high) in space.ranges.items()
    }
