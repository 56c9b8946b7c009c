"""List the sizes that satisfy an `assume` which chance would seldom meet."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from clref.conformance.generation.picker import Recipe
from clref.conformance.specs.names import parsed
from clref.conformance.specs.space import Space
from clref.layouts.cldnn.macros import tensor_macros
from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError
from clref.layouts.formulas.formula import Formula

_MOST_COMBINATIONS = 2**22
_TIGHT = 16
"""An `assume` is tight if at most one combination in this many satisfies it."""
_MOST_LISTED = 512


def rare_sizes(space: Space, example: Recipe) -> list[Recipe]:
    """Nothing if `assume` is not tight. Those that bring most new values and pairs of values come first.

    What `assume` reads beside sizes and defines, such as padding, is taken from `example`, which must fit.
    """
    if not space.spec.assume or not (config := space.config(example)):
        return []
    steps = _needed_steps(space, space.spec.assume)
    read = set(space.spec.assume.names).union(*(each.names for each in steps.values()))
    names = [name for name in space.ranges if name in read]
    shape = [space.ranges[name][1] - space.ranges[name][0] + 1 for name in names]
    if not names or math.prod(shape) > _MOST_COMBINATIONS:
        return []
    lows = [space.ranges[name][0] for name in names]
    values: dict[str, Any] = {**tensor_macros(config.layouts), **dict.fromkeys("BFZYX", 1), **example}
    values |= {
        name: low + axis for name, low, axis in zip(names, lows, np.indices(shape, sparse=True), strict=True)
    }
    try:
        for name, formula in steps.items():
            values[name] = formula.evaluate(values)
        rows = np.argwhere(np.broadcast_to(space.spec.assume.evaluate(values), shape)) + lows
    except InputError:
        return []
    if len(rows) * _TIGHT > math.prod(shape):
        return []
    if len(rows) > _MOST_LISTED:
        rows = np.random.default_rng(0).choice(rows, _MOST_LISTED, replace=False)
    return [dict(zip(names, row, strict=True)) for row in _most_varied_first(rows)]


def _needed_steps(space: Space, assume: Formula) -> dict[str, Formula]:
    """The defines and derived names that `assume` rests on, each after those that it uses."""
    texts = {**space.spec.defines, **space.spec.lets}
    found: dict[str, Formula] = {}

    def visit(names: Iterable[str]) -> None:
        for name in sorted(texts.keys() & set(names)):
            if len(formulas := parsed(str(texts.pop(name, "")))) == 1:
                visit(formulas[0].names)
                found[name] = formulas[0]

    visit(assume.names)
    return found


def _most_varied_first(rows: Array) -> Iterator[list[int]]:
    def traits(row: list[int]) -> set[tuple[tuple[int, int], ...]]:
        singles = list(enumerate(row))
        return {*itertools.combinations(singles, 1), *itertools.combinations(singles, 2)}

    waiting = [(row, traits(row)) for row in sorted(rows.tolist(), key=math.prod)]
    while waiting:
        row, seen = waiting.pop(max(range(len(waiting)), key=lambda place: len(waiting[place][1])))
        yield row
        waiting = [(other, new - seen) for other, new in waiting]
