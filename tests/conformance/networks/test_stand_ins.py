"""A kernel with a spec of `clref verify`, in the place of a layer's."""

from pathlib import Path

import numpy as np
import pytest

import clref
from clref.networks import Network, compare_network

SEVENTEEN = Path(__file__).parents[3] / "examples" / "seventeen"
INPUTS = {"x": np.random.default_rng(2).standard_normal((1, 17, 2, 3), np.float32)}
BLOCKED = {"format": "b_fs_yx_fsv16"}
KERNEL = """__kernel void mine(__global const float* input, __global float* output) {
    const int x = get_global_id(0), y = get_global_id(1), f = get_global_id(2);
    const int from = INPUT0_GET_INDEX(0, f, y, x), to = OUTPUT_GET_INDEX(0, f, y, x);
    output[to] = 2 * input[from];
    %s;
}"""


def doubling(**first):
    network = Network()
    x = network.reorder(network.input("x", "f32:bfyx:1x17x2x3"), name="blocked", **(first or BLOCKED))
    for name in ("doubled", "again"):
        x = network.activation(x, function="linear", a=2, name=name)
    network.softmax(x, name="scores")
    return network


@pytest.fixture
def spec(tmp_path):
    def make(statement="", **keys):
        source = tmp_path / f"{len(list(tmp_path.iterdir()))}.cl"
        source.write_text(KERNEL % statement)
        tensors = {"input0": BLOCKED, "output": BLOCKED}
        return {"source": source, "args": ["input0", "output"], "global_size": "X, Y, F", **tensors, **keys}

    return make


def compare(stand_ins, network=None, inputs=INPUTS, save_to=None, **options):
    return compare_network(network or doubling(), inputs, stand_ins=stand_ins, save_to=save_to, **options)


@pytest.mark.parametrize("isolated", [False, True])
def test_a_wrong_kernel_is_named_and_its_case_replays_with_the_fix(tmp_path, isolated):
    report = compare({"again": SEVENTEEN / "scale.toml"}, save_to=tmp_path, isolated=isolated)
    assert (report.layer, report.agreed) == ("again", ["blocked", "doubled"])
    assert "6 elements never written, at b=0 f=16" in str(report)
    assert clref.replay(report.saved).verdict == "fail"
    assert clref.replay(report.saved, sources=[SEVENTEEN / "scale_fixed.cl"]).verdict == "pass"


def test_a_right_kernel_feeds_the_next_layer():
    network = doubling(output="f32:b_fs_yx_fsv16:1x17x2x3:x=1+2")
    report = compare({"doubled": SEVENTEEN / "scale_fixed.toml"}, network)
    assert report.agreed == ["blocked", "doubled", "again", "scores"]
    assert np.array_equal(report.outputs["scores"], network.run(clref.Reference(), INPUTS)["scores"].numpy())


@pytest.mark.parametrize("size", [2, {"one_of": [2]}])
def test_a_size_with_one_value_reaches_the_kernel(spec, size):
    keys = spec("output[to] = WIDTH * input[from]", sizes={"W": size}, defines={"WIDTH": "W"})
    assert compare({"doubled": keys})


def test_a_tolerated_difference_does_not_fail_later_layers(spec):
    rough = "output[to] = as_float(as_int(output[to]) + 3)"
    report = compare({"doubled": spec(rough)})
    assert (report.layer, "ulp" in str(report).lower()) == ("doubled", False)
    assert compare({"doubled": spec(rough, ulp=3)})


@pytest.mark.parametrize(
    ("term", "keys", "verdict"),
    [
        ("in[k]", {}, "pass"),
        ("in[k]", {"rtol": 0}, "fail"),
        ("in[k] * 1.0001f", {}, "fail"),
        ("(k ? in[k] : 0)", {}, "fail"),
    ],
)
def test_the_rounding_of_a_sum_in_another_order_is_measured(tmp_path, term, keys, verdict):
    (tmp_path / "dot.cl").write_text(
        f"""__kernel void backwards(__global const float* in, __global const float* w, __global float* out) {{
            const int o = get_global_id(0);
            float sum = 0;
            for (int k = 39; k >= 0; k--) sum += {term} * w[o * 40 + k];
            out[o] = sum;
        }}"""
    )
    spec = {"source": tmp_path / "dot.cl", "args": ["input0", "weights", "output"], "global_size": "8"}
    spec |= {"op": "fully_connected", "input0": {}, "weights": {}, "output": {}, **keys}
    random, network = np.random.default_rng(0), Network()
    weights, values = random.standard_normal((8, 40), np.float32), random.standard_normal((1, 40), np.float32)
    layer = network.fully_connected(network.input("x", "f32:bfyx:1x40x1x1"), weights, name="dot")
    network.activation(layer, function="relu")
    report = compare({"dot": spec}, network, {"x": values.reshape(1, 40, 1, 1)}, save_to=tmp_path)
    assert report.verdict == verdict, report
    assert verdict == "pass" or clref.replay(report.saved).verdict == "fail"


