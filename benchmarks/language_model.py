"""SmolLM2 on the CPU, beside transformers and llama.cpp: tokens a second, and peak memory.

pip install -e ".[benchmark]", put llama.cpp's llama-bench on the PATH, and on Linux run
python benchmarks/language_model.py

Each rival runs in a process of its own, taking turns, with the same number of threads. It reads
a prompt of 32 tokens, or of 320, and then 28 more one by one. The rates are for a loaded model
that has had a prompt before. "first prompt" is the seconds to a first token when it has not.

Build llama.cpp for this processor (cmake -DGGML_NATIVE=ON). A portable build may be half as fast.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from measuring import against, machine

from micrograd_lesson.llm import checkpoints

TOKENS, CONTEXTS, REPEATS = 28, (32, 320), 3


def rates(write: Callable[[np.ndarray], Iterator[int]]) -> dict[str, float]:
    """`write` gives the TOKENS + 1 likeliest ids that follow a prompt."""
    found: dict[str, list[float]] = {}
    for context in CONTEXTS:
        for _ in range(REPEATS + 1):
            start, ids = time.perf_counter(), write(np.arange(1000, 1000 + context))
            first, *_, end = [time.perf_counter() for _ in ids]
            found.setdefault(f"prefill {context}", []).append(context / (first - start))
            found.setdefault(f"decode {context}", []).append(TOKENS / (end - first))
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    once = {"first prompt": CONTEXTS[0] / found[f"prefill {CONTEXTS[0]}"][0]}
    steady = {key: statistics.median(values[1:]) for key, values in found.items()}
    return steady | once | {"MiB": int(peak[1]) / 1024}


def ours(weights: str) -> dict[str, float]:
    from micrograd_lesson import lazy, llm
    from micrograd_lesson.llm.generation import tokens

    with lazy.device("cpu"):
        model = llm.load(weights=weights)
        return rates(lambda prompt: tokens(model, prompt, TOKENS + 1))


def transformers_float32() -> dict[str, float]:
    import torch
    import transformers

    load = transformers.AutoModelForCausalLM.from_pretrained
    model = load(checkpoints.fetch(), dtype=torch.float32, use_kernels=False)

    def write(prompt: np.ndarray) -> Iterator[int]:
        cache, ids = transformers.DynamicCache(), torch.from_numpy(prompt)[None]
        for _ in range(TOKENS + 1):
            ids = model(ids, past_key_values=cache, logits_to_keep=1).logits.argmax(-1)
            yield int(ids)

    with torch.inference_mode():
        return rates(write)


def kernel() -> dict[str, float]:
    """The 8-bit matrix-vector product, on a matrix far larger than the cache."""
    from micrograd_lesson import lazy
    from micrograd_lesson.tensor.packed import Packed

    words = np.random.default_rng(0).integers(2**32, size=(400_000, 144), dtype=np.uint32)
    matrix, shares = Packed(words, *np.ones((2, len(words), 9), np.float32)), []
    with lazy.device("cpu"):
        for _ in range(9):
            with lazy.profile() as profile:
                matrix(np.ones(576, np.float32)).data.realise()
            shares.append(profile.rows[0].share)
    row = profile.rows[0]
    return {"share": statistics.median(shares), "GB/s": row.bytes / row.seconds / row.share / 1e9}


def write_gguf(path: Path) -> None:
    """The same weights as Q8_0. llama-bench feeds it random tokens, so it needs no tokenizer."""
    import gguf

    folder = checkpoints.fetch()
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in checkpoints.contents(folder).items():
        kind = gguf.GGMLQuantizationType["Q8_0" if len(stored.shape) == 2 else "F32"]
        theirs = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(theirs, gguf.quantize(stored[:], kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp(model: Path, threads: int) -> dict[str, float]:
    def bench(*options: Any) -> list[Any]:
        command = ["llama-bench", "-m", model, "-t", threads, "-r", REPEATS, "-o", "json", *options]
        return json.loads(subprocess.check_output(map(str, command), stderr=subprocess.DEVNULL))

    contexts = ",".join(map(str, CONTEXTS))
    runs = bench("-p", contexts, "-n", 0) + bench("-p", 0, "-n", TOKENS, "-d", contexts)
    return {
        f"prefill {run['n_prompt']}" if run["n_prompt"] else f"decode {run['n_depth']}": (
            statistics.median(run["samples_ts"])
        )
        for run in runs
    }


RIVALS: dict[str, Callable[[], dict[str, float]]] = {
    "ours, float32": lambda: ours("float32"),
    "ours, bf16": lambda: ours("stored"),
    "kernel": kernel,
    "transformers, float32": transformers_float32,
    "ours, 8-bit": lambda: ours("8bit"),  # last, since llama.cpp comes next
}


def compare(threads: int, rounds: int) -> None:
    pools = ("NUMBA", "OMP", "MKL", "OPENBLAS")
    environment = os.environ | {f"{pool}_NUM_THREADS": str(threads) for pool in pools}
    runs: dict[str, list[dict[str, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(model := Path(folder, "model.gguf"))
        for _ in range(rounds):
            for name in RIVALS:
                command = [sys.executable, __file__, "--only", name]
                printed = subprocess.check_output(command, env=environment)
                runs.setdefault(name, []).append(json.loads(printed))
            runs.setdefault("llama.cpp, Q8_0", []).append(llama_cpp(model, threads))

    found = {n: {k: statistics.median(r[k] for r in rs) for k in rs[0]} for n, rs in runs.items()}
    print(f"{machine()}, {threads} threads. Rates are in tokens a second.")
    product = found.pop("kernel")
    for name, figures in found.items():
        print(f"{name}: " + ", ".join(f"{key} = {value:.4g}" for key, value in figures.items()))

    def lead(name: str, rivals: list[str], key: str, target: float) -> None:
        """Round by round, since a shared machine's speed drifts."""
        ratios = [
            runs[name][n][key] / max(runs[rival][n][key] for rival in rivals) for n in range(rounds)
        ]
        middle = against(statistics.median(ratios), at_least=target)
        spread = f"from {min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name} over {' and '.join(rivals)}, {key}: {middle}, {spread}")

    theirs, native = "transformers, float32", "llama.cpp, Q8_0"
    for context in CONTEXTS:
        lead("ours, float32", [theirs], f"decode {context}", 1.3)
        lead("ours, 8-bit", [theirs], f"decode {context}", 2.5)
        lead("ours, 8-bit", [native], f"decode {context}", 1.1)
        lead("ours, 8-bit", [theirs, native], f"prefill {context}", 1)
    memory = found["ours, 8-bit"]["MiB"] / found["transformers, float32"]["MiB"]
    print("8-bit peak memory over transformers':", against(memory, at_most=0.5))
    share = against(product["share"], at_least=0.6)
    print(f"8-bit kernel's share of {product['GB/s']:.0f} GB/s:", share)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=RIVALS)
    chosen = parser.parse_args()
    if chosen.only:
        print(json.dumps(RIVALS[chosen.only]()))
    elif not shutil.which("llama-bench"):
        parser.error("llama-bench is not on the PATH. Build it from llama.cpp's source.")
    else:
        compare(chosen.threads, chosen.rounds)
