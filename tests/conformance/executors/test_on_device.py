"""Building and launching a user's kernel, and what can go wrong there."""

import uuid
from pathlib import Path

import numpy as np
import pytest

from clref import Layout, run_case
from clref.conformance.core.allocation import Allocation
from clref.conformance.core.case import Case, bind
from clref.conformance.core.tolerance import Tolerance
from clref.conformance.verify.runner import verify
from clref.layouts.errors import BuildError, DeviceError, InputError
from clref.layouts.launch.binding import Access, Binding
from clref.layouts.launch.program import Argument, KernelProgram, Launch
from clref.layouts.launch.source import KernelSource
from clref.opencl_backend.runtime.discovery import find_device


@pytest.fixture(autouse=True)
def on_pocl(monkeypatch):
    monkeypatch.setenv("CLREF_DEVICE", "pocl")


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
    assert failure.details["locations"][0]["line"] == 5


@pytest.mark.slow
def test_a_launch_that_pocl_takes_long_to_compile_is_not_hung(flat):
    steps = "".join(f"if (in[0] > {100 + step}) s = sin(s) + in[i];" for step in range(200))
    body = f"float s = in[i]; {steps} out[i] = s; int unlike_{uuid.uuid4().hex};"
    verify(**flat(body, values="exact", timeout=2)).assert_passed()


@pytest.mark.parametrize(
    ("body", "kinds", "cause"),
    [
        (
            "out[i] = in[i]; out[-1] = out[OUTPUT_LENGTH] = 1;",
            ["written before the start", "written past the end"],
            "write out of bounds",
        ),
        ("out[i] = in[i]; ((__global float *)in)[i] = 0.5f;", ["changed"], "unexplained"),
    ],
)
def test_stray_writes_are_found_and_not_explained_away(flat, body, kinds, cause):
    (failure,) = verify(**flat(body)).total.failures
    assert [each["kind"] for each in failure.details["findings"]] == kinds
    assert failure.details["cause"] == cause


@pytest.mark.parametrize("keys", [{"expect": lambda x: 0 * x}, {"ulp": 2**31}, {"examples": 0}])
def test_a_run_that_zeros_would_pass_is_inconclusive(flat, keys):
    assert verify(**flat("out[i] = 0;", **keys)).exit_status == 3


@pytest.mark.parametrize(
    ("feature", "keys"), [("f16", HALF | {"body": "out[i] = in[i] * (half)1;"}), ("sub_groups", SHUFFLE)]
)
def test_what_pocl_lacks_asks_for_the_intel_extra(flat, feature, keys):
    if feature in find_device("pocl").description.features:
        verify(**flat(**keys, device="pocl")).assert_passed()
        return
    with pytest.raises(DeviceError, match=r"\.\[intel\]"):
        verify(**flat(**keys, device="pocl"))


@pytest.mark.intel
@pytest.mark.parametrize("keys", [HALF | {"body": "out[i] = in[i] * (half)1;"}, SHUFFLE])
def test_the_intel_extra_needs_no_set_up(flat, monkeypatch, keys):
    monkeypatch.delenv("CLREF_DEVICE")
    beyond_the_emulator = keys | {"body": f'{keys["body"]} __asm__ volatile("");'}
    summary = verify(**flat(**beyond_the_emulator, examples=8))
    summary.assert_passed()
    assert "stood in for the emulator" in summary.notes[0]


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


TWO_STEPS = """
kernel void total(global const int *in, global int *kept) { kept[0] = in[0] + in[1]; }
kernel void spread(global const int *kept, global int *first, global int *second) {
    first[0] = kept[0], second[0] = -kept[0];
    STRAY;
}"""