def test_a_failure_says_when_rounding_could_not_be_measured(spec):
    keys = spec("\n#ifndef POCL_DEVICE_ADDRESS_BITS\n#error only PoCL builds this\n#endif\noutput[to] += 1")
    report = compare({"doubled": keys}, device="pocl")
    assert (report.layer, "rounding could be measured: the emulator" in str(report)) == ("doubled", True)


def test_lanes_that_one_kernel_dirties_fail_the_next_that_relies_on_them(spec):
    dirties = spec("if (f == 16) output[to + 1] = 1")
    relies = spec("if (f == 16) output[to] += input[from + 1]", input0={**BLOCKED, "lanes": "zero"})
    assert compare({"doubled": dirties})
    assert compare({"again": relies})
    assert compare({"doubled": dirties, "again": relies}).layer == "again"
    assert compare({"again": {**relies, "input0": BLOCKED}}).layer == "again"


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("output[to + (1L << 54)] = 1", "crashed"),
        ("output[-1] = 1", "written before the start, at offset=-1"),
    ],
)
def test_a_stray_write_is_a_failure_of_its_layer(spec, statement, words):
    report = compare({"doubled": spec(statement)})
    assert (report.verdict, report.layer, words in str(report)) == ("fail", "doubled", True)


@pytest.mark.parametrize("value", [0, np.nan])
def test_zeros_and_nans_prove_nothing(spec, value):
    report = compare({"doubled": spec("output[to] *= 3")}, inputs={"x": np.full_like(INPUTS["x"], value)})
    assert (report.verdict, bool(report)) == ("inconclusive", False)


@pytest.mark.parametrize("size", [8, 32])
def test_it_gets_the_sub_group_size_of_its_spec(spec, size):
    keys = spec(
        "if (get_max_sub_group_size() != 8) output[to] = 0", sub_group_size=size, local_size="1, 1, 1"
    )
    assert compare({"doubled": keys}, device="emulator").passed == (size == 8)


def test_weights_come_in_the_format_of_the_spec(tmp_path):
    (tmp_path / "dot.cl").write_text(
        """__kernel void dot_product(__global const float* in, __global const float* w, __global float* out) {
            const int o = get_global_id(0);
            out[o] = in[0] * w[o] + in[1] * w[3 + o];
        }"""
    )
    keys = {"source": tmp_path / "dot.cl", "args": ["input0", "weights", "output"], "global_size": "3"}
    keys |= {"op": "fully_connected", "input0": {}, "weights": {"format": "yxio"}, "output": {}}
    network = Network()
    network.fully_connected(network.input("x", "f32:bfyx:1x2x1x1"), [[1, 2], [3, 4], [5, 6]], name="dot")
    report = compare({"dot": keys}, network, {"x": np.float32([1, 10]).reshape(1, 2, 1, 1)})
    assert report.outputs["dot"].ravel().tolist() == [21, 43, 65]


@pytest.mark.parametrize(
    ("layout", "keys", "message"),
    [
        ("f32:byxf:1x17x2x3", {}, "its input0 takes b_fs_yx_fsv16, but blocked is f32:byxf"),
        ("f16:b_fs_yx_fsv16:1x17x2x3", {}, "takes f32"),
        ("f32:b_fs_yx_fsv16:1x17x2x3:x=1", {}, "takes no padding on x"),
        ("f32:b_fs_yx_fsv16:1x17x2x3:x=1", {"input0": {**BLOCKED, "pad": "x", "fill": 1}}, "fill value 1"),
        (
            "f32:b_fs_yx_fsv16:1x17x2x3",
            {"sizes": {"W": {"one_of": [1, 2]}}, "defines": {"WIDTH": "W"}},
            "its define WIDTH uses the size W",
        ),
        ("f32:b_fs_yx_fsv16:1x17x2x3", {"assume": "F % 16 == 0"}, "does not hold"),
        (
            "f32:b_fs_yx_fsv16:1x17x2x3",
            {"input1": {}, "args": ["input0", "input1", "output"]},
            "its inputs are input0, input1",
        ),
    ],
)
def test_a_spec_that_rules_the_layer_out_is_refused(spec, layout, keys, message):
    with pytest.raises(clref.Error, match=f"the stand-in for doubled: .*{message}"):
        compare({"doubled": spec(**keys)}, doubling(output=layout))


def test_other_mistakes_are_explained(spec):
    for stand_ins, options, message in [
        ({"dubled": spec()}, {}, "unknown layer .dubled."),
        ({"doubled": clref.Kernel}, {}, "put a class in kernels="),
        ({"doubled": "missing.toml"}, {}, "cannot read"),
        ({"doubled": spec()}, {"kernels": {"doubled": "activation_general"}}, "only one"),
    ]:
        with pytest.raises(clref.Error, match=message):
            compare(stand_ins, **options)
