"""Load pyopencl, and then one runtime at a time."""

import contextlib
import ctypes
import functools
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clref.layouts.errors import DeviceError
from clref.opencl_backend.runtime.description import DeviceDescription, Identity
from clref.opencl_backend.runtime.libraries import pocl_cache_obstacle

_POCL = "Portable Computing Language"
_FEATURE_EXTENSIONS = {"f16": "cl_khr_fp16", "f64": "cl_khr_fp64", "sub_groups": "cl_intel_subgroups"}
_MOST_PLATFORMS = 16
_loading = threading.Lock()


@functools.cache
def opencl() -> Any:
    """The pyopencl module. It is imported late, so that the selector and the layouts work without it."""
    try:
        import pyopencl
    except (ImportError, OSError) as error:
        raise DeviceError(f"pyopencl does not load ({error}); reinstall it with pip") from None
    return pyopencl


@functools.cache
def load(library: str) -> dict[Identity, Any]:
    """Load one runtime into this process, and return its pyopencl devices. There is at least one."""
    cl, devices = opencl(), {}
    for platform in _platforms(library):
        with contextlib.suppress(cl.Error):  # A platform without devices says so by an error.
            for position, device in enumerate(platform.get_devices()):
                identity = Identity(library, platform.name, device.driver_version, device.name, position)
                devices[identity] = device
    if not devices:
        raise DeviceError(_why_empty(library))
    return devices


def is_loaded(library: str) -> bool:
    try:
        return bool(library and ctypes.CDLL(library, os.RTLD_NOLOAD))
    except OSError:
        return False


def _platforms(library: str) -> list[Any]:
    if not library:
        return _listed_platforms()
    with _loading:
        was_loaded = is_loaded(library)
        # The ICD loader reads its list of runtimes once, in the first call that a process makes.
        with _environment(OCL_ICD_VENDORS=library, OCL_ICD_FILENAMES=None):
            platforms = _listed_platforms()
        if not was_loaded and is_loaded(library):
            return platforms
        # The loader ocl-icd takes a library in the first variable, and Khronos's takes one in the second.
        with _environment(OCL_ICD_VENDORS=library, OCL_ICD_FILENAMES=library):
            return _platforms_of_new_loader()


def _listed_platforms() -> list[Any]:
    try:
        return list(opencl().get_platforms())
    except opencl().Error:
        return []


def _platforms_of_new_loader() -> list[Any]:
    """A copy of the ICD loader reads the list afresh, and pyopencl can use the platforms that it finds."""
    mapped = (line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    loaders = [Path(path) for path in mapped if Path(path).name.startswith("libOpenCL")]
    if not loaders:
        return []
    loader = max(loaders, key=lambda path: path.is_relative_to(Path(opencl().__file__).resolve().parent))
    # It stays open, since a later copy under the same name would be taken for this one.
    copy = Path(f"/proc/self/fd/{os.memfd_create('icd-loader')}")
    copy.write_bytes(loader.read_bytes())
    found = (ctypes.c_void_p * _MOST_PLATFORMS)()
    ctypes.CDLL(str(copy)).clGetPlatformIDs(len(found), found, None)
    return [opencl().Platform.from_int_ptr(pointer) for pointer in found if pointer]


@contextlib.contextmanager
def _environment(**values: str | None) -> Iterator[None]:
    def assign(values: dict[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in values}
    assign(values)
    try:
        yield
    finally:
        assign(before)


def _why_empty(library: str) -> str:
    try:
        if library:
            ctypes.CDLL(library)
    except OSError as error:
        return f"it does not load ({error})"
    return pocl_cache_obstacle(library) or "it lists no device"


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
        languages=_languages(device),
    )


def _languages(device: Any) -> tuple[str, ...]:
    try:
        # The major and the minor number take the top 10 bits and the next 10.
        versions = {divmod(each.version >> 12, 1024) for each in device.opencl_c_all_versions}
    except (opencl().Error, AttributeError):
        # Before OpenCL 3.0 a device names its newest version, and has all earlier ones.
        newest = tuple(map(int, re.findall(r"\d+", device.opencl_c_version)[:2]))
        versions = {each for each in ((1, 0), (1, 1), (1, 2), (2, 0)) if each <= newest}
    return tuple(f"CL{major}.{minor}" for major, minor in sorted(versions))
