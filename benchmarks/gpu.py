"""The GPU back end beside PyTorch on the same card. Both compute in float32, without TF32.

pip install -e ".[benchmark]" && python benchmarks/gpu.py

Every result is first checked against PyTorch's. The language models have random weights, so
nothing is downloaded. --small shrinks it all, to try the script on a software driver.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import transformers
from measuring import machine, race

from micrograd_lesson import lazy, llm
from micrograd_lesson.lazy import devices
from micrograd_lesson.llm import generation
from micrograd_lesson.optim import AdamW
from micrograd_lesson.tensor import Linear, Sequential, Tensor, cross_entropy

CARD = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
TOKENS, CONTEXTS = 28, (32, 320)
SIZES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers")
SIZES += ("num_attention_heads", "num_key_value_heads", "head_dim")
MODELS = {
    "SmolLM2-135M's sizes": ("llama", (49_152, 576, 1536, 30, 9, 3, 64), {}),
    "A Qwen3.5 hybrid with the 0.8B model's embedding": (
        "qwen3_5_text",
        (248_320, 1024, 3584, 24, 8, 2, 256),
        {"linear_num_key_heads": 16, "linear_num_value_heads": 16},
    ),
}


def report(what: str, ours: float, theirs: float) -> None:
    times = f"ours {ours * 1e3:.4g} ms, PyTorch {theirs * 1e3:.4g} ms"
    print(f"{what}: {times}, {theirs / ours:.2f} times as fast", flush=True)


def chain(xp: Any, x: Any) -> Any:
    """Ten operations."""
    y = x * 1.5 + 0.25
    z = y * y - x
    return xp.sqrt(abs((np.maximum(z, 0.1) if xp is np else z.clamp(0.1)) / 3 - 1)) * x


def product(_: Any, x: Any) -> Any:
    return x @ x


def operation(what: str, function: Any, shape: tuple[int, ...], count: int, rounds: int) -> None:
    """`count` calls, with the numbers on the card already, and one wait at the end."""
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    here, there = lazy.array(x), torch.from_numpy(x).to(CARD)

    def ours() -> None:
        for _ in range(count):
            function(np, here).realise()
        here.device.backend.wait()

    def theirs() -> None:
        for _ in range(count):
            last = function(torch, there)
        last.ravel()[0].item()

    expected = function(torch, there).cpu().numpy()
    np.testing.assert_allclose(np.asarray(function(np, here)), expected, 1e-4, 3e-3)
    seconds = race({"ours": ours, "theirs": theirs}, rounds)
    report(f"{what}, shape {shape}", *(span / count for span in seconds.values()))


def training(sizes: list[int], batch: int, count: int, rounds: int) -> None:
    """Each step sends its batch to the card, and reads its loss back."""
    rng, layers, their_layers = np.random.default_rng(0), [], []
    for n, m in pairwise(sizes):
        layers += [Linear(n, m, seed=rng), Tensor.relu]
        their_layers += [torch.nn.Linear(n, m), torch.nn.ReLU()]
    model, their_model = Sequential(*layers[:-1]), torch.nn.Sequential(*their_layers[:-1]).to(CARD)
    their_model.load_state_dict({k: torch.tensor(v) for k, v in model.state_dict().items()})
    optimizer = AdamW(model.parameters())
    their_optimizer = torch.optim.AdamW(their_model.parameters())

    def step(x: Any, y: Any) -> Any:
        loss = cross_entropy(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    def their_step(x: Any, y: Any) -> Any:
        x, y = torch.from_numpy(x).to(CARD), torch.from_numpy(y).to(CARD)
        loss = torch.nn.functional.cross_entropy(their_model(x), y)
        their_optimizer.zero_grad()
        loss.backward()
        their_optimizer.step()
        return loss

    xs = rng.random((count, batch, sizes[0]), np.float32)
    ys = rng.integers(sizes[-1], size=(count, batch))

    def train(step: Callable[..., Any]) -> list[float]:
        return [step(x, y).item() for x, y in zip(xs, ys)]

    rivals = {"ours": partial(train, lazy.replay(step)), "theirs": partial(train, their_step)}
    np.testing.assert_allclose(rivals["ours"]()[:3], rivals["theirs"]()[:3], 1e-3)
    what = f"A replayed AdamW step of {'-'.join(map(str, sizes))}, at batch {batch}"
    report(what, *(span / count for span in race(rivals, rounds).values()))


def their_tokens(model: Any, ids: np.ndarray, count: int) -> Iterator[int]:
    cache, unread = None, ids.tolist()
    for _ in range(count):
        with torch.inference_mode():
            given = torch.tensor([unread], device=CARD)
            out = model(given, past_key_values=cache, use_cache=True, logits_to_keep=1)
        cache, unread = out.past_key_values, [int(out.logits.argmax())]
        yield unread[0]


def waits(tokens: Callable[..., Iterator[int]], context: int, rounds: int) -> list[float]:
    """Seconds for the first token, and for each later one, once the shaders are compiled."""
    runs = []
    for _ in range(rounds + 1):
        times = [time.perf_counter()]
        times += (time.perf_counter() for _ in tokens(np.arange(context), TOKENS))
        runs.append([times[1] - times[0], (times[-1] - times[2]) / (TOKENS - 2)])
    return [statistics.median(column) for column in zip(*runs[1:])]


def language_model(name: str, small: bool, rounds: int) -> None:
    family, sizes, more = MODELS[name]
    settings = dict(zip(SIZES, (1000, 64, 128, 4, 4, 2, 16) if small else sizes)) | more
    config = transformers.AutoConfig.for_model(family, tie_word_embeddings=True, **settings)
    torch.manual_seed(0)
    with CARD:
        theirs = transformers.AutoModelForCausalLM.from_config(config).bfloat16().eval()
    print(name)
    with tempfile.TemporaryDirectory() as folder:
        theirs.save_pretrained(folder)
        theirs = type(theirs).from_pretrained(folder, dtype=torch.float32).to(CARD)
        ids = np.linspace(0, config.vocab_size - 1, 40).astype(int)
        expected = theirs(torch.tensor(ids[None], device=CARD)).logits[0].detach().cpu().numpy()
        their_waits = [waits(partial(their_tokens, theirs), n, rounds) for n in CONTEXTS]
        for weights in ("float32", "stored", "8bit"):
            model = llm.load(folder, weights)
            error = abs(np.asarray(model(ids).data) - expected).max() / abs(expected).max()
            print(f"  {weights} weights: logits differ by {error:.1g} of the largest")
            assert error < (0.1 if weights == "8bit" else 1e-3)
            for context, their_times in zip(CONTEXTS, their_waits):
                times = waits(partial(generation.tokens, model), context, rounds)
                report(f"    prefill of {context} tokens", times[0], their_times[0])
                report("    each token after that", times[1], their_times[1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--binding", type=int, metavar="MiB", help="bind less than the card could")
    chosen = parser.parse_args()
    transformers.logging.disable_progress_bar()
    backend: Any = devices.named("gpu").backend
    backend.piece = chosen.binding * 2**20 if chosen.binding else backend.piece
    side, rounds = 256 if chosen.small else 4096, chosen.rounds
    print(f"{machine()}, torch {torch.__version__} on {CARD}, {backend.device.adapter.summary}")
    with lazy.device("gpu"):
        operation("A chain of ten operations", chain, (side * side,), 50, rounds)
        for size in (side // 4, side):
            operation("A matrix product", product, (size, size), 20, rounds)
        training([784, 128, 64, 10], 64, 100, rounds)
        training([784, side, side, 10], side // 4, 10, rounds)
        for name in MODELS:
            language_model(name, chosen.small, rounds)
