"""Paste a kernel's headers into its text, so that a saved case needs no files.

Every condition stays in the text, so the compiler still decides which copy of a header counts.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clref.layouts.errors import InputError
from clref.layouts.launch.lines import (
    FOLLOWING,
    OPENING,
    LogicalLine,
    MacroDefinition,
    line_directive,
    logical_lines,
)
from clref.layouts.launch.observation import SourceLine
from clref.layouts.launch.repeated_headers import HeaderCopy, MacroHistory, nesting
from clref.layouts.system.files import MAX_TEXT_BYTES, read_text, shown_path

STAND_IN = "#define CLREF_STAND_IN\n"
"""What is left of an include of one of clDNN's headers that was not found."""
_CLDNN_HEADER = re.compile(
    r"(include/|(include/)?batch_headers/)(include_all|common|data_types|fetch(_data|_weights)?"
    r"|(unit|acc)_type|sub_group_(block_read|block_write|shuffle))\.cl"
)
_FILE_NAME = re.compile(r'"([^"]+)"|<([^>]+)>')
_MOST_NESTED = 100


def paste_headers(
    sources: Sequence[Path], folders: Sequence[Path], options: Sequence[MacroDefinition], stand_ins: bool
) -> str:
    text = _Paster(folders, stand_ins, frozenset()).joined(sources, options)
    if naming := frozenset(re.findall(r"(?m)^[ \t]*#[ \t]*include[ \t]+(\w+)", text)):
        text = _Paster(folders, stand_ins, naming).joined(sources, options)
    # Sub-groups are prepared for a text that names them, and these macros of the stand-ins hide the name.
    if STAND_IN in text and re.search(r"BLOCK_(READ|WRITE)|REQD_SUB_GROUP_SIZE", text):
        text += "#define CLREF_USES_sub_groups\n"
    return text


@dataclass
class _Paster:
    folders: Sequence[Path]
    stand_ins: bool
    naming_macros: frozenset[str]
    """The macros that stand for a file's name in an #include."""
    pieces: list[str] = field(default_factory=list)
    size: int = 0
    history: MacroHistory = field(default_factory=MacroHistory)
    copies: dict[Path, HeaderCopy] = field(default_factory=dict)
    """The latest of each file."""
    open_files: list[Path] = field(default_factory=list)
    depth: int = 0
    """Of brackets and braces."""
    conditions: list[int] = field(default_factory=list)
    """For each open #if, the depth at which its arms start."""
    named_files: dict[str, list[str]] = field(default_factory=dict)

    def joined(self, sources: Sequence[Path], options: Sequence[MacroDefinition]) -> str:
        for definition in options:
            self._define(definition)
        for path in sources:
            self._paste(path)
        return "".join(self.pieces)

    def _add(self, *pieces: str) -> None:
        self.pieces += pieces
        self.size += sum(map(len, pieces))
        if self.size > MAX_TEXT_BYTES:
            raise InputError(
                f"the kernel grows to over {MAX_TEXT_BYTES:,} bytes with its headers; guard them"
            )

    def _paste(self, path: Path) -> None:
        key, last = path.resolve(), self.copies.get(path.resolve())
        # A file may include itself as a template. A longer circle ends where it closes.
        if self.open_files.count(key) > (self.open_files[-1:] == [key]):
            return
        if len(self.open_files) > _MOST_NESTED:
            raise InputError(f"{path} is included through over {_MOST_NESTED} other headers; nest fewer")
        is_repeat = last is not None and last.is_repeated(self.history, self.depth)
        if last and is_repeat and last.is_certain:
            return
        name = last.lines[0].at.file if last else shown_path(path).replace("\\", "/").replace('"', "'")
        lines = last.lines if last else list(logical_lines(read_text(path, "the kernel source"), name))
        start, changes = len(self.pieces), len(self.history.changed)
        # The guard is written only once a second copy needs it, and in the place that is kept for it here.
        self._add("", line_directive(SourceLine(name, 1)))
        is_certain = not self.conditions
        self.open_files.append(key)
        self._paste_lines(path, lines)
        self.open_files.pop()
        if last and is_repeat:
            del self.history.changed[changes:]
            guard = f"CLREF_INCLUDED_{last.start}"
            self.pieces[last.start] = f"#define {guard}\n"
            self.pieces[start] = f"#ifndef {guard}\n#define {guard}\n"
            self._add("#endif\n")
        else:
            text = "".join(self.pieces[start:])
            self.copies[key] = HeaderCopy(lines, text, start, changes, len(self.history.changed), is_certain)

    def _paste_lines(self, path: Path, lines: Sequence[LogicalLine]) -> None:
        has_moved = False
        for line in lines:
            count = len(self.pieces)
            if line.keyword == "include":
                self._include(path, line)
            elif (line.keyword, line.rest) == ("pragma", "once"):
                self._add("\n" * line.text.count("\n"))
            else:
                self._add(line.text)
                self._follow(line)
            is_lengthened = len(self.pieces) > count + 1
            has_moved = has_moved or is_lengthened
            # An arm that is skipped hides the #line in it.
            if is_lengthened or (has_moved and line.keyword in (*FOLLOWING, "endif")):
                self._add(line_directive(line.following))

    def _follow(self, line: LogicalLine) -> None:
        if line.keyword == "code":
            self.depth += nesting(line.rest)
        elif line.keyword in ("define", "undef"):
            self._define(MacroDefinition.parse(line.rest))
        elif line.keyword in OPENING:
            self.conditions.append(self.depth)
        elif line.keyword in FOLLOWING and self.conditions:
            self.depth = self.conditions[-1]
        elif line.keyword == "endif" and self.conditions:
            self.conditions.pop()

    def _define(self, definition: MacroDefinition) -> None:
        """A second macro tells the preprocessor which file a macro names, since it cannot compare texts."""
        self.history.add(definition)
        if (name := definition.name) in self.naming_macros:
            files = self.named_files.setdefault(name, [])
            files.append(definition.body)
            self._add(f"#undef CLREF_FILE_{name}\n#define CLREF_FILE_{name} {len(files)}\n")

    def _include(self, path: Path, line: LogicalLine) -> None:
        if header := self._find(path, line.rest):
            self._add("")
            self._paste(header)
            self._add("")
        elif self.stand_ins and _is_of_cldnn(path, line.rest):
            self._add(STAND_IN, "")
        elif line.rest in self.named_files:
            self._include_named(path, line)
        else:
            self._add(line.text)

    def _include_named(self, path: Path, line: LogicalLine) -> None:
        which, others = f"CLREF_FILE_{line.rest}", ""
        self.conditions.append(self.depth)
        for number, spelling in enumerate(list(self.named_files[line.rest]), 1):
            if header := self._find(path, spelling):
                self._add(f"#if {which} == {number}\n")
                self._paste(header)
                self._add("#endif\n")
                others += f"{which} != {number} && "
        self.conditions.pop()
        self._add(f"#if {others}{which} >= 0\n", line_directive(line.at), line.text, "#endif\n")

    def _find(self, path: Path, spelling: str) -> Path | None:
        if not (match := _FILE_NAME.match(spelling)):
            return None
        name = (match[1] or match[2]).replace("\\", "/")
        # Only a name in quotes is looked for beside its file first.
        folders = (path.parent, *self.folders) if match[1] else (*self.folders, path.parent)
        return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _is_of_cldnn(path: Path, spelling: str) -> bool:
    name = spelling[1:-1].replace("\\", "/")
    return any(map(_CLDNN_HEADER.fullmatch, (name, f"{path.parent.name}/{name}")))
