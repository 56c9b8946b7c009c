"""The functions for 1-D, buffer and 2-D images, with their samplers."""

import functools
import itertools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.binding import ImageFormat
from clref.layouts.launch.observation import Hazard
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.builtins.texels import BoundImage, image_at, shared
from clref.reference.emulator.frontend.constants import (
    ADDRESS_MODE_MASK,
    CHANNEL_ORDERS,
    CHANNEL_TYPES,
    SAMPLER_BITS,
)
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value

_IMAGE = re.compile(r"image(1d|1d_buffer|2d)_(ro|wo|rw)")
_ACCESS = re.compile(r"(read|write)_image(f|h|i|ui)")
_COLOURS = {"f": "f4", "h": "f2", "i": "i4", "ui": "u4"}
_QUERIES: dict[str, Callable[[ImageFormat], Any]] = {
    "get_image_width": lambda image: [image.width],
    "get_image_height": lambda image: [image.height],
    "get_image_dim": lambda image: [[image.width], [image.height]],
    "get_image_channel_order": lambda image: [CHANNEL_ORDERS[f"CLK_{image.order}"]],
    "get_image_channel_data_type": lambda image: [CHANNEL_TYPES[f"CLK_{image.channel_type}"]],
}
_NONE, _BORDER, _REPEAT, _MIRROR = (
    SAMPLER_BITS[f"CLK_ADDRESS_{name}"] for name in ("NONE", "CLAMP", "REPEAT", "MIRRORED_REPEAT")
)
_FARTHEST = 2**31
_FILTER_ULPS = 4
"""OpenCL sets no bound. This is a rounding for each of the four texels that a filter mixes."""


class _Sampler(NamedTuple):
    addressing: int = _NONE
    is_normalised: bool = False
    is_linear: bool = False


def find(signature: Signature) -> Operation | None:
    name, parameters = signature.name, signature.parameters
    if name == "__translate_sampler_initializer":
        return lambda machine, bits: Value(bits.data.astype(np.int64))
    if not (parameters and _IMAGE.fullmatch(parameters[0].name)):
        return None
    if query := _QUERIES.get(name):
        return lambda machine, handle: Value(np.array(query(image_at(machine, handle).format), np.int32))
    if not (match := _ACCESS.fullmatch(name)):
        return None
    return functools.partial(
        _read if match[1] == "read" else _write, name=name, dtype=np.dtype(_COLOURS[match[2]])
    )


def _write(
    machine: LaunchMachine,
    handle: Value,
    coordinates: Value,
    colour: Value,
    *,
    name: str,
    dtype: np.dtype[Any],
) -> None:
    image = image_at(machine, handle)
    machine.require_defined(coordinates, "writes a texel at coordinates from", is_address=True)
    if image.suits(dtype):
        image.write(coordinates.moved(np.atleast_2d), Value(colour.data.view(dtype), colour.marks))
    else:
        machine.observe(Hazard.OTHER, 0, _mismatch(name, image))


def _read(machine: LaunchMachine, handle: Value, *arguments: Value, name: str, dtype: np.dtype[Any]) -> Value:
    image, coordinates = image_at(machine, handle), arguments[-1].moved(np.atleast_2d)
    sampler = _sampler(shared(machine, arguments[0], "a sampler")) if len(arguments) > 1 else _Sampler()
    held = np.dtype(np.int32) if dtype.kind == "u" else dtype
    machine.require_defined(coordinates, "reads a texel at coordinates from", is_address=True)
    if misuse := _misuse(name, image, sampler, coordinates.data.dtype, dtype):
        return machine.undefined(Value(np.zeros((4, 1), held)), np.ones(1, bool), misuse)
    sizes = image.sizes[: len(coordinates.data)]
    positions = _in_texels(coordinates.data, sizes, sampler)
    nearest = _floor(positions)
    if sampler.is_linear:
        colour = _filtered(machine, image, sampler, Value(positions, coordinates.marks), dtype)
    else:
        colour = image.read(Value(_addressed(nearest, sizes, sampler), coordinates.marks), dtype)
    colour = Value(colour.data.view(held), colour.marks)
    if sampler.addressing == _NONE and not (inside := image.require_inside(nearest, is_write=False)).all():
        return machine.undefined(colour, ~inside, f"reads outside {image.name}")
    return colour


def _sampler(bits: int) -> _Sampler:
    return _Sampler(
        bits & ADDRESS_MODE_MASK,
        bool(bits & SAMPLER_BITS["CLK_NORMALIZED_COORDS_TRUE"]),
        bool(bits & SAMPLER_BITS["CLK_FILTER_LINEAR"]),
    )


def _mismatch(name: str, image: BoundImage) -> str:
    return f"uses {name} on {image.name}, whose channels are CL_{image.format.channel_type}"


def _misuse(
    name: str, image: BoundImage, sampler: _Sampler, coordinate: np.dtype[Any], colour: np.dtype[Any]
) -> str:
    """Why OpenCL leaves the result of a read undefined, if it does."""
    if not image.suits(colour):
        return _mismatch(name, image)
    if sampler.addressing in (_REPEAT, _MIRROR) and not sampler.is_normalised:
        return "uses a sampler that repeats without CLK_NORMALIZED_COORDS_TRUE"
    if coordinate.kind != "f" and (sampler.is_normalised or sampler.is_linear):
        return "uses integer coordinates with CLK_NORMALIZED_COORDS_TRUE or CLK_FILTER_LINEAR"
    if colour.kind != "f" and sampler.is_linear:
        return f"uses {name} with CLK_FILTER_LINEAR"
    return ""


def _in_texels(coordinates: Array, sizes: Array, sampler: _Sampler) -> Array:
    if sampler.addressing == _REPEAT:
        coordinates = coordinates - np.floor(coordinates)
    elif sampler.addressing == _MIRROR:
        coordinates = np.abs(coordinates - 2 * np.rint(coordinates / 2))
    return coordinates * sizes.astype(np.float32) if sampler.is_normalised else coordinates


def _floor(positions: Array) -> Array:
    if positions.dtype.kind != "f":
        return positions
    whole: Array = np.floor(np.nan_to_num(positions)).clip(-_FARTHEST, _FARTHEST)
    return whole.astype(np.int64)


def _addressed(texels: Array, sizes: Array, sampler: _Sampler) -> Array:
    if sampler.addressing == _BORDER:
        return texels
    return texels % sizes if sampler.addressing == _REPEAT else np.minimum(np.maximum(texels, 0), sizes - 1)


def _filtered(
    machine: LaunchMachine, image: BoundImage, sampler: _Sampler, positions: Value, dtype: np.dtype[Any]
) -> Value:
    shifted, sizes = positions.data - 0.5, image.sizes[: len(positions.data)]
    low, fractions = _floor(shifted), (shifted - np.floor(shifted)).astype(np.float64)
    # A texel of weight 0 is not read, so that it cannot race or be undefined.
    high = np.where(fractions == 0, low, low + 1)
    colours, weights = [], []
    for corner in itertools.product((False, True), repeat=len(sizes)):
        is_high = np.array(corner)[:, None]
        texels = _addressed(np.where(is_high, high, low), sizes, sampler)
        colours.append(image.read(Value(texels, positions.marks), np.dtype(np.float32)))
        weights.append(np.where(is_high, fractions, 1 - fractions).prod(axis=0))
    mixed = functools.reduce(
        np.add, (weight * each.data for weight, each in zip(weights, colours, strict=True))
    )
    return machine.marker.derived(machine.rounded(mixed, dtype, _FILTER_ULPS), *colours)
