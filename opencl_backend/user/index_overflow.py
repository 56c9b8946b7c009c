"""See whether a kernel's indices wrap at 32 bits, without allocating its tensors.

A CPU device uses host memory in place. So each tensor gets address space only, with room before it for
negative indices, and just the last work-group runs. Two small windows are watched: the tensor's end, and
the place where that end lands when its index is cut to 32 bits. This runs in a worker process.
"""

import dataclasses
import math
import mmap
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import DeviceError
from clref.layouts.launch.program import KernelProgram, Launch
from clref.layouts.layout import Layout
from clref.opencl_backend.runtime.description import Identity
from clref.opencl_backend.runtime.device import open_device
from clref.opencl_backend.user.building import build_programs
from clref.opencl_backend.user.launching import bind

_WINDOW_BYTES = 2**18
_MOST_PER_GROUP = 2**24
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)
_MARK, _ONES = 0xA5, 0x3C


class Wrap(NamedTuple):
    role: str
    last_offset: int
    landed_at: int


class _Space:
    def __init__(self, layout: Layout) -> None:
        self.bits = layout.dtype.size_bits
        self.last = layout.offset_unchecked([extent - 1 for extent in layout.shape])
        self.origin = 2**31 * self.bits // 8 + 2 * _WINDOW_BYTES
        size = self.origin + max(layout.size_bytes, 2**32 * self.bits // 8) + 2 * _WINDOW_BYTES
        try:
            space = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
        except (OSError, OverflowError, AttributeError) as error:
            raise DeviceError(f"no address space could be reserved for {layout} ({error})") from None
        self.raw = np.frombuffer(space, np.uint8)
        cut = {self.last % 2**32, (self.last + 2**31) % 2**32 - 2**31}
        self.wrapped = sorted(cut - {self.last})

    def window(self, offset: int) -> Array:
        end = self.origin + (offset + 1) * self.bits // 8
        return self.raw[end - _WINDOW_BYTES : end]


def find_wrap(identity: Identity, program: KernelProgram, layouts: Mapping[str, Layout]) -> Wrap | None:
    """The first index that wraps. Raises `DeviceError` if the run shows neither that nor the opposite."""
    device, launch = open_device(identity), program.launches[0]
    local = launch.local_size or (1,) * len(launch.global_size)
    groups = [size // step for size, step in zip(launch.global_size, local, strict=True)]
    if max(layout.count for layout in layouts.values()) > _MOST_PER_GROUP * math.prod(groups):
        raise DeviceError("a single work-group handles too much of the tensor")
    macros = program.macros + _last_group(launch, local, groups)
    ((built,),) = build_programs(device, (dataclasses.replace(program, macros=macros, backwards=False),))
    spaces = {role: _Space(layout) for role, layout in layouts.items()}
    flags = device.cl.mem_flags.READ_WRITE | device.cl.mem_flags.USE_HOST_PTR
    buffers = {
        role: device.cl.Buffer(device.context, flags, hostbuf=space.raw[space.origin :][:4096])
        for role, space in spaces.items()
    }
    arguments, output = bind(device, launch.arguments, buffers), spaces.pop("output")

    def run() -> dict[int, Array]:
        for offset in (output.last, *output.wrapped):
            output.window(offset)[:] = _MARK
        device.launch(built.kernel.handle, arguments, local, local).wait()
        return {offset: output.window(offset).copy() for offset in (output.last, *output.wrapped)}

    plain = run()
    if (plain[output.last] == _MARK).all():
        for offset in output.wrapped:
            if (plain[offset] != _MARK).any():
                return Wrap("output", output.last, offset)
        raise DeviceError("the last work-group does not write the end of the output")

    def matters(window: Array) -> bool:
        window[:] = _ONES
        changed = run()[output.last]
        window[:] = 0
        return not np.array_equal(changed, plain[output.last])

    for role, space in spaces.items():
        if space.wrapped and not matters(space.window(space.last)):
            for offset in space.wrapped:
                if matters(space.window(offset)):
                    return Wrap(role, space.last, offset)
            raise DeviceError(f"the last work-group does not read the end of {role}")
    return None


def _last_group(launch: Launch, local: tuple[int, ...], groups: list[int]) -> str:
    """Macros that make the only work-group take itself for the last."""

    def pick(values: list[int], default: int) -> str:
        return (
            "((size_t)("
            + "".join(f"(d) == {d} ? {value}ul : " for d, value in enumerate(values))
            + f"{default}))"
        )

    first = [(count - 1) * step for count, step in zip(groups, local, strict=True)]
    overrides = {
        "get_global_id": f"(get_global_id(d) + {pick(first, 0)})",
        "get_group_id": pick([count - 1 for count in groups], 0),
        "get_num_groups": pick(groups, 1),
        "get_global_size": pick(list(launch.global_size), 1),
    }
    return "".join(f"#define {name}(d) {body}\n" for name, body in overrides.items())
