"""A layout's buffer on a device; for an image format, a real image2d_t as well."""

from typing import Any

from clref.layouts.dtypes import F16, Array
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.device import Device


class Memory:
    """Kernels reach an image through `buffer`, by copies: write_imagef loses bits on some runtimes."""

    def __init__(self, device: Device, layout: Layout, buffer: Any) -> None:
        self.device, self.layout, self.buffer = device, layout, buffer
        self.image = _new_image(device, layout) if layout.format.image and device.has_image_objects else None
        self.reordered: dict[Layout, Memory] = {}
        """Copies in other layouts that kernels asked for, valid until the next write."""

    @classmethod
    def allocate(cls, device: Device, layout: Layout, content: Array | None = None) -> "Memory":
        device.require_room(layout.size_bytes, layout)
        memory = cls(device, layout, device.allocate(layout.size_bytes, content))
        if content is not None:
            memory.written()
        return memory

    def written(self) -> None:
        """Call after `buffer` has changed."""
        self.reordered.clear()
        if self.image is not None:
            self._copy(to_image=True)

    def readable(self) -> Any:
        """`buffer`, brought up to date with the image."""
        if self.image is not None:
            self._copy(to_image=False)
        return self.buffer

    def _copy(self, to_image: bool) -> None:
        assert self.layout.image
        cl, region = self.device.cl, self.layout.image[:2]
        # PoCL 3.0 crashes on a copy between an image and a sub-buffer, so go through the parent.
        parent, offset = self.buffer.associated_memobject or self.buffer, self.buffer.offset
        ends = (self.image, parent) if to_image else (parent, self.image)
        cl.enqueue_copy(self.device.queue, *ends, offset=offset, origin=(0, 0), region=region)


def local_memory_obstacle(needed_bytes: int, device: DeviceDescription) -> str | None:
    if needed_bytes <= device.local_memory_bytes:
        return None
    return f"needs {needed_bytes} bytes of local memory, but the device has {device.local_memory_bytes}"


def image_obstacle(size: tuple[int, ...], device: DeviceDescription) -> str | None:
    """Why a device cannot hold an image of this width and height."""
    if "images" not in device.features:
        return "the device has no images"
    if size[0] > device.max_image_size[0] or size[1] > device.max_image_size[1]:
        return "an image of {}x{} pixels exceeds the device's {}x{}".format(*size[:2], *device.max_image_size)
    return None


def _new_image(device: Device, layout: Layout) -> Any:
    cl, size = device.cl, layout.image
    assert size
    if obstacle := image_obstacle(size, device.description):
        raise InputError(f"{layout} does not fit {device}: {obstacle}; use a buffer format")
    order = cl.channel_order.RGBA if size.channels == 4 else cl.channel_order.R
    pixel = cl.ImageFormat(
        order, cl.channel_type.HALF_FLOAT if layout.dtype is F16 else cl.channel_type.FLOAT
    )
    return cl.create_image(device.context, cl.mem_flags.READ_WRITE, pixel, shape=size[:2])
