"""Examine a learner's step of gradient descent, by watching what it does to a model."""

import math
import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

from micrograd_lesson._support.time_limit import TookTooLong, run_guarded
from micrograd_lesson.exercises.comparing import describe
from micrograd_lesson.exercises.diagnosis import mistakes
from micrograd_lesson.exercises.diagnosis.findings import (
    Example,
    Finding,
    error_in_words,
    guarded,
)
from micrograd_lesson.exercises.diagnosis.problems import Problem, names_in
from micrograd_lesson.exercises.diagnosis.report import Report, require_ok
from micrograd_lesson.exercises.unfinished import is_stub
from micrograd_lesson.tracing.probe import as_float

__all__ = ["diagnose_training"]

Step = Callable[[Any, Any, Any, float], Any]


def diagnose_training(
    step: Step,
    *,
    lr: float | None = None,
    model: Any = None,
    xs: Iterable[Any] | None = None,
    ys: Iterable[Any] | None = None,
) -> Report:
    """Try `step(model, xs, ys, lr)`, one step of gradient descent on the mean squared error.

    With `lr`, judge that rate too. With `model`, `xs` and `ys`, use a copy of your own problem
    in place of a small built-in one.
    """
    if lr is not None and not (isinstance(lr, numbers.Real) and 0 < lr < math.inf):
        raise ValueError(f"lr must be a number above zero, such as 0.1, not {lr!r}.")
    problem = Problem(model, xs, ys)
    try:
        if not callable(step):
            raise _finding("not a function", detail=describe(step))
        watcher = _Watcher(step, problem)
        watcher.check_parameters()
        watcher.check_steps()
        if lr is not None:
            watcher.check_rate(lr)
    except Finding as finding:
        if finding.unwritten:
            return Report(missing=("step",), lacking=("step",))
        return Report((finding,))
    return Report(right=("loss", "zero_grad", "backward", "update", *["rate"] * (lr is not None)))


def require_training(step: Step, **options: Any) -> None:
    """For a lesson's checker: raise what `check` shows, unless the step is right."""
    require_ok(diagnose_training(step, **options))


def _finding(
    kind: str, example: Example | None = None, name: str = "", detail: str = ""
) -> Finding:
    words = mistakes.TRAINING[kind].format(name=f"`{name}`", detail=detail).strip()
    return Finding(mistakes.PART_AT_FAULT.get(kind, "update"), kind, words, example or Example())


@dataclass
class _Move:
    """What one call of the step did. Each list has an entry for each parameter."""

    lr: float
    names: list[str]
    slopes: list[float]  # the true gradients, before the step
    before: list[Any]
    after: list[Any]
    found: list[float] | None  # the gradients after the step's last backward pass, if it ran one
    left: list[float]  # and when it returned

    @property
    def changes(self) -> list[float]:
        return [as_float(new) - as_float(old) for old, new in zip(self.before, self.after)]

    @property
    def steepest(self) -> int:
        return max(range(len(self.slopes)), key=lambda i: abs(self.slopes[i]))

    @property
    def scale(self) -> float:
        """1 for descent on the mean of the squares; for their sum, the number of samples."""
        return self.changes[self.steepest] / (-self.lr * self.slopes[self.steepest])

    def misfits(self, amounts: list[float], factor: float) -> list[int]:
        """The parameters whose amount is not `factor` times their true gradient."""
        slack = 1e-5 * abs(factor * self.slopes[self.steepest]) + 1e-14
        pairs = enumerate(zip(amounts, self.slopes))
        return [i for i, (got, slope) in pairs if not abs(got - factor * slope) <= slack]

    def finding(
        self, kind: str, i: int | None = None, scale: float = 1, calls: int = 1, detail: str = ""
    ) -> Finding:
        i = self.steepest if i is None else i
        code = [f"p = {self.names[i]}", *[f"step(model, xs, ys, {self.lr:g})"] * calls]
        what = "change in p.data" if calls == 1 else "second change in p.data"
        expected = -self.lr * scale * self.slopes[i]
        example = Example("\n".join(code), {what: expected}, {what: self.changes[i]})
        return _finding(kind, example, self.names[i], detail)


