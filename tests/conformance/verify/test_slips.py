"""Slips in a spec or a function, none of which may give a green run, a traceback or a made-up cause."""

import json
import subprocess
import sys

import numpy as np
import pytest

from clref.conformance.specs.custom_layer import read_spec
from clref.conformance.specs.plan import plan
from clref.conformance.specs.space import Space
from clref.conformance.verify.runner import verify
from clref.layouts.errors import InputError


def copying(change=lambda values: values):
    def kernel(buffers, layouts):
        buffers["output"][:] = change(buffers["input0"])

    return kernel


def run(**keys):
    usual = {"kernel": copying(), "expect": lambda x: x, "input0": {}, "output": {}}
    return verify(**usual | {"examples": 2, "shrink": 0, "save_to": None} | keys)


def test_a_function_that_exits_is_bad_input():
    with pytest.raises(InputError, match="expect raised SystemExit"):
        run(expect=lambda x: sys.exit(0))


def test_a_misspelt_parameter_does_not_leave_the_default_in_force():
    with pytest.raises(InputError, match=r"'slop'.*slope"):
        run(expect=lambda x, slope=2: x * slope, params={"slop": 1})


@pytest.mark.parametrize(
    "expect", [lambda x, **given: x * given["slope"], lambda *xs, slope=2: xs[0] * slope]
)
def test_parameters_reach_any_signature(expect):
    run(expect=expect, params={"slope": 1}).assert_passed()


@pytest.mark.parametrize("op", ["convolution", "fully_connected"])
def test_a_missing_input_of_an_op_is_named(op):
    with pytest.raises(InputError, match="weights"):
        run(expect=None, op=op)


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda buffers, layouts: buffers["input0"].copy(), "write into it"),
        (lambda buffers, layouts: buffers["input0"].fill(1), "writes into input0"),
    ],
)
def test_an_untouched_output_is_no_skipped_block(kernel, words):
    (failure,) = run(kernel=kernel).total.failures
    assert (failure.details["cause"], failure.details["also_fits"]) == ("output never written", [])
    assert words in failure.details["explanation"]


def test_sizes_that_are_set_are_large_together():
    keys = {"kernel": copying(), "input0": {}, "output": {}, "sizes": {"Y": [1, 1000], "X": [1, 1000]}}
    assert max(case.slots for case in plan(Space(read_spec(None, keys)), None, 0)) > 2**17
    assert any(
        each.startswith("cases in which Y * X is above") for each in run(**keys).settings["not_checked"]
    )


def test_a_shape_needs_a_tensor(story, cli_json):
    status, answer = cli_json("verify", "scale.toml", "--shape", "progress=1")
    assert status == 2
    assert "no tensor" in answer["error"]


def test_what_c_prints_stays_out_of_the_json(tmp_path):
    (tmp_path / "f.py").write_text(
        "import ctypes\n"
        "def same(x):\n    ctypes.CDLL(None).puts(b'chatter')\n    return x\n"
        "def copy(buffers, layouts):\n    buffers['output'][:] = buffers['input0']\n"
    )
    (spec := tmp_path / "s.toml").write_text('kernel = "f.py:copy"\nexpect = "f.py:same"\n[input0]\n[output]')
    command = [sys.executable, "-m", "clref", "verify", spec, "--json", "--examples", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["verdict"] == "pass"
    assert "chatter" in done.stderr


@pytest.mark.parametrize(("start", "name"), [(0, "0"), (2.0**-126, "FLT_MIN")])
def test_a_maximum_that_starts_too_high(start, name):
    def kernel(buffers, layouts):
        values = buffers["input0"][layouts["input0"].offsets()]
        buffers["output"][:] = values.max(1, initial=start).ravel()

    summary = run(kernel=kernel, expect=lambda x: x.max(1), output={"shape": "B, 1, Y, X"})
    assert summary.total.failures[0].details["explanation"].startswith(f"results below {name} become")


@pytest.mark.parametrize(
    ("computed", "expect", "words"),
    [(lambda x: x >= 0, lambda x: x > 0, ">= for >"), (lambda x: x < 0, lambda x: x <= 0, "> for >=")],
)
def test_a_comparison_that_is_wrong_for_equal_values(computed, expect, words):
    assert (
        run(kernel=copying(computed), expect=expect).total.failures[0].details["explanation"].endswith(words)
    )


def test_a_sum_that_is_gathered_in_the_output():
    def kernel(buffers, layouts):
        for plane in buffers["input0"][layouts["input0"].offsets()].swapaxes(0, 1):
            buffers["output"] += plane.ravel()

    summary = run(kernel=kernel, expect=lambda x: x.sum(1), output={"shape": "B, 1, Y, X"})
    assert summary.total.failures[0].details["cause"] == "output not initialised"


def test_a_broadcast_that_is_forgotten_on_one_axis():
    def kernel(buffers, layouts):
        b, f, y, x = layouts["output"].shape
        beyond = np.lib.stride_tricks.as_strided(buffers["input1"], (b * f,))  # Into the guard.
        buffers["output"][:] = buffers["input0"] + beyond.repeat(y * x)

    summary = run(kernel=kernel, expect=np.add, input1={"shape": "1, F, 1, 1"}, sizes={"B": 2, "F": 5})
    assert summary.total.failures[0].details["explanation"].endswith("without broadcasting along b")
