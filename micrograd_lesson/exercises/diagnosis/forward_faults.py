"""Faults of the forward pass: of a new node, of an operation's result, and of what it records."""

import math
import operator
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from micrograd_lesson.exercises.comparing import describe
from micrograd_lesson.exercises.diagnosis.findings import Example, is_gap
from micrograd_lesson.exercises.diagnosis.operations import OPERATIONS, PAIRS
from micrograd_lesson.exercises.diagnosis.trials import Bench, Trial, agree
from micrograd_lesson.exercises.unfinished import is_stub
from micrograd_lesson.tracing.outline import walk
from micrograd_lesson.tracing.probe import as_float

NEEDS_COMMA = "they should come as a tuple, and a tuple of one needs its comma."


@dataclass(frozen=True)
class Form:
    """One way to use an operation: on nodes, or with a plain number on the "left" or "right"."""

    operation: str
    number: str = ""

    @property
    def method(self) -> str:
        operation = OPERATIONS[self.operation]
        return operation.reflected if self.number == "left" else operation.method

    @property
    def points(self) -> list[tuple[float, ...]]:
        if self.operation == "**" and self.number != "right":  # the exponent gets a gradient
            return [(abs(x), y) for x, y in PAIRS]
        return list(OPERATIONS[self.operation].points)

    def at(self, point: tuple[float, ...]) -> tuple[Any, ...]:
        """The expression, followed by the numbers for its inputs."""
        if self.number == "left":
            return (self.operation, _as_typed(point[0]), "a"), point[1]
        if self.number == "right":
            return (self.operation, "a", _as_typed(point[1])), point[0]
        return (self.operation, *"ab"[: len(point)]), *point


def _as_typed(x: float) -> float:
    return int(x) if x == int(x) else x  # 2, and not 2.0: an engine has to take both kinds


def check_leaf(bench: Bench) -> None:
    made = f"{bench.cls.__name__}(2.5)"
    example = Example(f"a = {made}")
    try:
        leaf = bench.cls(2.5)
    except TypeError as error:
        problem = f"`{made}` should make a node, but raised TypeError: {describe(error)}."
        if "'ellipsis'" in problem:
            raise
        raise bench.finding("constructor", example, detail=problem, error=error) from None
    if any(getattr(leaf, name, None) is ... for name in ("data", "grad", "_prev")):
        raise NotImplementedError
    if as_float(getattr(leaf, "data", None)) != 2.5:
        problem = f"`{made}` does not keep its number in `.data`."
    elif getattr(leaf, "grad", None) not in (0, None):
        problem = f"`{made}` starts with a gradient of {describe(leaf.grad)}, and every "
        problem += "contribution will be added to that."
    elif getattr(leaf, "_prev", ()):
        problem = f"`{made}` was made from nothing, but its `_prev` is not empty."
    else:
        return
    raise bench.finding("constructor", example, detail=problem)


def check_forward(bench: Bench, form: Form) -> None:
    for point in form.points:
        trial = bench.trial(*form.at(point))
        out = _result(bench, form, trial)
        _check_operands_unchanged(bench, trial)
        if not agree(as_float(out.data), trial.value()):
            raise _name_wrong_value(bench, form, trial, out)
        _check_children(bench, form, trial, out)
        if not isinstance(out, bench.cls) and set(dir(bench.cls)) - set(dir(out)) & _METHODS:
            raise bench.finding("wrong class")
    if len(form.points[0]) == 2 and not form.number:
        _check_augmented(bench, form.operation)


_METHODS = {"backward", *(operation.method for operation in OPERATIONS.values())}


def _result(bench: Bench, form: Form, trial: Trial) -> Any:
    try:
        out = trial.forward()
    except (AttributeError, TypeError, AssertionError) as error:
        if not is_gap(error):
            _name_error(bench, form, error)
        raise
    blank = is_stub(getattr(bench.cls, form.method))
    if out is ... or getattr(out, "data", None) is ... or (out is None and blank):
        raise NotImplementedError
    if not hasattr(out, "data") or isinstance(out, float):
        kind = "None" if out is None else f"a plain {type(out).__name__}"
        raise bench.finding("no result", detail=kind)
    return out


