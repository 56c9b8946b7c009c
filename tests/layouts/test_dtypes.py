import math
import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from clref import Error, Layout, explain
from clref.layouts.cldnn.macros import tensor_macros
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
        ("bf16", 2, True, -(2**128 - 2**120), 2**128 - 2**120, "bfloat16"),
        ("f8e4m3", 1, True, -448, 448, "float8_e4m3fn"),
        ("f8e5m2", 1, True, -57344, 57344, "float8_e5m2"),
        ("i4", 1, False, -8, 7, "int4"),
        ("u4", 1, False, 0, 15, "uint4"),
        ("i16", 2, False, -32768, 32767, "int16"),
        ("u16", 2, False, 0, 65535, "uint16"),
        ("u32", 4, False, 0, 2**32 - 1, "uint32"),
        ("u64", 8, False, 0, 2**64 - 1, "uint64"),
        ("f64", 8, True, -(2**1024 - 2**971), 2**1024 - 2**971, "float64"),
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


@pytest.mark.parametrize("spec", ["f128", np.complex64, None, 3, ["f32"]])
def test_unknown_types_name_known_ones(spec):
    with pytest.raises(Error, match=r"unknown data type .*f32"):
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
        ("bf16", 1.5, 1.5),
        ("bf16", 257, 256),
        ("f8e4m3", 464, 448),
        ("f8e5m2", 61440, math.inf),
        ("i4", -9, -8),
        ("u64", 2**70, 2**64 - 1),
        ("f64", 10**300, 1e300),
        ("f64", -(10**400), -math.inf),
        ("f32", ml_dtypes.bfloat16(1.5), 1.5),
    ],
)
def test_scalars_round_like_clDNN(name, value, expected):
    assert DTYPES[name].scalar(value) == expected


def test_overflow_without_an_infinity_is_nan():
    assert math.isnan(DTYPES["f8e4m3"].scalar(465))
    assert Layout.parse("f8e4m3:bfyx:1x1x1x1:x=1,fill=inf").fill_bits == 0x7F


def test_4_bit_offsets_count_elements_and_the_buffer_is_whole_bytes():
    layout = Layout.parse("i4:bfyx:1x3x1x3:fill=-2")
    assert (layout.size_elements, layout.size_bytes, layout.fill_bits) == (9, 5, 0xE)
    assert layout.locate(9) == ("lane", None)
    assert str(explain(layout).at(f=1)).startswith("offset 3 (byte 1, bits 4 to 7) is data")
    assert explain(layout).at_byte(2).offset == 4
    assert "the 4 bits from bit result % 2 * 4 of the uchar result / 2" in str(explain(layout))


@pytest.mark.parametrize("name", ["bf16", "f8e5m2", "f64"])
def test_an_image_holds_only_f16_or_f32(name):
    with pytest.raises(Error, match="must be f16 or f32"):
        Layout(name, "image_2d_weights_c1_b_fyx", (1, 1, 1, 1))


@pytest.mark.parametrize(
    ("name", "word", "one", "least", "most"),
    [
        ("bf16", "ushort", "0x3f80", "0xff7f", "0x7f7f"),
        ("i4", "uchar", "0x1", "0x8", "0x7"),
        ("i16", "short", "1", "SHRT_MIN", "SHRT_MAX"),
        ("u64", "ulong", "1", "0", "ULONG_MAX"),
        ("f64", "double", "1", "(-DBL_MAX)", "DBL_MAX"),
    ],
)
def test_the_macros_of_a_type(name, word, one, least, most):
    macros = tensor_macros({"input0": Layout(name, "bfyx", (1, 1, 1, 1))})
    assert macros["INPUT0_TYPE"] == word
    values = [macros[f"INPUT0_VAL_{key}"] for key in ("ONE", "MIN", "MAX")]
    assert values == [f"(({word}){each})" for each in (one, least, most)]
    # convert_ushort would cut a bf16 down to an integer.
    assert ("TO_INPUT0_TYPE(v)" in macros) == (name not in ("bf16", "i4"))


@pytest.mark.parametrize("dtype", [each for each in DTYPES.values() if each.is_float], ids=str)
def test_the_limits_of_a_float_follow_from_its_row(dtype):
    known = ml_dtypes.finfo(dtype.numpy)
    assert (dtype.max, dtype.least_normal) == (float(known.max), float(known.smallest_normal))
    assert (dtype.fraction_bits, dtype.has_infinity) == (known.nmant, dtype.scalar(np.inf) == np.inf)


def test_numpys_own_types_do_not_wait_for_ml_dtypes():
    script = """import sys, clref.cli.check, clref.cli.verify
clref.explain("f16:bfyx:1x2x3x4")
assert "ml_dtypes" not in sys.modules
assert clref.unpack(bytes(2), "bf16:bfyx:1x1x1x1").dtype.name == "bfloat16"
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
