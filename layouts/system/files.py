"""Read a user's text file, and write a file so that it appears whole or not at all."""

import contextlib
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from clref.layouts.errors import FileError, InputError
from clref.layouts.system.encodings import decode

MAX_TEXT_BYTES = 2**24


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():
        # Renaming would replace a device such as /dev/stdout; for a folder, opening gives the right error.
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
        os.replace(draft, target)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def read_text(path: Path, what: str) -> str:
    """A text file in any of the usual encodings, with plain line ends."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TEXT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {what} {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > MAX_TEXT_BYTES:
        raise InputError(f"{what} {path} has over {MAX_TEXT_BYTES:,} bytes; is it the right file?")
    return re.sub(r"\r\n?", "\n", decode(content)).rstrip("\x1a")


def shown_path(path: Path) -> str:
    """Relative to the current folder, if it lies there."""
    whole = Path(os.path.abspath(path))
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)
