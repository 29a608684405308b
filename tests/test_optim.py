import json
from pathlib import Path

import numpy as np
import pytest

from micrograd_lesson import Value, optim
from micrograd_lesson.tensor import Linear, Tensor

# Written by tools/record_optimisers.py.
PYTORCH = json.loads((Path(__file__).with_name("recorded") / "optimisers.json").read_text())


@pytest.mark.parametrize("make", [Value, lambda v: Tensor(v, True), lambda v: Tensor([v], True)])
@pytest.mark.parametrize("run", PYTORCH["runs"], ids=lambda run: run["name"])
def test_the_updates_are_pytorchs(make, run):
    x, y = make(-1.0), make(2.0)
    optimiser = getattr(optim, run["name"])([x, y], **run["settings"])
    for step in range(20):
        if step == 10:
            optimiser.lr /= 2
        optimiser.zero_grad()
        ((1 - x) ** 2 + 3 * (y - x * x) ** 2).backward()
        optimiser.step()
    assert [np.sum(x.data), np.sum(y.data)] == pytest.approx(run["end"], rel=1e-12)


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adam, optim.AdamW])
def test_float32_stays_float32_and_an_unused_parameter_stays_put(kind):
    used, unused = Linear(2, 2), Tensor([1.0], requires_grad=True)
    optimiser = kind([*used.parameters(), unused])
    optimiser.lr = np.cos(1) / 10
    used([1, 2]).sum().backward()
    optimiser.step()
    assert used.weight.dtype == np.float32 and unused.item() == 1


def test_an_update_leaves_an_earlier_graph_right():
    x = Tensor([3.0], requires_grad=True)
    earlier, optimiser = x * x, optim.SGD([x, x], lr=1)
    x.sum().backward()
    optimiser.step()
    optimiser.zero_grad()
    earlier.backward()
    assert (x.item(), x.grad.item()) == (2, 6)


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda p: optim.SGD([]), "list of parameters"),
        (lambda p: optim.SGD(p), "list of parameters"),
        (lambda p: optim.SGD([p], momentum=1), "momentum"),
        (lambda p: optim.Adam([p], lr=-1), "lr"),
        (lambda p: optim.Adam([p], betas=(0.9, 1)), "betas"),
        (lambda p: optim.AdamW([p], weight_decay=float("nan")), "weight_decay"),
    ],
)
def test_bad_settings_are_explained(function, says):
    with pytest.raises(ValueError, match=says):
        function(Tensor([1.0, 2.0], requires_grad=True))


@pytest.mark.parametrize("grad", [np.ones(2), np.ones(2, np.float32), np.ones(1)])
def test_sgd_loses_no_digits_and_writes_over_nothing(grad):
    p = Tensor([0.1, 0.2], requires_grad=True)
    old, p.grad = p.data, grad
    optim.SGD([p], 0.5).step()
    assert p.data.tolist() == [0.1 - 0.5, 0.2 - 0.5]
    assert old.tolist() == [0.1, 0.2] and (grad == 1).all()
