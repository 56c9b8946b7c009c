"""Memory descriptors, and the sizes that go with them, in ONEDNN_VERBOSE lines."""

import re
from typing import NamedTuple

from clref.layouts.errors import InputError, quote
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format
from clref.layouts.spellings.fields import Fields, UnknownPaddingError

_SIZES = r"[0-9]{1,18}(?:x[0-9]{1,18}){0,11}"
_TYPE = r"undef|bf16|f[48]_e[0-9]m[0-9]|[fsu][0-9]{1,2}"
_DESCRIPTOR = re.compile(
    rf"(?<![\w:])(?P<argument>[a-z][a-z0-9_]{{0,30}}?)[:_](?P<dtype>{_TYPE}):(?P<flags>[apo0]{{0,4}})"
    rf":(?P<kind>[a-z_]{{1,20}}):(?P<tag>\w{{0,99}})(?::(?P<strides>{_SIZES})?)?:(?P<extra>f[0-9a-f]{{1,8}})"
    r"(?::[a-z]\w*)*"
)
_MKL_DNN = re.compile(
    rf"(?<![\w:])(?P<argument>in|out|f(?:src|wei|bia|dst|data|diff)):(?:(?P<dtype>{_TYPE})_)?(?P<tag>\w+)"
)
_SHAPES = re.compile(rf"{_SIZES}(?:[: ]{_SIZES})*")
_NAMED_SIZES = re.compile(r"(?:g[0-9]+_?)?mb[0-9][\w.-]*")


class Descriptor(NamedTuple):
    argument: str
    tag: str
    dtype: str | None = None
    flags: str = ""
    kind: str = "blocked"
    strides: tuple[int, ...] | None = None
    extra: str = "f0"

    @property
    def format(self) -> Format:
        if self.kind == "any" or self.tag == "any":
            raise InputError(f"no concrete layout has been chosen for {self.argument}; paste an exec line")
        if self.kind != "blocked":
            raise InputError(f"{self.argument} is of the kind {self.kind}; only blocked ones have offsets")
        return find_format(self.tag)


def read_descriptors(text: str) -> tuple[list[Descriptor], str]:
    """The descriptors of the tensors that exist, and the text after the last descriptor."""
    matches = list(_DESCRIPTOR.finditer(text)) or list(_MKL_DNN.finditer(text))
    found = []
    for match in matches:
        parts = {key: value for key, value in match.groupdict().items() if value is not None}
        strides = tuple(map(int, parts.pop("strides").split("x"))) if "strides" in parts else None
        if "undef" not in (parts.get("dtype"), parts.get("kind"), parts["tag"]):
            found.append(Descriptor(**parts, strides=strides))
    return found, text[matches[-1].end() :] if matches else text


def read_tensor(descriptors: list[Descriptor], place: int, rest: str) -> Fields:
    """The layout of one of a line's descriptors; `rest` is the end of the line, which holds the sizes."""
    descriptor = descriptors[place]
    format, name = descriptor.format, descriptor.argument
    shape = _shape(descriptors, place, rest)
    example = f"{descriptor.dtype or 'f32'}:{format}:{'x'.join(map(str, shape)) or 'SHAPE'}"
    if len(shape) != len(format.axes) and len(shape) != format.least_rank:
        raise InputError(
            f"the sizes of {name} are not in this text; paste the whole line, or write {example}"
        )
    if descriptor.dtype is None:
        raise InputError(f"this line does not give the type of {name}; write it out, as in {example}")
    fields = Fields(descriptor.dtype, format, shape)
    if descriptor.strides:
        fields.upper = _gaps(format, shape, descriptor.strides)
    if set(descriptor.flags) & set("0o"):
        raise UnknownPaddingError(
            f"{name} starts at a base offset that oneDNN does not print, so its lower padding is unknown; "
            f"counted from its first element, it is {fields}",
            fields,
        )
    if descriptor.extra != "f0":
        raise InputError(
            f"{name} may have compensation data after it ({descriptor.extra}); without that, it is {fields}"
        )
    return fields


