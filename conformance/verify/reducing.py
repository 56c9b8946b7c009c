"""Find the smallest failing case, in rounds, since cases that are built together are cheaper."""

import math
from collections.abc import Iterator
from typing import Any

from clref.conformance.specs.builder import Space
from clref.conformance.specs.config import Case, Choices
from clref.conformance.specs.runs import Outcome
from clref.conformance.specs.sweep import Bench

_ROUND = 8


def weight(space: Space, case: Case) -> tuple[int, ...]:
    volume = sum(math.prod(layout.padded_extents.values()) for layout in case.layouts.values())
    places = [list(options).index(case.choices[name]) for name, options in space.options.items()]
    return volume, sum(case.sizes.values()), sum(places)


def smallest_failure(bench: Bench, space: Space, budget: int) -> Outcome:
    """Tries `budget` more cases at most. A wrong buffer is preferred to a crash, which tells less."""

    def failures() -> list[Outcome]:
        failed = [each for each in bench.outcomes.values() if each.failed]
        return sorted(failed, key=lambda each: (bool(each.mishap), weight(space, each.case), each.case.key))

    while budget > 0 and not bench.stopped:
        best, found = failures()[0].case, dict[str, Case]()
        for choices in _simpler(space, best, [each.case for each in failures()[1:_ROUND]]):
            case = space.case(choices)
            if case and case.key not in bench.outcomes and weight(space, case) < weight(space, best):
                found[case.key] = case
                if len(found) == min(_ROUND, budget):
                    break
        if not found:
            break
        budget -= len(bench.run(list(found.values())))
    return failures()[0]


def _simpler(space: Space, best: Case, others: list[Case]) -> Iterator[Choices]:
    """The boldest steps first."""
    now, simplest = dict(best.choices), space.simplest
    loose = [name for name in now if now[name] != simplest[name]]
    pads = [name for name in loose if name.count(".") == 2]
    sizes = [name for name in loose if name in space.ranges]

    def resetting(names: list[str]) -> dict[str, Any]:
        return now | {name: simplest[name] for name in names}

    yield simplest
    # What each of the other failures could do without, all at once.
    yield resetting([name for name in loose if any(each.choices[name] == simplest[name] for each in others)])
    yield from (resetting(pads), resetting(sizes))
    for group in (loose, pads, sizes):
        yield from (
            resetting([name for name in group if name != kept])
            for kept in group
            if kept in sizes or group is not loose
        )
    yield from (resetting([name]) for name in loose)
    ladders = [[(name, value) for value in _lower_values(space, name, now[name])] for name in loose]
    for step in range(max(map(len, ladders), default=0)):
        yield from (now | dict([ladder[step]]) for ladder in ladders if step < len(ladder))


def _lower_values(space: Space, name: str, value: Any) -> list[Any]:
    if name in space.options:
        return list(space.options[name])[1 : list(space.options[name]).index(value)]
    low, block = space.ranges[name][0], space.blocks[name]
    edges = [low + 1, block + 1, block, low + 2, value - block, value // 2, block // 2 + 1, 2 * block + 1]
    halvings = [value - (value >> shift) for shift in range(2, 12, 2)]
    return [each for each in dict.fromkeys([*edges, value - 1, *halvings]) if low < each < value]
