"""Fetch PoCL from conda-forge into the user's data folder."""

import asyncio
import contextlib
import importlib.util
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from clref.layouts.errors import DeviceError
from clref.layouts.system.worker import Worker, WorkerLost, note
from clref.opencl_backend.runtime.discovery import OTHER_WAYS
from clref.opencl_backend.runtime.inspection import list_devices, measure
from clref.opencl_backend.runtime.libraries import in_prefix, installed_pocl, missing_linker

_PACKAGE = "pocl-cpu >=7.1"
_SILENCE_SECONDS = 300


def install(on_progress: Callable[[tuple[int, int]], None]) -> bool:
    """Whether it fetched one, which it does unless a working one is there. Progress is (bytes, of bytes).

    PoCL's files hold their own path, so they cannot be moved into place. Each try has a new folder
    instead, and a link is turned to it only when its device has passed the probe.
    """
    link = installed_pocl()
    if sys.platform != "linux":
        raise DeviceError(f"PoCL can be fetched only on Linux; {OTHER_WAYS}")
    if missing := missing_linker():
        raise DeviceError(missing)
    with _alone_in(link):
        if not _obstacle(link):
            return False
        if not importlib.util.find_spec("rattler"):
            raise DeviceError('fetching PoCL needs py-rattler; add it with pip install ".[pocl]"')
        prefix = link.with_name(f"{link.name}-{uuid.uuid4().hex[:8]}")
        channel = os.environ.get("CLREF_CHANNEL") or "conda-forge"
        try:
            with Worker() as worker:
                worker.call(_fetch, channel, prefix, timeout=_SILENCE_SECONDS, on_note=on_progress)
        except (DeviceError, WorkerLost) as error:
            raise DeviceError(
                f"PoCL could not be fetched from {channel} ({error}); check the network, "
                f"name a mirror in CLREF_CHANNEL, or {OTHER_WAYS}"
            ) from None
        if obstacle := _obstacle(prefix):
            raise DeviceError(f"the PoCL that was fetched does not work: {obstacle}; {OTHER_WAYS}")
        (prefix / "link").symlink_to(prefix.name)
        (prefix / "link").replace(link)
    return True


def _obstacle(prefix: Path) -> str | None:
    for library in in_prefix(prefix):
        devices, failure = list_devices(library)
        return failure or measure(next(iter(devices))).broken
    return "it registers no runtime"


@contextlib.contextmanager
def _alone_in(link: Path) -> Iterator[None]:
    """Wait for any other installation to end, and afterwards remove the folders that `link` does not name."""
    import fcntl  # Not on every system, unlike the rest of this module.

    link.parent.mkdir(parents=True, exist_ok=True)
    with link.with_name(f"{link.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            for folder in link.parent.glob(f"{link.name}-{'[0-9a-f]' * 8}"):
                if folder.resolve() != link.resolve():
                    shutil.rmtree(folder, ignore_errors=True)


def _fetch(channel: str, prefix: Path) -> None:
    """For a child process, which can be ended at once, unlike rattler's threads."""
    try:
        asyncio.run(_solve_and_install(channel, prefix))
    except Exception as error:  # rattler's errors share no base class.
        raise DeviceError(" ".join(str(error).split())) from None


async def _solve_and_install(channel: str, prefix: Path) -> None:
    import rattler

    downloads, loop = prefix / "downloads", asyncio.get_running_loop()
    records = await rattler.solve(
        [channel], [_PACKAGE], rattler.Gateway(downloads), virtual_packages=rattler.VirtualPackage.detect()
    )
    total, fetched = sum(record.size or 0 for record in records), dict[int, int]()

    def count(download: int, size_bytes: int) -> None:
        fetched[download] = size_bytes
        note((sum(fetched.values()), total))

    class Reporter:
        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            loop.call_soon_threadsafe(count, download_idx, progress)

    reporter: Any = Reporter()  # rattler passes over the events that it has no method for.
    await rattler.install(records, prefix, downloads, show_progress=False, reporter=reporter)
    shutil.rmtree(downloads)
