"""Conversion between types, by clDNN's rules."""

import numpy as np

from clref.layouts.dtypes import Array, DataType, native_dtype, to_native


def convert(values: Array, dtype: DataType) -> Array:
    """To a float: nearest-even, in one step. To an integer: toward zero, saturated, NaN to 0.

    To bits: ±1 by `> 0`. What is too large for a float type becomes infinite, or NaN if it has no infinity.
    """
    with np.errstate(all="ignore"):
        if dtype.is_sign:
            return dtype.decode(dtype.encode(values))
        if values.dtype == dtype.numpy:
            return values
        values = to_native(values)
        if dtype.is_float:
            return values.astype(dtype.numpy)
        return _saturated(values, dtype).astype(dtype.numpy, copy=False)


def _saturated(values: Array, dtype: DataType) -> Array:
    whole = native_dtype(dtype.numpy)
    if values.dtype.kind == "b":
        return values.astype(whole)
    if values.dtype.kind != "f":
        held = np.iinfo(values.dtype)
        return np.clip(values, max(dtype.min, held.min), min(dtype.max, held.max)).astype(whole)
    wide = values.astype(np.float64)
    # float64 cannot hold the largest i64, so compare with the power of two above it.
    too_large = wide >= float(dtype.max + 1)
    inside = np.where(too_large | np.isnan(wide), 0.0, np.maximum(wide, float(dtype.min)))
    return np.where(too_large, whole.type(dtype.max), inside.astype(whole))


def round_half_away(values: Array) -> Array:
    """Adding a half would round once more."""
    whole = np.trunc(values)
    result: Array = np.where(np.abs(values - whole) >= 0.5, whole + np.sign(values), whole)
    return result


def narrow_toward_zero(values: Array, dtype: DataType) -> Array:
    """Floats in a narrower float type, without ever growing in magnitude."""
    nearest = values.astype(dtype.numpy)
    return np.where(np.abs(nearest) > np.abs(values), np.nextafter(nearest, dtype.numpy.type(0)), nearest)
