"""Compare a spec's arguments with the kernel's parameters."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from clref.layouts.errors import InputError
from clref.layouts.launch.binding import Access, Binding
from clref.layouts.launch.program import BYTES, LOCAL, SCALARS, TENSOR, Launch, Parameter, scalar_type

_IMAGE_TYPES = ("image2d_t", "image1d_t", "image1d_buffer_t")


def check_signature(
    launches: Sequence[Launch], signatures: Sequence[Sequence[Parameter]], bindings: Sequence[Binding]
) -> str:
    """Refuse arguments that cannot be bound, and describe the first pointer to another kind of float.

    That is no error yet, since a kernel that only moves bits may do so in any type.
    """
    by_name = {each.name: each for each in bindings}
    pairs = list(zip(launches, signatures, strict=True))
    clashes = [clash for launch, parameters in pairs for clash in _clashes(launch, parameters, by_name)]
    for output in (each for each in bindings if each.access is Access.WRITE or each.alias):
        _require_writable(output.name, pairs)
    return clashes[0] if clashes else ""


def _require_writable(name: str, pairs: Sequence[tuple[Launch, Sequence[Parameter]]]) -> None:
    """An output may be read through one parameter, as long as it can be written through another."""
    uses = [
        (launch.entry, parameter)
        for launch, parameters in pairs
        for parameter, argument in zip(parameters, launch.arguments, strict=True)
        if argument == (TENSOR, name)
    ]
    if uses and all(parameter.is_const for _, parameter in uses):
        given = "the output" if name == "output" else name
        raise InputError(
            f"{_named(*uses[0])} is const, but is given {given}; check the order of the arguments"
        )


def _named(entry: str, parameter: Parameter) -> str:
    return f"the argument `{parameter.type} {parameter.name}` of {entry}"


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
        what = _named(entry, parameter)
        if problem := _obstacle(parameter, kind):
            raise InputError(f"{what} is given {value if kind == TENSOR else 'a ' + kind}; {problem}")
        if kind != TENSOR:
            continue
        layout = bindings[value].layout
        if parameter.is_image and (problem := _image_obstacle(parameter, bindings[value])):
            raise InputError(f"{what} is an image, but {problem}")
        if bindings[value].access is Access.SCRATCH or bindings[value].blocks:
            continue
        element = re.sub(r"\d*\*$", "", parameter.type)
        if SCALARS.get(element, "").startswith("f") and element != layout.dtype.c_name:
            clashes.append(f"{what} points to {element}, but {value} holds {layout.dtype}")
    return clashes


def _obstacle(parameter: Parameter, kind: str) -> str | None:
    if parameter.is_local != (kind == LOCAL):
        return 'local memory is given as "local: BYTES", to a __local pointer'
    given = scalar_type(kind)
    if wanted := scalar_type(parameter.type):
        if kind != BYTES and (not given or _form(*given) != _form(*wanted)):
            values = ", ".join("XYZW"[: wanted[1]]) if 1 < wanted[1] <= 4 else "VALUE"
            return f'write it as "{parameter.type}: {values}"'
    elif given and ("*" in parameter.type or parameter.is_image):
        return "it needs a tensor"
    elif parameter.is_image and kind != TENSOR:
        return "it needs a tensor that has the key image"
    elif parameter.type == "sampler_t" and kind != BYTES:
        return "a spec cannot pass a sampler, so declare it as a constant in the source"
    return None


def _form(element: str, count: int) -> tuple[int, bool, int]:
    """The sign of a whole number makes no difference to its bits."""
    dtype = np.dtype(SCALARS[element])
    return dtype.itemsize, dtype.kind == "f", count


def _image_obstacle(parameter: Parameter, binding: Binding) -> str | None:
    name, image, is_flat = binding.name, binding.image_format, parameter.type.startswith("image1d")
    table = "{ channels = 4 }" if is_flat else '{ width = "FORMULA", channels = 4 }'
    if not image:
        return f"{name} has the buffer format {binding.layout.format}; put image = {table} in [{name}]"
    if parameter.type not in _IMAGE_TYPES:
        return f"only {', '.join(_IMAGE_TYPES)} can be bound"
    if is_flat and (image.height > 1 or not binding.image):
        return f"{name} has two dimensions; give it a buffer format and image = {table}"
    if not is_flat and not image.height:
        return f"{name} has one dimension; give it a width, as in image = {table}"
    return None
