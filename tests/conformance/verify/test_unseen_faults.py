"""Faults that leave the result right on a CPU, or that no replayed mistake explains. Each gets its line."""

from pathlib import Path

import numpy as np
import pytest

from clref import verify

ROW_SUM = {
    "parameters": "global const float *in, global float *out, int n",
    "args": ["input0", "output", "int: N"],
    "expect": lambda x: x.sum(1),
    "input0": {"shape": "M, N"},
    "output": {"shape": "M"},
    "sizes": {"M": [1, 3], "N": [1, 100]},
    "global_size": "64 * M",
    "local_size": "64",
    "options": "-cl-std=CL2.0",
}
PARTS = """const int me = get_local_id(0), row = get_group_id(0); local float parts[64]; float mine = 0;
    for (int j = me; j < n; j += get_local_size(0)) mine += in[row * n + j];"""
SIXTEEN = "__attribute__((intel_reqd_sub_group_size(16)))"
LINE = {"sizes": {"B": 1, "F": 1, "Y": 1, "X": 16}}
FAULTS = {
    "a tree that drops its last barriers": (
        "race or device assumption",
        PARTS
        + """parts[me] = mine; barrier(CLK_LOCAL_MEM_FENCE);
        for (int step = 32; step > 0; step /= 2) {
            if (me < step) parts[me] += parts[me + step]; // FAULT
            if (step > 4) barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (me == 0) out[row] = parts[0];""",
        ROW_SUM,
    ),
    "no barrier between sub-groups": (
        "race or device assumption",
        PARTS
        + """mine = sub_group_reduce_add(mine);
        if (get_sub_group_local_id() == 0) parts[get_sub_group_id()] = mine;
        if (me == 63) out[row] = parts[0] + parts[1] + parts[2] + parts[3]; // FAULT""",
        ROW_SUM | {"head": SIXTEEN},
    ),
    "a work-group taken for one sub-group": (
        "race or device assumption",
        PARTS + "mine = sub_group_reduce_add(mine);\nif (me == 0) out[row] = mine; // FAULT",
        ROW_SUM | {"examples": 8, "shrink": 8},
    ),
    "a tree over a width that is no power of two": (
        "inputs left out",
        PARTS
        + """parts[me] = mine;
        for (int step = n / 2; step > 0; step /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (me < step) parts[me] += parts[me + step];
        }
        if (me == 0) out[row] = parts[0]; // FAULT""",
        ROW_SUM | {"global_size": "M * N", "local_size": "N", "sizes": {"M": 2, "N": 6}},
    ),
    "a block write after odd padding": (
        "misaligned access",
        """const int first = get_group_id(0) * 16;
        const uint bits = intel_sub_group_block_read((global const uint *)in + first);
        intel_sub_group_block_write((global uint *)out + OUTPUT_OFFSET + first, bits); // FAULT""",
        LINE | {"head": SIXTEEN, "local_size": "16", "output": {"pad": "x"}},
    ),
    "a vector read after odd padding": (
        "misaligned access",
        "vstore4(((global const float4 *)(in + INPUT0_OFFSET))[i], i, out); // FAULT",
        LINE | {"global_size": "4", "input0": {"pad": "x"}},
    ),
    "an async copy without a wait": (
        "undefined behaviour",
        "local float tile[4];\nasync_work_group_copy(tile, in, 4, 0); // FAULT\nout[i] = in[i];",
        LINE | {"local_size": "4"},
    ),
    "a discarded read in half": (
        "read out of bounds",
        "volatile half next = in[i + 1]; // FAULT\nout[i] = in[i] * 1.0h;",
        LINE | {"parameters": "global const half *in, global half *out", "input0": {"dtype": "f16"}},
    ),
    "a stray read that is multiplied by zero": (
        "read out of bounds",
        "out[i] = in[i] + 0 * in[(int)i - 1]; // FAULT",
        LINE,
    ),
    "a write past a private array": (
        "write out of bounds",
        "float kept[4];\nkept[i % 5] = in[i]; // FAULT\nout[i] = in[i];",
        LINE,
    ),
    "a launch that is rounded up by a changing amount": (
        "surplus work-items write",
        "out[i] = in[i]; // FAULT",
        {"global_size": "align(OUTPUT_LENGTH, OUTPUT_LENGTH < 128 ? 32 : 128)", "examples": 8},
    ),
    "a stride in elements where bytes are meant": (
        "wrong element type or unit",
        "out[i] = ((global const float *)((global const char *)in + i / 5 * 5))[i % 5]; // FAULT",
        {"sizes": {"B": 1, "F": 1, "Y": 4, "X": 5}},
    ),
}


@pytest.fixture(autouse=True)
def no_chosen_device(monkeypatch):
    monkeypatch.delenv("CLREF_DEVICE", raising=False)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_its_cause_and_its_line(flat, name):
    cause, body, keys = FAULTS[name]
    (failure,) = verify(**flat(body, **{"examples": 4} | keys)).total.failures
    (line,) = [n for n, text in enumerate(Path("k.cl").read_text().splitlines(), 1) if "FAULT" in text]
    assert failure.details["cause"] == cause, failure.text
    assert line in [each["line"] for each in failure.details["locations"]], failure.text


def test_a_wrong_operation_on_the_right_inputs_is_not_said_to_leave_any_out(flat):
    body = "out[i] = in[i ^ 1] > 0 ? in[i] + 1 : 0;"
    keys = LINE | {"expect": lambda x: np.where(x[..., np.arange(16) ^ 1] > 0, x, 0)}
    (failure,) = verify(**flat(body, **keys)).total.failures
    assert failure.details["cause"] == "unexplained"


def test_a_truth_in_a_wider_type_is_not_taken_for_a_dependence(flat):
    """The corners of the box around a cross are never read, and the true value does not depend on them."""
    body = "out[i] = i == 4 ? (in[1] + in[3] + in[5] + in[7]) / 4 : 0;"
    cross = np.arange(9).reshape(3, 3) % 2
    keys = {"sizes": {"B": 1, "F": 1, "Y": 3, "X": 3}}
    keys["expect"] = lambda x: np.pad([[(x[0, 0, cross == 1].sum(dtype="f8") + 0.1) / 4]], 1)[None, None]
    (failure,) = verify(**flat(body, **keys)).total.failures
    assert failure.details["cause"] == "unexplained"


def test_a_helper_that_nobody_calls_may_use_sub_groups(flat):
    verify(**flat(head="inline uint first(uint v) { return sub_group_broadcast(v, 0); }")).assert_passed()


def test_a_condition_may_be_that_a_size_is_no_power_of_two(flat):
    body = "out[i] = in[i] + (popcount(OUTPUT_LENGTH) > 1);"
    keys = {"sizes": {"B": 1, "F": 1, "Y": 1, "X": [1, 64]}, "examples": 24, "shrink": 24}
    (failure,) = verify(**flat(body, **keys)).total.failures
    assert failure.details["condition"] == "X is no power of two"


def test_a_cause_names_the_size_that_an_op_has_moved_to_another_axis(flat):
    body = """const int first = get_global_id(1) * 4;
        for (int y = first; y < first + 4; y++)
            out[OUTPUT_GET_INDEX(0, y, i, 0)] = in[INPUT0_GET_INDEX(0, i, y, 0)];"""
    keys = {"expect": None, "op": "permute", "params": {"order": "byfx"}, "input0": {"shape": "1, F, Y, 1"}}
    (failure,) = verify(**flat(body, **keys, global_size="F, ceil_div(Y, 4)", examples=6)).total.failures
    assert "rounds Y up to a multiple of 4" in failure.details["explanation"]
