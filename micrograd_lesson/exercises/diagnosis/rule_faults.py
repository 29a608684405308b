"""Faults of one operation's rule, told apart by how its `_backward` answers the probe."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from micrograd_lesson.exercises.diagnosis.expressions import Expression, input_names
from micrograd_lesson.exercises.diagnosis.findings import Example, Finding
from micrograd_lesson.exercises.diagnosis.forward_faults import Form
from micrograd_lesson.exercises.diagnosis.operations import OPERATIONS
from micrograd_lesson.exercises.diagnosis.trials import Bench, Trial, agree, walk_rightly
from micrograd_lesson.exercises.unfinished import is_stub
from micrograd_lesson.gradcheck import numerical_gradient
from micrograd_lesson.tracing.outline import walk
from micrograd_lesson.tracing.probe import PRELOAD, Response, probe


@dataclass(frozen=True)
class Reading:
    """How the rule treats one operand at one point, beside that operand's true slope."""

    point: tuple[float, ...]
    name: str
    place: int  # in `point`
    slope: float
    seen: Response
    louder: Response  # the same again, with every upstream gradient doubled, if it sent nothing


def check_rule(bench: Bench, form: Form, helpers: list[str]) -> None:
    """`helpers` are those of + and * that an example may use."""
    readings = [reading for point in form.points for reading in _read(bench, form, point)]
    for kind, wrong in _symptoms(readings):
        if not wrong:
            continue
        first, detail = wrong[0], ""
        example = _smallest_example(bench, form, first.point, helpers)
        if kind == "never attached":
            raise _name_silence(bench, form, example)
        if kind == "local":
            kind, detail = _name_local(form, first.name, readings)
        if kind == "no gradient" and not bench.rules_are_hidden:
            # In an operation of several nodes, the last one may be the only silent one.
            rule = bench.trial(*form.at(first.point)).forward()._backward
            if rule is None or is_stub(rule):
                raise _name_silence(bench, form, example)
        raise bench.finding(kind, example, first.name, detail)
    if bench.rules_are_hidden:  # then adding up is the walk's job
        return
    if len(form.points[0]) == 2 and not form.number:
        trial = bench.trial((form.operation, "a", "a"), 3.0)
        if not trial.has_right_gradients():
            raise bench.finding("same operand twice", trial.gradient_example())
    if helpers:
        _check_one_step(bench, form, helpers[0])


def _check_one_step(bench: Bench, form: Form, helper: str) -> None:
    """A rule that also runs its inputs' rules sends twice as much through a computed input."""
    alone, *numbers = form.at(form.points[0])
    for name in input_names(alone):
        deeper = tuple((helper, name, "c") if part == name else part for part in alone)
        trial = bench.trial(deeper, *[*numbers, 0.0][:2], 4.0)
        if trial.slope("c") and agree(trial.gradients()["c"], 2 * trial.slope("c")):
            raise bench.finding("rule recurses", trial.gradient_example())


def _read(bench: Bench, form: Form, point: tuple[float, ...]) -> Iterator[Reading]:
    trial = bench.trial(*form.at(point))
    out = trial.forward()
    leaves = [trial.nodes[name] for name in trial.inputs]
    if any(out is leaf for leaf in leaves):  # a ReLU, or a power of 1, may hand back its operand
        return
    # An operation may be several nodes, as when a - b is a + (-b). Probe them as one.
    whole = SimpleNamespace(_prev=leaves, grad=0.0)
    whole._backward = lambda: _send(bench, trial, out, whole.grad)
    responses = louder = probe(whole, walk(out))
    if not all(response.local for response in responses):
        whole._backward = lambda: _send(bench, trial, out, 2 * whole.grad)
        louder = probe(whole, walk(out))
    for name, *seen in zip(trial.inputs, responses, louder):
        yield Reading(point, name, trial.expression.index(name) - 1, trial.slope(name), *seen)


def _send(bench: Bench, trial: Trial, out: Any, upstream: float) -> None:
    trial.went_back = True
    walk_rightly(out, upstream)
    for name, x in trial.inputs.items():
        if (data := trial.nodes[name].data) != x:
            example = Example(
                trial.code("out.backward()"), {f"{name}.data": x}, {f"{name}.data": data}
            )
            raise bench.finding("changed in place", example, name)


