"""The other layouts on which a formula is tried."""

import itertools
import random

from clref.conformance.generation.picker import Attempt, Picker, Recipe, RecipePicker, blocks_of
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout

MAX_TRIED_COUNT = 2**14
_RANDOM_CASES = 60
_PAST_NARROW_TYPES = (2**8, 2**16)
_MOST_SLOTS = 2**26
"""Far from where an int overflows."""


class Variations:
    """Layouts that differ from one layout only in some extents and paddings. Each has a recipe."""

    def __init__(self, layout: Layout, shaped: str, padded: str) -> None:
        self.layout, self.is_shaped = layout, bool(shaped)
        numbers = [("shape", axis) for axis in shaped if axis not in dict(layout.format.fixed)]
        numbers += [(side, axis) for axis in padded for side in ("lower", "upper")]
        self.numbers = {f"{part}.{axis}": (part, layout.axes.index(axis)) for part, axis in numbers}

    def recipe(self, layout: Layout) -> Recipe:
        return {name: getattr(layout, part)[place] for name, (part, place) in self.numbers.items()}

    def blocks(self, place: int) -> list[int]:
        """The block sizes of an axis, or of the run of axes that it is merged into."""
        line = next(line for line in self.layout.format.lines if self.layout.axes[place] in line)
        return blocks_of(line[-1], self.layout.format)

    def attempt(self, recipe: Recipe) -> Attempt:
        pick = RecipePicker(recipe)
        for name, (part, place) in self.numbers.items():
            pick.size(name, 1 if part == "shape" else 0, recipe[name], max(self.blocks(place), default=1))
        return pick.attempt

    def choices(self, part: str, place: int) -> list[int]:
        """A little padding, or the extents that cases draw from and the given one."""
        if part != "shape":
            return [0, 1, 2, 3]
        pick, blocks = Picker(), self.blocks(place)
        pick.extent("short")
        pick.extent("long", blocks, 2 * max([8, *blocks]) + 1, long=True)
        return sorted({self.layout.shape[place]}.union(*pick.attempt.options.values()))

    def build(self, recipe: Recipe) -> Layout | None:
        """None where the format forbids the result, as images forbid padding."""
        parts = {part: list(getattr(self.layout, part)) for part in ("shape", "lower", "upper")}
        for name, (part, place) in self.numbers.items():
            parts[part][place] = recipe[name]
        try:
            return self.layout.replace(**parts)
        except InputError:
            return None

    def sweep(self, is_restricted: bool) -> set[Layout]:
        """From the smallest shape: each number changed alone, then two or three at once, then at random."""
        given, generator = self.recipe(self.layout), random.Random(0)
        choices = {name: self.choices(*number) for name, number in self.numbers.items()}
        trials = [{name: value} for name, values in choices.items() for value in values]
        pairs = list(itertools.combinations(choices, 2))
        triples = list(itertools.combinations(choices, 3)) if len(choices) <= 6 else []
        trials += [{name: choices[name][1] for name in names} for names in (*pairs, *triples)]
        trials += [{name: choices[name][-1] for name in names} for names in pairs]
        draws = 10 * _RANDOM_CASES if is_restricted else _RANDOM_CASES
        for _ in range(draws):
            trials.append({k: generator.choice(v[: generator.choice([3, None])]) for k, v in choices.items()})
        recipes = [{name: values[0] for name, values in choices.items()} | trial for trial in trials]
        if is_restricted:
            # An assumption may rule out every small shape, so the given one is a second starting point.
            recipes += [given | trial for trial in trials[:100]]
        most = MAX_TRIED_COUNT if self.is_shaped else self.layout.count
        layouts = set(filter(None, map(self.build, recipes))) - {self.layout}
        layouts = {each for each in layouts if each.count <= most and each.size_elements < 2**63}
        return (
            layouts | self._large({name: values[0] for name, values in choices.items()}) | self._large(given)
        )

    def _large(self, start: Recipe) -> set[Layout]:
        """One extent past each narrow type, as a multiple of any block and not. These are only sampled."""
        names = [name for name, (part, _) in self.numbers.items() if part == "shape"]
        sizes = [size for limit in _PAST_NARROW_TYPES for size in (limit + 3, limit + 256)]
        layouts = (self.build(start | {name: size}) for name in names for size in sizes)
        return {each for each in layouts if each and each.size_elements <= _MOST_SLOTS} - {self.layout}
