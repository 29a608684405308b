"""The lazy graph: nodes that say how to compute an array, and a listing of those still to do."""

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


def listing(targets: Collection[Node], in_use: Collection[Node] = ()) -> tuple[Program, list[Node]]:
    """What the targets need, sources first. Each step of a training run gives the same program.

    A result on the way is kept if it is `in_use`, or if one that is will need it later.
    """
    place = _in_order(targets, {})
    later = _in_order(in_use, place)
    wanted = {*targets, *in_use, *(source for node in later for source, _ in node.sources)}
    program = []
    for node in place:
        sources = tuple([(place[source], view) for source, view in node.sources])
        arg, keep = (None, False) if node.op in LEAVES else (node.arg, node in wanted)
        program.append(Instruction(node.op, node.shape, node.dtype, sources, arg, keep))
    return tuple(program), list(place)


def _in_order(ends: Collection[Node], besides: Collection[Node]) -> dict[Node, int]:
    place: dict[Node, int] = {}
    stack = [node for node in ends if node not in besides][::-1]
    while stack:
        waiting = [s for s, _ in stack[-1].sources if s not in place and s not in besides]
        if waiting:
            stack += reversed(waiting)
        else:
            place.setdefault(stack.pop(), len(place))
    return place
