"""The bytes of a buffer as an image, for one launch."""

from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import DeviceError
from clref.layouts.launch.binding import ImageFormat
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.memory import image_obstacle


class ImageView:
    """A copy that passes through the host, since some runtimes crash on an image of a sub-buffer."""

    def __init__(
        self, device: Device, whole: Any, guard_bytes: int, format: ImageFormat, c_type: str
    ) -> None:
        self._device, self._whole, self._guard_bytes = device, whole, guard_bytes
        raw = device.read(whole)
        self._held = raw[guard_bytes : raw.size - guard_bytes]
        is_flat = c_type.startswith("image1d")
        self._size = (format.width,) if is_flat else (format.width, format.height)
        self._is_buffer = c_type == "image1d_buffer_t"
        limited = (1, 1) if self._is_buffer else (format.width, format.height)
        if obstacle := image_obstacle(limited, device.description):
            raise DeviceError(f"{device} cannot run this case: {obstacle}")
        try:
            self.image = self._create(format)
        except device.cl.Error as error:
            kind = f"CL_{format.order} and CL_{format.channel_type}"
            raise DeviceError(f"{device} cannot make an {c_type} of {kind}: {error}") from None

    def _create(self, format: ImageFormat) -> Any:
        cl, context = self._device.cl, self._device.context
        texel = cl.ImageFormat(
            getattr(cl.channel_order, format.order), getattr(cl.channel_type, format.channel_type)
        )
        if self._is_buffer:
            self._buffer = self._device.allocate(self._held.size, self._held)
            return cl.create_image(context, cl.mem_flags.READ_WRITE, texel, self._size, buffer=self._buffer)
        image = cl.create_image(context, cl.mem_flags.READ_WRITE, texel, self._size)
        cl.enqueue_copy(
            self._device.queue, image, self._held, origin=(0,) * len(self._size), region=self._size
        )
        return image

    def write_back(self) -> None:
        """Only the bytes that changed, since the kernel may have written the buffer through a pointer too."""
        now = self._read()
        if (changed := np.flatnonzero(now != self._held)).size:
            raw = self._device.read(self._whole)
            raw[changed + self._guard_bytes] = now[changed]
            self._device.cl.enqueue_copy(self._device.queue, self._whole, raw)

    def _read(self) -> Array:
        if self._is_buffer:
            return self._device.read(self._buffer)
        now, origin = np.empty_like(self._held), (0,) * len(self._size)
        self._device.cl.enqueue_copy(self._device.queue, now, self.image, origin=origin, region=self._size)
        return now
