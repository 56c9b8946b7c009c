import shutil
from pathlib import Path

import pytest

from clref import Error, Layout
from clref.conformance.specs.config import make_program
from clref.conformance.specs.custom_layer import load_layer

SAMPLES = Path(__file__).parent / "custom_layer"
QUICK = ("--examples", 3, "--shrink", 0, "--jobs", 1)


def test_the_defines_are_those_of_openvino():
    layouts = {
        "input0": Layout.parse("f32:bfyx:2x17x3x5:y=1+0,x=2+1"),
        "output": Layout.parse("f32:bfyx:2x17x3x5:f=1+0,y=0+2"),
    }
    macros = make_program(load_layer(SAMPLES / "layers.xml", "LeakyRamp"), layouts, {}).macros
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
