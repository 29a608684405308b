"""Run a learner's code so that it cannot hang the kernel or disturb the lesson."""

import contextlib
import ctypes
import io
import random
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

from micrograd_lesson._support import browser

T = TypeVar("T")
guarding = ContextVar("guarding", default=False)


class TookTooLong(Exception):
    """The code was stopped at its time limit."""


class _Stop(BaseException):
    """Not an Exception, so that the learner's own `except Exception` lets it through."""


class _Discard(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


def run_guarded(function: Callable[[], T], seconds: float) -> T:
    """Return `function()`, or raise TookTooLong. Its prints and random draws leave no trace."""
    seconds *= browser.SLOWER
    caller = ctypes.c_ulong(threading.get_ident())
    finished, stopped = threading.Event(), threading.Event()

    def watch() -> None:
        # Processor time, so that a busy machine does not make right code look endless.
        busy_until, idle_until = time.process_time() + seconds, time.monotonic() + 20 * seconds
        while not finished.wait(0.05):
            if time.process_time() > busy_until or time.monotonic() > idle_until:
                stopped.set()
                # Python's own way to raise in another thread. Windows has no alarm signal.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(caller, ctypes.py_object(_Stop))

    def stop() -> None:
        if not finished.is_set():
            stopped.set()
            raise _Stop

    watchdog = (
        browser.Watchdog(seconds, stop)
        if browser.ACTIVE
        else threading.Thread(target=watch, daemon=True)
    )
    random_state, was_guarding = random.getstate(), guarding.set(True)
    try:
        with contextlib.redirect_stdout(_Discard()):
            try:
                watchdog.start()
                return function()
            finally:
                finished.set()
                watchdog.join()
    except _Stop:
        finished.set()
        if not stopped.is_set():  # it came from a guard around this one
            raise
        raise TookTooLong(f"still running after {seconds:g} s, so it was stopped") from None
    except SystemExit:
        raise RuntimeError("the code called exit()") from None
    finally:
        random.setstate(random_state)
        guarding.reset(was_guarding)
