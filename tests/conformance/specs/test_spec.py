"""Reading specs and planning cases. Nothing here builds a kernel."""

import codecs
import re
from pathlib import Path

import pytest

from clref import Error, Layout
from clref.conformance.specs.config import config_for
from clref.conformance.specs.plan import plan as plan_of
from clref.conformance.specs.space import Space
from clref.conformance.specs.spec import load_spec
from clref.conformance.verify.runner import verify
from clref.layouts.catalog import FORMATS
from clref.layouts.cldnn import macros as jit
from clref.layouts.formulas.formula import Formula


def plan(examples=None, seed=0, **changes):
    return plan_of(Space(load_spec("scale.toml", **changes)), examples, seed)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace('"f32"', '"F32"').replace('"b_fs_yx_fsv16"', '"BFYX_F16"').encode(),
    ],
)
def test_files_read_alike_however_they_were_saved(story, save):
    clean, folder = load_spec("scale.toml"), story / "my kernels"
    folder.mkdir()
    for name in ("scale.toml", "scale.cl"):
        (folder / name).write_bytes(save(Path(name).read_text()))
    spec = load_spec(folder / "scale.toml")
    assert (spec.tensors, spec.kernel.code) == (clean.tensors, clean.kernel.code)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("global_size", "globalsize", "unknown key 'globalsize'; the nearest are global_size"),
        ("pad =", "padd =", "[input0]: unknown key 'padd'"),
        ("[input0]", "[input0]\nulp = 1", "move it above the first [table]"),
        ("[output]", "[outptu]", "the nearest are output"),
        ('"yx"', '"yq"', "pad names 'q'"),
        ('"input0", "output"', '"input0"', "args lacks output"),
        ('"input0", "output"', '"input1", "output"', "the table [input1] is missing"),
        ("1, 1, 16", "1, 16", "local_size none or as many"),
        ("B * 16", "__import__('os')", "unknown function '__import__'"),
        ("B * 16", "B * N", "unknown name 'N'"),
        ("[16, 70]", "[70, 16]", "give one size or a range"),
        ("F = [", "f = [", "unknown size in [sizes] 'f'"),
        ("scale.cl", "none.cl", "cannot read the kernel source none.cl"),
        ("truth.py:scale", "truth.py:scael", "the nearest is scale"),
        ("[sizes]", 'assume = "F > 99"\n[sizes]', "no case fits scale: assume"),
        ("[sizes]", "[sizes", "is not valid TOML"),
    ],
)
def test_a_bad_spec_is_named(story, run_cli, old, new, message):
    Path("scale.toml").write_text(Path("scale.toml").read_text().replace(old, new, 1))
    result = run_cli("verify", "scale.toml")
    assert result.exit_code == 2
    assert message in result.stderr


def test_default_sizes_pass_three_blocks_and_batch_two(story):
    Path("scale.toml").write_text(Path("scale.toml").read_text().replace("F = [16, 70]", ""))
    cases = plan(input0={"format": "fs_bs_yx_bsv4_fsv32"})
    assert [case.sizes["F"] for case in cases[:1]] == [33]
    assert {31, 32, 33} <= {case.sizes["F"] for case in cases}
    assert max(case.sizes["F"] for case in cases) > 96
    assert max(case.sizes["B"] for case in cases) > 12


def test_assume_limits_sizes_and_padding(story):
    assume = "X % 4 == 0 and F % 16 == 0 and INPUT0_PAD_BEFORE_FEATURE_NUM % 16 == 0"
    cases = plan(assume=assume, input0={"pad": "f"})
    assert len(cases) == 40
    assert {(case.sizes["X"] % 4, case.sizes["F"] % 16) for case in cases} == {(0, 0)}
    assert {case.layouts["input0"].padding("f")[0] for case in cases} - {32} == {0, 16}


def test_every_listed_combination_gets_a_turn(story):
    listed = {"dtype": ["f32", "i8"], "format": ["bfyx", "byxf", "yxfb"]}
    cases = plan(input0=listed, output={"dtype": "input0", "format": ["bfyx", "fyxb"]})
    assert len({tuple((each.dtype, each.format) for each in case.layouts.values()) for case in cases}) == 12
    assert all(case.layouts["input0"].dtype is case.layouts["output"].dtype for case in cases)


def test_a_seed_repeats_its_cases_and_keeps_the_edges(story):
    first, again, other = ([case.key for case in plan(seed=seed)] for seed in (1, 1, 2))
    assert first == again != other
    assert first[:8] == other[:8]


def test_defines_are_formulas_numbers_or_text(story):
    defines = {
        "N": "ceil_div(F, 16)",
        "M": "N // 2 - 3",
        "U": "1u",
        "A": 0.1,
        "T": "float4",
        "G(v)": "(v + 1)",
    }
    spec = load_spec("scale.toml", defines=defines, global_size="X, Y, N * 16")
    layouts = dict.fromkeys(spec.tensors, Layout.parse("f32:b_fs_yx_fsv16:1x33x1x1"))
    program = config_for(spec, layouts, {"F": 33}).program
    assert program.launches[0].global_size == (1, 1, 48)
    assert program.macros.splitlines()[-6:] == [
        *("#define N 3", "#define M (-2)", "#define U 1u", "#define A 0.10000000149011612f"),
        *("#define T float4", "#define G(v) (v + 1)"),
    ]


@pytest.mark.parametrize("format", FORMATS.values(), ids=str)
def test_get_index_is_the_offset_in_every_format(format):
    shape = {axis: dict(format.fixed).get(axis, 35 if axis in "bf" else 2) for axis in format.axes}
    layout = Layout("f32", format, shape, {} if format.image else dict.fromkeys(format.axes, 1))
    macros = jit.tensor_macros({"input0": layout})
    text = macros[f"INPUT0_GET_INDEX({', '.join(format.axes)})"]
    last = {axis: extent - 1 for axis, extent in shape.items()}
    assert Formula.parse(text).evaluate(last) == layout.offset(**last)
    if format.is_plain:
        assert macros["INPUT0_OFFSET"] == layout.offset()
        assert macros["INPUT0_FEATURE_PITCH"] * last["f"] == layout.offset(f=last["f"]) - layout.offset()


def test_a_kernel_keeps_its_own_helper_macros(story):
    Path("scale.cl").write_text("#ifndef ACCUMULATOR_TYPE\n#define ACCUMULATOR_TYPE int\n#endif\n")
    macros = plan(1)[0].program.macros
    assert not re.search("define ACCUMULATOR_TYPE ", macros)
    assert re.search("define UNIT_TYPE float", macros)


def test_loading_a_spec_runs_no_python(story):
    Path("truth.py").write_text("raise SystemExit(5)")
    assert load_spec("scale.toml").name == "scale"
    with pytest.raises(Error, match=r"truth\.py raised SystemExit"):
        verify("scale.toml")
