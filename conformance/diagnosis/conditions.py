"""Find a simple condition that tells the failing cases from the passing ones."""

import itertools
import math
import operator
import random
from collections.abc import Iterator, Sequence
from typing import Any

from clref.conformance.generation.picker import RandomPicker
from clref.conformance.specs.config import BACKWARDS, SUB_GROUP_SIZE, Config
from clref.conformance.specs.outcome import Outcome
from clref.conformance.specs.space import Space
from clref.conformance.specs.sweep import Sweep
from clref.layouts.layout import Layout

_BLOCKS = (2, 4, 8, 16, 32, 64, 128, 256)
_LIMITS = (*_BLOCKS, 512, 1024, 2048)
_ODDS = 100
"""A condition is named only if the odds against one fitting by chance are this high."""
_POOL, _ROUND = 120, 6


def separating_condition(sweep: Sweep, space: Space, budget: int) -> str | None:
    """Where several fit, up to `budget` more cases, on which they disagree, decide between them."""
    # The pool is slow to make, and further cases can only rule conditions out.
    if not _fitting(space, list(sweep.outcomes.values()), []):
        return None
    pool = _pool(space, random.Random(sweep.seed))
    pool += _beside_far_failures(space, sweep)
    untried = pool[: min(2 * _ROUND, budget) : 2]
    while True:
        outcomes = list(sweep.outcomes.values())
        if not (fitting := _fitting(space, outcomes, pool)):
            return None
        text, guess = fitting[0]
        doubts = [(guess ^ other) >> len(outcomes) for _, other in fitting[1:]]
        chosen: list[Config] = []
        while (doubts := [each for each in doubts if each]) and len(chosen) < min(_ROUND, budget):
            place = max(range(len(pool)), key=lambda place: sum(each >> place & 1 for each in doubts))
            chosen.append(pool[place])
            doubts = [each for each in doubts if not each >> place & 1]
        chosen, untried = [*chosen, *untried][:budget], []
        if not chosen or sweep.stopped:
            return None if any(doubts) else text
        budget -= len(chosen)
        sweep.run(chosen)


def _pool(space: Space, source: random.Random) -> list[Config]:
    """Configurations that might tell two conditions apart."""
    pool, simplest = list[Config](), space.simplest
    while len(pool) < _POOL and (config := space.repaired(space.choose(RandomPicker(source)))):
        # Conditions go wrong at the least sizes and without padding, which chance seldom tries.
        bare = [role for role in space.spec.tensors if source.random() < 0.25]
        least = [name for name, knob in space.knobs.items() if knob.is_padding and knob.role in bare]
        if len(pool) % 2 == 0:
            least += [name for name in space.ranges if source.random() < 0.75]
        pool.append(space.config({**config.choices, **{name: simplest[name] for name in least}}) or config)
    return pool


def _beside_far_failures(space: Space, sweep: Sweep) -> list[Config]:
    """The smallest failure beyond the usual sizes, with its large size at each limit and just past it."""
    failed = [each.config for each in sweep.outcomes.values() if each.failed and each.config.is_far]
    if not (config := min(failed, key=lambda each: each.slots, default=None)):
        return []
    name = max(space.ranges, key=lambda name: config.sizes[name] / max(space.ranges[name][1], 1))
    sizes = [limit + step for limit in _LIMITS[3:-1] for step in (0, 1)]
    return list(filter(None, (space.config({**config.choices, name: size}) for size in sizes)))


def _mask(flags: Sequence[Any]) -> int:
    return sum(1 << place for place, flag in enumerate(flags) if flag)


def _fitting(space: Space, outcomes: list[Outcome], pool: list[Config]) -> list[tuple[str, int]]:
    """The simplest kind of condition that fits, each as a text and a mask over `outcomes` and then `pool`."""
    seen, failed = [each.config for each in outcomes], _mask([each.failed for each in outcomes])
    known, atoms = (1 << len(seen)) - 1, dict[int, str]()
    for text, flags in _atoms(space, seen + pool, len(seen)):
        if 0 < (mask := _mask(flags)) & known < known:
            atoms.setdefault(mask, text)
    patterns = math.comb(len(seen), failed.bit_count())
    single = [(text, mask) for mask, text in atoms.items() if mask & known == failed]
    if single:
        return single if patterns >= _ODDS * len(atoms) // 4 else []
    wider = [mask for mask in atoms if mask & failed == failed]
    narrower = [mask for mask in atoms if not mask & known & ~failed]
    pairs = [
        (f"{atoms[first]} {word} {atoms[second]}", combine(first, second))
        for word, combine, masks in (("and", operator.and_, wider), ("or", operator.or_, narrower))
        for first, second in itertools.combinations(masks, 2)
        if combine(first, second) & known == failed
    ]
    return pairs if patterns >= _ODDS * len(atoms) ** 2 else []


