"""Draw a graph as the micrograd tutorial does: a box for each value, an oval for each operation."""

import html
import io
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, cast

import graphviz
import numpy as np

from micrograd_lesson._support import browser
from micrograd_lesson._support.argument_checks import choose
from micrograd_lesson.graph import Node
from micrograd_lesson.show import layout
from micrograd_lesson.show.pictures import Picture, compact, export
from micrograd_lesson.tracing.adapter import Given, adapted_node
from micrograd_lesson.tracing.heat_maps import Shown, shown
from micrograd_lesson.tracing.outline import Outline, outline, walk
from micrograd_lesson.tracing.probe import viewed

__all__ = ["draw_dot", "show_dot", "trace"]

FORMATS = ("svg", "png", "pdf", "dot", "gv")
LARGEST_PNG = "100,100"  # inches; Graphviz cannot make a bitmap of any size it likes
PAGE_INCHES = 16
DARKEST = {"data": (125, 180, 245), "grad": (250, 165, 95)}  # black text stays legible on these
SHRUNK = (
    'Shrunk to fit. Stepper(root) zooms in, and\ndraw_dot(root).render("graph") saves it whole.'
)


def trace(root: Node, roles: Given = None) -> tuple[set[Node], set[tuple[Node, Node]]]:
    """The set of nodes behind `root`, itself included, and the set of (input, result) edges."""
    seen = adapted_node(root, roles)
    nodes, own = walk(seen), (lambda node: node) if seen is root else viewed
    try:
        edges = {(own(child), own(node)) for node in nodes for child in node._prev}
        return set(map(own, nodes)), edges
    except TypeError:
        raise TypeError(
            "trace returns sets, and these nodes cannot go in one: a class that defines __eq__ "
            "also needs `__hash__ = object.__hash__`. draw_dot works without it."
        ) from None


def draw_dot(
    root: Node, format: str = "svg", rankdir: str = "LR", roles: Given = None
) -> "Drawing":
    """Draw the graph behind `root`. `format` is what `.pipe()` and `.render()` make by default."""
    format = choose("format", format, FORMATS)
    rankdir = choose("rankdir", rankdir, ("lr", "tb", "rl", "bt")).upper()
    graph = outline(adapted_node(root, roles))
    grads = [getattr(node, "grad", None) for node in graph.nodes]
    # Before a backward pass, 0 only means "not worked out yet".
    finished = _is_set(grads[-1])
    known = {
        i: shown(grad, padded=True)
        for i, grad in enumerate(grads)
        if grad is not None and (finished or _is_set(grad))
    }
    labels = [name if given else "" for name, given in zip(graph.names, graph.labelled)]
    values = [shown(node.data, padded=True) for node in graph.nodes]
    return draw(graph, labels, values, known, format, rankdir)


def show_dot(text: str, alt: str = "A graph drawn by Graphviz.") -> Picture:
    """Hand text in the DOT language to Graphviz, and show what it draws."""
    if browser.ACTIVE:
        return cast(Picture, browser.SvgPicture(layout.render(text, "svg"), alt))
    return compact(layout.render(text, "png"), alt)


def _is_set(grad: Any) -> bool:
    return bool(grad.any() if isinstance(grad, np.ndarray) else grad is not None and grad != 0)


def draw(
    graph: Outline,
    labels: list[str],
    values: list[Shown],
    grads: Mapping[int, Shown],
    format: str = "svg",
    rankdir: str = "LR",
) -> "Drawing":
    font = {"fontname": "Helvetica", "fontsize": "11"}
    dot = Drawing(
        format=format,
        graph_attr={"rankdir": rankdir, **layout.spacing(graph, 0.25), **layout.effort(graph)},
        node_attr={"shape": "record", "height": "0.3", **font},
        edge_attr={"arrowsize": "0.7"},
    )
    holds_arrays = graph.holds_arrays
    for i, node in enumerate(graph.nodes):
        rows = {"data": values[i]} | ({"grad": grads[i]} if i in grads else {})
        if holds_arrays:
            dot.node(f"n{i}", _table(labels[i], np.shape(node.data), rows), shape="plain")
        else:
            fields = [labels[i], *(f"{kind} {text}" for kind, text in rows.items())]
            # Left to right the fields stack, which keeps a long graph within the page.
            record = " | ".join(_escape(field, record=True) for field in fields if field)
            dot.node(f"n{i}", graphviz.nohtml(record))
        if graph.ops[i]:
            dot.node(f"op{i}", _escape(graph.ops[i]), shape="oval", width="0.4", margin="0.03")
            dot.edge(f"op{i}", f"n{i}")
        for child in graph.inputs[i]:
            dot.edge(f"n{child}", f"op{i}" if graph.ops[i] else f"n{i}")
    count, last = len(graph.nodes), shown(graph.nodes[-1].data)
    holding = f"data {last}" if isinstance(last, str) else f"shape {last['shape']}"
    dot.alt = (
        f"A graph of {count} {'node' if count == 1 else 'nodes'} that ends in "
        f"{labels[-1] or 'a node'} with {holding}, "
        f"drawn {'with' if grads else 'without'} gradients."
    )
    return dot


