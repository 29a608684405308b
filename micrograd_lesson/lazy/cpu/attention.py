"""Attention over a text so far, in a kernel that finds out the text's length as it runs.

No shape depends on that length, so one recording of a model's step serves every text.
Both kernels take a table of: q, k, v, positions, the memory's places, out, groups, heads in a
group, tokens, the size of a head, and the thread's number.
"""

from typing import Any

import numpy as np

from micrograd_lesson.lazy.arena import Buffer
from micrograd_lesson.lazy.cpu.kernel_math import (
    add_in_any_order,
    compiled,
    exp32,
    larger,
    pointer,
)
from micrograd_lesson.lazy.cpu.thread_team import THREADS
from micrograd_lesson.lazy.cpu.vectors import TILE, WIDTH, tile
from micrograd_lesson.lazy.lazy_array import LazyArray
from micrograd_lesson.lazy.nodes import Node
from micrograd_lesson.lazy.operations import in_memory, together

USUAL_LENGTH = 256  # for judging whether to share the work among threads


class KeyValueMemory(Buffer):
    """One layer's keys and values. The graph sees only four numbers, which locate them."""

    seen_by_replay = ()

    def __init__(self, backend: Any, groups: int, size: int) -> None:
        self.backend, self.groups, self.head_size = backend, groups, size
        self.places = np.zeros(4, np.int64)
        super().__init__(backend.borrow(self.places), self.places.nbytes)
        self.start(0)

    def start(self, capacity: int) -> None:
        """Forget the text, and make room for another. Both are kept as panels for `tile`."""
        room, size = (-(-n // WIDTH) * WIDTH for n in (capacity, self.head_size))
        floats = [self.groups * room * size] * 2 + [THREADS * TILE * (room + size + WIDTH)]
        self.places[:] = 0
        self.held = [self.backend.allocate(4 * n) for n in floats]
        for storage in self.held:
            storage.memory[:] = 0
        self.places[:] = [*(storage.address for storage in self.held), room]

    def attend(self, q: LazyArray, k: LazyArray, v: LazyArray, positions: Any) -> LazyArray:
        """Keep k and v at these positions, and give each query its mean of the values so far.

        q is (groups, heads, T, size), and k and v are (groups, 1, T, size). A position below 0 is
        skipped. Nothing is kept until the result is computed, so read it before the next call.
        """
        arrays, types = together(q, k, v, positions), [np.float32] * 3 + [np.int64]
        parts = [in_memory(x.astype(t, copy=False)).contiguous() for x, t in zip(arrays, types)]
        parts.append(LazyArray(q.device, Node("input", (4,), self.places.dtype, buffer=self)))
        sources = tuple((x.node, x.view) for x in parts)
        return LazyArray(q.device, Node("attend", q.shape, parts[0].dtype, sources))


@compiled
def remember(table: Any, _: Any, start: int, stop: int) -> None:
    k, v = pointer(table[1], np.float32), pointer(table[2], np.float32)
    positions, places = pointer(table[3], np.int64), pointer(table[4], np.int64)
    keys, values = pointer(places[0], np.float32), pointer(places[1], np.float32)
    room, count, size = places[3], table[8], table[9]
    for group in range(start, stop):
        base = group * room * -(-size // WIDTH) * WIDTH
        for t in range(count):
            at, new = positions[t], (group * count + t) * size
            for i in range(size if 0 <= at < room else 0):
                keys[base + (at // WIDTH * size + i) * WIDTH + at % WIDTH] = k[new + i]
                values[base + (i // WIDTH * room + at) * WIDTH + i % WIDTH] = v[new + i]


@compiled
def attend(table: Any, _: Any, start: int, stop: int) -> None:
    """Does the tiles from `start` to `stop`. Each is TILE queries of one group."""
    q, out = pointer(table[0], np.float32), pointer(table[5], np.float32)
    positions, places = pointer(table[3], np.int64), pointer(table[4], np.int64)
    room, count, size, per_group = places[3], table[8], table[9], table[7] * table[8]
    wide, tiles, scale = -(-size // WIDTH) * WIDTH, -(-per_group // TILE), np.float32(size**-0.5)
    stride = room + WIDTH  # rows a power of two apart would compete for one place in the cache
    own = places[2] + 4 * table[10] * TILE * (wide + stride)
    own_scores = own + 4 * TILE * wide
    rows = pointer(own, np.float32)
    for n in range(start, stop):
        group, first = n // tiles, n % tiles * TILE
        real, at, length = min(TILE, per_group - first), (group * per_group + first) * size, 0
        keys, values = (places[0] + 4 * group * room * wide, places[1] + 4 * group * room * wide)
        for r in range(real):
            length = min(room, max(length, positions[(first + r) % count] + 1))
            for i in range(size):
                rows[r * wide + i] = q[at + r * size + i] * scale
        for j in range(0, length, WIDTH):
            panel = keys + 4 * j * size
            tile(own_scores + 4 * j, stride, own, wide, panel, size, panel + 4 * WIDTH * size)
        for r in range(TILE):
            seen = max(0, min(length, positions[(first + r) % count] + 1)) if r < real else 0
            row, top, total = (
                pointer(own_scores + 4 * r * stride, np.float32),
                np.float32(-np.inf),
                0.0,
            )
            for j in range(seen):
                top = larger(top, row[j])
            for j in range(seen):
                row[j] = exp32(row[j] - top)
                total = add_in_any_order(total, row[j])
            share = np.float32(1 / total)
            for j in range(seen):
                row[j] *= share
            for j in range(seen, length):
                row[j] = 0
        for i in range(0, size, WIDTH):
            panel = values + 4 * i * room
            tile(own + 4 * i, wide, own_scores, stride, panel, length, panel)
        for r in range(real):
            for i in range(size):
                out[at + r * size + i] = rows[r * wide + i]
