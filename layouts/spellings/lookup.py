"""Answer "what is this?" and "are these the same?" for a format, a layout, a shape or a log line."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from clref.layouts.errors import InputError
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format
from clref.layouts.layout import Layout
from clref.layouts.notation import find_tensors, read_shape, write_shape
from clref.layouts.spellings import onednn_log
from clref.layouts.spellings.fields import Fields
from clref.layouts.spellings.openvino_formats import caveats
from clref.layouts.spellings.tags import AmbiguousFormatError
from clref.layouts.spellings.translation import equivalent_formats, find_difference, translate
from clref.layouts.tables import columns


class Lookup(NamedTuple):
    entries: dict[str, dict[str, Any]]
    """The facts for each tensor that the text describes; a lone one has the name ""."""

    def to_dict(self) -> dict[str, Any]:
        return self.entries.get("") or {"tensors": self.entries}

    def __str__(self) -> str:
        sections = []
        for name, facts in self.entries.items():
            values = (", ".join(value) if isinstance(value, list) else value for value in facts.values())
            table = "\n".join(columns(zip(facts, (value or "-" for value in values), strict=True), left=2))
            sections.append(f"{name}:\n{table}" if name else table)
        return "\n\n".join(sections)


class Comparison(NamedTuple):
    first: str
    second: str
    difference: str | None

    def to_dict(self) -> dict[str, Any]:
        return {"same_bytes": self.difference is None, **self._asdict()}

    def __str__(self) -> str:
        verdict = f"differ: {self.difference}" if self.difference else "are the same bytes"
        return f"{self.first} and {self.second} {verdict}"


def look_up(text: str, shape: str | None = None) -> Lookup:
    """Every spelling of what `text` describes. `shape` makes a layout of a bare format."""
    if text.lstrip().startswith("[") and text.rstrip().endswith("]") and text.count("[") == 1:
        return Lookup({"": {"shape": write_shape(read_shape(text))}})
    if not _is_layout(text):
        return Lookup({"": _facts(_read(text, shape))})
    descriptors = onednn_log.read_line(text).descriptors
    readers = find_tensors(text)
    entries = {
        name: _facts_of_tensor(readers[name], each)
        for name, each in itertools.zip_longest(readers, descriptors)
    }
    for facts in entries.values():
        if len(facts) == 1 and len(entries) == 1:
            raise InputError(facts["problem"])
    return Lookup(entries if len(entries) > 1 else {"": next(iter(entries.values()))})


def _facts_of_tensor(read: Callable[[], Fields], descriptor: onednn_log.Descriptor | None) -> dict[str, Any]:
    """What is known of a tensor; its format may be, even if its sizes or its padding are not."""
    try:
        return _facts(Layout(**vars(read())))
    except InputError as error:
        facts = {"problem": str(error)}
        with contextlib.suppress(InputError):
            if known := getattr(error, "known", None):
                return translate(known.format) | facts
            if descriptor:
                return translate(descriptor.format) | facts
        return facts


def _facts(subject: Layout | Format) -> dict[str, Any]:
    if isinstance(subject, Format):
        return {**translate(subject), "axes": " ".join(subject.axes)}
    facts = {"layout": str(subject), **_facts(subject.format)}
    facts["same bytes"] = [format.name for format in equivalent_formats(subject)]
    warnings = caveats(subject.format, subject.padded_extents)
    return facts | ({"warning": warnings} if warnings else {})


def compare_spellings(first: str, second: str, shape: str | None = None) -> Comparison:
    """Whether two layouts are the same bytes. A bare format takes its type and shape from the other text."""
    subjects = [_read(text, None) for text in (first, second)]
    model = next((each for each in subjects if isinstance(each, Layout)), None)
    if model is None and shape is None:
        formats = [each for each in subjects if isinstance(each, Format)]
        # Extents just past a multiple of every block show each difference that some shape would show.
        period = math.lcm(*(multiple for format in formats for multiple in format.multiples.values()))
        large = [
            Layout("f32", format, dict.fromkeys(format.axes, period + 1) | dict(format.fixed))
            for format in formats
        ]
        difference = find_difference(*large) and "at least for some shapes; pass --shape to ask about one"
        return Comparison(formats[0].name, formats[1].name, difference)
    sizes = read_shape(shape) if shape is not None else model.shape if model else ()
    ours, theirs = (
        each if isinstance(each, Layout) else Layout(model.dtype if model else "f32", each, sizes)
        for each in subjects
    )
    return Comparison(str(ours), str(theirs), find_difference(ours, theirs))


def _is_layout(text: str) -> bool:
    return "data_type" in text or bool(re.search(r"(?<!:):(?!:)", text))


def _read(text: str, shape: str | None) -> Layout | Format:
    if _is_layout(text):
        return Layout.parse(text)
    try:
        format = find_format(text)
    except AmbiguousFormatError as error:
        one, other = error.meanings
        if shape is not None and not compare_spellings(one, other, shape).difference:
            return _read(one, shape)
        raise
    return format if shape is None else Layout("f32", format, read_shape(shape))
