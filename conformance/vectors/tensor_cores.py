"""Known answers of single steps of a tensor core: d = c + the sum of 16 products a * b, all as bits."""

from typing import Any

import numpy as np

from clref.conformance.vectors.assertions import Engines, NotModelled, WrongAnswer
from clref.layouts.arithmetic import HOPPER_TERMS, Arithmetic
from clref.layouts.dtypes import F32, Array, DataType, data_type
from clref.layouts.errors import quote
from clref.reference.summation import sum_products


def run_step(vector: dict[str, Any], engines: Engines) -> None:
    if vector["unit"] != "hopper":
        raise NotModelled(f"the tensor cores of {quote(vector['unit'])} are not modelled, only hopper's")
    dtype = data_type(vector["dtype"])
    start, known = (read_bits(vector, key, F32, 1) for key in "cd")
    # Widening a signalling NaN raises NumPy's flag.
    with np.errstate(all="ignore"):
        a, b = (read_bits(vector, key, dtype, HOPPER_TERMS).astype(np.float64)[:, None] for key in "ab")
        actual = sum_products(
            zip(a, b, strict=True), Arithmetic(product="hopper", bias="first"), start, dtype
        )
    if actual.tobytes() != known.tobytes() and not (np.isnan(actual) and np.isnan(known)):
        raise WrongAnswer(f"the reference: known {_written(known)}, got {_written(actual)}")


def read_bits(vector: dict[str, Any], key: str, dtype: DataType, count: int) -> Array:
    words = vector[key].split()
    if len(words) != count:
        raise ValueError(f"{key} has {len(words)} hexadecimal words, and needs {count}")
    return np.array([int(word, 16) for word in words], f"u{dtype.numpy.itemsize}").view(dtype.numpy)


def _written(value: Array) -> str:
    return f"{value.view(np.uint32).item():08x} ({value[0]})"