@pytest.mark.parametrize(
    ("stray", "faults"),
    [
        ("", []),
        ("second[0] = 7", [("second", "wrong")]),
        (
            "first[-1] = second[1] = 0",
            [("first", "written before the start"), ("second", "written past the end")],
        ),
        ("((global int *)kept)[1] = 0", [("kept", "written past the end")]),
    ],
)
@pytest.mark.parametrize("device", ["pocl", "emulator"])
def test_several_launches_share_scratch_and_write_several_outputs(stray, faults, device):
    one, two = Layout.parse("i32:bfyx:1x1x1x1"), Layout.parse("i32:bfyx:1x1x1x2")
    bindings = (*bind({"in": two}, {"first": one, "second": one}), Binding("kept", one, Access.SCRATCH))
    before = {each.name: Allocation.marked(each.layout, 4096, np.random.default_rng(0)) for each in bindings}
    before["in"] = before["in"].with_data(np.int32([3, 4]).reshape(two.shape))
    launches = tuple(
        Launch(entry, tuple(Argument("tensor", name) for name in names), (1,), None)
        for entry, names in {"total": ["in", "kept"], "spread": ["kept", "first", "second"]}.items()
    )
    expected = {"first": np.full(one.shape, 7, np.int32), "second": np.full(one.shape, -7, np.int32)}
    program = KernelProgram(KernelSource(TWO_STEPS), f"#define STRAY {stray}\n", launches)
    report = run_case(Case(bindings, before, expected, dict.fromkeys(expected, Tolerance()), program), device)
    assert [(each.tensor, each.kind) for each in report.findings] == faults
    assert report.passed == (not faults)


@pytest.mark.parametrize(("index", "verdict"), [("size_t", "pass"), ("int", "fail")])
def test_the_indices_of_several_launches_are_checked_beyond_32_bits(flat, index, verdict):
    keys = flat(f"const {index} at = get_global_id(1) * OUTPUT_SIZE_X + i;\nout[at] = in[at];")
    launch = {"args": keys.pop("args"), "global_size": "X, Y"}
    keys |= {"global_size": None, "sizes": {"B": 1, "F": 1, "Y": [1, 49152], "X": [1, 65536]}}
    assert verify(**keys, launch=[launch, launch]).verdict == verdict


DEVICES = ["emulator", "pocl", pytest.param("intel", marks=pytest.mark.intel)]


@pytest.mark.parametrize("device", DEVICES)
def test_a_smaller_last_work_group(flat, device):
    keys = flat(local_size="64", device=device, examples=4)
    assert verify(**keys).total.failures[0].details["cause"] == "wrong launch size"
    assert not KernelSource("", ("-cl-std=CL2.0", "-cl-uniform-work-group-size")).allows_non_uniform_groups
    if device == "emulator" or find_device(device).traits.non_uniform_groups:
        verify(**keys, options="-cl-std=CL2.0").assert_passed()
    else:
        with pytest.raises(DeviceError, match="smaller last work-group"):
            verify(**keys, options="-cl-std=CL2.0")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("local", "required", "verdict"),
    [("1, 16, 1", "1, 16, 1", "pass"), ("4, 4, 2", "4, 4, 2", "pass"), ("1, 16, 1", "16, 1, 1", "fail")],
)
def test_sub_groups_are_formed_by_linear_id(flat, device, local, required, verdict):
    head = f"__attribute__((intel_reqd_sub_group_size(16))) __attribute__((reqd_work_group_size({required})))"
    body = """const size_t item = get_sub_group_id() * 16 + get_sub_group_local_id();
    const size_t wide = get_local_size(0), high = get_local_size(1);
    const size_t x = get_group_id(0) * wide + item % wide, y = get_group_id(1) * high + item / wide % high;
    const size_t f = get_group_id(2) * get_local_size(2) + item / wide / high;
    out[(f * get_global_size(1) + y) * get_global_size(0) + x] =
        in[INPUT0_GET_INDEX(0, get_global_id(2), get_global_id(1), get_global_id(0))];"""
    launch = {"global_size": "X, Y, F", "local_size": local, "sizes": {"B": 1, "F": 4, "Y": 32, "X": 8}}
    assert verify(**flat(body, head, device=device, **launch)).verdict == verdict


