"""Keep the built-in functions visible that a program overloads.

clang declares a built-in function only where its name is otherwise unknown, so a user's function of that name
would hide it, and take its calls. The runtimes declare them all beforehand.
"""

import functools
import re

from clref.reference.emulator.frontend.clang import run_clang
from clref.reference.emulator.frontend.options import Dialect
from clref.reference.emulator.frontend.prelude import prelude

_DEFINITION = re.compile(r"\b((?:__)?kernel\s+void\s+)?([a-z]\w*+)\s*+\((?:[^(){};]++|\([^()]*+\))*+\)\s*+\{")
_NEVER_OVERLOADED = frozenset(("if", "while", "for", "switch", "return", "sizeof", "printf"))
_SIGNATURE = re.compile(r"(?m)^OVERLOAD: \[#(.*)#\](.*)")
_VECTOR = re.compile(r"(\w+)((?: \w+)* \*)? __attribute__\(\(ext_vector_type\((\d+)\)\)\)")


@functools.lru_cache(16)
def overloaded_builtins(code: str, dialect: Dialect) -> str:
    """The declarations of each built-in function that has the name of a function in `code`."""
    names = {name for kernel, name in _DEFINITION.findall(code) if not kernel} - _NEVER_OVERLOADED
    return "".join(_declarations(name, dialect) for name in _builtins_among(frozenset(names), dialect))


@functools.lru_cache(64)
def _builtins_among(names: frozenset[str], dialect: Dialect) -> list[str]:
    if not names:
        return []
    probes = "".join(f"void __probe_{name}(void) {{ {name}; }}\n" for name in sorted(names))
    errors = run_clang(prelude(dialect.extensions, dialect.version) + probes, dialect, "-fsyntax-only").errors
    return sorted(names - {error.undeclared for error in errors})


@functools.lru_cache(64)
def _declarations(name: str, dialect: Dialect) -> str:
    """What clang offers an editor that completes a call of the function."""
    text = f"{prelude(dialect.extensions, dialect.version)}void __probe(void) {{ {name}(\n"
    last_line = text.count("\n") + 1
    offered = run_clang(text, dialect, f"-code-completion-at=-:{last_line}:1").output
    offered = re.sub(r"<#|#>|\b__(?=size_t|ptrdiff_t)", "", offered).replace("unsigned ", "u")
    offered = re.sub(r"_Atomic\((\w+)\)", r"atomic_\1", offered)
    return "".join(
        f"__attribute__((overloadable)) {result} {call};\n"
        for result, call in _SIGNATURE.findall(_VECTOR.sub(r"\1\3\2", offered))
    )
