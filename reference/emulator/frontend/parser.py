"""Turn the text of an LLVM module into a `Module`, whose parts are parsed when they are asked for."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import SourceLine
from clref.reference.emulator.frontend.functions import parse_function
from clref.reference.emulator.frontend.ir import AddressSpace, Module, StaticVariable
from clref.reference.emulator.frontend.literals import initial_bytes
from clref.reference.emulator.frontend.metadata import Metadata
from clref.reference.emulator.frontend.syntax import NAME, Unsupported, split_list, unquoted
from clref.reference.emulator.frontend.type_table import TypeTable

_Part = TypeVar("_Part")
_MOST_BYTES = 2**28
"""Of one variable, whose initial bytes are kept with the module."""
_VARIABLE = re.compile(rf"\n@({NAME}) = (.*)")
_STORAGE = re.compile(r"(?:\w+ )*?(?:addrspace\((\d+)\) )?(?:global|constant) ")
_DEFINE = re.compile(rf"\n(define [^@\n]*@({NAME})\(.*)")


class _OnDemand(Mapping[str, _Part]):
    def __init__(self, texts: Mapping[str, str], parse: Callable[[str, str], _Part]) -> None:
        self._texts, self._parse = texts, parse
        self._parsed: dict[str, _Part] = {}

    def __getitem__(self, name: str) -> _Part:
        if name not in self._parsed:
            self._parsed[name] = self._parse(name, self._texts[name])
        return self._parsed[name]

    def __contains__(self, name: object) -> bool:
        return name in self._texts

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)


def parse_module(text: str, arms: Mapping[SourceLine, bool], hidden: str = "") -> Module:
    """`hidden` names a variable that is not the program's own."""
    header = text[: text.find("\ndefine ")]
    types, metadata = TypeTable(header), Metadata(text)
    functions, kernels = {}, {}
    for match in _DEFINE.finditer(text):
        name = unquoted(match[2])
        functions[name] = text[match.start(1) : text.index("\n}\n", match.end())]
        if " spir_kernel " in match[1].partition("@")[0]:
            kernels[name] = metadata.kernel(match[1])
    # Those of LLVM's own are lists for the linker.
    variables = {
        unquoted(name): rest for name, rest in _VARIABLE.findall(header) if not name.startswith("llvm.")
    }
    variables.pop(hidden, None)
    return Module(
        _OnDemand(functions, lambda name, body: parse_function(name, body, types, metadata)),
        _OnDemand(variables, lambda name, rest: _parse_variable(name, rest, types, metadata)),
        kernels,
        arms,
        _OnDemand(functions, lambda name, body: metadata.types.of_parameters(body.partition("\n")[0])),
    )


def _parse_variable(name: str, text: str, types: TypeTable, metadata: Metadata) -> StaticVariable:
    definition, *rest = split_list(text)
    properties = dict(each.split(" ", 1) for each in rest if " " in each)
    source_name, at = metadata.declaration(properties["!dbg"][1:]) if "!dbg" in properties else ("", None)
    # The initial value of a private array is called __const.FUNCTION.ARRAY.
    source_name = source_name or re.sub(r"^__const\.[^.]+\.([^.]+).*", r"\1", name)
    try:
        storage = _STORAGE.match(definition)
        if not storage:
            raise Unsupported(f"the alias {source_name}")
        laid_out, value = types.leading(definition[storage.end() :])
        if not value:
            raise Unsupported(f"a program that declares the variable {source_name} and does not define it")
        if laid_out.type.size_bytes > _MOST_BYTES:
            raise Unsupported(f"a program whose variable {source_name} has more than {_MOST_BYTES:,} bytes")
        initial, pointers = (
            (None, {}) if value in ("undef", "poison") else initial_bytes(types, laid_out, value)
        )
    except Unsupported as error:
        raise EmulatorLimit(f"{at or source_name}: the emulator cannot run {error}") from None
    space, alignment = (
        AddressSpace(int(storage[1] or 0)),
        int(properties.get("align", laid_out.type.alignment)),
    )
    return StaticVariable(source_name, space, laid_out.type.size_bytes, alignment, initial, pointers, at)
