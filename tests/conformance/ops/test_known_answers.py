"""Both engines against values that were worked out from the definitions."""

import math

import numpy as np
import pytest

from clref import Layout

NAN, INF = math.nan, math.inf
MIN64 = -(2**63)


def row(values, dtype="f4"):
    return np.array(values, dtype).reshape(1, 1, 1, -1)


def counting(*shape, dtype="f4"):
    return np.arange(math.prod(shape)).astype(dtype).reshape(shape)


def assert_holds(actual, expected):
    """The text tells -0 from +0, and lets NaN equal NaN."""
    assert repr(actual.ravel().tolist()) == repr(np.array(expected, actual.dtype).ravel().tolist())


@pytest.mark.parametrize(
    ("function", "params", "given", "expected"),
    [
        ("relu", {}, [-2, -0.0, 3, NAN], [0, -0.0, 3, NAN]),
        ("leaky_relu", {"a": 0.25}, [-2, 3, NAN], [-0.5, 3, NAN]),
        ("relu_negative_slope", {}, [-2, 3], [0, 3]),
        ("clamp", {"a": -1, "b": 6}, [-2, 3, 7, NAN], [-1, 3, 6, NAN]),
        ("clamp", {"a": 2, "b": 1}, [0, 3], [2, 2]),
        ("linear", {"a": 2, "b": 1}, [-2, 3], [-3, 7]),
        ("hard_sigmoid", {"a": 0.25, "b": 0.5}, [-3, 1, 3], [0, 0.75, 1]),
        ("abs", {}, [-2, -0.0], [2, 0]),
        ("negative", {}, [2, 0], [-2, -0.0]),
        ("negation", {}, [2, 0, -0.0, NAN], [0, 1, 1, 0]),
        ("sign", {}, [-2, -0.0, 3, NAN], [-1, -0.0, 1, NAN]),
        ("square", {}, [-3], [9]),
        ("sqrt", {}, [9, -0.0, -1], [3, -0.0, NAN]),
        ("reciprocal", {}, [4, -0.0], [0.25, -INF]),
        ("floor", {}, [-0.5, 1.5], [-1, 1]),
        ("ceil", {}, [-0.5, 1.5], [-0.0, 2]),
        ("softsign", {}, [3, -INF], [0.75, -1]),
        ("exp", {}, [0, -INF, INF, 89, -104, NAN], [1, 0, INF, INF, 0, NAN]),
        ("log", {}, [1, 0, -0.0, INF, -1, NAN], [0, -INF, -INF, INF, NAN, NAN]),
        ("tanh", {}, [-0.0, 20, -INF, NAN], [-0.0, 1, -1, NAN]),
        ("logistic", {}, [0, -INF, INF, NAN], [0.5, 0, 1, NAN]),
        ("softrelu", {}, [200, -INF, INF, NAN], [200, 0, INF, NAN]),
        ("elu", {"a": 2}, [-INF, 3, NAN], [-2, 3, NAN]),
        ("selu", {"a": 2, "b": 3}, [-INF, 3], [-6, 9]),
        ("pow", {"a": 3}, [-3, 7, -0.0], [-27, 343, -0.0]),
        ("pow", {}, [NAN, 0], [1, 1]),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_activation(engine, function, params, given, expected, dtype):
    assert_holds(engine.activation(row(given, dtype), function=function, **params), expected)


def test_activation_of_integers_saturates(engine):
    assert_holds(engine.activation(row([-128, 5], "i1"), function="abs"), [127, 5])
    assert_holds(engine.activation(row([0, 5], "u1"), function="negative"), [0, 0])
    assert_holds(
        engine.activation(row([2**60 + 1, -4], "i8"), function="clamp", a=-1.5, b=INF), [2**60 + 1, -1]
    )


def test_per_channel_relu(engine):
    x = np.array([-4, 4, -4, 4], "f4").reshape(1, 2, 1, 2)
    assert_holds(engine.activation(x, [0.5, 2], function="leaky_relu"), [-2, 4, -8, 4])


@pytest.mark.parametrize("function", ["relu", "relu_negative_slope", "clamp"])
def test_a_fused_activation_gives_the_bits_of_a_separate_one(engine, function):
    x = np.arange(2**16, dtype="u2").view("f2")[1::7].reshape(1, 1, 1, -1)
    params = {"function": function, **{"relu": {}, "clamp": {"a": -0.1, "b": 6.1}}.get(function, {"a": 0.1})}
    one = np.ones((1, 1, 1, 1), "f2")
    separate = engine.activation(engine.convolution(x, one), **params)
    assert_holds(separate, engine.convolution(x, one, activation=params))


@pytest.mark.parametrize(
    ("mode", "dtype", "a", "b", "expected"),
    [
        ("sub", "f4", [5], [7], [-2]),
        ("squared_diff", "i4", [5], [8], [9]),
        (
            "mod",
            "f4",
            [7, -7, 7, -6, 1, 2.0**127],
            [3, 3, -3, 3, 0, 3 * 2.0**-100],
            [1, -1, 1, -0.0, NAN, 2.0**-99],
        ),
        ("floor_mod", "f4", [7, -7, 7, -6, 6], [3, 3, -3, 3, -3], [1, 2, -2, 0, -0.0]),
        ("mod", "i8", [-7, 7, 7, MIN64], [3, -3, 0, -1], [-1, 1, 0, 0]),
        ("floor_mod", "i4", [-7, 7, 7], [3, -3, 0], [2, -2, 0]),
        ("div", "i8", [-7, 7, 7, MIN64], [2, -2, 0, -1], [-3, -3, 0, MIN64]),
        ("div", "i1", [-128], [-1], [127]),
        ("sum", "u1", [200], [100], [255]),
        ("sum", "i8", [2**63 - 1, 2**53], [1, 1], [MIN64, 2**53 + 1]),
        ("max", "f2", [NAN, 1, NAN, -0.0, 0], [2, NAN, NAN, 0, -0.0], [2, 1, NAN, 0, 0]),
        ("min", "f4", [NAN, 1, -0.0, 0], [2, NAN, 0, -0.0], [2, 1, -0.0, -0.0]),
        (
            "pow",
            "f4",
            [-2, -2, 1, -1, -INF, 0, 3],
            [3, 0.5, NAN, INF, 0.5, -1, 13],
            [-8, NAN, 1, 1, INF, INF, 3**13],
        ),
        ("pow", "i4", [3, -1, 2, 0, 2], [4, -3, -1, 0, 40], [81, -1, 0, 1, 2**31 - 1]),
    ],
)
def test_eltwise(engine, mode, dtype, a, b, expected):
    result = engine.eltwise(row(a, dtype), row(b, dtype), mode=mode)
    assert result.dtype == dtype
    assert_holds(result, expected)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        *{"eq": "0100", "ne": "1011", "lt": "1000", "le": "1100", "gt": "0010", "ge": "0110"}.items(),
        *{"logic_and": "0111", "logic_or": "1111", "logic_xor": "1000"}.items(),
    ],
)
def test_comparisons_and_logic_give_i8(engine, mode, expected):
    result = engine.eltwise(row([0, 1, 2, NAN]), row([1]), mode=mode)
    assert (result.dtype, "".join(map(str, result.ravel()))) == (np.int8, expected)


