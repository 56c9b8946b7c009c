"""The default verdict: real values, measured rounding, stated tolerances and telling sizes."""

from pathlib import Path

import numpy as np
import pytest

from clref import replay, verify
from clref.conformance.executors import on_device
from clref.layouts.errors import InputError

SIGMOID = "out[i] = 1 / (1 + exp(-in[i]));"
HALVES = "global const half *in, global half *out"
ROW = {"sizes": {"B": 1, "F": 1, "Y": 1, "X": 50}}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.fixture
def run(flat, monkeypatch):
    monkeypatch.delenv("CLREF_DEVICE", raising=False)
    return lambda *body, **keys: verify(**flat(*body, **ROW | keys))


def rows(length, dtype="f32", reduces=True):
    """The keys for a kernel in which item i has the row that starts at `in + i * OUTPUT_...`."""
    output = {"shape": "M" if reduces else "M, N"}
    parameters = "global const INPUT0_TYPE *in, global OUTPUT_TYPE *out, int n"
    tensors = {"input0": {"shape": "M, N", "dtype": dtype}, "output": output}
    return tensors | {
        "parameters": parameters,
        "args": ["input0", "output", "int: N"],
        "global_size": "M",
        "sizes": {"M": 3, "N": length},
    }


def warnings(summary):
    return [note for note in summary.notes if note.startswith("warning")]


def gaps(summary):
    return "\n".join(summary.settings["not_checked"])


@pytest.mark.parametrize("device", ["emulator", "pocl"])
def test_a_kernel_that_rounds_passes_and_the_largest_error_is_given(run, device):
    summary = run(SIGMOID, expect=lambda x: sigmoid(x.astype("f8")), device=device)
    (error,) = summary.to_json()["rounding"]
    assert (summary.verdict, warnings(summary)) == ("pass", [])
    assert 0 < error["absolute"] <= error["allowed"] < 1e-5 and 0 < error["ulp"] < 9
    assert any(note.startswith("the largest error that passed in output (f32)") for note in summary.notes)


@pytest.mark.parametrize("device", ["emulator", "pocl"])
def test_real_values_tell_trunc_from_floor_and_the_way_back_is_named(run, device):
    (failure,) = run("out[i] = trunc(in[i]);", expect=np.floor, device=device).total.failures
    assert 'set values = "exact"' in failure.text
    assert (failure.details["largest_error"]["absolute"], failure.details["largest_error"]["allowed"]) == (
        1,
        0,
    )
    assert run("out[i] = trunc(in[i]);", expect=np.floor, values="exact", device=device).verdict == "pass"


@pytest.mark.parametrize(
    "body", ["out[i] = nextafter(in[i], INFINITY);", "out[i] = in[i] == 0 ? FLT_MIN : in[i];"]
)
def test_a_result_that_never_rounded_is_compared_exactly(run, body):
    assert run(body).verdict == "fail"


def test_a_failure_gives_its_error_and_advises_no_tolerance(run):
    (failure,) = run(SIGMOID.replace("1 / ", "1.0001f / "), expect=sigmoid).total.failures
    error = failure.details["largest_error"]
    assert error["relative"] == pytest.approx(1e-4, rel=0.01) and error["allowed"] < error["absolute"] / 10
    assert f"{error['ulp']:,} ULP" in failure.text
    assert not any(word in failure.text for word in ("rtol", "atol", "ulp"))


@pytest.mark.parametrize("keys", [{"values": "exact"}, {"ulp": 0}, {"rtol": 1e-9}, {"atol": 0}])
def test_what_is_stated_holds_and_rounding_is_named_as_the_reason(run, keys):
    (failure,) = run(SIGMOID, expect=lambda x: sigmoid(x.astype("f8")), **keys).total.failures
    assert "the kernel's own rounding can explain the error" in failure.text


def test_ulp_alone_leaves_the_new_runs_their_measured_allowance(run):
    body = "float sum = 0;\nfor (int j = 0; j < n; j++) sum += in[i * n + j];\nout[i] = sum;"
    assert run(body, expect=lambda x: x.astype("f8").sum(1), ulp=0, **rows(40)).verdict == "pass"


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({}, "fail"),
        ({"rtol": 2e-3}, "pass"),
        ({"rtol": 5e-4}, "fail"),
        ({"atol": 1}, "pass"),
        ({"ulp": 2**15}, "pass"),
        ({"rtol": {"f32": 2e-3}}, "pass"),
        ({"rtol": {"f16": 2e-3}}, "fail"),
        ({"rtol": 0, "output": {"rtol": 2e-3}}, "pass"),
        ({"rtol": 2e-3, "output": {"rtol": {"f32": 0}}}, "fail"),
    ],
)
def test_a_tolerance_for_all_for_a_type_and_for_an_output(run, keys, verdict):
    assert run("out[i] = in[i] * 1.001f;", **keys).verdict == verdict


