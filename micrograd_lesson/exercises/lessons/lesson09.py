"""Checks for lesson 09, Gradient descent, and what it runs on until they pass."""

import inspect
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import combinations, pairwise
from random import Random
from typing import Any, TextIO

from micrograd_lesson import datasets, engine, nn, train
from micrograd_lesson._support import chosen
from micrograd_lesson.exercises.answers import Answer, returned
from micrograd_lesson.exercises.checking import attempt, exercise, expect
from micrograd_lesson.exercises.comparing import agree, describe
from micrograd_lesson.exercises.lessons import lesson08
from micrograd_lesson.exercises.training import diagnose_training, require_training
from micrograd_lesson.exercises.unfinished import is_stub
from micrograd_lesson.exercises.verdict import Mistake, NotAttempted
from micrograd_lesson.graph import Node

XS, YS = [[1.0], [-2.0], [3.0]], [1.0, 0.5, 3.0]
DOZEN_XS, DOZEN_YS = [[float(i)] for i in range(12)], [10.0 * i for i in range(12)]


def ready_step(model: Any, xs: Any, ys: Any, lr: float) -> float:
    loss = train.mse([model(x) for x in xs], ys)
    for p in model.parameters():
        p.grad = 0
    loss.backward()
    for p in model.parameters():
        p.data -= lr * p.grad
    return loss.data


def ready_train(model: Any, xs: Any, ys: Any, lr: float, steps: int, goal: float) -> list[float]:
    history: list[float] = []
    while len(history) < steps and not (history and history[-1] < goal):
        history.append(ready_step(model, xs, ys, lr))
    return history


def ready_fit(
    model: Any, xs: Any, ys: Any, lr: float, steps: int, size: int, rng: Random, log: TextIO
) -> list[float]:
    history = []
    for k in train.stoppable(range(steps)):
        batch_xs, batch_ys = zip(*rng.sample([*zip(xs, ys)], size))
        history.append(ready_step(model, batch_xs, batch_ys, lr * (1 - k / steps)))
        print(k, history[-1], sep="\t", file=log)
    return history


def ready_evaluate(model: Any, xs: Any, ys: Any) -> tuple[float, float]:
    pairs = [(model(x).data, y) for x, y in zip(xs, ys)]
    return sum((p - y) ** 2 for p, y in pairs) / len(ys), sum(p * y > 0 for p, y in pairs) / len(ys)


class ReadyPolynomial(nn.Module):
    def __init__(self, degree: int) -> None:
        self.coefficients = [chosen.engine(0.0) for _ in range(degree + 1)]

    def __call__(self, x: float) -> Any:
        return sum(c * x**n for n, c in enumerate(self.coefficients))


class Line:
    """A model that keeps the two promises and no others, as a learner's does."""

    def __init__(self) -> None:
        self.w, self.b = chosen.engine(2.0), chosen.engine(1.0)

    def __call__(self, x: list[float]) -> Node:
        return self.w * x[0] + self.b

    def parameters(self) -> list[Node]:
        return [self.w, self.b]

    def zero_grad(self) -> None:
        cause = "Your own MLP has no such method. Clear the gradients through model.parameters()."
        raise Mistake("a model like lesson 07's", "a call of zero_grad()", "no such call", cause)


class Lookup(nn.Module):
    """A parameter for each of a dozen samples, so that those which move show a step's batch."""

    def __init__(self) -> None:
        self.table = [chosen.engine(-1.0) for _ in DOZEN_XS]
        self.states: list[list[float]] = []

    def __call__(self, x: list[float]) -> Node:
        self.note_state()
        return self.table[int(x[0])] * 1.0

    def parameters(self) -> list[Node]:
        return list(self.table)

    def note_state(self) -> None:
        if [state := [p.data for p in self.table]] != self.states[-1:]:
            self.states.append(state)


def right_losses(lr: float, steps: int) -> list[float]:
    return ready_train(Line(), XS, YS, lr, steps, goal=0)


def _require_begun(function: Any) -> None:
    if is_stub(function):
        raise NotAttempted


@contextmanager
def _built_on_others(answer: Answer) -> Iterator[None]:
    """If an answer fails, and so does an earlier one that it calls, blame the earlier one."""
    _require_begun(answer)
    try:
        yield
    except (Mistake, NotAttempted):
        function = inspect.unwrap(answer)
        for name, checker in {"update": update, "step": step, "draw_batch": batch}.items():
            part = getattr(function, "__globals__", {}).get(name)
            if part in (None, function) or name not in function.__code__.co_names:
                continue
            try:
                checker(part)
            except NotAttempted:
                cause = f"This calls `{name}`. Write that first, and run its cell."
                raise Mistake(name, "nothing yet", "a finished function", cause) from None
            except Mistake as mistake:
                mistake.cause = f"This calls `{name}`, so mend that first. {mistake.cause}"
                raise mistake from None
        raise


