"""Compare a spec's arguments with the kernel's parameters."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from clref.layouts.errors import InputError
from clref.layouts.launch.binding import Access, Binding
from clref.layouts.launch.program import LOCAL, SCALARS, TENSOR, Launch, Parameter


def check_signature(
    launches: Sequence[Launch], signatures: Sequence[Sequence[Parameter]], bindings: Sequence[Binding]
) -> str:
    """Refuse arguments that cannot be bound, and describe the first pointer to another kind of float.

    That is no error yet, since a kernel that only moves bits may do so in any type.
    """
    by_name = {each.name: each for each in bindings}
    pairs = zip(launches, signatures, strict=True)
    clashes = [clash for launch, parameters in pairs for clash in _clashes(launch, parameters, by_name)]
    return clashes[0] if clashes else ""


def _clashes(launch: Launch, parameters: Sequence[Parameter], bindings: Mapping[str, Binding]) -> list[str]:
    entry = launch.entry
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
            raise InputError(f"{what} is given {value if kind == TENSOR else 'a ' + kind}; {problem}")
        if kind != TENSOR:
            continue
        _, layout, access, image, _ = bindings[value]
        if is_image and not (layout.image or image):
            raise InputError(f"{what} is an image, but {value} has the buffer format {layout.format}")
        if access is Access.WRITE and parameter.is_const:
            raise InputError(f"{what} is const, but is given the output; check the order of the arguments")
        if SCALARS.get(element, "").startswith("f") and element != layout.dtype.c_name:
            clashes.append(f"{what} points to {element}, but {value} holds {layout.dtype}")
    return clashes


def _obstacle(parameter: Parameter, kind: str, is_image: bool) -> str | None:
    if parameter.is_local != (kind == LOCAL):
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
