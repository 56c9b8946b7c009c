"""Guess a spec from a kernel's signature: a role for each buffer, a value for each scalar, and the launch."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from clref.conformance.skeleton.first_build import FirstBuild
from clref.layouts.cldnn.macro_names import DATA_WORDS, extent_macro
from clref.layouts.cldnn.macros import prefix_of
from clref.layouts.dtypes import DTYPES, F32, DataType
from clref.layouts.errors import InputError
from clref.layouts.launch.program import SCALARS, Parameter
from clref.reference.emulator.frontend.ir import Literal, Module

GROUP, REAL_VALUE = "GROUP", 0.5
_USUAL_GROUP = 16
_NUMERIC = re.compile(rf"({'|'.join(SCALARS)})(\d*)\*?")
_INPUT_NAME = re.compile(r"(?i)(src|in|input)(\d+|_.*)?")
_NAMES_OF_ROLES = {"weights": r"(?i)weights?|filter", "bias": r"(?i)bias(es)?"}
_OFFSET, _STRIDE = re.compile(r"(?i)offset|(^|_)off($|_)"), re.compile(r"(?i)stride|pitch|^ld[a-z]?$")
_FASTEST = re.compile(r"(?i)width|col|^[wx]$")
_OF_LAUNCH = re.compile(r"global_size_dim([012])")
"""As MNN names them."""
_OF_GGML = re.compile(r"(?:n([eb])(\d?)([0-3])|offset_?(\d|d))")
"""An extent or a stride in bytes, with its source's number and its axis; or an offset in bytes."""


class GuessedTensor(NamedTuple):
    parameter: Parameter
    dtype: DataType
    shape: str
    """Empty for the axes of the format."""
    alias: str = ""


@dataclass
class Skeleton:
    entry: str
    first: FirstBuild
    tensors: dict[str, GuessedTensor] = field(default_factory=dict)
    """By role, the inputs first."""
    arguments: list[tuple[str, Parameter]] = field(default_factory=list)
    sizes: list[str] = field(default_factory=list)
    """Those that the scalar arguments stand for."""
    wanted_items: list[str] = field(default_factory=list)
    """The global size before it is rounded up."""
    global_size: str = ""
    local_size: str = ""
    group: int = 0
    """The value of `GROUP`, if the local size is a guess."""

    @property
    def inputs(self) -> list[str]:
        return [role for role in self.tensors if not role.startswith("output")]


def guess(module: Module, entry: str, first: FirstBuild) -> Skeleton:
    skeleton, parameters = Skeleton(entry, first), module.kernels[entry].parameters
    roles = _roles(entry, parameters, first)
    is_ggml = any(re.fullmatch(r"n[eb]\d?[0-3]", each.name) for each in parameters)
    counts = [
        each for each in parameters if _is_count(each) and not (is_ggml and _OF_GGML.fullmatch(each.name))
    ]
    names = _size_names(parameters)
    extents = [names[each.name] for each in sorted(counts, key=lambda each: bool(_FASTEST.search(each.name)))]
    if first.has_cldnn_macros or is_ggml:
        extents = list(first.format.upper())
    elif any(each.type == "image2d_t" for each in parameters):
        extents = ["Y", "X"]
    elif not 1 <= len(extents) <= len(first.format):
        extents = ["X"]
    for role, parameter in roles.items():
        dtype, lanes = _elements(parameter, has_byte_strides=is_ggml)
        shape = ", ".join(extents) + (f" * {lanes}" if lanes > 1 else "")
        is_usual = (first.has_cldnn_macros or is_ggml) and not parameter.is_image
        alias = "input0" if role == "output" and parameter == roles.get("input0") else ""
        skeleton.tensors[role] = GuessedTensor(parameter, dtype, "" if is_usual else shape, alias)
    _add_launch(skeleton, module, extents)
    for parameter in parameters:
        text = _as_in_ggml(parameter, skeleton) if is_ggml else ""
        text = text or _argument(parameter, names[parameter.name], skeleton, extents[-1])
        skeleton.arguments.append((text, parameter))
    return skeleton


def _size_names(parameters: Sequence[Parameter]) -> dict[str, str]:
    """Each name in capitals, with _ added where that is taken. The scalars choose first."""
    names: dict[str, str] = {}
    for each in sorted(parameters, key=lambda each: each.type not in SCALARS):
        name = each.name.upper()
        while name in (GROUP, *names.values()):
            name += "_"
        names[each.name] = name
    return names


def _roles(entry: str, parameters: Sequence[Parameter], first: FirstBuild) -> dict[str, Parameter]:
    """In the order of a spec. A lone buffer that may be written is taken to be changed in place."""
    buffers = [each for each in parameters if each.is_global_pointer or each.is_image]
    writable = [each for each in buffers if not each.is_const]
    if not writable:
        raise InputError(
            f"{entry} has no buffer and no image that it may write, so there is nothing to compare"
        )
    if buffers == writable[:1] and not buffers[0].is_image:
        return {"input0": buffers[0], "output": buffers[0]}
    outputs = [
        each for each in writable if each.is_image or not _INPUT_NAME.fullmatch(each.name)
    ] or writable[-1:]
    named = {
        role: each
        for role, pattern in _NAMES_OF_ROLES.items()
        for each in buffers
        if first.has_cldnn_macros and each not in outputs and re.fullmatch(pattern, each.name)
    }
    inputs = [each for each in buffers if each not in (*outputs, *named.values())]
    return {
        **{f"input{number}": each for number, each in enumerate(inputs)},
        **named,
        **{f"output{number or ''}": each for number, each in enumerate(outputs)},
    }


