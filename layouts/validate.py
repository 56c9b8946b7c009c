"""Check that a caller's array or buffer fits a layout."""

from typing import Any

import numpy as np

from clref.layouts.dtypes import Array, data_type, is_native, is_real, native_dtype
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.layouts.notation import write_shape


def checked_array(array: Any, layout: Layout) -> Array:
    """`array` in the layout's shape, or an error that says what is wrong with it."""
    try:
        result = np.asarray(array)
    except ValueError:
        raise InputError(f"the values for {layout} are ragged; give a rectangular array") from None
    if result.ndim >= (layout.format.least_rank or len(layout.shape)):
        result = result.reshape(result.shape + (1,) * (len(layout.shape) - result.ndim))
    if result.shape != layout.shape:
        raise InputError(
            f"the array has shape {write_shape(result.shape) or '()'}, but {layout} needs "
            f"{write_shape(layout.shape)}, in the order {', '.join(layout.axes)}"
        )
    if layout.dtype.is_sign:
        if not is_real(result.dtype):
            raise InputError(f"the array is {result.dtype}, but {layout} needs real numbers")
    elif result.dtype.newbyteorder("=") != layout.dtype.numpy:
        raise InputError(
            f"the array is {result.dtype}, but {layout} needs {layout.dtype.numpy}; "
            "cast it, or use reorder to convert by clDNN's rules"
        )
    return result


def checked_bytes(raw: Any, layout: Layout) -> Array:
    """A whole buffer of `layout` as 1-D uint8. An array of wider elements is taken by value."""
    if isinstance(raw, bytes | bytearray | memoryview):
        raw = np.frombuffer(raw if memoryview(raw).c_contiguous else bytes(raw), np.uint8)
    if not isinstance(raw, np.ndarray) or native_dtype(raw.dtype).kind not in "iuf":
        raise InputError(f"a buffer is bytes or a numeric NumPy array, not {type(raw).__name__}")
    if not is_native(raw.dtype) and data_type(raw.dtype).is_packed:
        raise InputError(f"an array of {raw.dtype} has a byte for each element, so it is no buffer; pack it")
    if raw.nbytes != layout.size_bytes:
        raise InputError(
            f"the buffer has {raw.nbytes} bytes, but {layout} has {layout.size_bytes}; "
            "check the type, the format and the padding"
        )
    return np.ascontiguousarray(raw, raw.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def fits_shape(array: Array, shape: tuple[int, ...]) -> bool:
    """Whether the two shapes are the same but for axes of extent 1."""
    return [n for n in array.shape if n != 1] == [n for n in shape if n != 1]
