"""What a file holds, before any layout is applied to it."""

import contextlib
import os
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clref.conformance.dumps.text import EmptyDumpError, Text, read_text
from clref.layouts.dtypes import Array
from clref.layouts.errors import FileError, InputError, quote
from clref.layouts.format_lookup import find_format
from clref.layouts.spellings.fields import Fields
from clref.layouts.spellings.openvino_log import fit_shape
from clref.layouts.system.encodings import decode
from clref.layouts.system.limits import require_memory

PathLike = str | os.PathLike[str]
# The greedy stem reads from the right, since the name of a layer can hold "__" too.
BINARY_NAME = re.compile(r"(.*)__([a-z][a-z0-9]*)__([0-9]+(?:_[0-9]+)*)__(\w+)\.bin")


class Binary(NamedTuple):
    content: Array
    """1-D uint8."""
    name: re.Match[str] | None
    """Set if the file is named as OpenVINO names its dumps."""

    def named_fields(self) -> Fields | None:
        if self.name is None:
            return None
        _, dtype, sizes, format_name = self.name.groups()
        format = find_format(format_name)
        return Fields(dtype, format, fit_shape([int(size) for size in sizes.split("_")], format))


@contextlib.contextmanager
def about(path: PathLike) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except InputError as error:
        error.args = (f"{os.fspath(path)}: {error}",)
        raise
    except OSError as error:
        raise FileError(f"{os.fspath(path)}: {error.strerror or error}") from None


def read_source(path: PathLike) -> Text | Binary | Array:
    """A text dump, the bytes of a buffer, or the array in a .npy file."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError("this is not a regular file; name a dump, a raw buffer or a .npy file")
    with open(path, "rb") as file:
        head = file.read(1024)
    if not head:
        raise EmptyDumpError("the file is empty")
    suffix, start = path.suffix.lower(), decode(head).lstrip()
    if suffix == ".npy" or head.startswith(np.lib.format.MAGIC_PREFIX):
        return _read_npy(path)
    if suffix == ".txt" or start.startswith("shape:") or start.rstrip() == "Empty":
        return read_text(path)
    require_memory(2 * path.stat().st_size, "reading this buffer")
    return Binary(np.fromfile(path, np.uint8), BINARY_NAME.fullmatch(path.name))


def _read_npy(path: Path) -> Array:
    try:
        # Mapping checks the header against the file's size before anything is allocated.
        mapped = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise InputError(
            f"this is no .npy file of numbers ({quote(str(error))}); write it with np.save"
        ) from None
    if mapped.dtype.kind == "V" and not mapped.dtype.names:
        raise InputError(
            "its header names no type, as when np.save gets bf16, f8 or 4-bit values; save them as float32"
        )
    if mapped.dtype.kind not in "biuf" or mapped.size == 0:
        raise InputError(f"it holds {mapped.size} values of the type {mapped.dtype}; give real numbers")
    require_memory(2 * mapped.nbytes, "reading this array")
    array: Array = np.load(path)
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
