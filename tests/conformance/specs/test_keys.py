"""Each key describes a sound kernel, which passes, and a faulty twin, which is shrunk, saved and replayed."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import clref
from clref.layouts.errors import InputError

KEYS = Path(__file__).parents[3] / "examples" / "keys"
FAULTS = {
    "image": ("plain, at)", "plain, (int2)(at.x, 0))", {"F": 1, "X": 1}),
    "buffer_image": ("(in, i)", "(in, i & ~2)", {"N": 3}),
    "let": ("i < HALF", "i <= HALF", {"N": 5}),
    "alias": ("+=", "=", {"N": 1}),
    "indices": ("pick[i]]", "min(pick[i], max(rows - 2, 0))]", {"R": 2}),
    "real_range": ("* rsqrt(in[i])", "* rsqrt(fmin(in[i], 999.9f))", {}),
    "make": ("out[places[i]] = in[i]", "out[i] = in[places[i]]", {}),
    "scalars": ("+ shift", "+ (uint)shift", {"N": 1, "P": -1}),
    "vectors": ("x * size.y", "x * size.x", {}),
    "launches": ("i < 8;", "i < 7;", {"N": 8}),
    "outputs": ("] > in[", "] >= in[", {"M": 1}),
    "init": ("in[get_global_id(0)]", "in[get_global_id(0)] % 7", {}),
    "one_of": ("first + WIDTH", "first + min(WIDTH, 4)", {"N": 5, "W": 8}),
    "host": ("vload4(i, in)", "vload4(0, in)", {"N": 8}),
    "against": ("int i = 1; i < n;", "int i = 1; i < n - 1;", {"B": 1, "F": 2}),
}
ON = ("emulator", "PoCL")
REPLAYED_QUICKLY = ("image", "alias", "launches", "outputs", "host")
"""These change what a saved case holds."""


@pytest.fixture
def keys(tmp_path):
    return Path(shutil.copytree(KEYS, tmp_path / "keys"))


def plant(folder, name, old, new):
    source = folder / name
    assert source.read_text().count(old) == 1
    source.write_text(source.read_text().replace(old, new))


def failure_of(summary):
    return summary.tallies[0].failures[0].text


def verify(spec, **more):
    return clref.verify(spec, **{"device": "emulator", "examples": 12, "jobs": 1, "save_to": None, **more})


@pytest.mark.parametrize("device", ["emulator", pytest.param("PoCL", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FAULTS)
def test_the_sound_kernel_passes(name, device):
    summary = verify(KEYS / f"{name}.toml", device=device)
    assert summary.exit_status == 0, summary
    assert summary.tallies[0].passed >= 12


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in REPLAYED_QUICKLY else pytest.mark.slow) for name in FAULTS],
)
def test_the_faulty_twin_is_shrunk_saved_and_replayed(name, keys, tmp_path):
    old, new, smallest = FAULTS[name]
    plant(keys, f"{name}.cl", old, new)
    summary = verify(keys / f"{name}.toml", save_to=tmp_path, examples=24)
    assert summary.exit_status == 1, summary
    (failure,) = summary.tallies[0].failures
    assert smallest.items() <= failure.details["sizes"].items(), summary
    assert failure.details["locations"][0]["file"].endswith(f"{name}.cl")
    for device in ON:
        assert clref.replay(failure.saved, device=device).exit_status == 1
        assert clref.replay(failure.saved, device=device, spec=KEYS / f"{name}.toml").exit_status == 0
    assert clref.replay(failure.saved, device="emulator", sources=KEYS / f"{name}.cl").exit_status == 0


@pytest.mark.parametrize("name", ["outputs", "launches", "against", "alias"])
def test_hypothesis_draws_such_cases(name):
    @settings(max_examples=4)
    @given(clref.strategies.spec_cases(KEYS / f"{name}.toml"))
    def run(case):
        assert clref.run_case(case, "emulator")

    run()


def test_a_size_is_drawn_at_zero_and_at_both_ends():
    cases = verify(KEYS / "scalars.toml").settings["cases"]
    drawn = {next((word for word in case.split() if word.startswith("P=")), "P=0") for case in cases}
    assert {"P=-2", "P=0", "P=3"} <= drawn


def test_a_stated_ulp_has_to_hold_for_only_one_way_of_fusing():
    keys = {"ulp": 4, "sizes": {"N": 3, "P": [1, 3]}, "expect": lambda x, N, P: x * np.float32(1 / N) + P}
    assert verify(KEYS / "scalars.toml", **keys).exit_status == 0
    assert verify(KEYS / "scalars.toml", fusing="fused", shrink=0, **keys).exit_status == 1


def test_a_host_declines_cases():
    cases = verify(KEYS / "host.toml", sizes={"N": [12, 14]}).settings["cases"]
    assert {case.split()[0] for case in cases} == {"N=12", "N=14"}


def test_scratch_starts_as_garbage_and_has_an_end(keys):
    plant(keys, "launches.cl", "parts[get_global_id(0)] = total", "parts[get_global_id(0)] += total")
    summary = verify(keys / "launches.toml")
    assert "  the kernel has scratch0, which starts without a value" in failure_of(summary)
    assert all(each["line"] for each in summary.total.failures[0].details["locations"])
    assert verify(keys / "launches.toml", scratch0={"init": 0}).exit_status == 0
    assert "past its end" in failure_of(verify(KEYS / "launches.toml", scratch0={"bytes": 28}))


def test_an_output_without_init_gets_the_hint():
    assert "init = 0" in failure_of(verify(KEYS / "init.toml", output={"init": None}))


def test_a_trace_names_the_input_that_an_output_started_as(keys):
    plant(keys, "alias.cl", "sums[i] += in[i]", "sums[i] = in[i] - sums[i]")
    assert "read input1 at offset 0" in failure_of(verify(keys / "alias.toml"))


def test_a_cause_names_the_output_that_it_is_in(keys):
    plant(keys, "outputs.cl", "where[row * OUTPUT1_BATCH_PITCH] = at;", "")
    assert "output never written: in output1" in failure_of(verify(keys / "outputs.toml"))


def test_a_python_kernel_may_work_in_place_and_have_two_outputs():
    def kernel(buffers, layouts):
        buffers["output1"][:] = buffers["input0"]
        buffers["input0"] += 1

    tables = {"input0": {"shape": "F"}, "output": {"alias": "input0"}, "output1": {"shape": "F"}}
    assert verify(None, kernel=kernel, expect=lambda x: (x + 1, x), **tables).exit_status == 0
    assert verify(None, kernel=kernel, expect=lambda x: (x + 1, x + 1), **tables).exit_status == 1


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("row * n + i]", "row * n + i + 1]", "past its end"),
        ("out[row] = total", "if (n > 1) out[row] = total", "depends on memory that holds no input"),
    ],
)
def test_a_faulty_reference_is_not_the_fault_of_the_kernel(keys, old, new, words):
    plant(keys, "plain_mean.cl", old, new)
    with pytest.raises(InputError, match=f"at fault itself.*{words}"):
        verify(keys / "against.toml")


def test_the_rounding_of_the_reference_is_allowed_for(keys):
    # This kernel never rounds before its last step, so all of the error is the reference's.
    plant(keys, "against.cl", "float even", "double even")
    assert verify(keys / "against.toml", examples=4).exit_status == 0
    assert verify(keys / "against.toml", examples=4, shrink=0, rtol=0).exit_status == 1


def test_the_flag_against_takes_the_place_of_expect(cli):
    spec = KEYS / "plain_mean.toml"
    cli(
        "verify",
        spec,
        "--against",
        KEYS / "against.toml",
        "--device",
        "emulator",
        "--examples",
        2,
        "--jobs",
        1,
    )


def refuse(*arguments):
    raise ValueError("no")


WRONG_USES = [
    ("outputs", {"expect": lambda x: x.max(-1)}, "must return a tuple with output, output1"),
    ("outputs", {"args": ["input0", "output", "int: N"]}, "args lacks output1"),
    ("outputs", {"output1": {"shape": "N, 2"}}, r"set shape in \[output1\]"),
    ("alias", {"output": {"alias": "input2"}}, "unknown input for alias"),
    ("alias", {"output": {"dtype": "f16"}}, "has the same dtype"),
    ("alias", {"output": {"init": 0}}, "init has no meaning"),
    ("alias", {"output": {"alias": None, "shape": "N"}}, "args lacks output"),
    ("alias", {"input0": {"alias": "input1"}}, "key of an output"),
    ("init", {"output": {"init": 0.5}}, "which is no i32"),
    ("init", {"output": {"range": [0, 1]}}, "key of an input"),
    ("init", {"input0": {"range": [7, 0]}}, "lower end first"),
    ("init", {"input0": {"range": 7}}, "two ends"),
    ("init", {"input0": {"range": [0, 2**40]}}, "which is no i32"),
    ("init", {"input0": {"range": [0, "M"]}}, "unknown name 'M'"),
    ("init", {"input0": {"range": [0, "-N"]}}, "no case fits.*holds no i32"),
    ("make", {"input1": {"range": [0, 1]}}, "both range and make"),
    ("make", {"input1": {"make": refuse}}, "make of input1 raised ValueError"),
    ("make", {"input1": {"make": lambda rng, shape: [0] * 99}}, "gives the shape 99"),
    ("make", {"input1": {"make": lambda rng, shape: rng.random(shape)}}, "which is no i32"),
    ("scalars", {"args": ["input0", "output", "float: 1 / N", "int: P"]}, r"write it like 1\.0 / N"),
    ("scalars", {"sizes": {"N": [0, 4]}}, "extent of a tensor"),
    ("vectors", {"args": ["input0", "output", "int2: X", "float3: 1, 1, 1"]}, "needs 2 values"),
    ("vectors", {"args": ["input0", "output", "long: X", "float3: 1, 1, 1"]}, 'write it as "int2: X, Y"'),
    ("one_of", {"sizes": {"W": {"one_of": []}}}, "one_of"),
    ("one_of", {"sizes": {"W": {"one_of": [0.5]}}}, r"derive the real number in \[let\]"),
    ("let", {"let": {"HALF": "GROUP"}}, "derived from itself"),
    ("let", {"let": {"N": "4"}}, "either drawn or derived"),
    ("let", {"let": {"HALF": "M / 2"}}, "uses M, which is no axis"),
    ("let", {"let": {"UNUSED": "M / 2"}}, "unknown name 'M'"),
    ("image", {"let": {"WIDTH": "X * 7 + 1"}}, "no whole number of rows"),
    ("image", {"input0": {"image": None}}, "put image = "),
    ("image", {"input0": {"image": {"channels": 3}}}, "give 1, 2 or 4"),
    ("image", {"input0": {"image": {}}}, "give it a width"),
    ("buffer_image", {"input0": {"image": None}}, r"put image = \{ channels = 4 \}"),
    ("launches", {"entry": "finish"}, r"beside \[\[launch\]\]"),
    ("launches", {"scratch1": {"bytes": 4}}, "args lacks scratch1"),
    ("launches", {"launch": [{"entry": "finish", "args": ["output"]}]}, "launch 1: .*global_size is missing"),
    ("scalars", {"entry": ["a", "b"]}, r"\[\[launch\]\] table for each"),
    ("host", {"host": refuse}, "host, for N=.*raised ValueError"),
    ("host", {"host": lambda sizes, layouts: {"global": 1}}, "unknown key of its answer"),
    ("host", {"host": lambda sizes, layouts: {"global_size": 1}}, "args is missing"),
    ("host", {"host": lambda sizes, layouts: None}, "no case fits.*host declines"),
    ("against", {"against": KEYS / "alias.toml"}, "matched by name"),
    ("against", {"against": KEYS / "real_range.toml"}, "sizes are matched by name"),
    ("against", {"op": "softmax"}, "both op and against"),
]


@pytest.mark.parametrize("name, changes, words", WRONG_USES)
def test_a_wrong_use_is_refused_with_its_rule(name, changes, words):
    with pytest.raises(InputError, match=words):
        verify(KEYS / f"{name}.toml", **changes)
