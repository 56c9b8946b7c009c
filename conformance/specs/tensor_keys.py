"""The tables of a spec that describe buffers: inputs, outputs and scratch memory."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from clref.conformance.core.python_loader import UserFunction
from clref.conformance.specs.block_inputs import read_block_type, require_rows
from clref.conformance.specs.keys import (
    as_function,
    as_list,
    as_table,
    as_text,
    formulas,
    number_or_formula,
    one_formula,
    one_of,
)
from clref.conformance.specs.tolerance_keys import TOLERANCE_KEYS, ToleranceTable, read_tolerances
from clref.layouts.block_type import BlockType
from clref.layouts.dtypes import F32, U8, DataType, data_type
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.format import AXIS_ALIASES, Format
from clref.layouts.format_lookup import find_format
from clref.layouts.formulas.formula import Formula
from clref.layouts.integers import whole
from clref.layouts.launch.binding import CHANNEL_TYPES, ORDERS, Access

OUTPUT_ROLE = re.compile(r"output([1-9][0-9]?)?")
ROLE = re.compile(rf"input(0|[1-9][0-9]?)|weights|bias|{OUTPUT_ROLE.pattern}")
SCRATCH_ROLE = re.compile(r"scratch(0|[1-9][0-9]?)")
Number: TypeAlias = int | float | Formula
_LAYOUT_KEYS = ("dtype", "format", "shape", "pad", "fill", "image")
_INPUT_KEYS, _OUTPUT_KEYS = ("range", "make"), ("alias", "init", *TOLERANCE_KEYS)


class ImageSpec(NamedTuple):
    width: Formula | None
    """None for an image of one dimension."""
    channels: int


class ScratchSpec(NamedTuple):
    size_bytes: Formula
    init: int | None
    """The value of every byte."""


@dataclass(frozen=True)
class TensorSpec:
    """Where `dtypes`, `formats` or `pad` is another tensor's role, the two always get the same."""

    dtypes: tuple[DataType, ...] | str
    formats: tuple[Format, ...] | str
    shape: tuple[Formula, ...] | None
    pad: str
    lanes: str
    fill: float | None
    access: Access
    stated: ToleranceTable
    image: ImageSpec | None = None
    range: tuple[Number, Number] | None = None
    make: UserFunction | None = None
    alias: str | None = None
    init: Number | None = None
    blocks: BlockType | None = None
    """With it, `dtypes` is u8 alone."""

    @property
    def is_constrained(self) -> bool:
        """Whether the user has said which values it may hold."""
        return bool(self.range or self.make)


def listed(tensors: Mapping[str, TensorSpec], role: str, key: str) -> Any:
    """A tensor's `dtypes` or `formats`, even if it has them from another."""
    found = getattr(tensors[role], key)
    return listed(tensors, found, key) if isinstance(found, str) else found


def read_tensors(
    keys: Mapping[str, Any], roles: Iterable[str], folder: Path, top_keys: Iterable[str]
) -> dict[str, TensorSpec]:
    """The inputs in the order in which `expect` takes them, and then the outputs."""

    def order(role: str) -> tuple[Any, ...]:
        return role.startswith("output"), not role.startswith("input"), role != "weights", len(role), role

    tensors: dict[str, TensorSpec] = {}
    stated = read_tolerances(keys)
    for role in sorted(roles, key=order):
        table = {key: value for key, value in as_table(keys[role], role).items() if value is not None}
        try:
            _require_known_keys(role, table, top_keys)
            if "alias" in table:
                tensors[role] = _in_place(table, keys, tensors, stated)
            else:
                tensors[role] = _tensor(role, table, tensors, stated, folder)
            _require_suitable_types(tensors[role], listed(tensors, role, "dtypes"))
            _require_room_for_blocks(tensors, role)
        except InputError as error:
            raise InputError(f"[{role}]: {error}") from None
    return tensors


