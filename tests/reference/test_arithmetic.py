import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from clref import Arithmetic, Error, Reference
from clref.reference.elementary import power
from clref.reference.fma import fma
from clref.reference.summation import sum_products


def nearest(exact, dtype):
    """A fraction rounded once, ties to even."""
    info, size = np.finfo(dtype), abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > size
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    rounded = round(size / step) * step
    return dtype(math.copysign(float(rounded) if rounded <= float(info.max) else math.inf, exact))


def assert_true_fma(a, b, c, dtype):
    with np.errstate(all="ignore"):
        results = fma(a, b, c, dtype)
    for x, y, z, result in zip(a.tolist(), b.tolist(), c.tolist(), results, strict=True):
        exact = Fraction(x) * Fraction(y) + Fraction(z)
        assert result.tobytes() == (nearest(exact, dtype) if exact else dtype(x * y + z)).tobytes(), (x, y, z)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_fma_against_fractions(dtype):
    info = np.finfo(dtype)
    sizes = np.array([0, info.smallest_subnormal, info.smallest_normal, 1 + info.eps, info.max], dtype)
    edges = np.array(list(itertools.product([*sizes, *-sizes], repeat=3)))
    drawn = np.frombuffer(np.random.default_rng(0).bytes(3000 * info.dtype.itemsize), dtype).reshape(-1, 3)
    with np.errstate(all="ignore"):
        # These leave only the product's rounding error.
        cancelling = np.column_stack([drawn[:, :2], -drawn[:, 0] * drawn[:, 1]])
        triples = np.concatenate([edges, drawn, cancelling])
        triples = triples[np.isfinite(triples).all(axis=1)]
    assert_true_fma(*triples.T, dtype)


@pytest.mark.parametrize("scale", [1.0, 2.0**-126])
def test_fma_where_rounding_twice_goes_wrong(scale):
    # (1 + k e)(1 - k e) is a hair below 1, so each sum lies a hair from a tie.
    k = np.arange(1, 200)
    a, b = (1 + k * 2.0**-23) * scale**0.5, (1 - k * 2.0**-23) * 2.0**-24 * scale**0.5
    a, b, c = (x.astype(np.float32) for x in (a * (-1) ** (k // 2), b, (1 + k * 2.0**-23) * scale))
    assert (fma(a, b, c) != (a.astype(float) * b + c).astype(np.float32)).sum() > 50
    assert_true_fma(a, b, c, np.float32)


@pytest.mark.parametrize("exponent", [-0.75, -0.6, -0.5, 0.3, -1, -2.5, 7.1, -40.3, 200.7, 1e4, -1e7, 1e-9])
def test_power_is_within_two_ulp(exponent):
    random = np.random.default_rng(0)
    any_float = random.integers(1, 0x7F800000, 30_000, np.int32).view(np.float32)
    bases = np.concatenate([any_float, random.uniform(0.6, 16, 30_000), random.normal(1, 1e-4, 5000)]).astype(
        "f4"
    )
    with np.errstate(all="ignore"):
        exact, result = bases.astype(float) ** float(np.float32(exponent)), power(bases, exponent)
        finite = np.isfinite(exact.astype("f4"))
    assert (np.abs(result[finite] - exact[finite]) <= 2 * np.spacing(exact[finite].astype("f4"))).all()
    assert np.isinf(result[~finite]).all()


@pytest.mark.parametrize("exponent", [-0.75, -2.5, 0.3, 0, np.inf, -np.inf, np.nan])
def test_power_at_the_ends(exponent):
    bases = np.array([0, np.inf, np.nan], np.float32)
    with np.errstate(all="ignore"):
        assert np.array_equal(power(bases, exponent), bases**exponent, equal_nan=True)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (Arithmetic("f16"), 2048),
        (Arithmetic("f16", bias="first"), 2048),
        (Arithmetic("f16", split_terms=1024), 4096),
        (Arithmetic("f32", "f16"), 4097),
        (Arithmetic("f64"), 4097),
    ],
)
def test_the_record_decides_a_long_sum_of_ones(record, expected):
    one = np.ones(1)
    assert sum_products([(one, one)] * 4096, record, bias=one) == expected


def test_where_the_bias_enters_and_how_the_store_rounds():
    def dot(record, values, bias):
        operands = (np.array(each, "f2") for each in ([values], [[1] * len(values)], [bias]))
        return Reference(record).fully_connected(*operands).item()

    assert dot(Arithmetic("f16"), [1, 1], 2048) == 2050
    assert dot(Arithmetic("f16", bias="first"), [1, 1], 2048) == 2048
    assert dot(Arithmetic(), [1, 2], 2048) == 2052
    assert dot(Arithmetic(store="toward_zero"), [1, 2], 2048) == 2050
    with pytest.raises(Error, match="unknown accumulator"):
        Arithmetic("f8")