def _symptoms(readings: list[Reading]) -> Iterator[tuple[str, list[Reading]]]:
    """Each kind of fault with the readings that show it, the most basic first."""

    def where(test: Callable[[Response], Any]) -> list[Reading]:
        return [reading for reading in readings if test(reading.seen)]

    if not where(lambda seen: seen.touched):
        yield "never attached", [reading for reading in readings if reading.slope]
    yield "upstream forgotten", where(lambda seen: seen.ignores_upstream and abs(seen.local) > 1e-9)
    # The operand's own gradient may have been taken for the upstream one.
    deaf = [r for r in readings if not r.seen.local and r.seen.preloaded == r.louder.preloaded]
    yield "upstream forgotten", [r for r in deaf if r.seen.preloaded not in (PRELOAD, 0)]
    yield "overwrites", where(lambda seen: seen.overwrites)
    yield "upstream misused", where(lambda seen: not agree(seen.doubled, 2 * seen.local))
    yield "bad accumulation", where(lambda seen: not agree(seen.preloaded, PRELOAD + seen.local))
    yield "local", [r for r in readings if not agree(r.seen.local, r.slope)]


def _name_silence(bench: Bench, form: Form, example: Example) -> Finding:
    trial = bench.trial(*form.at(form.points[0]))
    rule, default = trial.forward()._backward, getattr(bench.cls(1.0), "_backward", None)
    code, default_code = (getattr(function, "__code__", None) for function in (rule, default))
    if rule is ... or (is_stub(rule) and code is not default_code):  # attached, and still empty
        raise NotImplementedError
    if rule is None and default is not None:
        return bench.finding("called not stored", example)
    on_operand = any(
        is_stub(default) and not is_stub(getattr(trial.nodes[name], "_backward", None))
        for name in trial.inputs
    )
    detail = "Here it has landed on an input." * on_operand
    return bench.finding("never attached", example, detail=detail)


def _name_local(form: Form, name: str, readings: list[Reading]) -> tuple[str, str]:
    """Which known slip would give just the local derivatives that were seen for one operand?"""
    operation = OPERATIONS[form.operation]
    own = [reading for reading in readings if reading.name == name]
    place, pair = own[0].place, len(own[0].point) == 2

    def slopes(*point: float) -> list[float]:
        return numerical_gradient(operation.meaning, *point, engine=float)

    def fits(slip: Callable[[Reading], float], among: list[Reading] = own) -> bool:
        compared = 0
        for reading in among:
            try:
                if not agree(reading.seen.local, slip(reading)):
                    return False
                compared += 1
            except (ArithmeticError, TypeError, ValueError):  # the slip has no real value here
                continue
        return compared >= 2

    def at_output(reading: Reading, replaced: int) -> float:
        point = list(reading.point)
        point[replaced] = operation.meaning(*point)
        return slopes(*point)[place]

    if fits(lambda r: 0):
        stolen = any(not agree(r.seen.local, r.slope) for r in readings if r.name != name)
        return "no gradient", "Is its contribution going to the other input?" * stolen
    if form.operation == "relu" and fits(lambda r: 1):
        return "both sides", ""
    if pair and not form.number and fits(lambda r: slopes(*r.point)[1 - r.place], readings):
        return "swapped", ""
    if fits(lambda r: -r.slope):
        return "wrong sign", ""
    if pair and (
        fits(lambda r: slopes(*r.point)[1 - place])
        or fits(lambda r: slopes(*r.point[::-1])[place])
        or fits(lambda r: slopes(*r.point[::-1])[1 - place])
    ):
        return "swapped", ""
    mixed_up = operation.mixed_up
    if (
        (mixed_up and fits(lambda r: mixed_up(*r.point)))
        or fits(lambda r: at_output(r, 0))
        or fits(lambda r: at_output(r, -1))
    ):
        return "input for output", ""
    if form == Form("**", "right"):
        right = {r.point[1] for r in own} - {0}
        right -= {r.point[1] for r in own if not agree(r.seen.local, r.slope)}
        if len(right) == 1:
            return "one exponent", f"{right.pop():g}"
    return "wrong derivative", ""


def _smallest_example(
    bench: Bench, form: Form, point: tuple[float, ...], helpers: list[str]
) -> Example:
    """The operation alone if that goes wrong; else with a gradient from above, or a second use."""
    alone, *numbers = form.at(point)
    names = "abc"[: len(numbers) + 1]
    candidates: list[Expression] = [alone]
    if len(numbers) == 2:
        candidates.append((form.operation, "a", "a"))
    candidates += [(op, alone, name) for name in reversed(names) for op in helpers]
    candidates += [(op, alone, alone) for op in helpers]
    for expression in candidates:
        if expression == ("**", "a", "a") and numbers[0] <= 0:
            continue
        trial = bench.trial(expression, *numbers, 4.0)
        if not trial.has_right_gradients():
            return trial.gradient_example()
    return Example(bench.trial(alone, *numbers).code("out.backward()"))
