"""Call functions in a child process, so that a kernel that crashes or hangs takes only that process down.

A fork would inherit the OpenCL runtime's threads, and multiprocessing's spawn would run the caller's main
module again. So the child is a fresh interpreter, and pickles travel over its standard streams.
"""

import contextlib
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import IO, Any, Self, TypeVar

from clref.layouts.errors import Error

_Result = TypeVar("_Result")
_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from clref.layouts.system.worker import serve; serve()"
)
_listeners = threading.local()


class WorkerLost(Error):
    """The child process died or fell silent. The next call starts a new one."""

    def __init__(self, message: str, hung: bool) -> None:
        super().__init__(message)
        self.hung = hung


def note(value: Any) -> None:
    """From inside a called function: tell the caller how far it has got, which also restarts the timeout."""
    if listener := getattr(_listeners, "current", None):
        listener(value)


class InlineWorker:
    """The interface of `Worker`, in this process and without its protection."""

    is_spoiled = False
    """Whether a kernel may have written into the worker's own memory, so that no later run should use it."""
    _is_retired = False

    def call(
        self,
        function: Callable[..., _Result],
        *args: Any,
        timeout: float | None = None,
        on_note: Callable[[Any], None] = lambda value: None,
    ) -> _Result:
        _listeners.current = on_note
        return function(*args)

    def close(self) -> None:
        pass

    def retire(self) -> None:
        """From another thread: end the call that is under way, and refuse all later ones."""
        self._is_retired = self.is_spoiled = True
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Worker(InlineWorker):
    """One child process, started by the first call. Functions and arguments must be picklable."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(
        self,
        function: Callable[..., _Result],
        *args: Any,
        timeout: float | None = None,
        on_note: Callable[[Any], None] = lambda value: None,
    ) -> _Result:
        """`function(*args)` in the child, which may stay silent for `timeout` seconds at most."""
        if self._is_retired:
            raise CancelledError
        process = self._process or self._start()
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):
            _send(process.stdin, (function, args))
        while True:
            try:
                kind, value = self._replies.get(timeout=timeout)
            except queue.Empty:
                self.close()
                raise WorkerLost(f"no answer after {timeout:g} s", hung=True) from None
            if kind == "note":
                on_note(value)
            elif kind == "result":
                result: _Result = value
                return result
            else:
                raise value if kind == "error" else self._post_mortem(process)

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()
            for stream in (process.stdin, self._log):
                with contextlib.suppress(OSError):
                    assert stream
                    stream.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the child)
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        command = [sys.executable, "-P", "-c", _BOOT, json.dumps(list(map(str, sys.path)))]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)
        threading.Thread(target=_collect, args=(process.stdout, self._replies), daemon=True).start()
        self._process = process
        return process

    def _post_mortem(self, process: "subprocess.Popen[bytes]") -> WorkerLost:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
        last_words = []
        with contextlib.suppress(ValueError):
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 400))
            last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        self.close()
        status = process.returncode
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return WorkerLost(": ".join([f"the process died ({cause})", *last_words]), hung=False)


def serve() -> None:
    """The child's main loop."""
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever a kernel prints must not land among the replies.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def listen() -> None:
        while message := _receive(requests):
            calls.put(message)
        os._exit(0)  # The parent is gone, and a kernel may still be spinning.

    threading.Thread(target=listen, daemon=True).start()
    _listeners.current = lambda value: _send(replies, ("note", value))
    while True:
        message = calls.get()
        try:
            function, args = pickle.loads(message)
            _send(replies, ("result", function(*args)))
        except Error as error:
            _send(replies, ("error", error))
        except MemoryError as error:
            _send(replies, ("error", MemoryError(str(error))))
        except Exception as error:
            # The exception itself may not survive pickling.
            unforeseen = RuntimeError(f"{type(error).__name__} in a worker process: {error}")
            unforeseen.add_note(traceback.format_exc())
            _send(replies, ("error", unforeseen))


def _send(stream: IO[bytes], value: Any) -> None:
    message = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    stream.write(len(message).to_bytes(8, "little"))
    stream.write(message)
    stream.flush()


def _receive(stream: IO[bytes]) -> bytes:
    """The next message, or nothing once the other side has gone."""
    size = int.from_bytes(stream.read(8), "little")
    message = stream.read(size)
    return message if len(message) == size else b""


def _collect(stream: IO[bytes], replies: "queue.SimpleQueue[tuple[str, Any]]") -> None:
    try:
        with stream:
            while message := _receive(stream):
                replies.put(pickle.loads(message))
    finally:
        replies.put(("died", None))
