"""What only the debug information tells of a parameter's type: its gaps, and whether it holds pointers."""

import re
from collections.abc import Sequence

import numpy as np

from clref.reference.emulator.frontend.ir import Contents

_FIELD = re.compile(r"\b(tag|type|types|baseType|elements|size|offset|count): !?(\w+)")
_POINTER = "DW_TAG_pointer_type"
_OTHER_NAMES = tuple(f"DW_TAG_{each}" for each in ("typedef", "const_type", "volatile_type", "restrict_type"))


class DebugTypes:
    def __init__(self, nodes: Sequence[str]) -> None:
        self._nodes = nodes

    def of_parameters(self, header: str) -> tuple[Contents, ...]:
        """From the first line of a function's definition. For a pointer, it is what that points to."""
        (function,) = re.findall(r"!dbg !(\d+)", header)
        _, *parameters = self._listed(self._fields(self._fields(function)["type"])["types"])
        nodes = [self._resolved(each) for each in parameters]
        return tuple(
            self._contents(self._resolved(each["baseType"]) if each.get("tag") == _POINTER else each)
            for each in nodes
        )

    def _fields(self, number: str) -> dict[str, str]:
        return {} if number == "null" else dict(_FIELD.findall(self._nodes[int(number)]))

    def _listed(self, number: str) -> list[str]:
        return re.findall(r"null|\d+", self._nodes[int(number)].partition("{")[2])

    def _resolved(self, number: str) -> dict[str, str]:
        node = self._fields(number)
        return self._resolved(node["baseType"]) if node.get("tag") in _OTHER_NAMES else node

    def _contents(self, node: dict[str, str]) -> Contents:
        tag, is_gap = node.get("tag"), np.ones(int(node.get("size", 0)) // 8, bool)
        if tag not in ("DW_TAG_array_type", "DW_TAG_structure_type", "DW_TAG_union_type"):
            return Contents(~is_gap, tag == _POINTER)
        parts = [self._fields(each) for each in self._listed(node["elements"])] if "elements" in node else []
        if tag == "DW_TAG_array_type":
            element = self._contents(self._resolved(node["baseType"]))
            used = np.tile(element.is_gap, np.prod([int(each.get("count", 0)) for each in parts], dtype=int))
            is_gap[: used.size] = used
            return Contents(is_gap, element.has_pointers)
        has_pointers = False
        for member in (each for each in parts if each.get("tag") == "DW_TAG_member"):
            inner, start = (
                self._contents(self._resolved(member["baseType"])),
                int(member.get("offset", 0)) // 8,
            )
            is_gap[start : start + inner.is_gap.size] &= inner.is_gap
            has_pointers |= inner.has_pointers
        return Contents(is_gap, has_pointers)