def test_flags_win_over_an_outputs_table(flat, run_cli):
    flat("out[i] = in[i] * 1.001f;")
    spec = 'source = "k.cl"\nargs = ["input0", "output"]\nglobal_size = "OUTPUT_LENGTH"\nop = "reorder"\n'
    Path("spec.toml").write_text(f"{spec}[input0]\n[output]\nrtol = 1e-6")
    flags = [
        [],
        ["--rtol", "2e-3"],
        ["--rtol", "f32=2e-3,f16=0"],
        ["--rtol", "f16=1e-2"],
        ["--atol", "-1"],
        ["--ulp", "f8=1"],
    ]
    quick = ("verify", "spec.toml", "--examples", 1, "--shrink", 0, "--device", "emulator")
    assert [run_cli(*quick, *each).exit_code for each in flags] == [1, 0, 0, 1, 2, 2]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"rtol": "1%"}, "rtol is '1%'; give a number"),
        ({"atol": float("nan")}, "atol is nan"),
        ({"ulp": {"f33": 1}}, "in the table of ulp: unknown data type"),
        ({"input0": {"rtol": 1}}, "rtol is no key of a tensor"),
    ],
)
def test_a_bad_tolerance_is_named(run, keys, words):
    with pytest.raises(InputError, match=words):
        run(**keys)


def test_a_tolerance_beyond_a_types_precision_draws_a_warning(run):
    keys = {"parameters": HALVES, "input0": {"dtype": "f16"}}
    assert "ulp = 4,096 is looser than the whole precision of f16" in warnings(run(ulp=4096, **keys))[0]
    assert warnings(run(ulp=4096)) == warnings(run(ulp={"f32": 4096}, **keys)) == []


def test_an_unstable_kernel_passes_with_a_warning_that_names_the_line(run):
    body = "const float size = fabs(in[i]) * 0.3f;\nconst float sum = 1 + size;\nout[i] = log(sum);"
    summary = run(body, expect=lambda x: np.log1p(0.3 * np.abs(x)))
    (warning,) = warnings(summary)
    assert summary.verdict == "pass" and warning.endswith("Most of it arises at k.cl:6")
    assert not warnings(
        run(body.replace("log(sum)", "log1p(size)"), expect=lambda x: np.log1p(0.3 * np.abs(x)))
    )


@pytest.mark.parametrize(
    "step",
    ["sum += in[i * n + j]", pytest.param("sum = fma(in[i * n + j], 1.0h, sum)", marks=pytest.mark.slow)],
)
def test_an_f16_accumulator_earns_no_allowance_by_stalling(run, step):
    body = f"half sum = 0;\nfor (int j = 0; j < n; j++) {step};\nout[i] = sum;"
    (failure,) = run(body, expect=lambda x: x.astype("f4").sum(1), **rows(2052, "f16")).total.failures
    assert failure.details["cause"] == "f16 accumulator"


@pytest.mark.parametrize(
    ("body", "truth", "output"),
    [
        (
            "out[i] = in[i] > 0 ? sqrt(in[i]) : 0;",
            lambda x: np.sqrt(np.where(x % 1 == 0, np.maximum(x, 0), x)),
            "f32",
        ),
        ("out[i] = (char)rint(in[i]);", lambda x: np.where(x > 0, np.rint(x), np.rint(x)).astype("i1"), "i8"),
        ("out[i] = (char)rint(in[i]);", np.rint, "i8"),
    ],
)
def test_values_for_which_the_truth_is_undefined_are_left_out_and_counted(run, body, truth, output):
    parameters = "global const float *in, global OUTPUT_TYPE *out"
    summary = run(body, expect=truth, parameters=parameters, output={"dtype": output})
    assert summary.verdict == "pass" and "for which the truth overflows or is undefined" in gaps(summary)


def test_a_truth_that_wraps_in_its_inputs_type_accuses_nobody(run):
    keys = {"parameters": "global const uchar *in, global float *out", "output": {"dtype": "f32"}}
    keys |= {"input0": {"dtype": "u8"}, "expect": lambda x: x * 3}
    assert [run(f"out[i] = (in[i] & {mask}) * 3;", **keys).verdict for mask in (255, 127)] == ["pass", "fail"]


def test_a_device_may_round_where_the_emulator_did_not_but_not_far(run, monkeypatch):
    real = on_device.DeviceExecutor._run

    def moving_by(steps):
        def moved(self, case):
            after = real(self, case)
            data = case.before["output"].with_raw(after["output"]).data
            data = np.where(data == 0, data, (data.view("i4") + steps).view("f4"))
            return after | {"output": case.before["output"].with_data(data).raw}

        monkeypatch.setattr(on_device.DeviceExecutor, "_run", moved)
        return run("out[i] = in[i] / 4;", expect=lambda x: x / 4, device="pocl").verdict

    assert [moving_by(2), moving_by(40)] == ["pass", "fail"]


