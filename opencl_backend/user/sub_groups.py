"""Give a user's kernel sub-groups of a known size: emulated ones, or the device's own."""

import contextlib
import math
import re
from typing import Any

from clref.layouts.launch.program import KernelProgram, Launch
from clref.layouts.launch.source import KernelSource
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.programs import KERNELS, read_source

_USUAL_SIZE = 16
_BLOCK_FUNCTIONS = [
    f"intel_sub_group_block_{verb}{kind}{count}"
    for verb in ("read", "write")
    for kind in ("", "_ui", "_us", "_uc", "_ul")
    for count in ("", 2, 4, 8, 16)
]
_OWN_BLOCKS = "".join(
    f"#undef {name}\n#define {name}(...) {name}_emulated(__VA_ARGS__)\n" for name in _BLOCK_FUNCTIONS
)
"""The runtime may declare these itself. Only calls are renamed, since clDNN pastes widths onto names."""
_NEVER_EMULATED = r"\b(intel_)?sub_group_(?!block_(read|write)|size|id|local_id)|sub_group_\w+_mask|image2d_t"
"""What sub_groups.h may lack: functions in which lanes meet, and block reads of images."""
_TELLING = (
    "#define intel_reqd_sub_group_size(n) intel_reqd_sub_group_size(n), work_group_size_hint(n, 7, 11)\n"
)
"""No runtime tells which size a kernel asks for, but they do tell this hint, which has no effect."""
_HIDES_ITS_SIZE = r"work_group_size_hint|__intel_reqd_sub_group_size__|define\s+intel_reqd_sub_group_size"


def is_emulated(kernel: KernelSource, device: DeviceDescription) -> bool:
    """Whether the kernel's sub-groups come from sub_groups.h, which can give them any size."""
    if not kernel.mentions("sub_group"):
        return False
    # Some versions of PoCL have sub-groups, but a verdict should not depend on the version.
    is_preferred = device.platform == "PoCL" and not kernel.mentions(_NEVER_EMULATED)
    return is_preferred or "sub_groups" not in device.features


def is_native(kernel: KernelSource, device: DeviceDescription) -> bool:
    return kernel.mentions("sub_group") and not is_emulated(kernel, device)


def is_flattened(device: Device, program: KernelProgram, launch: Launch) -> bool:
    """Whether work-groups must run as one row, because the device forms sub-groups only along dimension 0."""
    has_rows = math.prod((launch.local_size or ())[1:]) > 1
    return has_rows and is_native(program.source, device.description) and not device.traits.linear_sub_groups


def can_form(device: Device, launch: Launch, size: int) -> bool:
    """Whether the device's own sub-groups of this size work in every work-group of the launch."""
    are_full = bool(launch.local_size) and math.prod(launch.local_size or ()) % size == 0
    return are_full or device.traits.partial_sub_groups


def can_force(kernel: KernelSource) -> bool:
    """Not if `asked_size` could miss a size that the kernel asks for, since ours would then prevail."""
    return not kernel.mentions(_HIDES_ITS_SIZE)


def likely_size(kernel: KernelSource) -> int:
    """A guess at the size that the kernel asks for, which saves a second build if it is right."""
    literal = re.search(r"(?i)reqd_sub_group_size\s*\(\s*(4|8|16|32|64)\s*\)", kernel.code)
    return int(literal[1]) if literal else _USUAL_SIZE


def emulating(size: int) -> str:
    return f"#define CLREF_SUB_GROUP_SIZE {size}\n{_OWN_BLOCKS}{read_source(KERNELS / 'sub_groups.h')}"


def forcing(size: int) -> str:
    """Macros that require this size of the device, or with 0 leave the choice to the kernel."""
    if not size:
        return _TELLING
    attribute = f"__attribute__((intel_reqd_sub_group_size({size})))"
    return f"#define __kernel {attribute} __kernel\n#define kernel __kernel\n"


def asked_size(device: Device, handle: Any) -> int:
    """The size that a built kernel requires itself, or 0."""
    with contextlib.suppress(device.cl.Error):
        if match := re.search(r"hint\(\s*(\d+)\s*,\s*7\s*,\s*11\s*\)", handle.attributes):
            return int(match[1])
    return 0


def chosen_size(device: Device, handle: Any, launch: Launch) -> int:
    """The size that the device picks by itself, or 0 if it does not tell."""
    if not launch.local_size:
        return 0
    query = device.cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
    try:
        return int(handle.get_sub_group_info(device.context.devices[0], query, launch.local_size))
    except device.cl.Error:
        return 0
