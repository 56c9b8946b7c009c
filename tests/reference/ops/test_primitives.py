"""The reference against plain formulas in float64, and the errors of the descriptors."""

import inspect

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

from clref import Arithmetic, Error, Layout, OpenCL, Reference, strategies
from clref.conformance.generation.drawing import built
from clref.conformance.generation.ops import build_problem
from clref.conformance.generation.picker import Scope
from clref.layouts.arithmetic import FLOAT64
from clref.layouts.ops import OPS
from clref.reference.ops import evaluate

reference, exact = Reference(), Reference(Arithmetic("f64"))


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def float_problems(op):
    problems = built(lambda pick: build_problem(op, pick), Scope(dtypes=("f32",)))
    return problems.filter(lambda problem: problem.input.dtype.name == "f32")


def arrays_of(problem):
    return {
        role: np.abs(normal(*each.shape) * 3).astype(each.dtype.numpy)
        for role, each in problem.inputs.items()
    }


@settings(max_examples=40)
@given(float_problems("convolution"))
def test_convolution_against_its_formula(problem):
    op, arrays = problem.op, arrays_of(problem)
    source, weights = arrays["input"].astype(float), arrays["weights"].astype(float)
    outputs, channels = weights.shape[:2]
    expected = np.zeros(problem.output.shape) + arrays.get("bias", 0)
    for y, x, j, i in np.ndindex(*expected.shape[2:], *weights.shape[2:]):
        row = op.input_offset[0] + y * op.stride[0] + j * op.dilation[0]
        column = op.input_offset[1] + x * op.stride[1] + i * op.dilation[1]
        if 0 <= row < source.shape[2] and 0 <= column < source.shape[3]:
            features = np.arange(outputs)[:, None] // (outputs // op.groups) * channels + np.arange(channels)
            expected[:, :, y, x] += (source[:, features, row, column] * weights[:, :, j, i]).sum(-1)
    if op.activation.function == "clamp":
        expected = expected.clip(np.float32(op.activation.a), np.float32(op.activation.b))
    np.testing.assert_allclose(evaluate(problem, arrays, FLOAT64), expected, rtol=1e-13)
    # Positive terms: each of the n steps and the bias adds a relative error of at most 2^-24.
    np.testing.assert_allclose(evaluate(problem, arrays), expected, rtol=(weights[0].size + 2) * 2**-24)


@settings(max_examples=30)
@given(float_problems("fully_connected"))
def test_fully_connected_against_its_float64_mode(problem):
    arrays = arrays_of(problem)
    bound = (arrays["weights"][0].size + 2) * 2**-24
    np.testing.assert_allclose(evaluate(problem, arrays), evaluate(problem, arrays, FLOAT64), rtol=bound)


def test_fully_connected_pairs_flat_weights_in_f_y_x_order():
    source, weights = normal(2, 2, 2, 3), normal(4, 12)
    expected = source.reshape(2, 12).astype(float) @ weights.T.astype(float)
    np.testing.assert_allclose(exact.fully_connected(source, weights)[..., 0, 0], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("accumulation", "total"),
    [("fma_chain", 2048), ("f32_sum_of_rounded_products", 4096), ("f32_fma_chain", 4096)],
)
def test_accumulations(accumulation, total):
    row = ones(1, 4096, dtype="f2")
    assert reference.fully_connected(row, row, accumulation=accumulation).item() == total


def test_quantised_fully_connected_scales_without_a_bias_and_saturates():
    source, weights = np.array([[100, 100]], "i1"), np.array([[1, 1], [-1, -1], [1, 0]], "i1")
    assert reference.fully_connected(source, weights).ravel().tolist() == [127, -128, 100]
    assert reference.fully_connected(source, weights, output_qf=0.125).ravel().tolist() == [25, -25, 13]
    assert reference.fully_connected(source, weights, dtype="u8").ravel().tolist() == [200, 0, 100]


