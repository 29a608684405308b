"""The layers of a transformer. In the shapes, T counts the tokens and ... is any batch axes.

A layer gets each weight by calling `take(name, *shape)`, with the name that checkpoints use.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from micrograd_lesson.llm.config import Config
from micrograd_lesson.tensor import Module, Tensor, softmax
from micrograd_lesson.tensor.arrays import Array, to_indices

Take: TypeAlias = Callable[..., Any]


def inside(take: Take, part: str) -> Take:
    return lambda name, *shape: take(f"{part}.{name}", *shape)


class Dense(Module):
    """A float32 matrix of shape (outputs, inputs). A Packed one can stand in for it."""

    def __init__(self, weight: Tensor) -> None:
        self.weight, self.shape = weight, weight.shape

    def forward(self, x: Tensor) -> Tensor:  # (..., inputs) -> (..., outputs)
        return x @ self.weight.T

    def rows(self, indices: Array) -> Tensor:  # (...) -> (..., inputs)
        return self.weight[to_indices(indices, self.shape[0], "An Embedding's indices")]


class RMSNorm(Module):
    """Scale each row to a root mean square of 1, and then each column by a learnt weight."""

    def __init__(self, take: Take, name: str, size: int, eps: float) -> None:
        self.weight, self.eps = take(f"{name}.weight", size), eps

    def forward(self, x: Tensor) -> Tensor:
        return x / ((x * x).mean(-1, keepdims=True) + self.eps).sqrt() * self.weight


def silu(x: Tensor) -> Tensor:
    return x * x.sigmoid()


class MLP(Module):
    def __init__(self, config: Config, take: Take) -> None:
        self.gate_proj = take("gate_proj.weight", config.mlp_width, config.width)
        self.up_proj = take("up_proj.weight", config.mlp_width, config.width)
        self.down_proj = take("down_proj.weight", config.width, config.mlp_width)

    def forward(self, x: Tensor) -> Tensor:  # (..., T, width) -> the same
        return self.down_proj(silu(self.gate_proj(x)) * self.up_proj(x))


class Places:
    """Where T tokens stand among the first `span`. One at a place below 0 is only padding."""

    def __init__(self, config: Config, positions: Array, span: int) -> None:
        self.positions, self.span = positions, span
        # Added to the scores, this hides every later token. (T, span)
        self.mask = Tensor(np.where(np.arange(span) > positions[:, None], np.float32(-1e30), 0))

        # A head is cut into parts, of which only the first turns, and a part into two halves.
        # Entry i of one half and entry i of the other are a point, which turns at its own speed.
        size = config.rotary_size
        speeds = np.zeros((config.head_size // size, 2, size // 2), np.float32)
        speeds[0] = np.outer([-1, 1], config.rotary_base ** -(np.arange(0, size, 2) / size))
        angles = positions.astype(np.float32)[:, None, None, None] * speeds  # (T, parts, 2, half)
        self.cos, self.sin = Tensor(np.cos(angles)), Tensor(np.sin(angles))

    def rotate(self, x: Tensor) -> Tensor:  # (..., T, head_size) -> the same
        """The rotary embedding: (a, b) becomes (a cos - b sin, b cos + a sin)."""
        points = x.reshape(*x.shape[:-1], *self.cos.shape[1:])
        return (points * self.cos + points[..., ::-1, :] * self.sin).reshape(x.shape)


def split_heads(x: Tensor, groups: int, size: int) -> Tensor:
    """(..., T, heads * size) -> (..., groups, heads in a group, T, size)"""
    *batch, count, _ = x.shape
    heads = x.reshape(*batch, count, -1, size).transpose(-3, -2)
    return heads.reshape(*batch, groups, -1, count, size)


def join_heads(x: Tensor) -> Tensor:
    """(..., groups, heads in a group, T, size) -> (..., T, heads * size)"""
    *batch, _, _, count, size = x.shape
    return x.reshape(*batch, -1, count, size).transpose(-3, -2).reshape(*batch, count, -1)


class Attention(Module):
    """Each token takes a weighted mean of the values so far. A group of heads shares its keys."""

    def __init__(self, config: Config, take: Take) -> None:
        self.groups, self.size, self.gated = config.kv_heads, config.head_size, config.hybrid
        queries, keys = config.heads * self.size, self.groups * self.size
        self.q_proj = take("q_proj.weight", queries * (2 if self.gated else 1), config.width)
        self.k_proj = take("k_proj.weight", keys, config.width)
        self.v_proj = take("v_proj.weight", keys, config.width)
        self.o_proj = take("o_proj.weight", config.width, queries)
        if self.gated:
            self.q_norm = RMSNorm(take, "q_norm", self.size, config.eps)
            self.k_norm = RMSNorm(take, "k_norm", self.size, config.eps)

    def forward(self, x: Tensor, places: Places, cache: Any) -> Tensor:
        groups, size = self.groups, self.size
        q = split_heads(self.q_proj(x), groups, size * (2 if self.gated else 1))
        k = split_heads(self.k_proj(x), groups, size)  # (..., groups, 1, T, size)
        v = split_heads(self.v_proj(x), groups, size)
        if self.gated:  # Qwen: each head has a gate beside its query
            q, gate, k = self.q_norm(q[..., :size]), q[..., size:], self.k_norm(k)
        q, k = places.rotate(q), places.rotate(k)
        if hasattr(cache, "attend"):  # a device's own memory does all that follows in one kernel
            out = Tensor(cache.attend(q.data, k.data, v.data, places.positions))
        else:
            if cache is not None:  # k and v become (groups, 1, span, size)
                k, v = cache.update(k, v, places.positions, places.span)
            scores = q @ k.transpose(-1, -2) * size**-0.5  # (..., groups, heads in one, T, span)
            out = softmax(scores + places.mask) @ v  # (..., groups, heads in one, T, size)
        return self.o_proj(join_heads(out * gate.sigmoid() if self.gated else out))
