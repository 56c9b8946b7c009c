"""How a command ends when it gives no verdict: one line, and never the status of a wrong result."""

import contextlib
import io
import itertools
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

import click

from clref.cli.render import fail, write_unfinished_junit
from clref.layouts.errors import EXIT_STATUS, DeviceError, Error, LaunchError

_INTERRUPTED, _CLOSED_PIPE, _TERMINATED = 130, 141, 143
"""What a shell reports for SIGINT, SIGPIPE and SIGTERM."""


class _Terminated(KeyboardInterrupt):
    """SIGTERM unwinds as Ctrl-C does, so that drafts of files are removed."""


@contextlib.contextmanager
def ending_in_one_line(arguments: Sequence[str]) -> Iterator[None]:
    """The arguments are looked at as they are, since the error may be that they cannot be parsed."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _unwinding_on_sigterm():
            yield
    except click.exceptions.Exit:
        raise
    except BrokenPipeError:
        # Or Python would complain when it flushes the stream at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(_CLOSED_PIPE)
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("CLREF_DEBUG", "0") not in ("", "0"):
            traceback.print_exception(error)
        message, status = _ending(error)
        if junit := _junit_path(arguments):
            with contextlib.suppress(OSError):
                write_unfinished_junit(junit, message)
        fail(message, status, "--json" in arguments)


def _ending(error: BaseException) -> tuple[str, int]:
    bad_input, could_not_run = EXIT_STATUS["error"], EXIT_STATUS["inconclusive"]
    match error:
        case _Terminated():
            return "terminated", _TERMINATED
        case KeyboardInterrupt():
            return "interrupted", _INTERRUPTED
        case click.UsageError():
            return f"{error.format_message()} (see --help)", bad_input
        case DeviceError():
            return str(error), could_not_run
        case LaunchError():
            return str(error), EXIT_STATUS["fail"]
        case Error():
            return str(error), bad_input
        case OSError():
            return f"{error.filename}: {error.strerror}" if error.filename else str(error), bad_input
        case MemoryError():
            return (
                f"there is not enough memory ({str(error) or 'no size is known'}); use smaller tensors",
                bad_input,
            )
    what = " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return f"clref met something that it did not foresee ({what}); CLREF_DEBUG=1 shows where", could_not_run


def _junit_path(arguments: Sequence[str]) -> Path | None:
    words = [
        part for each in arguments for part in (each.split("=", 1) if each.startswith("--junit=") else [each])
    ]
    paths = [after for word, after in itertools.pairwise(words) if word == "--junit"]
    return Path(paths[-1]) if paths else None


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    def unwind(number: int, frame: object) -> NoReturn:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    kept = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, kept)
