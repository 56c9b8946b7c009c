"""What this machine has, so that an allocation that it cannot hold is refused before it is tried."""

import contextlib
import functools
import os
from pathlib import Path

from clref.layouts.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@functools.cache
def memory_bytes() -> int:
    """The memory of this machine, or of its container if that is less."""
    limits = [2**62]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def require_memory(size_bytes: int, what: object) -> None:
    if size_bytes > memory_bytes():
        raise InputError(
            f"{what} needs {size_bytes:,} bytes, but this machine has {memory_bytes():,}; "
            "use a smaller shape or less padding"
        )


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
