"""`micrograd-lesson generate`."""

import argparse
import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

from micrograd_lesson import lazy
from micrograd_lesson._support.subcommands import add_command
from micrograd_lesson.llm import checkpoints, generation
from micrograd_lesson.llm.loading import load


def add_commands(commands: Any) -> None:
    purpose = "continue a text with a Llama or Qwen3.5 language model"
    parser = add_command(commands, "generate", purpose, run_generate)
    add = parser.add_argument
    add(
        "--model",
        default=checkpoints.SMOLLM2,
        metavar="NAME_OR_FOLDER",
        help="on the Hugging Face hub, or on this computer (default: %(default)s)",
    )
    add("--prompt", required=True, metavar="TEXT", help="the text to continue")
    add("--max-tokens", type=int, default=28, metavar="N", help="the most to write (default: 28)")
    add("--chat", action="store_true", help="put the prompt in the model's chat template")
    add("--think", action="store_true", help="with --chat: let a thinking model reason first")
    add("--temperature", type=float, default=0, metavar="T", help="(default: 0, which is greedy)")
    add("--top-p", type=float, default=1, metavar="P", help="sample from the top P (default: 1)")
    add("--seed", type=int, metavar="N", help="makes sampling repeatable")
    add("--device", choices=["cpu", "gpu"], default="cpu", help="(default: cpu)")
    add("--profile", action="store_true", help="show each operation's time and memory traffic")
    choose = parser.add_mutually_exclusive_group().add_argument
    setting: dict[str, Any] = {"dest": "weights", "action": "store_const"}
    choose("--quant", const="8bit", help="hold the weights in 8 bits", **setting)
    choose("--float32", const="float32", help="expand the weights to float32", **setting)
    parser.set_defaults(weights="stored")


def run_generate(chosen: argparse.Namespace) -> None:
    generation.check_settings(chosen.max_tokens, chosen.temperature, chosen.top_p, chosen.seed)
    if chosen.think and not chosen.chat:
        raise ValueError("Thinking is switched on in the chat template, so --think needs --chat.")
    try:
        with lazy.device(chosen.device):
            _generate(chosen)
    except (lazy.NoDevice, MemoryError, ModuleNotFoundError) as error:
        raise OSError(error) from None  # which the command reports without a traceback


def _generate(chosen: argparse.Namespace) -> None:
    model = load(chosen.model, chosen.weights)
    ids = generation.encode(model, chosen.prompt, chosen.chat, chosen.think)
    settings = {name: getattr(chosen, name) for name in ("temperature", "top_p", "seed")}
    stop = generation.endings(model)
    written = generation.tokens(model, ids, chosen.max_tokens, stop=stop, **settings)
    times = [time.perf_counter()]

    def timed() -> Iterator[int]:
        for token in written:
            times.append(time.perf_counter())
            yield token

    with lazy.profile() if chosen.profile else contextlib.nullcontext() as profile:
        if not chosen.chat:
            print(chosen.prompt, end="", flush=True)
        for piece in model.tokenizer.stream(timed()):
            print(piece, end="", flush=True)
        print(flush=True)

    # The first token comes from reading the prompt, and each later one from a step of decoding.
    start, *made = times
    _report("prefill", len(ids), (made or [time.perf_counter()])[0] - start)
    if len(made) > 1:
        _report("decode", len(made) - 1, made[-1] - made[0])
    if chosen.profile:
        print(profile, file=sys.stderr)


def _report(stage: str, count: int, seconds: float) -> None:
    rate = f"{count / seconds:.1f} tokens/s"
    print(f"{stage}: {count} token{'s' * (count > 1)} in {seconds:.2f} s, {rate}", file=sys.stderr)
