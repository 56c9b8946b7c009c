"""The names that a user's kernel gives a meaning of its own, and how it uses those that it is given."""

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from clref.layouts.launch.lines import FOLLOWING, OPENING, MacroDefinition, logical_lines, words_of
from clref.layouts.launch.source import KernelSource

_TYPE = r"(?:u?(?:char|short|int|long)|half|float|double)\d*|bool|void|size_t|unsigned|\w+_TYPE"
_DECLARATIONS = (
    r"\btypedef\b[^;{]*\b(\w+)\s*;",
    r"\}\s*(\w+_TYPE)\s*;",
    rf"\b(?:{_TYPE})[ \t*]+(\w+)\s*(?:[=;\[]|\((?=\s*(?:const|__\w+|global|local|{_TYPE})\b[ *]+\w))",
)


class OwnNames(NamedTuple):
    definitions: Mapping[str, MacroDefinition]
    """The first of each macro that the options or the text define, in any arm of an #if."""
    in_options: frozenset[str]
    defaults: frozenset[str]
    """The macros that the text defines in an arm that depends on whether they are defined."""
    declared: frozenset[str]
    """Types, constants, variables and functions, which a macro of the same name would garble."""
    words: frozenset[str]
    """Every name that the options or the text mention."""


@functools.lru_cache(16)
def own_names(kernel: KernelSource) -> OwnNames:
    definitions = {each.name: each for each in kernel.option_macros}
    in_options, defaults, tested, code = frozenset(definitions), set(), list[set[str]](), []
    for line in logical_lines(kernel.text, ""):
        if line.keyword in OPENING:
            tested.append(set())
        if line.keyword in (*OPENING, *FOLLOWING) and tested:
            asked = re.findall(r"(?:def|defined)\b[\s(]*(\w+)", f"{line.keyword} {line.rest}")
            tested[-1].update(asked)
        elif line.keyword == "endif" and tested:
            tested.pop()
        elif line.keyword == "undef":
            # To replace a macro if there is one is not to give it a default.
            tested = [names - {line.rest} for names in tested]
        elif line.keyword == "define":
            definition = MacroDefinition.parse(line.rest)
            definitions.setdefault(definition.name, definition)
            if any(definition.name in names for names in tested):
                defaults.add(definition.name)
        elif line.keyword == "code":
            code.append(line.rest)
    words = words_of(" ".join([kernel.code, *(each.body for each in kernel.option_macros)]))
    return OwnNames(
        definitions, in_options, frozenset(defaults), _declared("\n".join(code)), frozenset(words)
    )


def _declared(code: str) -> frozenset[str]:
    names = [name for pattern in _DECLARATIONS for name in re.findall(pattern, code)]
    for members in re.findall(r"\benum\b[\w\s]*\{([^}]*)\}", code):
        names += re.findall(r"(?:^|,)\s*(\w+)", members)
    return frozenset(names)


@functools.lru_cache(256)
def is_indexed(name: str, kernel: KernelSource, more_code: str) -> bool:
    """Whether the kernel uses a name as an array or a pointer, directly or through a macro of its own."""
    code, definitions = f"{kernel.code}\n{more_code}", own_names(kernel).definitions.values()
    names = "|".join([name, *(each.name for each in definitions if each.body.strip("() ") == name)])
    if re.search(rf"\b({names})[\s)]*\[|\*\s*(const\s+)?\w+\s*=\s*({names})\s*[;,]", code):
        return True
    if any(name.endswith(end) for end in re.findall(r"(?:,|##)\s*(_\w+)[\s)]*\[", code)):
        return True
    return any(
        re.search(rf"\b{re.escape(parameter)}[\s)]*\[", macro.body)
        and re.search(rf"\b{macro.name}\s*\((?:[^,;]*,){{{place}}}\s*({names})\s*[,)]", code)
        for macro in definitions
        for place, parameter in enumerate(macro.parameters or ())
    )
