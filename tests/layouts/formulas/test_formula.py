import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clref
from clref.layouts.formulas.formula import MAX_LENGTH, MAX_NESTING, Formula

seeded = settings(max_examples=150)


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        **{"1 + 2 * 3": 7, "2 * 3 + 1 << 1": 14, "10 - 3 - 2": 5, "1 | 2 ^ 3 & 4": 3, "3 > 2 > 1": 0},
        **{"-7 / 2": -3, "-7 % 2": -1, "7 % -2": 1, "-8 >> 1": -4, "~5": -6, "!5 + !0": 1},
        **{"010 + 0x10 + 1ul;": 25, "0u - 1": 2**32 - 1, "-1 < 1u": 0, "-1L < 1u": 1, "~0ul": 2**64 - 1},
        **{"(uchar)257": 1, "(char)200": -56, "(const unsigned int)-2 / 2": 2**31 - 1, "(size_t)X": 5},
        **{"0 && 1 / 0": 0, "X || 1 / 0": 1, "X ? 2 : 1 / 0": 2, "0 ? 1 : 0 ? 2 : 3": 3},
        **{"align(17, 16)": 32, "CEIL_DIV(X, 2)": 3, "min(X, 2) + max(X, 2)": 7, "mad24(2, 3, X)": 11},
        **{"X /* width */ + \\\n 1 // one": 6, "X * 65536 * 65536": 5 << 32},
    }.items(),
)
def test_follows_c(text, expected):
    value = pickle.loads(pickle.dumps(Formula.parse(text))).evaluate({"X": 5})
    assert type(value) is int and value == expected


@pytest.mark.parametrize(
    ("text", "message"),
    {
        **{
            "": "ends",
            "X +": "ends",
            "(X": "'\\)'",
            "X Y": "column 3",
            "1.5": "whole number",
            "X--1": "'--'",
        },
        **{"X ** 2": "column 4", "09": "whole number", "1, 2": "2 formulas", "Q": "unknown name 'Q'"},
        **{"exp(1)": "unknown function", "min(1)": "2 arguments", "X / (X - 5)": "divides by zero for X=5"},
        **{"65536 * 65536": "overflows the type int", "1 << 32": "shifts", "9" * 20: "64 bits"},
        "(" * (MAX_NESTING + 1) + "1": "nests",
        "1" + "+1" * MAX_LENGTH: "at most",
    }.items(),
    ids=lambda text: text[:20],
)
def test_errors_say_what_is_wrong(text, message):
    with pytest.raises(clref.Error, match=message):
        Formula.parse(text).evaluate({"X": 5})


def test_a_list_keeps_the_text_and_the_names_of_each_formula():
    first, second = Formula.parse_list("X , B * align(F, 2)")
    assert (first.text, second.names, second.evaluate({"B": 3, "F": 3})) == ("X", {"B", "F"}, 12)


def test_the_limits_themselves_are_allowed():
    assert Formula.parse("min(2," * MAX_NESTING + "1" + ")" * MAX_NESTING).evaluate({}) == 1
    assert Formula.parse("1" + "+1" * (MAX_LENGTH // 2 - 1)).evaluate({}) == MAX_LENGTH // 2


_OPERATORS = st.sampled_from(
    ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "&&", "||", "<", "==", ">="]
)
_EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "x", "3", "0", "7u", "0x7fffffff", "0xffffffffffffffff", "4000000000000000000"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, _OPERATORS, inner),
        st.builds("{}({})".format, st.sampled_from(["-", "~", "!", "(uint)", "(ulong)", "abs"]), inner),
        st.builds("({} ? {} : {})".format, inner, inner, inner),
    ),
    max_leaves=8,
)


@seeded
@given(_EXPRESSIONS, st.sampled_from(["int", "uint", "long"]))
def test_arrays_agree_with_ints(text, kind):
    formula, inputs = Formula.parse(text), [-9, 0, 1, 5, 2**31 - 1]
    try:
        expected = [formula.evaluate({"x": x}, kind) for x in inputs]
    except clref.Error:
        with pytest.raises(clref.Error):
            formula.evaluate({"x": np.array(inputs)}, kind)
    else:
        assert np.broadcast_to(formula.evaluate({"x": np.array(inputs)}, kind), 5).tolist() == expected


@seeded
@given(
    st.text() | st.lists(st.sampled_from([*"x10()?:,-/*<!u ", "min(", "(int)", "(long ", "/*"])).map("".join)
)
def test_any_text_gives_a_number_or_an_error(text):
    try:
        value = Formula.parse(text).evaluate({"x": 3})
    except clref.Error as error:
        assert str(error)
    else:
        assert type(value) is int


def test_abs_is_unsigned_and_mul24_has_a_range():
    assert Formula.parse("abs(-3) - 9 > 0").evaluate({}) == 1
    assert Formula.parse("mad24(8388607, 2, 1)").evaluate({}) == 2**24 - 1
    with pytest.raises(clref.Error, match="mul24 a factor beyond 24 bits"):
        Formula.parse("mul24(1, 8388608)").evaluate({})
