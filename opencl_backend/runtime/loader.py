"""Load pyopencl, after telling the loader about runtimes that are installed but not registered."""

import functools
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from clref.layouts.errors import DeviceError
from clref.opencl_backend.runtime.description import DeviceDescription

INSTALL_HINT = "install a GPU driver or PoCL (Debian, Ubuntu: apt-get install pocl-opencl-icd)"
_POCL = "Portable Computing Language"
_FEATURE_EXTENSIONS = {"f16": "cl_khr_fp16", "f64": "cl_khr_fp64", "sub_groups": "cl_intel_subgroups"}


@functools.cache
def opencl() -> Any:
    """The pyopencl module. It is imported late, so that the selector and the layouts work without it."""
    if not os.environ.get("OCL_ICD_VENDORS"):
        _register_known_runtimes()
    try:
        import pyopencl
    except (ImportError, OSError) as error:
        raise DeviceError(f"pyopencl does not load ({error}); reinstall it with pip") from None
    return pyopencl


def _register_known_runtimes() -> None:
    # Intel's wheel registers a path that does not exist, and containers often lack NVIDIA's .icd file.
    intel = Path(sys.prefix, "lib", "libintelocl.so")
    found = [str(intel)] * intel.exists() + ["libnvidia-opencl.so.1"] * Path("/dev/nvidiactl").exists()
    listed = os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
    if found:
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(dict.fromkeys(filter(None, [*listed, *found])))


def all_devices() -> dict[tuple[Any, ...], Any]:
    """Each pyopencl device once, by an identity that is the same in every process."""
    cl = opencl()
    devices: dict[tuple[Any, ...], Any] = {}
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return devices
    for platform in platforms:
        try:
            # The position tells two equal cards apart, while a runtime that is listed twice repeats it.
            for position, device in enumerate(platform.get_devices()):
                identity = (platform.name, platform.version, device.driver_version, device.name, position)
                devices.setdefault(identity, device)
        except cl.Error:
            continue
    return devices


def describe(device: Any) -> DeviceDescription:
    extensions = device.extensions.split()
    features = {name for name, extension in _FEATURE_EXTENSIONS.items() if extension in extensions}
    has_images = bool(device.image_support)
    return DeviceDescription(
        name=device.name.strip(),
        platform="PoCL" if device.platform.name == _POCL else device.platform.name.strip(),
        version=device.driver_version.strip(),
        is_gpu=bool(device.type & opencl().device_type.GPU),
        features=frozenset(features | ({"images"} if has_images else set())),
        max_group_size=device.max_work_group_size,
        max_local_sizes=tuple(device.max_work_item_sizes[:3]),
        local_memory_bytes=device.local_mem_size,
        max_allocation_bytes=device.max_mem_alloc_size,
        max_image_size=(device.image2d_max_width, device.image2d_max_height) if has_images else (0, 0),
        compute_units=device.max_compute_units,
    )


def missing_tool(description: DeviceDescription) -> str | None:
    """What a runtime lacks on this machine. PoCL aborts the process if it cannot link a kernel."""
    if description.platform == "PoCL" and not description.is_gpu and not shutil.which("ld"):
        return "PoCL needs the linker `ld`, which is not on PATH; install binutils"
    return None
