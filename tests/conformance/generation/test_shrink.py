import numpy as np

from clref.conformance.generation.picker import RecipePicker, Topic
from clref.conformance.generation.shrink import shrink, shrink_values

START = {"F": 70, "X": 23, "pad": 3, "format": "c"}


def attempt(recipe):
    pick = RecipePicker(recipe)
    pick.size("F", 1, 99, 16), pick.size("X", 1, 99)
    pick.one("pad", (0, 1, 2, 3), topic=Topic.PADDING), pick.one("format", "abc")
    return pick.attempt


def shrunk(fails, tries):
    tried = []

    def best_failure(recipes):
        tried.extend(recipes)
        return attempt(recipes[0]) if fails(recipes[0]) else None

    return shrink(attempt(START), best_failure, tries).recipe, len(tried)


def test_each_choice_moves_as_far_as_the_failure_allows():
    recipe, _ = shrunk(lambda each: each["F"] > 16 and each["pad"] and each["format"] != "a", 400)
    assert recipe == {"F": 17, "X": 1, "pad": 1, "format": "b"}


def test_the_budget_is_kept():
    assert shrunk(lambda each: False, 5) == (START, 5)


def test_values_become_zeros_and_ones():
    values = {"x": np.linspace(0.25, 64, 256, dtype=np.float32)}
    simplest = shrink_values(values, lambda each: each["x"][7] > 0 and each["x"][201] > 50)["x"]
    assert {place: simplest[place] for place in np.flatnonzero(simplest)} == {7: 1, 201: np.float32(50.5)}
    assert shrink_values(values, lambda each: True) is None
