"""Compare a spec's arguments with the kernel's parameters."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.opencl_backend.user.building import Launch, Parameter
from clref.opencl_backend.user.launching import SCALARS


def check_signature(
    entry: str, parameters: Sequence[Parameter], launch: Launch, layouts: Mapping[str, Layout]
) -> str:
    """Refuse arguments that cannot be bound, and describe the first pointer to another kind of float.

    That is no error yet, since a kernel that only moves bits may do so in any type.
    """
    if len(parameters) != len(launch.arguments):
        listing = ", ".join(f"{each.type} {each.name}" for each in parameters)
        raise InputError(
            f"{entry}({listing}) takes {len(parameters)} arguments, but {len(launch.arguments)} are listed"
        )
    clashes = []
    for parameter, (kind, value) in zip(parameters, launch.arguments, strict=True):
        if not parameter.type:
            continue
        what = f"the argument `{parameter.type} {parameter.name}` of {entry}"
        is_image, element = parameter.type.startswith("image"), re.sub(r"\d*\*$", "", parameter.type)
        if problem := _obstacle(parameter, kind, is_image):
            raise InputError(f"{what} is given {value if kind == 'tensor' else 'a ' + kind}; {problem}")
        if kind != "tensor":
            continue
        layout = layouts[value]
        if is_image and not layout.image:
            raise InputError(f"{what} is an image, but {value} has the buffer format {layout.format}")
        if value == "output" and parameter.is_const:
            raise InputError(f"{what} is const, but is given the output; check the order of the arguments")
        if SCALARS.get(element, "").startswith("f") and element != layout.dtype.c_name:
            clashes.append(f"{what} points to {element}, but {value} holds {layout.dtype}")
    return next(iter(clashes), "")


def _obstacle(parameter: Parameter, kind: str, is_image: bool) -> str | None:
    if parameter.is_local != (kind == "local"):
        return 'local memory is given as "local: BYTES", to a __local pointer'
    if parameter.type in SCALARS:
        wanted, given = (np.dtype(SCALARS.get(each, "V1")) for each in (parameter.type, kind))
        if kind not in SCALARS or (wanted.itemsize, wanted.kind == "f") != (
            given.itemsize,
            given.kind == "f",
        ):
            return f'write it as "{parameter.type}: VALUE"'
    elif kind in SCALARS and ("*" in parameter.type or is_image):
        return "it needs a tensor"
    return None
