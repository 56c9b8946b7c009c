"""What `verify` says when the emulator runs a kernel: faults with their lines, traces, and its own limits."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import clref
from clref import replay, verify
from clref.conformance.core import archive
from clref.conformance.diagnosis.dependencies import needed_inputs
from clref.conformance.executors import on_device, routes
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.plan import plan
from clref.conformance.specs.space import Space
from clref.conformance.specs.spec import make_spec
from clref.layouts.errors import BuildError, InputError
from clref.opencl_backend.runtime.discovery import find_device

DISCARDS = "float next = in[i + 1];\nout[i] = in[i];"
ASSEMBLY = '__asm__ volatile("");\nout[i] = in[i];'


@pytest.fixture(autouse=True)
def no_chosen_device(monkeypatch):
    monkeypatch.delenv("CLREF_DEVICE", raising=False)


def failure_of(keys):
    (failure,) = verify(**keys).total.failures
    return failure


def places(failure):
    return [(each["line"], each["what"]) for each in failure.details["locations"]]


def test_f16_and_sub_groups_need_no_runtime(flat):
    body = "out[i ^ 1] = intel_sub_group_shuffle_xor(in[i], 1u) * (half)1;"
    keys = flat(body, parameters="global const half *in, global half *out", input0={"dtype": "f16"})
    keys |= {"local_size": "8", "assume": "X % 8 == 0", "expect": "numpy:copy", "examples": 4}
    script = (
        f"import sys; sys.modules['pyopencl'] = None; import clref; print(clref.verify(**{keys!r}).verdict)"
    )
    Path("pyopencl.py").write_text("raise ImportError('there is none')")
    paths = os.pathsep.join([str(Path.cwd()), str(Path(clref.__file__).parents[1]), *filter(None, sys.path)])
    environment = {**os.environ, "PYTHONPATH": paths, "CLREF_CACHE": "cache", "OCL_ICD_VENDORS": "nothing"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert done.stdout == "pass\n", done.stderr


def test_a_discarded_read_fails_with_its_line_and_the_way_out(flat):
    failure = failure_of(flat(DISCARDS, sizes={"B": 1, "F": 1, "Y": 1, "X": 5}))
    assert failure.details["locations"] == [
        {"file": "k.cl", "line": 5, "what": "reads input0 at offset 5, past its end"}
    ]
    assert 'set allow = ["k.cl:5"], or allow = ["read-out-of-bounds"] for every line' in failure.text
    assert replay(failure.saved).verdict == "fail"
    assert "k.cl:5" in replay(failure.saved, offline=True).total.failures[0].text


@pytest.mark.parametrize(
    ("allow", "verdict"),
    [
        ("read-out-of-bounds", "pass"),
        (["k.cl:5"], "pass"),
        ("race", "fail"),
        ("k.cl:6", "fail"),
        ("l:5", "fail"),
    ],
)
def test_allow_names_a_kind_or_a_line(flat, allow, verdict):
    summary = verify(**flat(DISCARDS, allow=allow))
    assert summary.verdict == verdict
    assert ("read-out-of-bounds at k.cl:5, which is allowed" in summary.settings["not_checked"]) == (
        verdict == "pass"
    )


def test_a_wrong_result_fails_whatever_is_allowed(flat):
    assert verify(**flat("out[i] = in[i] + 0 * in[i + 1];", allow="read-out-of-bounds")).verdict == "fail"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"allow": "races"}, "the nearest is race"),
        ({"allow": 5}, "list of texts"),
        ({"fusing": "yes"}, "choose from fused"),
        ({"sub_group_size": 12}, "power of two"),
        ({"extensions": ["cl_khr_fp61"]}, "cl_khr_fp16"),
    ],
)
def test_a_bad_key_is_named(flat, keys, words):
    with pytest.raises(InputError, match=words):
        verify(**flat(**keys))


def test_a_trace_names_the_stray_load_and_what_the_truth_needs(flat, run_cli):
    body = "const float v = in[i];\nout[i] = v;"
    failure = failure_of(
        flat(body, input0={"pad": "x"}, sizes={"B": 1, "F": 1, "Y": 1, "X": 1}, examples=6, shrink=20)
    )
    assert places(failure) == [
        (5, "reads input0 at offset 0, which is padding"),
        (6, "stores output at b=0 f=0 y=0 x=0"),
    ]
    for words in (
        "k.cl:6 stored it in work-item (0):\n      out[i] = v;",
        "the true value depends on input0 at b=0 f=0 y=0 x=0",
    ):
        assert words in failure.text
    assert run_cli("map", failure.saved, "-o", "map.html").exit_code == 0
    assert "k.cl:5 read input0 at offset 0, which is padding" in Path("map.html").read_text()
    assert "fed the traced one" in run_cli("map", failure.saved, "--tensor", "input0").stdout


def test_a_load_of_the_wrong_data_is_stray_and_a_right_one_is_not(flat):
    body = "const float own = in[i];\nconst float first = in[0];\nout[i] = own + (i == 2 ? first + 99 : 0);"
    failure = failure_of(flat(body, sizes={"B": 1, "F": 1, "Y": 1, "X": 3}))
    assert [line for line, _ in places(failure)] == [6, 7]
    assert places(failure)[0][1].endswith("b=0 f=0 y=0 x=0, on which the true value does not depend")


def test_a_count_depends_on_every_value_of_a_narrow_range(flat):
    keys = flat(
        input0={"dtype": "u8", "range": [0, 1]},
        sizes={"B": 1, "F": 1, "Y": 1, "X": 4},
        expect=lambda x: x * 0 + np.eye(2)[x, 1].sum(),
    )
    del keys["examples"], keys["shrink"], keys["jobs"]
    truth = Truth(make_spec(keys, Path()))
    (config,) = plan(Space(truth.spec), 1, 0)
    inputs = {"input0": np.array([0, 1, 1, 0], np.uint8).reshape(1, 1, 1, 4)}
    assert needed_inputs(truth, config, inputs, "output", (0, 0, 0, 0))["input0"][3].tolist() == [0, 1, 2, 3]


def test_allow_is_not_offered_for_a_wrong_result(flat):
    text = failure_of(flat("out[i] = in[i + 1];", sizes={"B": 1, "F": 1, "Y": 1, "X": 2})).text
    assert "past its end" in text and "allow =" not in text


def test_two_faults_get_a_trace_each(flat):
    failure = failure_of(
        flat("if (i == 1) return;\nout[i] = in[i] + (i == 2);", sizes={"B": 1, "F": 1, "Y": 1, "X": 3})
    )
    assert "k.cl:6 stored it in work-item (2)" in failure.text
    assert "trace of output at b=0 f=0 y=0 x=1:\n  k.cl:6 never stores it" in failure.text


def test_replay_traces_any_element(flat, run_cli):
    failure = failure_of(flat("out[i] = in[i] + (i == 0);", sizes={"B": 1, "F": 1, "Y": 1, "X": 4}))
    result = run_cli("replay", failure.saved, "--at", "x=3")
    assert result.exit_code == 1
    assert "k.cl:5 read input0 at offset 3, which is b=0 f=0 y=0 x=3" in result.stdout
    assert [
        run_cli("replay", failure.saved, "--at", *more).exit_code for more in (["x=4"], ["x=0", "--offline"])
    ] == [2, 2]


def test_a_pass_lists_what_never_ran_or_compiled(flat):
    body = "out[i] = in[i];\nif (i > 1 << 30)\nout[i] = 0;\n#if OUTPUT_SIZE_X > 999\noops\n#endif"
    gaps = verify(**flat(body)).settings["not_checked"]
    assert gaps[:2] == ["lines that no case executed: k.cl:7", "arms of #if that no case compiled: k.cl:8"]


def test_causes_use_the_names_of_the_spec(flat):
    body = """float sum = 0;
        for (int j = 0; j < INPUT0_FEATURE_NUM / 8 * 8; j++) sum += in[i * INPUT0_FEATURE_NUM + j];
        out[i] = sum;"""
    keys = {"input0": {"shape": "M, K"}, "output": {"shape": "M"}, "sizes": {"M": [1, 5], "K": [1, 40]}}
    failure = failure_of(flat(body, **keys, global_size="M", expect=lambda x: x.sum(1), examples=12))
    assert "the last K % 8 elements" in failure.details["explanation"]


@pytest.mark.parametrize(("fusing", "verdict"), [("separate", "pass"), ("fused", "fail"), ("both", "fail")])
def test_fusing(flat, fusing, verdict):
    summary = verify(
        **flat("out[i] = in[i] * in[i] + 1;", expect=lambda x: x * x + 1, values="any", fusing=fusing)
    )
    assert summary.verdict == verdict
    assert all('set fusing = "separate"' in each.text for each in summary.total.failures)


@pytest.mark.parametrize(("extensions", "verdict"), [(None, "pass"), (["cl_khr_fp16"], "fail")])
def test_extensions(flat, extensions, verdict):
    body = "#ifdef cl_intel_subgroups\nout[i] = in[i];\n#endif"
    assert verify(**flat(body, extensions=extensions)).verdict == verdict


@pytest.mark.parametrize(("sizes", "verdict"), [(None, "fail"), (16, "pass"), ([16, 32], "fail")])
def test_sub_group_sizes(flat, sizes, verdict):
    body = "out[i / 16 * 16 + get_sub_group_local_id()] = in[i];"
    summary = verify(**flat(body, local_size="32", sizes={"X": 32}, sub_group_size=sizes, examples=4))
    assert summary.verdict == verdict


def test_an_endless_loop_is_a_failure_with_its_line(flat):
    failure = failure_of(flat("while (in[0] < 99)\nout[i] = 0;"))
    assert failure.details["error"].startswith("hung: the loop at k.cl:5 never ends")


@pytest.mark.parametrize(
    ("body", "keys", "words"),
    [
        (ASSEMBLY, {}, "assembly"),
        ("for (int j = 0; j < 99999; j++) out[i] = in[i];", {"timeout": 5, "sizes": {"F": 500}}, "budget"),
    ],
)
def test_a_limit_is_never_a_pass_and_never_a_fault(flat, monkeypatch, body, keys, words):
    monkeypatch.setattr("clref.conformance.executors.emulated.STEPS_PER_SECOND", 1000)
    monkeypatch.setattr(routes.Route, "pool", lambda self, jobs: routes.Pool(0))
    for asked in ({"device": "emulator"}, {"sanitize": True}, {"sanitize": True, "device": "pocl"}):
        summary = verify(**flat(body, **keys, **asked))
        assert (summary.exit_status, words in next(iter(summary.total.skips))) == (3, True)
    summary = verify(**flat(body, **keys))
    assert (summary.verdict, summary.device) == ("pass", str(find_device().description))
    assert "stood in for the emulator" in summary.notes[0] and words in summary.notes[0]


def test_a_device_that_stands_in_can_fail_the_kernel(flat):
    failure = failure_of(flat(ASSEMBLY.replace("in[i]", "-in[i]")))
    assert "no line can be named" in failure.text


def test_a_source_that_nothing_builds_is_bad_input(flat):
    with pytest.raises(BuildError, match=r"k\.cl:5:"):
        verify(**flat("oops;"))


def test_a_failure_on_a_device_gets_its_lines_from_the_emulator(flat):
    failure = failure_of(flat("out[i] = in[i + 1];", device="pocl"))
    assert places(failure)[0][1].endswith("past its end")


def test_sanitize_adds_the_emulator_to_a_device(flat):
    assert verify(**flat(DISCARDS, device="pocl")).verdict == "pass"
    assert verify(**flat(DISCARDS, device="pocl", sanitize=True)).verdict == "fail"


@pytest.mark.parametrize("is_chosen", [True, False])
def test_a_driver_that_disagrees_is_a_suspect(flat, monkeypatch, is_chosen):
    """The device is either asked for, or taken for a GPU."""
    device = find_device("pocl")
    monkeypatch.setattr(on_device.DeviceExecutor, "_run", lambda *args: {})
    monkeypatch.setitem(vars(device.description), "is_gpu", not is_chosen)
    summary = verify(**flat(device="pocl" if is_chosen else None))
    (failure,) = summary.total.failures
    assert (summary.exit_status, "the driver is a suspect" in failure.text) == (1, True)
    assert "--device" in failure.replay


def test_a_pass_on_a_gpu_says_that_the_emulator_could_not_build_the_kernel(flat, monkeypatch):
    device = find_device("pocl")
    monkeypatch.setitem(vars(device.description), "is_gpu", True)
    summary = verify(**flat(head="#ifndef POCL_DEVICE_ADDRESS_BITS\n#error no\n#endif"))
    assert (summary.verdict, summary.device) == ("pass", str(device.description))
    assert "in the cases that the emulator could not run" in summary.settings["not_checked"][0]


def test_the_flags(story, cli_json):
    flags = ["--allow=race", "--allow=k.cl:3", "--fusing=fused", "--extensions=cl_khr_fp16,cl_khr_fp64"]
    status, report = cli_json(
        "verify", "scale.toml", *flags, "--sub-group-size", 8, "--examples", 2, "--shrink", 0
    )
    saved = archive.load(report["failures"][0]["case"]).description
    assert (status, saved["version"], saved["program"]["sub_group_size"]) == (1, 2, 8)
    assert json.dumps(saved["emulation"]) == json.dumps(
        {
            "allow": ["race", "k.cl:3"],
            "extensions": ["cl_khr_fp16", "cl_khr_fp64"],
            "fusing": "fused",
            "groups": [],
        }
    )
