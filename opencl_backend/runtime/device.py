"""An open device: its queue, its memory and its programs."""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import DeviceError, InputError, LaunchError
from clref.opencl_backend.runtime.discovery import Candidate, find_device
from clref.opencl_backend.runtime.loader import opencl
from clref.opencl_backend.runtime.programs import build, find_entry


class Device:
    def __init__(self, candidate: Candidate) -> None:
        self.cl = opencl()
        self.index, self.description = candidate.index, candidate.description
        self.shortfalls, self.build_options = candidate.shortfalls, candidate.build_options
        # Kernel objects are shared, and hold their arguments between the calls of one launch.
        self._launching = threading.Lock()
        try:
            self.context = self.cl.Context([candidate.handle])
            self.queue = self.cl.CommandQueue(self.context)
        except self.cl.Error as error:
            raise DeviceError(f"{self.description} cannot be opened: {error}") from None

    def __str__(self) -> str:
        return str(self.description)

    def require_room(self, size_bytes: int, what: object) -> None:
        if size_bytes > self.description.max_allocation_bytes:
            raise InputError(
                f"{what} needs {size_bytes:,} bytes, but a buffer of {self} holds at most "
                f"{self.description.max_allocation_bytes:,}; use a smaller shape or less padding"
            )

    def allocate(self, size_bytes: int, content: Array | None = None) -> Any:
        """A buffer with a copy of `content`, or with whatever the memory held."""
        self.require_room(size_bytes, "a buffer")
        flags = self.cl.mem_flags.READ_WRITE | (0 if content is None else self.cl.mem_flags.COPY_HOST_PTR)
        try:
            return self.cl.Buffer(self.context, flags, size_bytes, hostbuf=content)
        except self.cl.Error as error:
            raise DeviceError(f"{self} cannot allocate {size_bytes:,} bytes: {error}") from None

    def clear(self, buffer: Any) -> None:
        pattern = np.zeros(1, np.uint8 if buffer.size % 4 else np.uint32)
        self.cl.enqueue_fill_buffer(self.queue, buffer, pattern, 0, buffer.size)

    def read(self, buffer: Any) -> Array:
        """The bytes of a buffer, once every launch before has finished."""
        raw = np.empty(buffer.size, np.uint8)
        try:
            self.cl.enqueue_copy(self.queue, raw, buffer)
        except self.cl.Error as error:
            raise LaunchError(f"a kernel failed while it ran: {error}") from None
        return raw

    def kernel(self, source: str, entry: str) -> Any:
        """A built kernel of ours, with exact divide and sqrt, and without warnings on standard error."""
        return find_entry(build(self.context, source, (*self.build_options, "-w")), entry)

    def launch(
        self,
        kernel: Any,
        arguments: Sequence[Any],
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
    ) -> Any:
        """Enqueue a kernel, and return its event."""
        # OpenCL 2.0 runtimes would quietly run a smaller last group, where 1.2 ones refuse.
        if local_size and any(size % step for size, step in zip(global_size, local_size, strict=True)):
            raise LaunchError(
                f"global size {tuple(global_size)} is not a multiple of local size {tuple(local_size)}"
            )
        try:
            with self._launching:
                for index, argument in enumerate(arguments):
                    kernel.set_arg(index, argument)
                return self.cl.enqueue_nd_range_kernel(self.queue, kernel, global_size, local_size)
        except self.cl.Error as error:
            raise LaunchError(f"global size {tuple(global_size)}, local size {local_size}: {error}") from None


def open_device(spec: Device | str | int | None = None) -> Device:
    """The device with this index or this text in its name. Each is opened once per process."""
    return spec if isinstance(spec, Device) else _open(find_device(spec))


_open = functools.cache(Device)