def _shape(descriptors: list[Descriptor], place: int, rest: str) -> tuple[int, ...]:
    """The sizes of one tensor, from the first field that holds any; empty if they cannot be told."""
    role = descriptors[place].argument.removeprefix("diff_").removeprefix("f")[:3]
    for field in (field.strip(" :\r") for field in re.split("[,\n]", rest)):
        if _NAMED_SIZES.fullmatch(field):
            sizes = {key: int(size) for key, size in re.findall("([a-z]+)([0-9]{1,18})", field)}
            return _named_shape(role, sizes, len(descriptors[place].format.axes))
        if _SHAPES.fullmatch(field):
            shapes = [tuple(map(int, shape.split("x"))) for shape in re.split("[: ]", field)]
            return _listed_shape(descriptors, place, role, shapes, "alg:binary" in rest)
    return ()


def _listed_shape(
    descriptors: list[Descriptor], place: int, role: str, shapes: list[tuple[int, ...]], broadcasts: bool
) -> tuple[int, ...]:
    has_weights = any(descriptor.argument.startswith("wei") for descriptor in descriptors)
    if role == "bia":
        return ()
    if len(shapes) == 1:
        return () if role == "wei" and len(descriptors) > 1 else shapes[0]
    inputs = sum(descriptor.argument.startswith(("src", "wei")) for descriptor in descriptors)
    if role != "dst":
        return shapes[place] if place < len(shapes) else ()
    if len(shapes) > inputs:
        return shapes[-1]
    if has_weights and len(shapes) == 2 and len(shapes[0]) == len(shapes[1]) > 1:
        left, right = shapes
        return (*map(max, left[:-2], right[:-2]), left[-2], right[-1])
    if broadcasts and len(set(map(len, shapes))) == 1:
        return tuple(map(max, *shapes))
    return ()


def _named_shape(role: str, sizes: dict[str, int], rank: int) -> tuple[int, ...]:
    def spatial(*prefixes: str) -> list[int]:
        found = ([sizes[prefix + axis] for axis in "dhw" if prefix + axis in sizes] for prefix in prefixes)
        return next(filter(None, found), [])

    if "ic" not in sizes:
        return ()
    groups, outputs = sizes.get("g") or 1, sizes.get("oc", sizes["ic"])
    if role == "wei":
        shape = (outputs // groups, sizes["ic"] // groups, *spatial("k", "i"))
        return (groups, *shape) if rank > len(shape) else shape
    if role == "dst":
        return (sizes["mb"], outputs, *(spatial("o", "i") if rank > 2 else ()))
    if role in ("src", "dat"):
        return (sizes["mb"], sizes["ic"], *spatial("i"))
    return (outputs,) if role == "bia" else ()


def _gaps(format: Format, shape: tuple[int, ...], strides: tuple[int, ...]) -> dict[str, int]:
    """The upper padding that gives these strides. They are per logical axis, and step by whole blocks."""
    problem = InputError(
        f"no padding gives {format} the strides {quote(strides)}, so clref cannot model them"
    )
    if len(strides) != len(shape) or 0 in strides:
        raise problem
    extents, steps = (
        dict(zip(format.axes, shape, strict=False)),
        dict(zip(format.axes, strides, strict=False)),
    )
    gaps, inside, previous = {}, 1, None
    for digit in reversed(format.digits):
        if digit.modulus:
            inside *= digit.modulus
        elif extents.get(digit.axes, 1) > digit.divisor or (previous is None and digit.axes in steps):
            # The stride of an axis with one slice means nothing, so it is passed over.
            step, is_single = steps[digit.axes], extents[digit.axes] <= digit.divisor
            if previous is None:
                if step != inside and not is_single:
                    raise problem
                step = inside
            else:
                slices, remainder = divmod(step, inside)
                gap = slices * previous.divisor - extents[previous.axes]
                if remainder or gap < 0:
                    raise problem
                gaps[previous.axes] = gap if gap >= previous.divisor else 0
            inside, previous = step, digit
    return {axis: gaps[axis] for axis in format.axes if gaps.get(axis)}
