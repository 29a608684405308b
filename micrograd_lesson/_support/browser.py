"""All that differs when the course runs in a browser, on Pyodide. Elsewhere it does nothing.

Pyodide has no threads, sockets or Graphviz, and a cell runs without ever letting the page speak.
The site's start-up script fetches each package at its first import, and provides `viz`, which is
Viz.js, and `courseData`, the address of the data.
"""

import ctypes
import json
import os
import re
import signal
import sys
import time
import traceback
import warnings
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from types import FrameType
from typing import Any

ACTIVE = "pyodide_kernel" in sys.modules  # JupyterLite's kernel
SLOWER = 3 if ACTIVE else 1  # than native Python, so time limits are this much longer
# Python looks in this "buffer" for a signal as it runs. It finds an alarm ten times a second, which
# slows a tight loop by a tenth: a sys.monitoring callback makes it five times as slow. It finds
# SIGUSR1 some 200 calls into a recursion through `__radd__` or the like. 330 can kill the kernel.
SIGNALS = """({ stackSave, _emscripten_stack_get_base: stackBase }, alarm, tooDeep) => ({
  due: 0,
  reported: 0,
  get 0() {
    const bytes = stackBase() - stackSave();
    if (bytes < 80000) this.reported = 0;
    else if (bytes > this.reported + 8000) return (this.reported = bytes), tooDeep;
    return Date.now() < this.due ? 0 : ((this.due = Date.now() + 100), alarm);
  },
  set 0(_cleared) {},
})"""
# Freeing a node frees its inputs, and so on down. Python 3.14 guards the wrong stack against that,
# so a chain of a few thousand nodes would kill the kernel. This puts deep objects off until later.
FREE_IN_TURNS = """({ wasmTable, addFunction }, freeAt, isTrackedAt, untrackAt) => {
  const [free, isTracked, untrack] = [freeAt, isTrackedAt, untrackAt].map((i) => wasmTable.get(i));
  const later = [];
  let depth = 0;
  function freeInTurn(object) {
    if (depth > 50) {
      if (isTracked(object)) untrack(object);
      return void later.push(object);
    }
    depth++;
    free(object);
    while (depth === 1 && later.length) free(later.pop());
    depth--;
  }
  wasmTable.set(freeAt, wasmTable.get(addFunction(freeInTurn, "vi")));
}"""

if ACTIVE:
    import js
    import pyodide_js
    from pyodide.code import run_js
    from pyodide.ffi import JsException, to_js


def fetch(address: str) -> bytes:
    request = js.XMLHttpRequest.new()
    request.open("GET", address, False)
    request.responseType = "arraybuffer"
    try:
        request.send()
    except JsException:
        raise ConnectionError(f"{address} cannot be reached") from None
    if request.status != 200:
        raise ConnectionError(f"{address} gave the error {request.status}")
    return request.response.to_bytes()


def data_file(name: str) -> bytes:
    return fetch(js.courseData + name)


def graphviz(source: str, format: str, engine: str) -> bytes:
    if format in ("png", "pdf"):
        raise ValueError(f"In a browser, Graphviz cannot make a {format.upper()}. Ask for an SVG.")
    result = js.viz.render(source, to_js({"format": format, "engine": engine}))
    if result.status != "success":
        reasons = "; ".join(error.message for error in result.errors) or "it holds no graph"
        raise ValueError(f"Graphviz cannot read this text: {reasons}")
    return result.output.encode()


@dataclass(frozen=True, repr=False)
class SvgPicture:
    """Stands in for a Picture of a graph. It is an <img>, which an untrusted notebook shows too."""

    svg: bytes
    alt: str

    def __repr__(self) -> str:
        return self.alt

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{b64encode(self.svg).decode()}"

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        points = re.findall(rb'<svg width="(\d+)pt"', self.svg)[0].decode()
        # It shrinks to fit by a quarter at most, and then scrolls.
        image = f'<img style="min-width:{points}px" src="{self.address}" alt="{escape(self.alt)}">'
        html = f'<div style="overflow:auto;max-height:900px">{image}</div>'
        return {"text/html": html, "text/plain": self.alt}, {}


class Watchdog:
    """In place of a thread: from `start` until `join`, calls `stop` whenever the time is up."""

    watching: list["Watchdog"] = []

    def __init__(self, seconds: float, stop: Callable[[], None]) -> None:
        self.left, self.stop = seconds, stop

    def start(self) -> None:
        self.last_look = time.monotonic()
        self.watching.append(self)

    def join(self) -> None:
        self.watching.remove(self)

    def look(self, counts: bool) -> None:
        # A long silence is a download, or a computer asleep, and no fault of the code.
        passed, self.last_look = min(time.monotonic() - self.last_look, 2), time.monotonic()
        if counts:
            self.left -= passed
            if self.left < 0:
                self.stop()


