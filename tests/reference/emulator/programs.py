"""Run a kernel that a test has written."""

import numpy as np

from clref.layouts.launch.program import SCALARS, Argument, KernelProgram, Launch
from clref.layouts.launch.source import KernelSource
from clref.reference.emulator.running import run
from clref.reference.emulator.settings import HostBuffer, Settings

C_NAMES = {np.dtype(dtype): name for name, dtype in SCALARS.items()}


def program_of(text, values, size, local=None, options="", width=0, offset=()):
    """The kernel k, and its buffers. A value is an array, a `HostBuffer`, a NumPy scalar or an `Argument`."""
    arguments, buffers = [], {}
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            raw = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            value = HostBuffer(raw, element_bits=8 * value.itemsize, results=lambda: np.ones(1, bool))
        if isinstance(value, HostBuffer):
            buffers[name], value = value, Argument("tensor", name)
        arguments.append(
            value if isinstance(value, Argument) else Argument(C_NAMES[value.dtype], value.item())
        )
    sizes = [tuple(np.atleast_1d(each).tolist()) if each else None for each in (size, local)]
    source = KernelSource(f'#line 1 "k.cl"\n{text}\n', tuple(options.split()))
    return KernelProgram(source, "", (Launch("k", tuple(arguments), *sizes, offset),), False, width), buffers


def emulate(text, size=1, local=None, *, options="", width=0, offset=(), settings=None, **values):
    """Runs the kernel k. Gives the `RunResult`, with each array as an attribute and `seen` for the faults."""
    result = run(*program_of(text, values, size, local, options, width, offset), settings or Settings())
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            setattr(result, name, result.after[name].view(value.dtype).reshape(value.shape))
    result.seen = [(str(each.hazard), each.remarks[0].at.line) for each in result.observations]
    return result
