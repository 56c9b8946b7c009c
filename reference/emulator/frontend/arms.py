"""Learn which arms of a text's conditional directives are compiled, in the run that compiles it.

Each arm gets a #define of its own, and a string after the last line lists those that took effect.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from clref.layouts.launch.observation import SourceLine

VARIABLE = "__clref_arms"
_SPLICE = r"\\[ \t]*\r?\n"
_BLOCK_COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)"
_COMMENT = rf"{_BLOCK_COMMENT}|//(?:{_SPLICE}|.)*"
_QUOTED = rf""""(?:{_SPLICE}|\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
_LOGICAL_LINE = re.compile(rf"""(?:[^\n\\/"']++|{_SPLICE}|{_COMMENT}|{_QUOTED}|.)*+(?:\n|\Z)""")
_IGNORED = re.compile(rf"({_QUOTED})|{_COMMENT}")
_DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(.*)", re.DOTALL)
_LINE = re.compile(r'(\d+)(?:\s+"((?:\\.|[^"\\])*)")?[\s\d]*')
_GUARD = re.compile(r"(?:ifndef |if !\s*defined\b\s*\(?\s*)(\w+)\s*\)?")
_OPENING = ("if", "ifdef", "ifndef")
_FOLLOWING = ("elif", "elifdef", "elifndef", "else")


class Marked(NamedTuple):
    text: str
    arms: tuple[SourceLine, ...]
    """The directive of each marker."""


class _Line(NamedTuple):
    """With its continuations, and with the comments that start in it."""

    text: str
    keyword: str
    """Of a directive. It is "code" for any other line that is not blank."""
    rest: str
    at: SourceLine
    following: SourceLine


@functools.lru_cache(16)
def mark_arms(text: str, file: str) -> Marked:
    """`file` names the text until its first #line."""
    lines = list(_lines(text, file))
    reported = _reported(lines)
    pieces, arms = [], list[SourceLine]()
    for index, line in enumerate(lines):
        pieces.append(line.text)
        if index in reported:
            pieces.append(f"#define {VARIABLE}_{len(arms)}\n")
            arms.append(line.at)
        # An arm that is skipped hides the #line in it, so each directive that may end one needs its own.
        if arms and line.keyword in (*_OPENING, *_FOLLOWING, "endif"):
            pieces.append(f"{_line_directive(line.following)}\n")
    if arms:
        tests = "".join(f'#ifdef {VARIABLE}_{index}\n"{index} "\n#endif\n' for index in range(len(arms)))
        pieces.append(f'\n__constant char {VARIABLE}[] = "arms "\n{tests};\n')
    return Marked("".join(pieces), tuple(arms))


def compiled_arms(marked: Marked, ir: str) -> dict[SourceLine, bool]:
    listed = re.search(rf'\n@{VARIABLE} = .* c"arms ([\d ]*)', ir) if marked.arms else None
    compiled = {marked.arms[int(index)] for index in listed[1].split()} if listed else set()
    # A header may be pasted in several times, and one copy is enough.
    return {arm: arm in compiled for arm in marked.arms}


def _line_directive(at: SourceLine) -> str:
    escaped = re.sub(r'[\\"]', r"\\\g<0>", at.file)
    return f'#line {at.line} "{escaped}"'


def _lines(text: str, file: str) -> Iterator[_Line]:
    at = SourceLine(file, 1)
    for whole in _LOGICAL_LINE.findall(text + "\n\n")[:-1]:
        code = _IGNORED.sub(lambda match: match[1] or " ", whole) if "/" in whole else whole
        code = re.sub(_SPLICE, "", code) if "\\" in code else code
        directive = _DIRECTIVE.match(code)
        keyword, rest = (
            (directive[1], directive[2].strip()) if directive else ("code" if code.strip() else "", "")
        )
        following = SourceLine(at.file, at.line + whole.count("\n"))
        if place := _LINE.fullmatch(rest if keyword == "line" else f"{keyword} {rest}"):
            name = at.file if place[2] is None else re.sub(r"\\(.)", r"\1", place[2])
            keyword, following = "line", SourceLine(name, int(place[1]))
        if directive and "/*" in whole.partition("#")[0]:
            opening = re.match(rf"(?:\s|{_BLOCK_COMMENT})*", whole)
            at = SourceLine(at.file, at.line + (opening[0].count("\n") if opening else 0))
        yield _Line(whole, keyword, rest, at, following)
        at = following


def _reported(lines: list[_Line]) -> set[int]:
    """The places of the directives whose arms a user should hear of."""
    content = [index for index, line in enumerate(lines) if line.keyword not in ("", "line")]
    reported, open_arms = set(), list[int]()
    for place, index in enumerate(content):
        keyword = lines[index].keyword
        if keyword in (*_FOLLOWING, "endif") and open_arms:
            start = open_arms.pop()
            opening, *inside = (lines[each] for each in content[start:place])
            is_refusal = bool(inside) and all(each.keyword == "error" for each in inside)
            if not is_refusal and not (keyword == "endif" and _is_guard(opening, inside)):
                reported.add(content[start])
        if keyword in (*_OPENING, *_FOLLOWING):
            open_arms.append(place)
    return reported


def _is_guard(opening: _Line, inside: list[_Line]) -> bool:
    """Unlike an arm that gives a macro its default value, a guard goes on after its #define."""
    guard = _GUARD.fullmatch(f"{opening.keyword} {opening.rest}")
    if not guard or len(inside) < 2 or inside[0].keyword != "define":
        return False
    return inside[0].rest.split() in ([guard[1]], [guard[1], "1"])