@exercise("09.two_steps", "Predict: two steps")
def two_steps(answer: float) -> str:
    expect(
        "your prediction",
        lambda: answer,
        2.5,
        "Find the slope at w, subtract 0.25 times it from w, and do both again from the new w.",
        mistakes=[
            (2, "That is after one step. Take another from there."),
            (3, "The first slope was used twice. After a move, the slope is different."),
            (3.5, "The two slopes were added together. Each step uses only its own."),
            (-1.5, "That went uphill. Subtracting a negative slope raises w."),
            (1.875, "The slope of a square has a factor of 2."),
            (0.25, "That is not a value of w. Is it the loss, or the rate?"),
        ],
    )
    return "At this rate, each step halves the distance that is left."


@exercise("09.update", "The update")
def update(answer: Answer) -> str:
    _require_begun(answer)
    for data, grads, lr in [([1.0, -2.0, 0.5], [4.0, -3.0, 0.0], 0.1), ([3.0], [-0.5], 0.02)]:
        parameters = [chosen.engine(x) for x in data]
        for p, grad in zip(parameters, grads):
            p.grad = grad
        tried = f"update at rate {lr}, on data {data} with gradients {grads}"
        attempt(tried, partial(answer, list(parameters), lr))
        after = [p.data for p in parameters]
        if any(hasattr(x, "_prev") for x in after):
            cause = "A node has been put inside a node. Do the arithmetic on .data and .grad."
            raise Mistake(tried, "a Value in p.data", "a plain number", cause)
        pairs = list(zip(data, grads))
        expect(
            tried,
            after.copy,
            [x - lr * g for x, g in pairs],
            "Every parameter moves from where it is, by the rate times its own gradient.",
            mistakes=[
                (
                    data,
                    "Nothing moved. p -= ... only rebinds the name p. Where is the number kept?",
                ),
                ([0] * len(data), "That clears p.data, where all that was learnt is kept."),
                ([x + lr * g for x, g in pairs], "That is uphill. Move against the gradient."),
                ([x - g for x, g in pairs], "The learning rate is not used."),
                ([x - 0.1 * g for x, g in pairs], "The rate is fixed at 0.1. Use lr."),
                ([-lr * g for g in grads], "That is the move alone. Start from the old data."),
                ([lr * g for g in grads], "That is the move alone. Start from the old data."),
            ],
        )
    return "This line is where all the learning happens."


@exercise("09.step", "One step")
def step(answer: Answer) -> str:
    with _built_on_others(answer):
        require_training(answer)
    before, after = right_losses(0.05, 2)
    expect(
        "what step returns, for a line on three samples",
        partial(answer, Line(), XS, YS, 0.05),
        before,
        "Return the mean squared error that the step began with.",
        mistakes=[
            (after, "That is the loss after the update, which costs a second forward pass."),
            (before * len(XS), "That is the sum of the squares. Use their mean."),
        ],
    )
    return "Forward, clear, backward, update: the largest networks are trained by the same four."


@exercise("09.still", "Find the bug: a loss that never moves")
def still(answer: Answer) -> str:
    require_training(answer)
    return "An update changes the number inside a node. It does not make a new node."


@exercise("09.train", "The training loop")
def training_loop(answer: Answer) -> str:
    with _built_on_others(answer):
        _require_loop(answer)
    return "The history is the first thing to look at when a run goes wrong."


def _require_loop(answer: Answer) -> None:
    for lr, steps, stop in [(0.05, 4, None), (0.02, 10, 3), (0.02, 2, None)]:
        losses = right_losses(lr, 2 * steps + 1)
        goal = round(sum(losses[stop - 2 : stop]) / 2, 2) if stop else 0.001
        count = stop or steps
        expect(
            f"train on a line, with lr={lr}, steps={steps}, goal={goal}",
            partial(answer, Line(), XS, YS, lr, steps, goal),
            losses[:count],
            "Return a list of what step returned, as plain numbers.",
            mistakes=[
                (losses[count - 1], "That is the last loss. Return the list of them all."),
                (losses[:1], "It stops after one step. Look at the return, and at the comparison."),
                (losses[:steps], "It carries on after the loss is below the goal."),
                (losses[: count - 1], "The last loss is missing. Record it before you stop."),
                (losses[: count + 1], "That is one step too many."),
                (losses[: 2 * count : 2], "Every other loss is missing: step is called twice."),
            ],
        )