@pytest.mark.parametrize("device", DEVICES)
def test_opencl_c_2_runs_on_a_device_that_has_only_3(flat, device):
    body = "const float *generic_pointer = in; out[i] = generic_pointer[i];"
    if device == "pocl" and "sub_groups" not in find_device(device).description.features:
        body = "out[i] = in[i];"  # PoCL 3 has no generic address space.
    verify(**flat(body, options="-cl-std=CL2.0", device=device)).assert_passed()


def test_a_kernel_that_looks_at_its_version_is_never_built_as_another(flat):
    keys = flat("out[i] = __OPENCL_C_VERSION__ == 200 ? in[i] : 0;", options="-cl-std=CL2.0")
    if find_device().description.version.startswith("3."):  # It builds CL2.0 without listing it.
        verify(**keys).assert_passed()
        return
    with pytest.raises(DeviceError, match=r"-cl-std=CL2\.0, and .* has only CL1\.0, .*CL3\.0"):
        verify(**keys)


@pytest.mark.parametrize(
    ("language", "error"),
    [("CL1.2", BuildError), ("CL3.0", BuildError), ("CL9", BuildError), ("CL2.0", DeviceError)],
)
def test_a_build_error_is_the_kernels_only_in_a_language_that_the_device_has(flat, language, error):
    with pytest.raises(error, match="CL9" if language == "CL9" else "oops"):
        verify(**flat("oops;", options=f"-cl-std={language}"))


NATIVE = ["pocl", pytest.param("intel", marks=pytest.mark.intel)]
COUNTS_LANES = "out[i] = sub_group_reduce_add(1) == {} ? in[i] : 0;"


@pytest.fixture
def native(flat, device):
    """The keys of a kernel that needs the device's own sub-groups."""
    if "sub_groups" not in find_device(device).description.features:
        pytest.skip("this PoCL has no sub-groups")
    return lambda body, head="", group=64, **more: flat(
        body, head, device=device, local_size=str(group), sizes={"B": 1, "F": 1, "Y": 2, "X": group}, **more
    )


@pytest.mark.parametrize("device", NATIVE)
def test_the_devices_own_sub_groups_get_the_size_of_the_spec(native):
    verify(**native(COUNTS_LANES.format(8), sub_group_size=8)).assert_passed()
    assert verify(**native(COUNTS_LANES.format(8), sub_group_size=32)).verdict == "fail"


@pytest.mark.parametrize("device", NATIVE)
def test_the_size_that_a_kernel_asks_for_prevails_over_the_specs(native):
    head = "#define SIMD(n) __attribute__((intel_reqd_sub_group_size(n)))\nSIMD(4)"
    verify(**native(COUNTS_LANES.format(4), head, sub_group_size=8)).assert_passed()
    hidden = f"__attribute__((work_group_size_hint(64, 1, 1)))\n{head}"
    verify(**native(COUNTS_LANES.format(4), hidden, sub_group_size=8)).assert_passed()


@pytest.mark.parametrize("device", NATIVE)
def test_a_size_that_cannot_be_formed_is_reported_with_the_one_that_ran(native, device):
    summary = verify(**native(COUNTS_LANES.format("get_sub_group_size()"), sub_group_size=128))
    summary.assert_passed()
    gap = summary.settings["not_checked"][-1]
    assert gap.startswith("sub-groups of 128 where the device") and "it ran sub-groups of " in gap
    assert device == "intel" or gap.endswith("sub-groups of 64")


@pytest.mark.parametrize("device", NATIVE)
def test_a_partly_empty_sub_group_passes_or_is_the_devices_limit(native, device):
    head = "__attribute__((intel_reqd_sub_group_size(16)))"
    keys = native(COUNTS_LANES.format("(get_local_id(0) < 16 ? 16 : 8)"), head, group=24)
    if find_device(device).traits.partial_sub_groups:
        verify(**keys).assert_passed()
        return
    with pytest.raises(DeviceError, match="partly empty"):
        verify(**keys)
