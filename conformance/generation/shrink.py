"""Shrink a failing recipe.

Hypothesis can shrink only what it drew itself, in a process that survived. This also starts from a fixed
edge case or from a crash, and it stops within a budget, since a try may cost a build.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from clref.conformance.generation.picker import Recipe


class Attempt(NamedTuple):
    """The choices that a builder really made, and the options that it had for each."""

    recipe: Recipe
    options: Mapping[str, Sequence[Any]]


def shrink(start: Attempt, still_fails: Callable[[Recipe], Attempt | None], tries: int) -> Recipe:
    """Move each choice to the earliest option with which the failure stays, until none moves."""
    best, seen = start, {repr(start.recipe)}
    moved = True
    while moved:
        moved = False
        for name in list(best.recipe):
            options = list(dict.fromkeys(best.options.get(name, ())))
            simpler = options[: options.index(best.recipe[name])] if options else []
            # Of formats and the like only the first few are simpler in any way that helps a reader.
            for option in simpler[:4] if simpler and isinstance(simpler[0], str) else simpler:
                recipe = {**best.recipe, name: option}
                if repr(recipe) in seen:
                    continue
                if len(seen) > tries:
                    return best.recipe
                seen.add(repr(recipe))
                if smaller := still_fails(recipe):
                    best, moved = smaller, True
                    break
    return best.recipe
