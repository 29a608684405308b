import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from micrograd_lesson.optim import Adam
from micrograd_lesson.tensor import Embedding, Linear, Module, Sequential, Tensor, cross_entropy
from micrograd_lesson.train import Diverged, Trainer, mse


def test_a_module_finds_each_parameter_once_wherever_it_is_kept():
    model = Module()
    model.table = Embedding(5, 2)
    model.blocks = [Sequential(Linear(2, 3, bias=False), Tensor.relu), {"head": Linear(3, 1)}]
    model.tied, model.itself, model.constant = model.table.weight, model, Tensor([1])
    model.last_output = model.table([0])
    assert [name for name, _ in model.named_parameters()] == [
        "table.weight",
        "blocks.0.layers.0.weight",
        "blocks.1.head.weight",
        "blocks.1.head.bias",
    ]


def test_weights_follow_a_seed_or_else_random_seed():
    assert_allclose(Linear(3, 2, seed=1).weight.data, Linear(3, 2, seed=1).weight.data)
    draws = []
    for seed in (5, 5, 6):
        random.seed(seed)
        draws.append(Embedding(3, 2).weight.data.tolist())
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize("shape", [(3,), (4, 3), (2, 4, 3), (0, 3)])
def test_a_linear_layer_is_its_formula_whatever_is_written_later(shape):
    layer, rng = Linear(3, 2, seed=0), np.random.default_rng(0)
    layer.bias.data = rng.normal(size=2)  # float64, which must widen the result
    x = Tensor(rng.normal(size=shape).astype(np.float32), requires_grad=True)
    leaves, upstream, found = (x, layer.weight, layer.bias), rng.normal(size=(*shape[:-1], 2)), []
    outputs = layer(x), x @ layer.weight + layer.bias
    x.data[...] = layer.weight.data[...] = 0
    for out in outputs:
        x.grad = layer.weight.grad = layer.bias.grad = None
        out.backward(upstream)
        found.append([out.data, *(leaf.grad for leaf in leaves)])
    for ours, formula in zip(*found):
        assert_allclose(ours, formula, atol=1e-6, strict=True)


def test_an_embedding_collects_a_gradient_for_each_use():
    table = Embedding(3, 2)
    out = table([[1, 1], [2, 1]])
    out.sum().backward()
    assert out.shape == (2, 2, 2) and table.weight.grad[:, 0].tolist() == [0, 3, 1]
    table.zero_grad()
    assert table.weight.grad is None


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda: Linear(0, 2), "number of inputs"),
        (lambda: Linear(3, 2)([[1, 2]]), r"\(1, 2\) and \(3, 2\)"),
        (lambda: Embedding(3, 2)([-1]), "from 0 to 2"),
        (lambda: Sequential([Linear(1, 1)]), "one by one"),
        (lambda: Module()(1), "forward"),
        (lambda: mse(Tensor(np.ones((3, 2))), [1, 2]), r"\(3, 2\) and \(2,\)"),
    ],
)
def test_bad_input_is_explained(function, says):
    with pytest.raises((TypeError, ValueError, IndexError, NotImplementedError), match=says):
        function()


def test_mse_pairs_a_column_with_a_list_and_does_not_broadcast():
    assert mse(Tensor([[1], [2]]), [1, 2]).item() == 0


def test_the_trainer_fits_a_line_in_whole_batches():
    model, xs = Linear(1, 1, seed=0), np.linspace(-1, 1, 20)[:, None]
    trainer = Trainer(model, xs, 2 * xs[:, 0] + 3, lr=0.3)
    trainer.run(100, progress=False)
    assert_allclose([model.weight.item(), model.bias.item()], [2, 3], atol=1e-3)
    assert_allclose(trainer.predict([[10.0]]), [[23]], atol=1e-2)
    assert model.weight.dtype == np.float32


def test_the_trainer_passes_whole_numbers_on_as_indices():
    model = Embedding(3, 3, seed=0)
    options = {"loss": cross_entropy, "optimizer": Adam(model.parameters(), 0.1), "batch_size": 2}
    trainer = Trainer(model, [0, 1, 2], [1, 2, 0], seed=0, **options)
    trainer.run(100, progress=False)
    assert np.argmax(trainer.predict(), 1).tolist() == [1, 2, 0]


def test_the_trainer_stops_a_tensor_model_that_diverges():
    trainer = Trainer(Linear(1, 1, seed=0), [[1.0], [2.0]], [1.0, 2.0], lr=100)
    with pytest.raises(Diverged, match="learning rate"), np.errstate(all="ignore"):
        trainer.run(1000, progress=False)
