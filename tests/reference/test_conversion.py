"""reorder between all types, on both engines, against ml_dtypes and against exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

from clref import Layout, OpenCL, pack
from clref.conformance.generation.values import special_values
from clref.layouts.dtypes import BF16, DTYPES, F32, I4, U4, UNPACKED

NUMBERS = (*UNPACKED, I4, U4)
SMALL = [dtype for dtype in NUMBERS if dtype.size_bits <= 16]
# From the definition of each format: the bits of its fraction, its smallest step, and its largest value.
FLOAT_FORMATS = {
    "f8e4m3": (3, -9, 448),
    "f8e5m2": (2, -16, 57344),
    "f16": (10, -24, 65504),
    "bf16": (7, -133, 2**128 - 2**120),
    "f32": (23, -149, 2**128 - 2**104),
    "f64": (52, -1074, 2**1024 - 2**971),
}


@pytest.fixture(autouse=True)
def _overflow_is_a_result():
    with np.errstate(all="ignore"):
        yield


def every_pattern(dtype):
    return np.arange(2**dtype.size_bits).astype(dtype.unsigned).view(dtype.numpy)


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    actual, bits = actual.ravel(), f"u{expected.itemsize}"
    differ = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    assert not differ.any(), (np.flatnonzero(differ)[:5], actual[differ][:5], expected[differ][:5])


def exactly(number, dtype):
    """The rule of conversion, on a Python number."""
    if dtype.name == "bin":
        return 1 if number > 0 else -1
    if dtype.name not in FLOAT_FORMATS:
        signed = dtype.name.startswith("i")
        low, high = -signed * 2 ** (dtype.size_bits - 1), 2 ** (dtype.size_bits - signed) - 1
        return 0 if math.isnan(number) else int(max(low, min(number, high)))
    fraction_bits, least, largest = FLOAT_FORMATS[dtype.name]
    size = abs(number)
    if 0 < size < math.inf:
        leading = size.bit_length() - 1 if isinstance(size, int) else math.frexp(size)[1] - 1
        step = Fraction(2) ** max(leading - fraction_bits, least)
        size = round(Fraction(size) / step) * step
    too_large = math.nan if dtype.name == "f8e4m3" else math.inf
    return math.copysign(too_large if size > largest else float(size), number)


@pytest.mark.parametrize("dtype", SMALL, ids=str)
def test_every_pattern_goes_to_f32_and_back(engine, dtype):
    patterns = every_pattern(dtype)
    widened = engine.reorder(patterns, dtype="f32")
    assert_same_bits(widened, patterns.astype(np.float32))
    assert_same_bits(engine.reorder(widened, dtype=dtype), patterns)
    assert engine.reorder(patterns).tobytes() == patterns.tobytes()


@pytest.mark.parametrize("dtype", [each for each in SMALL if each.is_float], ids=str)
def test_every_tie_and_its_neighbours_round_as_in_ml_dtypes(engine, dtype):
    values = np.unique(every_pattern(dtype).astype(np.float64))
    values = values[np.isfinite(values)]
    beyond = 2 * values[-1] - values[-2]
    values = np.r_[-beyond, values, beyond]
    for source in (np.float32, np.float64):
        ties = ((values[1:] + values[:-1]) / 2).astype(source)
        given = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        assert_same_bits(engine.reorder(given, dtype=dtype), given.astype(dtype.numpy))


@pytest.mark.parametrize("source", NUMBERS, ids=str)
def test_every_pair_of_types_follows_the_rule(engine, source):
    noise = np.random.default_rng(0).integers(0, 256, 64 * source.numpy.itemsize, np.uint8)
    given = np.concatenate([special_values(source), source.decode(source.encode(noise.view(source.numpy)))])
    for target in DTYPES.values():
        expected = np.array([exactly(number, target) for number in given.tolist()], target.numpy)
        assert_same_bits(engine.reorder(given, dtype=target), expected)


def test_bits_become_plus_and_minus_one_in_every_type(engine):
    bits = engine.tensor(np.int8([1, -1]).reshape(1, 2, 1, 1), "bin:b_fs_yx_32fp:1x2x1x1")
    for target in NUMBERS:
        expected = [1, 0 if target.name.startswith("u") else -1]
        assert engine.reorder(bits, dtype=target).numpy().ravel().tolist() == expected


def test_the_ops_round_a_wide_integer_to_bf16_once(engine):
    given = np.int64([2**30 + 2**22 + 1, 2**30 + 2**22, -(2**60 + 2**52 + 1), -(2**63), 257, 0])
    expected = np.array([exactly(number, BF16) for number in given.tolist()], BF16.numpy)
    assert_same_bits(engine.eltwise(given, np.int64([0]), mode="sum", dtype="bf16"), expected)


def test_a_specialised_build_converts_bf16_alike():
    given = np.concatenate(
        [special_values(F32), every_pattern(BF16).astype(np.float32) * np.float32(1.00390625)]
    )
    engine = OpenCL(force="reorder_general", specialised=True)
    assert_same_bits(engine.reorder(given, dtype="bf16"), given.astype(BF16.numpy))


def test_a_nibble_beside_data_keeps_what_it_held(engine):
    layout = Layout.parse("i4:bfyx:1x1x2x2:x=1+0")
    target = engine.from_bytes(bytes([0xAA] * 3), layout)
    engine.reorder(np.float32([1, -2, 300, -300]).reshape(layout.shape), output=target)
    assert target.raw().tobytes() == bytes([0x1A, 0xAE, 0x87])


def test_a_fresh_tensor_has_its_fill_in_every_nibble_of_padding(engine):
    layout, array = Layout.parse("u4:bfyx:1x1x1x2:x=1+2,fill=9"), np.array([[[[1, 2]]]], U4.numpy)
    assert engine.tensor(array, layout).raw().tolist() == pack(array, layout).tolist() == [0x19, 0x92, 0x09]
