"""Parse a custom-layer file as leniently as OpenVINO does."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from clref.layouts.errors import InputError

_VALUE = r""""[^"]*+"|'[^']*+'"""
_MARKUP = re.compile(
    r"<!--.*?(?:-->|(?P<unclosed>\Z))|<\?[^>]*+>|<!\[CDATA\[.*?(?:\]\]>|\Z)|<!DOCTYPE[^[<>]*+>|[^<]++"
    rf"""|(?P<tag><(?:[^<>"']++|{_VALUE})*+>)""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(rf"(?<![\w:.-])([\w:.-]++)\s*=\s*({_VALUE})")
_BARE_AMPERSAND = re.compile(r"&(?!(?:lt|gt|amp|quot|apos|#[0-9]+|#x[0-9A-Fa-f]+);)")


def top_level_elements(text: str) -> list[Element]:
    """There may be several, `--` may stand in a comment, and `&` and `<` in an attribute."""
    # Inside a root, a DOCTYPE that declares entities is an error, so none is ever expanded.
    try:
        return list(ElementTree.fromstring(f"<layers>{_MARKUP.sub(_strict, text)}</layers>"))
    except ElementTree.ParseError as error:
        problem = expat.ErrorString(error.code)
        raise InputError(f"it is not valid XML: line {error.position[0]}: {problem}") from None


def _strict(markup: re.Match[str]) -> str:
    """Only the tags matter. Each keeps its line."""
    if markup["unclosed"] is not None:
        return "<!--"
    if not markup["tag"]:
        return "\n" * markup[0].count("\n")
    seen = set()

    def attribute(match: re.Match[str]) -> str:
        if match[1] in seen:
            return "\n" * match[0].count("\n")
        seen.add(match[1])
        return _BARE_AMPERSAND.sub("&amp;", match[0]).replace("<", "&lt;")

    return _ATTRIBUTE.sub(attribute, markup["tag"])
