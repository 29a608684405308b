"""Optimisers: rules that turn gradients into updates, for Values and Tensors alike.

Each gives a parameter new data, and leaves the old array to whoever has kept it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from micrograd_lesson._support.argument_checks import real_setting
from micrograd_lesson.graph import Node
from micrograd_lesson.tensor import optimiser_state
from micrograd_lesson.tensor.arrays import add_to
from micrograd_lesson.tensor.optimiser_checks import Watcher

__all__ = ["SGD", "Adam", "AdamW"]

FLOAT16 = np.dtype(np.float16)


class Optimizer:
    SETTINGS: tuple[str, ...] = ("lr",)  # the attributes that are saved with its state

    def __init__(self, parameters: Iterable[Node], lr: float) -> None:
        given = list(parameters) if isinstance(parameters, Iterable) else []
        if not given or hasattr(parameters, "grad") or not all(hasattr(p, "grad") for p in given):
            raise ValueError("Give the optimiser a list of parameters, such as model.parameters().")
        self.parameters = list({id(p): p for p in given}.values())  # a shared weight moves once
        self.lr = lr
        self._state: list[list[Any]] = []  # what it remembers of each parameter
        self._watcher = Watcher(self.parameters)

    @property
    def lr(self) -> float:
        return self._lr

    @lr.setter
    def lr(self, lr: float) -> None:
        self._lr = real_setting("lr", lr)  # a plain float: NumPy's would widen float32 weights

    def zero_grad(self) -> None:
        for p in self.parameters:
            p.grad = None if hasattr(p, "requires_grad") else 0

    def step(self) -> None:
        self._watcher.require_reached()
        for i, p in enumerate(self.parameters):
            if p.grad is None:
                continue
            if getattr(p.data, "dtype", None) is FLOAT16:  # too coarse for eps, or for a square
                data, grad = (np.float32(1) * x for x in (p.data, p.grad))
                p.data = self._updated(i, data, grad).astype(np.float16)
            else:
                p.data = self._updated(i, p.data, p.grad)

    def _updated(self, i: int, data: Any, grad: Any) -> Any:
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """A copy of its settings, and of all that it remembers. `tensor.save` can store it."""
        return optimiser_state.export(self)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        optimiser_state.restore(self, state_dict)


class SGD(Optimizer):
    """Step against the gradient. With `momentum`, that share of the last step is added on."""

    SETTINGS = ("lr", "momentum")

    def __init__(self, parameters: Iterable[Node], lr: float = 0.1, momentum: float = 0) -> None:
        super().__init__(parameters, lr)
        self.momentum = real_setting("momentum", momentum, below=1)
        self._state = [[0] for _ in self.parameters]

    def _updated(self, i: int, data: Any, grad: Any) -> Any:
        if self.momentum:
            (velocity,) = self._state[i]
            grad = self._state[i][0] = self.momentum * velocity + grad
        return add_to(grad * -self.lr, data)


class Adam(Optimizer):
    """Momentum, with each weight's step divided by the usual size of its own gradient."""

    SETTINGS = ("lr", "betas", "eps", "weight_decay")

    def __init__(
        self,
        parameters: Iterable[Node],
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(parameters, lr)
        self.weight_decay = real_setting("weight_decay", weight_decay)
        self.betas = [real_setting("Each of betas", beta, below=1) for beta in betas]
        self.eps = real_setting("eps", eps)
        self._state = [[0, 0, 0] for _ in self.parameters]

    def _decayed(self, data: Any, grad: Any) -> tuple[Any, Any]:
        """As if weight_decay / 2 * weight**2 were added to the loss."""
        return data, grad + self.weight_decay * data

    def _updated(self, i: int, data: Any, grad: Any) -> Any:
        if self.weight_decay:
            data, grad = self._decayed(data, grad)
        (beta1, beta2), (t, mean, square) = self.betas, self._state[i]
        t += 1
        mean = beta1 * mean + (1 - beta1) * grad
        square = beta2 * square + (1 - beta2) * grad * grad
        self._state[i][:] = t, mean, square
        # Both averages start at zero, so early on they are too small by a known factor.
        size = (square / (1 - beta2**t)) ** 0.5 + self.eps
        return data - self.lr / (1 - beta1**t) * mean / size


class AdamW(Adam):
    """Adam, with every weight also shrunk a little at each step."""

    def __init__(
        self,
        parameters: Iterable[Node],
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(parameters, lr, betas, eps, weight_decay)

    def _decayed(self, data: Any, grad: Any) -> tuple[Any, Any]:
        return data * (1 - self.lr * self.weight_decay), grad
