"""A user's kernel as one self-contained text, which keeps their file names and line numbers."""

import functools
import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clref.layouts.errors import InputError, quote
from clref.layouts.launch.observation import SourceLine
from clref.layouts.system.files import MAX_TEXT_BYTES, read_text, shown_path

_SHOWN_CHARACTERS = 140
_LANGUAGE = "-cl-std="
_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
_BRANCH = re.compile(r"\s*#\s*(else|elif|endif)\b")
_ONCE = re.compile(r"\s*#\s*pragma\s+once\b")
_COMMENT_OR_TEXT = re.compile(r"""//(?:\\\n|.)*|/\*(?s:.*?)\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')""")
# What these headers of clDNN define comes with the JIT macros.
_SUPPLIED = re.compile(r"include/(batch_headers/)?(include_all|common|data_types|fetch|fetch_data)\.cl")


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
        return frozenset(in_text + re.findall(r"(?:^| )-D ?(\w+)", " ".join(self.options)))

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.code))

    def line_at(self, at: SourceLine) -> str:
        """The text of a line of the user's files, shortened for a report."""
        file, number = "", 1
        for line in self.text.split("\n"):
            if match := re.fullmatch(r'#line (\d+) "(.*)"', line):
                number, file = int(match[1]), match[2]
                continue
            if (file, number) == at and line.strip():
                return textwrap.shorten(line, _SHOWN_CHARACTERS, placeholder=" ...")
            number += 1
        return ""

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
    def allows_non_uniform_groups(self) -> bool:
        """From OpenCL C 2.0 on, the last work-group along an axis may be smaller than the others."""
        is_recent = self.language.startswith(("CL2.", "CL3.", "CLC++"))
        return is_recent and "-cl-uniform-work-group-size" not in self.options


def read_kernel(sources: Sequence[Path], include: Sequence[Path], options: str, folder: Path) -> KernelSource:
    """Join the sources and paste their headers in. A -I among the options is relative to `folder`."""
    try:
        words = shlex.split(re.sub(r"(^|\s)-I\s+", r"\1-I", options), posix=False)
    except ValueError as error:
        raise InputError(f"the options {quote(options)} cannot be split: {error}") from None
    folders = [*include, *(folder / word[2:].strip("\"'") for word in words if word.startswith("-I"))]
    guards: dict[Path, int] = {}
    text = "\n".join(_expanded(path, folders, (), guards) for path in sources) + "\n"
    words = [word for word in words if not word.startswith("-I")]
    if KernelSource(text).mentions(r"#\s*include\s+\w"):
        # Only the compiler can follow an include through a macro, and runtimes split options at spaces.
        searched = [str(each.resolve()) for each in (*folders, *(path.parent for path in sources))]
        words += [f"-I{each}" for each in searched if " " not in each]
    return KernelSource(text, tuple(words))


def without_comments(text: str) -> str:
    """Each line keeps its number."""
    return _COMMENT_OR_TEXT.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)


def _expanded(
    path: Path, folders: Sequence[Path], open_files: tuple[Path, ...], guards: dict[Path, int]
) -> str:
    text = read_text(path, "the kernel source")
    name = shown_path(path).replace("\\", "/").replace('"', "'")
    lines, has_pasted, is_guarded = [f'#line 1 "{name}"'], False, False
    open_files += (path.resolve(),)
    for number, (line, code) in enumerate(
        zip(text.split("\n"), without_comments(text).split("\n"), strict=True), 1
    ):
        resume = f'#line {number + 1} "{name}"'
        # A comment that opens or closes on the line of a directive must stay.
        if match := _INCLUDE.match(code):
            opening, rest = line[: line.find("#")], line[line.find(match[1]) + len(match[1]) + 1 :]
            places = (each / match[1].replace("\\", "/") for each in (path.parent, *folders))
            if header := next((each for each in places if each.is_file()), None):
                inside = (
                    "" if header.resolve() in open_files else _expanded(header, folders, open_files, guards)
                )
                line, has_pasted = f'{opening}\n{inside}\n#line {number} "{name}"\n{rest}', True
            elif _SUPPLIED.fullmatch(match[1]):
                line = opening + rest
        elif _ONCE.match(code):
            line, is_guarded = re.sub(r"#\s*pragma\s+once", "", line), True
        elif has_pasted and _BRANCH.match(code):
            line += f"\n{resume}"  # A branch that is not taken hides its #line directives.
        lines.append(line)
    if is_guarded:
        guard = f"CLREF_INCLUDED_{guards.setdefault(path.resolve(), len(guards))}"
        lines = [f"#ifndef {guard}", f"#define {guard}", *lines, "\n#endif"]
    if sum(map(len, lines)) > MAX_TEXT_BYTES:
        raise InputError(f"{path} grows to over {MAX_TEXT_BYTES:,} bytes with its headers; guard them")
    return "\n".join(lines) + "\n"
