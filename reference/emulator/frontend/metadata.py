"""LLVM's metadata: the lines and names of the source, and the signatures of kernels."""

import re

from clref.layouts.launch.observation import SourceLine
from clref.layouts.launch.program import SCALARS, Parameter
from clref.reference.emulator.frontend.debug_types import DebugTypes
from clref.reference.emulator.frontend.ir import AddressSpace, KernelInfo
from clref.reference.emulator.frontend.syntax import unquoted

_LOCATION = re.compile(r"DILocation\(line: (\d+)(?:, column: \d+)?, scope: !(\d+)")
_FILE = re.compile(r"file: !(\d+)")
_LINE = re.compile(r"file: !(\d+), line: (\d+)")
_NAME = re.compile(r'\(name: ("[^"]*")')
_GLOBAL = re.compile(r"Expression\(var: !(\d+)")
_STRING = re.compile(r'"[^"]*"')
_BASE_TYPE = re.compile(r"(\w+)(?: __attribute__\(\(ext_vector_type\((\d+)\)\)\))?(\**)")


class Metadata:
    """Nodes are asked for by their numbers, as the text spells them."""

    def __init__(self, text: str) -> None:
        # They come last, one to a line, and are numbered from 0.
        self._nodes = text[text.find("\n!0 = ") + 1 :].split("\n")
        self.types = DebugTypes(self._nodes)
        self._files: dict[str, str] = {}
        self._lines: dict[tuple[str, ...], SourceLine] = {}

    def location(self, number: str) -> SourceLine | None:
        match = _LOCATION.search(self._nodes[int(number)])
        if not match or match[1] == "0":
            return None
        place = match.groups()
        if place not in self._lines:
            self._lines[place] = SourceLine(self._file_of(match[2]), int(match[1]))
        return self._lines[place]

    def declaration(self, number: str) -> tuple[str, SourceLine | None]:
        """The name and the line of a variable or a function. The name is empty if it has none."""
        node = self._nodes[int(number)]
        if variable := _GLOBAL.search(node):
            return self.declaration(variable[1])
        name, line = _NAME.search(node), _LINE.search(node)
        at = SourceLine(self._name_of_file(line[1]), int(line[2])) if line else None
        return unquoted(name[1]) if name else "", at

    def kernel(self, header: str) -> KernelInfo:
        """From the first line of its definition."""
        nodes = {key: self._nodes[int(number)] for key, number in re.findall(r"!(\w+) !(\d+)", header)}

        def numbers(key: str) -> tuple[int, ...]:
            return tuple(map(int, re.findall(r"i32 (-?\d+)", nodes.get(key, ""))))

        def strings(key: str) -> list[str]:
            return [unquoted(each) for each in _STRING.findall(nodes.get(f"kernel_arg_{key}", ""))]

        are_local = [space == AddressSpace.LOCAL for space in numbers("kernel_arg_addr_space")]
        qualifiers = zip(strings("type_qual"), strings("access_qual"), strict=True)
        are_const = ["const" in of_type or access == "read_only" for of_type, access in qualifiers]
        columns = (strings("name"), strings("type"), strings("base_type"), are_local, are_const)
        parameters = tuple(
            Parameter(name, _spelled(declared, base), is_local, is_const)
            for name, declared, base, is_local, is_const in zip(*columns, strict=True)
        )
        sub_group_size = (*numbers("intel_reqd_sub_group_size"), 0)[0]
        return KernelInfo(parameters, numbers("reqd_work_group_size") or None, sub_group_size)

    def _file_of(self, scope: str) -> str:
        """Blocks and functions each name their file, and a #line within one opens a block of its own."""
        file = _FILE.search(self._nodes[int(scope)])
        return self._name_of_file(file[1]) if file else ""

    def _name_of_file(self, number: str) -> str:
        if number not in self._files:
            self._files[number] = unquoted(_STRING.findall(self._nodes[int(number)])[0])
        return self._files[number]


def _spelled(declared: str, base: str) -> str:
    match = _BASE_TYPE.fullmatch(re.sub(r"^signed ", "", base).replace("unsigned ", "u"))
    if match and (match[1] in (*SCALARS, "void", "sampler_t") or re.fullmatch(r"image\dd\w*_t", match[1])):
        return f"{match[1]}{match[2] or ''}{match[3]}"
    return declared
