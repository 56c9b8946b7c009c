"""Memory descriptors, and the sizes that go with them, in ONEDNN_VERBOSE lines."""

import re
from typing import NamedTuple

from clref.layouts.errors import InputError, quote
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format
from clref.layouts.spellings.fields import Fields, UnknownPaddingError
from clref.layouts.spellings.onednn_sizes import AT_RUN_TIME, SIZES, read_sizes, shape_of

_TYPE = r"undef|bf16|e8m0|f[48]_e[0-9]m[0-9]|[fsu][0-9]{1,2}"
_DESCRIPTOR = re.compile(
    rf"(?<![\w:])(?P<argument>[a-z][a-z0-9_]{{0,30}}?)[:_](?P<dtype>{_TYPE}):(?P<flags>[apo0]{{0,4}})"
    rf":(?P<kind>[a-z_]{{1,20}}):(?P<tag>\w{{0,99}})(?::(?P<strides>{SIZES})?)?:(?P<extra>f[0-9a-f]{{1,8}})"
    r"(?::[a-z]\w*)*(?:_mask(?P<mask>[0-9]{1,4}))?"
)
_MKL_DNN = re.compile(
    rf"(?<![\w:])(?P<argument>in|out|f(?:src|wei|bia|dst|data|diff)):(?:(?P<dtype>{_TYPE})_)?(?P<tag>\w+)"
)
_NUMBER = "-?[0-9]{1,18}"
_GRAPH_TENSOR = re.compile(
    rf"(?<![\w:])(?P<argument>(?:in|out)[0-9]{{1,3}})_(?P<dtype>{_TYPE}|boolean):[0-9]+:(?P<kind>[a-z]{{1,20}})"
    rf":[a-z_]{{1,20}}:(?P<shape>{_NUMBER}(?:x{_NUMBER}){{0,11}}):(?P<strides>{_NUMBER}(?:s{_NUMBER}){{0,11}}|any)"
)


class Descriptor(NamedTuple):
    argument: str
    tag: str
    dtype: str | None = None
    flags: str = ""
    kind: str = "blocked"
    strides: tuple[int, ...] | None = None
    extra: str = "f0"
    mask: int | None = None
    shape: tuple[int, ...] = ()
    """Only a tensor of the graph API has its sizes with it."""

    @property
    def format(self) -> Format:
        if self.kind == "any" or self.tag == "any":
            raise InputError(f"no concrete layout has been chosen for {self.argument}; paste an exec line")
        if self.kind != "blocked":
            raise InputError(f"{self.argument} is of the kind {self.kind}; only blocked ones have offsets")
        return find_format(self.tag)


class LogLine(NamedTuple):
    descriptors: list[Descriptor]
    """Those of the tensors that exist."""
    head: str = ""
    rest: str = ""
    """The text before the first descriptor, and after the last."""


def read_line(text: str) -> LogLine:
    if in_graph := list(map(_graph_descriptor, _GRAPH_TENSOR.finditer(text))):
        return LogLine(in_graph)
    matches = list(_DESCRIPTOR.finditer(text)) or list(_MKL_DNN.finditer(text))
    found = []
    for match in matches:
        parts = {key: value for key, value in match.groupdict().items() if value is not None}
        strides = read_sizes(parts.pop("strides")) if "strides" in parts else None
        mask = int(parts.pop("mask")) if "mask" in parts else None
        if "undef" not in (parts.get("dtype"), parts.get("kind"), parts["tag"]):
            found.append(Descriptor(**parts, strides=strides, mask=mask, shape=()))
    return LogLine(found, text[: matches[0].start()], text[matches[-1].end() :]) if matches else LogLine([])


def _graph_descriptor(match: re.Match[str]) -> Descriptor:
    """The graph API prints no tag, so the order of the strides stands in for one."""
    name, dtype, shape = match["argument"], match["dtype"], read_sizes(match["shape"])
    if match["kind"] != "strided" or match["strides"] == "any":
        return Descriptor(name, "", dtype, kind=match["kind"], shape=shape)
    strides = read_sizes(match["strides"].replace("s", "x"))
    tag = "".join(chr(ord("a") + axis) for axis in sorted(range(len(strides)), key=lambda at: -strides[at]))
    return Descriptor(name, tag, dtype, strides=strides, shape=shape)


def read_tensor(line: LogLine, place: int) -> Fields:
    """The layout of one of a line's descriptors."""
    descriptor, arguments = line.descriptors[place], [each.argument for each in line.descriptors]
    format, name = descriptor.format, descriptor.argument
    rank = len(format.axes)
    shape = descriptor.shape or shape_of(arguments, place, rank, descriptor.mask, line.head, line.rest)
    is_known = len(shape) in (rank, format.least_rank)
    sizes = "x".join("N" if size <= AT_RUN_TIME else str(size) for size in shape) if is_known else "SHAPE"
    example = f"{descriptor.dtype or 'f32'}:{format}:{sizes}"
    if not is_known:
        raise InputError(
            f"the sizes of {name} are not in this text; paste the whole line, or write {example}"
        )
    if min(shape + (descriptor.strides or ())) <= AT_RUN_TIME:
        raise InputError(
            f"a size or stride of {name} is given only at run time; take an exec line, or fill in {example}"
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
