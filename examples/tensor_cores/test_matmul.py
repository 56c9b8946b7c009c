"""Hold the Triton kernel beside this file to 0 ULP. On an H100, run: pytest examples/tensor_cores"""

import ml_dtypes
import numpy as np
import pytest
from matmul import multiply

from clref import Arithmetic, Layout, Reference, assert_buffers_equal

HOPPER = Reference(Arithmetic(product="hopper"))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(("rows", "terms", "columns"), [(64, 1024, 128), (65, 202, 37)])
def test_every_bit(dtype, rows, terms, columns):
    random = np.random.default_rng(0)
    left = random.normal(size=(rows, terms)).astype(dtype)
    right = random.normal(size=(terms, columns)).astype(dtype)
    # In every other column the halves of a sum cancel, so only its rounding errors reach the result.
    half = terms // 2
    left[:, half:], right[half:, ::2] = left[:, :half], -right[:half, ::2]

    expected = HOPPER.gemm(left[None, None], right[None, None])
    assert_buffers_equal(multiply(left, right).ravel(), expected, Layout(dtype, "bfyx", expected.shape))
