"""Each op as the `op` of `verify`, against a kernel that is written straight from its definition."""

import pytest

from clref.conformance.verify.runner import verify

KERNEL = """
#define A(b, f, y, x) in0[INPUT0_GET_INDEX(b, f, y, x)]
#define C(b, f, y, x) in1[INPUT1_GET_INDEX(b, f, y, x)]
#define HERE A(b, f, y, x)
__kernel void run(BUFFERS, __global float* out) {
    int item = get_global_id(0);
    const int x = item % OUTPUT_SIZE_X, y = (item /= OUTPUT_SIZE_X) % OUTPUT_SIZE_Y;
    const int f = (item /= OUTPUT_SIZE_Y) % OUTPUT_FEATURE_NUM, b = item / OUTPUT_FEATURE_NUM;
    out[OUTPUT_GET_INDEX(b, f, y, x)] = RESULT;
}
"""
MAIN, ONE = "B, 3, 2, 2", "1, 1, 1, 1"
# For each op: its parameters, the shapes of its other inputs, and one element of its result.
WORK = {
    "activation": ({"function": "leaky_relu"}, ["1, 3, 1, 1"], "HERE < 0 ? HERE * C(0, f, 0, 0) : HERE"),
    "eltwise": ({"mode": "sub"}, ["2, 1, 1, 2"], "HERE - C(b, 0, 0, x)"),
    "scale": ({}, ["1, 3, 1, 1", ONE], "HERE * C(0, f, 0, 0) + *in2"),
    "quantize": (
        {"levels": 2},
        [ONE] * 4,
        "HERE <= *in1 || (HERE <= *in2 && 2 * HERE < *in1 + *in2) ? *in3 : *in4",
    ),
    "pooling": ({"size": [1, 2]}, [], "fmax(HERE, A(b, f, y, 1))"),
    "softmax": ({"axes": "x"}, [], "1 / (1 + exp(A(b, f, y, 1 - x) - HERE))"),
    "mvn": ({"axes": "x", "normalize_variance": False}, [], "(HERE - A(b, f, y, 1 - x)) / 2"),
    "reduce": ({"mode": "sum", "axes": "b", "keep_dims": False}, [], "A(0, b, f, y) + A(1, b, f, y)"),
    "concatenation": ({"axis": "f"}, ["2, 1, 2, 2"], "f < 3 ? HERE : C(b, 0, y, x)"),
    "crop": ({"offsets": {"f": 1}}, [], "A(b, f + 1, y, x)"),
    "permute": ({"order": "fyxb"}, [], "A(x, b, f, y)"),
    "reshape": ({"shape": [0, 0, -1]}, [], "A(b, f, y / 2, y % 2)"),
    "border": ({"lower": {"y": 2}, "mode": "edge"}, [], "A(b, f, max(y - 2, 0), x)"),
    "tile": ({"repeats": {"x": 2}}, [], "A(b, f, y, x % 2)"),
    "gather": (
        {"axis": "f"},
        ["1, 1, 1, 40"],
        "in1[f] >= -3 && in1[f] < 3 ? A(b, ((int)in1[f] + 3) % 3, y, x) : 0",
    ),
    "gemm": ({}, [MAIN], "A(b, f, y, 0) * C(b, f, 0, x) + A(b, f, y, 1) * C(b, f, 1, x)"),
    "deconvolution": (
        {"stride": 2, "groups": 3},
        ["3, 1, 2, 2"],
        "A(b, f, y / 2, x / 2) * C(f, 0, y % 2, x % 2)",
    ),
}


def verdict(folder, op, result):
    params, others, _ = WORK[op]
    tensors = {f"input{n}": {"dtype": "f32", "shape": shape} for n, shape in enumerate([MAIN, *others])}
    buffers = ", ".join(f"__global const float* in{n}" for n in range(len(tensors)))
    (folder / "kernel.cl").write_text(KERNEL.replace("BUFFERS", buffers).replace("RESULT", result))
    return verify(
        source=str(folder / "kernel.cl"),
        entry="run",
        args=[*tensors, "output"],
        global_size="OUTPUT_LENGTH",
        op=op,
        params=params,
        # OpenCL allows its exp 3 ULP and its divide 2.5; the sum adds 1 and our own softmax 5.
        ulp=12 * (op == "softmax"),
        output={"dtype": "f32"},
        **tensors,
        sizes={"B": [2, 2]},
        examples=1,
        jobs=1,
        shrink=0,
        save_to=None,
    )


@pytest.mark.parametrize("op", WORK)
def test_a_right_kernel_passes(tmp_path, op):
    summary = verdict(tmp_path, op, WORK[op][2])
    assert summary.verdict == "pass", summary


def test_a_wrong_kernel_fails(tmp_path):
    assert verdict(tmp_path, "permute", "A(y, b, f, x)").verdict == "fail"
