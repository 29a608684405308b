"""The stepper and the drawing on a learner's tensors, however they keep their graph."""

import numpy as np
import pytest
from sample_engines import library, tensor_mutants

from micrograd_lesson.show import Stepper, draw_dot
from micrograd_lesson.tensor import Linear

X, W, B = np.array([[1.0, 2.0, -1.0], [0.5, 0.0, 3.0]]), np.arange(6.0).reshape(3, 2), np.ones(2)


def layer(cls):
    x, w, b = (cls(array, requires_grad=True) for array in (X, W, B))
    h = x @ w + b
    return (h * h).sum(), w, b


def said(stepper):
    return " ".join(step["sentence"] for step in stepper.steps)


@pytest.mark.parametrize("parent", tensor_mutants.RIGHT)
def test_every_step_is_explained_and_their_tensors_are_left_as_they_were(parent):
    loss, w, b = layer(library(parent)[0])
    stepper = Stepper(loss)
    edges = [step for step in stepper.steps if step["kind"] == "edge"]
    assert len(edges) == 7 and not any(step["fault"] for step in stepper.steps)
    assert "that is summed over axis 0" in said(stepper) and ".T @" in said(stepper)
    right = X.T @ (2 * (X @ W + B))
    (to_w,) = [step for step in edges if step["after"].shape == W.shape]
    np.testing.assert_allclose(to_w["after"], right)
    assert draw_dot(loss).source.count("->") >= 7

    assert not np.any(w.grad) and not np.any(b.grad)
    loss.backward()
    np.testing.assert_allclose(w.grad, right)


def test_a_linear_layer_is_explained_by_its_formula():
    text = said(Stepper(Linear(3, 2, seed=0)(X).sum()))
    assert "@ weight + bias" in text and ".T @" in text and "summed over axis 0" in text


@pytest.mark.parametrize("parent", ["edges", "contexts"])
def test_gradients_from_an_earlier_pass_are_neither_counted_nor_lost(parent):
    loss, w, _ = layer(library(parent)[0])
    loss.backward()
    before = w.grad.copy()
    (to_w,) = [s for s in Stepper(loss).steps if s["kind"] == "edge" and s["after"].shape == (3, 2)]
    np.testing.assert_allclose(to_w["after"], before)
    np.testing.assert_array_equal(w.grad, before)


@pytest.mark.parametrize(
    ("parent", "edit"),
    [
        ("edges", ("__add__", "(other, lambda g: g)", "(other, lambda g: -g)")),
        ("contexts", ("fit", "grad.sum", "grad.mean")),
        ("tape", ("__add__", "(g, g)", "(g, 2 * g)")),
    ],
)
def test_it_is_their_rule_that_is_shown(parent, edit):
    (fault,) = [s for s in Stepper(layer(library(parent, edit)[0])[0]).steps if s["fault"]]
    assert "the right shape, (2,), but the wrong numbers for +" in fault["sentence"]


class Closed:
    """Its inputs are only in a closure, whose name says nothing, and which takes the gradient."""

    def __init__(self, data, requires_grad=False):
        self.data, self.grad, self.send = data, 0, lambda g: None

    def __mul__(self, other):
        return made(self.data * other.data, [self, other], [other.data, self.data])

    def sum(self):
        return made(self.data.sum(), [self], [np.ones_like(self.data)])

    def backward(self, g=1.0):
        self.grad = self.grad + g
        self.send(g)


def made(data, inputs, slopes):
    out = Closed(data)
    out.send = lambda g: [x.backward(g * slope) for x, slope in zip(inputs, slopes)]
    return out


def test_inputs_are_found_in_a_closure_and_operations_from_their_numbers():
    stepper = Stepper((Closed(X) * Closed(X + 1)).sum())
    assert "v3 = v1 * v2" in said(stepper) and "out = v3.sum()" in said(stepper)
    assert "v3.grad * v2" in said(stepper) and not any(step["fault"] for step in stepper.steps)


def test_constants_are_found_in_the_rules_that_hold_them():
    cls, _ = library("edges")
    told = said(Stepper(((cls(X) @ cls(W, requires_grad=True) * 2) ** 3).sum()))
    assert "v3 = v1 @ v2" in told and "v3 * 2" in told and "** 3" in told
    assert "v1.T @ v3.grad" in told and "'s rule" not in told


def test_a_method_is_known_by_the_name_that_it_was_attached_under():
    cls, _ = library("edges", ("__getitem__", "def __getitem__", "def pick"))
    cls.__getitem__ = cls.pick
    assert "picks entries from" in said(Stepper(cls(X, requires_grad=True)[np.array([1, 1])]))


def test_an_error_in_their_rule_is_a_step():
    cls, _ = library("contexts", ("MatMul", "x.mT @ g", "x @ g"))
    assert "'s rule raised ValueError" in said(Stepper(layer(cls)[0]))
