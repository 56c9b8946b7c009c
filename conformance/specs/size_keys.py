"""The tables `[sizes]` and `[let]`."""

import graphlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

from clref.conformance.specs.keys import as_list, as_table, is_name, one_formula
from clref.layouts.errors import InputError, quote
from clref.layouts.formulas.formula import Formula
from clref.layouts.formulas.reals import RealFormula
from clref.layouts.integers import whole

Ranges: TypeAlias = dict[str, tuple[int, int]]
Lists: TypeAlias = dict[str, tuple[int, ...]]
_FURTHEST = 2**63


def read_sizes(given: Any, extents: Collection[str]) -> tuple[Ranges, Lists]:
    """The sizes that have a range, and those that have `one_of`. `extents` are those that are a length."""
    ranges, lists = Ranges(), Lists()
    for name, value in as_table(given, "sizes").items():
        is_listed = isinstance(value, Mapping)
        items = as_table(value, f"the size {name}", ["one_of"]).get("one_of", []) if is_listed else value
        numbers = [_size(name, each, name in extents) for each in as_list(items)]
        is_range = len(numbers) in (1, 2) and numbers[0] <= numbers[-1]
        if not is_name(name) or not (numbers if is_listed else is_range):
            raise InputError(
                f"[sizes] has {name} = {quote(value)}; give one size or a range, like F = [1, 70], "
                "or a list, like W = { one_of = [1, 2, 4] }"
            )
        if is_listed:
            lists[name] = tuple(sorted(set(numbers), key=lambda each: (abs(each), each < 0)))
        else:
            ranges[name] = numbers[0], numbers[-1]
    return ranges, lists


def _size(name: str, given: Any, is_extent: bool) -> int:
    if isinstance(given, float) and not given.is_integer():
        raise InputError(
            f"the size {name} is {given}; sizes are whole numbers, so draw one and derive the real number "
            'in [let], like ALPHA = "K / 4.0"'
        )
    size = whole(given, f"the size {name}", -_FURTHEST)
    if is_extent and size < 1:
        raise InputError(f"the size {name} is {size}; it is an extent of a tensor, so it must be 1 or more")
    return size


def read_lets(given: Any, sizes: Collection[str]) -> dict[str, Formula]:
    """Each comes after those that it uses."""
    lets = {}
    for name, value in as_table(given, "let").items():
        if not is_name(name):
            raise InputError(f"[let] has the key {quote(name)}; a name has letters, digits and _")
        if name in sizes:
            raise InputError(f"{name} stands in both [sizes] and [let]; it is either drawn or derived")
        lets[name] = one_formula(value, f"{name} in [let]", RealFormula)
    sorter = graphlib.TopologicalSorter(
        {name: sorted(each.names & lets.keys()) for name, each in lets.items()}
    )
    try:
        return {name: lets[name] for name in sorter.static_order()}
    except graphlib.CycleError as error:
        circle = " uses ".join(reversed(error.args[1]))
        raise InputError(f"in [let], {circle}; a name cannot be derived from itself") from None


def names_behind(names: Iterable[str], lets: Mapping[str, Formula]) -> set[str]:
    """The names, with each derived one replaced by those that it comes from."""
    found = set(names)
    for name in reversed(list(lets)):
        if name in found:
            found = found - {name} | lets[name].names
    return found
