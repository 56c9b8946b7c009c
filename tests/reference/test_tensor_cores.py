"""Hopper's rule in whole ops. The recorded steps of an H100 are among the known answers."""

import json
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from clref import Arithmetic, Reference
from clref.conformance.vectors.runner import BUNDLED
from clref.layouts.errors import InputError

HOPPER = Arithmetic(product="hopper")
TYPES = [np.float16, ml_dtypes.bfloat16]


def exponent(value, dtype):
    return max(math.frexp(value)[1] - 1, ml_dtypes.finfo(dtype).minexp)


def cut(value, power):
    return math.trunc(value / Fraction(2) ** power) * Fraction(2) ** power


def chain(a, b):
    """The rule in fractions, for finite values."""
    total = Fraction(0)
    for first in range(0, len(a), 16):
        pairs = zip(a[first : first + 16].tolist(), b[first : first + 16].tolist(), strict=True)
        terms = [(Fraction(x) * Fraction(y), exponent(x, a.dtype) + exponent(y, a.dtype)) for x, y in pairs]
        terms.append((total, exponent(total, np.float32)))
        largest = max([-133, *(power for value, power in terms if value)])
        exact = sum(cut(value, largest - 25) for value, _ in terms)
        total = cut(exact, exponent(exact, np.float32) - 23)
    return np.float32(total)


def cancelling(dtype, terms):
    """Two matrices whose products nearly cancel, so that the last bits of an f32 sum show in 16 bits."""
    random = np.random.default_rng(0)
    a, b = (
        random.normal(size=(2, 6, terms // 2)) * 2.0 ** random.integers(-3, 6, (2, 6, terms // 2))
    ).astype(dtype)
    return np.hstack([a, a]), np.hstack([b, -b])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("split", [0, 24, 32])
def test_the_ops_chain_their_steps_and_add_their_runs(dtype, split):
    a, b = cancelling(dtype, 70)
    runs = [slice(at, at + (split or 70)) for at in range(0, 70, split or 70)]
    known = np.array([[sum(chain(x[run], y[run]) for run in runs) for y in b] for x in a]).astype(dtype)
    engine = Reference(Arithmetic(product="hopper", split_terms=split))
    assert known.tobytes() != Reference(Arithmetic(split_terms=split)).fully_connected(a, b).tobytes()
    assert engine.fully_connected(a, b).tobytes() == known.tobytes()
    assert engine.gemm(a[None, None], b.T[None, None]).tobytes() == known.tobytes()
    assert engine.convolution(a.reshape(6, 7, 2, 5), b.reshape(6, 7, 2, 5)).tobytes() == known.tobytes()


def test_other_types_and_ops_are_refused():
    half, single = np.ones((1, 1, 2, 2), np.float16), np.ones((1, 1, 2, 2), np.float32)
    engine = Reference(HOPPER)
    for call in (
        lambda: engine.fully_connected(single, single),
        lambda: engine.gemm(half, half.astype(ml_dtypes.bfloat16)),
        lambda: engine.lrn(half, size=3, alpha=1, beta=1, k=1),
    ):
        with pytest.raises(InputError, match="all f16 or all bf16"):
            call()
    with pytest.raises(InputError, match="accumulator f32, not f16"):
        Arithmetic("f16", "hopper")


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"d": "c118276c"}, 1, "known c118276c"),
        ({"d": "7fc00000"}, 1, "got c118276b"),
        ({"a": "3c00"}, 2, "needs 16"),
        ({"c": "xyz"}, 2, "xyz"),
        ({"c": "1c118276b"}, 2, "not a whole tensor_core vector"),
        ({"dtype": "f32"}, 2, "all f16 or all bf16"),
        ({"unit": "ampere"}, 3, "not modelled"),
    ],
)
def test_a_changed_vector_does_not_pass(change, status, words, run_cli, tmp_path):
    vector = json.loads((BUNDLED / "tensor_core.json").read_text())[0]
    (tmp_path / "v.json").write_text(json.dumps([vector | change]))
    result = run_cli("vectors", "v.json")
    assert (result.exit_code, words in result.output) == (status, True), result.output
