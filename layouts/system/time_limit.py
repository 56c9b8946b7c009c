"""Call a user's function, and give up on it after a while."""

import contextvars
import ctypes
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_Result = TypeVar("_Result")


class TookTooLong(Exception):
    def __init__(self, stack: traceback.StackSummary) -> None:
        self.stack = stack
        """Where the function was."""


def call_within(seconds: float, function: Callable[[], _Result]) -> _Result:
    """It runs on a thread of its own, because nothing can interrupt a thread that waits or runs C code."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    thread.join(seconds)
    frame = sys._current_frames().get(thread.ident or 0) if thread.is_alive() else None
    if outcome.done() or not frame:
        return outcome.result()
    stack = traceback.extract_stack(frame)
    # It ends as soon as it is back in Python, so that it takes no time from the caller's later work.
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
    )
    raise TookTooLong(stack)
