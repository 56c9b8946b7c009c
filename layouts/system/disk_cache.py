"""A cache on disk that needs no locks: entries appear whole, by rename, and carry a checksum."""

import contextlib
import hashlib
import os
from pathlib import Path

import platformdirs

from clref.layouts.system.files import replacing

_DIGEST_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("CLREF_CACHE") or platformdirs.user_cache_dir("clref"))


def load(*key: object) -> bytes | None:
    try:
        entry = _path(key).read_bytes()
    except OSError:
        return None
    value = entry[_DIGEST_BYTES:]
    return value if hashlib.sha256(value).digest() == entry[:_DIGEST_BYTES] else None


def store(value: bytes, *key: object) -> None:
    # A cache that cannot be written only costs time.
    with contextlib.suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with replacing(_path(key)) as file:
            file.write(hashlib.sha256(value).digest() + value)


def _path(key: object) -> Path:
    return cache_folder() / hashlib.sha256(repr(key).encode()).hexdigest()
