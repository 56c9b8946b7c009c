"""A capture does not record its device. A difference is a failure only if no guess can be why."""

import numpy as np
import pytest

RAMP = np.arange(16)
BY_EXTENSION = "#ifdef {}\n#define GAIN 3\n#else\n#define GAIN 2\n#endif\n"
PRAGMA_ONLY = "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n"


def test_an_extension_that_the_device_lacked(doubling, cli):
    folder = doubling("out[i] = GAIN * in[i];", head=BY_EXTENSION.format("cl_intel_subgroups"))
    printed = cli("inspect", folder, status=3)
    assert "assumed that the device has cl_intel_subgroups" in printed
    assert "the buffers agree without cl_intel_subgroups" in printed
    assert "assumed" not in cli("inspect", folder, "--extensions", "cl_khr_fp16")
    cli("inspect", folder, "--extensions", "cl_intel_subgroups", status=1)


def test_an_extension_that_the_emulator_lacks(doubling, cli):
    folder = doubling("out[i] = GAIN * in[i];", 3 * RAMP, BY_EXTENSION.format("cl_qcom_reqd_sub_group_size"))
    assert "lacks cl_qcom_reqd_sub_group_size" in cli("inspect", folder, status=3)
    cli("inspect", folder, "--extensions", "cl_khr_fp16,cl_qcom_reqd_sub_group_size")
    assert "the nearest" in cli("inspect", folder, "--extensions", "cl_khr_fp61", status=2)


def test_any_extension_that_the_source_tests_can_be_named(doubling, cli):
    folder = doubling(head="#ifndef cl_intel_bfloat99\n#error no\n#endif\n")
    assert "name the device's with --extensions" in cli("inspect", folder, status=3)
    cli("inspect", folder, "--extensions", "cl_intel_bfloat99")
    assert "unknown extension" in cli("inspect", folder, "--extensions", "cl_intel_bfloat98", status=2)


def test_a_guess_excuses_neither_a_fault_nor_what_it_cannot_cause(doubling, cli):
    assert "assumed that the device has cl_khr_fp16" in cli("inspect", doubling(head=PRAGMA_ONLY))
    cli("inspect", doubling(recorded=3 * RAMP, head=PRAGMA_ONLY), status=1)
    cli("inspect", doubling("out[i] = GAIN * in[i + 1];", head=BY_EXTENSION.format("cl_khr_fp16")), status=1)
    cli("inspect", doubling("out[i] = sub_group_all(1) * in[i];"), status=1)


def test_the_size_of_sub_groups(doubling, cli):
    body = "out[i] = get_sub_group_local_id();"
    assert "assumed sub-groups of 8" in cli("inspect", doubling(body, RAMP % 8))
    assert "assumed sub-groups of 8" in cli("inspect", doubling(body, RAMP % 8 + (RAMP == 9)), status=3)
    folder = doubling(body, RAMP % 4)
    assert "the buffers agree with --sub-group-size 4" in cli("inspect", folder, status=3)
    cli("inspect", folder, "--sub-group-size", 4)
    cli("inspect", folder, "--sub-group-size", 8, status=1)
    cli("inspect", doubling(body, RAMP % 4, "__attribute__((intel_reqd_sub_group_size(8))) "), status=1)


def test_a_local_size_that_the_driver_chose(doubling, cli):
    folder = doubling("out[i] = get_local_id(0);", RAMP % 4, local_size=0)
    assert "agree with the local size (4,)" in cli("inspect", folder, status=3)
    body = "out[i] = get_group_id(0) * get_local_size(0) + get_local_id(0);"
    cli("inspect", doubling(body, local_size=0), status=1)


@pytest.mark.parametrize(
    ("statement", "status"), [("out[1 + atomic_inc(out)] = i;", 3), ("atomic_inc(out);", 1)]
)
def test_the_order_of_atomics(capture, cli, statement, status):
    source = f"kernel void k(global int* out) {{ const int i = get_global_id(0); {statement} }}"
    out = capture.buffer(np.zeros(5, "i4"), np.int32([4, 2, 0, 3, 1]))
    cli("inspect", capture(source, [out], 4), status=status)


def test_a_global_variable(doubling, cli):
    folder = doubling("out[i] = gain * in[i];", head="global int gain = 1;\n", options="-cl-std=CL2.0")
    assert "global variables" in cli("inspect", folder, status=3)


@pytest.mark.parametrize(
    ("options", "error", "status"),
    [("-cl-fast-relaxed-math", 4e-4, 0), ("-cl-fast-relaxed-math", 0.1, 1), ("", 4e-4, 1)],
)
def test_relaxed_mathematics(doubling, cli, options, error, status):
    """A relaxed sine may be off by 2**-11, which is 4.9e-4."""
    cli("inspect", doubling("out[i] = sin(in[i]);", np.sin(RAMP) + error, options=options), status=status)


def test_a_small_error_that_no_rough_function_explains_is_left_open(doubling, cli):
    folder = doubling(recorded=2 * RAMP + 0.01, options="-cl-fast-relaxed-math")
    assert "lets a device be that inaccurate" in cli("inspect", folder, status=3)


@pytest.mark.parametrize(
    ("scale", "error", "options", "status"),
    [
        (1, 2e-4, "-cl-fast-relaxed-math", 0),
        (1, 2e-4, "", 1),
        (1, 0.3, "-cl-fast-relaxed-math", 1),
        (4000, 0.3, "-cl-fast-relaxed-math", 3),
    ],
)
def test_rough_functions_pass_only_with_small_errors(doubling, cli, scale, error, options, status):
    recorded = np.cos(scale * np.exp(-RAMP / 16 - 0.5)) * (1 + error)
    body = f"out[i] = cos({scale} * exp(-in[i] / 16 - 0.5f));"
    cli("inspect", doubling(body, recorded, options=options), status=status)


def test_sub_buffers_that_overlap(capture, cli):
    source = """kernel void k(global const int* in, global int* out) {
        out[get_global_id(0)] = -in[get_global_id(0)];
    }"""
    before = np.arange(1, 33, dtype="i4")
    after = np.concatenate([before[:16], -before[:16]])
    out = capture.buffer(before[16:], after[16:])
    folder = capture(source, [capture.buffer(before[:24], after[:24]), out], 16)
    assert "in and out seem to share memory" in cli("inspect", folder, status=3)
    cli("inspect", capture(source, [capture.buffer(before[:24], before[:24] % 20), out], 16), status=1)
