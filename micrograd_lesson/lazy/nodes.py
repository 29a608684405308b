"""The lazy graph: nodes that say how to compute an array, and a listing of those still to do."""

import functools
from collections.abc import Collection
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from micrograd_lesson.lazy.views import Shape, View

# Every other operation works entry by entry. Most are named after their NumPy function; besides,
# "address" gives the addresses of the view in its `arg`, and "take" reads at given addresses.
LEAVES = {"input", "scalar"}
REDUCTIONS = {"sum", "max", "min"}  # arg: the axes
SCATTERS = {"put", "put_add"}  # sources: a copy to write into, addresses, values
# A packed product's sources are x, words, and for 8 bits scales and biases, all dense. Its arg is
# the number of bits, and whether the weights are transposed. See tensor/packed.py.
PRODUCTS = {"matmul", "packed_matmul", "attend"}  # for the last, see cpu/attention.py


class Node:
    """A dense array. It reads each source through a view, or, given None, wherever it likes."""

    __slots__ = ("op", "shape", "dtype", "sources", "arg", "buffer", "__weakref__")

    def __init__(
        self,
        op: str,
        shape: Shape,
        dtype: np.dtype,
        sources: tuple[tuple["Node", View | None], ...] = (),
        arg: Any = None,  # a scalar's value; for an input, its numbers if the host has them
        buffer: Any = None,
    ) -> None:
        self.op, self.shape, self.dtype = op, shape, dtype
        self.sources, self.arg, self.buffer = sources, arg, buffer

    def settle(self, buffer: Any) -> None:
        """It has been computed, so it can forget how, and let its sources go."""
        self.op, self.sources, self.arg, self.buffer = "input", (), None, buffer


class Instruction(NamedTuple):
    """A node without its numbers. Sources are positions in the program."""

    op: str
    shape: Shape
    dtype: np.dtype
    sources: tuple[tuple[int, View | None], ...]
    arg: Any
    wanted: bool  # whether its result must outlive the run


Program: TypeAlias = tuple[Instruction, ...]


class _Listed(Program):
    __hash__ = object.__hash__  # quick to look up, since `listing` gives the same one again


_listed_before: Any = functools.lru_cache(128)(lambda *outline: [])  # for `listing` to fill


def listing(targets: Collection[Node], in_use: Collection[Node] = ()) -> tuple[Program, list[Node]]:
    """What the targets need, sources first. Each step of a training run gives the same program.

    A result on the way is kept if it is `in_use`, or if one that is will need it later.
    """
    met, outline = _walk(targets)
    wanted = _needed([*targets, *in_use], met)
    known = _listed_before(tuple(outline), frozenset(map(met.get, wanted)))
    if not known:
        place, program = _in_order(targets), []
        for node in place:
            sources = tuple((place[source], view) for source, view in node.sources)
            arg, keep = (None, False) if node.op in LEAVES else (node.arg, node in wanted)
            program.append(Instruction(node.op, node.shape, node.dtype, sources, arg, keep))
        known[:] = _Listed(program), [met[node] for node in place]
    (listed, order), nodes = known, list(met)
    return listed, [nodes[n] for n in order]


def _walk(targets: Collection[Node]) -> tuple[dict[Node, int], list[Any]]:
    """Number the nodes as they are met, and write down all about them but their numbers."""
    met = {node: n for n, node in enumerate(dict.fromkeys(targets))}
    nodes, outline = list(met), list[Any]()
    for node in nodes:  # which grows
        outline += node.op, node.shape, node.dtype, None if node.op in LEAVES else node.arg
        for source, view in node.sources:
            if source not in met:
                met[source] = len(nodes)
                nodes.append(source)
            outline += met[source], view
    return met, outline


def _needed(ends: list[Node], computed: Collection[Node]) -> set[Node]:
    """The ends, and all that they will still read once those nodes have been computed."""
    found = set(ends)
    for node in ends:  # which grows
        for source, _ in () if node in computed else node.sources:
            if source.op not in LEAVES and source not in found:
                found.add(source)
                ends.append(source)
    return found


def _in_order(ends: Collection[Node]) -> dict[Node, int]:
    place: dict[Node, int] = {}
    stack = list(ends)[::-1]
    while stack:
        waiting = [source for source, _ in stack[-1].sources if source not in place]
        if waiting:
            stack += reversed(waiting)
        else:
            place.setdefault(stack.pop(), len(place))
    return place
