"""What `clref inspect` says of launches with each kind of argument and of fault."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import clref

VALUES = np.arange(70, dtype="f4")
DIFFERENCE = """kernel void k(global const float* in, global float* out, int count) {
    const int i = get_global_id(0);
    if (i >= count) return;
    const float next = in[i + 1];
    out[i] = i + 1 < count ? next - in[i] : 0.0f;
}"""
ROW_SUMS = """kernel void k(global const float* in, global float* out, local float* partial) {
    const int lane = get_local_id(0), row = get_group_id(0);
    partial[lane] = in[row * 16 + lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 8; step > 0; step /= 2) {
        if (lane < step) partial[lane] += partial[lane + step];
    }
    if (lane == 0) out[row] = partial[0];
}"""
MENDED_ROW_SUMS = ROW_SUMS.replace("step];", "step]; barrier(CLK_LOCAL_MEM_FENCE);")


def difference(capture):
    out = capture.buffer(np.zeros(37, "f4"), np.float32([1] * 36 + [0]))
    return capture(DIFFERENCE, [capture.buffer(VALUES[:37]), out, np.int32(37)], 48, 16)


def row_sums(capture, error=0):
    out = capture.buffer(np.zeros(3, "f4"), VALUES[:48].reshape(3, 16).sum(1) + error)
    return capture(ROW_SUMS, [capture.buffer(VALUES[:48]), out, capture.local(64)], 48, 16)


def places(cli, *arguments):
    (failure,) = json.loads(cli("inspect", *arguments, "--json", status=1))["failures"]
    return [(Path(each["file"]).name, each["line"]) for each in failure["locations"]]


def test_one_buffer_bound_twice_with_offsets_and_an_option(capture, cli):
    source = """kernel void k(global const char* from, ulong skip, global char* to, float factor) {
        const size_t i = get_global_id(0);
        ((global float*)to)[i] = ((global const float*)(from + skip))[i] * factor + BIAS;
    }"""
    after = VALUES.copy()
    after[6:66] = after[6:66] * 3 + 1
    both = capture.buffer(VALUES, after)
    arguments = [both, np.uint64(16), both | {"offset": 16}, np.float32(3)]
    assert "exact:1" in cli("inspect", capture(source, arguments, 60, offset=2, options="-D BIAS=1.0f"))
    # One element further, and neighbours race in the one buffer.
    arguments[1] = np.uint64(20)
    assert "in a race" in cli("inspect", capture(source, arguments, 60, options="-DBIAS=1"), status=1)


def test_a_discarded_read_past_the_end(capture, cli):
    folder = difference(capture)
    (failure,) = json.loads(cli("inspect", folder, "--json", status=1))["failures"]
    what = "reads in at offset 37, past its end"
    assert failure["locations"] == [{"file": str(folder / "kernel.cl"), "line": 4, "what": what}]
    assert "the recorded buffers agree" in failure["message"]
    for allowed in ("read-out-of-bounds", "kernel.cl:4", f"{folder}/kernel.cl:4"):
        assert "which is allowed" in cli("inspect", folder, "--allow", allowed)
    cli("inspect", folder, "--allow", "Enqueue_9_k/kernel.cl:4", status=1)
    assert not list(folder.glob("*.ran"))


def test_a_race_and_a_source_that_mends_it(capture, cli):
    folder = row_sums(capture)
    assert places(cli, folder) == [("kernel.cl", 6)]
    Path("mended.cl").write_text(MENDED_ROW_SUMS)
    cli("inspect", folder, "--source", "mended.cl")
    Path("wrong.cl").write_text(MENDED_ROW_SUMS.replace("= partial[0]", "= partial[1]"))
    assert places(cli, folder, "--source", "wrong.cl") == [("wrong.cl", 8)]
    spoiled = row_sums(capture, error=5)
    assert "whose fault reaches its result" in cli("inspect", spoiled, "--source", "mended.cl", status=3)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("kernel void k(global float* out) {}", "k has 1 parameters, but the launch has 3"),
        ("kernel void other(global float* out) {}", "has none of the kernels"),
        ("kernel void k(global float* out) { oops }", "edited.cl:1"),
    ],
)
def test_a_source_that_does_not_fit(capture, cli, source, words):
    Path("edited.cl").write_text(source)
    assert words in cli("inspect", row_sums(capture), "--source", "edited.cl", status=2)


@pytest.mark.parametrize(("addressing", "status"), [("CLAMP", 0), ("CLAMP_TO_EDGE", 1), ("NONE", 1)])
def test_an_image_read_through_a_sampler(capture, cli, addressing, status):
    source = """kernel void k(read_only image2d_t in, sampler_t sampler, global float4* out, int2 shift) {
        const int2 at = (int2)(get_global_id(0), get_global_id(1));
        out[at.y * get_image_width(in) + at.x] = read_imagef(in, sampler, at + shift);
    }"""
    texels, shifted = VALUES[:60].reshape(3, 5, 4), np.zeros((3, 5, 4), "f4")
    shifted[1:, :3] = texels[:2, 2:]
    out = capture.buffer(shifted * 0, shifted)
    arguments = [capture.image(texels.astype("f2")), capture.sampler(addressing), out, np.int32([2, -1])]
    cli("inspect", capture(source, arguments, (5, 3)), status=status)


def test_a_written_image_is_compared_by_texel(capture, cli):
    source = """kernel void k(write_only image2d_t out) {
        write_imagef(out, (int2)(get_global_id(0), get_global_id(1)), (float4)(0.5f));
    }"""
    before, after = np.zeros((3, 5, 4), "u1"), np.full((3, 5, 4), 127, "u1")
    cli("inspect", capture(source, [capture.image(before, after, 0x10D2)], (5, 3)))
    after[2, 1, 3] = 120
    printed = cli("inspect", capture(source, [capture.image(before, after, 0x10D2)], (5, 3)), status=1)
    assert "1 element wrong, at b=0 f=3 y=2 x=1" in printed


def test_values_of_every_form_and_null_buffers(capture, cli):
    source = """typedef struct { char tag; long wide; } pair;
    kernel void k(global long* out, pair p, int3 v, uchar c, ulong big,
                  global int* a, global int* b, global int* s) {
        out[0] = p.tag + p.wide + v.z + c + (big >> 63) + (a ? a[0] : 10) + (b ? b[0] : 20) + (s ? s[0] : 30);
    }"""
    out = capture.buffer(np.zeros(1, "i8"), np.int64([1 + 2**40 + 3 + 200 + 1 + 60]))
    values = [np.int64([1, 2**40]), np.int32([1, 2, 3, 9]), np.uint8(200), np.uint64(2**63)]
    # The layer keeps a buffer that a null has replaced, and takes a missing value for local memory.
    folder = capture(
        source, [out, *values, capture.buffer(np.int32([5])), capture.local(8), np.uint64(0x7F00)], 1
    )
    (folder / "Argument5.bin").write_bytes(bytes(8))
    (folder / "Argument11.bin").write_bytes(b"stale")
    (folder / "Local3.txt").write_text("64")
    assert "no buffer for s; assumed a null pointer" in cli("inspect", folder)
    (folder / "kernel.cl").write_text(source.replace("(s ? s[0] : 30)", "s[0]"))
    assert "the capture has no buffer for s" in cli("inspect", folder, status=2)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("float t; if (i > 3) t = 2 * in[i]; out[i] = t;", "stores an undefined value"),
        ("out[i + 1] = 2 * in[i];", "writes out at offset 16, past its end"),
        ("((global float*)in)[0] = i; out[i] = 2 * i;", "in a race"),
        ("while (in[i] >= 0) {}", "never ends"),
    ],
)
def test_faults_have_their_lines(doubling, cli, body, words):
    (failure,) = json.loads(cli("inspect", doubling(body), "--json", status=1))["failures"]
    assert words in failure["message"] and failure["locations"][0]["line"] == 3


@pytest.mark.parametrize(
    ("element", "body", "written", "spoilt", "status"),
    [
        ("float3", "out[0] = (float3)(1.0f);", [0, 1, 2], 3, 0),
        ("float3", "out[0] = (float3)(1.0f);", [0, 1, 2], 2, 1),
        ("Gappy", "Gappy g; g.x = 1; g.y = 1; out[0] = g;", [0, 2, 3], 1, 0),
        ("Gappy", "Gappy g; g.x = 1; g.y = 1; out[0] = g;", [0, 2, 3], 2, 1),
        ("Gappy", "Gappy g; g.x = 1; g.y.x = 1; out[0] = g;", [0, 2], 1, 1),
    ],
)
def test_gaps_hold_no_value(capture, cli, element, body, written, spoilt, status):
    source = (
        f"typedef struct {{ float x; float2 y; }} Gappy;\nkernel void k(global {element}* out) {{ {body} }}"
    )
    after = np.zeros(4, "f4")
    after[written], after[spoilt] = 1, 5
    cli("inspect", capture(source, [capture.buffer(np.zeros(4, "f4"), after)], 1), status=status)


def test_a_launch_that_changes_nothing_says_so(doubling, cli):
    assert "no result to compare" in cli("inspect", doubling("", np.full(16, 7)))
    assert "no result to compare" not in cli("inspect", doubling())


def test_a_launch_that_no_device_takes(doubling, cli):
    assert "not a multiple of local size" in cli("inspect", doubling(local_size=5), status=1)
    cli("inspect", doubling(local_size=5, options="-cl-std=CL2.0"))


def test_a_wrong_result_is_traced(doubling, cli):
    printed = cli("inspect", doubling(recorded=2 * VALUES[:16] + (VALUES[:16] == 5)), status=1)
    assert "expected 10.0 (0x41200000), got 11.0" in printed
    assert "kernel.cl:3 stored it in work-item (5)" in printed and "read in at offset 5" in printed


@pytest.mark.parametrize("pointer", ["float", "char", "void"])
@pytest.mark.parametrize("is_repeated", [False, True])
def test_rounding_is_measured_amid_garbage(capture, cli, pointer, is_repeated):
    source = f"""kernel void k(global const float* in, global {pointer}* out) {{
        float sum = 0;
        for (int j = 0; j < 32; j++) sum += exp(in[get_global_id(0) + j]) / 3;
        ((global float*)out)[get_global_id(0)] = sum;
    }}"""
    values = np.random.default_rng(0).normal(size=100).astype("f4")
    values[-1] = 1e38
    sums = np.convolve(np.exp(values[:95].astype("f8")) / 3, np.ones(32), "valid").astype("f4")

    def launch(after):
        out = capture.buffer(sums if is_repeated else np.full(64, 1e38, "f4"), after)
        return capture(source, [capture.buffer(values), out], 64)

    assert "rounded:1" in cli("inspect", launch(sums))
    assert "out: 1 element wrong" in cli("inspect", launch(sums * np.float32([1.0002] + [1] * 63)), status=1)


def test_a_device_may_fuse_and_flush(doubling, cli):
    third = np.float32(1 / 3)
    fused = VALUES[:16].astype("f8") * third - VALUES[:16] * third
    body = "const float p = in[i] * 0.33333334f; out[i] = mad(in[i], 0.33333334f, -p);"
    assert "exact:1" in cli("inspect", doubling(body, fused))
    assert "rounded:1" in cli("inspect", doubling(body, fused), "--fusing", "separate")
    cli("inspect", doubling("out[i] = in[i] * 0x1p-140f;", np.zeros(16)))


def test_a_large_launch_is_sampled(capture, cli):
    source = """kernel void k(global int* out) {
        const size_t group = get_group_id(0) + get_num_groups(0) * get_group_id(1);
        if (get_local_id(0) == 0 && (group < 100 || group + 1 == LAST)) out[min(group, 100UL)] = 1;
    }"""

    def launch(count):
        out = capture.buffer(np.zeros(count, "i4"), np.ones(count, "i4"))
        return capture(source, [out], (2**24, 2**12), (64, 1), options=f"-DLAST={2**30}")

    printed = cli("inspect", launch(101), "--timeout", 0.01)
    assert "of its 1,073,741,824 work-groups ran, the first and the last among them" in printed
    assert f"work-item ({2**24 - 64}, 4095) writes out" in cli(
        "inspect", launch(100), "--timeout", 0.01, status=1
    )


def test_a_sample_that_changes_nothing_proves_nothing(capture, cli):
    source = "kernel void k(global int* out) { if (get_global_id(0) == 123456789) out[0] = 1; }"
    out = capture.buffer(np.zeros(1, "i4"), np.int32([2]))
    printed = cli("inspect", capture(source, [out], 2**30, 64), "--timeout", 0.01, status=3)
    assert "the work-groups that ran changed no buffer" in printed


def test_a_folder_of_launches(capture, doubling, cli):
    for _ in range(9):
        doubling(entry="twice")
    for _ in range(2):
        difference(capture)
    shutil.rmtree(doubling(entry="cut") / "Pre")
    steps = []
    summary = clref.inspect(".", jobs=1, progress=lambda done, total: steps.append((done, total)))
    assert steps == [(done, 12) for done in range(13)]
    assert [each.name for each in summary.tallies][8:11] == ["Enqueue_8_twice", "Enqueue_9_k", "Enqueue_10_k"]
    assert (summary.total.passed, summary.total.failed, summary.total.skips.total()) == (9, 2, 1)
    printed = cli("inspect", "Replay", "--jobs", 2, "--junit", "out.xml", status=1)
    assert "FAILED Enqueue_10_k: just as Enqueue_9_k" in printed
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["12", "2", "1"]
    assert "9 passed" in cli("inspect", ".", "--kernel", "tw*", "--jobs", 1)
    cli("inspect", ".", "--kernel", "Enqueue_0_twice,cut", "--jobs", 1, status=3)
    assert "the nearest is twice" in cli("inspect", ".", "--kernel", "twise", status=2)


def test_the_launches_of_two_processes_are_told_apart(doubling):
    for process in ("a", "b"):
        shutil.copytree(doubling(), f"dump/{process}/Replay/Enqueue_0_k")
    names = [each.name for each in clref.inspect("dump", jobs=1).tallies]
    assert names == ["a/Replay/Enqueue_0_k", "b/Replay/Enqueue_0_k"]
