"""Decode text as people really save it: with a byte-order mark, or as UTF-16."""

import codecs

_MARKS = {
    **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    **dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
}


def sniff_encoding(head: bytes) -> str:
    """The encoding of a mostly ASCII text, from its first bytes."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    if len(head) >= 2 and (head[0] == 0) != (head[1] == 0):
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def decode(content: bytes) -> str:
    return content.decode(sniff_encoding(content), errors="replace")
