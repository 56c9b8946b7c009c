"""Building and launching a user's kernel, and what can go wrong there."""

from pathlib import Path

import numpy as np
import pytest

from clref import Layout, pack, unpack
from clref.conformance.specs.spec import load_spec
from clref.conformance.verify.once import run_kernel
from clref.conformance.verify.runner import verify
from clref.layouts.errors import BuildError, DeviceError, InputError
from clref.layouts.launch.source import UserKernel
from clref.opencl_backend.runtime.device import open_device
from clref.opencl_backend.user import batching as user_batch
from clref.opencl_backend.user.building import Launch, build_launches
from clref.opencl_backend.user.launching import run_on

HALF = {"parameters": "__global const half *in, __global half *out", "input0": {"dtype": "f16"}}
SHUFFLE = {
    "body": "out[i ^ 1] = intel_sub_group_shuffle_xor(in[i], 1u);",
    "head": "__attribute__((intel_reqd_sub_group_size(8)))",
    "local_size": "8",
    "assume": "X % 8 == 0",
}


def test_a_build_error_points_into_the_users_header(flat):
    Path("my header.h").write_text("#pragma once\n\nfloat broken = ;\n")
    keys = flat(
        "oops;",
        "#if 0\n@\n#endif\n@ /* and\nagain */\n@".replace("@", '#include "my header.h"'),
    )
    with pytest.raises(BuildError) as caught:
        verify(**keys)
    assert str(caught.value).count("my header.h:3:16:") == 1
    assert "k.cl:10:" in str(caught.value)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["input0", "output"], "takes 3 arguments, but 2 are listed"),
        (["input0", "output", "int: F"], 'write it as "float: VALUE"'),
        (["output", "input0", "float: 1"], "is const, but is given the output"),
        (["int: 1", "output", "input0"], "it needs a tensor"),
    ],
)
def test_arguments_are_checked_against_the_signature(flat, args, message):
    with pytest.raises(InputError, match=message):
        verify(**flat(parameters="__global const float *in, __global float *out, float gain", args=args))


def test_moving_bits_in_another_type_is_only_noted(flat):
    summary = verify(**flat(input0={"dtype": "i32"}))
    summary.assert_passed()
    assert "points to float, but input0 holds i32" in summary.notes[0]


@pytest.mark.parametrize(
    ("body", "mishap"),
    [
        ("out[i + (1ul << 44)] = 0;", "crashed"),
        ("while (((volatile __global float *)in)[0] < 99) out[i] = 0;", "hung"),
    ],
)
def test_a_crash_or_a_hang_is_a_saved_failure(flat, run_cli, body, mishap):
    (failure,) = verify(**flat(body, timeout=10 if mishap == "crashed" else 2)).total.failures
    assert failure.details["error"].startswith(mishap)
    result = run_cli("replay", failure.saved, "--offline")
    assert result.exit_code == 1
    assert mishap in result.stdout


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        (
            "out[i] = in[i]; out[-1] = out[OUTPUT_LENGTH] = 1;",
            ["written before the start", "written past the end"],
        ),
        ("out[i] = in[i]; ((__global float *)in)[i] = 0.5f;", ["changed"]),
    ],
)
def test_stray_writes_are_found_and_not_explained_away(flat, body, kinds):
    (failure,) = verify(**flat(body)).total.failures
    assert [each["kind"] for each in failure.details["findings"]] == kinds
    assert failure.details["cause"] == "unexplained"


@pytest.mark.parametrize("keys", [{"expect": lambda x: 0 * x}, {"ulp": 2**31}, {"examples": 0}])
def test_a_run_that_zeros_would_pass_is_inconclusive(flat, keys):
    assert verify(**flat("out[i] = 0;", **keys)).exit_status == 3


@pytest.mark.parametrize("keys", [HALF | {"body": "out[i] = in[i] * (half)1;"}, SHUFFLE])
def test_what_pocl_lacks_asks_for_the_intel_extra(flat, keys):
    with pytest.raises(DeviceError, match=r"\.\[intel\]"):
        verify(**flat(**keys, device="pocl"))


@pytest.mark.intel
@pytest.mark.parametrize("keys", [HALF | {"body": "out[i] = in[i] * (half)1;"}, SHUFFLE])
def test_the_intel_extra_needs_no_set_up(flat, monkeypatch, keys):
    monkeypatch.delenv("CLREF_DEVICE", raising=False)
    verify(**flat(**keys, examples=8)).assert_passed()


