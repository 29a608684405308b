"""Memory: sharing buffers among short-lived results, and keeping freed ones for the next run."""

import bisect
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

MOST_IDLE_BYTES = 256 * 2**20


class Lifetime(NamedTuple):
    first: int  # the kernel that writes it
    last: int  # the last that reads it
    size: int  # in bytes


def share(lifetimes: list[Lifetime]) -> tuple[list[int], list[int]]:
    """A slot for each result, and each slot's size. Results alive together never share one."""
    slots = [0] * len(lifetimes)
    sizes: list[int] = []
    free: list[tuple[int, int]] = []  # (size, slot), smallest first
    busy: list[tuple[int, int]] = []  # (last, slot), soonest free first
    for i, (first, last, size) in sorted(enumerate(lifetimes), key=lambda item: item[1]):
        while busy and busy[0][0] < first:
            slot = busy.pop(0)[1]
            bisect.insort(free, (sizes[slot], slot))
        if free:  # the smallest that fits, or else the largest, which grows
            slot = free.pop(min(bisect.bisect_left(free, (size, 0)), len(free) - 1))[1]
        else:
            slot = len(sizes)
            sizes.append(0)
        slots[i], sizes[slot] = slot, max(size, sizes[slot])
        bisect.insort(busy, (last, slot))
    return slots, sizes


class Buffer:
    """A back end's storage. It goes back to its pool, if it has one, when nothing holds it."""

    __slots__ = ("storage", "size", "pool")

    def __init__(self, storage: Any, size: int, pool: "Pool | None" = None) -> None:
        self.storage, self.size, self.pool = storage, size, pool

    def __del__(self) -> None:
        if self.pool is not None:
            self.pool.idle[self.size].append(self.pool.lent.pop(id(self.storage)))


class Pool:
    """New memory is slow, since the system clears each page the first time that it is touched."""

    def __init__(self, allocate: Callable[[int], Any]) -> None:
        self.allocate = allocate
        self.idle: defaultdict[int, list[Any]] = defaultdict(list)
        # Held here too, or the garbage collector might release storage on its way back to us.
        self.lent: dict[int, Any] = {}
        self.allocations = 0

    def take(self, size: int) -> Buffer:
        size = max(1, -(-size // 64)) * 64
        if self.idle[size]:
            storage = self.idle[size].pop()
        else:
            self.trim()
            storage = self.allocate(size)
            self.allocations += 1
        self.lent[id(storage)] = storage
        return Buffer(storage, size, self)

    def trim(self) -> None:
        if sum(size * len(idle) for size, idle in self.idle.copy().items()) > MOST_IDLE_BYTES:
            self.idle.clear()
