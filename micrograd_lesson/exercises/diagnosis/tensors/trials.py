"""Run one case on a learner's class and on the package's Tensor, and keep what each gives."""

import math
import re
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from micrograd_lesson._support.time_limit import TookTooLong, run_guarded
from micrograd_lesson.exercises.diagnosis.array_faults import Slopes, differences, short_numbers
from micrograd_lesson.exercises.diagnosis.findings import Example
from micrograd_lesson.exercises.diagnosis.first_wrong_step import FIRST
from micrograd_lesson.exercises.diagnosis.tensors.cases import Case
from micrograd_lesson.tensor import Tensor, concat, softmax
from micrograd_lesson.tensor.arrays import Array
from micrograd_lesson.tracing.adapter import adapted_node
from micrograd_lesson.tracing.outline import walk

SECONDS = 2
OURS = {"concatenate": concat, "softmax": softmax}
# Ways to send `out` a gradient, the most telling first. A class may lack what some of them use.
ENDINGS = ("(out * g).sum()", "(out * g)", "out.sum()", "out")


def misses(right: Array, got: Array) -> Array:
    """Where they differ by more than float32's rounding."""
    return ~(abs(got - right) <= 2e-4 * abs(right) + 2e-5)


def fits(right: Array, got: Array) -> bool:
    return np.shape(got) == np.shape(right) and not misses(right, got).any()


def holds_data(thing: Any) -> bool:
    return hasattr(thing, "data") and not isinstance(thing, np.ndarray | np.generic)


class Trial:
    """With no `ending`, it is the forward pass alone."""

    def __init__(
        self,
        cls: Any,
        functions: Mapping[str, Any],
        case: Case,
        ending: str = "",
        dtype: Any = np.float64,
    ) -> None:
        self.cls, self.functions, self.case, self.ending = cls, functions, case, ending
        *steps, last = case.code.split("; ")
        self.lines = [*steps, f"out = {last}"]
        self.program = compile("\n".join(self.lines), "<string>", "exec")
        rng = np.random.default_rng(len(case.code))
        self.arrays = {
            name: np.array(_distinct(x, rng) if isinstance(x, tuple) else x, dtype)
            for name, x in zip("abcd", case.inputs)
        }
        self.ours = self.forward(Tensor, OURS)
        self.result = self.ours["out"].data
        self.g = np.ones_like(self.result)
        if "g" in ending:
            self.g = np.array(_distinct(self.result.shape, rng), dtype)
        self.theirs: dict[str, Any] = {}
        self.error: Exception | None = None
        self.wrong = ""  # "out", or the first input whose gradient or numbers are wrong
        self.expected, self.got = self.result, self.result
        self.row = ""  # what those two are, such as "a.grad"

    def forward(self, cls: Any, functions: Mapping[str, Any]) -> dict[str, Any]:
        names = {"np": np, **functions}
        for name, x in self.arrays.items():
            names[name] = cls(x.copy(), requires_grad=name not in self.case.constants)
        exec(self.program, names)
        return names

    def last_node(self, names: dict[str, Any]) -> Any:
        names["g"] = self.cls(self.g.copy(), requires_grad=False)
        return eval(self.ending or "out", names)

    def passes(self, run: Callable[[], bool] | None = None) -> bool:
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                return run_guarded(run or self.run, SECONDS)
        except TookTooLong:
            raise
        except Exception as error:
            self.error = error
            return False

    def run(self) -> bool:
        self.theirs = self.forward(self.cls, self.functions)
        if self.theirs["out"] is ...:
            raise NotImplementedError
        if not holds_data(self.theirs["out"]) or holds_data(self.theirs["out"].data):
            return False
        if not self.holds("out", "data", self.result):
            return False
        if self.ending:
            self.last_node(self.theirs).backward()
        return all(self.holds(name, "data", x) for name, x in self.arrays.items()) and (
            not self.ending or self.has_right_gradients()
        )

    def has_right_gradients(self) -> bool:
        right = self.right_gradients(self.g)
        return all(self.holds(name, "grad", gradient) for name, gradient in right.items())

    def right_gradients(self, g: Array) -> dict[str, Array]:
        leaves = {name: self.ours[name] for name in self.arrays if name not in self.case.constants}
        for leaf in leaves.values():
            leaf.grad = None
        (self.ours["out"] * g).sum().backward()
        return {name: np.array(leaf.grad) for name, leaf in leaves.items()}

    def holds(self, name: str, attribute: str, right: Array) -> bool:
        held = getattr(self.theirs[name], attribute)
        if held is None or (attribute == "grad" and type(held) in (int, float) and held == 0):
            held = np.zeros_like(right)
        got = np.array(held.data if holds_data(held) else held, float)
        if not fits(right, got):
            self.wrong, self.row, self.expected, self.got = name, f"{name}.{attribute}", right, got
        return not self.wrong

    def slopes(self) -> Slopes:
        """What each entry of `out` should contribute to the gradient that is wrong."""
        picks = np.eye(self.g.size).reshape(-1, *self.g.shape)
        table = np.array([self.right_gradients(self.g * one)[self.wrong].ravel() for one in picks])
        return Slopes(table, 2e-4 * abs(table) + 1e-6, self.expected.shape)

    def example(self) -> Example:
        def made(name: str, x: Array, needs: bool) -> str:
            dtype = ", np.float32" * (x.dtype == np.float32)
            numbers = np.round(x.astype(float), 6).tolist()
            return f"{name} = {self.cls.__name__}(np.array({numbers}{dtype}), {needs=})".replace(
                "needs", "requires_grad"
            )

        code = [made(name, x, name not in self.case.constants) for name, x in self.arrays.items()]
        code += self.lines
        code += [made("g", self.g, False)] * ("g" in self.ending)
        code += [f"{self.ending}.backward()"] * bool(self.ending)
        rows = differences(self.row, self.expected, self.got, partial(misses, self.expected))
        picture = self.picture if self.ending else None
        return Example("\n".join(code), *rows, picture)

    def picture(self) -> tuple[Any, str]:
        """A stepper gives the turns itself, so it is offered only if it shows the mistake too."""
        from micrograd_lesson.show.stepper.stepper import Stepper  # widgets are slow to import

        names = self.forward(self.cls, self.functions)
        root = adapted_node(self.last_node(names))
        given = {id(x): name for name, x in names.items() if holds_data(x)}
        labels = {id(x): given.get(id(getattr(x, "tensor", x)), "") for x in walk(root)}
        stepper = Stepper(root)
        stepper._show(root, labels)
        steps = list(enumerate(stepper.steps))
        found = [i for i, step in steps if step["fault"]]
        arrivals = [(i, step) for i, step in steps if step.get("child_name") == self.wrong]
        found += [i for i, step in arrivals[-1:] if not fits(self.expected, step["after"])]
        if not found:
            return None, ""
        stepper.step = found[0]
        return stepper, f"{FIRST}."


def operations_in(code: str) -> set[str]:
    """Those of the three from which the longer cases and the endings are built."""
    return set(re.findall(r"[+*]|sum", code))


def _distinct(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """No two alike, so that there are no ties, and none is 1, which would hide a factor."""
    numbers: dict[float, None] = {}
    while len(numbers) < math.prod(shape):
        numbers |= {x: None for x in short_numbers((8,), rng) if abs(x) != 1}
    return np.reshape([*numbers][: math.prod(shape)], shape)
