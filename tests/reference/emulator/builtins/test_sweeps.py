"""Every built-in function gives what PoCL and Intel's runtime give."""

import functools
import re

import numpy as np
import pytest

from clref.reference.emulator.builtins import (
    atomics,
    barriers,
    exact_maths,
    images,
    inexact_maths,
    integers,
    lane_shuffles,
    products,
    relations,
    work_items,
)
from tests.reference.emulator.builtins import computing
from tests.reference.emulator.builtins.acting import ACTING
from tests.reference.emulator.builtins.computing import COMPUTING, sweep_of
from tests.reference.emulator.builtins.departures import DEPARTURES, excuses
from tests.reference.emulator.builtins.imaging import IMAGING
from tests.reference.emulator.builtins.sweeping import (
    FLOATS,
    RUNTIMES,
    Call,
    Sweep,
    disagreements,
    errors_in_ulps,
    same_bits,
)

# Building on PoCL takes most of the time, so `make test` has only a sample.
QUICK = {
    *("conversions-float", "integers-char4"),
    *("exact_maths-float", "inexact_maths-float", "products-float3"),
    *("work-items", "barriers", "atomic_int"),
    *("sub_group of int", "shuffles of int", "imagef"),
}


def on_each(runtimes, name, *arguments):
    marks = {"intel": pytest.mark.intel, "pocl": () if name in QUICK else pytest.mark.slow}
    return [pytest.param(each, *arguments, id=f"{each}-{name}", marks=marks[each]) for each in runtimes]


def computing_cases():
    for family, scalar, width in COMPUTING:
        lacks_pocl = scalar == "half" or family in (computing.conversions_to_half, computing.dot_products)
        name = f"{family.__name__}-{computing.vector(scalar, width)}"
        yield from on_each(RUNTIMES[lacks_pocl:], name, family, scalar, width)


@functools.cache
def of_floats_on_pocl(family):
    return sweep_of(family, "float", 1).on("pocl")


def faults_against(runtime, sweep):
    return disagreements(sweep, sweep.emulated(), sweep.on(runtime), excuses(runtime, sweep))


@pytest.mark.parametrize(("runtime", "family", "scalar", "width"), list(computing_cases()))
def test_computing_functions_agree_with_the_runtime(runtime, family, scalar, width):
    sweep = sweep_of(family, scalar, width)
    assert all(np.any(call.domain) for call in sweep.calls)
    assert faults_against(runtime, sweep) == []


@pytest.mark.parametrize(
    ("runtime", "sweep"),
    [case for each in ACTING + IMAGING for case in on_each(each.runtimes, each.name, each)],
)
def test_acting_functions_agree_with_the_runtime(runtime, sweep):
    assert faults_against(runtime, sweep) == []


@pytest.mark.parametrize("scalar", FLOATS)
def test_the_emulator_follows_the_specification_where_a_runtime_departs(scalar):
    right = {text: value for each in DEPARTURES for text, value in (each.right or {}).items()}
    right |= {"round((T)-1.7)": -2, "round((T)-2.5)": -3, "round((T)-0.4)": -0.0, "dot((T)3, (T)-2)": -6}
    right |= {"shuffle((half2)(1, 2), (ushort2)3).x": 2, "shuffle2((half2)1, (half2)(3, 4), (ushort2)6).x": 3}
    right |= {"ldexp((half2)3, -1).y": 1.5, "nextafter((T)0, (T)-0.0)": -0.0}
    sweep = Sweep("", [Call(text, "double") for text in right], {}, "T part; int count;", (1,))
    sweep.head = f"#define T {scalar}"
    found = sweep.emulated()
    assert [text for text, value in right.items() if not same_bits(found[text], np.float64(value))] == []


@pytest.mark.parametrize("width", [1, 3])
def test_geometry_in_half_is_that_in_double_rounded(width):
    """No runtime judges it."""
    sweep = sweep_of(computing.products, "half", width)
    sweep.calls = [each for each in sweep.calls if each.function in ("length", "distance", "normalize")]
    widened = sweep_of(computing.products, "double", width)
    widened.values = {name: each.astype(widened.values[name].dtype) for name, each in sweep.values.items()}
    ours, wide = sweep.emulated(), widened.emulated()
    assert len(sweep.calls) == 3
    for call in sweep.calls:
        with np.errstate(over="ignore"):
            errors = errors_in_ulps(call, ours[call.text], wide[call.text].astype(np.float16))
        # The differences in distance are rounded to half.
        assert errors.max() <= (1 if call.function == "distance" else 0)


def called_in(sweeps):
    return {name for sweep in sweeps for name in re.findall(r"(\w+)\(", sweep.text)}


def test_every_entry_of_every_table_is_swept():
    """A name such as min has an entry for floats and one for integers."""
    of_floats, of_integers = (
        called_in(sweep_of(*each) for each in COMPUTING if each[1:] in wanted)
        for wanted in ({("float", 4)}, {("int", 4), ("uint", 1)})
    )
    acting = called_in(ACTING + IMAGING)
    swept = {
        **dict.fromkeys((exact_maths, products), of_floats),
        inexact_maths: of_floats | {name.removeprefix("half_") for name in of_floats},
        integers: of_integers,
        relations: of_floats | of_integers,
        **dict.fromkeys((images, lane_shuffles, work_items), acting),
        barriers: acting | {f"__{name}" for name in acting},
        atomics: {re.sub(r"^atomic_|_strong$", "", name) for name in acting},
    }
    for module, names in swept.items():
        tables = [each for name, each in vars(module).items() if name.isupper() and is_of_functions(each)]
        assert tables
        assert {name for table in tables for name in table} - names == set(), module.__name__


def is_of_functions(table):
    entries = table.values() if isinstance(table, dict) else ()
    heads = [each[0] if isinstance(each, tuple) else each for each in entries]
    return any(callable(each) and not isinstance(each, type) for each in heads)


@pytest.mark.parametrize(
    ("table", "name", "faulty"),
    [
        (exact_maths._FUNCTIONS, "round", lambda x: np.floor(x + 0.5)),
        (exact_maths._FUNCTIONS, "ceil", lambda x: np.ceil(x) + 0),
        (exact_maths._PAIRS, "modf", lambda x: (np.modf(x)[0], np.floor(x))),
        (inexact_maths._FUNCTIONS, "exp", inexact_maths.Approximation(lambda x: np.exp(x) * (1 + 2**-21), 3)),
        (inexact_maths._FUNCTIONS, "powr", inexact_maths.Approximation(np.power, 16)),
        (inexact_maths._FUNCTIONS, "sinpi", inexact_maths.Approximation(lambda x: np.sin(np.pi * x), 4)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_sweep_sees_a_planted_fault(monkeypatch, table, name, faulty):
    family = computing.inexact_maths if table is inexact_maths._FUNCTIONS else computing.exact_maths
    sweep = sweep_of(family, "float", 1)
    monkeypatch.setitem(table, name, faulty)
    # With another text, it shares no cached translation with the sound sweep.
    sweep.head = f"// {name}"
    found = disagreements(sweep, sweep.emulated(), of_floats_on_pocl(family), excuses("pocl", sweep))
    assert found
    assert all(f"{name}(" in each for each in found)
