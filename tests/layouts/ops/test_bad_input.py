import numpy as np
import pytest

from clref import Error, Reference

X = np.zeros((2, 3, 4, 5), "f4")
BYTES, SHORT, DEEP = X.astype("i1"), X[..., :2], X[..., None]


@pytest.mark.parametrize(
    ("op", "inputs", "params", "message"),
    [
        ("activation", [X], {"function": "sigmod"}, "nearest .* sigmoid"),
        ("activation", [X], {}, "needs the parameter function"),
        ("activation", [X], {"function": "relu", "a": 0.1}, "relu would ignore a=0.1"),
        ("activation", [X, [1, 2, 3]], {"function": "relu"}, "would ignore the slope"),
        ("activation", [X, [1, 2]], {"function": "leaky_relu"}, "with 2 on f; it must have 3"),
        ("activation", [BYTES], {"function": "exp"}, "must be f32 or f16"),
        ("eltwise", [X], {"mode": "sum"}, "needs a tensor for input1"),
        ("eltwise", [X, SHORT], {"mode": "sum"}, "with 2 on x; it must have 5"),
        ("eltwise", [X, DEEP], {"mode": "sum"}, "same axes"),
        ("eltwise", [X, X, X], {"mode": "lt"}, "compares two inputs"),
        ("eltwise", [X, X], {"mode": "prod", "coefficients": [1, 2]}, "only with the mode sum"),
        ("eltwise", [X, X], {"mode": "sum", "coefficients": [1]}, "1 coefficients for 2 inputs"),
        ("scale", [X[:1], X], {}, "with 2 on b; it must have 1"),
        ("quantize", [X] * 5, {"levels": 1}, "2 or more"),
        ("quantize", [X] * 5, {"levels": 2**25}, "use fewer"),
        ("pooling", [X], {"size": (1, 2, 2)}, "names z"),
        ("pooling", [X], {"size": (1, 1, 2, 2)}, "triple"),
        ("pooling", [X], {"size": 2, "input_offset": -2}, "output y=0 holds no element"),
        ("pooling", [X], {"size": 2, "output_size": (3, 6)}, "output x=5 holds no element"),
        ("pooling", [X], {"size": 2, "output_size": 2**31 - 1}, "holds no element"),
        ("pooling", [X], {"size": 2, "stride": 0}, "1 or more"),
        ("softmax", [X], {"axes": 1}, "by letter"),
        ("softmax", [X], {"axes": ""}, "by letter"),
        ("softmax", [X], {"axes": "z"}, "only the axes b, f, y, x"),
        ("reduce", [X], {"mode": "sum", "axes": "xx"}, "repeats an axis"),
        ("reduce", [X], {"mode": "sum", "keep_dims": "no"}, "true or false"),
        ("mvn", [BYTES], {}, "must be f32 or f16"),
        ("concatenation", [X, SHORT], {"axis": "f"}, "may differ .* only on f"),
        ("concatenation", [X, BYTES], {}, "is i8; here it must be f32"),
        ("concatenation", [X, X], {"axis": "yx"}, "one axis"),
        ("concatenation", [[X, X]], {}, "needs a tensor for input1"),
        ("crop", [X], {"offsets": {"x": 4}, "sizes": {"x": 2}}, "needs an extent of 6"),
        ("crop", [X], {"offsets": {"x": 2}, "upper": {"x": 3}}, "crop less"),
        ("crop", [X], {"sizes": {"x": 2}, "upper": {"x": 1}}, "only one of them"),
        ("crop", [X], {"offsets": {"x": -1}}, "0 or more"),
        ("crop", [X], {"offsets": (1, 1)}, "numbers by axis"),
        ("permute", [X], {"order": "bfy"}, "must arrange bfyx"),
        ("permute", [X], {"order": (0, 1, 3, 2)}, "by letter"),
        ("reshape", [X], {"shape": (7, -1)}, "cannot hold exactly the 120"),
        ("reshape", [X], {"shape": (-1, -1)}, "write -1 once"),
        ("reshape", [X], {"shape": (2, 3, 4, 5, 0)}, "no extent to copy"),
        ("border", [X], {"lower": {"x": 5}, "mode": "mirror_101"}, "at most 4 on x"),
        ("border", [X], {"upper": {"x": 6}, "mode": "mirror"}, "at most 5 on x"),
        ("border", [X], {"mode": "edge", "value": 1}, "would ignore value"),
        ("tile", [X], {"repeats": {"x": 0}}, "1 or more"),
        ("tile", [X], {"repeats": {"x": 2**50}}, "bytes"),
        ("gather", [X, [0, 1]], {"axis": "x", "shape": (5,)}, "cannot hold"),
        ("gemm", [X, X], {}, "5 columns .* 4 rows"),
        ("gemm", [X, X[:, :2]], {"transpose_input1": True}, "must divide the output's 3"),
        ("deconvolution", [BYTES, BYTES], {}, "must be f32 or f16"),
        ("deconvolution", [X, X], {"input_offset": -4}, "trims away"),
    ],
)
def test_the_error_says_what_is_wrong(op, inputs, params, message):
    with pytest.raises(Error, match=message):
        getattr(Reference(), op)(*inputs, **params)
