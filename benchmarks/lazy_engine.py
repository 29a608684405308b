"""The lazy engine beside NumPy, our eager engine, PyTorch and torch.compile.

pip install -e ".[benchmark]" && python benchmarks/lazy_engine.py [--device gpu]

Kernels are compiled into an empty folder, and the first calls are timed apart from the rest.
"""

import argparse
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from measuring import against, machine, race
from threadpoolctl import threadpool_info

from micrograd_lesson import lazy
from micrograd_lesson.lazy import devices
from micrograd_lesson.lazy.cpu import thread_team
from micrograd_lesson.optim import AdamW
from micrograd_lesson.tensor import Linear, Sequential, Tensor, cross_entropy

STEPS = 200


def first_calls(name: str, function: Callable[[], Any], count: int) -> None:
    start = time.perf_counter()
    for _ in range(count):
        function()
    print(f"  compiling, {name}: {time.perf_counter() - start:.1f} s")


def chain(x: Any) -> Any:
    """Ten operations."""
    y = x * 1.5 + 0.25
    return np.sqrt(abs(np.maximum(y * y - x, 0.1) / 3 - 1)) * x


def entrywise(device: str, rounds: int) -> None:
    print("A chain of ten operations on 16M floats")
    x = np.random.default_rng(0).normal(size=16 * 2**20).astype(np.float32)
    source, target = torch.from_numpy(x), torch.zeros(len(x))
    with lazy.device(device):
        held = lazy.array(x)

    def finish(array: Any) -> None:
        array.realise()
        held.device.backend.wait()

    def read_and_keep() -> None:
        result = chain(held)
        np.asarray(result)
        finish(result)

    first_calls("ours", lambda: finish(chain(held)), 1)
    np.testing.assert_allclose(np.asarray(chain(held)), chain(x), 1e-4, 1e-3)
    seconds = race(
        {
            "NumPy": lambda: chain(x),
            "ours": lambda: finish(chain(held)),
            "ours, read back": lambda: np.asarray(chain(held)),
            "ours, read back and kept": read_and_keep,
            "our copy": lambda: finish(held.copied()),
            "NumPy's copy": lambda: np.copyto(target.numpy(), x),
            "PyTorch's copy": lambda: target.copy_(source),
        },
        rounds,
    )
    for name, span in seconds.items():
        print(f"  {name}: {span * 1e3:.1f} ms, {2 * x.nbytes / span / 1e9:.1f} GB/s")
    copy = min(span for name, span in seconds.items() if "copy" in name)
    print("  times as fast as NumPy:", against(seconds["NumPy"] / seconds["ours"], at_least=10))
    read, kept = (seconds["NumPy"] / seconds[name] for name in seconds if "read back" in name)
    print(f"  with the result read back: {against(read, at_least=10)}; and also kept: {kept:.2f}")
    print("  share of the fastest copy's bandwidth:", against(copy / seconds["ours"], at_least=0.7))


