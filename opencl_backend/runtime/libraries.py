"""Where the OpenCL runtimes of this machine lie. Nothing here loads one."""

import contextlib
import importlib.util
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import platformdirs

from clref.layouts.system.limits import core_count

_SETTINGS = ("POCL_", "CL_", "CUDA_", "NVIDIA_", "HIP_", "ROCR_", "GPU_", "ZE_", "RUSTICL_", "LD_")
"""How the environment variables begin that change what a runtime lists."""


def data_folder() -> Path:
    return Path(os.environ.get("CLREF_DATA") or platformdirs.user_data_dir("clref")).absolute()


def installed_pocl() -> Path:
    """A link to the PoCL that `clref devices --install` fetched. It appears only when that is complete."""
    return data_folder() / f"pocl-{platform.machine()}"


def libraries() -> list[str]:
    """Each runtime's library once: a path, or a name for the dynamic linker to look up."""
    if sys.platform != "linux":
        return [""]
    system = Path(os.environ.get("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors")
    found = os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
    vendors = os.environ.get("OCL_ICD_VENDORS")
    if not vendors:
        found += [*registered(system), *in_prefix(Path(sys.prefix)), *in_prefix(installed_pocl())]
        # Intel's wheel registers a path that does not exist, and containers often lack NVIDIA's .icd file.
        found += [*_bundled(), str(Path(sys.prefix, "lib", "libintelocl.so"))]
        if Path("/dev/nvidiactl").exists():
            found.append("libnvidia-opencl.so.1")
    elif Path(vendors).is_dir():
        found += [*registered(Path(vendors)), *_bundled()]  # As pyopencl's own loader has it.
    elif vendors.endswith(".icd"):
        found.append(_named_in(system / vendors if (system / vendors).exists() else Path(vendors)))
    else:
        found.append(vendors)
    present = [name for name in found if name and (os.sep not in name or os.path.exists(name))]
    return list(dict.fromkeys(os.path.realpath(name) if os.sep in name else name for name in present))


def registered(folder: Path) -> list[str]:
    return [_named_in(file) for file in sorted(folder.glob("*.icd"))]


def in_prefix(prefix: Path) -> list[str]:
    return registered(prefix / "etc" / "OpenCL" / "vendors")


def _bundled() -> list[str]:
    package = importlib.util.find_spec("pyopencl")
    return registered(Path(package.origin).parent / ".libs") if package and package.origin else []


def _named_in(icd_file: Path) -> str:
    try:
        name = icd_file.read_text(errors="replace").strip().partition("\n")[0]
    except OSError:
        return ""
    beside = icd_file.absolute().parent / name
    return os.path.realpath(beside) if os.path.isfile(beside) else name


def fingerprint(library: str) -> list[object]:
    """Changes whenever what a runtime lists, or how well it works, may have changed."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
    parts: list[object] = [library, settings, platform.node(), core_count()]
    # Installing a library that is known only by name rewrites the linker's cache.
    with contextlib.suppress(OSError):
        status = os.stat(library if os.sep in library else "/etc/ld.so.cache")
        parts += [status.st_mtime_ns, status.st_size]
    # The hardware may be another after a restart.
    with contextlib.suppress(OSError):
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
    return parts


def missing_linker() -> str | None:
    """PoCL aborts the process, or runs nothing, if it cannot link a kernel."""
    return (
        None if shutil.which("ld") else "PoCL needs the linker `ld`, which is not on PATH; install binutils"
    )


def pocl_cache_obstacle(library: str) -> str | None:
    """PoCL lists no device, and does not say why, when it cannot write to its cache."""
    if "pocl" not in Path(library).name:
        return None
    folder = Path(os.environ.get("POCL_CACHE_DIR") or platformdirs.user_cache_dir("pocl"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return (
            f"PoCL cannot write to its cache folder {folder} ({error.strerror}); "
            "set POCL_CACHE_DIR to a folder that you can write to"
        )
    return None
