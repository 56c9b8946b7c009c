"""What a file of known answers cannot say: that two calls agree, and which bits a NaN has."""

import math

import numpy as np
import pytest

from clref import Layout


def row(values, dtype="f4"):
    return np.array(values, dtype).reshape(1, 1, 1, -1)


def counting(*shape, dtype="f4"):
    return np.arange(math.prod(shape)).astype(dtype).reshape(shape)


def assert_holds(actual, expected):
    """The text tells -0 from +0, and lets NaN equal NaN."""
    assert repr(actual.ravel().tolist()) == repr(np.array(expected, actual.dtype).ravel().tolist())


def test_a_list_runs_along_f(engine):
    x = np.array([-4, 4, -4, 4], "f4").reshape(1, 2, 1, 2)
    assert_holds(engine.activation(x, [0.5, 2], function="leaky_relu"), [-2, 4, -8, 4])


@pytest.mark.parametrize("function", ["relu", "relu_negative_slope", "clamp"])
def test_a_fused_activation_gives_the_bits_of_a_separate_one(engine, function):
    x = np.arange(2**16, dtype="u2").view("f2")[1::7].reshape(1, 1, 1, -1)
    params = {"function": function, **{"relu": {}, "clamp": {"a": -0.1, "b": 6.1}}.get(function, {"a": 0.1})}
    one = np.ones((1, 1, 1, 1), "f2")
    separate = engine.activation(engine.convolution(x, one), **params)
    assert_holds(separate, engine.convolution(x, one, activation=params))


def test_reshape_keeps_the_format(engine):
    x = engine.tensor(counting(2, 3, 2, 2), "f32:yxfb:2x3x2x2")
    assert engine.reshape(x, shape=(4, 6)).layout == Layout.parse("f32:yxfb:4x6x1x1")


def test_remappings_keep_the_payload_of_a_nan(engine):
    x = row([0x7C01, 0xFE55], "u2").view("f2")
    result = engine.border(engine.tile(x, repeats={"x": 2}), lower={"x": 1}, mode="edge")
    assert result.view("u2").ravel().tolist() == [0x7C01, 0x7C01, 0xFE55, 0x7C01, 0xFE55]
