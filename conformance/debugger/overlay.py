"""The mismatches of a saved failing case, as marks for a map of the buffer."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from clref.conformance.core import archive
from clref.conformance.core.comparison import Finding, show_bits
from clref.layouts.errors import InputError, unknown
from clref.layouts.layout import Layout
from clref.layouts.views.buffer_map import Overlay


class _Marks(Mapping[int, str]):
    """Words for each wrong slot inside the buffer, made on demand, since there may be millions."""

    def __init__(self, findings: Sequence[Finding], size_slots: int) -> None:
        self._findings = findings
        offsets = np.concatenate([np.empty(0, np.int64), *(finding.offsets for finding in findings)])
        self._offsets = np.sort(offsets[(offsets >= 0) & (offsets < size_slots)])

    def __getitem__(self, offset: int) -> str:
        for finding in self._findings:
            at = np.searchsorted(finding.offsets, offset)
            if at < len(finding.offsets) and finding.offsets[at] == offset:
                expected, actual = (
                    show_bits(bits[at], finding.layout) for bits in (finding.expected, finding.actual)
                )
                return f"{finding.kind}; expected {expected}, got {actual}"
        raise KeyError(offset)

    def __iter__(self) -> Iterator[int]:
        return map(int, self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)


def read_overlay(path: Path | str, tensor: str | None = None, layout: Layout | None = None) -> Overlay:
    """A tensor of a saved case: the one named, else one with this layout, else the first wrong one."""
    saved = archive.load(path)
    with archive.reading(path):
        layouts, findings, traces = saved.layouts, saved.findings(), saved.description.get("traces", ())
        traced = [str(line) for each in traces for line in each["lines"]]
        read = {
            name: {int(at): str(words) for at, words in marks.items()}
            for each in traces
            for name, marks in each["read"].items()
        }
    if not layouts:
        raise InputError(f"{path} holds no buffer to draw; `clref replay` shows what went wrong")
    if tensor is not None and tensor not in layouts:
        raise unknown("tensor", tensor, layouts)
    roles = (
        [tensor]
        if tensor
        else [*(finding.tensor for finding in findings), *sorted(layouts, key="output".__ne__)]
    )
    role = next(
        (r for r in roles if layout is None or layouts[r].replace(fill=0) == layout.replace(fill=0)), None
    )
    if role is None:
        held = "; ".join(f"{role}: {layouts[role]}" for role in dict.fromkeys(roles))
        raise InputError(
            f"{path} has no tensor in {layout}; give only the case, or one of its layouts ({held})"
        )
    own = [finding for finding in findings if finding.tensor == role]
    notes = [finding.heading for finding in own]
    if not own:
        has_result = f"actual_{role}" in saved.arrays
        notes = [
            f"no slot of {role} is wrong" if has_result else f"the case has no copy of {role} after the run"
        ]
    marks: Mapping[int, str] = _Marks(own, layouts[role].size_slots)
    if not own and role in read:
        marks = {at: words for at, words in sorted(read[role].items()) if 0 <= at < layouts[role].size_slots}
        notes.append("the marks are the elements that fed the traced one")
    return Overlay(layouts[role], marks, f"{Path(path).name}, {role}", (*notes, *traced))
