"""The lines of a C text as its preprocessor sees them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clref.layouts.launch.observation import SourceLine

OPENING = ("if", "ifdef", "ifndef")
FOLLOWING = ("elif", "elifdef", "elifndef", "else")
_SPLICE = r"\\[ \t]*\r?\n"
_BLOCK_COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)"
_COMMENT = rf"{_BLOCK_COMMENT}|//(?:{_SPLICE}|.)*"
QUOTED = rf""""(?:{_SPLICE}|\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
_LOGICAL_LINE = re.compile(rf"""(?:[^\n\\/"']++|{_SPLICE}|{_COMMENT}|{QUOTED}|.)*+(?:\n|\Z)""")
_IGNORED = re.compile(rf"({QUOTED})|{_COMMENT}")
_DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(.*)", re.DOTALL)
_LINE = re.compile(r'(\d+)(?:\s+"((?:\\.|[^"\\])*)")?[\s\d]*')
_DEFINITION = re.compile(r"(\w+)(?:\(([^)]*)\))?\s*(.*)", re.DOTALL)


class LogicalLine(NamedTuple):
    """With its continuations, and with the comments that start in it."""

    text: str
    keyword: str
    """Of a directive. It is "code" for any other line that is not blank."""
    rest: str
    """What follows the keyword, or the code, without comments and continuations."""
    at: SourceLine
    following: SourceLine


class MacroDefinition(NamedTuple):
    name: str
    parameters: tuple[str, ...] | None
    body: str

    @classmethod
    def parse(cls, text: str) -> "MacroDefinition":
        """From what follows #define."""
        name, listed, body = match.groups() if (match := _DEFINITION.match(text)) else ("", None, "")
        return cls(name, None if listed is None else tuple(re.findall(r"[^\s,]+", listed)), body)


def logical_lines(text: str, file: str) -> Iterator[LogicalLine]:
    """`file` names the text until its first #line."""
    at = SourceLine(file, 1)
    for whole in _LOGICAL_LINE.findall(text + "\n\n")[:-1]:
        code = _IGNORED.sub(lambda match: match[1] or " ", whole) if "/" in whole else whole
        code = re.sub(_SPLICE, "", code) if "\\" in code else code
        directive = _DIRECTIVE.match(code)
        rest = (directive[2] if directive else code).strip()
        keyword = directive[1] if directive else "code" if rest else ""
        following = SourceLine(at.file, at.line + whole.count("\n"))
        if place := _LINE.fullmatch(rest if keyword == "line" else f"{keyword} {rest}"):
            name = at.file if place[2] is None else re.sub(r"\\(.)", r"\1", place[2])
            keyword, following = "line", SourceLine(name, int(place[1]))
        if directive and "/*" in whole.partition("#")[0]:
            opening = re.match(rf"(?:\s|{_BLOCK_COMMENT})*", whole)
            at = SourceLine(at.file, at.line + (opening[0].count("\n") if opening else 0))
        yield LogicalLine(whole, keyword, rest, at, following)
        at = following


def line_directive(at: SourceLine) -> str:
    # A compiler takes only UTF-8, whatever bytes the path has.
    name = at.file.encode(errors="surrogateescape").decode(errors="replace")
    escaped = re.sub(r'[\\"]', r"\\\g<0>", name)
    return f'#line {at.line} "{escaped}"\n'


def without_comments(text: str) -> str:
    """Each line keeps its number."""
    return _IGNORED.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)


def words_of(text: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", text))
