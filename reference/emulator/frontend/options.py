"""What a user's build options mean to the emulator.

Options may come from a capture or a saved case, so none reaches clang as it is written.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from clref.layouts.errors import BuildError, EmulatorLimit, quote

_VERSIONS = {"CL": 100, "CL1.0": 100, "CL1.1": 110, "CL1.2": 120, "CL2.0": 200, "CL3.0": 300}
# Most runtimes take a program without -cl-std as OpenCL C 1.2, and PoCL takes it as 3.0.
_DEFAULT_VERSIONS = (120, 300)
_WORD = re.compile(r'(?:\\"|"(?:\\.|[^"\\])*"|\S)+')
_QUOTE = re.compile(r'\\(")|"')


class Dialect(NamedTuple):
    """All that clang's command line depends on."""

    version: int
    """Of OpenCL C, as in __OPENCL_C_VERSION__."""
    extensions: frozenset[str]
    include_folders: tuple[str, ...] = ()
    has_single_precision_constants: bool = False


class BuildOptions(NamedTuple):
    dialects: tuple[Dialect, ...]
    """To be tried in this order."""
    directives: str
    """A #define or an #undef for each -D and -U, in their order."""


def read_options(options: Sequence[str], extensions: frozenset[str]) -> BuildOptions:
    versions: tuple[int, ...] = _DEFAULT_VERSIONS
    directives, folders, is_single = [], [], False
    # A runtime gets them as one string.
    words = iter(_WORD.findall(re.sub(r"[\s\0]", " ", " ".join(options))))
    for word in words:
        if word.startswith(("-D", "-U", "-I")):
            value = _QUOTE.sub(r"\1", word[2:] or next(words, ""))
            if not value:
                raise BuildError(f"the build option {word} has no value; write it as in {word[:2]}NAME")
            if word.startswith("-I"):
                folders.append(value)
            else:
                directives.append(_definition(value) if word.startswith("-D") else f"#undef {value}")
        elif word.startswith("-cl-std="):
            versions = (_version(word.removeprefix("-cl-std=")),)
        elif word == "-cl-fast-relaxed-math":
            directives.append("#define __FAST_RELAXED_MATH__ 1")
        elif word == "-cl-single-precision-constant":
            is_single = True
    dialects = tuple(Dialect(version, extensions, tuple(folders), is_single) for version in versions)
    # The comment keeps a last backslash from joining two lines.
    return BuildOptions(dialects, "".join(f"{each} /**/\n" for each in directives))


def _definition(option: str) -> str:
    name, equals, value = option.partition("=")
    return f"#define {name} {value if equals else 1}"


def _version(name: str) -> int:
    if name.upper().startswith("CLC++"):
        raise EmulatorLimit(f"the emulator cannot run C++ for OpenCL, which -cl-std={name} asks for")
    if name.upper() not in _VERSIONS:
        raise BuildError(f"-cl-std names {quote(name)}, which is no OpenCL C; use CL1.2, CL2.0 or CL3.0")
    return _VERSIONS[name.upper()]