def test_a_replay_measures_the_edited_kernel_anew(run):
    (failure,) = run("out[i] = 1.001f / (1 + native_exp(-in[i] * 1.1f));", expect=sigmoid).total.failures
    source = Path("k.cl").read_text()
    verdicts = [replay(failure.saved).verdict, replay(failure.saved, offline=True).verdict]
    for factor in ("1.0f", "1.00002f"):
        Path("k.cl").write_text(source.replace("1.001f", factor).replace("native_", "").replace("1.1f", "1"))
        verdicts.append(replay(failure.saved, sources=["k.cl"]).verdict)
    assert verdicts == ["fail", "fail", "pass", "fail"]


def python_kernel(function):
    def kernel(buffers, layouts):
        buffers["output"][:] = function(buffers["input0"])

    return {"kernel": kernel, "input0": {}, "output": {}, "examples": 1, "shrink": 0, "save_to": None, **ROW}


def test_real_values_count_for_a_callable_only_with_a_tolerance():
    keys = python_kernel(np.trunc) | {"expect": np.floor}
    summary = verify(**keys)
    assert summary.verdict == "pass" and "real values" in gaps(summary)
    assert [verify(**keys, **stated).verdict for stated in ({"atol": 1e-6}, {"ulp": 1})] == ["fail", "fail"]


def test_a_callable_that_rounds_is_neither_accused_nor_passed():
    keys = {"expect": lambda x: sigmoid(x.astype("f8"))}
    summary = verify(**python_kernel(sigmoid), **keys)
    assert summary.verdict == "inconclusive" and "rtol" in next(iter(summary.total.skips))
    assert verify(**python_kernel(sigmoid), **keys, rtol=1e-6, atol=1e-30).verdict == "pass"
    assert verify(**python_kernel(lambda x: 1.01 * sigmoid(x)), **keys).verdict == "fail"


def test_a_device_that_stands_in_keeps_to_small_integers(run):
    summary = run('__asm__ volatile("");\nout[i] = trunc(in[i]);', expect=np.floor)
    assert summary.verdict == "pass" and "real values" in gaps(summary)


ONE_AXIS = {"input0": {"shape": "1, F"}, "output": {"shape": "1, F"}, "sizes": {}, "global_size": "F"}


@pytest.mark.parametrize("limit", [256, 1024])
def test_default_sizes_pass_the_usual_limits(run, limit):
    (failure,) = run(f"if (i < {limit}) out[i] = in[i];", **ONE_AXIS, examples=20, shrink=24).total.failures
    assert (failure.details["condition"], failure.details["sizes"]) == (f"F > {limit}", {"F": limit + 1})
    assert "if F is never so large, give its range in [sizes]" in failure.text


@pytest.mark.parametrize("fault", ["OUTPUT_LENGTH == 2 * 96", "OUTPUT_LENGTH > 2 * 96"])
def test_default_sizes_meet_the_local_size(run, fault):
    body = f"for (int j = i; j < OUTPUT_LENGTH; j += 96) out[j] = in[j] + ({fault});"
    assert run(body, **ONE_AXIS | {"global_size": "96", "local_size": "96"}, examples=20).verdict == "fail"


@pytest.mark.parametrize(
    ("keys", "reached"),
    [({"local_size": "F"}, "F=261"), ({"head": "#if OUTPUT_LENGTH > 300\n#error too long\n#endif"}, "F=261")],
)
def test_a_default_size_that_cannot_run_is_no_fault(run, keys, reached):
    summary = run(**ONE_AXIS, **keys, examples=14)
    assert summary.verdict == "pass" and f"sizes above {reached}" in gaps(summary)


def test_a_tight_assume_is_enumerated(run):
    keys = {
        "sizes": {"B": [1, 60], "F": [1, 600], "Y": 1, "X": 1},
        "defines": {"G": "B * F"},
        "examples": None,
    }
    keys |= {"assume": "G % 3599 == 0"}
    summary = run(**keys)
    assert summary.total.passed == 9
    assert "only 9 of the 40 cases that were asked for ran" in "\n".join(summary.notes)
    assert run("out[i] = in[i] + (OUTPUT_FEATURE_NUM == 549);", **keys).verdict == "fail"


def test_a_flag_read_before_a_barrier_does_not_see_what_is_written_after_it(flat):
    # PoCL 7.1 would read it again after the barrier, so that only the first item of a group copied.
    body = """
        __local int flag;
        __local float tile[16];
        const int item = get_local_id(0);
        if (item == 0) flag = i > 1000000;
        barrier(CLK_LOCAL_MEM_FENCE);
        bool copies = i < 1000000;
        copies &= !flag;
        tile[15 - item] = in[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (copies) {
            out[i] = tile[15 - item];
            atomic_or(&flag, 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item == 15 && !flag) out[i] = 0;
    """
    keys = flat(body, local_size=16, sizes={"B": 1, "F": 2, "Y": 2, "X": 16})
    summary = verify(**keys)
    assert summary.verdict == "pass", summary
