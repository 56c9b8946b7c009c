"""The outcome of a whole run, which the terminal, JSON and JUnit are views of."""

import shlex
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from clref.layouts.errors import printable
from clref.layouts.files import replacing


@dataclass
class Failure:
    text: str
    saved: Path | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """The same as data, for JSON."""
    replay_options: tuple[str, ...] = ()

    @property
    def replay(self) -> str | None:
        return shlex.join(["clref", "replay", str(self.saved), *self.replay_options]) if self.saved else None

    def __str__(self) -> str:
        return f"{self.text}\nreplay: {self.replay}" if self.saved else self.text


@dataclass
class Tally:
    """The cases of one kernel, or of one file."""

    group: str
    name: str
    passed: int = 0
    failed: int = 0
    skips: Counter[str] = field(default_factory=Counter)
    """Cases that should have run and could not, by reason."""
    not_applicable: str = ""
    """Why no case was due, such as a filter that excludes them all."""
    seconds: float = 0
    failures: list[Failure] = field(default_factory=list)
    coverage: dict[str, Counter[str]] = field(default_factory=dict)

    def count(self, topic: str, *names: str) -> None:
        self.coverage.setdefault(topic, Counter()).update(set(names))

    def add(self, other: "Tally") -> None:
        self.passed, self.failed = self.passed + other.passed, self.failed + other.failed
        self.seconds += other.seconds
        self.skips += other.skips
        self.failures += other.failures
        for topic, counts in other.coverage.items():
            self.coverage.setdefault(topic, Counter()).update(counts)


@dataclass
class Summary:
    tallies: list[Tally]
    seconds: float
    device: str | None = None
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    """What is needed to repeat the run, such as the seed."""

    @property
    def total(self) -> Tally:
        total = Tally("", "total")
        for tally in self.tallies:
            total.add(tally)
        return total

    @property
    def verdict(self) -> Literal["pass", "fail", "inconclusive"]:
        """A run that skipped a case, or ran none, is never a pass."""
        total = self.total
        return "fail" if total.failed else "pass" if total.passed and not total.skips else "inconclusive"

    @property
    def exit_status(self) -> int:
        return {"pass": 0, "fail": 1, "inconclusive": 3}[self.verdict]

    def to_json(self) -> dict[str, Any]:
        total = self.total
        return {
            "verdict": self.verdict,
            **_counts(total),
            "seconds": round(self.seconds, 3),
            "device": self.device,
            **self.settings,
            "notes": self.notes,
            "parts": [
                {"group": each.group, "name": each.name, **_counts(each), "not_run": _reasons(each)}
                for each in self.tallies
            ],
            "coverage": {topic: dict(sorted(counts.items())) for topic, counts in total.coverage.items()},
            "failures": [
                {
                    "message": each.text,
                    "case": each.saved and str(each.saved),
                    "replay": each.replay,
                    **each.details,
                }
                for each in total.failures
            ],
        }

    def write_junit(self, path: Path, suite_name: str) -> None:
        """One test case per tally. An inconclusive run has an error, since CI shows a skip as green."""
        suite = ElementTree.Element("testsuite", name=suite_name, time=f"{self.seconds:.3f}")
        properties = ElementTree.SubElement(suite, "properties")
        for name, value in {"device": self.device, **_counts(self.total), **self.settings}.items():
            ElementTree.SubElement(properties, "property", name=name, value=printable(str(value)))
        for tally in self.tallies:
            names = {"classname": printable(f"{suite_name}.{tally.group}"), "name": printable(tally.name)}
            test = ElementTree.SubElement(suite, "testcase", names, time=f"{tally.seconds:.3f}")
            if tally.failed:
                failure = ElementTree.SubElement(test, "failure", message=f"{tally.failed} failed")
                failure.text = printable("\n\n".join(map(str, tally.failures)))
            elif reasons := _reasons(tally):
                ElementTree.SubElement(test, "skipped", message=printable("; ".join(reasons)))
        if self.verdict == "inconclusive":
            test = ElementTree.SubElement(suite, "testcase", classname=suite_name, name="verdict")
            ElementTree.SubElement(test, "error", message="inconclusive: cases were skipped, or none ran")
        for attribute, tag in {
            "tests": "testcase",
            "failures": "failure",
            "errors": "error",
            "skipped": "skipped",
        }.items():
            suite.set(attribute, str(len(list(suite.iter(tag)))))
        root = ElementTree.Element("testsuites")
        root.append(suite)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            ElementTree.ElementTree(root).write(file, "utf-8", xml_declaration=True)


def _counts(tally: Tally) -> dict[str, int]:
    return {"passed": tally.passed, "failed": tally.failed, "skipped": tally.skips.total()}


def _reasons(tally: Tally) -> list[str]:
    return [*tally.skips, *filter(None, [tally.not_applicable])]
