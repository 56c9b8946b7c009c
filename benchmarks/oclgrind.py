"""Run a kernel under Oclgrind, which is the emulator's peer here and its judge in the tests."""

import re
import resource
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array

CHECKS = ("--data-races", "--uninitialized")


class Simulation(NamedTuple):
    after: dict[str, Array]
    log: str
    """What Oclgrind found."""
    seconds: float
    """Of CPU time, with the start, the build and the printing of the buffers."""


def simulate(
    text: str, size: int, local: int, buffers: Mapping[str, Array], options: Sequence[str] = CHECKS
) -> Simulation:
    """Runs the kernel k in one dimension. Its arguments are `buffers`, whose elements have four bytes."""
    lines = ["k.cl", "k", f"{size} 1 1", f"{local} 1 1"]
    for array in buffers.values():
        lines += [f"<size={array.nbytes} uint dump>", " ".join(map(str, array.view(np.uint32).tolist()))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cl").write_text(text)
        Path(folder, "k.sim").write_text("\n".join(lines) + "\n")
        command = ["oclgrind-kernel", "--num-threads", "1", *options, "k.sim"]
        before = _seconds_of_children()
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        seconds = _seconds_of_children() - before
    after = {
        name: np.array(re.findall(rf"^  {name}\[\d+\] = (\d+)", process.stdout, re.MULTILINE), np.uint32)
        for name in buffers
    }
    return Simulation(
        {name: after[name].view(buffers[name].dtype) for name in after}, process.stderr, seconds
    )


def _seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
