"""A context and a queue on one device, with its buffers and launches. It needs no measurements."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import ArgumentSizeError, DeviceError, InputError, LaunchError, LaunchSizeError
from clref.opencl_backend.runtime.description import Identity
from clref.opencl_backend.runtime.loader import describe, load, opencl

_SIZE_ERRORS = ("INVALID_WORK_GROUP_SIZE", "INVALID_WORK_ITEM_SIZE", "INVALID_GLOBAL_WORK_SIZE")


class Connection:
    has_image_objects = True
    """Whether a tensor in an image format gets a real image beside its buffer."""

    def __init__(self, identity: Identity) -> None:
        self.cl, self.identity = opencl(), identity
        # Kernel objects are shared, and hold their arguments between the calls of one launch.
        self._launching = threading.Lock()
        try:
            handle = load(identity.library).get(identity)
            if handle is None:
                raise DeviceError("its runtime no longer lists it")
            self.description = describe(handle)
            self.context = self.cl.Context([handle])
            self.queue = self.cl.CommandQueue(self.context)
        except (self.cl.Error, DeviceError) as error:
            raise DeviceError(f"{identity.name} cannot be opened in this process: {error}") from None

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
        flags = self.cl.mem_flags.READ_WRITE
        try:
            if not self.description.is_gpu:
                # This spares a CPU device a trip through its queue.
                if content is not None:
                    flags |= self.cl.mem_flags.COPY_HOST_PTR
                return self.cl.Buffer(self.context, flags, size_bytes, content)
            buffer = self.cl.Buffer(self.context, flags, size_bytes)
            # On NVIDIA, a sub-buffer gets memory of its own unless its parent is on the device already.
            if content is None:
                self.cl.enqueue_migrate_mem_objects(self.queue, [buffer]).wait()
            else:
                self.cl.enqueue_copy(self.queue, buffer, content)
        except self.cl.Error as error:
            raise DeviceError(f"{self} cannot allocate {size_bytes:,} bytes: {error}") from None
        return buffer

    def guarded(self, raw: Array, guard_bytes: int) -> tuple[Any, Any]:
        """A buffer with a copy of `raw`, and the part of it that lies between the guards at its ends."""
        whole = self.allocate(raw.nbytes, raw)
        if not guard_bytes:
            return whole, whole
        return whole, whole.get_sub_region(guard_bytes, raw.nbytes - 2 * guard_bytes)

    def clear(self, buffer: Any) -> None:
        pattern = np.zeros(1, np.uint8 if buffer.size % 4 else np.uint32)
        self.cl.enqueue_fill_buffer(self.queue, buffer, pattern, 0, buffer.size)

    def copy(self, target: Any, source: Any) -> None:
        """Copy a buffer to the start of another."""
        self.cl.enqueue_copy(self.queue, target, source)

    def finish(self) -> None:
        self.queue.finish()

    def read(self, buffer: Any) -> Array:
        """The bytes of a buffer, once every launch before has finished."""
        raw = np.empty(buffer.size, np.uint8)
        try:
            self.cl.enqueue_copy(self.queue, raw, buffer)
        except self.cl.Error as error:
            raise LaunchError(f"a kernel failed while it ran: {error}") from None
        return raw

    def launch(
        self,
        kernel: Any,
        arguments: Sequence[Any],
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        non_uniform: bool = False,
    ) -> Any:
        """Enqueue a kernel, and return its event. Only with `non_uniform` may the last group be smaller."""
        # OpenCL 2.0 runtimes would quietly run a smaller last group, where 1.2 ones refuse.
        uneven = local_size and any(size % step for size, step in zip(global_size, local_size, strict=True))
        if local_size and uneven and not non_uniform:
            raise LaunchSizeError(
                f"global size {tuple(global_size)} is not a multiple of local size {tuple(local_size)}"
            )
        try:
            with self._launching:
                for index, argument in enumerate(arguments):
                    kernel.set_arg(index, argument)
                return self.cl.enqueue_nd_range_kernel(self.queue, kernel, global_size, local_size)
        except self.cl.Error as error:
            if error.code == self.cl.status_code.INVALID_ARG_SIZE:
                raise ArgumentSizeError(f"argument {index + 1} has the wrong number of bytes") from None
            about_sizes = error.code in [getattr(self.cl.status_code, name) for name in _SIZE_ERRORS]
            kind = LaunchSizeError if about_sizes else LaunchError
            raise kind(f"global size {tuple(global_size)}, local size {local_size}: {error}") from None
