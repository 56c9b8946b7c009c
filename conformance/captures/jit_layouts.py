"""Read the layouts of a kernel's tensors from the macros that clDNN pasted into its source."""

import contextlib
import re
from collections.abc import Mapping, Sequence

from clref.layouts.cldnn.macro_names import DATA_WORDS, FILTER_WORDS, extent_macro
from clref.layouts.cldnn.macros import pitches
from clref.layouts.dtypes import DTYPES, Array, DataType
from clref.layouts.errors import InputError
from clref.layouts.format_lookup import find_format
from clref.layouts.formulas.formula import Formula
from clref.layouts.launch.lines import without_comments
from clref.layouts.launch.observation import SourceLine
from clref.layouts.launch.program import Parameter
from clref.layouts.launch.source import KernelSource
from clref.layouts.layout import Layout

SHAPE_BUFFER = "shape_info"
"""With dynamic shapes, the macros read their numbers from this argument."""
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(define|undef)[ \t]+(\w+)(.*)")
_FORMAT = re.compile(r"(\w+?)_(?:LAYOUT|FORMAT)_(\w+)")
_ROLES = {
    **{"input": "INPUT0", "weights": "FILTER", "weight": "FILTER", "filter": "FILTER"},
    **{"bias": "BIAS", "biases": "BIAS", "output0": "OUTPUT", "output": "OUTPUT"},
}
_MOST_DEPTH = 8


def code_through(source: KernelSource, last: SourceLine) -> str:
    """The text up to the end of a line, without comments and line continuations."""
    lines, file, number = [], "", 1
    for line in without_comments(source.text).split("\n"):
        if match := re.fullmatch(r'#line (\d+) "(.*)"', line):
            number, file = int(match[1]), match[2]
            continue
        lines.append(line)
        if (file, number) == last:
            break
        number += 1
    return "\n".join(lines).replace("\\\n", "")


class JitMacros:
    """Those in force at the end of a text. A program may hold many kernels, each with its own."""

    def __init__(self, text: str, shape_info: Array | None) -> None:
        self._text, self._shape_info = text, shape_info
        self._bodies: dict[str, str] = {}
        for directive, name, body in _DIRECTIVE.findall(text):
            if directive == "undef":
                self._bodies.pop(name, None)
            else:
                # A second definition is a header's default, under an #ifndef.
                self._bodies.setdefault(name, body.strip())

    def layouts(self, parameters: Sequence[Parameter]) -> dict[str, Layout]:
        """By the names of the parameters. One whose macros are incomplete or contradictory gets none."""
        tensors = {}
        for match in filter(None, map(_FORMAT.fullmatch, self._bodies)):
            if self._bodies[match[0]] != "0":
                with contextlib.suppress(InputError, LookupError, ValueError):
                    tensors[re.sub("^OUTPUT0$", "OUTPUT", match[1])] = self._layout(match[1], match[2])
        return {name: tensors[prefix] for prefix, name in self._owners(parameters, tensors).items()}

    def _owners(self, parameters: Sequence[Parameter], tensors: Mapping[str, Layout]) -> dict[str, str]:
        """Kernels borrow the type of one tensor for another, so a telling name counts for more."""
        pointers = [each for each in parameters if "*" in each.type and each.name != SHAPE_BUFFER]
        is_from_one = not any(each.name in ("input", "input0") for each in pointers)
        by_name = [
            (_ROLES.get(each.name.lower(), each.name.upper()), each.name)
            for each in pointers
            if not (is_from_one and re.fullmatch(r"input\d+", each.name))
        ]
        by_type = [(self._declared_prefix(each.name), each.name) for each in pointers]
        owners: dict[str, str] = {}
        for prefix, name in by_name + by_type:
            if prefix in tensors and name not in owners.values():
                owners.setdefault(prefix, name)
        for prefix, is_const in (("INPUT0", True), ("OUTPUT", False)):
            free = [each.name for each in pointers if each.is_const == is_const]
            if prefix in tensors and len(free) == 1 and free[0] not in owners.values():
                owners.setdefault(prefix, free[0])
        return owners

    def _declared_prefix(self, name: str) -> str:
        found = re.findall(rf"\b(\w+)_TYPE\b[\w\s]*\*(?:\s*\w+\s)*?\s*{re.escape(name)}\s*[,)]", self._text)
        return re.sub("^OUTPUT0$", "OUTPUT", found[-1]) if found else ""

    def _layout(self, prefix: str, format_name: str) -> Layout:
        format, dtype = find_format(format_name.lower()), self._dtype(f"{prefix}_TYPE")
        if f"{prefix}_LOWER_PADDING" in self._bodies:
            dims, lower, upper = (
                self._list(f"{prefix}_{key}") for key in ("DIMS", "LOWER_PADDING", "UPPER_PADDING")
            )
            return Layout(dtype, format, dims, lower, upper)
        is_weights = f"{prefix}_OFM_NUM" in self._bodies
        words = DATA_WORDS | (FILTER_WORDS if is_weights else {})

        def per_axis(start: str) -> dict[str, int]:
            names = {axis: start + extent_macro(words[axis]) for axis in format.axes if axis in words}
            return {axis: self._number(name) for axis, name in names.items() if name in self._bodies}

        shape = per_axis(f"{prefix}_")
        before, after = (per_axis(f"{prefix}_PAD_{each}_") for each in ("BEFORE", "AFTER"))
        layout = Layout(dtype, format, shape, before, after)
        stated = {f"{prefix}_LENGTH": layout.count} if self._shape_info is None else {}
        if format.is_plain:
            steps = pitches(layout)
            stated |= {f"{prefix}_{words[axis]}_PITCH": steps[axis] for axis in shape if shape[axis] > 1}
        if not shape or any(
            self._number(key) != value for key, value in stated.items() if key in self._bodies
        ):
            raise InputError(f"the macros of {prefix} do not describe {layout}")
        return layout

    def _dtype(self, name: str) -> DataType:
        for _ in range(_MOST_DEPTH):
            name = self._bodies.get(name, name)
        # Some types are stored as another, and then have its name in C.
        candidates = [each for each in DTYPES.values() if each.c_name == name and each.size_bits >= 8]
        return sorted(candidates, key=lambda each: each.numpy.isbuiltin != 1)[0]

    def _list(self, name: str) -> list[int]:
        return [int(each) for each in re.findall(r"\d+", self._bodies[name].partition("{")[2])]

    def _number(self, name: str, depth: int = 0) -> int:
        if depth > _MOST_DEPTH:
            raise InputError(f"the macro {name} is nested too deeply")
        text, numbers = self._bodies[name], self._shape_info
        if numbers is not None:
            text = re.sub(rf"{SHAPE_BUFFER}\[\s*(\d+)\s*\]", lambda each: str(numbers[int(each[1])]), text)
        formula = Formula.parse(text)
        return int(formula.evaluate({each: self._number(each, depth + 1) for each in formula.names}))
