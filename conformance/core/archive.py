"""A saved case: one .npz file with a JSON description and plain arrays. Loading it runs no code.

Version 1. The description has `version` and `kind`; a case that ran a kernel also has `tensors` (role to
layout string), `guard_bytes`, `exact_nan` and `device`. Its arrays are whole allocations as uint8, named
`before_ROLE`, `expected_output` and `actual_ROLE`; the last are absent if the kernel never finished.
"""

import hashlib
import importlib.metadata
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clref.conformance.core.comparison import Finding, compare_all
from clref.layouts.dtypes import Array
from clref.layouts.errors import Error, InputError, quote
from clref.layouts.layout import Layout
from clref.layouts.system.files import replacing
from clref.layouts.system.limits import require_memory

VERSION = 1
_DESCRIPTION = "description"
_DAMAGE = (
    KeyError,
    IndexError,
    TypeError,
    ValueError,
    AttributeError,
    EOFError,
    RecursionError,
    RuntimeError,
)


@dataclass(frozen=True)
class Archive:
    description: dict[str, Any]
    arrays: Mapping[str, Array]

    @property
    def kind(self) -> str:
        return str(self.description["kind"])

    @property
    def layouts(self) -> dict[str, Layout]:
        return {role: Layout.parse(text) for role, text in self.description.get("tensors", {}).items()}

    def findings(self) -> list[Finding]:
        """How the run that was saved went wrong. This needs no device."""
        layouts, arrays, saved = self.layouts, self.arrays, self.description
        actual = {role: arrays[f"actual_{role}"] for role in layouts if f"actual_{role}" in arrays}
        if not actual:
            return []
        before = {role: arrays[f"before_{role}"] for role in layouts}
        return compare_all(
            layouts, before, arrays["expected_output"], actual, saved["guard_bytes"], saved["exact_nan"]
        )

    def save(self, folder: Path, stem: str) -> Path:
        """Write the case under a name that ends in its digest, so that no other case is overwritten."""
        described = {"version": VERSION, **self.description, "versions": _versions()}
        text = np.frombuffer(json.dumps(described, indent=1).encode(), np.uint8)
        arrays: dict[str, Any] = {_DESCRIPTION: text, **self.arrays}
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()
        path = folder / f"{re.sub(r'[^A-Za-z0-9_]+', '-', stem)[:80]}-{digest[:10]}.npz"
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            np.savez_compressed(file, **arrays)
        return path


def load(path: Path | str) -> Archive:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no file {path}; give the .npz file that a failing run saved")
    with reading(path):
        with zipfile.ZipFile(path) as entries:
            require_memory(sum(entry.file_size for entry in entries.infolist()), path)
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        description = json.loads(arrays.pop(_DESCRIPTION).tobytes())
        version = description["version"]
    if version != VERSION:
        raise InputError(
            f"{path} has format version {quote(version)}, but this clref reads {VERSION}; upgrade it"
        )
    archive = Archive(description, arrays)
    with reading(path):
        _check_sizes(archive)
    return archive


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn whatever goes wrong while a saved case is taken apart into one clear error."""
    try:
        yield
    except (Error, zipfile.BadZipFile, zlib.error, MemoryError, *_DAMAGE) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{path} is damaged or is not a saved case ({cause}); fetch or save it again"
        ) from None


def _check_sizes(archive: Archive) -> None:
    if not archive.kind:
        raise ValueError("it has no kind")
    for role, layout in archive.layouts.items():
        size = layout.size_bytes + 2 * archive.description["guard_bytes"]
        for name in (f"before_{role}", *({f"expected_{role}", f"actual_{role}"} & archive.arrays.keys())):
            if archive.arrays[name].shape != (size,) or archive.arrays[name].dtype != np.uint8:
                raise ValueError(f"{name} is not {size} bytes")


def _versions() -> dict[str, str]:
    found = {}
    for package in ("clref", "numpy", "pyopencl"):
        try:
            found[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            found[package] = "not installed"
    return found
