"""How the layout commands take a layout: typed, pasted from a log, or on standard input."""

import sys

from clref.layouts.layout import Layout
from clref.layouts.notation import MAX_LENGTH, read_fields
from clref.layouts.system.encodings import decode


def read_argument(text: str) -> str:
    """The text itself or, for "-", standard input."""
    return decode(sys.stdin.buffer.read(4 * (MAX_LENGTH + 2))) if text == "-" else text


def read_layout(text: str, tensor: str | None = None) -> Layout:
    return Layout(**vars(read_fields(read_argument(text), tensor)))
