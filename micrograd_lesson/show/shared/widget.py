"""What every widget is made from: its script, its style and a still picture."""

import re
from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from micrograd_lesson.show.pictures import Picture

IMPORT = re.compile(r'^(@?import [^";]*)"(\.[^"]+)";', re.MULTILINE)
VIEW = "application/vnd.jupyter.widget-view+json"
CARRY_ON = "<p>A still picture. To carry on, choose <b>Run ▸ Run All Cells</b>.</p>"


def front_end(python_file: str) -> tuple[str, str]:
    """The script and the style that are named after a widget's Python file."""
    script, style = (Path(python_file).with_suffix(suffix) for suffix in (".js", ".css"))
    # anywidget gives up on a script that takes two seconds to load, as one with imports may on a
    # busy page. So it is given one with none.
    real = f'(await import("{_address(load(script), script.name)}")).default'
    return f"export default {{ render: async (widget) => {real}.render(widget) }};", load(style)


def load(path: Path) -> str:
    """A .js or .css file with all that it imports inside it: the browser cannot see our folders."""

    def embed(found: re.Match[str]) -> str:
        text = load(path.parent / found[2])
        return text if path.suffix == ".css" else f'{found[1]}"{_address(text, found[2])}";'

    return IMPORT.sub(embed, path.read_text(encoding="utf-8"))


def _address(script: str, name: str) -> str:
    named = f"{script}//# sourceURL={name}"  # for error messages
    return f"data:text/javascript;base64,{b64encode(named.encode()).decode()}"


class Pictured:
    """A widget that carries a still picture of itself."""

    needs_kernel = True  # to be of any use, so the course's web site shows only the picture
    model_id: str

    def _picture(self) -> Picture:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} widget>"

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._bundle(self._picture())

    def _bundle(self, picture: Picture) -> tuple[dict[str, Any], dict[str, Any]]:
        # Written out, since Colab has ipywidgets 7, whose widgets have no such method to ask.
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        still, metadata = picture._repr_mimebundle_()
        return {VIEW: view, **still}, metadata | {"widget": {"needs_kernel": self.needs_kernel}}

    def _ipython_display_(self) -> None:
        """The widget, and then what stands in for it when the saved notebook is opened again."""
        data, metadata = self._bundle(picture := self._picture())
        display(data, metadata=metadata, raw=True)
        # Where a notebook is not trusted, the style is dropped, and the first picture shows.
        source, alt = picture.address, escape(picture.alt)
        stand_in = (
            f"<style>{load(Path(__file__).with_name('stand_in.css'))}</style>"
            f'<div class="mgl-stand-in"><img style="display:none" src="{source}" alt="{alt}">'
            f"{CARRY_ON}</div>"
        )
        display({"text/html": stand_in}, metadata={"this_computer": True}, raw=True)


class PicturedWidget(Pictured, anywidget.AnyWidget):
    pass


class TableWidget(PicturedWidget):
    """A widget for which Python works everything out beforehand, in one table."""

    needs_kernel = False
    table = traitlets.Dict().tag(sync=True)
    alt = traitlets.Unicode().tag(sync=True)
