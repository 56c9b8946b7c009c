"""Run a user's kernel under Oclgrind, a simulator that sees reads out of bounds and races."""

import dataclasses
import functools
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import IO

from clref.layouts.errors import DeviceError
from clref.layouts.launch.observation import Hazard, Observation, Remark, SourceLine
from clref.layouts.launch.program import KernelProgram
from clref.opencl_backend.runtime.device import Device, open_unprobed
from clref.opencl_backend.user.launching import Buffers, run_on

_HEADING = re.compile(r"(?m)(?<=\n\n)(\S.*?)(?: address 0x\w+)?$")
_HAZARDS = {"Invalid read": Hazard.READ_OUT_OF_BOUNDS, "data race": Hazard.RACE}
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


def sanitize(library: Path, program: KernelProgram, buffers: Buffers) -> tuple[Observation, ...]:
    """What Oclgrind objects to, once for each line. Call it in a worker that does nothing else."""
    device, log = _open(library)
    start = log.seek(0, os.SEEK_END)
    # An optimiser would drop a read whose value is not used, though another compiler might keep it.
    source = dataclasses.replace(program.source, options=(*program.source.options, "-cl-opt-disable"))
    run_on(device, (dataclasses.replace(program, source=source),), 0, buffers)
    log.seek(start)
    parts = _HEADING.split("\n" + log.read(2**22).decode(errors="replace"))
    found = []
    for heading, body in zip(parts[1::2], parts[2::2], strict=True):
        if heading.startswith("OCLGRIND FATAL ERROR"):
            raise DeviceError(body.strip().partition("\n")[0])
        places = [SourceLine(name, int(line)) for line, name in _PLACE.findall(body)] or [SourceLine("", 0)]
        hazard = next((hazard for words, hazard in _HAZARDS.items() if words in heading), Hazard.OTHER)
        text = f"Oclgrind: {heading[0].lower()}{heading[1:]}"
        found.append(Observation(hazard, tuple(Remark(at, text) for at in places), ()))
    return tuple(dict.fromkeys(found))


@functools.cache
def _open(library: Path) -> tuple[Device, IO[bytes]]:
    log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
    os.environ.update(OCLGRIND_LOG=f"/dev/fd/{log.fileno()}", OCLGRIND_DATA_RACES="1")
    os.environ.update(OCLGRIND_MAX_ERRORS=str(2**30), OCLGRIND_LOCAL_MEM_SIZE=str(2**20))
    return open_unprobed(library), log
