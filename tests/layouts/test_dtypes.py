import math
import pickle

import numpy as np
import pytest

from clref import Error
from clref.layouts.dtypes import DTYPES, data_type


@pytest.mark.parametrize(
    ("name", "size", "is_float", "low", "high", "numpy"),
    [
        ("bin", 4, False, -1, 1, "int8"),
        ("u8", 1, False, 0, 255, "uint8"),
        ("i8", 1, False, -128, 127, "int8"),
        ("f16", 2, True, -65504, 65504, "float16"),
        ("f32", 4, True, -(2**128 - 2**104), 2**128 - 2**104, "float32"),
        ("i32", 4, False, -(2**31), 2**31 - 1, "int32"),
        ("i64", 8, False, -(2**63), 2**63 - 1, "int64"),
    ],
)
def test_traits(name, size, is_float, low, high, numpy):
    dtype = DTYPES[name]
    assert (dtype.size_bytes, dtype.alignment_bytes, dtype.is_float) == (size, size, is_float)
    assert (dtype.min, dtype.max, dtype.numpy.name) == (low, high, numpy)
    assert pickle.loads(pickle.dumps(dtype)) is dtype


@pytest.mark.parametrize("spec", ["f16", " F16 ", "float16", np.float16, np.dtype(">f2")])
def test_spellings(spec):
    assert data_type(spec) is DTYPES["f16"]


@pytest.mark.parametrize("spec", ["f64", np.float64, None, 3, ["f32"]])
def test_unknown_types_list_the_known(spec):
    with pytest.raises(Error, match="bin, u8, i8, f16, f32, i32, i64"):
        data_type(spec)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("f16", 2049, 2048.0),
        ("f16", 2051, 2052.0),
        ("f16", 65520, math.inf),
        ("f32", 10**400, math.inf),
        ("i8", -2.7, -2),
        ("i8", 300, 127),
        ("u8", -math.inf, 0),
        ("i32", math.nan, 0),
        ("i64", 2**63 - 1, 2**63 - 1),
        ("bin", 0.5, 1),
        ("bin", -1, 0),
    ],
)
def test_scalars_round_like_clDNN(name, value, expected):
    assert DTYPES[name].scalar(value) == expected
