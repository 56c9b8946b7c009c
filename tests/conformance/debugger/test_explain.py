import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import clref
from clref import Layout
from clref.cli.main import main
from clref.conformance.debugger.formula_check import check_formula
from clref.layouts.format_lookup import known_formats
from clref.layouts.formulas.formula import Formula
from clref.layouts.views.explanation import explain

LAYOUT = "f16:b_fs_yx_fsv16:2x17x3x5:x=1+2"
PLANAR = "b*F*Y*X + f*Y*X + y*X + x"
BLOCKED = "(((b*ceil_div(F, 16) + f/16)*Y + y)*X + x)*16 + f%16"


def test_the_pasted_code_the_terms_and_the_sizes_are_true_for_every_format():
    for format in known_formats():
        shape = dict.fromkeys(format.axes, 2) | {"b": 5, "f": 9} | dict(format.fixed)
        layout = Layout("f32", format, shape, *[{} if format.image else {format.axes[-1]: 1}] * 2)
        explanation, offsets = explain(layout), layout.offsets()
        coordinates = dict(zip(layout.axes, np.indices(layout.shape), strict=True))
        scope = {}
        exec(explanation.python, scope)
        assert np.array_equal(scope["get_index"](**coordinates), offsets), format
        in_c = Formula.parse(re.search("return (.*)", explanation.opencl)[1])
        assert np.array_equal(in_c.evaluate(coordinates, "int"), offsets), format
        assert explanation.sizes == {region: mask.sum() for region, mask in layout.masks().items()}
        terms = explanation.at_offset(int(offsets.flat[-1])).terms
        assert sum(term.value * term.stride for term in terms) == offsets.flat[-1]
        assert format.swizzle or all(Formula.parse(t.working).evaluate({}) == t.value for t in terms)


@pytest.mark.parametrize(
    ("layout", "option", "value", "expected"),
    [
        (LAYOUT, "--at", "b=1, f=16,y=2,x=4", "offset 1488 (byte 2976) is data"),
        (LAYOUT, "--at", "x=-1", "offset 0 (byte 0) is padding"),
        (LAYOUT, "--offset", "0x191", "a spare lane at b=0,f=17,y=0,x=0"),
        (LAYOUT, "--offset", "-1", "outside the buffer"),
        (LAYOUT, "--byte", "2977", "starts at byte 2976) is data at b=1,f=16,y=2,x=4"),
        (LAYOUT, "--byte", "3072", "outside the buffer"),
        ("bin:b_fs_yx_32fp:1x33x1x2", "--at", "f=9,x=1", "byte 5, bit 9 of word 1"),
        ("f32:image_2d_weights_c4_fyx_b:2x3x2x2", "--at", "o=1,i=1,x=1", "column 1, row 1, channel 1"),
    ],
)
def test_both_directions(cli, layout, option, value, expected):
    assert expected in cli("explain", layout, option, value)


@pytest.mark.parametrize(
    ("layout", "warning"),
    {
        "i8:os_is_yx_isa8_osv8_isv4:1x32x1x1": "size of 32 bytes; it is 256",
        "i8:os_is_yx_osv16_isv4:16x4x2x3": "host API puts",
        "f32:b_fs_yx_fsv16:1x17x1x1:f=3+0": "ignore or misplace padding f=3+0",
        "f16:nChw16c:1024x1024x1024x1024": "overflows both int and uint",
        "u8:bfyx:1x1x1x2147483649": "overflows int, though not uint",
        "f32:bfyx:1x1x1x2147483648": "byte offsets",
        "f16:iy_xs_os_xsv2_osv8__ao32:16x1x1x3": "for odd X",
    }.items(),
)
def test_warnings(cli, layout, warning):
    assert warning in " ".join(json.loads(cli("explain", layout, "--json"))["warnings"])


def test_a_plain_layout_on_standard_input_has_no_warning():
    result = CliRunner().invoke(main, ["explain", "-"], "f32:bfyx:2x3x4x5:nopad\r\n".encode("utf-16"))
    assert result.exit_code == 0 and "b*60 + f*20" in result.output and "warning" not in result.output


@pytest.mark.parametrize(
    "options",
    [
        *(["--at", at] for at in ("x=7", "z=1", "x", "x=1,x=2")),
        *(["--formula", text] for text in ("x +", "W2", "__import__('os')", "INPUT0_X_PITCH")),
        ["--formula", "x", "--assume", "F == 1"],
        ["--formula", "x", "--assume", "x"],
        ["--at", "x=1", "--offset", "1"],
        ["--offset", "1.5"],
    ],
)
def test_bad_questions(cli, options):
    assert cli("explain", LAYOUT, *options, status=2).startswith("error: ")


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
    assert check_formula(huge, PLANAR).passed and "a sample" in str(check_formula(huge, PLANAR))
    assert "overflows" in str(check_formula(huge, PLANAR, type="int").given)
    assert check_formula(huge, PLANAR, type="uint").given.collisions
    assert "divides by zero" in str(check_formula("u8:bfyx:1x1x2x2", PLANAR + " + 0/(X - 1)").smallest)
    with pytest.raises(clref.Error, match="63 bits"):
        check_formula("u8:bfyx:65536x65536x65536x65536", PLANAR)


def test_a_log_line_is_explained_tensor_by_tensor(cli):
    lines = (Path(__file__).parent / "samples" / "onednn_verbose.log").read_text().splitlines()
    tensors = json.loads(cli("explain", lines[1], "--json"))["tensors"]
    assert {name: facts["size_elements"] for name, facts in tensors.items()} == {"src": 510, "dst": 960}
    assert "offset 240" in cli("explain", lines[1], "--tensor", "dst", "--at", "f=16")
    assert "--tensor" in cli("explain", lines[1], "--at", "f=16", status=2)
    assert "base offset" in cli("explain", lines[-1], status=2)


def test_translate(cli):
    facts = json.loads(cli("translate", "NCHW16c", "--shape", "2x16x3x5", "--json"))
    assert (facts["TensorRT"], facts["same bytes"]) == ("kCHW16", ["byxf"])
    assert "same bytes" in cli("translate", "HWC32", "byxf_af32")
    assert "differ" in cli("translate", "HWC64", "byxf_af32", status=1)
    assert "at offset" in cli("translate", "f16:nChw16c:2x17x3x5", "nhwc", status=1)
    assert "ambiguous" in cli("translate", "NC4HW4", "--shape", "2x5x3x3", status=2)
    assert "b_fs_yx_fsv4" in cli("translate", "NC4HW4", "--shape", "1x5x3x3")
    assert "2x17x3x5" in cli("translate", "[b:2, f:17, x:5, y:3, z:1]")
    assert "b_fs_yx_fsv16" in cli("translate", "out:f32_nChw16c")


def test_the_layout_commands_need_neither_opencl_nor_hypothesis():
    modules = ", ".join(
        f"clref.cli.{name}" for name in ("explain", "map", "translate", "convert", "diff", "identify")
    )
    modules += ", clref.conformance.debugger.formula_check"
    code = f"import sys, {modules}; sys.exit(bool({{'pyopencl', 'hypothesis', 'rich'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