class _Watcher:
    def __init__(self, step: Step, problem: Problem) -> None:
        self.step, self.problem = step, problem
        self.size = len(list(problem.model.parameters())) * len(problem.xs)
        self.seconds = 1 + self.size / 5000
        outputs, samples = len(problem.targets), len(problem.xs)
        # A mean or a sum, with or without the half that cancels the square's 2.
        self.scales = [n * half for n in (1, outputs, outputs / samples) for half in (1, 0.5)]

    def call(self, model: Any, lr: float) -> None:
        self.step(model, list(self.problem.xs), list(self.problem.ys), lr)

    def watch(self, model: Any, lr: float) -> _Move:
        parameters, known = list(model.parameters()), names_in(model)
        names = [known.get(id(p), f"model.parameters()[{i}]") for i, p in enumerate(parameters)]
        slopes, before = self.problem.gradients(model), [p.data for p in parameters]
        engine, passes = type(parameters[0]), []
        real_backward = engine.backward

        def backward(root: Any) -> None:
            real_backward(root)
            passes.append([as_float(p.grad) for p in parameters])

        unwiped = {id(p) for p in parameters}
        real_set: Any = engine.__setattr__

        def set_attribute(node: Any, name: str, value: Any) -> None:
            real_set(node, name, value)
            if id(node) in unwiped and name == "data" and value == 0:
                unwiped.remove(id(node))

        example = Example(f"step(model, xs, ys, {lr:g})")
        with mock.patch.multiple(engine, backward=backward, __setattr__=set_attribute):
            guarded(partial(self.call, model, lr), self.seconds, partial(_finding, example=example))
        if not unwiped:
            raise _finding("data cleared", example)
        now = list(model.parameters())
        for name, p in zip(names, now):
            if p.data is ... or p.grad is ...:
                raise Finding("step", "raises", "", unwritten=True)
            if p._prev or hasattr(p.data, "_prev"):
                raise _finding("update in the graph", example, name)
        after, left = [p.data for p in now], [as_float(p.grad or 0) for p in now]
        return _Move(lr, names, slopes, before, after, passes[-1] if passes else None, left)

    def check_parameters(self) -> None:
        model = self.problem.model
        if unlisted := self.problem.unlisted(model):
            name = names_in(model).get(
                id(unlisted[0]), f"a node that holds {describe(unlisted[0].data)}"
            )
            more = f" The same goes for {len(unlisted) - 1} more." * (len(unlisted) > 1)
            raise _finding("not in parameters", name=name, detail=more)

    def check_steps(self) -> None:
        with self.problem.fresh_model() as model:
            steepest = max(map(abs, self.problem.gradients(model)), default=0)
            if not 1e-9 < steepest < math.inf:
                raise ValueError(
                    "This model's gradients are all zero, or are not finite, so no step could "
                    "improve it. Build a new model, or leave out model= to try the step alone."
                )
            lr = 0.01 / 10 ** max(0, math.floor(math.log10(steepest)))  # too small to overshoot
            first = self.watch(model, lr)
        self.check_that_it_moves(first)
        with self.problem.fresh_model() as model:
            self.check_direction(first, self.watch(model, lr / 2))
        with self.problem.fresh_model() as model:
            self.watch(model, lr)
            second = self.watch(model, lr)
        if wrong := second.misfits(second.changes, -lr * first.scale):
            stale = second.found and any(
                not math.isclose(
                    got * first.slopes[i], first.found[i] * second.slopes[i], rel_tol=1e-4
                )
                for i, got in enumerate(second.found)
                if i in wrong and first.found
            )
            kind = "no zero_grad" if stale else "wrong direction"
            raise second.finding(kind, wrong[0], first.scale, calls=2)

    def check_that_it_moves(self, move: _Move) -> None:
        if any(move.changes):
            return
        # Even adding zero makes a new float, so `is` shows whether .data was assigned at all.
        assigned = any(old is not new for old, new in zip(move.before, move.after))
        if not any(move.found or move.left):
            finding = move.finding("no backward")
            finding.unwritten = is_stub(self.step)
            raise finding
        if not assigned:
            raise move.finding("rebinds")
        raise move.finding("update too early" if any(move.left) else "zeroed too late")

    def check_direction(self, move: _Move, slower: _Move) -> None:
        largest = abs(move.slopes[move.steepest])
        still = [
            i
            for i, change in enumerate(move.changes)
            if not change and abs(move.slopes[i]) > 1e-6 * largest
        ]
        usual = min(self.scales, key=lambda scale: abs(scale - abs(move.scale)))
        if still:
            more = f" The same goes for {len(still) - 1} more." * (len(still) > 1)
            raise move.finding("left out", still[0], usual if move.scale else 1, detail=more)
        if wrong := move.misfits(move.changes, -move.lr * move.scale):
            after = [as_float(x) for x in move.after]
            lost = not move.misfits(after, after[move.steepest] / move.slopes[move.steepest])
            raise move.finding("overwrites" if lost else "wrong direction", wrong[0])
        if move.scale < 0:
            raise move.finding("wrong sign", scale=usual)
        if math.isclose(slower.scale, 2 * move.scale, rel_tol=1e-4):  # it has a rate of its own
            if (rate := move.lr * move.scale) > 1.001 * max(self.scales):
                detail = f"the step moves by {rate:.3g} times the gradient, whatever `lr` is."
                raise move.finding("rate too large", detail=detail)
            raise (slower if math.isclose(move.scale, usual) else move).finding("rate ignored")
        if not math.isclose(move.scale, usual, rel_tol=1e-4):
            if move.scale > 2 * max(self.scales):
                detail = f"the step is {move.scale:.5g} times as long as `lr` asks for."
                raise move.finding("rate too large", detail=detail)
            raise move.finding("wrong size", detail=f"{move.scale:.3g}")

    def check_rate(self, lr: float) -> None:
        steps = min(40, max(5, 100_000 // self.size))
        start, reached = self.problem.loss(self.problem.model), self.loss_after(steps, lr)
        # Too small a rate is slow, never wrong: this one fails only if a smaller one beats it.
        for smaller in dict.fromkeys((lr / 10, min(lr / 100, 0.01))):
            better = self.loss_after(steps, smaller)
            if reached > min(start, 1.5 * better + 1e-4 * start):
                end = "overflows" if reached == math.inf else f"goes to {reached:.3g}"
                detail = f"in {steps} steps at {lr:g}, the loss starts at {start:.3g} and {end}."
                if better < start:
                    detail += f" At {smaller:g} it falls to {better:.3g}."
                code = f"for _ in range({steps}):\n    step(model, xs, ys, {lr:g})"
                rows = {"loss": f"< {min(start, better):.3g}"}, {"loss": f"{reached:.3g}"}
                raise _finding("rate too large", Example(code, *rows), detail=detail)

    def loss_after(self, steps: int, lr: float) -> float:
        with self.problem.fresh_model() as model:
            try:
                for _ in range(steps):
                    run_guarded(partial(self.call, model, lr), self.seconds)
                loss = self.problem.loss(model)
            except ArithmeticError:  # a learner's engine may raise where ours gives inf
                return math.inf
            except Exception as error:
                kind = "endless loop" if isinstance(error, TookTooLong) else "raises"
                raise _finding(kind, detail=error_in_words(error)) from None
        return loss if loss < 1e100 else math.inf
