import importlib.util

import pytest
from lesson_files import LESSONS

from micrograd_lesson import MLP, Value, optim, train
from micrograd_lesson.classroom.marks.copied_answers import borrowed
from micrograd_lesson.classroom.marks.grading import solved_cells
from micrograd_lesson.tensor import Tensor

IMPORTS = """
import functools
import micrograd_lesson as package
from micrograd_lesson import Value, nn, optim, train
from micrograd_lesson.show import trace
from micrograd_lesson.tensor import Tensor, cross_entropy, custom_rule
"""


def verdict(exercise, code, folder):
    (path := folder / "answer.py").write_text(IMPORTS + code)
    spec = importlib.util.spec_from_file_location("answer", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    [solution] = [c.source for c in solved_cells(exercise[:2]) if c.role == f"exercise:{exercise}"]
    return borrowed(module.answer, solution)


@pytest.mark.parametrize("lesson", LESSONS)
def test_no_exercise_takes_the_package_s_own(lesson):
    for cell in solved_cells(lesson):
        if cell.role.startswith("exercise:"):
            for thing in (Value, Tensor, MLP, optim.Adam, train.mse):
                assert borrowed(thing, cell.source) == thing.__name__
            assert borrowed(Value(1.0), cell.source) is None


@pytest.mark.parametrize(
    ("exercise", "code"),
    [
        ("08.mse", "answer = functools.partial(train.mse)"),
        ("08.mse", "answer = lambda p, y: package.train.mse(p, y)"),
        ("08.mse", "def answer(p, y):\n from micrograd_lesson.train import mse\n return mse(p, y)"),
        ("03.nodes", "def answer(root): return list(trace(root)[0])"),
        ("09.update", "def answer(parameters, lr): optim.SGD(parameters, lr).step()"),
        ("14.softmax", "def my_softmax(z): return z.softmax(axis=1)\nanswer = my_softmax"),
        ("07.neuron", "def answer(nin, rng): return nn.Neuron(nin, seed=rng)"),
        ("02.multiply", "class answer(Value): pass"),
        ("06.tanh", "class answer: tanh = Value.tanh"),
        ("12.backward", "class answer(Tensor): pass"),
        ("13.adam", "class answer(optim.Adam):\n def step(self): super().step()"),
    ],
)
def test_a_thin_disguise_is_seen_through(exercise, code, tmp_path):
    assert verdict(exercise, code, tmp_path)


@pytest.mark.parametrize(
    ("exercise", "code"),
    [
        ("06.bug", "def answer(x): return x * x.sigmoid()"),
        ("08.cut", "def answer(m, xs, ys): return train.mse([m(x) for x in xs], ys)"),
        ("13.loss", "def answer(w, b, xs, ys): return train.mse(w * xs + b, ys)"),
        ("14.stuck_loss", "def answer(m, x, y): return cross_entropy(m(Tensor(x)), y)"),
        ("16.bug", "@custom_rule\ndef answer(x): return x, lambda g: g"),
        ("07.neuron", "class answer(nn.Module):\n def __call__(self, x): return Value(x)"),
        ("13.adamw", "class answer(optim.Adam):\n def step(s):\n  s.lr *= 1\n  super().step()"),
    ],
)
def test_honest_use_of_the_package_is_not_borrowing(exercise, code, tmp_path):
    assert verdict(exercise, code, tmp_path) is None
