"""Part II's tensors, layers and optimisers, unchanged, on each device."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from lazy_devices import on
from numpy.testing import assert_allclose

from micrograd_lesson import lazy, tensor
from micrograd_lesson.lazy import devices
from micrograd_lesson.optim import SGD, Adam, AdamW
from micrograd_lesson.show import Stepper
from micrograd_lesson.tensor import Linear, Tensor, custom_rule, no_grad
from micrograd_lesson.train import Trainer

# Each takes two 4 x 4 tensors to a third, and keeps the numbers moderate.
OPERATIONS = {
    "+": lambda a, b: a + b[0],
    "-": lambda a, b: 1 - a - b.T,
    "*": lambda a, b: a * b[:, :1] / 2,
    "/": lambda a, b: a / (b**2 + 1),
    "**": lambda a, b: (a.sigmoid() + 0.5) ** b.tanh(),
    "@": lambda a, b: a @ b.T / 4,
    "vector": lambda a, b: (a @ b[1]) * (b[:, 0] @ a).reshape(4, 1) / 16,
    "batch": lambda a, b: (a.reshape(4, 2, 2) @ b.reshape(4, 2, 2)).reshape(4, 4) / 2,
    "exp log": lambda a, b: (-abs(a)).exp() + (b * b + 1).sqrt().log(),
    "relu": lambda a, b: (a + 0.0123).relu(),
    "reduce": lambda a, b: a.mean(0) + b.sum(1, keepdims=True) / 4 - a.mean(),
    "max": lambda a, b: b - (a + np.float32([0, 0.0137, 0.0291, 0.0443])).max(1),
    "slice": lambda a, b: a[::-1, ::-1].T.reshape(2, 8).reshape(4, 4),
    "pick": lambda a, b: a[[1, 1, 3, 0]] + b[[0, 0, 2, 2], [1, 1, 0, 3]],
    "join": lambda a, b: tensor.concat([a[:1], tensor.stack([b[0], a[2], b[:, 1]])]),
    "where": lambda a, b: tensor.where(a > 0.0123, a, b),
    "softmax": lambda a, b: tensor.softmax(a, 0) + tensor.cross_entropy(b, [0, 3, 3, 1]),
    "empty": lambda a, b: a[:, :0] @ b[:0] + tensor.concat([b[4:], a, a[[]]]) + b[2:2].exp().sum(0),
    "0-d": lambda a, b: a * (b[1, 2].tanh() - a.mean()).sum() + tensor.stack([b[0, 0]] * 4),
    "broadcast": lambda a, b: a[0].broadcast_to((4, 4)) @ b[:, 1:2].broadcast_to((4, 4)) / 4,
    "strided": lambda a, b: a[::-1, 1::2] @ b[::-2] / 2 + b[1::2, ::-3].sum(),
}
earlier = st.integers(0, 9)
programs = st.lists(
    st.tuples(st.sampled_from(sorted(OPERATIONS)), earlier, earlier), min_size=3, max_size=6
)


def evaluate(program):
    rng = np.random.default_rng(0)
    nodes = [Tensor(rng.normal(size=(4, 4)).astype(np.float32), True) for _ in range(2)]
    for name, i, j in program:
        nodes.append(OPERATIONS[name](nodes[-1 - i % len(nodes)], nodes[-1 - j % len(nodes)]))
    total = (sum(nodes) * rng.normal(size=(4, 4)).astype(np.float32)).sum()
    leaves = nodes[:2]
    total.backward()
    return total.detach(), *leaves  # the rest are let go, and so may be fused away


def compare(program, name):
    expected = evaluate(program)
    with on(name):
        got = evaluate(program)
        assert type(got[1].grad).__name__ == "LazyArray"
    assert_allclose(got[0].data, expected[0].data, 1e-4, 1e-4)
    for ours, theirs in zip(got[1:], expected[1:]):
        assert_allclose(ours.grad, theirs.grad, 1e-4, 1e-4, strict=True)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_forward_and_backward(device_name, operation):
    compare([(operation, 0, 1)], device_name)


@pytest.mark.parametrize("name", ["cpu", "gpu"])
@settings(derandomize=True, max_examples=12, deadline=None, database=None, phases=[Phase.generate])
@given(programs)
def test_random_programs_forward_and_backward(name, program):
    compare(program, name)


def fit_a_line(make_optimiser):
    model, xs = Linear(1, 1, seed=0), np.linspace(-1, 1, 20, dtype=np.float32)[:, None]
    trainer = Trainer(model, xs, 2 * xs + 3, optimizer=make_optimiser(model.parameters()))
    trainer.run(120, progress=False)
    return [model.weight.item(), model.bias.item()], trainer.history


@pytest.mark.parametrize(
    "make", [lambda p: SGD(p, 0.1, 0.8), lambda p: Adam(p, 0.2), lambda p: AdamW(p, 0.2)]
)
def test_a_line_trains_to_the_same_result(device_name, make):
    line, history = fit_a_line(make)
    with on(device_name):
        lazy_line, lazy_history = fit_a_line(make)
    assert_allclose(lazy_line, line, 1e-4)
    assert_allclose(lazy_history, history, 1e-3, 1e-6)
    assert_allclose(line, [2, 3], atol=0.03)


def test_tensors_move_in_and_out_of_a_scope(device_name, tmp_path):
    model = Linear(2, 1, seed=0)
    before = model([[1, 2]]).item()
    with on(device_name):
        out = model([[1, 2]])
        assert out.data.node.op == "add"
        with no_grad():
            model.bias += 1
        tensor.save(model, tmp_path / "model")
    out.backward()
    assert type(out.data) is type(model.weight.grad) is np.ndarray
    assert out.item() == pytest.approx(before) and model.weight.grad.tolist() == [[1], [2]]
    tensor.load(model, tmp_path / "model")
    assert model.bias.item() == 1


def test_a_custom_rule_runs_in_numpy_between_lazy_operations(device):
    x = Tensor(np.float32([0, 1]), True)
    custom_rule(lambda x: (np.sinh(x), lambda g: g * np.cosh(x)))(x * 2).sum().backward()
    assert_allclose(np.asarray(x.grad), 2 * np.cosh([0, 2]), 1e-6)


def test_shape_errors_come_at_once_and_read_as_they_do_eagerly(device):
    with pytest.raises(ValueError, match=r"\+ cannot combine shapes \(2,\) and \(3,\)"):
        Tensor([1, 2]) + Tensor([1, 2, 3])
    with pytest.raises(IndexError, match="from 0 to 1"):
        tensor.cross_entropy(Tensor([[1, 2]]), lazy.array([-1]))


def test_a_loop_that_never_reads_does_not_grow_without_end(monkeypatch):
    monkeypatch.setattr(devices, "MOST_UNREAD", 4)
    with lazy.device("cpu"):
        x = lazy.array([0.0])
        for _ in range(200):
            x = x + 1
        assert len(devices.listing([x.node])[0]) < 30 and x.item() == 200


def test_a_graph_that_was_made_on_a_device_can_be_stepped_through():
    x = Tensor([1.0, 2.0], requires_grad=True)
    with on("cpu"):
        y = (x * x).sum()
        with pytest.raises(TypeError, match="after that block ends"):
            Stepper(y)
    stepper = Stepper(y)
    assert stepper.steps[-1]["phase"] == "backward" and "nan" not in str(stepper.steps)
    assert x.grad is None
