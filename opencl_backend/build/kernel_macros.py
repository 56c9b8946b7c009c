"""The macros that stand before a kernel's source, in either build mode.

Shape-generic: each macro reads the buffer `params`, so the text depends only on the macros' names and one
build serves every shape, format and type. Specialised: each macro is a constant. kernels/clref.h has the
other half of the switch, and lists the macros of a tensor.
"""

import functools
import itertools
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from clref.layouts.cldnn.macros import Macros, macro_text
from clref.layouts.dtypes import Array
from clref.layouts.index_expression import index_expression
from clref.layouts.layout import Layout
from clref.opencl_backend.build.type_codes import TYPE_CODES, TYPE_MACROS

Param: TypeAlias = int | float | tuple[int, ...]
"""An int or a float is read as NAME, and a tuple as NAME(i)."""

_FIXED_FIELDS = 7
_ABSENT = Layout("f32", "bfyx", (1, 1, 1, 1))
# Leaves room for a launch that is rounded up to whole tiles.
_NARROW_LIMIT = 2**31 - 2**24


def quarters(bits: int) -> tuple[int, ...]:
    """An element's 64 bits as a parameter, from the lowest on. A single number may have only 32."""
    return tuple(bits >> shift & 0xFFFF for shift in range(0, 64, 16))


def index_bits(tensors: Mapping[str, Layout | None], params: Mapping[str, Param]) -> int:
    """32, unless a buffer or a parameter needs more."""
    largest = max([layout.size_slots for layout in tensors.values() if layout])
    for value in params.values():
        if not isinstance(value, float):
            largest = max([largest, *map(abs, value)] if isinstance(value, tuple) else [largest, abs(value)])
    return 64 if largest >= _NARROW_LIMIT else 32


def generic(
    tensors: Mapping[str, Layout | None], params: Mapping[str, Param], defines: Mapping[str, int | str]
) -> tuple[str, Array]:
    """The macro text, and the values of `params` that go with it."""
    values = [*(_table(layout) for layout in tensors.values()), *params.values()]
    head: list[int] = []
    tail: list[int] = []
    for value in values:
        if isinstance(value, tuple):
            head.append(len(values) + len(tail))
            tail += value
        else:
            head.append(_float_bits(value) if isinstance(value, float) else value)
    kinds = tuple([(name, _kind(value)) for name, value in params.items()])
    return _generic_text(tuple(tensors), kinds, tuple(defines.items())), np.array(head + tail, np.int64)


def specialised(
    tensors: Mapping[str, Layout | None], params: Mapping[str, Param], defines: Mapping[str, int | str]
) -> str:
    macros: Macros = {"CLREF_SPECIALISED": 1, **TYPE_MACROS, **defines}
    for name, given in tensors.items():
        layout = given or _ABSENT
        macros[f"{name}_TABLE(i)"] = _choice(_table(given)[: _FIXED_FIELDS + len(layout.shape)])
        places = [f"(uindex_t)(c)[{place}]" for place in range(len(layout.shape))]
        macros[f"{name}_AT(c)"] = f"((index_t)({index_expression(layout, places)}))"
        if len(places) == 4:
            expression = index_expression(layout, [f"(uindex_t)({axis})" for axis in "bfyx"])
            macros[f"{name}_AT4(b, f, y, x)"] = f"((index_t)({expression}))"
    for name, value in params.items():
        if isinstance(value, tuple):
            macros[f"{name}(i)"] = _choice(value)
        else:
            macros[name] = f"as_float({_float_bits(value)}u)" if isinstance(value, float) else f"({value:d})"
    return macro_text(macros)


@functools.lru_cache(256)
def _table(given: Layout | None) -> tuple[int, ...]:
    """A tensor as numbers, in the order that kernels/tensor.h reads."""
    layout = given or _ABSENT
    format, place = layout.format, layout.axes.index
    digits = [
        (place(line[0]), place(line[-1]), divisor, modulus or 0, stride)
        for (line, divisor, modulus), stride in zip(format.digits, layout.strides, strict=True)
    ]
    return (
        *(int(given is not None), TYPE_CODES[layout.dtype], len(layout.shape), layout.count),
        *(digits[-1][1], len(digits), format.swizzle),
        *layout.shape,
        *layout.lower,
        *layout.padded_extents.values(),
        place("b") if format.swizzle else -1,
        *itertools.chain.from_iterable(digits),
    )


@functools.cache
def _generic_text(
    tensors: tuple[str, ...], params: tuple[tuple[str, str], ...], defines: tuple[tuple[str, int | str], ...]
) -> str:
    macros: Macros = {"CLREF_SPECIALISED": 0, **TYPE_MACROS, **dict(defines)}
    for slot, name in enumerate(tensors):
        macros[f"{name}_TABLE(i)"] = f"TUPLE_PARAM({slot}, i)"
        macros[f"{name}_AT(c)"] = f"offset_from_table(params + params[{slot}], c)"
        macros[f"{name}_AT4(b, f, y, x)"] = f"offset4_from_table(params + params[{slot}], b, f, y, x)"
    for slot, (name, kind) in enumerate(params, len(tensors)):
        if kind == "TUPLE":
            macros[f"{name}(i)"] = f"TUPLE_PARAM({slot}, i)"
        else:
            macros[name] = f"{kind}_PARAM({slot})"
    return macro_text(macros)


def _kind(value: Param) -> str:
    return "TUPLE" if isinstance(value, tuple) else "FLOAT" if isinstance(value, float) else "INT"


def _float_bits(value: float) -> int:
    with np.errstate(over="ignore"):
        return int(np.float32(value).view(np.uint32))


def _choice(values: tuple[int, ...]) -> str:
    """An expression in i that folds to a constant when i is one."""
    return (
        "((index_t)("
        + "".join(f"(i) == {i} ? {value:d} : " for i, value in enumerate(values) if value)
        + "0))"
    )