class Drawing(graphviz.Digraph):
    """A `graphviz.Digraph` that needs no Graphviz installed."""

    alt = "A graph."

    def __repr__(self) -> str:
        return self.alt

    def picture(self) -> Picture:
        """A PNG of bounded size, for a notebook. `.render()` gives the full detail."""
        if browser.ACTIVE:
            return cast(Picture, browser.SvgPicture(self._draw("svg"), self.alt))
        from PIL import Image, ImageDraw

        png = self._draw("png", size=f"{PAGE_INCHES},{PAGE_INCHES}", dpi="96")
        image = Image.open(io.BytesIO(png))
        if max(image.size) < PAGE_INCHES * 96 - 2:
            return compact(png, self.alt)
        captioned = Image.new("RGB", (max(image.width, 400), image.height + 56), "white")
        captioned.paste(image, (0, 56))
        ImageDraw.Draw(captioned).text((8, 6), SHRUNK, "black", font_size=18)
        captioned.save(stream := io.BytesIO(), "PNG", compress_level=0)
        return compact(stream.getvalue(), self.alt)

    def _repr_mimebundle_(self, include: Collection[str] | None = None, **_: Any) -> Any:
        # PNG, since JupyterLab hides the SVG of a notebook that someone else ran.
        data, metadata = self.picture()._repr_mimebundle_()
        if "image/svg+xml" in (include or ()):
            data["image/svg+xml"] = self.pipe("svg", encoding="utf-8")
        return data, metadata

    def pipe(
        self, format: str | None = None, *, engine: str | None = None, encoding: str | None = None
    ) -> Any:
        """The drawing as bytes, or as text if an encoding is given."""
        format = choose("format", format or self.format, FORMATS)
        limits = {"size": LARGEST_PNG} if format == "png" else {}
        drawn = self._draw(format, engine, **limits)
        return drawn.decode(encoding) if encoding else drawn

    def render(
        self,
        filename: str | os.PathLike[str] | None = None,
        directory: str | os.PathLike[str] | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        *,
        outfile: str | os.PathLike[str] | None = None,
        engine: str | None = None,
        **_: Any,
    ) -> str:
        """Write the DOT to `filename` (unless `cleanup`) and the drawing to `filename.format`."""
        if outfile is None:
            format = format or self.format
            source = Path(directory or self.directory, filename or self.filename)
            target = Path(f"{source}.{format}")
        else:
            target = Path(directory or self.directory, outfile)
            format = format or target.suffix[1:]
            source = target.with_name(str(filename)) if filename else target.with_suffix(".gv")
        drawn = self.pipe(format, engine=engine)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not cleanup:
            export(source, self.source.encode())
        export(target, drawn)
        if view:
            graphviz.view(target)
        return str(target)

    def _draw(self, format: str, engine: str | None = None, **defaults: str) -> bytes:
        dot = self.copy()
        if "size" in defaults:  # or a long chain would shrink to less than a pixel in height
            defaults["pad"] = str(max(0.06, len(self.body) / 4000))
        dot.graph_attr = defaults | dot.graph_attr
        return layout.render(dot.source, format, engine or self.engine)


def _table(label: str, shape: tuple[int, ...], rows: dict[str, Shown]) -> str:
    """An array's node, in Graphviz's dialect of HTML."""
    lines = [f"<B>{_markup(label)}</B>"] if label.strip() else []
    lines.append(f"shape {shape}")
    body = f"<TR><TD>{'<BR/>'.join(lines)}</TD></TR>"
    for kind, each in rows.items():
        text = each if isinstance(each, str) else each["summary"]
        body += f'<HR/><TR><TD ALIGN="LEFT">{kind} {_markup(text)}</TD></TR>'
        if not isinstance(each, str) and each["cells"]:
            body += f"<TR><TD>{_heat_table(each, DARKEST[kind])}</TD></TR>"
    return f'<<TABLE CELLBORDER="0" CELLSPACING="0" CELLPADDING="3">{body}</TABLE>>'


def _heat_table(heat: dict[str, Any], darkest: tuple[int, int, int]) -> str:
    (width, height), body = heat["cell"], ""
    size = f'WIDTH="{width * 0.8:.0f}" HEIGHT="{height * 0.9:.0f}"'
    for k, row in enumerate(heat["cells"]):
        if k and heat["slice"] and k % heat["slice"] == 0:
            body += '<TR><TD HEIGHT="3"></TD></TR>'
        body += "<TR>"
        for text, shade in row:
            colour = bytes(round(244 + (full - 244) * shade) for full in darkest).hex()
            text = text and f'<FONT POINT-SIZE="{height * 0.55:.0f}">{text}</FONT>'
            body += f'<TD {size} BGCOLOR="#{colour}">{text}</TD>'
        body += "</TR>"
    return f'<TABLE BORDER="0" CELLSPACING="1" CELLPADDING="0">{body}</TABLE>'


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\ud800-\udfff\ufffe\uffff]", " ", text.replace("\r\n", "\n"))


def _markup(text: str) -> str:
    """As `_escape`, for inside a table."""
    return html.escape(_printable(text).replace("\\", "\\\\")).replace("\n", "<BR/>")


def _escape(text: str, record: bool = False) -> str:
    """Make Graphviz draw `text` as typed, and read nothing in it as markup."""
    text = _printable(text)
    text = text.replace("\\", "\\\\").replace("&", "&amp;").replace('"', "&quot;")
    if record:
        text = re.sub(r"[{}|<>]|(?<= ) ", r"\\\g<0>", text)
    return graphviz.nohtml(text.replace("\n", "\\n"))
