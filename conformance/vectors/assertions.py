"""What the runners of known answers share."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from clref.conformance.executors.emulated_device import open_backend_device
from clref.layouts.dtypes import Array, to_native
from clref.layouts.engine import Engine
from clref.layouts.errors import Error, quote
from clref.opencl_backend.engine import OpenCL
from clref.reference.engine import Reference


class WrongAnswer(Exception):
    """clref's answer differs from the known one."""


class NotModelled(Error):
    """The vector holds nothing that clref has an answer to."""


class Engines:
    """The engines that a vector runs on. The device is opened only if a vector needs it."""

    def __init__(self, device: str | int | None = None, with_device: bool = True) -> None:
        self._device = device
        self.with_device = with_device
        self.reference = Reference()

    @cached_property
    def opencl(self) -> OpenCL:
        return OpenCL(open_backend_device(self._device), specialised=False)

    @property
    def device_name(self) -> str | None:
        return str(self.opencl.device) if "opencl" in vars(self) else None

    def each(self) -> Iterator[tuple[str, Engine[Any]]]:
        """(name, engine), the reference first so that its faults show even where there is no device."""
        yield "the reference", self.reference
        if self.with_device:
            yield "the device", self.opencl


def expect(what: str, actual: Any, known: Any) -> None:
    if actual != known:
        raise WrongAnswer(f"{what}: known {quote(known, 120)}, got {quote(actual, 120)}")


def expect_array(what: str, actual: Array, known: Array, rtol: float | None = None) -> None:
    """Bit for bit, with any NaN equal to any NaN, unless the vector itself states a tolerance."""
    expect(f"{what}, shape and type", (actual.shape, actual.dtype), (known.shape, known.dtype))
    actual, known = to_native(actual), to_native(known)
    bits = f"u{known.itemsize}"
    both_nan = np.isnan(actual) & np.isnan(known)
    same = (actual.view(bits) == known.view(bits)) | both_nan
    if rtol is not None:
        same |= np.isclose(actual.astype(np.float64), known.astype(np.float64), rtol=rtol, atol=0)
    if not same.all():
        at = tuple(np.argwhere(~same)[0].tolist())
        raise WrongAnswer(
            f"{what}: {np.sum(~same)} of {same.size} differ; at {at} known {known[at]}, got {actual[at]}"
        )


def sha256(array: Array) -> str:
    return hashlib.sha256(array.astype(array.dtype.newbyteorder("<")).tobytes()).hexdigest()
