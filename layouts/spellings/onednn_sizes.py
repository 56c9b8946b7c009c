"""The shape of each tensor of a ONEDNN_VERBOSE line. The line gives few sizes, and the primitive the rest."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from clref.layouts.errors import InputError, quote
from clref.layouts.integers import ceil_div

Shape: TypeAlias = tuple[int, ...]
_Shapes: TypeAlias = Mapping[str, Shape]
"""By role. The second tensor of one role is src1, and so on, if their shapes can differ."""

AT_RUN_TIME = -1
"""A size that oneDNN prints as *."""
SIZES = r"(?:[0-9]{1,18}|\*)(?:x(?:[0-9]{1,18}|\*)){0,11}"
_LISTED = re.compile(rf"{SIZES}(?:[: ]{SIZES})*")
_NAMED = re.compile(r"(?:g[0-9]+_?)?mb[0-9][\w.-]*")
_PRIMITIVE = re.compile(r"\b(\w+),[^,]*,(?:undef|forward\w*|backward\w*),\s*$")
_DEPTHWISE = re.compile(r"\bdw[:_]k([0-9]{1,9})s([1-9][0-9]{0,8})p")
_MKL_DNN_ROLES = {"in": "src", "out": "dst"} | {
    f"f{r}": r for r in ("src", "wei", "bia", "dst", "data", "diff")
}


class _Line(NamedTuple):
    roles: Sequence[str]
    rest: str
    listed: Sequence[Shape]
    """Sizes in the form 2x3:3x4."""
    named: Mapping[str, int]
    """Sizes in the form mb2ic3."""
    rank: int
    """That of the tensor which is asked for."""
    mask: int | None
    """For a bias, a bit for each axis on which it is not broadcast."""


def read_sizes(text: str) -> Shape:
    return tuple(AT_RUN_TIME if word == "*" else int(word) for word in text.split("x"))


def shape_of(
    arguments: Sequence[str], place: int, rank: int, mask: int | None, head: str, rest: str
) -> Shape:
    """The shape of one of a line's tensors; empty if the line does not give it.

    `head` and `rest` are the text before the first descriptor and after the last.
    """
    roles = [_MKL_DNN_ROLES.get(name, name).removeprefix("diff_") for name in arguments]
    line = _Line(roles, rest, *_problem_field(rest), rank, mask)
    if not line.listed and not line.named:
        return ()
    named = _PRIMITIVE.search(head)
    primitive = named[1] if named else _guessed_primitive(line)
    if primitive not in _RULES:
        raise InputError(
            f"clref does not know how the sizes of a {quote(primitive)} primitive give those of its tensors; "
            "write the layout out, as TYPE:FORMAT:SHAPE"
        )
    if not named and len(roles) == len(line.listed) == 1:
        return line.listed[0]
    shapes, role = _RULES[primitive](line), roles[place]
    return shapes.get(f"{role}{roles[:place].count(role)}", shapes.get(role, ()))


def _problem_field(rest: str) -> tuple[list[Shape], dict[str, int]]:
    """The first field that holds sizes."""
    for field in (field.strip(" :\r") for field in re.split("[,\n]", rest)):
        if _NAMED.fullmatch(field):
            return [], {key: int(size) for key, size in re.findall("([a-z]+)([0-9]{1,18})", field)}
        if _LISTED.fullmatch(field):
            return [read_sizes(shape) for shape in re.split("[: ]", field)], {}
    return [], {}


def _guessed_primitive(line: _Line) -> str:
    """For a text that starts at the descriptors: a primitive with the same rule."""
    if line.named:
        return "pooling" if "alg:pooling" in line.rest else "convolution"
    by_role = {"query": "sdpa", "src_a": "gemm", "stats": "layer_normalization"}
    if found := next((by_role[role] for role in line.roles if role in by_role), None):
        return found
    if "wei" in line.roles:
        return "prelu" if "data" in line.roles else "matmul"
    if len(line.listed) == 1:
        return "reorder"
    return "binary" if "alg:binary" in line.rest else "concat" if "axis:" in line.rest else "reduction"


def _one_shape(line: _Line) -> _Shapes:
    """The primitives whose output has the shape of their input."""
    shape = line.listed[0] if len(line.listed) == 1 else _windowed(line).get("src", ())
    return dict.fromkeys(("src", "dst", "data", "diff"), shape)


def _layer_normalization(line: _Line) -> _Shapes:
    shapes = _one_shape(line)
    return {**shapes, "stats": shapes["src"][:-1], "scale": shapes["src"][-1:], "shift": shapes["src"][-1:]}


def _sources(line: _Line, join: Callable[[Sequence[Shape]], Shape]) -> _Shapes:
    """A shape for each src in turn. Older releases list that of dst after them."""
    count = line.roles.count("src")
    sources, others = line.listed[:count], line.listed[count:]
    is_whole = len(sources) == count and len(set(map(len, sources))) == 1
    shapes = {f"src{number}": shape for number, shape in enumerate(sources)}
    return shapes | {"dst": others[-1] if others else join(sources) if is_whole else ()}


def _broadcast(shapes: Sequence[Shape]) -> Shape:
    """A size that is known only at run time may be any, unless another tensor has more than 1 there."""
    return tuple(max(sizes) if max(sizes) > 1 else min(sizes) for sizes in zip(*shapes, strict=True))


def _concat(line: _Line) -> _Shapes:
    def joined(shapes: Sequence[Shape]) -> Shape:
        match = re.search(r"\baxis:([0-9]{1,2})\b", line.rest)
        if not match or (axis := int(match[1])) >= len(shapes[0]):
            return ()
        sizes = [shape[axis] for shape in shapes]
        return (
            *shapes[0][:axis],
            AT_RUN_TIME if AT_RUN_TIME in sizes else sum(sizes),
            *shapes[0][axis + 1 :],
        )

    return _sources(line, joined)


def _product(line: _Line) -> _Shapes:
    if len(line.listed) < 2 or not len(line.listed[0]) == len(line.listed[1]) > 1:
        return {}
    left, right, *given = line.listed
    result = given[-1] if given else (*_broadcast([left[:-2], right[:-2]]), left[-2], right[-1])
    shapes = {"src": left, "src_a": left, "wei": right, "src_b": right, "dst": result}
    if line.mask is not None:
        shapes["bia"] = tuple(size if line.mask >> axis & 1 else 1 for axis, size in enumerate(result))
    return shapes


def _attention(line: _Line) -> _Shapes:
    shapes = dict(zip(("query", "key", "val", "msk"), line.listed, strict=False))
    return shapes | {"dst": (*shapes["query"][:-1], shapes["val"][-1])} if "val" in shapes else {}


def _prelu(line: _Line) -> _Shapes:
    if len(line.listed) != 2:
        return {}
    return {**dict.fromkeys(("src", "dst", "data", "diff"), line.listed[0]), "wei": line.listed[1]}


def _spatial(sizes: Mapping[str, int], *prefixes: str) -> list[int]:
    """Depth, height and width, under the first of these prefixes that the line has."""
    found = ([sizes[prefix + axis] for axis in "dhw" if prefix + axis in sizes] for prefix in prefixes)
    return next(filter(None, found), [])


def _windowed(line: _Line) -> _Shapes:
    sizes = line.named
    if "ic" not in sizes:
        return {}
    groups, outputs = sizes.get("g") or 1, sizes.get("oc", sizes["ic"])
    source = (sizes["mb"], sizes["ic"], *_spatial(sizes, "i"))
    weights = (outputs // groups, sizes["ic"] // groups, *_spatial(sizes, "k", "i"))
    return {
        "src": source,
        "data": source,
        "wei": (groups, *weights) if line.rank > len(weights) else weights,
        "bia": (outputs,),
        "dst": (sizes["mb"], outputs, *(_spatial(sizes, "o", "i") if line.rank > 2 else ())),
    }


def _convolution(line: _Line) -> _Shapes:
    """With a depthwise convolution fused after it, the line's sizes are those of the first, which is 1x1."""
    shapes, fused = _windowed(line), _DEPTHWISE.search(line.rest)
    if not shapes or not (fused or "src_fused" in line.roles):
        return shapes
    if not fused:
        return {**shapes, "dst": ()}
    taps, stride = map(int, fused.groups())
    (batch, _, *image), (features,) = shapes["src"], shapes["bia"]
    return {
        **shapes,
        "src_fused": (batch, features, *image),
        "wei_fused": (features, 1, 1, *[taps] * len(image)),
        "bia_fused": (features,),
        "dst": (batch, features, *(ceil_div(size, stride) for size in image)),
    }


def _pooling(line: _Line) -> _Shapes:
    shapes = _windowed(line)
    return {**shapes, "ws": shapes.get("dst", ())}


_RULES: dict[str, Callable[[_Line], _Shapes]] = {
    **dict.fromkeys(("reorder", "sum", "eltwise", "softmax", "softmax_v2", "logsoftmax"), _one_shape),
    **dict.fromkeys(("shuffle", "lrn", "batch_normalization", "group_normalization"), _one_shape),
    **dict.fromkeys(("layer_normalization", "layer_normalization_v2"), _layer_normalization),
    **dict.fromkeys(("deconvolution", "inner_product", "resampling"), _windowed),
    **dict.fromkeys(("pooling", "pooling_v2"), _pooling),
    **dict.fromkeys(("matmul", "gemm"), _product),
    "convolution": _convolution,
    "binary": lambda line: _sources(line, _broadcast),
    "reduction": lambda line: _sources(line, lambda shapes: ()),
    "concat": _concat,
    "prelu": _prelu,
    "sdpa": _attention,
}
