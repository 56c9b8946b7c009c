"""Several shapes of a user's kernel in one program, since PoCL spends most of a build on its own headers.

Each copy gets its own macros and its own names for whatever it declares at file scope. A name that is
missed is declared twice, which is an error and never another meaning. Sources for which even that might
not hold are not batched.
"""

import re
from collections.abc import Collection, Sequence

from clref.layouts.launch.source import KernelSource

_STATEFUL = (
    r"__COUNTER__|__func__|__FUNCTION__|_Pragma|\bextern\b|\basm\b|__asm|#\s*include"
    r"|#\s*pragma(?!\s*(unroll|nounroll|clang\s+loop|OPENCL\s+(EXTENSION\s+\w+\s*:\s*enable|FP_CONTRACT)))"
)
_DIRECTIVE = re.compile(r"(?m)^\s*#.*")
_KEYWORDS = {"struct", "union", "enum", "__attribute__", "KERNEL", "FUNC"}


def can_batch(kernel: KernelSource) -> bool:
    if kernel.mentions(_STATEFUL):
        return False
    # A pragma at file scope would reach into the next copy, unless it stands before all code anyway.
    for pragma in re.finditer(r"#\s*pragma\s+OPENCL\s+FP_CONTRACT", kernel.code):
        before = kernel.code[: pragma.start()]
        is_conditional = len(re.findall(r"#\s*if", before)) > len(re.findall(r"#\s*endif", before))
        if before.count("{") == before.count("}") and (is_conditional or _DIRECTIVE.sub("", before).strip()):
            return False
    return True


def declared_names(kernel: KernelSource, entry: str) -> set[str]:
    """A guess at the names that the source declares at file scope."""
    outline, count = _DIRECTIVE.sub("", kernel.code), 1
    helpers = {f"CLREF_FUNC_{name}" for name in re.findall(r"\bFUNC\s*\(\s*(\w+)", outline)}
    while count:
        outline, count = re.subn(r"\([^(){}]*\)|\{[^(){}]*\}|\[[^][]*\]", " @ ", outline)
    names = set(re.findall(r"\b([A-Za-z_]\w*)\s*(?=[@;=])", re.sub(r"=[^;]*", "=", outline)))
    names = {name for name in names - _KEYWORDS - kernel.macros if not name.startswith("__")}
    return names | ({entry} if "FUNC" in kernel.macros else {entry, *helpers})


def clashing_names(log: str) -> set[str]:
    """The names that a compiler found to be declared twice."""
    return set(re.findall(r"(?:redefinition of(?: enumerator)?|conflicting types for) '(\w+)'", log))


def batched(kernel: KernelSource, preambles: Sequence[str], names: Collection[str]) -> str | None:
    """One copy for each preamble, or None if the preprocessor could tell that `names` are renamed."""
    # Most lines stand in every preamble.
    macros = "\n".join({line for text in preambles for line in text.split("\n")})
    defined = set(re.findall(r"(?m)^#define (\w+)", macros)) | kernel.macros
    if (defined | _tested_names(f"{kernel.code}\n{macros}")) & set(names):
        return None
    # These fail if a name is the runtime's own, whose other overloads a new name would hide.
    parts = [f"#ifdef {name}\n#error\n#endif\nenum {{ {name} }};\n" for name in sorted(names)]
    touched = sorted({*defined, *names})
    for index, preamble in enumerate(preambles):
        parts += [f'#pragma push_macro("{name}")\n' for name in touched]
        parts += [f"#define {name} {renamed(name, index)}\n" for name in sorted(names)]
        parts += [preamble, kernel.text, "\n"]
        parts += [f'#pragma pop_macro("{name}")\n' for name in touched]
    return "".join(parts)


def renamed(name: str, index: int) -> str:
    return f"{name}_CLREF{index}_"


def _tested_names(code: str) -> set[str]:
    """The names that an #if can reach, through macros too."""
    bodies: dict[str, set[str]] = {}
    for name, body in re.findall(r"(?m)^\s*#\s*define\s+(\w+)(.*)", code):
        bodies.setdefault(name, set()).update(re.findall(r"\w+", body))
    found = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^\s*#\s*(?:el)?if\w*(.*)", code))))
    while more := {word for name in found for word in bodies.get(name, ())} - found:
        found |= more
    return found