def test_eltwise_broadcasts_operands_of_separate_layouts(engine):
    arrays = counting(2, 17, 1, 3), counting(1, 17, 2, 1, dtype="f2"), counting(2, 1, 1, 1, dtype="i1")
    layouts = "f32:b_fs_yx_fsv16:2x17x1x3:f=3", "f16:yxfb:1x17x2x1:y=1", "i8:byxf_af32:2x1x1x1"
    tensors = map(engine.tensor, arrays, layouts)
    result = engine.eltwise(*tensors, mode="sum", coefficients=(2, -1, 0.5), output="f32:fyxb:2x17x2x3:x=1")
    assert_holds(result.numpy(), 2 * arrays[0] - arrays[1] + 0.5 * arrays[2])


def test_eltwise_rounds_to_f16_only_at_the_end(engine):
    assert_holds(engine.eltwise(*(row([n], "f2") for n in (2048, 1, 1)), mode="sum"), [2050])


def test_scale(engine):
    assert_holds(engine.scale(counting(1, 2, 1, 2), [2, -1], row([10, 20])), [10, 22, 8, 17])
    assert_holds(engine.scale(row([0]), [-1]), [-0.0])


def test_quantize_sends_ties_away_from_zero(engine):
    result = engine.quantize(row([-1, 0, 0.4, 0.5, 2.5, 4, 5, NAN]), [0], [4], [10], [18], levels=5)
    assert_holds(result, [10, 10, 10, 12, 16, 18, 18, NAN])


