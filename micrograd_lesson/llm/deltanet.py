"""Gated DeltaNet: in place of every past key and value, one matrix that maps keys to values."""

import numpy as np

from micrograd_lesson.llm.caches import RecurrentCache
from micrograd_lesson.llm.config import Config
from micrograd_lesson.llm.layers import Places, RMSNorm, Take, join_heads, silu, split_heads
from micrograd_lesson.tensor import Module, Tensor, concat

CHUNK = 64  # tokens that delta_chunk takes at a time. Its work grows with the cube of this.


def delta_step(
    state: Tensor, q: Tensor, k: Tensor, v: Tensor, beta: Tensor, log_decay: Tensor
) -> tuple[Tensor, Tensor]:
    """The delta rule, for one token. Returns its output and the new state.

    state is (..., key_size, value_size); q, k and v are rows; beta and log_decay are (..., 1, 1).
    """
    state = state * log_decay.exp()  # forget a little
    delta = beta * (v - k @ state)  # how wrong the state is about this key
    state = state + k.transpose(-1, -2) * delta  # put that right
    return q @ state, state


def delta_chunk(
    state: Tensor, q: Tensor, k: Tensor, v: Tensor, beta: Tensor, log_decay: Tensor
) -> tuple[Tensor, Tensor]:
    """What delta_step would give for T tokens in turn, from a few matrix products."""
    count, keys = q.shape[-2], k.transpose(-1, -2)
    so_far, earlier = (Tensor(np.tri(count, k=shift, dtype=np.float32)) for shift in (0, -1))
    # What is left at token i of the first state, and of that which token j wrote.
    left = (so_far @ log_decay).exp()  # (..., T, 1)
    fade = (so_far @ (log_decay * earlier)).exp() * so_far  # (..., T, T)

    # Each delta depends on the earlier ones: deltas + overlap @ deltas = errors.
    errors = beta * (v - left * (k @ state))  # (..., T, value_size)
    overlap = beta * (k @ keys) * fade  # (..., T, T), of which we use what is below the diagonal
    # Invert 1 + overlap in blocks along the diagonal, joining neighbours until one block is left.
    inverse = Tensor(np.eye(count, dtype=np.float32))
    i, j = np.indices((count, count))
    for level in range((count - 1).bit_length()):
        joins = (i > j) & ((i ^ j) >> level == 1)
        inverse = inverse - inverse @ (overlap * joins) @ inverse
    deltas = inverse @ errors

    out = left * (q @ state) + (q @ keys * fade) @ deltas
    return out, left[..., -1:, :] * state + (keys * fade[..., -1:, :]) @ deltas


def softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)), written so that it cannot overflow."""
    return (x + abs(x)) / 2 + (1 + (-abs(x)).exp()).log()


def unit_length(x: Tensor) -> Tensor:
    return x / ((x * x).sum(-1, keepdims=True) + 1e-6).sqrt()


class DeltaNet(Module):
    """Each group has one query and one key, and a state for each of its value heads."""

    def __init__(self, config: Config, take: Take) -> None:
        self.config, heads = config, config.value_heads
        keys, values = config.key_heads * config.key_size, heads * config.value_size
        self.in_proj_qkv = take("in_proj_qkv.weight", 2 * keys + values, config.width)
        self.in_proj_z = take("in_proj_z.weight", values, config.width)
        self.in_proj_b = take("in_proj_b.weight", heads, config.width)
        self.in_proj_a = take("in_proj_a.weight", heads, config.width)
        self.conv1d = take("conv1d.weight", 2 * keys + values, 1, config.window)
        self.A_log, self.dt_bias = take("A_log", heads), take("dt_bias", heads)
        self.norm = RMSNorm(take, "norm", config.value_size, config.eps)
        self.out_proj = take("out_proj.weight", config.width, values)

    def forward(self, x: Tensor, places: Places, cache: RecurrentCache | None) -> Tensor:
        config, (*batch, count, _width) = self.config, x.shape
        groups, keys = config.key_heads, config.key_heads * config.key_size
        past = cache or RecurrentCache(config, *batch)

        # A short convolution: each channel mixes its own last few values.
        new = self.in_proj_qkv(x) * (places.positions >= 0)[:, None]  # padding must write nothing
        recent = concat([past.recent, new], -2)  # (..., window - 1 + T, channels)
        terms = [recent[..., i : i + count, :] * self.conv1d[:, 0, i] for i in range(config.window)]
        qkv = silu(sum(terms[1:], terms[0]))

        q = split_heads(qkv[..., :keys], groups, config.key_size)  # (..., groups, 1, T, key_size)
        k = split_heads(qkv[..., keys : 2 * keys], groups, config.key_size)
        v = split_heads(qkv[..., 2 * keys :], groups, config.value_size)
        q, k = unit_length(q) * config.key_size**-0.5, unit_length(k)
        beta = split_heads(self.in_proj_b(x).sigmoid(), groups, 1)  # how firmly to write
        rate = self.A_log.exp() * softplus(self.in_proj_a(x) + self.dt_bias)
        log_decay = split_heads(-rate, groups, 1)

        state, outs = past.state, []  # (..., groups, heads in a group, key_size, value_size)
        for start in range(0, count, CHUNK):
            chunk = [part[..., start : start + CHUNK, :] for part in (q, k, v, beta, log_decay)]
            out, state = (delta_step if count == 1 else delta_chunk)(state, *chunk)
            outs.append(out)
        if cache is not None:
            cache.update(recent[count:], state)
        out = outs[0] if len(outs) == 1 else concat(outs, -2)
        return self.out_proj(join_heads(self.norm(out)) * silu(self.in_proj_z(x)))
