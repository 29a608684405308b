"""Faults of `backward` itself, told apart by whose turn comes when on a few small graphs."""

import inspect
import traceback
from typing import Any, NamedTuple

from micrograd_lesson.exercises.diagnosis.expressions import Expression, as_code, on_nodes
from micrograd_lesson.exercises.diagnosis.findings import Example
from micrograd_lesson.exercises.diagnosis.trials import Bench, Trial, agree
from micrograd_lesson.exercises.unfinished import is_stub
from micrograd_lesson.graph import Node
from micrograd_lesson.tracing.outline import walk
from micrograd_lesson.tracing.recorder import Recorder

NUMBERS = (2.0, -3.0, 4.0, 0.5)


class Turn(NamedTuple):
    """One call of a node's `_backward`."""

    node: int  # its place in topological order
    upstream: Any
    depth: int  # of Python's call stack


def check_walk(bench: Bench, helpers: list[str]) -> None:
    """`helpers` are those of + and * whose rules are right."""
    if is_stub(bench.cls.backward):  # type: ignore[attr-defined]
        raise NotImplementedError
    plus, times = helpers[0], helpers[-1]
    h = (times, "a", "b")
    chain = (times, h, "c")
    # These two go wrong in the same way whichever branch is taken first, as it must be for a
    # class that keeps children in a set.
    diamond = (plus, (times, h, "c"), (times, "c", h))
    lopsided = (plus, h, (times, chain, "d"))
    _check_it_ends(bench, h)
    if bench.rules_are_hidden:
        _check_chain_rule(bench, plus, chain)
    for expression in (h, chain, diamond, lopsided):
        if expression == chain:
            _check_repeatable(bench, chain)
        # What fails with a right walk too is a rule's fault, which the random search will find.
        is_fair = bench.trial(expression, *NUMBERS).has_right_gradients()
        if not is_fair and not (bench.rules_are_hidden and expression == h):
            continue
        trial = bench.trial(expression, *NUMBERS, own_walk=True)
        if not trial.has_right_gradients():
            example = trial.gradient_example()
            if trial.nodes[expression].grad is ...:
                raise NotImplementedError
            raise bench.finding(_name(bench, trial, chain, lopsided), example)
    _check_second_call(bench, h)


def _check_it_ends(bench: Bench, expression: Expression) -> None:
    try:
        bench.trial(expression, *NUMBERS, own_walk=True).gradients()
    except RecursionError as error:
        walk_itself = inspect.unwrap(bench.cls.backward).__code__  # type: ignore[attr-defined]
        frames = traceback.walk_tb(error.__traceback__)
        if sum(frame.f_code is walk_itself for frame, _ in frames) < 3 or bench.rules_are_hidden:
            raise
        raise bench.finding("calls backward", error=error) from None


def _check_chain_rule(bench: Bench, plus: str, chain: Expression) -> None:
    """Where `backward` multiplies and adds for every operation, these two slips are its own."""
    trial = bench.trial(chain, *NUMBERS, own_walk=True)
    if chain[0] == "*" and trial.gradients() == {"a": NUMBERS[1], "b": NUMBERS[0], "c": -6.0}:
        turns, _ = _turns(trial)
        if [turn.upstream for turn in turns] != [1, 1]:
            raise bench.finding("walk forgets upstream", trial.gradient_example())
    trial = bench.trial((plus, "a", "a"), *NUMBERS, own_walk=True)
    if agree(2 * trial.gradients()["a"], trial.slope("a")):
        trial = bench.trial((plus, chain[1], "a"), *NUMBERS, own_walk=True)
        raise bench.finding("walk overwrites", trial.gradient_example())


def _check_repeatable(bench: Bench, chain: Expression) -> None:
    """A set's order follows memory addresses, so the graphs are all kept, to vary those."""
    trials = [bench.trial(chain, *NUMBERS, own_walk=True) for _ in range(60)]
    if len({str(trial.gradients()) for trial in trials}) > 1:
        example = Example(trials[0].code_so_far(), {"a.grad": "one result"}, {"a.grad": "several"})
        raise bench.finding("no fixed order", example)


def _turns(trial: Trial) -> tuple[list[Turn], list[Node]]:
    """Run `backward` on a fresh graph, and note each turn of a computed node."""
    nodes = walk(trial.forward())
    computed = [i for i, node in enumerate(nodes) if node._prev]
    turns = [
        Turn(computed.index(call.node), call.before[call.node], call.depth)
        for call in Recorder(nodes).run(lambda out: out.backward())
        if call.node is not None
    ]
    return turns, [nodes[i] for i in computed]


def _name(bench: Bench, trial: Trial, chain: Expression, lopsided: Expression) -> str:
    turns, nodes = _turns(trial)
    if not turns:
        return "unnamed" if bench.rules_are_hidden else "never called"
    order, root = [turn.node for turn in turns], len(nodes) - 1
    if any(turn.node == root and turn.upstream != 1 for turn in turns[:1]):
        return "seed"
    along_chain, _ = _turns(bench.trial(chain, *NUMBERS, own_walk=True))
    if chain[0] == "*" and [turn.upstream for turn in along_chain] == [1, 1]:
        return "reseeds"
    if len(set(order)) < len(nodes):
        return "skips nodes"
    if order[0] != root:
        return "not reversed" if order[-1] == root else "wrong order"
    if order == list(reversed(range(len(nodes)))):
        return "unnamed"
    if len({turn.depth for turn in turns}) > 1:
        return "recursion"

    # In `lopsided`, node 0 is one step from the root (3), and also three steps, through 2 and 1.
    turns, _ = _turns(bench.trial(lopsided, *NUMBERS, own_walk=True))
    long_way = [turn.node for turn in turns]
    # In the diamond, node 0 is used by both 1 and 2.
    waits_in_diamond = trial.expression == lopsided or order.index(0) > 2
    if waits_in_diamond and long_way.index(0) < long_way.index(1):
        return "breadth first"
    if len(nodes) > 2 and order.count(0) > 1 and order.count(root) == 1:
        return "no visited set"
    return "recursion" if len(order) == len(nodes) and not waits_in_diamond else "wrong order"


def _check_second_call(bench: Bench, expression: Expression) -> None:
    """With the gradients back at zero, a second pass has to give what the first one did."""
    for rebuilt in (True, False):
        trial = bench.trial(expression, *NUMBERS, own_walk=True)
        first = trial.gradients()
        out, leaves = trial.nodes[expression], {name: trial.nodes[name] for name in first}
        if rebuilt:
            out = on_nodes(expression, leaves)[expression]
        elif not out._prev:  # it frees its graph after one pass, as PyTorch does
            return
        for node in walk(out):
            node.grad = 0.0
        out.backward()
        second = {name: trial.gradient(name) for name in first}
        if not all(agree(second[name], first[name]) for name in first):
            again = as_code(expression) if rebuilt else ["out.grad = 0"]
            code = trial.code("out.backward()", "a.grad = b.grad = 0", *again, "out.backward()")
            expected, actual = ({f"{n}.grad": g for n, g in run.items()} for run in (first, second))
            raise bench.finding("remembers", Example(code, expected, actual))