def read_scratch(keys: Mapping[str, Any]) -> dict[str, ScratchSpec]:
    found = {}
    for name in sorted(filter(SCRATCH_ROLE.fullmatch, keys)):
        table = as_table(keys[name], name, ("bytes", "init"))
        if "bytes" not in table:
            raise InputError(f'[{name}] lacks its size; give it like bytes = "4 * Y"')
        init = None if table.get("init") is None else whole(table["init"], f"init of {name}", 0)
        if init and init > 255:
            raise InputError(f"init of {name} is {init}; it is the value of each byte, so give 0 to 255")
        found[name] = ScratchSpec(one_formula(table["bytes"], f"bytes of {name}"), init)
    return found


def _require_known_keys(role: str, keys: Mapping[str, Any], top_keys: Iterable[str]) -> None:
    is_output = bool(OUTPUT_ROLE.fullmatch(role))
    known = (*_LAYOUT_KEYS, "lanes", *(_OUTPUT_KEYS if is_output else _INPUT_KEYS))
    if not (key := min(map(str, keys.keys() - set(known)), default=None)):
        return
    if key in top_keys:
        raise InputError(f"{key} is no key of a tensor; move it above the first [table]")
    if key in (*_INPUT_KEYS, *_OUTPUT_KEYS):
        raise InputError(f"{key} is a key of an {'input' if is_output else 'output'}; move it to that table")
    raise unknown("key", key, known)


def _tensor(
    role: str,
    keys: Mapping[str, Any],
    earlier: Mapping[str, TensorSpec],
    stated: ToleranceTable,
    folder: Path,
) -> TensorSpec:
    def options(key: str, default: Any, find: Callable[[Any], Any]) -> Any:
        given = keys.get(key, default)
        if isinstance(given, str) and given in earlier:
            return given
        if not as_list(given):
            raise InputError(f"{key} is an empty list; name at least one")
        return tuple(dict.fromkeys(map(find, as_list(given))))

    formats = options("format", "oiyx" if role == "weights" else "bfyx", find_format)
    possible = listed(earlier, formats, "formats") if isinstance(formats, str) else formats
    access = Access.WRITE if OUTPUT_ROLE.fullmatch(role) else Access.READ
    if "range" in keys and "make" in keys:
        raise InputError("both range and make say which values it holds; give only one of them")
    if "fill" in keys:
        F32.scalar(keys["fill"])
    given = keys.get("dtype")
    blocks = earlier[given].blocks if given in list(earlier) else read_block_type(given)
    usual_type = next((other for other, each in earlier.items() if not each.blocks), F32)
    return TensorSpec(
        (U8,) if blocks else options("dtype", usual_type, data_type),
        formats,
        _shape(keys["shape"], possible) if "shape" in keys else None,
        _pad(keys.get("pad", ""), possible, earlier),
        _lanes(keys, access),
        keys.get("fill"),
        access,
        read_tolerances(keys, stated),
        image=_image(keys["image"], possible) if "image" in keys else None,
        range=_range(keys["range"]) if "range" in keys else None,
        make=as_function(keys["make"], "make", folder) if "make" in keys else None,
        init=number_or_formula(keys["init"], "init") if "init" in keys else None,
        blocks=blocks,
    )


def _in_place(
    keys: Mapping[str, Any],
    tables: Mapping[str, Any],
    earlier: Mapping[str, TensorSpec],
    stated: ToleranceTable,
) -> TensorSpec:
    source = as_text(keys["alias"], "alias").strip().lower()
    inputs = [role for role, each in earlier.items() if each.access is Access.READ]
    if source not in inputs:
        raise unknown("input for alias", source, inputs or ["(the spec has none)"])
    if taken := [role for role, each in earlier.items() if each.alias == source]:
        raise InputError(f"{taken[0]} is the buffer of {source} already; one buffer holds only one output")
    if "init" in keys:
        raise InputError(f"it starts with the values of {source}, so init has no meaning; leave one out")
    theirs = {"format": "bfyx", "dtype": "f32", **tables[source]}
    for key in (key for key in _LAYOUT_KEYS if key in keys):
        if str(keys[key]).replace(" ", "") not in (source, str(theirs.get(key)).replace(" ", "")):
            raise InputError(f"it is the buffer of {source}, and so has the same {key}; leave {key} out here")
    return dataclasses.replace(
        earlier[source],
        dtypes=source,
        formats=source,
        pad=source if earlier[source].pad else "",
        lanes=_lanes(keys, Access.READ_WRITE),
        access=Access.READ_WRITE,
        stated=read_tolerances(keys, stated),
        range=None,
        make=None,
        alias=source,
    )


