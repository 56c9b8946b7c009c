"""clDNN's names for the numbers of a tensor, and the variables that an index formula may use."""

import itertools
import re
from typing import NamedTuple

from clref.layouts.errors import InputError, unknown
from clref.layouts.format import AXIS_ALIASES
from clref.layouts.layout import Layout

_PREFIX = re.compile(r"(?:INPUT[0-9]*|OUTPUT[0-9]*|FILTER|BIAS)_")
DATA_WORDS = {"b": "BATCH", "f": "FEATURE", "w": "W", "z": "Z", "y": "Y", "x": "X"}
FILTER_WORDS = {"b": "OFM", "f": "IFM", "g": "GROUPS"}
"""The word for each axis in a macro's name. Weights have both kinds."""


def extent_macro(word: str) -> str:
    return f"{word}_NUM" if len(word) > 1 else f"SIZE_{word}"


class Variable(NamedTuple):
    role: str
    axis: str = ""

    def value(self, layout: Layout) -> int:
        role, axis = self
        if role == "offset":
            return layout.offset()
        if role == "pitch":
            return layout.strides[layout.format.lines[axis][0]] if axis in layout.axes else 0
        extent, (before, after) = layout.extent(axis), layout.padding(axis)
        return {"extent": extent, "before": before, "after": after, "padded": before + extent + after}[role]


def find_variable(text: str, layout: Layout) -> Variable:
    """Short names, and clDNN's macros with or without a tensor's prefix."""
    names = {"OFFSET": Variable("offset")}
    aliases = {ours: alias for alias, ours in AXIS_ALIASES.items()}
    for axis in dict.fromkeys(layout.axes + "zw"):
        for letter in axis + aliases.get(axis, ""):
            names |= {letter: Variable("coordinate", axis), letter.upper(): Variable("extent", axis)}
        words = [table[axis] for table in (DATA_WORDS, FILTER_WORDS) if axis in table]
        for word in (axis.upper(), *words):
            size = extent_macro(word)
            names |= {size: Variable("extent", axis), f"{word}_PITCH": Variable("pitch", axis)}
            names[f"PADDED_{axis.upper()}"] = Variable("padded", axis)
            for side, suffix in itertools.product(("before", "after"), (size, axis.upper())):
                names[f"PAD_{side.upper()}_{suffix}"] = Variable(side, axis)
    name = names.get(_PREFIX.sub("", text, count=1))
    letters = ", ".join(layout.axes)
    if name is None:
        way_out = (
            f"use {letters}, the extents {letters.upper()}, PAD_BEFORE_X, PAD_AFTER_X, PADDED_X or numbers"
        )
        raise unknown("name", text, names, way_out)
    if name.role in ("pitch", "offset") and not layout.format.is_plain:
        raise InputError(f"{text} has no one meaning in the blocked format {layout.format}; write it out")
    return name