@exercise("09.own_code", "Nothing but your own code")
def own_code(model: Any, mse: Answer) -> str:
    if isinstance(model, type) or not callable(model) or not hasattr(model, "parameters"):
        raise Mistake("my_model", describe(model), "a network", "Build one by calling your MLP.")
    layers = getattr(model, "layers", [])
    parts = [model, *layers, *(n for layer in layers for n in getattr(layer, "neurons", []))]
    if borrowed := [p for p in parts if isinstance(p, (nn.MLP, nn.Layer, nn.Neuron))]:
        got = f"the package's {type(borrowed[0]).__name__}"
        raise Mistake("my_model", got, "your own classes", "Write them, as in lesson 07.")
    if mse is train.mse:
        raise Mistake("mse", "the package's", "your own", "Write it, as in lesson 08.")
    lesson08.mse(mse)
    xs, ys = datasets.four_points()
    loss = attempt("my_model on the four samples", lambda: train.mse(map(model, xs), ys).data)
    if (count := len(model.parameters())) != 41:
        cause = (
            "A 3-4-4-1 network has 32 weights and 9 biases. Is each listed, once, in a flat list?"
        )
        raise Mistake("len(my_model.parameters())", str(count), "41", cause)
    if not loss < 1e-4:
        if loss < 0.05:
            cause = "It is learning, and has not finished. Allow more steps, or a lower goal."
        else:
            cause = (
                "Was my_model itself trained, on xs and ys? If so, look at "
                "diagnose_training(step, lr=0.5, model=my_model, xs=xs, ys=ys)."
            )
        raise Mistake("the loss of my_model", f"{loss:.3g}", "below 0.0001", cause)
    if isinstance(model.parameters()[0], engine.Value):
        return 'Only the engine is still ours. Put "mine" in the first cell and run them all again.'
    return "Engine, network, loss and loop: you wrote every line that trained this model."


@exercise("09.batch", "Draw a mini-batch")
def batch(answer: Answer) -> str:
    _require_begun(answer)
    xs, ys = DOZEN_XS, DOZEN_YS

    def draw(size: int, seed: int) -> list[float]:
        given = list(xs), list(ys)
        tried = f"{size} of 12 samples, where each target is 10 times its input"
        got = attempt(tried, partial(answer, *given, size, Random(seed)))
        if isinstance(got, Iterator):  # such as zip(*pairs)
            got = attempt(tried, partial(list, got))
        cause = "Return two lists, the inputs and the targets, each with `size` items."
        expect(f"{tried}: the lengths", lambda: [len(part) for part in got], [size, size], cause)
        if given != (xs, ys):
            raise Mistake(tried, "xs or ys changed", "both as they were", "Pick from a copy.")
        cause = "The inputs have lost their targets. Choose once, and use that choice for both."
        expect(f"{tried}: the targets", lambda: got[1], [10 * x[0] for x in got[0]], cause)
        if len(set(got[1])) < size:
            cause = "A sample was picked twice. choices and randrange repeat; sample does not."
            raise Mistake(tried, describe(got[1]), "all different", cause)
        return list(got[1])

    draw(12, 0)
    if draw(5, 1) != draw(5, 1):
        cause = "Draw from the rng that is passed in, so that a run can be repeated."
        raise Mistake("the same seed twice", "two different batches", "the same batch", cause)
    _require_mixing([draw(3, seed) for seed in range(400)])
    return "Every sample gets its turn, and keeps its own target."


def _require_mixing(batches: list[Any]) -> None:
    """In so many batches from a dozen, chance leaves two samples apart less than once in 10**6."""
    tried = f"{len(batches)} batches of {len(batches[0])}, from 12 samples"
    picked = {sample for each in batches for sample in each}
    pairs = {pair for each in batches for pair in combinations(sorted(each), 2)}
    if len({frozenset(each) for each in batches}) == 1:
        cause = "It is the same batch every time. Pick a fresh one at random, with the given rng."
        raise Mistake(tried, "one batch", "many", cause)
    if len(pairs) < len(picked) * (len(picked) - 1) / 2:
        cause = (
            "Some samples never share a batch, as happens with a slice. Neighbours in a data set "
            "are often alike, so a run of them is no fair sample. Pick each one at random."
        )
        raise Mistake(tried, f"{len(pairs)} different pairs of samples", "all 66", cause)
    if len(picked) < 12:
        got = f"{12 - len(picked)} never picked"
        raise Mistake(tried, got, "all 12 in use", "Pick at random from all of them.")


