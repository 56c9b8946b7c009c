"""Run a kernel that a test has written."""

import numpy as np

from clref.layouts.launch.program import SCALARS, Argument, KernelProgram, Launch
from clref.layouts.launch.source import KernelSource
from clref.reference.emulator.running import run
from clref.reference.emulator.settings import HostBuffer, Settings

C_NAMES = {np.dtype(dtype): name for name, dtype in SCALARS.items()}


def program_of(text, values, size, local=None, options="", width=0, offset=(), entry="k"):
    """A program and its buffers. A value is an array, a `HostBuffer`, a NumPy scalar or an `Argument`."""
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
    launch = Launch(entry, tuple(arguments), *sizes, offset)
    return KernelProgram(source, "", (launch,), False, width), buffers


def emulate(text, size=1, local=None, *, options="", width=0, offset=(), entry="k", settings=None, **values):
    """Runs a kernel. Gives the `RunResult`, with each array as an attribute and `seen` for the faults."""
    result = run(
        *program_of(text, values, size, local, options, width, offset, entry), settings or Settings()
    )
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            setattr(result, name, result.after[name].view(value.dtype).reshape(value.shape))
    result.seen = [(str(each.hazard), each.remarks[0].at.line) for each in result.observations]
    return result


class Batch:
    """Kernels that differ in their bodies. They share a source, so that the compiler starts only once."""

    def __init__(self, opening, bodies, helpers=""):
        """`opening` is the text of a kernel k before its body. Each kernel's lines count from 1."""
        self._entries = {body: f"k{number}" for number, body in enumerate(bodies)}
        self._text = helpers + "".join(
            f"\n#line 1\n{opening.replace(' k(', f' {entry}(')}{body} }}"
            for body, entry in self._entries.items()
        )

    def emulate(self, body, *sizes, **keys):
        return emulate(self._text, *sizes, entry=self._entries[body], **keys)