@pytest.mark.parametrize("device", ["pocl", pytest.param("intel", marks=pytest.mark.intel)])
def test_sub_groups_have_the_size_that_the_kernel_asks_for(flat, device):
    head = "#define SIMD(n) __attribute__((intel_reqd_sub_group_size(n)))\nSIMD(WIDTH)"
    body = """const __global uint *from = (const __global uint *)in + get_group_id(0) * 32;
    const uint2 v = intel_sub_group_block_read2(from + get_sub_group_id() * 16);
    const size_t at = (i - get_sub_group_local_id()) * get_num_sub_groups() + get_sub_group_local_id();
    out[at] = as_float(v.x), out[at + get_max_sub_group_size()] = as_float(v.y);"""
    launch = {"global_size": "B * F * Y * X / 2", "local_size": "16", "sizes": {"X": 32}}
    verify(**flat(body, head, defines={"WIDTH": 8}, device=device, **launch)).assert_passed()


def test_image_weights_arrive_as_an_image(flat):
    keys = flat(
        "out[i] = read_imagef(in, (int2)(i / OUTPUT_BATCH_PITCH, i % OUTPUT_BATCH_PITCH)).x;",
        parameters="read_only image2d_t in, __global float *out",
        input0={"format": "image_2d_weights_c1_b_fyx"},
    )
    verify(**keys).assert_passed()


@pytest.mark.oclgrind
def test_oclgrind_finds_a_race_that_gives_the_right_result(flat, run_cli):
    keys = flat(
        "__local int last; last = i; out[i] = in[i];", local_size="2", assume="X % 2 == 0", sanitize=True
    )
    (failure,) = verify(**keys).total.failures
    assert failure.details["cause"] == "race or device assumption"
    assert "k.cl:5" in failure.text
    assert run_cli("replay", failure.saved).exit_code == 1


def test_sanitize_without_oclgrind_is_never_a_pass(flat, monkeypatch):
    monkeypatch.setattr(
        "clref.opencl_backend.user.oclgrind.shutil", type("Empty", (), {"which": lambda name: None})
    )
    with pytest.raises(DeviceError, match="needs Oclgrind"):
        verify(**flat(sanitize=True))


STATEFUL = """
#ifndef GUARD
#define GUARD
#define BASE (N * 100)
#endif
#if N == 2
#define EXTRA 1000
#endif
#ifndef EXTRA
#define EXTRA 0
#endif
#define MAKE(name) static int name##_made(void) { return N; }
MAKE(pasted)
typedef struct pair { int first, second; } pair_t;
enum { TEN = 10 * N };
__constant pair_t TABLE[] = {{BASE, EXTRA}};
__kernel void k(__global int *out) { *out = TABLE[0].first + TABLE[0].second + TEN + pasted_made() + STEP; }
#undef STEP
#define STEP 7
"""


def test_each_shape_of_a_batch_means_what_it_means_alone():
    device, kernel = open_device("pocl"), UserKernel(STATEFUL, "k", ("-DSTEP=0",))
    launches = tuple(Launch(f"#define N {n}\n", (("tensor", "output"),), (1,), None) for n in (1, 2, 3))
    assert all(each.is_batched for each in build_launches(device, kernel, launches))
    layouts, before = {"output": Layout.parse("i32:bfyx:1x1x1x1")}, {"output": np.zeros(4, np.uint8)}
    results = [
        run_on(device, kernel, launches, index, layouts, 0, before)["output"].view("i4")[0]
        for index in range(3)
    ]
    assert results == [111, 1222, 333]


@pytest.mark.parametrize(
    "text",
    [
        "int f(void) { return __COUNTER__; }",
        "float f(float x) { return x; }\n#pragma OPENCL FP_CONTRACT OFF\n",
        "#if N\n#pragma OPENCL FP_CONTRACT OFF\n#endif\n",
        "#pragma pack(1)\n",
        "#define HAS(x) defined(f)\nint f(void) { return 1; }\n#if HAS(1)\n#endif\n",
    ],
)
def test_a_source_that_could_tell_is_not_batched(text):
    kernel = UserKernel(text, "k")
    assert not (
        user_batch.can_batch(kernel) and user_batch.batched(kernel, [""], user_batch.declared_names(kernel))
    )


def test_a_kernel_runs_once_on_given_bytes(story):
    layout = Layout.parse("f32:b_fs_yx_fsv16:1x17x2x1:y=1")
    values = np.arange(34, dtype=np.float32).reshape(layout.shape)
    raw = run_kernel(
        load_spec("scale_fixed.toml"), {"input0": layout, "output": layout}, {"input0": pack(values, layout)}
    )
    assert np.array_equal(unpack(raw, layout), 2 * values)
