import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from clref import Layout
from clref.cli.main import main
from clref.layouts.format_lookup import known_formats
from clref.layouts.formulas.formula import Formula
from clref.layouts.views.explanation import explain

LAYOUT = "f16:b_fs_yx_fsv16:2x17x3x5:x=1+2"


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
