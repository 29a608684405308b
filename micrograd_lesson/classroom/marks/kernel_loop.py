"""A kernel's own side: IPython with no screen, which takes a request and replies, a line each."""

import json
import os
import re
import signal
import sys
import threading
import time
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

INTERRUPT = getattr(signal, "SIGBREAK", signal.SIGINT)  # Windows can send only the first


class UnseenShell(InteractiveShell):
    """Spends no time on pictures or tracebacks, and lets no cell close it."""

    def init_display_formatter(self) -> None:
        super().init_display_formatter()
        formatter: Any = self.display_formatter
        formatter.format = lambda *_, **__: ({}, {})

    def showtraceback(self, *_: Any, **__: Any) -> None:
        pass

    def enable_matplotlib(self, *_: Any, **__: Any) -> tuple[None, str]:
        return None, "agg"

    def ask_exit(self) -> None:
        pass


def serve() -> None:
    """The first request holds the solutions, by exercise. Each later one is a cell or a check."""
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "w", encoding="utf-8")  # noqa: SIM115
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    os.mkdir(os.environ["PIP_TARGET"])
    sys.path.append(os.environ["PIP_TARGET"])
    settings = Config(HistoryManager={"enabled": False})
    shell = UnseenShell.instance(config=settings)
    check = collect = None
    for line in requests:
        request, error = json.loads(line), None
        signal.signal(INTERRUPT, signal.default_int_handler)
        try:
            if "cell" in request:
                result = shell.run_cell(request["cell"], store_history=True)
                error = result.error_before_exec or result.error_in_exec
            elif "check" in request:
                exec(request["check"], shell.user_ns | {"check": check})
            elif request["solutions"]:
                from micrograd_lesson.classroom.marks.marking import start_marking

                check, collect = start_marking(request["solutions"])
                shell.user_ns["check"] = check
        except BaseException as raised:
            error = raised
        signal.signal(INTERRUPT, signal.SIG_IGN)
        marks, altered = collect() if collect else ([], [])
        replies.write(json.dumps([_trouble(error), marks, altered]) + "\n")
        replies.flush()


def _end_with(grader: int) -> None:
    while os.getppid() == grader:
        time.sleep(1)
    os._exit(1)


def _trouble(error: BaseException | None) -> str:
    if error is None:
        return ""
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return "asks for input, and there is nobody to type it"
    message = re.sub(r"\(<ipython-input.*?>, ", "(", str(error))  # a cell's made-up file name
    return f"raises {type(error).__name__}: {message:.200}"
