"""From a program to a schedule: kernels in order, and a buffer for each result that is kept."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from micrograd_lesson.lazy import arena
from micrograd_lesson.lazy.fusion import ENDINGS, fuse, in_step
from micrograd_lesson.lazy.kernels import Launch, describe
from micrograd_lesson.lazy.nodes import PRODUCTS, SCATTERS, Program

SLOW = {"power", "exp", "log", "tanh", "sin", "cos", "take", *PRODUCTS, *ENDINGS}


class Limits(NamedTuple):
    """What the scheduler needs to know about a back end."""

    most_buffers: int  # in one kernel
    stored_as: Callable[[np.dtype], np.dtype]


@dataclass(frozen=True, eq=False)  # so that a back end can look one up quickly
class Schedule:
    program: Program
    launches: list[Launch]
    sizes: list[int]  # of the buffers, in bytes: the inputs', the outputs', then the arena's
    inputs: list[int]  # instructions; the nth is in buffer n
    outputs: dict[int, int]  # instruction -> buffer
    scalars: list[int]  # instructions
    temporaries: dict[int, tuple[arena.Lifetime, int]]  # instruction -> lifetime, buffer

    @property
    def arena_size(self) -> int:
        return sum(self.sizes[slot] for slot in {slot for _, slot in self.temporaries.values()})

    @property
    def is_like_a_copy(self) -> bool:
        """Whether it is one loop of quick arithmetic, from a few arrays to a single result."""
        is_single = len(self.launches) == len(self.outputs) == 1
        is_small = is_single and sum(self.sizes) <= 4 * self.sizes[-1]
        return is_small and SLOW.isdisjoint(each.op for each in self.program)


@functools.lru_cache(128)
def schedule(
    program: Program, limits: Limits, replacing: tuple[tuple[int, int], ...] = ()
) -> Schedule:
    """`replacing` pairs an output with an input that it may overwrite, where that is safe."""
    groups = fuse(program, limits.most_buffers)
    turn = {i: n for n, group in enumerate(groups) for i in group}
    last_read: dict[int, int] = {}
    for n, group in enumerate(groups):
        last_read |= {s: n for i in group for s, _ in program[i].sources if turn.get(s) != n}

    owner = _owners(program, groups, last_read, dict(replacing))
    inputs = [i for i, each in enumerate(program) if each.op == "input"]
    wanted = [i for i, each in enumerate(program) if each.wanted]
    lasting = list(dict.fromkeys(inputs + [owner[i] for i in wanted]))
    place = {i: n for n, i in enumerate(lasting)}

    def size(i: int) -> int:
        return math.prod(program[i].shape) * limits.stored_as(program[i].dtype).itemsize

    ends: dict[int, int] = {}
    for i in owner:
        if owner[i] not in place:
            ends[owner[i]] = max(last_read[i], ends.get(owner[i], 0))
    lifetimes = [arena.Lifetime(turn[i], end, size(i)) for i, end in ends.items()]
    slots, slot_sizes = arena.share(lifetimes)
    place |= {i: len(lasting) + slot for i, slot in zip(ends, slots)}

    home = {i: place[owner[i]] for i in owner}
    scalars = {i: n for n, i in enumerate(i for i, e in enumerate(program) if e.op == "scalar")}
    needed = [g for g in groups if owner.get(_copied(program, g), -1) != owner[g[-1]]]
    return Schedule(
        program,
        [describe(program, group, home, scalars.__getitem__) for group in needed],
        [*map(size, lasting), *slot_sizes],
        inputs,
        {i: home[i] for i in wanted},
        list(scalars),
        {i: (lifetime, place[i]) for i, lifetime in zip(ends, lifetimes)},
    )


def _owners(
    program: Program, groups: list[list[int]], last_read: dict[int, int], replacing: dict[int, int]
) -> dict[int, int]:
    """For each result that reaches memory, the instruction whose buffer it is written in."""
    for i in list(replacing):  # a scatter's result begins as the copy that it writes in
        if program[i].op in SCATTERS:
            replacing[program[i].sources[0][0]] = replacing.pop(i)

    owner = {i: i for i, each in enumerate(program) if each.op == "input"}
    for n, group in enumerate(groups):
        for i in (i for i in group if i in last_read or program[i].wanted):
            owner[i] = i
            if program[i].op in SCATTERS:
                owner[i] = owner[program[i].sources[0][0]]
            elif i in replacing:
                old = replacing[i]
                if last_read[old] <= n and _may_overwrite(program, group, i, old):
                    owner[i] = old
            elif (old := _copied(program, group)) in owner:
                lasts = program[owner[old]].op == "input" or program[old].wanted
                if last_read[old] == n and not lasts:
                    owner[i] = owner[old]  # nobody needs the original, so it serves as the copy
    return owner


def _may_overwrite(program: Program, group: list[int], new: int, old: int) -> bool:
    """The kernel that overwrites an entry may read that entry first, but no other."""
    reads = [view for i in group for source, view in program[i].sources if source == old]
    entrywise = program[new].op not in PRODUCTS | ENDINGS
    return all(entrywise and in_step(program, old, view) for view in reads)


def _copied(program: Program, group: list[int]) -> int:
    """The source of a kernel that does nothing but copy. For any other kernel, -1."""
    if len(group) > 1 or program[group[0]].op != "cast":
        return -1
    ((source, view),) = program[group[0]].sources
    same_type = program[source].dtype == program[group[0]].dtype
    return source if same_type and in_step(program, source, view) else -1
