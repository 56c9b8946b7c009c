"""By the rules of which OpenVINO a custom layer is read, and what that has to say about it."""

import re
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from clref.layouts.errors import InputError, quote, unknown

RELEASES = (2021, 2026)
LATEST = RELEASES[-1]


@dataclass
class Rules:
    release: int | None
    """None accepts all that can be run, and warns of what the latest release would treat differently."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, release: int | str | None) -> "Rules":
        if release is not None and str(release).strip() not in map(str, RELEASES):
            raise unknown("release of OpenVINO", release, map(str, RELEASES))
        return cls(None if release is None else int(release))

    def refuse(self, problem: str, releases: tuple[int, ...] = RELEASES) -> None:
        """`problem` names what these releases do not accept, and the way out."""
        if self.release in releases:
            raise InputError(f"OpenVINO {self.release} refuses this layer: {problem}")
        if self.release is None and LATEST in releases:
            self.warn(f"OpenVINO {LATEST} refuses this layer: {problem}")

    def differs(self, difference: str) -> bool:
        """Whether to follow the latest release, which does what `difference` says."""
        if self.release is None:
            self.warn(f"OpenVINO {LATEST} {difference}; --openvino {LATEST} tests that")
        elif self.release == LATEST:
            self.notes.append(f"OpenVINO {LATEST} {difference}, and so did this run")
        return self.release == LATEST

    def warn(self, text: str) -> None:
        if f"warning: {text}" not in self.notes:
            self.notes.append(f"warning: {text}")


def attribute(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise InputError(f"a {element.tag} element lacks the attribute {name}")
    return element.attrib[name]


def index(element: Element, name: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,2}\s*", text := attribute(element, name)):
        raise InputError(f"a {element.tag} element has {name}={quote(text)}; give a number from 0 to 99")
    return int(text)
