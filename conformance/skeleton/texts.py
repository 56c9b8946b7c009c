"""The commented spec and the truth file."""

import json
import keyword
import re
from collections.abc import Iterator, Mapping

from clref.conformance.skeleton.guessing import GROUP, REAL_VALUE, GuessedTensor, Skeleton
from clref.layouts.launch.program import SCALARS, Parameter

_SIZE_RANGE = "[1, 40]"


def python_name(name: str) -> str:
    name = re.sub(r"\W", "_", name)
    return f"{name}_" if keyword.iskeyword(name) or name == "np" else name


def spec_text(skeleton: Skeleton, build_keys: Mapping[str, object], truth_file: str) -> str:
    lines = [
        f"# A spec for {skeleton.entry}, guessed from its signature. Compare every line with your host code.",
        *(f"{key} = {_toml(value)}" for key, value in build_keys.items() if value),
        f"entry = {_toml(skeleton.entry)}",
        f"expect = {_toml(f'{truth_file}:{python_name(skeleton.entry)}')}",
    ]
    if not skeleton.first.has_cldnn_macros:
        lines.append('macros = "none"  # The kernel gets no macros but your own.')
    lines += ["", *_launch(skeleton), *_sizes(skeleton), *_defines(skeleton)]
    for role, tensor in skeleton.tensors.items():
        lines += ["", f"[{role}]  # {_declaration(tensor.parameter)}", *_tensor(skeleton, role, tensor)]
    return "\n".join(lines) + "\n"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _declaration(parameter: Parameter) -> str:
    is_const = parameter.is_const and not parameter.is_image
    qualifier = "local " if parameter.is_local else "const " if is_const else ""
    return f"{qualifier}{parameter.type} {parameter.name}"


def _launch(skeleton: Skeleton) -> Iterator[str]:
    entries = [(f"    {_toml(text)},", parameter) for text, parameter in skeleton.arguments]
    width = max(len(text) for text, _ in entries)
    yield "# Each scalar is a formula of the sizes, and must fit the shapes. Local memory is in bytes."
    yield "args = ["
    yield from (f"{text:{width}}  # {_declaration(parameter)}" for text, parameter in entries)
    yield "]"
    yield ""
    yield "# The launch, as your host computes it. align(N, 16) rounds N up to a multiple of 16."
    yield f"global_size = {_toml(skeleton.global_size)}"
    if skeleton.local_size:
        why = "" if skeleton.group else "  # The kernel requires this size."
        yield f"local_size = {_toml(skeleton.local_size)}{why}"
    size = (_shape(skeleton, skeleton.tensors["output"]).split(", ")[-1]).partition(" * ")[0]
    yield f'# assume = "{size} % 4 == 0"  # Only sizes for which this holds are tried.'


def _sizes(skeleton: Skeleton) -> Iterator[str]:
    if skeleton.group:
        yield from ("", "[let]", f'{GROUP} = "{skeleton.group}"  # The work-items of one work-group.')
    yield from ("", "[sizes]  # Each case draws its sizes from these ranges. One number fixes a size.")
    if skeleton.sizes:
        yield from (f"{name} = {_SIZE_RANGE}" for name in skeleton.sizes)
    else:
        yield f"# X = {_SIZE_RANGE}"


def _defines(skeleton: Skeleton) -> Iterator[str]:
    if names := skeleton.first.missing_names:
        yield ""
        yield "[defines]  # The kernel builds only when these have the values that your host gives them."
        yield from (f"# {name} =" for name in names)


def _shape(skeleton: Skeleton, tensor: GuessedTensor) -> str:
    if tensor.shape:
        return tensor.shape
    is_weights = tensor is skeleton.tensors.get("weights")
    return "O, I, Y, X" if is_weights else ", ".join(skeleton.first.format.upper())


def _tensor(skeleton: Skeleton, role: str, tensor: GuessedTensor) -> Iterator[str]:
    parameter, shape = tensor.parameter, _shape(skeleton, tensor)
    if tensor.alias:
        yield f"alias = {_toml(tensor.alias)}  # The kernel changes this buffer in place."
        return
    is_told = parameter.type.startswith(tensor.dtype.c_name) and not skeleton.first.has_cldnn_macros
    why = "" if is_told else "  # The signature does not settle the type. A list tries several."
    yield f"dtype = {_toml(tensor.dtype.name)}{why}"
    if skeleton.first.has_cldnn_macros:
        format = "oiyx" if role == "weights" else skeleton.first.format
        yield f"format = {_toml(format)}  # `clref formats` lists the others."
    yield f"shape = {_toml(shape)}  # The slowest axis comes first."
    if parameter.is_image:
        width = "" if parameter.type == "image1d_buffer_t" else f"width = {_width(parameter, shape)}, "
        yield f"image = {{ {width}channels = 4 }}  # The buffer's elements fill the texels, row after row."
    elif not tensor.shape and role not in ("weights", "bias"):
        yield '# pad = "yx"  # These axes get random padding.'
    if role in skeleton.inputs and not tensor.dtype.is_float:
        yield "# range = [0, 9]  # Limit the values if they are indices."
    if role not in skeleton.inputs and not parameter.is_image:
        yield "# init = 0  # Say so if the host fills the buffer before the launch."


def _width(parameter: Parameter, shape: str) -> str:
    extents = shape.removesuffix(" * 4").split(", ")
    return _toml(extents[-1] if parameter.type == "image2d_t" else " * ".join(extents))


def truth_text(skeleton: Skeleton) -> str:
    names = {role: python_name(each.parameter.name) for role, each in skeleton.tensors.items()}
    outputs = [role for role in skeleton.tensors if role not in skeleton.inputs]

    def arrays(roles: list[str]) -> list[str]:
        described = {role: skeleton.tensors[skeleton.tensors[role].alias or role] for role in roles}
        return [
            f"        {names[role]}: {each.dtype.numpy} of shape ({_shape(skeleton, each)})"
            for role, each in described.items()
        ]

    parameters = [names[role] for role in skeleton.inputs]
    # With no input, only the sizes can tell the shape of the result.
    of_shape = [] if parameters else re.findall(r"[A-Z]\w*", _shape(skeleton, skeleton.tensors["output"]))
    parameters = list(dict.fromkeys([*parameters, *of_shape, *skeleton.sizes]))
    reals = [each.name for _, each in skeleton.arguments if SCALARS.get(each.type, "").startswith("f")]
    lines = [
        f'"""What {skeleton.entry} must compute. The shapes and the types are set in the spec."""',
        *("", "import numpy as np", "", ""),
        f"def {python_name(skeleton.entry)}({', '.join(parameters)}):",
        '    """The arrays have no padding. A further parameter gets the size of its name.',
        "",
        *(["    Gets:", *arrays(skeleton.inputs)] if skeleton.inputs else []),
        "    Returns:" if len(outputs) == 1 else "    Returns a tuple of:",
        *arrays(outputs),
        '    """',
        *(f"    {python_name(name)} = {REAL_VALUE}  # As in the spec's args." for name in reals),
        '    raise NotImplementedError("the truth is not written yet; compute the result here with NumPy")',
    ]
    return "\n".join(lines) + "\n"
