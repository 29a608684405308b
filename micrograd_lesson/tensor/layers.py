"""Layers made of tensors. They hold float32, as most frameworks do, unless told otherwise."""

from collections.abc import Callable
from typing import Any

import numpy as np

from micrograd_lesson._support.argument_checks import choose, generator, real_setting, require_count
from micrograd_lesson._support.neuron_chores import WEIGHT_LIMITS
from micrograd_lesson.tensor.arrays import elementwise, matmul, to_indices
from micrograd_lesson.tensor.core import Tensor, as_tensors, result
from micrograd_lesson.tensor.module import Module


class Linear(Module):
    """x @ weight + bias: a whole layer of neurons, with one column of `weight` for each."""

    _transposed_there = "weight"

    def __init__(
        self,
        nin: int,
        nout: int,
        bias: bool = True,
        *,
        init: str = "he",
        seed: Any = None,
        dtype: Any = np.float32,
    ) -> None:
        require_count("The number of inputs", nin)
        require_count("The number of outputs", nout)
        limit = WEIGHT_LIMITS[choose("init", init, WEIGHT_LIMITS)](nin, nout)
        weight = numpy_generator(seed).uniform(-limit, limit, (nin, nout))
        self.weight = Tensor(weight.astype(dtype), True, "weight")
        self.bias = Tensor(np.zeros(nout, dtype), True, "bias") if bias else None

    def forward(self, x: Any) -> Tensor:  # (..., nin) -> (..., nout)
        x, weight = self.weight._wrap(x), self.weight
        if self.bias is None:
            return x @ weight
        # One node for both operations, as in PyTorch: each node costs time in every pass.
        bias = weight._wrap(self.bias)
        out = elementwise("+", np.add, matmul(x.data, weight.data), bias.data)
        pullbacks = (*x._product_pullbacks(weight), lambda g: g)
        return result(out, "linear", (x, weight, bias), pullbacks)

    def __repr__(self) -> str:
        return f"Linear{self.weight.shape}"


class Embedding(Module):
    """A table with one learnt row of `size` numbers for each of `count` things."""

    def __init__(self, count: int, size: int, *, seed: Any = None, dtype: Any = np.float32) -> None:
        require_count("The number of rows", count)
        require_count("The size of a row", size)
        weight = numpy_generator(seed).standard_normal((count, size))
        self.weight = Tensor(weight.astype(dtype), True, "embedding")

    def forward(self, indices: Any) -> Tensor:  # (...) -> (..., size)
        return self.weight[to_indices(indices, len(self.weight), "An Embedding's indices")]

    def __repr__(self) -> str:
        return f"Embedding{self.weight.shape}"


class Dropout(Module):
    """In training, zero each entry with probability `p`, and scale the rest to keep the mean."""

    _absent_there = "draws"

    def __init__(self, p: float = 0.5, *, seed: Any = None) -> None:
        self.p = real_setting("p", p, most=1)
        # A seed, and the number of masks so far. An array, so that `save` keeps it, and so that
        # lazy.replay sees it change, and never uses one mask twice.
        self.draws = np.array([numpy_generator(seed).integers(2**63), 0], np.int64)

    def forward(self, x: Any) -> Tensor:
        (x,) = as_tensors(x)
        if not self.training or self.p == 0:
            return x
        stays = np.random.default_rng(self.draws).random(x.shape, np.float32) >= self.p
        self.draws[1] += 1
        scale = 1 / (1 - self.p) if self.p < 1 else 0
        return x * (stays * x.dtype.type(scale))

    def __repr__(self) -> str:
        return f"Dropout({self.p})"


class Sequential(Module):
    """Layers, or plain functions such as `Tensor.relu`, each feeding the next."""

    _unnamed_there = "layers"

    def __init__(self, *layers: Callable[..., Any]) -> None:
        if not all(callable(layer) and not isinstance(layer, type) for layer in layers):
            raise TypeError(
                "Give the layers one by one: Sequential(Linear(2, 4), Tensor.relu, ...)."
            )
        self.layers = list(layers)

    def forward(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def __getitem__(self, key: int | slice) -> Any:
        """One layer; or for a slice, a Sequential that shares those layers."""
        return Sequential(*self.layers[key]) if isinstance(key, slice) else self.layers[key]

    def __repr__(self) -> str:
        names = (getattr(layer, "__name__", None) or repr(layer) for layer in self.layers)
        return f"Sequential({', '.join(names)})"


def numpy_generator(seed: Any) -> np.random.Generator:
    """From a number, or a NumPy generator shared by several layers, or else `random.seed`."""
    if isinstance(seed, (int, np.integer, np.random.Generator)):
        return np.random.default_rng(seed)
    return np.random.default_rng(generator(seed).getrandbits(64))
