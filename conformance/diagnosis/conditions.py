"""Find a simple condition that tells the failing cases from the passing ones."""

import functools
import itertools
import math
import operator
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from clref.conformance.specs.builder import Space
from clref.conformance.specs.config import BACKWARDS, SUB_GROUP_SIZE, Case
from clref.conformance.specs.sweep import Bench

_BLOCKS = (2, 4, 8, 16, 32, 64, 128, 256)
_ODDS = 100
"""Against some condition fitting by chance."""
_POOL, _POOL_TURN, _ROUND = 120, 1000, 6


def separating_condition(bench: Bench, space: Space, budget: int) -> str | None:
    """Where several fit, up to `budget` more cases, on which they disagree, decide between them."""
    pool = list(itertools.islice(space.cases(bench.seed, _POOL_TURN), _POOL))
    # Conditions go wrong where a size is at its least, which random cases seldom try.
    source, lows = random.Random(bench.seed), {name: low for name, (low, _) in space.ranges.items()}
    for place in range(0, len(pool), 2):
        least = {name: low for name, low in lows.items() if source.random() < 0.75}
        pool[place] = space.case({**pool[place].choices, **least}) or pool[place]
    untried = pool[: min(2 * _ROUND, budget) : 2]
    while True:
        outcomes = list(bench.outcomes.values())
        seen, failed = [each.case for each in outcomes], _mask([each.failed for each in outcomes])
        fitting = _fitting(space, seen, pool, failed)
        if not fitting:
            return None
        text, guess = fitting[0]
        doubts = [(guess ^ other) >> len(seen) for _, other in fitting[1:]]
        chosen: list[Case] = []
        while (doubts := [each for each in doubts if each]) and len(chosen) < min(_ROUND, budget):
            place = max(range(len(pool)), key=lambda place: sum(each >> place & 1 for each in doubts))
            chosen.append(pool[place])
            doubts = [each for each in doubts if not each >> place & 1]
        chosen, untried = [*chosen, *untried][:budget], []
        if not chosen or bench.stopped:
            return None if any(doubts) else text
        budget -= len(chosen)
        bench.run(chosen)


def _mask(flags: Sequence[Any]) -> int:
    return sum(1 << place for place, flag in enumerate(flags) if flag)


def _fitting(space: Space, seen: list[Case], pool: list[Case], failed: int) -> list[tuple[str, int]]:
    """The simplest kind of condition that fits, each as a text and a mask over `seen` and then `pool`."""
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


def _atoms(space: Space, cases: list[Case], seen: int) -> Iterator[tuple[str, list[bool]]]:
    """The simplest first."""

    def atom(text: str, holds: Callable[[Case], Any]) -> tuple[str, list[bool]]:
        return text, [bool(holds(case)) for case in cases]

    sizes = {name: [case.sizes[name] for case in cases] for name in space.ranges}
    for name, values in sizes.items():
        for block in (*_BLOCKS, 3, space.blocks[name]):
            yield f"{name} % {block} != 0", [value % block != 0 for value in values]
        tried = set(values[:seen])
        for edge in sorted(
            each for each in {*tried, *_BLOCKS, 2048} if {each, each + 1} <= tried or each in (*_BLOCKS, 2048)
        ):
            yield f"{name} > {edge}", [value > edge for value in values]
            yield f"{name} < {edge + 1}", [value <= edge for value in values]
    for first, second in itertools.combinations(sizes, 2):
        for symbol, compare in (("!=", operator.ne), (">", operator.gt), ("<", operator.lt)):
            yield f"{first} {symbol} {second}", list(map(compare, sizes[first], sizes[second]))
    for start, stop in itertools.combinations(range(len(sizes) + 1), 2):
        if len(names := list(sizes)[start:stop]) > 1:
            products = list(map(math.prod, zip(*(sizes[name] for name in names), strict=True)))
            yield f"{' * '.join(names)} > 1", [value > 1 for value in products]
            for block in _BLOCKS:
                yield f"{' * '.join(names)} % {block} != 0", [value % block != 0 for value in products]
    for text, holds in _layout_atoms(space):
        yield atom(text, holds)
    for name, values in sizes.items():
        for block in _BLOCKS:
            yield f"{name} % {block} == 0", [value % block == 0 for value in values]


def _layout_atoms(space: Space) -> Iterator[tuple[str, Callable[[Case], Any]]]:
    def bound(function: Callable[..., Any], *args: Any) -> Callable[[Case], Any]:
        return functools.partial(function, *args)

    def amounts(role: str, sides: str, axes: str, case: Case) -> list[int]:
        return [
            case.layouts[role].padding(axis)[side == "u"]
            for side in sides
            for axis in axes or case.layouts[role].axes
        ]

    padded = {role: tensor.pad for role, tensor in space.spec.tensors.items() if tensor.pad}
    for role, pad in padded.items():
        for axes in ("", *(pad if pad not in padded else ""), "yx", "fyx"):
            for sides, word in (("lu", ""), ("l", "lower "), ("u", "upper ")):
                text = f"{role} has {word}padding" + f" on {' or '.join(axes)}" * bool(axes)
                yield text, bound(lambda r, s, a, case: any(amounts(r, s, a, case)), role, sides, axes)
        for axis, block in itertools.product(pad if pad not in padded else "", _BLOCKS[:6]):
            text = f"the lower {axis} padding of {role} is no multiple of {block}"
            yield text, bound(lambda r, a, n, case: case.layouts[r].padding(a)[0] % n, role, axis, block)
        yield (
            f"{role} has unequal lower and upper padding",
            bound(lambda r, case: case.layouts[r].lower != case.layouts[r].upper, role),
        )
    yield "any tensor has padding", lambda case: any(each.is_padded for each in case.layouts.values())
    for pair in itertools.combinations(space.spec.tensors, 2):
        for word, key in (("padding", ("lower", "upper")), ("format", ("format",)), ("type", ("dtype",))):
            differ = bound(
                lambda p, get, case: get(case.layouts[p[0]]) != get(case.layouts[p[1]]),
                pair,
                operator.attrgetter(*key),
            )
            yield f"{pair[0]} and {pair[1]} differ in {word}", differ
    for name, options in space.options.items():
        subject = "the sub-group size" if name == SUB_GROUP_SIZE else name.split(".")[0]
        if name == BACKWARDS:
            yield "work-items run in descending order", lambda case: case.choices[BACKWARDS]
            yield "work-items run in ascending order", lambda case: not case.choices[BACKWARDS]
        elif name.count(".") == 1:
            for (word, compare), option in itertools.product(
                (("is", operator.eq), ("is not", operator.ne)), options
            ):
                yield (
                    f"{subject} {word} {option}",
                    bound(lambda c, n, o, case: c(case.choices[n], o), compare, name, option),
                )
