"""Read a built-in function's name and parameters from its Itanium-mangled name."""

import dataclasses
import functools
import re

from clref.layouts.errors import EmulatorLimit
from clref.reference.emulator.frontend.ir import AddressSpace, ParameterType

_SCALARS = {
    **{"v": "void", "b": "bool", "c": "char", "a": "char", "h": "uchar", "s": "short", "t": "ushort"},
    **{"i": "int", "j": "uint", "l": "long", "m": "ulong", "Dh": "half", "DF16_": "half"},
    **{"f": "float", "d": "double"},
}
_PIECE = re.compile(
    r"(?P<pointer>P)|(?P<atomic>U7_Atomic)|(?P<qualifiers>U3AS(?P<space>\d)r?V?K?|r?VK?|r?K|r)"
    r"|Dv(?P<count>\d+)_|S(?P<earlier>[0-9A-Z]*)_|(?P<length>\d+)|(?P<scalar>" + "|".join(_SCALARS) + ")"
)


@functools.lru_cache(4096)
def demangle(name: str) -> tuple[str, tuple[ParameterType, ...]]:
    """A name that is not mangled comes back as it is, with no parameters."""
    head = re.match(r"_ZL?(\d+)", name)
    if not head:
        return name, ()
    end = head.end() + int(head[1])
    reader, parameters = _NameReader(name, end), []
    while reader.position < len(name):
        parameters.append(reader.read())
    return name[head.end() : end], () if parameters == [ParameterType("void")] else tuple(parameters)


class _NameReader:
    def __init__(self, name: str, position: int) -> None:
        self.name, self.position = name, position
        self.seen: list[ParameterType] = []
        """What S_, S0_ and so on stand for: each type but the plain scalars, in the order that they end."""

    def read(self) -> ParameterType:
        piece = _PIECE.match(self.name, self.position)
        if not piece:
            raise self._unreadable()
        self.position = piece.end()
        if piece["scalar"]:
            return ParameterType(_SCALARS[piece["scalar"]])
        if piece["earlier"] is not None:
            index = int(piece["earlier"], 36) + 1 if piece["earlier"] else 0
            if index >= len(self.seen):
                raise self._unreadable()
            return self.seen[index]
        self.seen.append(self._compound(piece))
        return self.seen[-1]

    def _compound(self, piece: re.Match[str]) -> ParameterType:
        if piece["length"]:
            self.position += int(piece["length"])
            word = self.name[piece.end() : self.position]
            return ParameterType(word.removeprefix("ocl_") if word.startswith("ocl_") else "int")
        inner = self.read()
        if piece["pointer"]:
            return dataclasses.replace(inner, is_pointer=True)
        if piece["count"]:
            return dataclasses.replace(inner, count=int(piece["count"]))
        if piece["space"]:
            return dataclasses.replace(inner, space=AddressSpace(int(piece["space"])))
        return inner

    def _unreadable(self) -> EmulatorLimit:
        return EmulatorLimit(f"the emulator cannot read the parameters of the function {self.name}")
