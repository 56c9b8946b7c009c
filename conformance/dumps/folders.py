"""Compare two folders of dumps, layer by layer."""

import contextlib
import filecmp
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from clref.conformance.dumps.difference import Difference, compare_dumps
from clref.conformance.dumps.reading import read_dump
from clref.conformance.dumps.source import BINARY_NAME, PathLike
from clref.conformance.dumps.text import EmptyDumpError
from clref.layouts.errors import InputError, quote
from clref.layouts.system.encodings import decode
from clref.layouts.system.limits import require_memory

_SUFFIXES = (".bin", ".npy", ".txt")
_RUN = re.compile(r"program[0-9]+_network[0-9]+_")
_STEM = re.compile(
    r"(?:program[0-9]+_network[0-9]+_(?:([0-9]+)_)?)?(.*?)(?:_(src|dst|intermediates)_?[0-9]+)?", re.S
)


class Pair(NamedTuple):
    name: str
    status: Literal["same", "differs", "empty", "not compared"]
    summary: str
    difference: Difference | None = None


@dataclass
class FolderDifference:
    pairs: list[Pair]
    order: str
    """What the order of `pairs` rests on."""

    @property
    def first_difference(self) -> Pair | None:
        return next((pair for pair in self.pairs if pair.status == "differs"), None)

    def count(self, status: str) -> int:
        return sum(pair.status == status for pair in self.pairs)

    @property
    def verdict(self) -> str:
        if self.first_difference:
            return "fail"
        return "pass" if self.count("same") and not self.count("not compared") else "inconclusive"

    def to_dict(self) -> dict[str, Any]:
        first = self.first_difference
        return {
            "verdict": self.verdict,
            "passed": self.count("same"),
            "failed": self.count("differs"),
            "skipped": self.count("not compared"),
            "first_difference": first and first.name,
            "order": self.order,
            "pairs": [
                pair._asdict()
                | {"difference": None if pair.difference is None else pair.difference.to_dict()}
                for pair in self.pairs
            ],
        }

    def __str__(self) -> str:
        lines = [f"{pair.status:<12}  {pair.name}: {pair.summary.splitlines()[0]}" for pair in self.pairs]
        notes = (note for pair in self.pairs if pair.difference is not None for note in pair.difference.notes)
        lines += [f"note: {note}" for note in dict.fromkeys(notes)]
        counts = (f"{status} {self.count(status)}" for status in ("same", "differs", "not compared"))
        lines += ["", f"{self.verdict}: {', '.join(counts)}"]
        if first := self.first_difference:
            lines += [f"first difference: {first.name} ({self.order})"]
            lines += [first.summary] if first.difference is None else first.difference.lines()
        return "\n".join(lines)


def compare_folders(
    first: PathLike,
    second: PathLike,
    *,
    log: PathLike | None = None,
    ulp: int = 0,
    strict: bool = False,
    ignore_tail: bool = False,
) -> FolderDifference:
    """Pair dumps by name, whatever their kind. `log` is any text that names the layers as they ran."""
    ours, theirs = _list_dumps(first), _list_dumps(second)
    if not ours.keys() & theirs.keys():
        ours, theirs = _without_run_numbers(ours), _without_run_numbers(theirs)
    text = _read_log(log) if log is not None else ""
    keys = {name: _order_key(name, text) for name in ours.keys() | theirs.keys()}
    order = "by name; file names carry no execution order, so pass --order LOG"
    if log is not None:
        missing = sum(key[1] == len(text) for key in keys.values())
        if missing == len(keys):
            raise InputError(
                f"{quote(os.fspath(log))} names none of the dumped layers; give the log of this run"
            )
        order = "in the order of the log"
        if missing:
            order += f"; {missing} files that it does not name come last"
    pairs = []
    for name in sorted(keys, key=keys.__getitem__):
        if name in ours and name in theirs:
            pairs.append(_compare_pair(name, ours[name], theirs[name], ulp, strict, ignore_tail))
        else:
            pairs.append(
                Pair(name, "not compared", f"only in {os.fspath(first if name in ours else second)}")
            )
    return FolderDifference(pairs, order)


def _list_dumps(folder: PathLike) -> dict[str, Path]:
    """By path without type, sizes and format. A second file with the same stem goes by its whole name."""
    found: dict[str, Path] = {}
    for path in sorted(Path(folder).rglob("*")):
        if path.suffix.lower() in _SUFFIXES and path.is_file() and not path.name.startswith("."):
            stem = match[1] if (match := BINARY_NAME.fullmatch(path.name)) else path.stem
            name = (path.parent.relative_to(folder) / stem).as_posix()
            found[path.relative_to(folder).as_posix() if name in found else name] = path
    if not found:
        raise InputError(
            f"{quote(os.fspath(folder))} holds no {', '.join(_SUFFIXES)} file; name a folder of dumps"
        )
    return found


def _without_run_numbers(dumps: dict[str, Path]) -> dict[str, Path]:
    """Program and network numbers change from run to run; they are dropped if names stay distinct."""
    renamed = {_RUN.sub("", name, count=1): path for name, path in dumps.items()}
    return renamed if len(renamed) == len(dumps) else dumps


def _read_log(path: PathLike) -> str:
    require_memory(8 * os.path.getsize(path), "reading the log")
    return decode(Path(path).read_bytes())


def _order_key(name: str, log: str) -> tuple[Any, ...]:
    """Iteration, the layer's place in the log, then the name with numbers by value and inputs first."""
    match = _STEM.fullmatch(name.rpartition("/")[2])
    iteration, layer, role = match.groups("") if match else ("", name, "")
    # A file name has "_" where the layer's own has a slash, a blank or a colon.
    patterns = [
        r"[_/\\ :]".join(map(re.escape, each.split("_"))) for each in (layer, re.sub("^[0-9]+_", "", layer))
    ]
    mentions = (
        mention for pattern in patterns if pattern for mention in re.finditer(rf"{pattern}(?![\w/])", log)
    )
    place = next(
        (m.start() for m in mentions if not re.match(r"\w", log[m.start() - 1 : m.start()])), len(log)
    )
    return int(iteration or 0), place, re.sub("[0-9]+", lambda m: m[0].zfill(20), layer), role != "src", name


def _compare_pair(name: str, first: Path, second: Path, ulp: int, strict: bool, ignore_tail: bool) -> Pair:
    dumps, empty = [], []
    for path in (first, second):
        try:
            dumps.append(read_dump(path, ignore_tail=ignore_tail))
        except EmptyDumpError:
            empty.append(path)
        except InputError as error:
            with contextlib.suppress(OSError):
                if first.name == second.name and filecmp.cmp(first, second, shallow=False):
                    return Pair(name, "same", "the files are identical, though their layout is unknown")
            return Pair(name, "not compared", str(error))
    if not dumps:
        return Pair(name, "empty", "no values in either")
    if empty:
        return Pair(name, "differs", f"only {empty[0]} is empty")
    difference = compare_dumps(dumps[0], dumps[1], ulp, strict)
    return Pair(name, "same" if difference.passed else "differs", difference.summary, difference)
