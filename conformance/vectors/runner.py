"""Run files of known answers."""

import json
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from clref.conformance.core.archive import Archive, reading
from clref.conformance.core.summary import Failure, Summary, Tally
from clref.conformance.vectors.assertions import Engines, NotModelled, WrongAnswer
from clref.conformance.vectors.kinds import KINDS, KNOWN_OFFSETS, LATER_FORMAT, VectorKind, kind_of
from clref.layouts.errors import DeviceError, Error, InputError, quote
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format
from clref.layouts.ops import OPS
from clref.opencl_backend.selection.selector import NoKernelError

BUNDLED = Path(__file__).parent
MAX_FILE_BYTES = 256 * 2**20
_FAILURES_SHOWN = 10
_OFFSET_FILES = ("formats.json", "formats_2021.json")
_RESULT_FILES = ("definitions.json", "primitives.json", "winograd.json")
_SKIPS = (DeviceError, NoKernelError, NotModelled)
_MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)
_PASSED: set[tuple[Path, Format]] = set()
"""The formats whose offsets have matched a file. A format cannot change, so a process checks each once."""


def run_vectors(
    paths: Sequence[Path | str] = (), device: str | int | None = None, save_to: Path | str = "clref-failures"
) -> Summary:
    """Run these files, or the bundled ones. A vector that needs a device and finds none is skipped."""
    started = time.perf_counter()
    engines = Engines(device)
    if device is not None:
        _ = engines.opencl  # A wrong name is bad input, even for vectors that need no device.
    files = [(Path(path), _read(Path(path))) for path in paths or sorted(BUNDLED.glob("*.json"))]
    tallies = [_run_file(path, vectors, engines, Path(save_to)) for path, vectors in files]
    later = sum(kind is LATER_FORMAT for _, vectors in files for _, kind in vectors)
    notes = []
    if later:
        notes.append(f"the host answers of {later} vectors are from after 2019 R3, and were not checked")
    return Summary(tallies, time.perf_counter() - started, engines.device_name, notes)


def check_known_answers(ops: Collection[str], formats: Collection[str], save_to: Path) -> list[Tally]:
    """Run the known offsets, and the known results of `ops`, on the reference. Only a failure gets a tally.

    Both engines read one table of formats and one descriptor for each op, so they agree on a fault there.
    `formats`, if there are any, limits the offsets. A name that is no op, such as network, uses all ops.
    """
    engines = Engines(with_device=False)
    tallies = [_check_offsets(BUNDLED / name, formats, engines, save_to) for name in _OFFSET_FILES]
    wanted = set(ops) if set(ops) <= OPS.keys() else set(OPS)
    for path in (BUNDLED / name for name in _RESULT_FILES):
        # A Winograd vector names no op, but its kind has the op's name.
        vectors = [(vector, kind) for vector, kind in _read(path) if vector.get("op", kind.name) in wanted]
        tallies.append(_run_file(path, vectors, engines, save_to))
    return [tally for tally in tallies if tally.failed]


def _check_offsets(path: Path, names: Collection[str], engines: Engines, save_to: Path) -> Tally:
    vectors, formats = [], set()
    for vector, _ in _read(path):
        format = find_format(vector["format"])
        if "device" in vector and (not names or format.name in names) and (path, format) not in _PASSED:
            vectors.append((vector, KNOWN_OFFSETS))
            formats.add(format)
    tally = _run_file(path, vectors, engines, save_to)
    if not tally.failed:
        _PASSED.update((path, format) for format in formats)
    return tally


def replay_vector(saved: Archive, path: Path, device: str | int | None) -> tuple[Failure | None, str | None]:
    engines = Engines(device)
    with reading(path):
        vector = saved.description["vector"]
        kind = kind_of(vector)
        if kind is None:
            raise ValueError("its vector is of no known kind")
    problem = _run_one(vector, kind, engines, str(path), bool(saved.description.get("is_bundled")))
    failure = Failure(f"{_title(vector, kind)}\n{problem}") if problem else None
    return failure, engines.device_name


def _read(path: Path) -> list[tuple[dict[str, Any], VectorKind]]:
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
    path: Path, vectors: list[tuple[dict[str, Any], VectorKind]], engines: Engines, save_to: Path
) -> Tally:
    started = time.perf_counter()
    tally = Tally("vectors", path.name)
    is_bundled = path.parent == BUNDLED
    for index, (vector, kind) in enumerate(vectors):
        try:
            problem = _run_one(vector, kind, engines, f"{path}, entry {index}", is_bundled)
        except _SKIPS as error:
            tally.skips[" ".join(str(error).split())] += 1
            continue
        tally.count("kind", kind.name)
        tally.record(problem)
        if problem and len(tally.failures) < _FAILURES_SHOWN:
            text = f"{path.name}, {_title(vector, kind)}\n{problem}"
            description = {"kind": "vector", "vector": vector, "error": text, "is_bundled": is_bundled}
            lines = [text]
            saved = Archive(description, {}).try_save(save_to, f"vector-{kind.name}", lines)
            tally.failures.append(Failure("\n".join(lines), saved))
    tally.seconds = time.perf_counter() - started
    return tally


def _run_one(
    vector: dict[str, Any], kind: VectorKind, engines: Engines, where: str, is_bundled: bool
) -> str | None:
    """How clref's answer differs, or None. A bundled vector is sound, so refusing it is a wrong answer."""
    try:
        kind.run(vector, engines)
    except WrongAnswer as wrong:
        return str(wrong)
    except _SKIPS:
        raise
    except InputError as error:
        if is_bundled:
            return f"it was refused: {error}"
        raise InputError(f"{where}: {error}") from None
    except Error as error:
        return str(error)
    except _MALFORMED as error:
        if is_bundled:
            return f"it raised {error!r}"
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{where} is not a whole {kind.name} vector ({cause}); see the bundled ones"
        ) from None
    return None


def _title(vector: dict[str, Any], kind: VectorKind) -> str:
    telling = ("op", "tag", "format", "dtype", "shape", "input_shape", "gws", "params", "a", "b", "c")
    facts = [f"{name}={quote(vector[name], 200)}" for name in telling if name in vector]
    return f"{kind.name} vector: {', '.join(facts)}"
