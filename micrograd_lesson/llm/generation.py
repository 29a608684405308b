"""Writing: read the prompt, choose a token, read that, and so on."""

import math
import numbers
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from micrograd_lesson._support.argument_checks import require_count
from micrograd_lesson.llm.model import LanguageModel
from micrograd_lesson.llm.reading import Reader


def probabilities(logits: np.ndarray, temperature: float = 1, top_p: float = 1) -> np.ndarray:
    """Each token's chance. Only the likeliest, which together reach `top_p`, have any."""
    with np.errstate(over="ignore"):
        p = np.exp((logits.astype(np.float64) - logits.max()) / temperature)
    if top_p < 1:
        order = np.argsort(-p, kind="stable")
        needed = np.searchsorted(np.cumsum(p[order]), top_p * p.sum()) + 1
        p[order[needed:]] = 0
    return p / p.sum()


def tokens(
    model: LanguageModel,
    ids: Any,
    max_tokens: int,
    *,
    temperature: float = 0,
    top_p: float = 1,
    seed: int | None = None,
    stop: Collection[int] = (),
) -> Iterator[int]:
    """The ids that follow `ids`, up to but not including one in `stop`."""
    check_settings(max_tokens, temperature, top_p, seed)
    reader = Reader(model, len(model.checked(ids)) + max_tokens)
    rng = np.random.default_rng(seed)

    def write(unread: Any) -> Iterator[int]:  # apart, so that the checks above happen at once
        for _ in range(max_tokens):
            logits = reader.read(unread)
            if not np.isfinite(logits).all():
                raise ValueError(
                    "The model's scores are not all finite. Its weights are damaged, or "
                    "fine-tuning diverged: load it again, or lower the learning rate."
                )
            if temperature == 0:
                token = int(logits.argmax())
            else:
                token = int(rng.choice(len(logits), p=probabilities(logits, temperature, top_p)))
            if token in stop:
                return
            yield token
            unread = [token]

    def write_and_close() -> Iterator[int]:
        with reader:
            yield from write(ids)

    return write_and_close()


def check_settings(max_tokens: int, temperature: float, top_p: float, seed: int | None) -> None:
    require_count("The number of new tokens", max_tokens)
    require_count("The seed", 0 if seed is None else seed, least=0)
    if not isinstance(temperature, numbers.Real) or not 0 <= temperature < math.inf:
        raise ValueError(f"The temperature must be a number, 0 or more, not {temperature!r}.")
    if not isinstance(top_p, numbers.Real) or not 0 < top_p <= 1:
        raise ValueError(f"top-p must be a number above 0 and at most 1, not {top_p!r}.")


def encode(
    model: LanguageModel, prompt: str, chat: bool = False, enable_thinking: bool = False
) -> list[int]:
    if not isinstance(prompt, str) or not prompt:
        raise ValueError(f'The prompt must be some text, such as "An elephant is", not {prompt!r}.')
    if chat:
        from micrograd_lesson.llm.chat import apply_template  # it needs the "systems" extra

        messages = [{"role": "user", "content": prompt}]
        prompt = apply_template(model, messages, enable_thinking=enable_thinking)
    elif enable_thinking:
        raise ValueError("Thinking is switched on in the chat template, so it needs chat=True.")
    return model.tokenizer.encode(prompt, add_special_tokens=not chat)  # a template has its own


def endings(model: LanguageModel) -> list[int]:
    """The ids with which the model says that it has finished. Any of its files may name some."""
    files = model.text_files
    text = files.special_tokens().get("eos_token", "")
    spelled = model.tokenizer.encode(text, add_special_tokens=False)
    ids = spelled if len(spelled) == 1 else []  # a piece of "</s>", such as ">", ends nothing
    for name in ("tokenizer_config.json", "generation_config.json", "config.json"):
        settings = files.settings(name)
        for part in (settings, settings.get("text_config") or {}):
            if (given := part.get("eos_token_id")) is not None:
                ids += np.ravel(given).tolist()
    return ids


def stream(
    model: LanguageModel,
    prompt: str,
    max_tokens: int = 28,
    *,
    temperature: float = 0,
    top_p: float = 1,
    seed: int | None = None,
    chat: bool = False,
    enable_thinking: bool = False,
) -> Iterator[str]:
    """What the model writes after `prompt`, piece by piece. With `chat`, its answer to it.

    At temperature 0 it always takes the likeliest token. A model that can reason before it
    answers does so only with `enable_thinking`, and then needs hundreds of tokens.
    """
    ids, stop = encode(model, prompt, chat, enable_thinking), endings(model)
    return model.tokenizer.stream(
        tokens(model, ids, max_tokens, temperature=temperature, top_p=top_p, seed=seed, stop=stop)
    )


def generate(model: LanguageModel, prompt: str, max_tokens: int = 28, **settings: Any) -> str:
    """All that `stream` would give, as one string. It takes the same settings."""
    return "".join(stream(model, prompt, max_tokens, **settings))
