"""Which configurations of a spec to run: edge cases first, then those that Hypothesis draws."""

import functools
import itertools
import math
import zlib
from collections.abc import Iterable, Iterator
from random import Random

from hypothesis import strategies as st

from clref.conformance.generation.drawing import built, for_each_drawn
from clref.conformance.generation.picker import Picker, RandomPicker, Recipe
from clref.conformance.specs.config import Config
from clref.conformance.specs.far_sizes import far_configs
from clref.conformance.specs.space import TRIES, USUAL_BLOCKS, USUAL_ELEMENTS, About, Space
from clref.conformance.specs.tight_assume import rare_sizes

EXAMPLES = 40
_MOST_EXAMPLES = 4 * EXAMPLES
_FIRST_EDGES = 8
_CORNER_ELEMENTS = 2**18
"""One case may be this large, which is past any 16-bit index."""
_EDGES = ((1, 1), (1, 0), (1, -1), (2, 0), (3, 1), (2, 3), (0, 1), (3, 0), (0, 2), (2, -1), (2, 1))
"""Sizes as (blocks, rest)."""
_SMALL = {"B": (2, 1, 3), "Y": (3, 2, 1, 5, 4), "X": (5, 4, 7, 1, 8, 3, 2)}
_DRAWN_AT_ONCE = 8


def asked_for(space: Space, examples: int | None) -> int:
    """By default, enough cases to give every combination of the listed types and formats a turn."""
    return min(max(EXAMPLES, 2 * _combinations(space)), _MOST_EXAMPLES) if examples is None else examples


