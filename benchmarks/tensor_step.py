"""One training step of the tensor engine, beside PyTorch, HIPS autograd and hand-written NumPy.

pip install -e ".[benchmark]" && python benchmarks/tensor_step.py

A step is forward, backward and a plain SGD update of a ReLU network with cross-entropy, in
float32. All start from the same weights and must reach the same loss.
"""

import argparse
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import autograd
import autograd.numpy as anp
import numpy as np
import torch
from measuring import against, machine, race
from threadpoolctl import threadpool_info, threadpool_limits

from micrograd_lesson.optim import SGD
from micrograd_lesson.tensor import Linear, Sequential, Tensor, cross_entropy

NETWORKS = [([784, 128, 64, 10], 64), ([30, 200, 27], 32), ([2, 16, 16, 2], 100)]
RATE, STEPS = 0.001, 200
Step = Callable[[], float]


def ours(weights: list[np.ndarray], x: np.ndarray, y: np.ndarray) -> Step:
    layers = []
    for weight in weights:
        layers += [Linear(*weight.shape), Tensor.relu]
        layers[-2].weight.data = weight.copy()
    model, inputs = Sequential(*layers[:-1]), Tensor(x)
    optimizer = SGD(model.parameters(), RATE)

    def step() -> float:
        loss = cross_entropy(model(inputs), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def pytorch(weights: list[np.ndarray], x: np.ndarray, y: np.ndarray) -> Step:
    layers = []
    for weight in weights:
        layers += [torch.nn.Linear(*weight.shape), torch.nn.ReLU()]
        layers[-2].weight.data = torch.tensor(weight.T.copy())
        layers[-2].bias.data.zero_()
    model, inputs, targets = torch.nn.Sequential(*layers[:-1]), torch.tensor(x), torch.tensor(y)
    optimizer = torch.optim.SGD(model.parameters(), RATE)

    def step() -> float:
        loss = torch.nn.functional.cross_entropy(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def hips_autograd(weights: list[np.ndarray], x: np.ndarray, y: np.ndarray) -> Step:
    parameters = [p for w in weights for p in (w.copy(), np.zeros(w.shape[1], w.dtype))]
    one_hot = np.eye(weights[-1].shape[1], dtype=x.dtype)[y]

    @autograd.value_and_grad
    def loss_and_gradients(parameters: list[np.ndarray]) -> float:
        h = x
        for i, (w, b) in enumerate(zip(parameters[::2], parameters[1::2])):
            h = anp.dot(anp.maximum(h, 0) if i else h, w) + b
        h = h - autograd.tracer.getval(h).max(1, keepdims=True)
        return (anp.sum(anp.log(anp.sum(anp.exp(h), 1))) - anp.sum(h * one_hot)) / len(y)

    def step() -> float:
        loss, gradients = loss_and_gradients(parameters)
        for p, gradient in zip(parameters, gradients):
            p -= RATE * gradient
        return float(loss)

    return step


def by_hand(weights: list[np.ndarray], x: np.ndarray, y: np.ndarray) -> Step:
    layers = [(w.copy(), np.zeros(w.shape[1], w.dtype)) for w in weights]
    right = (np.arange(len(y)), y)

    def step() -> float:
        inputs = [x]
        for w, b in layers[:-1]:
            inputs.append(np.maximum(inputs[-1] @ w + b, 0))
        logits = inputs[-1] @ layers[-1][0] + layers[-1][1]
        g = np.exp(logits - logits.max(1, keepdims=True))
        g /= g.sum(1, keepdims=True)
        loss = -np.log(g[right]).mean()
        g[right] -= 1
        g /= len(y)
        for h, (w, b) in zip(inputs[::-1], layers[::-1]):
            by_w, by_b = h.T @ g, g.sum(0)
            if h is not x:
                g = (g @ w.T) * (h > 0)
            w -= RATE * by_w
            b -= RATE * by_b
        return float(loss)

    return step


RIVALS = {"ours": ours, "PyTorch": pytorch, "autograd": hips_autograd, "by hand": by_hand}


def problem(sizes: list[int], batch: int) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    weights = [Linear(n, m, seed=rng).weight.data for n, m in pairwise(sizes)]
    return weights, rng.random((batch, sizes[0]), np.float32), rng.integers(sizes[-1], size=batch)


def repeat(step: Step, count: int) -> None:
    for _ in range(count):
        step()


def speed(sizes: list[int], batch: int, rounds: int) -> None:
    steps = {name: make(*problem(sizes, batch)) for name, make in RIVALS.items()}
    losses = [[step() for _ in range(20)][-1] for step in steps.values()]
    np.testing.assert_allclose(losses, losses[0], rtol=1e-4)
    seconds = race({name: partial(repeat, step, STEPS) for name, step in steps.items()}, rounds)
    times = ", ".join(f"{name} {span / STEPS * 1e6:.0f} us" for name, span in seconds.items())
    print(f"{'-'.join(map(str, sizes))} at batch {batch}: {times}")
    for rival in ("PyTorch", "autograd"):
        print(
            f"  times as fast as {rival}:", against(seconds[rival] / seconds["ours"], at_least=1.5)
        )
    ratio = seconds["ours"] / seconds["by hand"]
    first = (sizes, batch) == NETWORKS[0]
    print("  time over NumPy by hand:", against(ratio, at_most=1.2) if first else f"{ratio:.2f}")


def memory() -> None:
    tracemalloc.start()
    step, held = ours(*problem(*NETWORKS[0])), []
    for count in (1_000, 4_000, 5_000):
        repeat(step, count)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    print("Bytes held after 1,000, 5,000 and 10,000 steps:", *(f"{size:,}" for size in held))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    chosen = parser.parse_args()
    torch.set_num_threads(chosen.threads)
    with threadpool_limits(chosen.threads):
        kernels = [pool["architecture"] for pool in threadpool_info() if "architecture" in pool]
        print(f"{machine()}, torch {torch.__version__}, BLAS {kernels}, {chosen.threads} threads")
        for network in NETWORKS:
            speed(*network, chosen.rounds)
        memory()
