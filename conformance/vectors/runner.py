"""Run files of known answers."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clref.conformance.core.archive import Archive, reading
from clref.conformance.core.summary import Failure, Summary, Tally
from clref.conformance.vectors.assertions import Engines, Mismatch, NotModelled
from clref.conformance.vectors.formats import run_device_part
from clref.conformance.vectors.kinds import KINDS, LATER_FORMAT, Kind, kind_of
from clref.layouts.errors import DeviceError, Error, InputError, quote
from clref.layouts.format_lookup import find_format
from clref.opencl_backend.selection.selector import NoKernelError

BUNDLED = Path(__file__).parent
MAX_FILE_BYTES = 256 * 2**20
_FAILURES_SHOWN = 10
_SKIPS = (DeviceError, NoKernelError, NotModelled)
_MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)


def run_vectors(
    paths: Sequence[Path | str] = (), device: str | int | None = None, save_to: Path | str = "clref-failures"
) -> Summary:
    """Run these files, or the bundled ones. A vector that needs a device and finds none is skipped."""
    started, engines = time.perf_counter(), Engines(device)
    if device is not None:
        _ = engines.opencl  # A wrong name is bad input, even for vectors that need no device.
    files = [(Path(path), _read(Path(path))) for path in paths or sorted(BUNDLED.glob("*.json"))]
    tallies = [_run_file(path, vectors, engines, Path(save_to)) for path, vectors in files]
    later = sum(kind is LATER_FORMAT for _, vectors in files for _, kind in vectors)
    notes = [f"the host answers of {later} vectors are from after 2019 R3, and were not checked"] * bool(
        later
    )
    return Summary(tallies, time.perf_counter() - started, engines.device_name, notes)


def check_format_table(formats: Sequence[str], save_to: Path) -> list[Tally]:
    """The known offsets against the layouts and the reference. Only a failure is worth a tally."""
    path, kind = BUNDLED / "formats.json", Kind("format", (), run_device_part)
    vectors = [
        (vector, kind)
        for vector, _ in _read(path)
        if "device" in vector and (not formats or find_format(vector["format"]).name in formats)
    ]
    tally = _run_file(path, vectors, Engines(with_device=False), save_to)
    return [tally] if tally.failed else []


def replay_vector(saved: Archive, path: Path, device: str | int | None) -> tuple[Failure | None, str | None]:
    engines = Engines(device)
    with reading(path):
        vector = saved.description["vector"]
        kind = kind_of(vector)
        if kind is None:
            raise ValueError("its vector is of no known kind")
    problem = _run_one(vector, kind, engines, str(path))
    return Failure(f"{_title(vector, kind)}\n{problem}") if problem else None, engines.device_name


def _read(path: Path) -> list[tuple[dict[str, Any], Kind]]:
    """The vectors of a file, which is a list of them or an object with such lists."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
        content = json.loads(path.read_bytes())  # From bytes, json itself recognises a BOM and UTF-16.
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON file of vectors: {error}") from None
    lists = content.values() if isinstance(content, dict) else [content]
    vectors = [vector for each in lists if isinstance(each, list) for vector in each]
    kinds = [kind_of(vector) for vector in vectors]
    if None in kinds or not vectors:
        known = ", ".join(dict.fromkeys(kind.name for kind in KINDS))
        problem = f"entry {kinds.index(None)} is of no known kind" if vectors else "it holds no vectors"
        raise InputError(f"{path}: {problem}; give a list of vectors of the kinds {known}")
    return [(vector, kind) for vector, kind in zip(vectors, kinds, strict=True) if kind]


def _run_file(
    path: Path, vectors: list[tuple[dict[str, Any], Kind]], engines: Engines, save_to: Path
) -> Tally:
    tally, started = Tally("vectors", path.name), time.perf_counter()
    for index, (vector, kind) in enumerate(vectors):
        try:
            problem = _run_one(vector, kind, engines, f"{path}, entry {index}")
        except _SKIPS as error:
            tally.skips[" ".join(str(error).split())] += 1
            continue
        tally.count("kind", kind.name)
        tally.passed, tally.failed = tally.passed + (not problem), tally.failed + bool(problem)
        if problem and len(tally.failures) < _FAILURES_SHOWN:
            text = f"{path.name}, {_title(vector, kind)}\n{problem}"
            archive = Archive({"kind": "vector", "vector": vector, "error": text}, {})
            try:
                tally.failures.append(Failure(text, archive.save(save_to, f"vector-{kind.name}")))
            except OSError as error:
                tally.failures.append(Failure(f"{text}\nthe case could not be saved: {error}"))
    tally.seconds = time.perf_counter() - started
    return tally


def _run_one(vector: dict[str, Any], kind: Kind, engines: Engines, where: str) -> str | None:
    """How clref's answer differs, or None."""
    try:
        kind.run(vector, engines)
    except Mismatch as mismatch:
        return str(mismatch)
    except _SKIPS:
        raise
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except Error as error:
        return str(error)
    except _MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{where} is not a whole {kind.name} vector ({cause}); see the bundled ones"
        ) from None
    return None


def _title(vector: dict[str, Any], kind: Kind) -> str:
    names = [
        name for name in ("op", "tag", "format", "dtype", "shape", "input_shape", "gws") if name in vector
    ]
    return f"{kind.name} vector: {', '.join(f'{name}={quote(vector[name])}' for name in names)}"
