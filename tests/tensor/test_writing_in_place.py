"""A write does what it would in NumPy, or raises. It never changes a gradient that is owed."""

import contextlib
import random

import numpy as np
import pytest
from lazy_devices import on
from numpy.testing import assert_allclose

from micrograd_lesson import tensor
from micrograd_lesson.tensor import Tensor, arrays, custom_rule, no_grad


@pytest.fixture(params=["eager", "cpu", "gpu"])
def anywhere(request):
    with contextlib.nullcontext() if request.param == "eager" else on(request.param):
        yield


def floats(*numbers, requires_grad=False):
    return Tensor(np.float32(numbers), requires_grad)


def test_a_moving_average_moves(anywhere):
    tensors = [floats(2, 4), floats(8)]
    for t in tensors:
        t *= 0.5
        t += 1
    assert [t.data.tolist() for t in tensors] == [[2, 3], [5]]


def test_a_write_to_a_row_reaches_the_matrix(anywhere):
    w = floats([1, 2], [3, 4], requires_grad=True)
    with no_grad():
        for row in w:
            row *= 0
        w[0][1] = 5
        w.T[0] += 1
    assert w.data.tolist() == [[1, 5], [1, 0]]


def test_two_names_for_one_array_stay_one(anywhere):
    w = floats(1, 2)
    v = w.data
    v -= 1
    v += np.array([0.5, 0.5])
    assert w.data.tolist() == [0.5, 1.5] and w.dtype == np.float32


def test_a_name_from_outside_a_scope_still_follows(device_name):
    w = floats(1, 2)
    outside = w.data
    with on(device_name):
        w.data *= 2
        inside = w.data
        assert outside.tolist() == [2, 4]
        outside += 1
        assert w.data.tolist() == [3, 5]
    w.data -= 3
    assert outside.tolist() == inside.tolist() == [0, 2]


def test_a_tensor_that_an_update_left_behind_says_so(anywhere):
    x, totals = floats(3, requires_grad=True), [floats(0)]
    for total in totals:
        total += x
    total.backward()
    assert x.grad.tolist() == [1]
    with pytest.raises(RuntimeError, match=r"out of date(.|\n)*t = t \+"):
        totals[0] * 2


OPERATIONS = {
    "square": lambda x, c: x * x,
    "times": lambda x, c: x * c,
    "divide": lambda x, c: c / x + x / c,
    "power": lambda x, c: x**c + c**x,
    "product": lambda x, c: x @ c,
    "abs": lambda x, c: abs(x),
    "max": lambda x, c: x.max(),
    "softmax": lambda x, c: tensor.softmax(x),
    "cross_entropy": lambda x, c: tensor.cross_entropy(x, 0),
    "where": lambda x, c: tensor.where(c.data > 1, x, 0),
} | {
    name: lambda x, c, name=name: getattr(x, name)()
    for name in ("exp", "log", "sqrt", "tanh", "sigmoid", "relu")
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_later_write_changes_no_gradient(anywhere, name):
    gradients = []
    for meddle in (False, True):
        x, c = floats(3, 0.5, requires_grad=True), floats(2, 0.25)
        y = OPERATIONS[name](x, c)
        total = (y * np.arange(1, 1 + y.data.size, dtype="f").reshape(y.shape)).sum()
        for each in (x, c, y) if meddle else ():
            each.data *= -7
        total.backward()
        gradients.append(x.grad.tolist())
    assert gradients[0] == gradients[1] and any(gradients[0])


def test_the_square_of_three_has_slope_six(anywhere):
    x = floats(3, requires_grad=True)
    y = x * x
    x.data -= 1
    y.backward()
    assert (x.item(), x.grad.item()) == (2, 6)


def test_a_large_weight_is_kept_once_for_each_value_that_it_had():
    w, x = Tensor(np.ones((200, 100))), Tensor(np.ones(100), requires_grad=True)
    first, second = w @ x, w @ x
    assert arrays.snapshot(w.data.T) is arrays.snapshot(w.data.T)
    w.data[50, 51] = 2
    (first + second + w @ x).sum().backward()
    assert (x.grad[0], x.grad[51]) == (600, 601)


def test_a_custom_rule_keeps_the_arrays_that_it_was_given(anywhere):
    @custom_rule
    def scaled(x, by, *, more):
        return x * by * more[0], lambda g: (g * by * more[0], None)

    x, by, more = floats(1, requires_grad=True), np.float32([2]), [np.float32([3])]
    y = scaled(x, by, more=more)
    by[0] = more[0][0] = 100
    y.backward()
    assert x.grad.tolist() == [6]


def test_whole_numbers_assigned_to_data_become_floats(anywhere):
    x = floats(0, 0, requires_grad=True)
    x.data = np.array([1, 2])
    (x * 0.5).sum().backward()
    assert x.grad.tolist() == [0.5, 0.5] and x.dtype == np.float32


def write(a, key, value):
    a[key] = value
    return a


MOVES = [
    lambda a, b: a.__isub__(b),
    lambda a, b: a.__imul__(0.5),
    lambda a, b: (a[0].__iadd__(b[1]), a)[1],
    lambda a, b: (write(a[1], 0, 5), a)[1],
    lambda a, b: write(a, 0, b[1]),
    lambda a, b: a + b,
    lambda a, b: a.T,
    lambda a, b: a[::-1],
    lambda a, b: a,
]


def test_random_writes_do_as_numpys_in_and_out_of_a_scope():
    for seed in range(200):
        rng = random.Random(seed)
        arrays = [x.copy() for x in np.random.default_rng(seed).normal(size=(3, 2, 2))]
        tensors = list(map(Tensor, arrays))
        for _ in range(4):
            with on("cpu") if seed % 2 and rng.random() < 0.5 else contextlib.nullcontext():
                for move in rng.choices(MOVES, k=3):
                    target, i, j = rng.choices(range(3), k=3)
                    arrays[target] = move(arrays[i], arrays[j])
                    tensors[target] = move(tensors[i], tensors[j])
        assert_allclose([t.data for t in tensors], arrays, 0, 1e-12, err_msg=seed)