@exercise("09.fit", "Stochastic gradient descent")
def fit(answer: Answer) -> str:
    with _built_on_others(answer):
        first = _require_fit(answer, lr=0.3, steps=4, size=3)
        _require_mixing(_require_fit(answer, lr=0.05, steps=250, size=4))
        if _require_fit(answer, lr=0.3, steps=4, size=3) != first:
            cause = "Draw from the rng that is passed in, so that a run can be repeated."
            raise Mistake("the same seed twice", "two different runs", "the same run", cause)
    return "Run the next cell, and this loop will train the network."


def _require_fit(answer: Answer, lr: float, steps: int, size: int) -> list[list[int]]:
    """Follow one run, step by step, and give its batches."""
    model, log = Lookup(), io.StringIO()
    tried = f"fit on 12 samples, with lr={lr}, steps={steps}, size={size}"
    given = list(DOZEN_XS), list(DOZEN_YS), lr, steps, size, Random(0), log
    try:
        history = attempt(tried, partial(answer, model, *given))
    except Mistake:
        _require_descent(answer)  # which may know the cause of the error
        raise
    model.note_state()
    if any(hasattr(x, "_prev") for x in model.states[-1]):
        _require_descent(answer)
    batches, rates, losses = [], [], []
    for old, new in pairwise(model.states):
        batches.append(moved := [i for i in range(12) if old[i] != new[i]])
        errors = [old[i] - DOZEN_YS[i] for i in moved]
        losses.append(sum(error**2 for error in errors) / size)
        slope = sum(2 * abs(error) / size for error in errors)
        rates.append(sum(abs(old[i] - new[i]) for i in moved) / slope)

    falling = [lr * (1 - k / steps) for k in range(steps)]
    if agree(rates, falling[1:], 1e-6):
        cause = "The first step is at the full rate. Count k from 0."
        raise Mistake(f"{tried}: the rates", describe(rates), describe(falling), cause)
    if steps < 10:
        _require_descent(answer)
    _require_batches(tried, batches, steps, size)
    compounded = [lr]
    for rate in falling[1:]:
        compounded.append(compounded[-1] * rate / lr)
    mistakes = [
        ([lr] * steps, "The rate never falls. Work out each step's rate, and update with that."),
        (compounded, "Each rate is made from the one before. Leave lr as it is: use a new name."),
    ]
    cause = "The rate at step k is lr * (1 - k / steps), and the loss is the batch's mean."
    expect(f"{tried}: the rates", lambda: rates, falling, cause, mistakes=mistakes)
    expect(
        f"{tried}: what it returns",
        lambda: history,
        losses,
        "Return a list with each batch's loss from before its update, as a plain number.",
    )
    _require_log(f"{tried}: the log", log.getvalue(), losses)
    return batches


def _require_descent(answer: Answer) -> None:
    """One step on all the samples is plain gradient descent, whose mistakes have names."""
    report = diagnose_training(
        lambda model, xs, ys, lr: answer(model, xs, ys, lr, 1, len(xs), Random(0), io.StringIO())
    )
    if report.findings:
        mistake = report.as_mistake()
        mistake.tried = "fit with steps=1, on a small network, with every sample in the batch"
        if report.kind == "wrong direction":
            mistake.cause += " Does the batch hold different samples, each with its own target?"
        raise mistake


def _require_batches(tried: str, batches: list[list[int]], steps: int, size: int) -> None:
    if len(batches) != steps:
        cause = "Update once in each step. Is the update inside the loop, and the return after it?"
        raise Mistake(f"{tried}: the number of updates", str(len(batches)), str(steps), cause)
    for k, moved in enumerate(batches):
        if len(moved) != size:
            cause = "Take the loss of `size` different samples, and not of all of xs."
            if k and set(batches[k - 1]) < set(moved):
                cause = "The last step's gradients are still there. Clear them at every step."
            raise Mistake(tried, f"{len(moved)} samples count in step {k}", str(size), cause)


def _require_log(tried: str, text: str, losses: list[float]) -> None:
    rows = [line.split("\t") for line in text.splitlines()]
    try:
        numbers = [[float(cell) for cell in row] for row in rows]
    except ValueError:
        numbers = []
    if agree(numbers, [*enumerate(losses)], 1e-3):
        return
    if not text:
        cause = "Nothing was written to it. print writes to the screen unless it has file=log."
    elif len(rows) != len(losses):
        cause = "Write one line for each step, and nothing else."
    elif any(len(row) != 2 for row in rows):
        cause = 'Put one tab between the step and the loss: sep="\\t".'
    else:
        cause = "Write the step, counted from 0, and then its loss, both as plain numbers."
    lines = "".join(f"{k}\t{loss:.6g}\n" for k, loss in enumerate(losses))
    raise Mistake(tried, describe(text), describe(lines), cause)


