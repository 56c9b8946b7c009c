"""The order in which a function's blocks run, so that items which a branch has parted meet again.

It is the order of the source, except that a block waits for all that lead to it: a goto may visit the end of
a function and come back. Behind each loop stands a latch, where its items gather for the next turn.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

Edges = Sequence[Sequence[int]]
"""For each block, the numbers of some others."""


class Order(NamedTuple):
    places: dict[int, int]
    latches: dict[int, int]
    """The place of each loop's latch, by the number of the loop's first block."""
    back_edges: set[tuple[int, int]]

    def destination(self, source: int, target: int) -> int:
        return self.latches[target] if (source, target) in self.back_edges else self.places[target]


def order_of(successors: Edges) -> Order:
    finished = {block: time for time, block in enumerate(_post_order(successors))}
    edges = [(source, target) for source, targets in enumerate(successors) for target in targets]
    back_edges = {(source, target) for source, target in edges if finished[source] <= finished[target]}
    predecessors: list[list[int]] = [[] for _ in successors]
    forward: list[list[int]] = [[] for _ in successors]
    for source, target in edges:
        predecessors[target].append(source)
        if (source, target) not in back_edges:
            forward[target].append(source)
    ranks = {block: rank for rank, block in enumerate(_post_order(forward))}
    ends: dict[int, int] = {}
    for last, first in back_edges:
        ends[first] = max(ends.get(first, 0), _end_of_loop(first, last, predecessors, ranks))
    block_keys = {block: (rank, 0, 0) for block, rank in ranks.items()}
    # Where loops end together, the inner one's latch comes first.
    latch_keys = {first: (end, 1, -ranks[first]) for first, end in ends.items()}
    places = {key: place for place, key in enumerate(sorted([*block_keys.values(), *latch_keys.values()]))}
    return Order(
        {block: places[key] for block, key in block_keys.items()},
        {first: places[key] for first, key in latch_keys.items()},
        back_edges,
    )


def _post_order(edges: Edges) -> Iterator[int]:
    """Each block after those that its edges lead to, as far as cycles allow."""
    seen: set[int] = set()
    path = [(-1, iter(range(len(edges))))]
    while path:
        block, rest = path[-1]
        if (following := next((each for each in rest if each not in seen), None)) is not None:
            seen.add(following)
            path.append((following, iter(edges[following])))
            continue
        path.pop()
        if path:
            yield block


def _end_of_loop(first: int, last: int, predecessors: Edges, ranks: dict[int, int]) -> int:
    """The highest rank of a block from which the jump from `last` back to `first` can still be reached."""
    body, waiting = {first}, [last]
    while waiting:
        if (block := waiting.pop()) not in body and ranks[block] > ranks[first]:
            body.add(block)
            waiting += predecessors[block]
    return max(ranks[block] for block in body)
