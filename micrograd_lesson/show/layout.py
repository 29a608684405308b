"""Run Graphviz, from the pygraphviz wheel, so that no `dot` program is needed."""

import json
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import graphviz
import numpy as np

from micrograd_lesson._support import browser
from micrograd_lesson.graph import Node
from micrograd_lesson.tracing.heat_maps import PLAIN_CELL, grid
from micrograd_lesson.tracing.outline import SMALLER, Outline, needs_gradient
from micrograd_lesson.tracing.readout import fits_a_float, readout

# Graphviz's time depends on how many columns the edges cross, more than on the number of nodes.
THOROUGH_SPAN = 400
MAX_SPAN = 6000

CARD_WIDTH = 116
RANGE_CARD_WIDTH = 156  # for a large array, whose smallest and largest entries are written out
LINE = 18


def render(source: str, format: str, engine: str = "dot") -> bytes:
    """What Graphviz makes of DOT text, or a ValueError. Nothing else reaches Graphviz."""
    if browser.ACTIVE:
        return browser.graphviz(source, format, engine)
    import pygraphviz

    with _quiet():
        return pygraphviz.AGraph(string=source).draw(format=format, prog=engine)


def effort(graph: Outline) -> dict[str, str]:
    """Graph attributes that keep the layout quick, or a refusal if nothing would."""
    column = [0] * len(graph.nodes)  # counted back from the root
    for child, node in reversed(graph.edges):
        column[child] = max(column[child], column[node] + 1)
    span = sum(abs(column[child] - column[node]) for child, node in graph.edges)
    if span > MAX_SPAN:
        raise ValueError(f"This graph has too many long edges to lay out and read. {SMALLER}")
    return {} if span <= THOROUGH_SPAN else {"nslimit": "0.3", "mclimit": "0.2"}


def spacing(graph: Outline, inches: float) -> dict[str, str]:
    """The gap between columns: wider where many edges have to fan into one node."""
    busiest = max(map(len, graph.inputs))
    return {"ranksep": f"{min(inches + 0.12 * max(busiest - 2, 0), 1.5):.2f}"}


def place(graph: Outline, with_grads: bool) -> dict[str, Any]:
    """Where the stepper puts each node's card and each edge, in pixels.

    A card's size never depends on its numbers, so nothing moves when they appear or change.
    """
    dot = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "nodesep": "0.2", **spacing(graph, 0.42), **effort(graph)},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"arrowhead": "none", "tailport": "e", "headport": "w"},
    )
    cards, holds_arrays = [], graph.holds_arrays
    for i, (name, op) in enumerate(zip(graph.names, graph.ops)):
        card = _card(name, graph.nodes[i], with_grads, holds_arrays)
        card["op_width"] = max(28, _text_width(op) + 12) if op else 0
        card["lead"] = card["op_width"] + 12 if op else 0  # the operation and its arrow
        width = card["lead"] + card["width"]
        dot.node(str(i), width=str(width / 72), height=str(card["height"] / 72))
        cards.append(card)
    for i, (child, node) in enumerate(graph.edges):
        dot.edge(str(child), str(node), id=str(i))
    placed = json.loads(render(dot.source, "json0"))
    _, _, width, height = map(float, placed["bb"].split(","))

    def points(text: str) -> list[list[float]]:  # Graphviz's y runs upwards
        pairs = re.findall(r"([-\d.e+]+),([-\d.e+]+)", text)
        return [[round(float(x), 1), round(height - float(y), 1)] for x, y in pairs]

    for card, node in zip(cards, placed["objects"]):
        ((x, y),) = points(node["pos"])
        card["x"], card["y"] = x + (card["lead"] - card["width"]) / 2, y - card["height"] / 2
    edges = sorted(placed.get("edges", []), key=lambda edge: int(edge["id"]))
    curves = [points(edge.get("pos", "")) for edge in edges]
    return {"width": width, "height": height, "line": LINE, "cards": cards, "curves": curves}


def _card(name: str, node: Node, with_grads: bool, is_array: bool) -> dict[str, Any]:
    """`rows` has the height of the heat map under "data" and under "grad", or 0 for none."""
    shape = np.shape(node.data) if is_array else ()
    rows, columns, (cell_width, cell_height) = grid(shape)
    heat = rows and rows * cell_height + 4
    heats = [heat, heat if needs_gradient(node) else 0][: 1 + with_grads]
    caption = str(shape) if is_array else ""
    title = _text_width(name) + (len(caption) * 6.5 + 8 if is_array else 0)
    least = RANGE_CARD_WIDTH if rows and (cell_width, cell_height) == PLAIN_CELL else CARD_WIDTH
    if not is_array and not fits_a_float(node.data):  # such as a Dual, which is long to write
        least = max(least, 7 * len(readout(node.data)) + 48)
    return {
        "width": max(least, title + 16, columns * cell_width + 16),
        "height": LINE * (name.count("\n") + 1 + len(heats)) + sum(heats) + 8,
        "shape": caption,
        "rows": heats,
        "constant": not needs_gradient(node),
    }


def _text_width(text: str) -> float:
    """In the stepper's fixed-width font, where a Chinese character or an emoji takes two places."""
    return 8 * max(
        sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)
        for line in text.split("\n")
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """Graphviz's font library grumbles at the system's settings, past Python's sys.stderr."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
