"""`clref init` writes a spec that fits the kernel, and that cannot pass before its truth is written."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"
QUICKLY = ("--device", "emulator", "--examples", 4, "--shrink", 0, "--jobs", 1)
COPY = "kernel void k(global const float* a, global float* b) { b[get_global_id(0)] = a[get_global_id(0)]; }"
FITTING = {
    "two outputs and a keyword": (
        """kernel void k(constant int* in, global int* low, global int* high, uint n) {
            const int i = get_global_id(0);
            low[i] = min(in[i], 0), high[i] = max(in[i], 0);
        }""",
        "np.minimum(in_, 0), np.maximum(in_, 0)",
    ),
    "in place, by vectors": (
        """enum Mode { PLAIN };
        kernel void k(global float4* v, float gain, enum Mode m) { v[get_global_id(0)] *= gain + m; }""",
        "gain * v",
    ),
    "sizes whose names are taken": (
        """kernel void k(global const float* a, global float* b, int n, int N, int group) {
            const int i = get_group_id(0) * get_local_size(0) + get_local_id(0) + 0 * get_global_id(0);
            if (i < n * N * group) b[i] = a[i] + group - N;
        }""",
        "a + (GROUP_ - N_)",
    ),
    "a stride and an offset": (
        """kernel void k(global float* src, global float* dst, int width, int height, int pitch, int offset) {
            const int x = get_global_id(0), y = get_global_id(1);
            dst[y * width + x] = src[offset + (height - 1 - y) * pitch + x];
        }""",
        "src[::-1]",
    ),
    "a required group and local memory": (
        """__attribute__((reqd_work_group_size(8, 1, 1)))
        kernel void k(global const half* a, global half* b, local float* own, int n) {
            const int i = get_global_id(0);
            if (i >= n) return;
            own[get_local_id(0)] = vload_half(i, a);
            vstore_half(-own[get_local_id(0)], i, b);
        }""",
        "-a",
    ),
    "images": (
        """kernel void k(int global_size_dim0, read_only image2d_t a, write_only image2d_t b, int2 shift) {
            const int2 at = (int2)(get_global_id(0), get_global_id(1));
            if (at.x < global_size_dim0) write_imagef(b, at, read_imagef(a, at) + (float)(shift.x - shift.y));
        }""",
        "a + (SHIFT_0 - SHIFT_1)",
    ),
    "an image beside the macros of clDNN": (
        """KERNEL(k)(write_only image2d_t b) {
            const int row = get_global_id(2) * OUTPUT_SIZE_Y + get_global_id(1);
            write_imagef(b, (int2)(get_global_id(0), row), 1.0f);
        }""",
        "np.ones((B, F, Y, 4 * X))",
    ),
    "an image of a buffer": (
        """kernel void k(read_only image1d_buffer_t a, global float4* b) {
            b[get_global_id(0)] = read_imagef(a, (int)get_global_id(0));
        }""",
        "a",
    ),
    "byte strides": (
        """kernel void k(global char* src0, ulong offset0, global char* dst, int ne00, ulong nb01, ulong nb02,
                         ulong nb03, ulong nb1, ulong nb2, ulong nb3) {
            src0 += offset0 + get_group_id(0) * nb01 + get_group_id(1) * nb02 + get_group_id(2) * nb03;
            dst += get_group_id(0) * nb1 + get_group_id(1) * nb2 + get_group_id(2) * nb3;
            for (int i = get_local_id(0); i < ne00; i += get_local_size(0))
                ((global float*)dst)[i] = -((global float*)src0)[i];
        }""",
        "-src0",
    ),
    "the macros of clDNN, in five axes": (
        """KERNEL(k)(const global INPUT0_TYPE* a, const global INPUT1_TYPE* b, global OUTPUT_TYPE* c) {
            const int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2) % OUTPUT_SIZE_Z;
            const int rest = get_global_id(2) / OUTPUT_SIZE_Z;
            const int f = rest % OUTPUT_FEATURE_NUM, n = rest / OUTPUT_FEATURE_NUM;
            c[OUTPUT_GET_INDEX(n, f, z, y, x)] =
                a[INPUT0_GET_INDEX(n, f, z, y, x)] - b[INPUT1_GET_INDEX(n, f, z, y, x)];
        }""",
        "a - b",
    ),
}


def start(cli, source, *options):
    Path("k.cl").write_text(source)
    written = json.loads(cli("init", "k.cl", "--json", *options))
    return Path(written["spec"]), Path(written["truth"])


def write_truth(path, expression):
    path.write_text(re.sub(r"raise Not.*", f"return {expression}", path.read_text()))


@pytest.mark.parametrize("name", FITTING)
def test_only_the_truth_is_left_to_write(cli, name):
    source, expression = FITTING[name]
    spec, truth = start(cli, source)
    assert "the truth is not written yet" in cli("verify", spec, *QUICKLY, status=2)
    write_truth(truth, expression)
    cli("verify", spec, *QUICKLY)


def test_the_example_of_the_manual(cli):
    shutil.copy(EXAMPLES / "start/axpy.cl", "axpy.cl")
    assert Path("axpy.cl").read_text() in (EXAMPLES.parent / "docs/init.md").read_text()
    for folder, expression, status in (("right", "alpha * x + y", 0), ("wrong", "alpha * y + x", 1)):
        cli("init", "axpy.cl", "-o", folder)
        write_truth(Path(folder, "axpy_truth.py"), expression)
        cli("verify", f"{folder}/axpy.toml", *QUICKLY, status=status)


def test_the_hints_are_valid_lines(cli):
    source = (
        "kernel void k(global const int* a, global int* b) { b[get_global_id(0)] = a[get_global_id(0)]; }"
    )
    spec, truth = start(cli, source)
    text, count = re.subn(r"(?m)^# (\w+ = )", r"\1", spec.read_text())
    assert count == 4
    spec.write_text(text)
    write_truth(truth, "a")
    cli("verify", spec, *QUICKLY)


@pytest.mark.parametrize("name", ["k.toml", "k_truth.py"])
def test_nothing_is_overwritten(cli, name):
    Path("k.cl").write_text(COPY)
    Path(name).write_text("mine")
    assert f"{name} exists" in cli("init", "k.cl", status=2)
    assert {each.name: each.read_text() for each in Path().iterdir()} == {"k.cl": COPY, name: "mine"}


def test_one_of_several_kernels(cli):
    source = COPY + COPY.replace(" k(", " other(")
    spec, _ = start(cli, source, "--entry", "other")
    assert (spec.name, tomllib.loads(spec.read_text())["entry"]) == ("other.toml", "other")
    assert "--entry: k, other" in cli("init", "k.cl", status=2)
    assert "the nearest is other" in cli("init", "k.cl", "--entry", "otter", status=2)


def test_a_made_up_macro_never_reaches_the_spec(cli):
    source = """kernel void k(global const REAL4* a, global REAL4* b) {
        const REAL4 V = a[get_global_id(0)];
        b[get_global_id(0)] = APPLY(V) * GAIN;
    }"""
    spec, truth = start(cli, source)
    write_truth(truth, "0 * a")
    assert "REAL4" in cli("verify", spec, *QUICKLY, status=2)
    text = spec.read_text()
    for name, value in {"REAL4": '"float4"', "APPLY": '"fabs"', "GAIN": "3"}.items():
        text = text.replace(f"# {name} =", f"{name} = {value}")
    spec.write_text(text)
    truth.write_text(truth.read_text().replace("0 * a", "3 * abs(a)"))
    cli("verify", spec, *QUICKLY)


def test_options_and_headers_go_into_the_spec(cli):
    Path("my headers").mkdir()
    Path("my headers/h.h").write_text("#ifdef SECOND\n#define MORE global const T* b,\n#endif\n")
    source = """#include "h.h"
    kernel void k(global const T* a, MORE global T* c) { const int i = get_global_id(0); c[i] = SUM; }"""
    options = ("-DT=float", "-D", "SECOND", "-D", "SUM=a[i] + b[i]", "-I", "my headers", "-o", "specs/k")
    spec, truth = start(cli, source, *options)
    write_truth(truth, "a + b")
    cli("verify", spec, *QUICKLY)


def test_weights_and_a_bias_get_their_tables(cli):
    source = """KERNEL(k)(const global INPUT0_TYPE* input, global OUTPUT_TYPE* output,
                          const global FILTER_TYPE* weights, const global BIAS_TYPE* biases) {}"""
    spec, _ = start(cli, source)
    assert tomllib.loads(spec.read_text())["args"] == ["input0", "output", "weights", "bias"]
    assert "not written yet" in cli("verify", spec, *QUICKLY, status=2)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("float f(float x) { return x; }", "has no kernel"),
        ("kernel void k(global float* a) { a[0] = typo; }", "k.cl:1:41: error"),
        ("kernel void k(global float* a) { a[0] = PAIR.x; }", "needs macros from its host: PAIR"),
        ("kernel void k(global const float* a) {}", "nothing to compare"),
        ("kernel void k(global float* a, sampler_t s) {}", "cannot give `sampler_t s`"),
    ],
)
def test_what_cannot_be_started_leaves_no_file(cli, source, words):
    Path("k.cl").write_text(source)
    assert words in cli("init", "k.cl", status=2)
    assert [each.name for each in Path().iterdir()] == ["k.cl"]