def _atoms(space: Space, cases: list[Config], seen: int) -> Iterator[tuple[str, list[bool]]]:
    """Each simple condition, with whether it holds in each case. The simplest come first."""
    sizes = {name: [case.sizes[name] for case in cases] for name in space.ranges}
    for name, values in sizes.items():
        for block in (*_BLOCKS, 3, space.blocks[name]):
            yield f"{name} % {block} != 0", [value % block != 0 for value in values]
        yield f"{name} is no power of two", [value.bit_count() != 1 for value in values]
        if space.ranges[name][0] < 1:
            yield f"{name} == 0", [value == 0 for value in values]
            yield f"{name} != 0", [value != 0 for value in values]
            yield f"{name} < 0", [value < 0 for value in values]
        tried = set(values[:seen])
        for edge in sorted(
            each for each in {*tried, *_LIMITS} if {each, each + 1} <= tried or each in _LIMITS
        ):
            yield f"{name} > {edge}", [value > edge for value in values]
            # Cases beyond the usual range run on few values, so their passing proves no upper bound.
            if edge < space.ranges[name][1]:
                yield f"{name} < {edge + 1}", [value <= edge for value in values]
    for first, second in itertools.combinations(sizes, 2):
        for symbol, compare in (("!=", operator.ne), (">", operator.gt), ("<", operator.lt)):
            yield f"{first} {symbol} {second}", list(map(compare, sizes[first], sizes[second]))
    for start, stop in itertools.combinations(range(len(sizes) + 1), 2):
        if len(names := list(sizes)[start:stop]) > 1:
            products = list(map(math.prod, zip(*(sizes[name] for name in names), strict=True)))
            yield f"{' * '.join(names)} > 1", [value > 1 for value in products]
            yield f"{' * '.join(names)} is no power of two", [value.bit_count() != 1 for value in products]
            for block in _BLOCKS:
                yield f"{' * '.join(names)} % {block} != 0", [value % block != 0 for value in products]
    yield from _layout_atoms(space, cases)
    for name, values in sizes.items():
        for block in _BLOCKS:
            yield f"{name} % {block} == 0", [value % block == 0 for value in values]


def _layout_atoms(space: Space, cases: list[Config]) -> Iterator[tuple[str, list[bool]]]:
    layouts = {role: [case.layouts[role] for case in cases] for role in space.spec.tensors}
    for role, tensor in space.spec.tensors.items():
        if tensor.pad:
            yield from _padding_atoms(role, "" if tensor.pad in layouts else tensor.pad, layouts[role])
    yield "any tensor has padding", [any(each.is_padded for each in case.layouts.values()) for case in cases]
    for first, second in itertools.combinations(layouts, 2):
        for word, keys in (("padding", ("lower", "upper")), ("format", ("format",)), ("type", ("dtype",))):
            ours, theirs = (map(operator.attrgetter(*keys), layouts[role]) for role in (first, second))
            yield f"{first} and {second} differ in {word}", list(map(operator.ne, ours, theirs))
    for name, knob in space.knobs.items():
        chosen = [case.choices[name] for case in cases]
        if name == BACKWARDS:
            yield "work-items run in descending order", [bool(each) for each in chosen]
            yield "work-items run in ascending order", [not each for each in chosen]
        elif not knob.is_padding:
            subject = "the sub-group size" if name == SUB_GROUP_SIZE else knob.role or name
            yield from (
                (f"{subject} is {option}", [each == option for each in chosen]) for option in knob.options
            )
            yield from (
                (f"{subject} is not {option}", [each != option for each in chosen]) for option in knob.options
            )


def _padding_atoms(role: str, own_axes: str, layouts: list[Layout]) -> Iterator[tuple[str, list[bool]]]:
    for axes in ("", *own_axes, "yx", "fyx"):
        where = f" on {' or '.join(axes)}" if axes else ""
        for sides, word in (((0, 1), ""), ((0,), "lower "), ((1,), "upper ")):
            flags = [
                any(each.padding(a)[side] for a in axes or each.axes for side in sides) for each in layouts
            ]
            yield f"{role} has {word}padding{where}", flags
    for axis, block in itertools.product(own_axes, _BLOCKS[:6]):
        text = f"the lower {axis} padding of {role} is no multiple of {block}"
        yield text, [each.padding(axis)[0] % block != 0 for each in layouts]
    yield f"{role} has unequal lower and upper padding", [each.lower != each.upper for each in layouts]
