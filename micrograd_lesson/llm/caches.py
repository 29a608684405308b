"""What a model keeps of the tokens that it has read, so that it need not read them again."""

from typing import Any

import numpy as np

from micrograd_lesson._support.argument_checks import require_count
from micrograd_lesson.llm import memory
from micrograd_lesson.llm.config import Config
from micrograd_lesson.tensor import Tensor
from micrograd_lesson.tensor.arrays import Array

FIRST_SPAN = 64


def _zeros(*shape: int) -> Tensor:
    return Tensor(np.zeros(shape, np.float32))


class KVCache:
    """An attention layer's keys and values, with room for every token to come."""

    def __init__(self, config: Config, capacity: int) -> None:
        self.keys = _zeros(config.kv_heads, 1, capacity, config.head_size)
        self.values = _zeros(config.kv_heads, 1, capacity, config.head_size)

    def update(self, k: Tensor, v: Tensor, positions: Array, span: int) -> tuple[Tensor, Tensor]:
        self.keys.data[:, :, positions] = k.data
        self.values.data[:, :, positions] = v.data
        return self.keys[:, :, :span], self.values[:, :, :span]


class RecurrentCache:
    """A DeltaNet layer's state, and its convolution's last inputs. Neither ever grows."""

    def __init__(self, config: Config, *batch: int) -> None:
        groups, heads = config.key_heads, config.value_heads
        channels = 2 * groups * config.key_size + heads * config.value_size
        self.recent = _zeros(*batch, config.window - 1, channels)
        self.state = _zeros(*batch, groups, heads // groups, config.key_size, config.value_size)

    def update(self, recent: Tensor, state: Tensor) -> None:
        self.recent.data, self.state.data = recent.data.copy(), state.data.copy()

    def start(self, capacity: int) -> None:
        """Forget the text."""
        self.update(_zeros(*self.recent.shape), _zeros(*self.state.shape))


class Shelf:
    """Where a model keeps its recorded steps between texts. A copy of the model has none."""

    seen_by_replay = ()

    def __init__(self) -> None:
        self._held: dict[str, Any] = {}

    def put(self, steps: Any) -> None:
        self._held["steps"] = steps

    def take(self) -> Any:
        return self._held.pop("steps", None)  # in one move, so two threads never get the same

    def __reduce__(self) -> Any:
        return Shelf, ()


class Cache:
    """Each layer's memory of one text, of up to `capacity` tokens. `length` have been read."""

    def __init__(self, config: Config, capacity: int) -> None:
        require_room(config, capacity)
        self.capacity, self.length = capacity, 0
        self.layers = [
            RecurrentCache(config) if recurrent else KVCache(config, _span(capacity))
            for recurrent in config.recurrent
        ]

    def place(self, count: int) -> tuple[np.ndarray, int]:
        """The positions of the next `count` tokens, and a span that covers them."""
        end = self.length + count
        if end > self.capacity:
            raise ValueError(
                f"This cache has room for {self.capacity} tokens, and that makes {end}."
            )
        return np.arange(self.length, end), _span(end)


def _span(length: int) -> int:
    """Attention looks this far. It doubles when it must, so the shapes seldom change."""
    return max(FIRST_SPAN, 2 ** (length - 1).bit_length())


def require_room(config: Config, capacity: int) -> None:
    require_count("A cache's capacity", capacity)
    require_context(config, capacity)
    floats = config.recurrent.count(False) * 2 * config.kv_heads * config.head_size
    memory.require(
        4 * floats * _span(capacity), f"A cache for {capacity:,} tokens", "Ask for fewer."
    )


def require_context(config: Config, count: int) -> None:
    if count > config.context:
        raise ValueError(
            f"That makes {count:,} tokens, and this model's context is {config.context:,}. "
            "Shorten the text, or ask for fewer new tokens."
        )