def _lanes(keys: Mapping[str, Any], access: Access) -> str:
    rules = ("any", "zero") if access is Access.READ else ("free", "zero", "untouched")
    return one_of(keys.get("lanes", rules[0]), "rule for lanes", rules)


def _pad(given: Any, formats: tuple[Format, ...], earlier: Mapping[str, TensorSpec]) -> str:
    text = "".join(as_text(each, "pad") for each in as_list(given))
    if text in earlier:
        return text
    letters = re.sub(r"[\s,]", "", text.lower())
    axes = "".join(dict.fromkeys(AXIS_ALIASES.get(axis, axis) for axis in letters))
    if foreign := [axis for axis in axes if all(axis not in each.axes for each in formats)]:
        raise InputError(f"pad names {quote(foreign[0])}, but {formats[0]} has the axes {formats[0].axes}")
    return axes


def _shape(given: Any, formats: tuple[Format, ...]) -> tuple[Formula, ...]:
    shape = formulas(given, "shape")
    for each in formats:
        if not 1 <= len(shape) <= len(each.axes):
            raise InputError(
                f"shape has {len(shape)} formulas, but {each} has the axes {', '.join(each.axes)}"
            )
    return shape


def _image(given: Any, formats: tuple[Format, ...]) -> ImageSpec:
    if not isinstance(given, Mapping):
        raise InputError(f'image is {quote(given)}; write it like image = {{ width = "X", channels = 4 }}')
    keys = as_table(given, "image", ("width", "channels"))
    if own := [each for each in formats if each.image]:
        raise InputError(f"{own[0]} is an image format already; leave image out, or give a buffer format")
    if (channels := whole(keys.get("channels", 4), "channels", 1)) not in ORDERS:
        raise InputError(f"the image has {channels} channels; give 1, 2 or 4")
    return ImageSpec(one_formula(keys["width"], "width") if "width" in keys else None, channels)


def _range(given: Any) -> tuple[Number, Number]:
    if len(ends := as_list(given)) != 2:
        raise InputError(f'range is {quote(given)}; give its two ends, like range = [0, "Y - 1"]')
    low, high = (number_or_formula(each, "an end of range") for each in ends)
    numbers = [each for each in (low, high) if not isinstance(each, Formula)]
    if any(each != each for each in numbers) or numbers != sorted(numbers):
        raise InputError(f"range is {quote(given)}, which holds no number; give the lower end first")
    return low, high


def _require_room_for_blocks(tensors: Mapping[str, TensorSpec], role: str) -> None:
    tensor = padded = tensors[role]
    if not tensor.blocks:
        return
    if tensor.access is not Access.READ:
        raise InputError(
            f'only an input can have the block type {tensor.blocks}; give dtype = "u8" for its bytes'
        )
    if tensor.is_constrained:
        raise InputError(
            f"for {tensor.blocks}, {'make' if tensor.make else 'range'} has no meaning, since clref "
            'makes its blocks; to make the bytes yourself, give dtype = "u8"'
        )
    while padded.pad in tensors:
        padded = tensors[padded.pad]
    for each in listed(tensors, role, "formats"):
        require_rows(tensor.blocks, each, len(tensor.shape or each.axes), padded.pad)


def _require_suitable_types(tensor: TensorSpec, dtypes: tuple[DataType, ...]) -> None:
    if tensor.image and (foreign := [each for each in dtypes if each.name not in CHANNEL_TYPES]):
        raise InputError(f"no image has channels of {foreign[0]}; choose from {', '.join(CHANNEL_TYPES)}")
    if tensor.range and any(each.is_sign for each in dtypes):
        raise InputError("bin holds only -1 and 1, so range has no meaning; use make")
    for end in tensor.range or ():
        if isinstance(end, Formula) or end in (-math.inf, math.inf):
            continue
        if not any(each.min <= end <= each.max and (each.is_float or end == int(end)) for each in dtypes):
            raise InputError(f"range ends at {end}, which is no {dtypes[0]}; change the range or the dtype")
