import shutil
from pathlib import Path

import pytest

from clref import Error, Layout, verify
from clref.conformance.specs.config import config_for
from clref.conformance.specs.custom_layer import load_layer

SAMPLES = Path(__file__).parent / "custom_layer"
QUICK = ("--examples", 3, "--shrink", 0, "--jobs", 1)


def test_the_defines_are_those_of_openvino():
    layouts = {
        "input0": Layout.parse("f32:bfyx:2x17x3x5:y=1+0,x=2+1"),
        "output": Layout.parse("f32:bfyx:2x17x3x5:f=1+0,y=0+2"),
    }
    macros = config_for(load_layer(SAMPLES / "layers.xml", "LeakyRamp"), layouts, {}).program.macros
    assert macros.splitlines() == (SAMPLES / "leaky_ramp.expected_defines.txt").read_text().splitlines()[2:]


@pytest.mark.parametrize(
    ("layer", "function", "more", "cause"),
    [
        ("LeakyRamp", "leaky_ramp", ("--param", "slope=0.25"), None),
        ("CyclicGain", "cyclic_gain", (), None),
        ("LeakyRampFlat", "leaky_ramp", (), "padding ignored"),
        pytest.param("LeakyRamp", "leaky_ramp", ("--dtype", "f16"), None, marks=pytest.mark.intel),
    ],
)
def test_layers(cli_json, layer, function, more, cause):
    expect = f"{SAMPLES / 'truth.py'}:{function}"
    status, report = cli_json(
        "verify", SAMPLES / "layers.xml", "--layer", layer, "--expect", expect, *more, *QUICK
    )
    assert (status, [each["cause"] for each in report["failures"]]) == ((1, [cause]) if cause else (0, []))
    assert any("OpenVINO runs layers in f16" in note for note in report["notes"]) == ("f16" not in more)


def test_a_float_attribute_has_six_decimals():
    spec = load_layer(SAMPLES / "layers.xml", "LeakyRamp", params={"slope": "1e-7"})
    assert spec.defines["SLOPE"] == "0.000000"
    assert "six decimals" in spec.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name="LeakyRamp"', 'name="LeakyRam"', "unknown layer 'LeakyRamp'"),
        ('format="bfyx"', 'format="b_fs_yx_fsv16"', "a blocked format needs a TOML spec"),
        ("((X + 3) / 4) * 4", "align(X, 4)", "OpenVINO takes numbers"),
        ("<WorkSizes ", '<WorkSizes dim="input 0" ', '"input,N"'),
        ('arg-index="1"', 'arg-index="2"', "each arg-index from 0 up"),
        (' entry="leaky_ramp"', "", "lacks the attribute entry"),
        ("<!-- Three", '<!DOCTYPE a [<!ENTITY b "c">]><!--', "not valid XML"),
    ],
)
def test_a_bad_layer_is_named(tmp_path, old, new, message):
    path = shutil.copytree(SAMPLES, tmp_path / "layer") / "layers.xml"
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(Error, match=message):
        load_layer(path, "LeakyRamp")


LAYER = """<CustomLayer name="Twice" type="SimpleGPU" version="1">
  <Kernel entry="twice"><Source filename="k.cl"/></Kernel>
  <Buffers>
    <Tensor arg-index="0" type="input" port-index="0" format="BFYX"/>
    <Tensor arg-index="1" type="output" port-index="0"/>
  </Buffers>
  <WorkSizes global="X,Y,B*F"/>
</CustomLayer>
"""
KERNEL = """#define AT(t, x) (t##_OFFSET + b * t##_PITCHES[0] + f * t##_PITCHES[1] + y * t##_PITCHES[2] + (x))
__kernel void twice(const __global INPUT0_TYPE *in, __global OUTPUT0_TYPE *out /*more*/) {
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = get_global_id(2) % INPUT0_DIMS[1], b = get_global_id(2) / INPUT0_DIMS[1];
    /*body*/
    out[AT(OUTPUT0, x)] = 2 * in[AT(INPUT0, x)];
}
"""
DEVICES = ["emulator", "pocl", pytest.param("intel", marks=pytest.mark.intel)]