@pytest.mark.parametrize(
    ("region", "divider", "first", "last"),
    [
        ("across_channel", "size", 0.5, 2 / 3),
        ("across_channel", "next_odd", 0.6, 0.75),
        ("within_channel", "next_odd", 9 / 13, 0.9),
        ("within_channel", "size", 0.5, 0.8),
        ("within_channel", "clipped", 0.5, 0.5),
    ],
)
def test_even_lrn_windows(region, divider, first, last):
    result = reference.lrn(
        ones(1, 3, 3, 3), size=2, alpha=1, beta=1, norm_region=region, even_divider=divider
    )
    np.testing.assert_allclose([result.flat[0], result.flat[-1]], [first, last], rtol=2**-22)


def test_lrn_does_not_overflow_in_f16():
    result = reference.lrn(ones(1, 3, 1, 1, dtype="f2") * 300, size=3)
    assert (
        result.ravel().tolist() == np.array([300 * 7**-0.75, 300 * 10**-0.75, 300 * 7**-0.75], "f2").tolist()
    )


@pytest.mark.parametrize("region", ["across_channel", "within_channel"])
def test_lrn_against_its_float64_mode(region):
    params = {"size": 5, "alpha": 0.5, "beta": 0.625, "k": 2, "norm_region": region}
    # 27 roundings in the base, scaled by beta; 2 ULP in the power; one in the product.
    bound = (27 * 0.625 + 4 + 1) * 2**-24
    source = normal(2, 7, 6, 6)
    np.testing.assert_allclose(reference.lrn(source, **params), exact.lrn(source, **params), rtol=bound)


def test_broadcast_tiles_and_takes_letters():
    source = np.arange(6, dtype="i8").reshape(1, 1, 2, 3)
    result = reference.broadcast(source, broadcast_sizes=(2, 2, 6, 4), broadcast_axes="fx")
    assert result[:, 1, :, 3].tolist() == [[0, 1, 2, 0, 1, 2], [3, 4, 5, 3, 4, 5]]
    assert OPS["broadcast"]((1, 1, 1, 1), (3, 1)).input_order == (2, 0, 3, 1)


@pytest.mark.parametrize(
    ("values", "source", "target", "expected"),
    [
        ([65519, 65520, 2**-25, 3 * 2**-25], "f4", "f16", [65504, np.inf, 0, 2**-23]),
        ([np.nan, -np.inf, 2**63, -0.9], "f4", "i64", [0, -(2**63), 2**63 - 1, 0]),
        ([2**31, 2**31 - 128, -3e9, 1], "f4", "i32", [2**31 - 1, 2**31 - 128, -(2**31), 1]),
        ([200, -300, 5, 0], "i4", "i8", [127, -128, 5, 0]),
        # Through float64 this would first become a tie, and then round down.
        ([2**60 + 2**36 + 1], "i8", "f32", [2**60 + 2**37]),
        ([0.0, 1e-45, np.nan], "f4", "bin", [-1, 1, -1]),
    ],
)
def test_conversions(values, source, target, expected):
    assert reference.reorder(np.array(values, source), dtype=target).ravel().tolist() == expected


def test_a_mean_is_applied_in_its_own_type_and_repeats():
    source = np.array([2049, 10, 2049], "f4")
    assert reference.reorder(source, np.array([1, 4], "f2")).ravel().tolist() == [2047, 6, 2047]
    assert reference.reorder(source, [1, 4], mean_mode="div").ravel().tolist() == [2049, 2.5, 2049]


@pytest.mark.parametrize("target", ["f32:bfzyx:2x3x6x4x5", "f32:byxf:2x3x24x5", "f32:bs_x_bsv16:2x1x1x360"])
def test_reorder_folds_axes(target):
    source = normal(2, 3, 2, 3, 4, 5)
    assert np.array_equal(
        reference.reorder(source, output=target).numpy(), source.reshape(Layout.parse(target).shape)
    )


