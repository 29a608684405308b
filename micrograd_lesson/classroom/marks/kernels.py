"""A fresh kernel in a temporary folder, for code that may never come back."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from micrograd_lesson.classroom.marks import provisions
from micrograd_lesson.classroom.marks.confinement import confining

MOST_MEMORY = 4 * 10**9
LONGEST_REPLY = 10**6
SECONDS_TO_START = 120
SECONDS_TO_STOP = 5
PATIENCE = 4  # time spent waiting, perhaps for a busy processor, counts this many times less
KERNEL = [
    sys.executable,
    "-c",
    "from micrograd_lesson.classroom.marks.kernel_loop import serve; serve()",
]

stopping = threading.Event()  # set it to pass an interrupt on to every thread that is grading


class Lost(Exception):
    """The kernel is of no more use. The message completes "The cell ..."."""


class Reply(NamedTuple):
    trouble: str  # which completes "The cell ...", if there was any
    marks: list[list[str]]
    altered: list[str]


class Kernel:
    def __init__(self, command: list[str], home: Path, environment: dict[str, str]) -> None:
        self.process: Any = psutil.Popen(
            command,
            cwd=home,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.spent = 0.0  # in seconds, as the time limits count them
        self._busy, self._looks = 0.0, 0
        self._watched: list[psutil.Process] = []
        self._requests: queue.Queue[str] = queue.Queue()
        self._replies: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self._exchange, daemon=True).start()

    def run(self, cell: str, seconds: float) -> Reply:
        return self.ask({"cell": cell}, seconds)

    def ask(self, request: dict[str, Any], seconds: float) -> Reply:
        self._requests.put(json.dumps(request))
        if reply := self._wait(seconds):
            return reply
        trouble = f"was stopped at the time limit, {seconds:g} s"
        with suppress(OSError):  # an interrupt keeps what the cell has defined so far
            if sys.platform == "win32":
                self.process.send_signal(signal.CTRL_BREAK_EVENT)
            else:
                os.killpg(self.process.pid, signal.SIGINT)
        if reply := self._wait(SECONDS_TO_STOP):
            return reply._replace(trouble=trouble)
        raise Lost(trouble)

    def close(self) -> None:
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()
        self._requests.put("")

    def _exchange(self) -> None:
        """In a thread, since a pipe cannot be waited on with a time limit on every system."""
        with suppress(OSError), self.process.stdout as replies, self.process.stdin as requests:
            while request := self._requests.get():
                requests.write(request.encode() + b"\n")
                requests.flush()
                self._replies.put(replies.readline(LONGEST_REPLY))

    def _wait(self, seconds: float) -> Reply | None:
        limit = self.spent + seconds
        while self.spent < limit:
            if stopping.is_set():
                raise KeyboardInterrupt
            began = time.monotonic()
            try:
                return Reply(*json.loads(self._replies.get(timeout=0.2)))
            except (ValueError, TypeError):
                raise Lost("crashed the kernel") from None
            except queue.Empty:
                waited = time.monotonic() - began
            if self.process.poll() is not None:
                raise Lost("crashed the kernel")
            # By processor time, so that a neighbour's heavy notebook cannot use up this one's.
            self.spent += max(min(waited, self._work_done()), waited / PATIENCE)
        return None

    def _work_done(self) -> float:
        """The processor time used since this was last asked. It also enforces the memory limit."""
        if self._looks % 5 == 0:  # finding children means reading every process on the machine
            self._watched = self._family()
        before, self._busy, self._looks = self._busy, 0.0, self._looks + 1
        for process in self._watched:
            with suppress(psutil.Error):
                self._busy += sum(process.cpu_times()[:4])
                if process.memory_info().rss > MOST_MEMORY:
                    raise Lost(f"was stopped at the memory limit, {MOST_MEMORY / 10**9:g} GB")
        return self._busy - before

    def _family(self) -> list[psutil.Process]:
        """The kernel may be below a launcher or a sandbox, and may start others."""
        with suppress(psutil.Error):
            return [*self.process.children(recursive=True)[::-1], self.process]
        return []


@contextmanager
def fresh_kernel(
    confined: bool = True, solutions: dict[str, str] | None = None
) -> Iterator[Kernel]:
    """It marks the exercises whose `solutions` it is given."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        home, temporary = folder / "home", folder / "tmp"
        home.mkdir()
        temporary.mkdir()
        command = [*confining(folder, temporary), *KERNEL] if confined else KERNEL
        kernel = Kernel(command, home, provisions.environment(home, temporary))
        try:
            try:
                trouble = kernel.ask({"solutions": solutions}, SECONDS_TO_START).trouble
            except Lost as why:
                trouble = str(why)
            if trouble:
                raise OSError(f"A kernel cannot start: loading the course's checks {trouble}.")
            yield kernel
        finally:
            kernel.close()
