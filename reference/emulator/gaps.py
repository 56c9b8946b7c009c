"""The bytes of a buffer that hold no value: those between a struct's members, and a float3's fourth place."""

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.program import POINTER, TENSOR, KernelProgram
from clref.reference.emulator.frontend.ir import Module


def gaps_in(module: Module, program: KernelProgram, name: str, size_bytes: int) -> Array | None:
    """By every parameter through which the buffer may be written. None if one of them has no gaps."""
    found = None
    for launch in program.launches:
        parameters, contents = module.kernels[launch.entry].parameters, module.contents[launch.entry]
        for (kind, value), parameter, each in zip(launch.arguments, parameters, contents, strict=True):
            buffer, offset_bytes = value if kind == POINTER else (value, 0)
            if kind not in (TENSOR, POINTER) or buffer != name or parameter.is_const:
                continue
            if not each.is_gap.any():
                return None
            is_gap = np.resize(np.roll(each.is_gap, offset_bytes), size_bytes)
            found = is_gap if found is None else found & is_gap
    return found
