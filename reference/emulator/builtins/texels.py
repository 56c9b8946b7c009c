"""An image's texels: where they lie, and how their channels become colours and back."""

from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import EmulatorLimit, LaunchError
from clref.layouts.launch.binding import ImageFormat
from clref.reference.emulator.builtins.teams import acting_for, picked, store_where
from clref.reference.emulator.checks.bounds import report_outside
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.value import Value, combined, stacked, uniform

_NORMALISED = {"UNORM_INT8": "u1", "UNORM_INT16": "u2", "SNORM_INT8": "i1", "SNORM_INT16": "i2"}
_CHANNELS = {
    **_NORMALISED,
    **{"SIGNED_INT8": "i1", "SIGNED_INT16": "i2", "SIGNED_INT32": "i4"},
    **{"UNSIGNED_INT8": "u1", "UNSIGNED_INT16": "u2", "UNSIGNED_INT32": "u4"},
    **{"HALF_FLOAT": "f2", "FLOAT": "f4"},
}
_ORDERS = {
    **{"R": ("r", "r001"), "A": ("a", "000a"), "RG": ("rg", "rg01"), "RA": ("ra", "r00a")},
    **{order: (order.lower(), "rgba") for order in ("RGBA", "BGRA", "ARGB", "ABGR")},
    **{"INTENSITY": ("r", "rrrr"), "LUMINANCE": ("r", "rrr1")},
}
"""The channels that are stored, and what a read makes of them."""


def texel_form(image: ImageFormat) -> tuple[np.dtype[Any], int]:
    """The type of a channel, and how many are stored."""
    if image.order not in _ORDERS or image.channel_type not in _CHANNELS:
        raise EmulatorLimit(f"the emulator lacks images of CL_{image.order} and CL_{image.channel_type}")
    return np.dtype(_CHANNELS[image.channel_type]), len(_ORDERS[image.order][0])


class BoundImage:
    """Coordinates have a row for each dimension, and count texels."""

    def __init__(self, machine: LaunchMachine, base: int) -> None:
        memory = machine.memory_at(base)
        if not (memory and memory.extent.image):
            name = memory.extent.name if memory else "an argument"
            raise LaunchError(f"{machine.at} uses {name} as an image, but it is not given as one")
        self._machine, self.base = machine, base
        self.name, self.format = memory.extent.name, memory.extent.image
        order, channel_type = self.format.order, self.format.channel_type
        self._channel, count = texel_form(self.format)
        self._stored, self._read = _ORDERS[order]
        self._is_normalised, self.texel_bytes = channel_type in _NORMALISED, count * self._channel.itemsize
        self.sizes = np.array([[self.format.width], [self.format.height]])

    def suits(self, dtype: np.dtype[Any]) -> bool:
        """Whether OpenCL defines reads and writes with colours of this type."""
        if self._is_normalised:
            return dtype.kind == "f"
        return dtype.kind == self._channel.kind and dtype.itemsize >= self._channel.itemsize

    def contains(self, coordinates: Array) -> Array:
        return np.logical_and.reduce((coordinates >= 0) & (coordinates < self.sizes[: len(coordinates)]))

    def require_inside(self, coordinates: Array, is_write: bool) -> Array:
        """Gives a mask of the items whose texel lies inside."""
        if not (inside := self.contains(coordinates)).all():
            column = int(inside.argmin())
            texel = ", ".join(map(str, coordinates[:, column]))
            sizes = " by ".join(map(str, self.sizes[: len(coordinates), 0]))
            what = f"texel ({texel}) of {self.name}, which has {sizes} texels"
            report_outside(self._machine, column, is_write, what)
        return inside

    def read(self, coordinates: Value, dtype: np.dtype[Any]) -> Value:
        """Outside the image lies the border colour, which is that of a texel of zeros."""
        channels = self._channels(self._pointer(coordinates), self.contains(coordinates.data))
        data = channels.data
        if self._is_normalised:
            data = self._machine.rounded(np.maximum(data / np.iinfo(data.dtype).max, -1), dtype, 1.5)
        colour = Value(data.astype(dtype, copy=False), channels.marks)
        if self._stored == self._read:
            return colour
        rows = [(self._stored + "01").index(each) for each in self._read]
        return combined(stacked, colour, uniform(0, dtype), uniform(1, dtype)).moved(
            lambda every: every[rows]
        )

    def write(self, coordinates: Value, colour: Value) -> None:
        inside = self.require_inside(coordinates.data, is_write=True)
        colour = colour.moved(lambda rows: rows[["rgba".index(each) for each in self._stored]])
        channels = Value(self._encoded(colour.data), colour.marks)
        store_where(self._machine, inside, self._pointer(coordinates), channels)

    def _pointer(self, coordinates: Value) -> Value:
        x, *y = coordinates.data.astype(np.int64)
        texels = y[0] * self.format.width + x if y else x
        return self._machine.marker.derived(self.base + texels * self.texel_bytes, coordinates)

    def _channels(self, pointer: Value, inside: Array) -> Value:
        machine, count = self._machine, len(self._stored)
        if inside.all():
            return machine.load(pointer, self._channel, count, 1)
        border = Value(np.zeros((count, 1), self._channel))
        if not inside.any():
            return border
        with acting_for(machine, machine.items.where(inside)):
            loaded = machine.load(picked(pointer, inside), self._channel, count, 1)

        def together(texels: Array, others: Array) -> Array:
            whole = others.repeat(len(inside), axis=1)
            whole[:, inside] = texels
            return whole

        return combined(together, loaded, border)

    def _encoded(self, data: Array) -> Array:
        channel = self._channel
        if channel.kind == "f":
            return data if data.dtype == channel else self._machine.rounded(data, channel, 1)
        limits = np.iinfo(channel)
        if self._is_normalised:
            data = np.rint(np.nan_to_num(data.astype(np.float32) * limits.max))
        return data.clip(limits.min, limits.max).astype(channel)


def image_at(machine: LaunchMachine, handle: Value) -> BoundImage:
    base = shared(machine, handle, "an image")
    return machine.state((BoundImage, base), lambda: BoundImage(machine, base))


def shared(machine: LaunchMachine, value: Value, what: str) -> int:
    if len(value.data) > 1 and (value.data != value.data[0]).any():
        raise EmulatorLimit(f"{machine.at} uses {what} that differs between work-items")
    return int(value.data[0])
