"""The outcome of a whole run, which the terminal, JSON and JUnit are views of."""

import shlex
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from clref.layouts.errors import EXIT_STATUS, printable
from clref.layouts.system.files import replacing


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

    def record(self, has_failed: object) -> None:
        if has_failed:
            self.failed += 1
        else:
            self.passed += 1

    def add(self, other: "Tally") -> None:
        self.passed, self.failed = self.passed + other.passed, self.failed + other.failed
        self.seconds += other.seconds
        self.skips += other.skips
        self.failures += other.failures
        for topic, counts in other.coverage.items():
            self.coverage.setdefault(topic, Counter()).update(counts)


@dataclass
class Summary:
    """The outcome of a whole run. It is true only if the verdict is a pass."""

    tallies: list[Tally]
    seconds: float
    device: str | None = None
    notes: list[str] = field(default_factory=list)
    """Warnings, and what was not checked."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What is needed to repeat the run, such as the seed."""
    inconclusive: str = ""
    """Why the cases that passed prove nothing."""

    @property
    def total(self) -> Tally:
        """The counts and the failures of all parts together."""
        total = Tally("", "total")
        for tally in self.tallies:
            total.add(tally)
        return total

    @property
    def verdict(self) -> Literal["pass", "fail", "inconclusive"]:
        """A run that skipped a case, or ran none, is never a pass."""
        total = self.total
        is_proven = total.passed and not total.skips and not self.inconclusive
        return "fail" if total.failed else "pass" if is_proven else "inconclusive"

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    @property
    def exit_status(self) -> int:
        """The status with which the command would exit."""
        return EXIT_STATUS[self.verdict]

    def assert_passed(self) -> None:
        """For a test: raise AssertionError with the report, unless the verdict is a pass."""
        __tracebackhide__ = True
        if self.verdict != "pass":
            total = self.total
            lines = [*map(str, total.failures), self.inconclusive, *total.skips, *self.notes]
            heading = (
                f"{self.verdict}: {total.passed} passed, {total.failed} failed, {total.skips.total()} skipped"
            )
            raise AssertionError(printable("\n".join([heading, *filter(None, lines)])))

    def to_json(self) -> dict[str, Any]:
        """The report that `--json` prints, which docs/schemas.md describes."""
        total = self.total
        return {
            "verdict": self.verdict,
            **_counts(total),
            "seconds": round(self.seconds, 3),
            "device": self.device,
            **self.settings,
            "notes": self.notes,
            **({"inconclusive": self.inconclusive} if self.inconclusive else {}),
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
        """Write JUnit XML. An inconclusive run has an error in it, since CI shows a skip as green."""
        suite = ElementTree.Element("testsuite", name=suite_name, time=f"{self.seconds:.3f}")
        properties = ElementTree.SubElement(suite, "properties")
        for name, value in {"device": self.device, **_counts(self.total), **self.settings}.items():
            text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
            ElementTree.SubElement(properties, "property", name=name, value=printable(text))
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
            reason = self.inconclusive or "cases were skipped, or none ran"
            ElementTree.SubElement(test, "error", message=printable(f"inconclusive: {reason}"))
        for attribute, tag in {
            "tests": "testcase",
            "failures": "failure",
            "errors": "error",
            "skipped": "skipped",
        }.items():
            suite.set(attribute, str(len(list(suite.iter(tag)))))
        root = ElementTree.Element("testsuites")
        root.append(suite)
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            ElementTree.ElementTree(root).write(file, "utf-8", xml_declaration=True)


def _counts(tally: Tally) -> dict[str, int]:
    return {"passed": tally.passed, "failed": tally.failed, "skipped": tally.skips.total()}


def _reasons(tally: Tally) -> list[str]:
    return [*tally.skips, *filter(None, [tally.not_applicable])]
