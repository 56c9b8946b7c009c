"""How far our own functions and sums are from float64."""

import numpy as np
import pytest

from clref import Arithmetic, Reference

EXACT = Reference(Arithmetic("f64"))


def ulps(actual, exact):
    """The error in steps of the type of `actual`. What is not finite in that type must match."""
    with np.errstate(over="ignore"):
        rounded = exact.astype(actual.dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(actual[~finite], rounded[~finite])
        steps = np.spacing(np.abs(rounded[finite])).astype(np.float64)
    return (np.abs(actual[finite] - exact[finite]) / steps).max()


def arguments(dtype):
    """Every f16; for f32, every exponent, and closely the range in which the functions bend."""
    if dtype == "f2":
        return np.arange(2**16, dtype="u2").view("f2")
    spread = np.arange(0, 2**32, 40_009).astype("u4").view("f4")
    return np.concatenate(
        [spread, np.linspace(-2, 2, 100_001, dtype="f4"), np.linspace(-105, 90, 50_001, dtype="f4")]
    )


# The limits of the last three add those of their steps: exp, a rounded sum, and a quotient or a log.
@pytest.mark.parametrize(
    ("function", "params", "exact", "limit"),
    [
        ("exp", {}, np.exp, 1),
        ("log", {}, np.log, 1),
        ("tanh", {}, np.tanh, 2),
        ("pow", {"a": -2.5}, lambda x: x**-2.5, 2),
        ("pow", {"a": 7}, lambda x: x**7, 2),
        ("elu", {"a": 1}, lambda x: np.where(x < 0, np.expm1(x), x), 3),
        ("sigmoid", {}, lambda x: 1 / (1 + np.exp(-x)), 3),
        ("softplus", {}, lambda x: np.logaddexp(0, x), 3),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_functions(engine, function, params, exact, limit, dtype):
    x = arguments(dtype)
    with np.errstate(all="ignore"):
        wanted = exact(x.astype(np.float64))
    assert ulps(engine.activation(x, function=function, **params).ravel(), wanted) <= limit
    np.testing.assert_allclose(
        EXACT.activation(x, function=function, **params).ravel(), wanted, 1e-14, 1e-300
    )


def test_a_long_softmax_loses_nothing_in_its_sum(engine):
    # Quarters, so that subtracting the maximum is exact. One exp, a quotient, a product and the sum's own
    # rounding remain, each worth up to 1 ULP, and the errors of the summed terms, which add at most one more.
    x = np.random.default_rng(0).integers(-60, 8, (1, 3, 200, 300)).astype("f4") / 4
    terms = np.exp(x.astype(np.float64))
    assert ulps(engine.softmax(x), terms / terms.sum()) <= 5


def test_a_long_mean_is_accurate(engine):
    # A pairwise sum of 2^18 positive terms is off by at most 18 roundings; one chain is off by thousands.
    x = np.full((1, 1, 500, 500), 0.1, "f4")
    assert ulps(engine.reduce(x, mode="mean").ravel(), x.ravel()[:1].astype(np.float64)) <= 19


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.5)


@pytest.mark.parametrize(
    ("op", "count", "params", "exact"),
    [
        ("eltwise", 2, {"mode": "div"}, np.divide),
        ("scale", 3, {}, lambda x, s, b: x * s + b),
        ("pooling", 1, {"mode": "average", "size": 5}, lambda x: x.mean((2, 3), keepdims=True)),
        ("softmax", 1, {"axes": "fx"}, lambda x: np.exp(x) / np.exp(x).sum((1, 3), keepdims=True)),
        ("mvn", 1, {"epsilon": 0.5}, lambda x: standardised(x, (2, 3))),
        ("reduce", 1, {"mode": "l2", "axes": "by"}, lambda x: np.sqrt((x * x).sum((0, 2), keepdims=True))),
        ("gemm", 3, {"alpha": 0.1, "beta": 0.3}, lambda a, b, c: 0.1 * (a @ b) + 0.3 * c),
        (
            "deconvolution",
            2,
            {"stride": 5},
            lambda x, w: np.einsum("bcyx,ocji->boyjxi", x, w).reshape(2, 2, 25, 25),
        ),
    ],
)
def test_the_float64_mode_rounds_nothing(op, count, params, exact):
    inputs = np.random.default_rng(1).standard_normal((count, 2, 3, 5, 5)).astype("f2")
    result = getattr(EXACT, op)(*inputs, **params)
    np.testing.assert_allclose(result, exact(*inputs.astype(np.float64)), 1e-12, 1e-14, strict=True)
