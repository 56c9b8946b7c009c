"""Compile a kernel that has no spec yet, to learn its signature and the macros that it needs."""

import re
from dataclasses import dataclass, field

from clref.layouts.cldnn.kernel_macros import cldnn_text
from clref.layouts.cldnn.macros import macro_text, prefix_of
from clref.layouts.dtypes import F32
from clref.layouts.errors import BuildError, InputError
from clref.layouts.format_lookup import find_format
from clref.layouts.launch.headers import STAND_IN
from clref.layouts.launch.own_names import own_names
from clref.layouts.launch.source import KernelSource
from clref.layouts.layout import Layout
from clref.reference.emulator.frontend.compiler import compile_program
from clref.reference.emulator.frontend.ir import Module

_FORMATS = ("bfyx", "bfzyx", "bfwzyx")
_TYPE = "float"
_OF_A_TENSOR = re.compile(r"(?:TO_|AS_)?(INPUT\d\d?|OUTPUT\d?|FILTER|BIAS)_\w+")
_OF_CLDNN = re.compile(rf"{_OF_A_TENSOR.pattern}|KERNEL|UNIT_\w+|GET_DATA_\w+")


@dataclass
class FirstBuild:
    has_cldnn_macros: bool
    format: str = _FORMATS[0]
    roles: list[str] = field(default_factory=lambda: ["input0", "output"])
    """The tensors whose macros were defined."""
    missing: dict[str, str] = field(default_factory=dict)
    """The macros that the host must define, each with the stand-in that let the kernel build."""

    @property
    def missing_names(self) -> list[str]:
        """Without the parameters that a function-like macro has."""
        return [each.partition("(")[0] for each in self.missing]

    def macros(self, source: KernelSource) -> str:
        if not self.has_cldnn_macros:
            return macro_text(dict(self.missing))
        formats = {role: find_format("oiyx" if role == "weights" else self.format) for role in self.roles}
        layouts = {role: Layout(F32, each, (4,) * len(each.axes)) for role, each in formats.items()}
        return cldnn_text(source, "name", layouts, None, self.missing, ())


def build(source: KernelSource) -> tuple[Module, FirstBuild]:
    """Each name that the compiler lacks is supplied, until it lacks none."""
    names = own_names(source)
    foreign = names.words - names.definitions.keys() - names.declared
    has_cldnn_macros = STAND_IN in source.text or any(map(_OF_CLDNN.fullmatch, foreign))
    failures = []
    for format in _FORMATS if source.mentions(r"_GET_INDEX") else _FORMATS[:1]:
        first = FirstBuild(has_cldnn_macros, format)
        while True:
            try:
                return compile_program(source, first.macros(source)), first
            except BuildError as error:
                if not _supply(first, source, error.undeclared):
                    failures.append((error, first.missing_names))
                    break
    failure, missing = failures[0]
    if not missing:
        raise failure
    raise InputError(
        f"the kernel needs macros from its host: {', '.join(missing)}; give them with -D NAME=VALUE. "
        f"With made-up values for them, {failure}"
    )


def _supply(first: FirstBuild, source: KernelSource, undeclared: tuple[str, ...]) -> bool:
    """Whether anything was added. Tensors come first, since their macros may be all that is lacking."""
    tensors = filter(None, map(_OF_A_TENSOR.fullmatch, undeclared if first.has_cldnn_macros else ()))
    roles = {"weights" if each[1] == prefix_of("weights") else each[1].lower() for each in tensors}
    if added := sorted(roles.difference(first.roles)):
        first.roles += added
        return True
    # The name of a macro has capitals only. Any other is a mistake in the kernel.
    # An index macro counts as undeclared when it gets too many arguments, which another format mends.
    lacking = [name for name in undeclared if name.isupper() and "_GET_INDEX" not in name]
    stand_ins = dict(_stand_in(name, source) for name in lacking)
    # A variable of an unknown type counts as undeclared too, so types come before the rest.
    stand_ins = {name: each for name, each in stand_ins.items() if each.startswith(_TYPE)} or stand_ins
    is_new = not stand_ins.keys() <= first.missing.keys()
    first.missing |= stand_ins
    return is_new


def _stand_in(name: str, source: KernelSource) -> tuple[str, str]:
    """A type, a function or a number, by what follows the name."""
    code = re.sub(r"(?m)^\s*#\s*(?!define).*", "", source.code)
    as_a_type = rf"\b{name}[ \t]+[A-Za-z_]|\(\s*{name}\s*(\*\s*\)|\)\s*[\w(])|(global|local|const)\s+{name}\b"
    if re.search(as_a_type, code):
        return name, _TYPE + "".join(re.findall(r"(?<!\d)(2|3|4|8|16)$", name))
    if re.search(rf"\b{name}\s*\(", code):
        return f"{name}(...)", "0"
    return name, "1"
