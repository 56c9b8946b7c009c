"""Run a user's kernel under Oclgrind, a simulator that sees reads out of bounds and races."""

import dataclasses
import functools
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from clref.layouts.dtypes import Array
from clref.layouts.errors import DeviceError
from clref.layouts.launch.source import UserKernel
from clref.layouts.layout import Layout
from clref.opencl_backend.runtime.device import Device, open_unprobed
from clref.opencl_backend.user.building import Launch
from clref.opencl_backend.user.launching import run_on

_REPORT = re.compile(
    r"(?m)^(Invalid (?:read|write).*?memory|\S+ data race at \w+ memory|Work-group divergence.*)"
)
_PLACE = re.compile(r"At line (\d+) \(column \d+\) of (.*):")


def find_oclgrind() -> Path:
    """Oclgrind's OpenCL driver, which lies near its command."""
    if command := shutil.which("oclgrind"):
        prefix = Path(command).resolve().parent.parent
        for pattern in ("lib*", "lib*/oclgrind", "lib/*/oclgrind"):
            for library in prefix.glob(f"{pattern}/liboclgrind-rt-icd.*"):
                return library
    raise DeviceError(
        "--sanitize needs Oclgrind, which was not found (Debian, Ubuntu: apt-get install oclgrind)"
    )


def sanitize(
    library: Path,
    log: Path,
    kernel: UserKernel,
    launch: Launch,
    layouts: Mapping[str, Layout],
    buffers: Mapping[str, Array],
) -> list[str]:
    """What Oclgrind objects to, once for each line. Call it in a worker that does nothing else."""
    device = _open(library, log)
    start = log.stat().st_size if log.exists() else 0
    # An optimiser would drop a read whose value is not used, though another compiler might keep it.
    kernel = dataclasses.replace(kernel, options=(*kernel.options, "-cl-opt-disable"))
    run_on(device, kernel, (launch,), 0, layouts, 0, buffers)
    with log.open("rb") as file:
        file.seek(start)
        parts = _REPORT.split(file.read(2**22).decode(errors="replace"))
    found = []
    for heading, body in zip(parts[1::2], parts[2::2], strict=True):
        places = dict.fromkeys(f"{name}:{line}" for line, name in _PLACE.findall(body))
        found.append(f"{heading[0].lower()}{heading[1:]}" + f" ({' and '.join(places)})" * bool(places))
    return list(dict.fromkeys(found))


@functools.cache
def _open(library: Path, log: Path) -> Device:
    os.environ.update(OCLGRIND_LOG=str(log), OCLGRIND_DATA_RACES="1")
    os.environ.update(OCLGRIND_MAX_ERRORS=str(2**30), OCLGRIND_LOCAL_MEM_SIZE=str(2**20))
    return open_unprobed(library)