def test_winograd_leaves_the_fourth_value_of_an_odd_tile():
    output = reference.from_bytes(np.full(8, 99, "f4"), "f32:winograd_2x3_s1_data:1x1x1x7:x=0+1")
    reference.winograd(
        np.array([1, 2, 4, 8, 16], "f4").reshape(1, 1, 1, 5), transform="data_forward", output=output
    )
    assert output.raw().view("f4").tolist() == [-3, 6, 2, -6, -12, 24, 8, 99]
    inverse = reference.winograd(np.arange(1, 8, dtype="f4").reshape(1, 1, 1, 7), transform="data_inverse")
    assert inverse.ravel().tolist() == [6, -5, 18]


X, W = ones(1, 2, 4, 4), ones(2, 2, 3, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: reference.broadcast(X, broadcast_sizes=X.shape, broadcast_axes=[0, 1, 2, 3, 0]),
            "only 4 axes",
        ),
        (lambda: reference.broadcast(X, broadcast_sizes=X.shape, broadcast_axes=[4]), "out of range"),
        (lambda: reference.broadcast(X, broadcast_sizes=X.shape, broadcast_axes=[1, 1]), "repeats"),
        (lambda: reference.broadcast(X, broadcast_sizes=X.shape, broadcast_axes=[0, 1]), "first 2 extents"),
        (lambda: reference.broadcast(X, broadcast_sizes=(1, 3, 4, 4)), "multiple of the input's 2"),
        (lambda: reference.broadcast(X, broadcast_sizes=(10**6,) * 4), "this machine has"),
        (lambda: reference.lrn(X, size=0), "1 or more"),
        (lambda: reference.lrn(X), "needs the parameter size"),
        (lambda: reference.lrn(X, size=3, alfa=1), "alpha"),
        (lambda: reference.lrn(X.astype("i4"), size=3), "f32 or f16"),
        (lambda: reference.convolution(X), "needs a tensor for weights"),
        (lambda: reference.convolution(X, W, stride=0), "stride is 0"),
        (lambda: reference.convolution(X, W, dilation=(1, 0)), "dilation is 0"),
        (lambda: reference.convolution(X, W, input_offset=3), "over half"),
        (lambda: reference.convolution(X, W, input_offset=(0, 0, 1, 1)), "b and f have none"),
        (lambda: reference.convolution(X, W, output_size=(0, 1)), "output_size is 0"),
        (lambda: reference.convolution(X, W, groups=2), "read 4"),
        (lambda: reference.convolution(X, W, ones(3)), "one value for each output feature"),
        (lambda: reference.convolution(X, W, output_qf=2), "need an i8 or u8 input"),
        (lambda: reference.convolution(X, W, activation="rleu"), "relu"),
        (lambda: reference.fully_connected(X, W), "32 values per batch item"),
        (lambda: reference.reorder(X, output="f32:bfyx:1x2x2x8"), "keeps the shape"),
        (lambda: reference.winograd(X, transform="weights_2x3_rows"), "need 3x3"),
    ],
)
def test_errors(call, message):
    with pytest.raises(Error, match=message):
        call()


def test_a_window_larger_than_the_input_gives_one_output():
    assert reference.convolution(ones(1, 1, 2, 2), ones(1, 1, 3, 3)).tolist() == [[[[4]]]]


@pytest.mark.parametrize("op", OPS)
def test_each_op_is_one_call_that_runs_it(op):
    """The call goes by its own signature, with the inputs and the parameters of a drawn problem."""
    case = find(strategies.cases(op), lambda drawn: True, settings=settings(phases=[Phase.generate]))
    problem, results = case.problem, []
    for engine in (Reference(), OpenCL(specialised=False)):
        ones = {role: np.ones(layout.shape, layout.dtype.numpy) for role, layout in problem.inputs.items()}
        tensors = {role: engine.tensor(ones[role], layout) for role, layout in problem.inputs.items()}
        method = getattr(engine, op)
        call = inspect.signature(method).bind(**tensors, **problem.op.params, output=problem.output)
        results.append(method(*call.args, **call.kwargs).numpy())
    np.testing.assert_array_equal(results[0], evaluate(problem, ones, Arithmetic()), strict=True)
    np.testing.assert_array_equal(results[1], results[0], strict=True)
