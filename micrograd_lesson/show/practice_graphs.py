"""Endless small graphs to backpropagate through in your head."""

import operator
import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from micrograd_lesson._support import chosen
from micrograd_lesson._support.argument_checks import require_count
from micrograd_lesson.graph import Node
from micrograd_lesson.show.stepper.stepper import Stepper

__all__ = ["practice"]


class Operation(NamedTuple):
    method: str  # what an engine needs for it
    arity: int
    apply: Callable[..., Any]  # to numbers or to nodes


ADD = Operation("__add__", 2, operator.add)
MULTIPLY = Operation("__mul__", 2, operator.mul)
SUBTRACT = Operation("__sub__", 2, operator.sub)
SQUARE = Operation("__pow__", 1, lambda x: x**2)
RELU = Operation("relu", 1, lambda x: x.relu() if hasattr(x, "relu") else max(x, 0))

# level -> how many operations, and those to draw from
LEVELS = {
    1: (3, [ADD, MULTIPLY]),
    2: (4, [ADD, MULTIPLY, MULTIPLY, SUBTRACT, SQUARE, RELU]),
    3: (4, [ADD, ADD, MULTIPLY, MULTIPLY, SUBTRACT, SQUARE]),
}
NUMBERS = [-4, -3, -2, -1, 2, 3, 4, 5]
LARGEST_VALUE = 40

# A recipe lists the nodes in order: a number, or an operation and the places of its inputs.
Recipe = list[int | tuple[Operation, list[int]]]


def practice(level: int = 1, seed: int | None = None) -> Stepper:
    """A graph to predict the gradients of, with a button for the next one.

    Level 1 has + and *. Level 2 adds -, squares and ReLU. Level 3 has nodes that are used twice.
    The same seed gives the same graphs.
    """
    if not isinstance(level, int) or level not in LEVELS:
        raise ValueError(f"level must be 1, 2 or 3, not {level!r}.")
    seed = random.Random().randrange(10_000) if seed is None else seed
    require_count("seed", seed, least=0)
    return _Practice(level, int(seed))


class _Practice(Stepper):
    def __init__(self, level: int, seed: int) -> None:
        self._level, self._seed = level, seed
        super().__init__(make_graph(level, seed)[0], predict=True)
        self._deal()
        self.on_msg(self._hear)

    def _deal(self) -> None:
        root, labels = make_graph(self._level, self._seed)
        title = f"Level {self._level}, seed {self._seed}"
        first_question = len(labels) + 2  # after the start, every node's value and L.grad = 1
        self._show(root, labels, start=first_question, practice=title)

    def _hear(self, _widget: Any, message: Any, _buffers: Any) -> None:
        if message == {"ask": "next graph"}:
            self.next_graph()

    def next_graph(self) -> None:
        self._seed += 1
        self._deal()


def make_graph(
    level: int, seed: int, exactly: Sequence[Operation] = ()
) -> tuple[Node, dict[int, str]]:
    """The last node of a practice graph, and a label for the `id` of each of its nodes.

    It is made of `exactly` those operations, if any are given.
    """
    count, operations = LEVELS[level]
    operations = [
        op for op in operations if op in (ADD, MULTIPLY) or hasattr(chosen.engine, op.method)
    ]
    rng = random.Random(f"{level}:{seed}")
    theme = set(operations) - {ADD, MULTIPLY} if level == 2 else set()
    while True:
        recipe = _recipe(rng, count, [*exactly] or operations, share=level == 3)
        used = Counter(item[0] for item in recipe if not isinstance(item, int))
        fits = used == Counter(exactly) if exactly else not theme or theme & used.keys()
        if fits and _is_good(recipe, level):
            break
    nodes = _follow(recipe, lambda number: chosen.engine(float(number)))
    inputs, results = iter("abcdefgh"), iter("pqrs")
    names = [next(inputs if isinstance(item, int) else results) for item in recipe[:-1]]
    return nodes[-1], {id(node): name for node, name in zip(nodes, [*names, "L"])}


def _recipe(rng: random.Random, count: int, operations: list[Operation], share: bool) -> Recipe:
    recipe: Recipe = []

    def grow(size: int) -> int:
        """Add an expression of `size` operations, and return its place."""
        if size == 0 and share and recipe and rng.random() < 0.4:
            return rng.randrange(len(recipe))
        if size == 0:
            recipe.append(rng.choice(NUMBERS))
        else:
            operation, left = rng.choice(operations), rng.randrange(size)
            sizes = [size - 1] if operation.arity == 1 else [left, size - 1 - left]
            recipe.append((operation, [grow(each) for each in sizes]))
        return len(recipe) - 1

    grow(count)
    return recipe


def _follow(recipe: Recipe, make: Callable[[int], Any]) -> list[Any]:
    made: list[Any] = []
    for item in recipe:
        if isinstance(item, int):
            made.append(make(item))
        else:
            made.append(item[0].apply(*(made[i] for i in item[1])))
    return made


def _is_good(recipe: Recipe, level: int) -> bool:
    """Small numbers, no ReLU at its kink, no a - a, a real chain rule, and sharing at level 3."""
    values = _follow(recipe, int)
    steps = [item for item in recipe if not isinstance(item, int)]
    used = [i for _, inputs in steps for i in inputs]
    inputs = [item for item in recipe if isinstance(item, int)]
    return (
        max(map(abs, values)) <= LARGEST_VALUE
        and values[-1] != 0
        and len(set(inputs)) == len(inputs) >= 2
        and all(values[places[0]] != 0 for op, places in steps if op is RELU)
        and all(len(set(places)) == 2 for op, places in steps if op is SUBTRACT)
        and any(
            op in (MULTIPLY, SQUARE) and not all(isinstance(recipe[i], int) for i in places)
            for op, places in steps
        )
        and (level < 3 or len(set(used)) < len(used))
    )
