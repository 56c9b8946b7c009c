"""A user's kernel as one self-contained text, which keeps their file names and line numbers."""

import functools
import re
import shlex
import textwrap
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clref.layouts.errors import InputError, quote
from clref.layouts.launch.headers import paste_headers
from clref.layouts.launch.lines import MacroDefinition, without_comments, words_of
from clref.layouts.launch.observation import SourceLine

_SHOWN_CHARACTERS = 140
_LANGUAGE = "-cl-std="
_RELAXING = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations")
_INITIALISER = re.compile(r"((?:\w[ \t]+\w++|\])\s*=\s*)([A-Za-z_]\w*)(?=\s*[;,])")
BRACED = "CLREF_BRACED_"
"""Before a name that initialises an array here and is indexed elsewhere. No one macro can do both."""


@dataclass(frozen=True)
class KernelSource:
    text: str
    options: tuple[str, ...] = ()

    @functools.cached_property
    def code(self) -> str:
        """The text without comments, file names and line continuations, for searching."""
        return re.sub(r"(?m)^#line .*", "", without_comments(self.text)).replace("\\\n", "")

    @functools.cached_property
    def macros(self) -> frozenset[str]:
        """The macros that the text or the options define or undefine."""
        in_text = re.findall(r"(?m)^\s*#\s*(?:define|undef)\s+(\w+)", self.code)
        return frozenset(in_text + [each.name for each in self.option_macros])

    @functools.cached_property
    def option_macros(self) -> tuple[MacroDefinition, ...]:
        """One for each -D and -U."""
        found = re.findall(r"""(?:^|\s)-[DU]\s*((?:\\"|"[^"]*"|\S)+)""", " ".join(self.options))
        plain = (re.sub(r'\\(")|"', r"\1", each) for each in found)
        return tuple(MacroDefinition.parse(each.replace("=", " ", 1)) for each in plain)

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.code))

    def line_at(self, at: SourceLine) -> str:
        """The text of a line of the user's files, shortened for a report."""
        file, number, found = "", 1, ""
        for line in self.text.split("\n"):
            if match := re.fullmatch(r'#line (\d+) "(.*)"', line):
                number, file = int(match[1]), match[2]
                continue
            # A line of ours may come first with the same number.
            if (file, number) == at and line.strip():
                found = line
            number += 1
        return textwrap.shorten(found.replace(BRACED, ""), _SHOWN_CHARACTERS, placeholder=" ...")

    @property
    def only_entry(self) -> str:
        code = re.sub(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)", " ", self.code)
        names = re.findall(r"(?:\bKERNEL\s*\(\s*|kernel\s+void\s+)(\w+)", code)
        if len(set(names)) != 1:
            raise InputError("the key entry is missing; give the name of the kernel function")
        return str(names[0])

    @property
    def language(self) -> str:
        """What -cl-std names, such as "CL2.0". It is empty if the options leave that to the device."""
        named = [each.removeprefix(_LANGUAGE) for each in self.options if each.startswith(_LANGUAGE)]
        return named[-1].upper() if named else ""

    def in_language(self, language: str) -> "KernelSource":
        others = [each for each in self.options if not each.startswith(_LANGUAGE)]
        return KernelSource(self.text, (*others, _LANGUAGE + language))

    @property
    def relaxing_option(self) -> str:
        """The option that lets a device compute functions such as exp and sin roughly, if there is one."""
        return next((each for each in _RELAXING if each in self.options), "")

    @property
    def allows_non_uniform_groups(self) -> bool:
        """From OpenCL C 2.0 on, the last work-group along an axis may be smaller than the others."""
        is_recent = self.language.startswith(("CL2.", "CL3.", "CLC++"))
        return is_recent and "-cl-uniform-work-group-size" not in self.options


def read_kernel(
    sources: Sequence[Path], include: Sequence[Path], options: str, folder: Path, stand_ins: bool = True
) -> KernelSource:
    """Join the sources and paste their headers in. A -I among the options is relative to `folder`.

    With `stand_ins`, a header of clDNN that is not found is left to the macros that come with the kernel.
    """
    try:
        words = shlex.split(re.sub(r"(^|\s)-I\s+", r"\1-I", options), posix=False)
    except ValueError as error:
        raise InputError(f"the options {quote(options)} cannot be split: {error}") from None
    folders = [*include, *(folder / word[2:].strip("\"'") for word in words if word.startswith("-I"))]
    words = [word for word in words if not word.startswith("-I")]
    text = paste_headers(sources, folders, KernelSource("", tuple(words)).option_macros, stand_ins)
    if KernelSource(text).mentions(r"#\s*include\s+\w|__has_include"):
        # The compiler may have to read files itself, and runtimes split options at spaces.
        searched = [str(each.resolve()) for each in (*folders, *(path.parent for path in sources))]
        words += [f"-I{each}" for each in searched if " " not in each]
        # Builds are cached by their text, which does not change when such a file does.
        text += f"// {uuid.uuid4()}\n"
    return KernelSource(_with_initialisers_apart(text), tuple(words))


def _with_initialisers_apart(text: str) -> str:
    """The new names mean the old ones, unless the kernel's macros say otherwise."""
    source = KernelSource(text)
    names = {name for _, name in _INITIALISER.findall(source.code)} - source.macros
    names -= words_of(" ".join(re.findall(r"#\s*define\s+\w+\(([^)]*)", source.code)))
    indexed = sorted(name for name in names if source.mentions(rf"\b{name}[\s)]*\["))
    # A variable is declared somewhere, and the name of a macro is not.
    indexed = [name for name in indexed if not source.mentions(rf"(\*|\b(?!return)\w+[ \t]+){name}\s*[,;=)]")]
    renamed = _INITIALISER.sub(lambda at: at[1] + (BRACED if at[2] in indexed else "") + at[2], text)
    return (
        "".join(f"#ifndef {BRACED}{name}\n#define {BRACED}{name} {name}\n#endif\n" for name in indexed)
        + renamed
    )
