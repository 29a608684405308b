"""Compare the leaves that a backward pass reaches with the parameters that an optimiser holds."""

import operator
from typing import Any

from micrograd_lesson import graph
from micrograd_lesson.graph import Node
from micrograd_lesson.tensor import module_checks
from micrograd_lesson.tensor.grad_mode import clock
from micrograd_lesson.tensor.module_checks import Tied

ANOTHER_MODEL = """\
The loss does not depend on this optimiser's parameters, so it would train nothing.
Was it made for an earlier model? Make a new one from model.parameters()."""

NO_GRADIENT = """\
None of this optimiser's parameters has a gradient, so it would train nothing.
Call zero_grad(), then loss.backward(), then step().
If you did, make a new optimiser for this model."""

LEFT_OUT = """\
The loss depends on {leaf}, which was added or unfrozen after the optimiser was made.
To train it, make a new optimiser from model.parameters().
To leave it as it is, freeze it: layer.freeze(), or tensor.requires_grad = False."""


class Watcher:
    """Is told of every backward pass, on behalf of one optimiser."""

    seen_by_replay = ()  # it changes no result

    def __init__(self, parameters: list[Node]) -> None:
        self.parameters, self.born = parameters, next(clock)
        self.reached, self.left_out = False, ""
        self.when_missed: list[Any] = []  # the gradients as they were when a pass went elsewhere
        graph.watchers.add(self)

    def __reduce__(self) -> Any:
        return Watcher, (self.parameters,)  # so that a copy is told too

    def notice(self, nodes: list[Node]) -> None:
        mine = set(self.parameters)
        if mine.isdisjoint(nodes):
            self.when_missed = [] if self.reached else self._gradients()
            return
        self.reached, self.when_missed = True, []
        # To leave out what a model already had is a choice. What it gained since is an oversight.
        for x in nodes if hasattr(nodes[-1], "_owner") else ():
            if x._owner and x not in mine and (x._born > self.born or x._was_frozen):
                held = any(x in set(other.parameters) for other in graph.watchers)
                if x.requires_grad and not held:
                    self.left_out = module_checks.described(x)

    def require_reached(self) -> None:
        when_missed, left_out = self.when_missed, self.left_out
        self.reached, self.left_out, self.when_missed = False, "", []
        if left_out:
            raise RuntimeError(LEFT_OUT.format(leaf=left_out))
        if when_missed and all(map(operator.is_, when_missed, self._gradients())):
            raise RuntimeError(ANOTHER_MODEL)  # and no gradient was set by hand
        for p in self.parameters:
            if p.grad is not None:
                return
        if any(p.requires_grad for p in self.parameters):
            raise RuntimeError(NO_GRADIENT)

    def _gradients(self) -> list[Any]:
        return [p.grad for p in self.parameters]


def require_trainable(
    loss: Node, listed: list[Node], in_model: list[Node], in_optimiser: list[Node]
) -> None:
    """The Trainer's check, for any model and optimiser. `in_model` is from before it computed."""
    reached = {id(x): x for x in graph.topological_order(loss)}
    trained, known = set(map(id, in_optimiser)), set(map(id, [*listed, *in_model]))
    for x in in_model:
        if x._prev and id(x) in reached and id(x) not in trained and type(x) is not Tied:
            raise RuntimeError(module_checks.COMPUTED.format(name="Something that the model holds"))
    if trained and not trained & set(reached):
        raise RuntimeError(ANOTHER_MODEL)
    has_strangers = trained - known - set(reached)
    for key, x in reached.items():
        if key in trained or x._prev:
            continue
        if key not in known and getattr(x, "requires_grad", False):
            leaf = module_checks.described(x)
            raise RuntimeError(module_checks.UNLISTED.format(model="The model", leaf=leaf))
        if has_strangers and any(x is p for p in listed):
            raise RuntimeError(LEFT_OUT.format(leaf="a parameter"))