@exercise("09.evaluate", "Judge a model")
def evaluate(answer: Answer) -> str:
    _require_begun(answer)
    for inputs, ys in [([1, -2, -0.4], [1, 1, 1]), ([-0.5, -0.5, -1, 2], [1, -1, -1, 1])]:
        model, xs = Line(), [[float(x)] for x in inputs]
        tried = f"the model 2x + 1, on inputs {xs} with targets {ys}"
        pair = "Return the two together: the loss, and then the accuracy."
        got = returned(tried, partial(answer, model, xs, ys), tuple | list, "two numbers", pair, 2)
        if any(p.grad for p in model.parameters()) or (model.w.data, model.b.data) != (2, 1):
            cause = "Judging needs only the forward pass. A model must not learn from its test."
            raise Mistake(tried, "a changed model", "the model as it was", cause)
        loss, share = ready_evaluate(model, xs, ys)
        mistakes = [(share, pair), (loss * len(ys), "That is the sum of squares. Use their mean.")]
        cause = "The loss is the mean of (prediction - target) ** 2."
        expect(f"{tried}: the loss", partial(got.__getitem__, 0), loss, cause, mistakes=mistakes)
        expect(
            f"{tried}: the accuracy",
            partial(got.__getitem__, 1),
            share,
            "Count the predictions that have their target's sign. One of exactly 0 is wrong.",
            mistakes=[
                (share * len(ys), "That is how many are right. Divide by the number of samples."),
                (share * 100, "That is a percentage. Give a share, from 0 to 1."),
            ],
        )
    return "It only looks, so it can be used on any samples at any time."


@exercise("09.polynomial", "A model that is no network")
def polynomial(answer: Any) -> str:
    if isinstance(answer, type) and not inspect.getmembers(answer, inspect.isfunction):
        raise NotAttempted
    for coefficients, x in [([0.5, -2.0, 3.0], 2.0), ([4.0, 1.0, -1.0, 0.25], -3.0)]:
        _require_polynomial(answer, coefficients, x)
    return "It can be called and it lists its parameters, and a loop asks for nothing more."


def _require_polynomial(answer: Any, coefficients: list[float], x: float) -> None:
    tried = f"Polynomial({len(coefficients) - 1})"
    model = attempt(tried, partial(answer, len(coefficients) - 1))
    if not callable(model) or not hasattr(model, "parameters"):
        got = "no parameters method" if callable(model) else "no __call__ method"
        raise Mistake(tried, got, "both", "A model can be called, and can list its parameters.")
    listed = "Return a list of the coefficients, each a Value."
    nodes = [*returned(f"{tried}.parameters()", model.parameters, Iterable, "a list", listed)]
    if not all(hasattr(p, "_prev") for p in nodes):
        raise Mistake(f"{tried}.parameters()", describe(nodes), "Values", listed)
    cause = "There is one for each power from 0 to the degree, and each starts at 0."
    zeros = [0] * len(coefficients)
    expect(f"{tried}: its coefficients", lambda: [p.data for p in nodes], zeros, cause)
    if len(set(map(id, nodes))) < len(nodes):
        cause = "[Value(0.0)] * n lists one node n times. Make a new one for each power."
        raise Mistake(tried, "one node, several times", "different nodes", cause)
    for p, c in zip(nodes, coefficients):
        p.data = c
    tried += f" with coefficients {coefficients}, at x = {x}"
    in_the_graph = "Compute with the coefficients' own nodes, never with their .data."
    if not hasattr(output := attempt(tried, partial(model, x)), "_prev"):
        cause = "Is a return missing?" if output is None else in_the_graph
        raise Mistake(tried, describe(output), "a Value", cause)
    powers = [x**n for n in range(len(nodes))]
    value, backwards = (
        sum(c * power for c, power in zip(order, powers))
        for order in (coefficients, coefficients[::-1])
    )
    mistakes = [(backwards, "The order is reversed. The first coefficient is the constant.")]
    cause = "Add up each coefficient times its power of x, from x**0. Use the nodes that you list."
    expect(tried, lambda: output.data, value, cause, mistakes=mistakes)
    attempt(f"{tried}: backward", output.backward)
    expect(f"{tried}: the gradients", lambda: [p.grad for p in nodes], powers, in_the_graph)
