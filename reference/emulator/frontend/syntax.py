"""The lexical rules of LLVM's text: names, strings, brackets and lists."""

import re

NAME = r'(?:[-\w.$]+|"[^"]*")'
"""What follows a % or an @."""
_MARK = re.compile(r'"[^"]*"|[(\[{<>}\]),]')
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")


class Unsupported(Exception):
    """Names something that has no place in `ir`. Whoever knows the line makes it an EmulatorLimit."""


def unescaped(text: str) -> bytes:
    return _ESCAPE.sub(
        lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)]), text.encode()
    )


def unquoted(text: str) -> str:
    """A name or a string, as the source spells it."""
    return unescaped(text[1:-1]).decode(errors="replace") if text.startswith('"') else text


def split_list(text: str) -> list[str]:
    """Split at the commas that are outside all brackets and strings."""
    items, depth, start = [], 0, 0
    for mark in _MARK.finditer(text):
        if mark[0] in "([{<":
            depth += 1
        elif mark[0] in ")]}>":
            depth -= 1
        elif mark[0] == "," and depth == 0:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    last = text[start:].strip()
    return [*items, last] if last else items


def bracket_end(text: str, start: int) -> int:
    """The place after the bracket that closes the one at `start`."""
    depth = 0
    for mark in _MARK.finditer(text, start):
        if mark[0] in "([{<":
            depth += 1
        elif mark[0] in ")]}>":
            depth -= 1
            if depth == 0:
                return mark.end()
    raise Unsupported(f"the instruction {text!r}")