def test_pooling_rounds_its_size_up_but_starts_no_window_past_the_data(engine):
    assert_holds(engine.pooling(row([1, 2, 3, 4, 5]), size=(1, 2), stride=2), [2, 4, 5])
    assert_holds(engine.pooling(row([1, 2, 3]), size=(1, 2), stride=2, input_offset=(0, -1)), [1, 3])
    assert_holds(engine.pooling(row([1, 2, 3]), size=2**30), [3])


@pytest.mark.parametrize(("mode", "expected"), [("average", [3, 9, 6]), ("average_no_padding", [4.5, 9, 12])])
def test_an_average_counts_padding_but_not_overhang(engine, mode, expected):
    window = {"size": (1, 3), "stride": 2, "input_offset": (0, -1)}
    assert_holds(engine.pooling(row([3, 6, 9, 12]), mode=mode, **window), expected)


def test_pooling_never_takes_padding_for_a_value(engine):
    x = engine.tensor(row([-3, -2, NAN, NAN]), "f32:bfyx:1x1x1x4:x=1,fill=9")
    assert_holds(engine.pooling(x, size=(1, 2), input_offset=(0, -1)).numpy(), [-3, -2, -2, NAN, NAN])


def test_an_average_of_bytes_rounds_half_away_from_zero(engine):
    assert_holds(
        engine.pooling(row([-1, -2, 127, 126], "i1"), mode="average", size=(1, 2), stride=2), [-2, 127]
    )


def test_softmax(engine):
    x = np.full((2, 2, 1, 2), 1000, "f4")
    for axes, share in ((None, 0.25), ("f", 0.5), ("y", 1), ("all", 0.125)):
        assert_holds(engine.softmax(x, axes=axes), [share] * 8)
    rows = np.array([[-INF, 3], [NAN, 3], [INF, 3], [-INF, -INF]], "f4")
    assert_holds(engine.softmax(rows), [0, 1, *[NAN] * 6])


@pytest.mark.parametrize(
    ("mode", "expected"),
    {
        "sum": -1,
        "prod": -12,
        "max": 3,
        "min": -4,
        "mean": -0.5,
        "sum_square": 25,
        "l1": 7,
        "l2": 5,
        "and": 1,
    }.items(),
)
@pytest.mark.parametrize("dtype", ["f2", "i4"])
def test_reduce(engine, mode, expected, dtype):
    assert engine.reduce(row([3, -4], dtype), mode=mode, axes="x").item() == expected


def test_reduce_removes_the_axes_that_it_reduced(engine):
    x = counting(2, 3, 4, 5)
    result = engine.reduce(x, mode="sum", axes="yb", keep_dims=False)
    assert result.shape == (3, 5, 1, 1)
    assert_holds(result, x.sum((0, 2)))


def test_sums_are_pairwise(engine):
    # In one chain, each 1 would be rounded away.
    assert engine.reduce(row([2**24, 0, 1, 1, 1, 1]), mode="sum").item() == 2**24 + 4


def test_log_sum_exp_does_not_overflow(engine):
    rows = np.array([[1e30, 1e30], [-INF, -INF], [INF, 1], [NAN, 1]], "f4")
    assert_holds(engine.reduce(rows, mode="log_sum_exp", axes="f"), [1e30, -INF, INF, NAN])


