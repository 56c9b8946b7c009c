import json

import pytest

import clref
from clref.conformance.debugger.formula_check import check_formula

LAYOUT = "f16:b_fs_yx_fsv16:2x17x3x5:x=1+2"
PLANAR = "b*F*Y*X + f*Y*X + y*X + x"
BLOCKED = "(((b*ceil_div(F, 16) + f/16)*Y + y)*X + x)*16 + f%16"


def test_a_formula_that_forgets_to_round_is_caught_on_another_shape(cli):
    formula = "b*F*Y*X + (f/16*Y*X + y*X + x)*16 + f%16"
    report = json.loads(cli("explain", "f32:nChw16c:2x32x3x5", "--formula", formula, "--json", status=1))
    assert report["given"] is None and report["counterexample"]["layout"] == "f32:b_fs_yx_fsv16:2x1x1x1"
    assert check_formula("f32:nChw16c:2x32x3x5", formula, assume="F % 16 == 0").passed
    assert not check_formula("f32:nChw16c:2x32x3x5", formula, assume="F % 8 == 0").passed


def test_a_fault_that_needs_two_large_extents_is_found_and_shrunk():
    formula = "b*ceil_div(F,16)*16*Y*X + (f/16*Y*min(X,16) + y*X + x)*16 + f%16"
    assert check_formula("f32:nChw16c:2x32x3x5", formula).smallest.layout.shape == (1, 17, 1, 17)


def test_collisions_and_overruns_are_counted():
    report = check_formula("f32:bfyx:1x1x2x3", "y*X + x*2 - 1")
    assert (report.given.wrong, report.given.collisions, report.given.overruns) == (4, 0, 2)
    report = check_formula("f32:bfyx:1x1x2x3", "b*F*Y*X + f*Y*X + y*Y + x")
    assert (report.given.collisions, report.smallest.layout.shape) == (1, (1, 1, 2, 1))


def test_what_a_formula_does_not_read_is_a_limit_and_no_failure():
    report = check_formula("f32:nChw16c:2x17x3x5", BLOCKED)
    assert report.passed and report.layouts_tried > 50
    assert [str(each.layout) for each in report.limits.values()] == ["f32:b_fs_yx_fsv16:1x1x1x1:x=1+0"]
    report = check_formula(LAYOUT, "b*768 + f/16*384 + y*128 + (x + 1)*16 + f%16")
    assert report.passed and "shape" in report.limits
    assert not check_formula(LAYOUT, BLOCKED).passed


def test_padding_that_a_formula_reads_is_varied():
    formula = "((b*F + f)*Y + y)*(X + 2*PAD_BEFORE_X) + x + PAD_BEFORE_X"
    report = check_formula("f32:bfyx:2x3x4x5:x=1", formula)
    assert report.given is None and report.smallest.layout.count == 2
    assert sum(report.smallest.layout.padding("x")) == 1
    pitched = "INPUT0_OFFSET + b*INPUT0_BATCH_PITCH + f*INPUT0_FEATURE_PITCH + y*Y_PITCH + x*OUTPUT_X_PITCH"
    report = check_formula("f32:yxfb:2x3x4x5:x=1", pitched)
    assert report.passed and not report.limits


def test_overflow_and_division_by_zero_are_findings():
    huge = "u8:bfyx:1024x1024x1024x1024"
    report = check_formula(huge, PLANAR)
    assert report.passed and "a sample" in str(report)
    assert "overflows" in str(check_formula(huge, PLANAR, type="int").given)
    assert check_formula(huge, PLANAR, type="uint").given.collisions
    assert "divides by zero" in str(check_formula("u8:bfyx:1x1x2x2", PLANAR + " + 0/(X - 1)").smallest)
    with pytest.raises(clref.Error, match="63 bits"):
        check_formula("u8:bfyx:65536x65536x65536x65536", PLANAR)


@pytest.mark.parametrize(
    ("formula", "count"),
    [
        ("(short)(((b*F+f)*Y+y)*X+x)", 2**15 + 1),
        ("((b*F+(uchar)f)*Y+y)*X+x", 257),
        ("((b*F+f)*Y+y)*X+(ushort)x", 2**16 + 1),
    ],
)
def test_a_narrow_cast_gets_a_counterexample(formula, count):
    report = check_formula("f32:bfyx:2x3x4x5", formula)
    assert report.given is None and count <= report.smallest.layout.count < 2 * count
