"""A page of backpropagation by hand for each student, and the same pages filled in."""

import random
from collections.abc import Sequence
from html import escape
from pathlib import Path

from micrograd_lesson._support.files import make_empty
from micrograd_lesson.show.drawing import draw
from micrograd_lesson.show.practice_graphs import ADD, MULTIPLY, RELU, SQUARE, SUBTRACT, make_graph
from micrograd_lesson.tracing.outline import Outline, outline

OPERATIONS = {  # every sheet of a level has just these
    1: [ADD, MULTIPLY, MULTIPLY],
    2: [MULTIPLY, SUBTRACT, SQUARE, RELU],
    3: [ADD, MULTIPLY, SUBTRACT, SQUARE],
}
LARGEST_CONTRIBUTION = 60
BLANK = "_______"
STYLE = """
@page { margin: 15mm }
body { font: 11pt/1.45 sans-serif; color: black; background: white; max-width: 180mm; margin: auto }
section { break-inside: avoid; margin-bottom: 10mm }
.sheet + .sheet { break-before: page }
header { display: flex; justify-content: space-between; gap: 8mm; border-bottom: 1px solid }
header b { overflow-wrap: anywhere }
header span { white-space: nowrap }
h1 { font-size: 16pt }
svg { display: block; width: 100%; height: auto; max-height: 70mm; margin: 4mm 0 }
table { width: 100%; border-collapse: collapse; text-align: center; table-layout: fixed }
th, td { border: 1px solid #666 }
.sheet td { height: 9mm }
.formulas { display: flex; flex-wrap: wrap; gap: 0 9mm; font-family: monospace }
.key { font-size: 9pt }
.key svg { max-height: 48mm }
"""
TASK = """<h1>Backpropagation by hand</h1>
<ol><li>Work forwards, and write each node's <b>data</b> in the graph.
<li>Start from <b>L</b>, whose grad is 1, and work backwards through the table. In each row,
upstream gradient × local derivative = contribution. The upstream gradient is the result's grad.
<li>A node's <b>grad</b> is the sum of the contributions that reach it. Write it in the graph.</ol>
"""
HEADINGS = ["result → its input", "upstream gradient", "local derivative", "contribution"]


def write_worksheets(folder: Path, names: Sequence[str], level: int, seed: int) -> None:
    """An empty name leaves a line to write one on."""
    make_empty(folder)
    sheets, keys = [], []
    for number, (name, graph) in enumerate(zip(names, _graphs(len(names), level, seed)), start=1):
        label = f"<span>Sheet {number} · level {level} · seed {seed}</span></header>"
        sheets.append(
            f'<section class="sheet"><header><b dir="auto">{escape(name) or "Name:"}</b>{label}'
            f"{TASK}{_problem(graph, answered=False)}</section>"
        )
        keys.append(
            f'<section class="key"><header><b dir="auto">{escape(name)}</b>{label}'
            f"{_problem(graph, answered=True)}</section>"
        )
    for title, sections in {"Worksheets": sheets, "Answers": keys}.items():
        head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        page = "\n".join([head, f"<style>{STYLE}</style>", *sections, "</html>\n"])
        (folder / f"{title.lower()}.html").write_text(page, encoding="utf-8")


def _graphs(count: int, level: int, seed: int) -> list[Outline]:
    """No two alike. A longer class list begins with the same graphs as a shorter one."""
    rng = random.Random(seed)
    graphs: dict[tuple[str, ...], Outline] = {}
    while len(graphs) < count:
        root, labels = make_graph(level, rng.randrange(10**9), OPERATIONS[level])
        root.backward()
        graph = outline(root, labels)
        if _is_fair(graph, level):
            graphs.setdefault(tuple(_formulas(graph)), graph)
    return list(graphs.values())


def _is_fair(graph: Outline, level: int) -> bool:
    """Distinct rows, one sum at level 3, small numbers, and no 0 but a ReLU's on a plain number."""
    rows = _working(graph)
    sums = len(rows) - (len(graph.nodes) - 1)
    return (
        len({row[0] for row in rows}) == len(rows)
        and sums == (level == 3)
        and all(abs(int(row[-1])) <= LARGEST_CONTRIBUTION for row in rows)
        and all(node.data or op == "ReLU" for node, op in zip(graph.nodes, graph.ops))
        and sum(node.grad == 0 for node in graph.nodes) <= (level == 2)
    )


def _formulas(graph: Outline) -> list[str]:
    leaves, results = [], []
    for name, node, op, inputs in zip(graph.names, graph.nodes, graph.ops, graph.inputs):
        terms = [graph.names[i] for i in inputs]
        if not terms:
            leaves.append(f"{name} = {_number(node.data)}")
        elif len(terms) == 2:
            results.append(f"{name} = {terms[0]} {op} {terms[1]}")
        else:
            results.append(f"{name} = " + ("{}**2" if op == "**2" else "ReLU({})").format(*terms))
    return leaves + results


def _local_derivatives(op: str, inputs: list[float]) -> list[float]:
    x = inputs[0]
    rules: dict[str, list[float]] = {
        "+": [1, 1],
        "-": [1, -1],
        "*": inputs[::-1],
        "**2": [2 * x],
        "relu": [x > 0],
    }
    return rules[op.lower()]


def _working(graph: Outline) -> list[list[str]]:
    """The table's rows, in an order in which each upstream gradient is already known."""
    rows = []
    for i, node in reversed(list(enumerate(graph.nodes))):
        if inputs := graph.inputs[i]:
            slopes = _local_derivatives(graph.ops[i], [graph.nodes[k].data for k in inputs])
            for k, slope in zip(inputs, slopes):
                numbers = map(_number, [node.grad, slope, node.grad * slope])
                rows.append([f"{graph.names[i]} → {graph.names[k]}", *numbers])
    return rows


def _problem(graph: Outline, answered: bool) -> str:
    values = [_number(n.data) if answered or not n._prev else BLANK for n in graph.nodes]
    grads = {i: _number(n.grad) if answered else BLANK for i, n in enumerate(graph.nodes)}
    svg = draw(graph, graph.names, [*values], grads).pipe("svg", encoding="utf-8")
    formulas = "".join(f"<span>{formula}</span>" for formula in _formulas(graph))
    rows = [row if answered else [row[0], "", "", ""] for row in _working(graph)]
    return (
        f'<p class="formulas">{formulas}</p>{svg[svg.index("<svg") :]}'
        f"<table><tr><th>{'<th>'.join(HEADINGS)}"
        + "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows)
        + "</table>"
    )


def _number(x: float) -> str:
    return str(round(x))  # practice graphs hold only whole numbers