def plan(space: Space, examples: int | None, seed: int) -> list[Config]:
    """The first edge cases; far sizes, and those that a tight `assume` leaves; then the rest."""
    count, found = asked_for(space, examples), dict[str, Config]()
    usual = itertools.islice(_in_turn(space, seed), 4 * count)

    def take(configs: Iterable[Config], up_to: int) -> None:
        waiting = iter(configs)
        while len(found) < up_to and (config := next(waiting, None)):
            found.setdefault(config.key, config)

    take(usual, min(count, _FIRST_EDGES))
    if not found or count <= _FIRST_EDGES:
        return list(found.values())
    example = next(iter(found.values()))
    take(far_configs(space, example), len(found) + (count - _FIRST_EDGES) * 2 // 5)
    rare = rare_sizes(space, dict(example.choices))
    rare = [
        each for each in rare if not any(each.items() <= config.sizes.items() for config in found.values())
    ]
    if examples is None and len(rare) <= _MOST_EXAMPLES - len(found):
        count = max(count, len(found) + len(rare))
    take(_completed(space, rare, example), count)
    take(usual, count)
    return list(found.values())


def _completed(space: Space, rare: list[Recipe], example: Config) -> Iterator[Config]:
    """With the other choices of an edge case or, if those do not fit, of the example."""
    for turn, sizes in enumerate(rare, _FIRST_EDGES):
        for others in (_edge(space, turn) | _combination(space, turn), dict(example.choices)):
            recipe = space.modest(others | sizes, Random(turn), False, fixed=sizes)
            if config := space.config(recipe, 16 * _CORNER_ELEMENTS):
                yield config
                break


def drawn(space: Space, seed: int) -> Iterator[Recipe]:
    """Endless. They are drawn ahead of any run, so that several can be built together."""
    # Hypothesis starts with its simplest example, and later varies earlier ones. Each is a build here, so
    # they should be far apart: several recipes make one example, and only the second example is used.
    several = st.tuples(*itertools.repeat(built(functools.partial(_choose, space)), _DRAWN_AT_ONCE))
    for turn in itertools.count():
        examples: list[tuple[Recipe, ...]] = []
        for_each_drawn(several, examples.append, 2, zlib.crc32(f"{seed} {turn}".encode()))
        yield from examples[-1]


def _choose(space: Space, pick: Picker) -> Recipe:
    """A tensor with no padding at all is the usual one, but would be rare if each side were drawn alone."""
    recipe = space.choose(pick)
    bare = [role for role, tensor in space.spec.tensors.items() if tensor.pad and pick.chance(role, 4)]
    return recipe | {name: 0 for name, knob in space.knobs.items() if knob.is_padding and knob.role in bare}


def largest(space: Space) -> Config | None:
    """The largest sizes that fit, however large their buffers are."""
    random = Random(0)
    for attempt in range(TRIES):
        sizes = {name: max(each) for name, each in space.spec.listed.items() if attempt < TRIES // 2}
        for name, (low, high) in space.ranges.items():
            size = high - random.randint(0, min(attempt, abs(high) // 8))
            sizes[name] = max(low, size - size % space.blocks[name] if attempt % 2 else size)
        if config := space.config(space.simplest | sizes, math.inf):
            return config
    return None


def _in_turn(space: Space, seed: int) -> Iterator[Config]:
    """Endless, unless hardly any choices make a case."""
    misses, last, recipes = 0, None, drawn(space, seed)
    for turn in itertools.count():
        is_edge = turn < _FIRST_EDGES or (turn < 2 * len(_EDGES) and turn % 4 != 3)
        recipe = _edge(space, turn) if is_edge else next(recipes)
        if turn < 2 * _combinations(space):
            recipe |= _combination(space, turn)
        corner = _corner(space, recipe) if turn == 2 * len(_EDGES) else None
        if config := corner or space.repaired(recipe, last):
            misses, last = 0, config
            yield config
        elif (misses := misses + 1) == 4:
            return


def _corner(space: Space, recipe: Recipe) -> Config | None:
    """The sizes that the user has set, all large at once, where other cases are too modest for that."""
    random, highs = Random(repr(recipe)), {name: high for name, (_, high) in space.spec.sizes.items()}
    if math.prod(highs.values()) <= USUAL_ELEMENTS:
        return None
    for attempt in range(TRIES):
        tried = space.choose(RandomPicker(random)) if attempt else dict(recipe)
        for name, (low, high) in space.ranges.items():
            tried[name] = max(low, high - random.randint(0, attempt // 8)) if name in highs else low
        tried = space.modest(tried, random, attempt < TRIES // 2, _CORNER_ELEMENTS)
        if config := space.config(tried, 16 * _CORNER_ELEMENTS):
            return config
    return None


def _combinations(space: Space) -> int:
    return math.prod(len(knob.options) for knob in space.knobs.values() if knob.about is About.STORAGE)


def _combination(space: Space, turn: int) -> Recipe:
    """Counts through the types and formats, each digit skewed by those before, so that all soon move."""
    number, skew, found = turn + turn // _combinations(space), 0, {}
    for name, (about, options, _) in space.knobs.items():
        if about is About.STORAGE:
            number, digit = divmod(number, len(options))
            skew += digit
            found[name] = options[skew % len(options)]
    return found


def _edge(space: Space, turn: int) -> Recipe:
    """One size sits at an edge of its blocks, and the others are small and unequal."""
    random, ranges = Random(turn), space.ranges
    recipe = space.choose(RandomPicker(random))
    blocked = [name for name in ranges if space.blocks[name] > USUAL_BLOCKS.get(name, 1) or name in "FIO"]
    for place, (name, (low, high)) in enumerate(ranges.items()):
        if low < 1:
            size = (1, 0, low, high, -1, 2)[(turn + place) % 6]
        elif name in blocked:
            blocks, rest = _EDGES[(turn + blocked.index(name) * (turn // 3)) % len(_EDGES)]
            size = blocks * space.blocks[name] + rest
        elif name in _SMALL:
            size = _SMALL[name][turn % len(_SMALL[name])]
        else:
            size = (2, 3, 1, 4)[(turn + place) % 4]
        recipe[name] = size if low <= size <= high else low + (size - 1) % (high - low + 1)
    # Each size that the user has set reaches both of its ends, and each of the others its upper end.
    names = sorted(ranges, key=lambda name: (name not in space.spec.sizes, name != "X"))
    if turn % 2 and 0 <= (turn - 5) // 2 < len(names):
        recipe[names[(turn - 5) // 2]] = ranges[names[(turn - 5) // 2]][1]
    if turn == 6:
        recipe = space.simplest | {name: low for name, (low, _) in ranges.items()}
    for name, knob in space.knobs.items():
        if knob.about is About.SCHEDULE:
            recipe[name] = knob.options[(turn + turn // 4) % len(knob.options)]
        elif knob.is_padding and turn in (0, 1):
            recipe[name] = 0 if turn else random.choice(knob.options[1:4])
        elif knob.about is About.LOWER and turn in (2, 3):
            recipe[name] = knob.options[-turn]
    return recipe