@pytest.fixture
def run_layer(cli_json):
    """Gives the status, and the warnings or the error. `edits` replace texts in the layer and its kernel."""

    def run(edits, *more, truth="2 * a", device="emulator"):
        for name, text in {"layer.xml": LAYER, "k.cl": KERNEL}.items():
            for old, new in edits.items():
                text = text.replace(old, new)
            Path(name).write_text(text)
        Path("truth.py").write_text(f"def truth(a):\n    return {truth}")
        quick = ("--examples", 1, "--shrink", 0, "--jobs", 1, "--values", "exact", "--device", device)
        status, report = cli_json("verify", "layer.xml", "--expect", "truth.py:truth", *quick, *more)
        warnings = [note for note in report.get("notes", ()) if note.startswith("warning")]
        return status, report["error"] if status == 2 else "\n".join(warnings)

    return run


@pytest.mark.parametrize(
    ("edits", "warning", "error"),
    [
        ({'"BFYX"': '"Bfyx"'}, "format='Bfyx'", ""),
        ({'"output"': '"Output"'}, "type='Output'", ""),
        ({"X,Y": "X ,Y"}, "ends in a blank", ""),
        ({"X,Y": "X+0/(2*Y-2*F+4*B-4),Y"}, "divides by zero", ""),
        ({'port-index="0"/>': 'port-index="1"/>'}, "the only output has port-index", ""),
        ({"</CustomLayer>": '</CustomLayer><CustomLayer name="B" type="MVCL"/>'}, "another layer", ""),
        ({"/*body*/": "min(x, INPUT0_DIMS[3]);"}, "as long, not int", "ambiguous"),
    ],
)
def test_what_openvino_refuses_is_a_warning_or_with_the_flag_an_error(run_layer, edits, warning, error):
    sizes = ("--size", "B=2", "--size", "Y=3", "--size", "F=2")
    status, words = run_layer(edits, *sizes)
    assert status == 0 and warning in words
    status, words = run_layer(edits, *sizes, "--openvino", 2026)
    assert status == 2 and (error or warning) in words


@pytest.mark.parametrize(
    "edits",
    [
        {"<CustomLayer": "<!DOCTYPE layers>\n<!-- run with --device GPU & <look> -->\n<CustomLayer"},
        {
            "</Kernel>": '<Define name="ONE" default="(3 & 1 &amp;&amp; 0 < 1)"/></Kernel>',
            "2 * in": "2 * ONE * in",
        },
        {"B*F": "B*F,"},
        {'B*F"': 'B*F" local="1"'},
        {'B*F"': 'B*F" local="1" local="7"'},
        {"</Buffers>": "R&D <Note/></Buffers>"},
        {"/*body*/": "const long dims[] = INPUT0_DIMS_INIT; if (x >= dims[3]) return;"},
        {"/*body*/": "const long *dims = INPUT0_DIMS; if (min((long)x, INPUT0_DIMS[3]) >= dims[3]) return;"},
    ],
)
@pytest.mark.parametrize("flag", [(), ("--openvino", 2026)])
def test_what_openvino_accepts_passes(run_layer, edits, flag):
    assert run_layer(edits, *flag) == (0, "")


def test_the_rules_of_2021(run_layer):
    old = {'port-index="0"/>': 'port-index="1"/>', "/*body*/": "min(x, INPUT0_DIMS[3]);"}
    assert run_layer(old, "--openvino", 2021) == (0, "")
    assert run_layer({"/*body*/": "int dims[] = INPUT0_DIMS_INIT;"}, "--openvino", 2021)[0] == 2


def test_the_release_is_an_argument_of_verify():
    keys = {"layer": "CyclicGain", "expect": f"{SAMPLES / 'truth.py'}:cyclic_gain", "save_to": None}
    summary = verify(SAMPLES / "layers.xml", openvino=2026, examples=1, jobs=1, **keys)
    assert any("OpenVINO 2026 takes B, F, Y and X from the output" in note for note in summary.notes)
    with pytest.raises(Error, match="unknown release of OpenVINO"):
        verify(SAMPLES / "layers.xml", openvino=2024, **keys)
    with pytest.raises(Error, match="only for the XML file"):
        verify("spec.toml", openvino=2026)


def test_a_pointer_to_the_arrays_is_warned_of(run_layer):
    edits = {"/*body*/": "const int *dims = INPUT0_DIMS; if (x >= dims[3]) return;"}
    status, words = run_layer(edits)
    assert status == 0 and "as long, not int, which breaks this kernel (k.cl:5:" in words
    assert run_layer(edits, "--openvino", 2026)[0] != 0