def _is_loading_a_library(frame: FrameType | None) -> bool:
    """That takes seconds here, and one that is stopped half way may never load again."""
    return any(
        code.co_name == "find_spec"  # which fetches and unpacks it
        or (code.co_name == "<module>" and "site-packages" in code.co_filename)
        for code in (each.f_code for each, _ in traceback.walk_stack(frame))
    )


class _StopButton:
    """No message reaches a busy kernel, but it can tell whether an address still exists.

    So each cell announces the address of an empty blob, which the page revokes to stop it.
    """

    def __init__(self, kernel: Any) -> None:
        self.kernel, self.address, self.due = kernel, "", 0.0
        self.page = js.BroadcastChannel.new("micrograd-lesson-stop")

    def begin_cell(self, *_: Any) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # as a native kernel does
        self._announce()

    def end_cell(self, *_: Any) -> None:
        address, self.address = self.address, ""
        js.URL.revokeObjectURL(address)

    def _announce(self) -> None:
        self.address = js.URL.createObjectURL(js.Blob.new())
        self.due = time.monotonic() + 0.5
        session = self.kernel.get_parent()["header"]["session"]
        self.page.postMessage(to_js({"session": session, "address": self.address}))

    def look(self) -> None:
        if self.address and time.monotonic() > self.due:
            self.due = time.monotonic() + 0.5
            try:
                fetch(self.address)
            except ConnectionError:
                self._announce()  # for a second press
                signal.raise_signal(signal.SIGINT)


def _keep_none_in_messages() -> None:
    """The kernel hands None to JavaScript as `undefined`, which then drops out of a message."""
    from pyodide_kernel.comm import Comm
    from pyodide_kernel.jsonutil import json_clean

    publish = Comm.publish_msg

    def as_json(comm: Any, kind: str, data: Any = None, *rest: Any, **more: Any) -> None:
        publish(comm, kind, js.JSON.parse(json.dumps(json_clean(data or {}))), *rest, **more)

    Comm.publish_msg = as_json


def _free_deep_graphs_in_turns() -> None:
    api, tp_dealloc = ctypes.pythonapi, 52
    free = api.PyType_GetSlot(ctypes.py_object(Watchdog), tp_dealloc)  # the same for every class
    helpers = api.PyObject_GC_IsTracked, api.PyObject_GC_UnTrack
    addresses = (ctypes.cast(each, ctypes.c_void_p).value for each in helpers)
    run_js(FREE_IN_TURNS)(pyodide_js._module, free, *addresses)


def _start() -> None:
    from pyodide_kernel import ipython_shell
    from tqdm import tqdm

    # In memory: the learner's own files are kept elsewhere, and the browser caches downloads.
    os.environ.setdefault("MICROGRAD_LESSON_DATA", "/tmp/data")
    time.thread_time = time.process_time  # there is only the one thread
    tqdm.monitor_interval = 0  # or it would start a thread
    warnings.filterwarnings("ignore", "The [xy] parameter as float")  # matplotlib's own doing
    _keep_none_in_messages()
    _free_deep_graphs_in_turns()

    button = _StopButton(ipython_shell.kernel)
    ipython_shell.events.register("pre_run_cell", button.begin_cell)
    ipython_shell.events.register("post_run_cell", button.end_cell)
    button.begin_cell()

    def look_around(_signal: int, frame: FrameType | None) -> None:
        if may_stop := not _is_loading_a_library(frame):
            button.look()
        for watchdog in Watchdog.watching:
            watchdog.look(may_stop)

    def end_recursion(_signal: int, frame: FrameType | None) -> None:
        # Few calls can take as much stack too, if one is to a large function of NumPy's.
        if len(list(traceback.walk_stack(frame))) > 100 and not _is_loading_a_library(frame):
            raise RecursionError("maximum recursion depth exceeded")

    signal.signal(signal.SIGALRM, look_around)
    signal.signal(signal.SIGUSR1, end_recursion)
    numbers = signal.SIGALRM.value, signal.SIGUSR1.value
    pyodide_js.setInterruptBuffer(run_js(SIGNALS)(pyodide_js._module, *numbers))


if ACTIVE:
    _start()
