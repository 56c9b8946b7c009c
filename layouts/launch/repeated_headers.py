"""Tell a header that is included again by accident from one that is included again on purpose.

clDNN's headers have no guards, since its build pastes each only once. A second copy is left out only where C
could do nothing with it but define the same things again, so what builds as C keeps its meaning.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from clref.layouts.launch.lines import FOLLOWING, OPENING, QUOTED, LogicalLine, MacroDefinition, words_of

_QUOTED = re.compile(QUOTED)
_FUNCTION_HEAD = re.compile(r"(?:\A|[;}])([^;{}=]*?)\([^(){};]*\)\s*\{")


def nesting(code: str) -> int:
    """How many more brackets and braces it opens than it closes."""
    code = _QUOTED.sub("", code)
    return sum(map(code.count, "({[")) - sum(map(code.count, ")}]"))


@dataclass
class MacroHistory:
    """The macros of a text so far, whichever arm of an #if they stand in."""

    changed: list[str] = field(default_factory=list)
    """The name in each #define and #undef, in order."""
    bodies: dict[str, str] = field(default_factory=dict)
    """All that a name has ever stood for."""
    hides_nesting: bool = False

    def add(self, definition: MacroDefinition) -> None:
        self.changed.append(definition.name)
        self.bodies[definition.name] = f"{self.bodies.get(definition.name, '')} {definition.body}"
        self.hides_nesting = self.hides_nesting or nesting(definition.body) != 0

    def reach(self, words: Iterable[str]) -> set[str]:
        """These words, and those that they can expand to."""
        found, more = set[str](), set(words)
        while more:
            found |= more
            more = words_of(" ".join(self.bodies.get(word, "") for word in more)) - found
        return found


@dataclass
class HeaderCopy:
    lines: Sequence[LogicalLine]
    text: str
    """With its own headers."""
    start: int
    first_change: int
    end_of_changes: int
    """Its own part of `MacroHistory.changed` ends here."""
    is_certain: bool
    """Whether it stands outside every #if."""

    def is_repeated(self, history: MacroHistory, depth: int) -> bool:
        """Whether another copy, at this depth of braces, is to be left out if this one was compiled."""
        if any((line.keyword, line.rest) == ("pragma", "once") for line in self.lines):
            return True
        if depth or history.hides_nesting or not self._defines_something(history):
            return False
        since = set(history.changed[self.end_of_changes :])
        if any(self._is_fixed(head, history, since) for head in self._function_heads):
            return True
        own = set(history.changed[self.first_change : self.end_of_changes])
        tests = " ".join(line.rest for line in self.lines if line.keyword in (*OPENING, *FOLLOWING))
        is_stateful = bool(own & history.reach(words_of(tests))) or self._redefines_what_it_used
        return not is_stateful and not _can_see(words_of(self.text), since, history)

    def _is_fixed(self, head: str, history: MacroHistory, since: set[str]) -> bool:
        """Whether a second copy would give this function the same name, which C refuses."""
        is_overloaded = any("overloadable" in word for word in history.reach(words_of(head)))
        return not is_overloaded and not _can_see(words_of(head), since, history)

    def _defines_something(self, history: MacroHistory) -> bool:
        """Not if it is only a part of a declaration, such as a body or the items of a list."""
        code = " ".join(line.rest for line in self.lines if line.keyword == "code")
        expanded = code + " ".join(history.bodies.get(word, "") for word in history.reach(words_of(code)))
        is_whole = code.endswith((";", "}", ")")) and not code.startswith(("{", "="))
        return is_whole and bool(re.search(r"[{=]", expanded))

    @functools.cached_property
    def _redefines_what_it_used(self) -> bool:
        used = set[str]()
        for line in self.lines:
            if line.keyword == "code":
                used |= words_of(line.rest)
            elif line.keyword == "define" and MacroDefinition.parse(line.rest).name in used:
                return True
        return False

    @functools.cached_property
    def _function_heads(self) -> list[str]:
        """What stands before the parameters of each function that is defined outside every #if."""
        outline, conditions, depth = [], 0, 0
        for line in self.lines:
            conditions += (line.keyword in OPENING) - (line.keyword == "endif")
            if line.keyword == "code" and not conditions:
                for piece in re.split(r"([{}])", _QUOTED.sub("", line.rest)):
                    depth -= piece == "}"
                    if not depth:
                        outline.append(piece)
                    depth += piece == "{"
        return [] if self._redefines_what_it_used else _FUNCTION_HEAD.findall(" ".join(outline))


def _can_see(words: set[str], changed: set[str], history: MacroHistory) -> bool:
    """Pasting can form a macro's name from a word, as CAT(NAME_, 2) does."""
    reached = history.reach(words)
    stems = tuple(word for word in reached if word.endswith("_"))
    ends = tuple(word for word in reached if word.startswith("_"))
    return any(name in reached or name.startswith(stems) or name.endswith(ends) for name in changed)
