"""Conversion between types, by clDNN's rules."""

import numpy as np

from clref.layouts.dtypes import BIN, Array, DataType


def convert(values: Array, dtype: DataType) -> Array:
    """To a float: nearest-even. To an integer: toward zero, saturated, NaN to 0. To bits: ±1 by `> 0`."""
    if dtype is BIN:
        return np.where(values > 0, np.int8(1), np.int8(-1))
    if values.dtype == dtype.numpy:
        return values
    with np.errstate(all="ignore"):
        if dtype.is_float:
            return values.astype(dtype.numpy)
        if values.dtype.kind != "f":
            return np.clip(values.astype(np.int64), dtype.min, dtype.max).astype(dtype.numpy)
        wide = values.astype(np.float64)
        # float64 cannot hold the largest i64, so compare with the power of two above it.
        too_large = wide >= float(dtype.max + 1)
        inside = np.where(too_large | np.isnan(wide), 0.0, np.maximum(wide, float(dtype.min)))
        return np.where(too_large, dtype.numpy.type(dtype.max), inside.astype(dtype.numpy))


def round_half_away(values: Array) -> Array:
    whole = np.trunc(values)
    result: Array = np.where(np.abs(values - whole) >= 0.5, whole + np.sign(values), whole)
    return result


def narrow_toward_zero(values: Array, dtype: DataType) -> Array:
    """Floats in a narrower float type, without ever growing in magnitude."""
    nearest = values.astype(dtype.numpy)
    return np.where(np.abs(nearest) > np.abs(values), np.nextafter(nearest, dtype.numpy.type(0)), nearest)
