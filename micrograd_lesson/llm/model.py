"""A language model: tokens in, and for each of them a score for every token that could follow.

Llama has attention in every block. Qwen3.5 has DeltaNet in most of them.
"""

from pathlib import Path
from typing import Any

import numpy as np

from micrograd_lesson._support.holdings import holdings
from micrograd_lesson.llm.caches import Cache, Shelf, require_context
from micrograd_lesson.llm.checksums import identity
from micrograd_lesson.llm.config import Config
from micrograd_lesson.llm.deltanet import DeltaNet
from micrograd_lesson.llm.layers import MLP, Attention, Places, RMSNorm, Take, inside
from micrograd_lesson.llm.text_files import TextFiles
from micrograd_lesson.tensor import Module, Tensor, no_grad
from micrograd_lesson.tensor.arrays import Array, to_indices
from micrograd_lesson.tensor.packed import Packed
from micrograd_lesson.tensor.saved_state import named_tensors


class Block(Module):
    """The mixer moves information between tokens, and then the MLP works on each by itself."""

    def __init__(self, config: Config, take: Take, recurrent: bool) -> None:
        self.mixer_norm = RMSNorm(take, "input_layernorm", config.width, config.eps)
        self.mixer = (
            DeltaNet(config, inside(take, "linear_attn"))
            if recurrent
            else Attention(config, inside(take, "self_attn"))
        )
        self.mlp_norm = RMSNorm(take, "post_attention_layernorm", config.width, config.eps)
        self.mlp = MLP(config, inside(take, "mlp"))

    def forward(self, x: Tensor, places: Places, cache: Any) -> Tensor:  # (..., T, width)
        x = x + self.mixer(self.mixer_norm(x), places, cache)
        return x + self.mlp(self.mlp_norm(x))


class LanguageModel(Module):
    __slots__ = not_saved = ("shelf",)  # apart from the other attributes: see reading.FixedSteps

    def __init__(self, config: Config, take: Take, folder: Path) -> None:
        self.config, self.folder, self.text_files = config, folder, TextFiles(folder)
        self.shelf = Shelf()
        self.as_stored: dict[int, int] = {}  # a converted matrix's checksum -> its original's
        table = (config.vocabulary, config.width)
        self.embed_tokens = take("embed_tokens.weight", *table)
        self.layers = [
            Block(config, inside(take, f"layers.{i}"), recurrent)
            for i, recurrent in enumerate(config.recurrent)
        ]
        self.norm = RMSNorm(take, "norm", config.width, config.eps)
        self.lm_head = self.embed_tokens if config.tied else take("lm_head.weight", *table)

    def hidden(self, ids: Array, positions: Array, span: int, caches: list[Any]) -> Tensor:
        """(..., T) -> (..., T, width), with one cache, or None, for each block."""
        places = Places(self.config, positions, span)
        x = self.embed_tokens.rows(ids)
        for block, cache in zip(self.layers, caches):
            x = block(x, places, cache)
        return self.norm(x)

    def forward(self, ids: Any, cache: Cache | None = None) -> Tensor:
        """Logits: (..., T) -> (..., T, vocabulary). With a cache, ids continue its text."""
        ids = self.checked(ids, batch=cache is None)
        count = ids.shape[-1]
        if cache is None:
            require_context(self.config, count)
            nothing = [None] * len(self.layers)
            return self.lm_head(self.hidden(ids, np.arange(count), count, nothing))
        if len(cache.layers) != len(self.layers):
            raise ValueError("This cache is another model's. Make one from this model.config.")
        with no_grad():  # a cache keeps numbers, and not where they came from
            logits = self.lm_head(self.hidden(ids, *cache.place(count), cache.layers))
        cache.length += count
        return logits

    def checked(self, ids: Any, batch: bool = False) -> Array:
        if isinstance(ids, str):
            raise TypeError(
                "The model reads token ids. Get them from model.tokenizer.encode(text)."
            )
        ids = to_indices(ids, self.config.vocabulary, "Token ids")
        if not ids.size or not ids.ndim or (ids.ndim > 1 and not batch):
            raise ValueError(f"Give a list of one token id or more, not shape {ids.shape}.")
        return ids

    def weights(self) -> list[Tensor | Packed]:
        """Its own, each once. An adapter's corrections are not among them."""
        held = (x for path, x in holdings(self) if "correction" not in path)
        return list({id(x): x for x in held if isinstance(x, (Tensor, Packed))}.values())

    @property
    def trained_on(self) -> str | None:
        """Packed matrices are not saved, so a saved model fits only one that has the same."""
        packed = [x for x in self.weights() if isinstance(x, Packed)]
        return identity(packed, self.as_stored) if packed else None

    def unfreeze(self) -> None:
        """Make a parameter of every weight."""
        if any(isinstance(x, Packed) for x in self.weights()):
            raise ValueError(
                "This model's matrices are packed in 16 or 8 bits, so only its norms would learn. "
                'Load it with weights="float32", or train an adapter: llm.Adapter(model).'
            )
        self.shelf.take()  # its recordings would keep the old weights alive
        for _, weight in named_tensors(self):
            weight.data, weight.requires_grad = weight.data.copy(), True  # they were read-only

    @property
    def tokenizer(self) -> Any:
        return self.text_files.tokenizer()

    def __repr__(self) -> str:
        config, recurrent = self.config, sum(self.config.recurrent)
        kinds = f"{len(self.layers) - recurrent} attention" + f" and {recurrent} DeltaNet" * bool(
            recurrent
        )
        return f"LanguageModel({kinds} blocks, width {config.width}, {config.vocabulary} tokens)"
