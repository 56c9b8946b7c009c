"""Let Hypothesis answer a builder's choices."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import hypothesis
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

from clref.conformance.generation.picker import Picker, Rejected, Scope
from clref.layouts.system.disk_cache import cache_folder

_Made = TypeVar("_Made")
_Option = TypeVar("_Option")
# Hypothesis mixes numbers from 100 up, which it finds in the loaded modules, into what it draws. Below that,
# a seed gives the same cases in every process.
_MOST_AT_ONCE = 100


class DrawnPicker(Picker):
    def __init__(self, draw: st.DrawFn, scope: Scope | None = None) -> None:
        super().__init__(scope)
        self._draw = draw

    def _answer(self, name: str, options: Sequence[_Option], edge: _Option | None) -> _Option:
        if len(options) <= _MOST_AT_ONCE:
            return options[self._draw(_index(len(options)))]
        number, span = 0, 1
        while span < len(options):
            number, span = number * _MOST_AT_ONCE + self._draw(_index(_MOST_AT_ONCE)), span * _MOST_AT_ONCE
        return options[number * len(options) // span]


@functools.cache
def _index(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


def built(builder: Callable[[Picker], _Made], scope: Scope | None = None) -> st.SearchStrategy[_Made]:
    """The strategy for what a builder makes."""

    @st.composite
    def strategy(draw: st.DrawFn) -> _Made:
        try:
            return builder(DrawnPicker(draw, scope))
        except Rejected:
            hypothesis.reject()

    return strategy()


def for_each_drawn(
    strategy: st.SearchStrategy[_Made], use: Callable[[_Made], None], count: int, seed: int
) -> None:
    """Give up to `count` examples to `use`. Hypothesis only draws here; it never shrinks."""
    settings = hypothesis.settings(
        max_examples=count,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )

    def test(made: _Made) -> None:
        use(made)

    # Or Hypothesis leaves a folder wherever the command was run.
    set_hypothesis_home_dir(cache_folder() / "hypothesis")
    try:
        with contextlib.suppress(hypothesis.errors.Unsatisfiable):
            hypothesis.seed(seed)(settings(hypothesis.given(strategy)(test)))()
    finally:
        set_hypothesis_home_dir(None)