def test_the_latest_release_launches_by_the_output(run_layer):
    edits = {
        "<WorkSizes": '<WorkSizes dim="input"',
        "out[AT(OUTPUT0, x)]": "out[AT(OUTPUT0, 2 * x)] = out[AT(OUTPUT0, 2 * x + 1)]",
    }
    flags = [(), ("--openvino", 2021), ("--openvino", 2026)]
    runs = [
        run_layer(edits, "--shape", "output0=B,F,Y,2*X", *flag, truth="2 * a.repeat(2, 3)") for flag in flags
    ]
    assert [status for status, _ in runs] == [0, 0, 1]
    assert 'in spite of dim="input"' in runs[0][1]


def test_a_define_without_a_value_asks_for_its_attribute(run_layer):
    edits = {"</Kernel>": '<Define name="COUNT" param="count"/></Kernel>'}
    assert "--param count=VALUE" in run_layer(edits)[1]
    edits["2 * in"] = "COUNT / 2 * in"
    status, words = run_layer(edits)
    assert status == 2 and "--param count=VALUE" in words
    assert run_layer(edits, "--param", "count=4") == (0, "")


def test_each_tensor_has_a_type_of_its_own(run_layer):
    edits = {"/*body*/": '_Static_assert(sizeof(*in) == 1 && sizeof(*out) == 2, "");'}
    assert run_layer(edits, "--dtype", "input0=i8", "--dtype", "f16") == (0, "")
    assert run_layer(edits, "--dtype", "input0=i8,output0=f16") == (0, "")
    assert "unknown tensor 'input1'" in run_layer(edits, "--dtype", "input1=i8")[1]


SECOND_OUTPUT = {
    "</Buffers>": '<Tensor arg-index="2" type="output" port-index="1" format="YXFB"/></Buffers>',
    "/*more*/": ", __global OUTPUT1_TYPE *signs",
    "/*body*/": """if (x == 0) signs[OUTPUT1_OFFSET + b * OUTPUT1_PITCHES[0] + f * OUTPUT1_PITCHES[1]
        + y * OUTPUT1_PITCHES[2]] = in[AT(INPUT0, 0)] > 0;""",
}


@pytest.mark.parametrize("device", DEVICES)
def test_each_output_is_compared(run_layer, device):
    flags = ("--dtype", "output1=u8", "--shape", "output1=B,F,Y,1", "--openvino", 2026)
    for test, status in ((">", 0), ("<", 1)):
        truth = f"2 * a, a[..., :1] {test} 0"
        assert run_layer(SECOND_OUTPUT, *flags, truth=truth, device=device) == (status, "")


def test_several_outputs_need_a_later_release_and_ports_without_a_gap(run_layer):
    status, words = run_layer(SECOND_OUTPUT, "--openvino", 2021)
    assert status == 2 and "several outputs" in words
    status, words = run_layer(SECOND_OUTPUT | {'port-index="1"': 'port-index="2"'}, "--openvino", 2026)
    assert status == 2 and "without a gap" in words


def with_internal(size, last):
    return {
        "</Buffers>": f'<Tensor arg-index="2" type="internal" port-index="0" size="{size}"/></Buffers>',
        "/*more*/": ", __global INPUT0_TYPE *spare",
        "/*body*/": f"if (x + y + f + b == 0) spare[{last}] = 1;",
    }


@pytest.mark.parametrize("device", DEVICES)
def test_an_internal_buffer_counts_elements_of_the_first_input(run_layer, device):
    for last, status in (("2 * INPUT0_DIMS[3] - 1", 0), ("2 * INPUT0_DIMS[3]", 1)):
        edits = with_internal("INPUT0_DIMS[3] * 2", last)
        assert run_layer(edits, "--dtype", "input0=i8", device=device)[0] == status


def test_openvino_only_multiplies_in_a_size(run_layer):
    edits = with_internal("INPUT0_DIMS[3]+1", "INPUT0_DIMS[3]")
    assert run_layer(edits) == (
        0,
        "warning: OpenVINO 2026 reads size='INPUT0_DIMS[3]+1' as INPUT0_DIMS[3]; --openvino 2026 tests that",
    )
    assert [run_layer(edits, "--openvino", release)[0] for release in (2021, 2026)] == [2, 1]


def test_a_broken_file_is_named_with_its_line(run_layer):
    status, words = run_layer({"<CustomLayer": "<!-- a\n-- b -->\n<CustomLayer", "</Buffers>": "</Buffer>"})
    assert status == 2 and "line 8: mismatched tag" in words
