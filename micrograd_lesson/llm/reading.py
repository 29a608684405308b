"""Feeding a text to a model, in steps that a device can replay."""

from typing import Any

import numpy as np

from micrograd_lesson import lazy
from micrograd_lesson.llm.caches import Cache, RecurrentCache, require_room
from micrograd_lesson.llm.model import LanguageModel
from micrograd_lesson.tensor import Tensor, no_grad
from micrograd_lesson.tensor.arrays import Array

CHUNK = 128  # a long prompt is read this many tokens at a time, which bounds attention's scores
FIXED_CHUNK = 32
FEW = 4  # reading this many one by one is quicker than padding them to a fixed chunk


class Reader:
    """Reads one text of up to `capacity` tokens. Use it in a `with` block."""

    def __init__(self, model: LanguageModel, capacity: int) -> None:
        require_room(model.config, capacity)
        self.model, self.capacity = model, capacity
        self._text: list[int] = []
        self._steps: Any = None

    def read(self, ids: Any) -> np.ndarray:
        """The logits for the token that follows these."""
        unread = np.asarray(self.model.checked(ids)).tolist()
        if (end := len(self._text) + len(unread)) > self.capacity:
            raise ValueError(f"There is room for {self.capacity} tokens, and that makes {end}.")
        self._text += unread
        memory = lazy.key_value_memory()
        if self._steps is None or self._steps.memory not in (memory, None):  # a change of device
            self._steps, unread = self._start(memory), self._text
        return self._steps.read(np.array(unread))

    def _start(self, memory: Any) -> Any:
        if memory is None:
            return GrowingSteps(self.model, self.capacity)
        steps = self.model.shelf.take()
        if steps is None or steps.memory != memory or vars(steps.model) is not vars(self.model):
            steps = FixedSteps(self.model, memory)
        steps.start(self.capacity)
        return steps

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, error: Any, *_: Any) -> None:
        """Leave the recordings for the next text, unless they would keep old weights alive."""
        steps, self._steps = self._steps, None
        is_training = self.model.norm.weight.requires_grad
        if isinstance(steps, FixedSteps) and error in (None, GeneratorExit) and not is_training:
            steps.start(0)
            self.model.shelf.put(steps)


def _replayed(model: LanguageModel, span: int, caches: list[Any]) -> Any:
    def step(ids: Array, positions: Array) -> Tensor:
        with no_grad():
            return model.lm_head(model.hidden(ids, positions, span, caches)[-1])

    return lazy.replay(step, model, caches)


class GrowingSteps:
    """Attention's shapes grow with the text, and each new shape is recorded."""

    memory = None  # its cache is plain tensors, which follow any device

    def __init__(self, model: LanguageModel, capacity: int) -> None:
        self.model, self.cache = model, Cache(model.config, capacity)
        self._shapes: tuple[int, int] | None = None

    def read(self, ids: np.ndarray) -> np.ndarray:
        for start in range(0, len(ids), CHUNK):
            chunk = ids[start : start + CHUNK]
            positions, span = self.cache.place(len(chunk))
            if self._shapes != (len(chunk), span):  # the old recording goes, with its buffers
                self._shapes = len(chunk), span
                self._step = _replayed(self.model, span, self.cache.layers)
            logits = np.asarray(self._step(chunk, positions).data)
            self.cache.length += len(chunk)
        return logits


class FixedSteps:
    """For a device with an attention kernel. Two recordings serve every text: of one token, and
    of a chunk. A first chunk that is not full is padded in front."""

    def __init__(self, model: LanguageModel, memory: Any) -> None:
        # The model will hold these steps. If they held it too, `del model` would free nothing.
        self.model = object.__new__(type(model))
        self.model.__dict__, self.memory, config = vars(model), memory, model.config
        self.caches = [
            RecurrentCache(config) if recurrent else memory(config.kv_heads, config.head_size)
            for recurrent in config.recurrent
        ]
        self._steps = {count: _replayed(self.model, 1, self.caches) for count in (1, FIXED_CHUNK)}
        for count, step in self._steps.items():
            step(np.zeros(count, int), np.full(count, -1))

    def start(self, capacity: int) -> None:
        self.length = 0
        for cache in self.caches:
            cache.start(capacity)

    def read(self, ids: np.ndarray) -> np.ndarray:
        odd = len(ids) % FIXED_CHUNK
        padding = FIXED_CHUNK - odd if odd > FEW and not self.length else 0
        positions = np.arange(self.length - padding, self.length + len(ids))
        self.length += len(ids)
        ids = np.concatenate([np.zeros(padding, int), ids])
        while len(ids):
            count = FIXED_CHUNK if len(ids) >= FIXED_CHUNK else 1
            logits = np.asarray(self._steps[count](ids[:count], positions[:count]).data)
            ids, positions = ids[count:], positions[count:]
        return logits
