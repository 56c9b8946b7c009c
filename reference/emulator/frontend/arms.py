"""Learn which arms of a text's conditional directives are compiled, in the run that compiles it.

Each arm gets a #define of its own, and a string after the last line lists those that took effect.
"""

import functools
import re
from typing import NamedTuple

from clref.layouts.launch.lines import FOLLOWING, OPENING, LogicalLine, line_directive, logical_lines
from clref.layouts.launch.observation import SourceLine

VARIABLE = "__clref_arms"
_GUARD = re.compile(r"(?:ifndef |if !\s*defined\b\s*\(?\s*)(\w+)\s*\)?")


class Marked(NamedTuple):
    text: str
    arms: tuple[SourceLine, ...]
    """The directive of each marker."""


@functools.lru_cache(16)
def mark_arms(text: str, file: str) -> Marked:
    """`file` names the text until its first #line."""
    lines = list(logical_lines(text, file))
    reported = _reported(lines)
    pieces, arms = [], list[SourceLine]()
    for index, line in enumerate(lines):
        pieces.append(line.text)
        if index in reported:
            pieces.append(f"#define {VARIABLE}_{len(arms)}\n")
            arms.append(line.at)
        # An arm that is skipped hides the #line in it, so each directive that may end one needs its own.
        if arms and line.keyword in (*OPENING, *FOLLOWING, "endif"):
            pieces.append(line_directive(line.following))
    if arms:
        tests = "".join(f'#ifdef {VARIABLE}_{index}\n"{index} "\n#endif\n' for index in range(len(arms)))
        pieces.append(f'\n__constant char {VARIABLE}[] = "arms "\n{tests};\n')
    return Marked("".join(pieces), tuple(arms))


def compiled_arms(marked: Marked, ir: str) -> dict[SourceLine, bool]:
    listed = re.search(rf'\n@{VARIABLE} = .* c"arms ([\d ]*)', ir) if marked.arms else None
    compiled = {marked.arms[int(index)] for index in listed[1].split()} if listed else set()
    # A header may be pasted in several times, and one copy is enough.
    return {arm: arm in compiled for arm in marked.arms}


def _reported(lines: list[LogicalLine]) -> set[int]:
    """The places of the directives whose arms a user should hear of."""
    content = [index for index, line in enumerate(lines) if line.keyword not in ("", "line")]
    reported, open_arms = set(), list[int]()
    for place, index in enumerate(content):
        keyword = lines[index].keyword
        if keyword in (*FOLLOWING, "endif") and open_arms:
            start = open_arms.pop()
            opening, *inside = (lines[each] for each in content[start:place])
            is_refusal = bool(inside) and all(each.keyword == "error" for each in inside)
            is_ours = opening.rest.startswith("CLREF_")
            if not is_refusal and not is_ours and not (keyword == "endif" and _is_guard(opening, inside)):
                reported.add(content[start])
        if keyword in (*OPENING, *FOLLOWING):
            open_arms.append(place)
    return reported


def _is_guard(opening: LogicalLine, inside: list[LogicalLine]) -> bool:
    """Unlike an arm that gives a macro its default value, a guard goes on after its #define."""
    guard = _GUARD.fullmatch(f"{opening.keyword} {opening.rest}")
    if not guard or len(inside) < 2 or inside[0].keyword != "define":
        return False
    return inside[0].rest.split() in ([guard[1]], [guard[1], "1"])