def test_mvn(engine):
    x = np.array([1, 5, 7, 7], "f4").reshape(1, 2, 1, 2)
    assert_holds(engine.mvn(x), [-1, 1, 0, 0])
    assert_holds(engine.mvn(x, across_channels=True, normalize_variance=False), [-4, 0, 2, 2])
    assert_holds(engine.mvn(x, across_channels=True, epsilon=10), [-1, 0, 0.5, 0.5])


@pytest.mark.parametrize(
    ("mode", "expected"),
    {
        "zero": "001230",
        "edge": "111233",
        "mirror": "211233",
        "mirror_101": "321232",
        "wrap": "231231",
    }.items(),
)
def test_border(engine, mode, expected):
    result = engine.border(row([1, 2, 3], "u1"), lower={"x": 2}, upper={"x": 1}, mode=mode)
    assert "".join(map(str, result.ravel())) == expected


def test_a_constant_border_holds_any_value_of_its_type(engine):
    assert_holds(engine.border(row([1], "i8"), upper={"b": 1}, value=-(2**62) - 1), [1, -(2**62) - 1])
    assert_holds(engine.border(row([1], "i1"), lower={"f": 1}, value=300), [127, 1])


def test_remappings_name_axes_by_letter(engine):
    x = counting(2, 3, 4, 5)
    for result, expected in (
        (engine.permute(x, order="xbyf"), np.einsum("bfyx->xbyf", x)),
        (engine.crop(x, offsets={"y": 1, "f": 2}, sizes={"y": 2}, upper={"x": 3}), x[:, 2:, 1:3, :2]),
        (engine.crop(x, offsets=(1, 0, 0, 2), sizes=(1, 2, 3, 1)), x[1:, :2, :3, 2:3]),
        (engine.tile(x, repeats={"y": 2}), np.concatenate([x, x], 2)),
        (engine.concatenation(x, x[:, :, :1], -x, axis="y"), np.concatenate([x, x[:, :, :1], -x], 2)),
        (engine.reshape(x, shape=(-1, 0, 2, 2, 2)), x.reshape(5, 3, 2, 2, 2)),
        (engine.gather(x, [3, 0], axis="y"), x[:, :, [3, 0]]),
    ):
        np.testing.assert_array_equal(result, expected, strict=True)


def test_reshape_keeps_the_logical_order_in_any_format(engine):
    x = engine.tensor(counting(2, 3, 2, 2), "f32:yxfb:2x3x2x2")
    result = engine.reshape(x, shape=(4, 6))
    assert result.layout == Layout.parse("f32:yxfb:4x6x1x1")
    assert_holds(result.numpy(), range(24))


def test_gather_counts_back_from_the_end_and_gives_zero_out_of_range(engine):
    indices = row([-1, -3, -4, 3, 2**32 + 1], "i8")
    assert_holds(engine.gather(row([7, 8, 9]), indices, axis="x"), [9, 7, 0, 0, 0])


def test_remappings_keep_the_payload_of_a_nan(engine):
    x = row([0x7C01, 0xFE55], "u2").view("f2")
    result = engine.border(engine.tile(x, repeats={"x": 2}), lower={"x": 1}, mode="edge")
    assert result.view("u2").ravel().tolist() == [0x7C01, 0x7C01, 0xFE55, 0x7C01, 0xFE55]


def test_gemm_repeats_by_modulo_and_scales_the_addend_by_beta_alone(engine):
    a, b, c = counting(4, 1, 3, 2), counting(2, 3, 3, 2), counting(1, 1, 1, 2)
    result = engine.gemm(a, b, c, alpha=2, beta=3, transpose_input0=True)
    assert_holds(result, 2 * a.mT @ np.concatenate([b, b]) + 3 * c)
    assert_holds(engine.gemm(row([2]), row([3]), row([NAN])), [6])


def test_deconvolution(engine):
    x, weights = row([1, 10]), np.array([1, 2, 3, 0, 0, INF], "f4").reshape(2, 1, 1, 3)
    assert_holds(engine.deconvolution(x, weights, stride=2), [1, 2, 13, 20, 30, 0, 0, INF, 0, INF])
    trimmed = engine.deconvolution(x, weights[:1], [-5], stride=2, input_offset=(0, -1), activation="relu")
    assert_holds(trimmed, [0, 8, 15])
