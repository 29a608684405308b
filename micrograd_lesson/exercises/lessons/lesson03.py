"""Checks for lesson 03, Seeing the graph, and the ready-made answers that it runs on."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, NamedTuple

from micrograd_lesson.engine import Value
from micrograd_lesson.exercises.answers import Answer, returned
from micrograd_lesson.exercises.checking import attempt, exercise, expect
from micrograd_lesson.exercises.comparing import describe
from micrograd_lesson.exercises.graph_answers import (
    BARE,
    again,
    require_gradients,
    unchanged,
    written_whole,
)
from micrograd_lesson.exercises.known_errors import explaining
from micrograd_lesson.exercises.small_graphs import (
    DIAMOND,
    diamond,
    labelled,
    leaves,
    name,
    names,
)
from micrograd_lesson.exercises.verdict import Mistake
from micrograd_lesson.graph import Node, topological_order
from micrograd_lesson.show import layout
from micrograd_lesson.tracing.outline import is_node

Edge = tuple[Node, Node]
LEFT_OVER = "Things from an earlier call are still there. Start afresh inside the function."


def find_nodes(root: Node) -> list[Node]:
    return topological_order(root)


def find_edges(nodes: Iterable[Node]) -> list[Edge]:
    return [(child, node) for node in nodes for child in node._prev]


def to_dot(nodes: list[Node], edges: list[Edge]) -> str:
    lines = [f'n{i} [label="{node.label}"]' for i, node in enumerate(nodes)]
    lines += [f"n{nodes.index(child)} -> n{nodes.index(node)}" for child, node in edges]
    return "\n".join(["digraph {", "rankdir=LR", *lines, "}"])


def full_dot(root: Node) -> str:
    nodes, lines = find_nodes(root), []
    for i, node in enumerate(nodes):
        lines.append(f'n{i} [shape=box, label="{node.label} {node.data}"]')
        if node._prev:
            lines += [f'op{i} [label="{node._op}"]', f"op{i} -> n{i}"]
            lines += [f"n{nodes.index(child)} -> op{i}" for child in node._prev]
    return "\n".join(["digraph {", "rankdir=LR", *lines, "}"])


def is_forward_order(order: list[Node]) -> bool:
    return all(child in order[:i] for i, node in enumerate(order) for child in node._prev)


def collection(tried: str, function: Callable[[], Any]) -> list[Any]:
    got = attempt(tried, function)
    if not isinstance(got, Collection) or isinstance(got, str):
        raise Mistake(tried, type(got).__name__, "a list", "Return the list that you collected.")
    return list(got)


def arrows(edges: Any) -> list[str]:
    return sorted(f"{tail} -> {head}" for tail, head in edges)


@exercise("03.visits", "Predict: how long is the walk?")
def check_visits(answer: int) -> str:
    expect(
        "your prediction for three doublings",
        lambda: answer,
        15,
        "Try one doubling on paper, and then two. How does the list grow?",
        mistakes=[
            (4, "There are four nodes, but walk lists a node once for every route to it."),
            (7, "That is the count after two doublings, or without the leaf. Go one deeper."),
            (8, "That is how often the leaf is listed. How often is each of the others?"),
        ],
    )
    return "1 + 2 + 4 + 8: each doubling doubles the number of routes to the leaf."


@exercise("03.nodes", "Every node, once")
@written_whole
def check_nodes(answer: Answer) -> str:
    a, b = leaves(a=2.0, b=2.0)
    roots = {
        f"L, where {DIAMOND}": diamond()[-1],
        "s = a + b, where a and b both hold 2.0": labelled("s", a + b),
        "a leaf x": leaves(x=3.0)[0],
    }
    for text, root in roots.items():
        require_nodes(answer, text, root)
        with again():
            require_nodes(answer, text, root)
    require_no_retracing(answer)
    return "One visit for each node, however many routes lead to it."


def require_nodes(answer: Answer, text: str, root: Node) -> None:
    tried, wanted = f"find_nodes of {text}", find_nodes(root)
    with unchanged(tried, wanted):
        got = collection(tried, partial(answer, root))
    if sorted(map(id, got)) != sorted(map(id, wanted)):
        raise Mistake(tried, names(got), names(wanted), why_not_nodes(got, wanted))


def require_no_retracing(answer: Answer) -> None:
    looks = 0

    class Watched(Value):
        def __getattribute__(self, attribute: str) -> Any:
            nonlocal looks
            looks += attribute == "_prev"
            return super().__getattribute__(attribute)

    y = Watched(1.0)
    for _ in range(12):
        y = y + y
    tried = "find_nodes of y, after y = y + y twelve times"
    expect(f"the length of {tried}", lambda: len(answer(y)), 13, "Follow inputs to any depth.")
    if looks > 1000:  # following every route takes 8,191
        cause = "The list is right, but every route was followed. Turn back at a node already seen."
        raise Mistake(tried, f"{looks:,} looks at _prev", "about one for each of 13 nodes", cause)


def why_not_nodes(got: list[Any], wanted: list[Any]) -> str:
    if not all(map(is_node, got)):
        return "Collect the nodes themselves, in one flat list, not their labels or data."
    if set(got) - set(wanted):
        return LEFT_OVER
    if len(set(got)) < len(got):
        return "A node that is used twice was listed twice. Skip any node that you have seen."
    if set(wanted) - set(got) == {wanted[-1]}:
        return "The root is a node of the graph too."
    return "Some are missing. Follow the inputs of inputs, and tell nodes apart by more than data."


@exercise("03.edges", "Every edge")
@written_whole
def check_edges(answer: Answer) -> str:
    for text, graph in {DIAMOND: diamond(), "y = x * x": square()}.items():
        require_edges(answer, text, graph)
        with again():
            require_edges(answer, text, graph)
    return "A node is listed once however often it is used, but every use has its own edge."


def square() -> list[Value]:
    (x,) = leaves(x=3.0)
    return [x, labelled("y", x * x)]


def require_edges(answer: Answer, text: str, graph: list[Value]) -> None:
    tried = f"find_edges on the nodes of {text}"
    with unchanged(tried, graph):
        got = collection(tried, partial(answer, graph))
    if not all(isinstance(pair, (tuple, list)) and len(pair) == 2 for pair in got):
        raise Mistake(tried, names(got), "pairs", "Make one pair (input, node) for each input.")
    ends = [end for pair in got for end in pair]
    if not all(map(is_node, ends)):
        cause = "Put the nodes themselves in each pair, not their labels or data."
        raise Mistake(tried, describe(got[0]), "a pair of Values", cause)
    if strangers := set(ends) - set(graph):
        cause = LEFT_OVER if set(graph) <= set(ends) else "Pair the nodes themselves, not copies."
        raise Mistake(tried, f"another {name(min(strangers, key=name))}", "the nodes given", cause)
    wanted = [(name(child), name(node)) for child, node in find_edges(graph)]
    expect(
        tried,
        partial(arrows, [map(name, pair) for pair in got]),
        arrows(wanted),
        "Make one pair of nodes, (input, node), for each entry in each node's _prev.",
        mistakes=[
            (arrows(map(reversed, wanted)), "The pairs are backwards. The input comes first."),
            (arrows(set(wanted)), "x is used twice, so it has two edges. A set keeps one."),
        ],
    )


class Box(NamedTuple):
    id: str
    label: str
    shape: str


class Drawn(NamedTuple):
    nodes: list[Box]
    edges: list[tuple[Box, Box]]


def shown_in(box: Box) -> str:
    return box.id if box.label in ("", r"\N") else box.label  # \N is DOT for "show the id"


def read_dot(source: str) -> Drawn:
    graph = json.loads(layout.render(source, "dot_json"), strict=False)
    boxes = {
        each["_gvid"]: Box(each["name"], each.get("label", ""), each.get("shape", ""))
        for each in graph.get("objects", [])[graph["_subgraph_cnt"] :]
    }
    edges = [(boxes[edge["tail"]], boxes[edge["head"]]) for edge in graph.get("edges", [])]
    return Drawn(list(boxes.values()), edges)


def drawing(tried: str, call: Answer) -> Drawn:
    """The graph that Graphviz reads in the text that `call()` returns."""
    source = returned(tried, call, str, "text", "Return the lines, joined in one string.")
    if source.count("}") > source.count("{"):  # Graphviz would stop at the first, and say nothing
        cause = "The text is closed more than once. Is the } added inside a loop?"
        raise Mistake(tried, source, "one digraph { ... }", cause)
    try:
        return read_dot(source)
    except ValueError:
        cause = "A label needs double quotes, an edge ->, and an id only letters and digits."
        if not re.fullmatch(r"(?s)\s*digraph[^{]*\{.*\}\s*", source):
            cause = "The text has to start with digraph { and end with }."
        cause = f"Graphviz cannot read this. {cause}"
        raise Mistake(tried, source, "text in the DOT language", cause) from None


def graphs_to_draw() -> dict[str, list[Value]]:
    """In each, no two nodes hold the same number."""
    twins = [labelled("w", leaf) for leaf in leaves(first=2.0, second=7.0)]
    twins.append(labelled("the sum", twins[0] + twins[1]))
    return {DIAMOND: diamond(), "the sum of two leaves labelled w": twins, "y = x * x": square()}


@exercise("03.dot", "Write the DOT")
@written_whole
def check_dot(answer: Answer) -> str:
    for text, graph in graphs_to_draw().items():
        require_dot(answer, text, graph)
        with again():
            require_dot(answer, text, graph)
    return "Graphviz does the rest: you never say where anything goes."


def require_dot(answer: Answer, text: str, graph: list[Value]) -> None:
    tried, pairs = f"to_dot for {text}", find_edges(graph)
    with unchanged(tried, graph, pairs):
        drawn = drawing(tried, partial(answer, graph, pairs))
    labels = {box: shown_in(box) for box in drawn.nodes}
    if len(labels) > len(graph):
        cause = "An edge names something that is no node's id, so Graphviz adds a box for it."
        cause += " Write the ends of an edge as ids, not as labels."
        raise Mistake(tried, f"{len(labels)} boxes", f"{len(graph)} boxes", cause)
    expect(
        f"the boxes of {tried}",
        partial(sorted, labels.values()),
        sorted(map(name, graph)),
        "Each node needs one box, with an id of its own, showing its label in quotes.",
    )
    wanted = [(name(child), name(node)) for child, node in pairs]
    expect(
        f"the arrows of {tried}",
        partial(arrows, [(labels[tail], labels[head]) for tail, head in drawn.edges]),
        arrows(wanted),
        "Write one line for each edge: the input's id, then ->, then the node's id.",
        mistakes=[(arrows(map(reversed, wanted)), "The arrows are backwards.")],
    )


@exercise("03.draw", "The whole drawing")
@written_whole
def check_draw(answer: Answer) -> str:
    a, b, c = leaves(a=2.0, b=5.0, c=-3.0)
    unlabelled = {"a * b + c, with labels only on the leaves": find_nodes(a * b + c)}
    for text, graph in (graphs_to_draw() | unlabelled).items():
        require_full_dot(answer, text, graph)
        with again():
            require_full_dot(answer, text, graph)
    return "That is all there is to draw_dot: trace the graph, and describe it to Graphviz."


def require_full_dot(answer: Answer, text: str, graph: list[Value]) -> None:
    tried = f"full_dot for {text}"
    with unchanged(tried, graph):
        drawn = drawing(tried, partial(answer, graph[-1]))
    ovals = {
        each: shown_in(each).strip() for each in drawn.nodes if shown_in(each).strip() in ("+", "*")
    }
    boxes = {box_of(node, drawn, tried): name(node) for node in graph}
    expect(
        f"the ovals of {tried}",
        partial(sorted, ovals.values()),
        sorted(node._op for node in graph if node._prev),
        "Each node with inputs needs an oval that shows its _op, with an id that nothing else has.",
    )
    if extra := [each for each in drawn.nodes if each not in boxes and each not in ovals]:
        cause = "A leaf has no oval. And Graphviz adds a shape for any unknown id in an edge."
        raise Mistake(tried, f"an extra shape, {extra[0].id}", "only the boxes and ovals", cause)
    if {box.shape for box in boxes} & {"", "oval", "ellipse"}:
        cause = "Graphviz draws an oval unless it is told otherwise. Give each node shape=box."
        raise Mistake(tried, "a node drawn as an oval", "a box", cause)
    # An oval is known by the box that it points to, since two may show the same sign.
    called = boxes | ovals
    for tail, head in drawn.edges:
        if tail in ovals and head in boxes:
            called[tail] = f"{ovals[tail]} of {boxes[head]}"
    oval = {node: f"{node._op} of {name(node)}" for node in graph if node._prev}
    expect(
        f"the arrows of {tried}",
        partial(arrows, [(called[tail], called[head]) for tail, head in drawn.edges]),
        arrows(
            [(name(child), oval[node]) for child, node in find_edges(graph)]
            + [(oval[node], name(node)) for node in oval]
        ),
        why_not_arrows(drawn.edges, ovals),
    )


def box_of(node: Node, drawn: Drawn, tried: str) -> Box:
    for box in drawn.nodes:
        text = shown_in(box)
        if node.label in text and node.data in map(float, re.findall(r"-?\d+\.?\d*", text)):
            return box
    cause = "Each node needs a box that shows its label and its data, with an id of its own."
    shown = describe(sorted(map(shown_in, drawn.nodes)))
    raise Mistake(f"the shapes of {tried}", shown, f"one with {node.label} {node.data}", cause)


def why_not_arrows(edges: list[Edge], ovals: Collection[Any]) -> str:
    if any(tail not in ovals and head not in ovals for tail, head in edges):
        return "An arrow goes from box to box. An input's arrow ends at the node's oval."
    leaving = [tail for tail, _ in edges if tail in ovals]
    if sorted(leaving) != sorted(ovals):
        return "Exactly one arrow leaves each oval, and it goes to that node's own box."
    return "Each use of an input needs an arrow, from the input's box to the node's oval."


@exercise("03.cut", "Find the bug: the missing inputs")
def check_cut(answer: Answer) -> str:
    require_whole(answer, *leaves(w=2.0, x=5.0, b=-3.0))
    require_whole(answer, *leaves(w=-1.5, x=4.0, b=0.5))
    return "The number was right all along, so only the picture could show this bug."


def require_whole(answer: Answer, w: Value, x: Value, b: Value) -> None:
    tried = f"build(w, x, b) for {w.data:g}, {x.data:g} and {b.data:g}"
    cause = "w * x makes a node already, so it needs no Value(...) round it. Label that node."
    with explaining("already a Value", cause), unchanged(tried, [w, x, b]):
        out = attempt(tried, lambda: answer(w, x, b))
    cause = "The function should still work out w * x + b, and return it as a Value."
    expect(tried, lambda: getattr(out, "data", None), w.data * x.data + b.data, cause)
    graph = find_nodes(out)
    if not {w, x, b} <= set(graph):
        found = names(node for node in graph if not node._prev)
        raise Mistake("the leaves of build(w, x, b)", found, "b, w, x", BARE)
    require_gradients(tried, out, {w: x.data, x: w.data, b: 1})
    cause = "The graph is whole. Now give the label 'product' to the node that w * x makes."
    products = [node.label for node in graph if node._op == "*"]
    expect("the label of w * x", lambda: products[0], "product", cause)


@exercise("03.order", "A possible order")
@written_whole
def check_order(answer: Answer) -> str:
    cases = [
        ("abcedL", True, "Every node comes after its inputs: look for them earlier in the list."),
        ("baecdL", True, "A leaf may come late, as long as it is before the node that uses it."),
        ("eabcdL", False, "e needs a, which comes later. Look only at the nodes before each one."),
        ("ceabdL", False, "c is fine, but e needs a. Is the return True inside the loop?"),
        ("abcdeL", False, "d needs e as well as c. Every input has to be ready, not just one."),
        ("abedcL", False, "d needs c as well as e. Every input has to be ready, not just one."),
        ("abceLd", False, "L needs d. Look at the whole list before you answer True."),
    ]
    for case in cases:
        require_order(answer, diamond(), *case)
    graph = diamond()
    with again():
        for case in cases:
            require_order(answer, graph, *case)
    return "You can recognise a topological order. In lesson 05 you will make one."


def require_order(
    answer: Answer, graph: list[Value], labels: str, possible: bool, cause: str
) -> None:
    listed = sorted(graph, key=lambda node: labels.index(node.label))
    tried = f"is_forward_order([{', '.join(labels)}]), where {DIAMOND}"
    with unchanged(tried, listed):
        expect(tried, partial(answer, listed), possible, cause)