def _name_error(bench: Bench, form: Form, error: Exception) -> None:
    """Raise a finding if the error is the mark of a known mistake."""
    if str(error) == f"'{bench.cls.__name__}' object is not iterable":
        raise bench.finding("children not recorded", detail=NEEDS_COMMA, error=error) from None
    on_left = re.match(r"unsupported operand .* for ([-+*/]+).*: '(int|float)' and", str(error))
    if on_left and not hasattr(bench.cls, method := OPERATIONS[on_left[1]].reflected):
        bench.operation = on_left[1]
        detail = f"`{method}`. Your `{form.method}` relies on it"
        raise bench.finding("missing reflected", detail=detail, error=error) from None
    tripped = isinstance(error, AssertionError) or re.search("'(int|float)'", str(error))
    if form.number and tripped and (form.operation != "**" or isinstance(error, AttributeError)):
        raise bench.finding("not wrapped", error=error) from None


def _check_operands_unchanged(bench: Bench, trial: Trial) -> None:
    for name, x in trial.inputs.items():
        node = trial.nodes[name]
        if node.data != x or getattr(node, "_prev", ()):
            children = len(getattr(node, "_prev", ()))
            seen = {f"{name}.data": as_float(node.data), f"len({name}._prev)": children}
            example = Example(trial.code(), dict(zip(seen, (x, 0))), seen)
            raise bench.finding("changed in place", example, name)


def _name_wrong_value(bench: Bench, form: Form, trial: Trial, out: Any) -> Exception:
    def is_reversed(point: tuple[float, ...]) -> bool:
        got = as_float(bench.trial(*form.at(point)).forward().data)
        backwards = OPERATIONS[form.operation].meaning(*reversed(point))
        return not isinstance(backwards, complex) and agree(got, backwards)

    example = trial.value_example()
    if len(form.points[0]) == 2 and all(map(is_reversed, form.points[:3])):
        detail = "With the number on the left, which side is `self` on?" * (form.number == "left")
        return bench.finding("reversed", example, detail=detail)
    detail = ""
    if math.isnan(as_float(out.data)):
        detail = "Its `.data` should be a plain number."
    return bench.finding("wrong value", example, detail=detail)


def _check_children(bench: Bench, form: Form, trial: Trial, out: Any) -> None:
    children = getattr(out, "_prev", None)
    if children is ... or (isinstance(children, Collection) and any(c is ... for c in children)):
        raise NotImplementedError
    if not isinstance(children, Collection):
        detail = "there is no such attribute, or it is None." if children is None else NEEDS_COMMA
        raise bench.finding("children not recorded", detail=detail)
    if not all(hasattr(child, "_prev") for child in children):
        detail = "it holds something that is not a node."
        raise bench.finding(
            "not wrapped" if form.number else "children not recorded", detail=detail
        )
    reached = walk(out)
    for name in trial.inputs:
        # An operand that makes no difference, as on ReLU's flat side, may be left out.
        if not any(node is trial.nodes[name] for node in reached) and trial.slope(name):
            question = f"{name} is recorded"
            example = Example(
                trial.code(), {question: True}, {question: False}, lambda: trial.stepper(False)
            )
            detail = f"there is no way back from `out` to `{name}`."
            raise bench.finding("children not recorded", example, detail=detail)


def _check_augmented(bench: Bench, operation: str) -> None:
    """`out += b` must not change the node that `out` stood for, which `a` still names."""
    method = OPERATIONS[operation].method.replace("__", "__i", 1)
    if hasattr(bench.cls, method):
        a, b = bench.cls(2.0), bench.cls(3.0)
        getattr(operator, method)(a, b)
        if a.data != 2.0:
            name = bench.cls.__name__
            code = f"a = {name}(2.0)\nout = a\nout {operation}= {name}(3.0)"
            example = Example(code, {"a.data": 2.0}, {"a.data": as_float(a.data)})
            raise bench.finding("changed in place", example, "a")
