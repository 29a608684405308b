"""Bring a lesson's widgets to life on a page that has no kernel.

A saved notebook holds only each widget's still picture. So the lesson is run, each widget's state
is taken as it is shown, and static/widgets.js hands that state to the widget's own script.
"""

import base64
import copy
import hashlib
import html
import io
import json
import tempfile
from pathlib import Path
from typing import Any

from nbformat import NotebookNode, v4
from PIL import Image

from tools.run_notebooks import execute

STATE = "application/json"
PRACTICE_GRAPHS = 10
SHOW_STATE = f"""
from micrograd_lesson.show.shared.widget import Pictured as _Widget

def _show(widget):
    data, metadata = widget._repr_mimebundle_()
    state = {{}} if widget.needs_kernel else widget.get_state()
    if state.get("_scene", {{}}).get("practice"):
        state["_deals"] = [widget.get_state(["_scene", "step"])]
        for _ in range({PRACTICE_GRAPHS} - 1):
            widget.next_graph()
            state["_deals"].append(widget.get_state(["_scene", "step"]))
    display(data | {{"{STATE}": state}}, metadata=metadata, raw=True)

get_ipython().display_formatter.ipython_display_formatter.for_type(_Widget, _show)
"""


def pictures(cell: NotebookNode) -> list[NotebookNode]:
    return [output for output in cell.get("outputs", []) if "image/png" in output.get("data", {})]


def _playable(cell: NotebookNode) -> list[NotebookNode]:
    """The pictures that stand for widgets which can do without Python."""
    return [
        each
        for each in pictures(cell)
        if each.metadata.get("widget") == {"needs_kernel": False}
        and not each.metadata.get("this_computer")
    ]


def enliven(lesson: NotebookNode) -> int:
    """Run the lesson as far as needed, and put each widget's state with its picture. How many?"""
    last = max((i for i, cell in enumerate(lesson.cells) if _playable(cell)), default=-1)
    cells = copy.deepcopy(lesson.cells[: last + 1])
    if cells:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            execute(v4.new_notebook(cells=[v4.new_code_cell(SHOW_STATE), *cells]), Path(folder))
    live = 0
    for saved, fresh in zip(lesson.cells, cells):
        for picture, shown in zip(_playable(saved), _playable(fresh)):
            picture.data[STATE] = shown.data[STATE]
            live += 1
    return live


def write_pictures(lesson: NotebookNode, static: Path, run_at: str) -> None:
    """Turn each picture and widget into HTML. `run_at` is the link to follow for a kernel."""
    run = f'<a href="{run_at}">run the lesson</a>'
    for picture in (each for cell in lesson.cells for each in pictures(cell)):
        markup = _figure(picture, static)
        if "widget" in picture.metadata:
            markup += f'<p class="needs-kernel">A still picture. To use this widget, {run}.</p>'
        if state := picture.data.get(STATE):
            markup = f'<div class="still">{markup}</div>{_live(state, static, run)}'
        picture.data = {"text/html": markup}


def _figure(picture: NotebookNode, static: Path) -> str:
    """MyST-NB's own would drop the alt text, and shrink to any screen. See site.css."""
    png = base64.b64decode(picture.data["image/png"])
    width, height = Image.open(io.BytesIO(png)).size
    source = f"../_static/{_share(png, 'png', static)}"
    alt = html.escape(picture.data.get("text/plain", ""))
    return (
        f'<div class="picture" style="--width: {width}px"><div>'
        f'<img src="{source}" alt="{alt}" width="{width}" height="{height}"></div>'
        f'<p>Scroll sideways, or <a href="{source}">see it whole</a>.</p></div>'
    )


def _live(state: dict[str, Any], static: Path, run: str) -> str:
    traits = {name: value for name, value in state.items() if name not in ("_esm", "_css")}
    script = _share(state["_esm"].encode(), "js", static)
    style = _share(state["_css"].encode(), "css", static)
    lacks = {
        "_sliders": f"The sliders for the inputs need Python. To move them, {run}.",
        "_deals": f"This page has {PRACTICE_GRAPHS} graphs. For more, or another level, {run}.",
        "story": f"To type a text of your own, {run}.",
    }
    notes = "".join(
        f'<p class="needs-kernel">{note}</p>' for name, note in lacks.items() if state.get(name)
    )
    return (
        f'<div class="live-widget" hidden data-script="{script}" data-style="{style}" '
        f'data-state="{html.escape(json.dumps(traits, separators=(",", ":")))}">{notes}</div>'
    )


def _share(content: bytes, suffix: str, static: Path) -> str:
    """A file named by its content, so that all the widgets of a kind share one."""
    name = f"{hashlib.sha256(content).hexdigest()[:12]}.{suffix}"
    (static / name).write_bytes(content)
    return name