def our_step() -> tuple[Callable[..., Tensor], Sequential, AdamW]:
    a, b, c = (Linear(n, m, seed=0) for n, m in [(784, 128), (128, 64), (64, 10)])
    model = Sequential(a, Tensor.relu, b, Tensor.relu, c)
    optimizer = AdamW(model.parameters())

    def step(x: Any, y: Any) -> Tensor:
        loss = cross_entropy(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step, model, optimizer


def their_step(compiled: bool) -> Callable[..., Any]:
    layers: list[Any] = []
    for ours in our_step()[1].layers[::2]:
        layers += [torch.nn.Linear(*ours.weight.shape), torch.nn.ReLU()]
        layers[-2].weight.data = torch.tensor(ours.weight.data.T.copy())
        layers[-2].bias.data.zero_()
    model = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.AdamW(model.parameters(), fused=compiled)

    def loss_of(x: Any, y: Any) -> Any:
        return torch.nn.functional.cross_entropy(model(x), y)

    forward = torch.compile(loss_of) if compiled else loss_of

    def step(x: Any, y: Any) -> Any:
        loss = forward(torch.from_numpy(x), torch.from_numpy(y))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step


def training(device: str, batch: int, rounds: int) -> None:
    print(f"A training step of 784-128-64-10 with AdamW, at batch {batch}")
    rng = np.random.default_rng(0)
    xs, ys = rng.random((STEPS, batch, 784), np.float32), rng.integers(10, size=(STEPS, batch))

    def train(step: Callable[..., Any], count: int = STEPS) -> list[float]:
        return [step(x, y).item() for x, y in zip(xs[:count], ys)]

    def lazily(step: Callable[..., Any], count: int = STEPS) -> list[float]:
        with lazy.device(device):
            return train(step, count)

    rivals = {
        "our eager": partial(train, our_step()[0]),
        "lazy, replayed": partial(lazily, lazy.replay(*our_step())),
        "lazy, not replayed": partial(lazily, our_step()[0]),
        "PyTorch eager": partial(train, their_step(compiled=False)),
        "torch.compile, fused AdamW": partial(train, their_step(compiled=True)),
    }
    for name, run in rivals.items():
        first_calls(name, partial(run, 3), 1) if "eager" not in name else run(3)
    losses = [run(5) for run in rivals.values()]
    np.testing.assert_allclose(losses, [losses[0]] * len(losses), 1e-3)

    seconds = race(rivals, rounds)
    for name, span in seconds.items():
        print(f"  {name}: {span / STEPS * 1e6:.0f} us")
    for name, target in [("our eager", 1.5), ("PyTorch eager", 1)]:
        ratio = seconds[name] / seconds["lazy, replayed"]
        print(f"  times as fast as {name}:", against(ratio, at_least=target))
    ratio = seconds["lazy, not replayed"] / seconds["our eager"]
    print("  not replayed, times the eager step's time:", against(ratio, at_most=1.5))
    pool = devices.named(device).pool
    before = pool.allocations
    rivals["lazy, replayed"]()
    print(f"  new buffers in {STEPS} replayed steps: {pool.allocations - before}")


def guarded(device: str, rounds: int, batch: int = 64) -> None:
    """Steps that replay can follow, beside the same steps written so that it cannot."""
    print(f"The same step with dropout or clipping, at batch {batch}: eager, under replay")
    data = np.random.default_rng(0)
    xs, ys = data.random((STEPS, batch, 784), np.float32), data.integers(10, size=(STEPS, batch))

    def mask(rng: Any) -> Any:
        return (rng.random((batch, 784), np.float32) > 0.2) / np.float32(0.8)

    def trainer(wrap: Callable[..., Any], dropout: str = "", scale: Any = None) -> Any:
        _, model, optimizer = our_step()
        rng = np.random.default_rng(0)
        draw_inside = partial(mask, rng) if dropout == "inside" else None

        def step(x: Any, y: Any, given_mask: Any) -> Tensor:
            x = x * draw_inside() if draw_inside else x if given_mask is None else x * given_mask
            loss = cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            if scale:
                norm = np.sqrt(sum((p.grad * p.grad).sum() for p in optimizer.parameters))
                for p in optimizer.parameters:
                    p.grad = p.grad * scale(norm)
            optimizer.step()
            return loss

        fast, outside = wrap(step), dropout == "outside"
        return lambda: [fast(x, y, mask(rng) if outside else None).item() for x, y in zip(xs, ys)]

    def lazily(train: Callable[[], Any]) -> Any:
        with lazy.device(device), warnings.catch_warnings(action="ignore"):
            return train()

    kinds: dict[str, Any] = {
        "a dropout mask passed in": {"dropout": "outside"},
        "a dropout mask drawn inside": {"dropout": "inside"},
        "clipping with np.minimum": {"scale": lambda norm: np.minimum(1, 1 / norm)},
        "clipping with an if": {"scale": lambda norm: 1 / norm if norm > 1 else 1},
    }
    for name, kind in kinds.items():
        eager, replayed = trainer(lambda step: step, **kind), trainer(lazy.replay, **kind)
        rivals = {"eager": eager, "replay": partial(lazily, replayed)}
        np.testing.assert_allclose(rivals["replay"]()[:10], eager()[:10], 1e-3)
        ours, fast = (span / STEPS * 1e6 for span in race(rivals, rounds).values())
        print(f"  {name}: {ours:.0f} us, {fast:.0f} us, {ours / fast:.2f} times as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, nargs="+", default=[64, 128])
    parser.add_argument("--rounds", type=int, default=11)
    chosen = parser.parse_args()
    torch.set_num_threads(thread_team.THREADS)
    blas = [(p["architecture"], p["num_threads"]) for p in threadpool_info() if "architecture" in p]
    print(f"{machine()}, torch {torch.__version__}, BLAS {blas}, {thread_team.THREADS} threads")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["MICROGRAD_LESSON_KERNELS"] = folder
        entrywise(chosen.device, chosen.rounds)
        for size in chosen.batch:
            training(chosen.device, size, chosen.rounds)
        guarded(chosen.device, min(chosen.rounds, 3))