def _elements(parameter: Parameter, has_byte_strides: bool) -> tuple[DataType, int]:
    """The type, and how many of it the kernel takes at once. Floats stand in where the type says nothing."""
    if parameter.is_image:
        return F32, 4
    match = _NUMERIC.fullmatch(parameter.type)
    if not match or (has_byte_strides and match[1] in ("char", "uchar")):
        return F32, 1
    same = [each for each in DTYPES.values() if each.size_bits >= 8 and each.numpy == SCALARS[match[1]]]
    lanes = int(match[2] or 1)
    return (same[0] if same else F32), (4 if lanes == 3 else lanes)


def _is_count(parameter: Parameter) -> bool:
    is_integer = SCALARS.get(parameter.type, "f")[0] != "f"
    return is_integer and not any(each.search(parameter.name) for each in (_OFFSET, _STRIDE, _OF_LAUNCH))


def _argument(parameter: Parameter, name: str, skeleton: Skeleton, row_length: str) -> str:
    if roles := [role for role, each in skeleton.tensors.items() if each.parameter == parameter]:
        return roles[-1]
    if parameter.is_local:
        dtype, lanes = _elements(parameter, has_byte_strides=False)
        factors = [each for each in skeleton.local_size.split(", ") if each != "1"]
        return f"local: {' * '.join([str(dtype.size_bytes * lanes), *factors])}"
    if parameter.type.startswith("enum "):
        return "int: 0"
    if not (match := _NUMERIC.fullmatch(parameter.type)):
        raise InputError(
            f"a spec cannot give `{parameter.type} {parameter.name}` to {skeleton.entry}; "
            "call it from a small kernel that makes this value, or record a launch for clref inspect"
        )
    count = int(match[2] or 1)
    if SCALARS[match[1]].startswith("f"):
        values = [str(REAL_VALUE)] * count
    elif count == 1 and (of_launch := _OF_LAUNCH.fullmatch(parameter.name)):
        values = [(*skeleton.wanted_items, "1", "1")[int(of_launch[1])]]
    elif _OFFSET.search(parameter.name):
        values = ["0"] * count
    elif count == 1 and _STRIDE.search(parameter.name):
        values = [row_length]
    else:
        values = [name] if count == 1 else [f"{name}_{place}" for place in range(count)]
        skeleton.sizes += values
    return f"{parameter.type}: {', '.join(values)}"


def _as_in_ggml(parameter: Parameter, skeleton: Skeleton) -> str:
    """Empty if the name is none of ggml's."""
    if parameter.type not in SCALARS or not (match := _OF_GGML.fullmatch(parameter.name)):
        return ""
    kind, source, axis, offset_of = match.groups("")
    role = f"input{source or offset_of}" if (source or offset_of).isdigit() else "output"
    if role not in skeleton.tensors:
        return ""
    prefix, size_bytes = prefix_of(role), skeleton.tensors[role].dtype.size_bytes
    if offset_of:
        return f"{parameter.type}: {size_bytes} * {prefix}_OFFSET"
    word = DATA_WORDS["xyfb"[int(axis)]]
    value = f"{prefix}_{extent_macro(word)}" if kind == "e" else f"{size_bytes} * {prefix}_{word}_PITCH"
    return f"{parameter.type}: {value}"


def _add_launch(skeleton: Skeleton, module: Module, extents: Sequence[str]) -> None:
    """One work-item for each element, with the fastest axis first; or else one work-group for each row."""
    info, asked = module.kernels[skeleton.entry], list(_questions(module, skeleton.entry))
    dimensions = 1 + max((axis for _, axis in asked), default=0)
    local = [str(each) for each in info.required_local_size or ()]
    while len(local) > dimensions and local[-1] == "1":
        local.pop()
    has_groups = any(name not in ("global_id", "global_size") for name, _ in asked)
    if not local and (
        has_groups or info.required_sub_group_size or any(each.is_local for each in info.parameters)
    ):
        skeleton.group = info.required_sub_group_size or _USUAL_GROUP
        local = [GROUP, *["1"] * (dimensions - 1)]
    dimensions, names = max(dimensions, len(local)), {name for name, _ in asked}
    is_by_rows = bool(local) and len(extents) > 1 and "group_id" in names and "global_id" not in names
    axes = list(reversed(extents[:-1] if is_by_rows else extents))
    sizes = [*axes[: dimensions - 1], " * ".join(axes[dimensions - 1 :]) or "1"]
    sizes += ["1"] * (dimensions - len(sizes))
    form = "{} * {}" if is_by_rows else "align({}, {})"
    pairs = itertools.zip_longest(sizes, local, fillvalue="1")
    skeleton.global_size = ", ".join(size if step == "1" else form.format(size, step) for size, step in pairs)
    skeleton.wanted_items, skeleton.local_size = sizes, ", ".join(local)


def _questions(module: Module, entry: str) -> Iterator[tuple[str, int]]:
    """What the kernel asks about its launch, such as "local_id", and along which axis."""
    for each in module.instructions(entry):
        match = re.match(r"_Z\d+get_(\w+?_(?:id|size|groups))[jv]$", each.name)
        if each.opcode == "call" and match:
            axes = [int(operand.data[0]) for operand in each.operands if isinstance(operand, Literal)]
            yield match[1], axes[0] if axes and 0 <= axes[0] <= 2 else 0
