"""The CPU back end: kernels compiled by Numba, and NumPy's BLAS for products."""

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from micrograd_lesson.lazy import cpu_source
from micrograd_lesson.lazy.backend import Bound
from micrograd_lesson.lazy.cpu import thread_team
from micrograd_lesson.lazy.cpu.compiling import compile_kernel
from micrograd_lesson.lazy.cpu.thread_team import Part
from micrograd_lesson.lazy.kernels import Kernel, Launch
from micrograd_lesson.lazy.scheduling import Limits, Schedule

# Work is counted in lines of a loop's body, times the turns of the loop.
WORTH_SHARING = 40_000  # with a thread that is awake
WORTH_WAKING = 4_000_000
FEW_ROWS = 8  # up to here, expanding packed weights for each row beats filling a tile's lanes
BLOCK = 2**18  # packed weights expanded at a time


class Storage(NamedTuple):
    memory: np.ndarray  # of bytes
    address: int


class Cpu:
    limits = Limits(most_buffers=16, stored_as=np.dtype)

    def allocate(self, size: int) -> Storage:
        memory = np.empty(size + 64, np.uint8)
        skip = -memory.ctypes.data % 64  # a vector that straddles two cache lines loads slowly
        return self.borrow(memory[skip : skip + size])

    def borrow(self, array: np.ndarray) -> Storage:
        return Storage(array.reshape(-1).view(np.uint8), array.ctypes.data)

    def write(self, storage: Storage, array: np.ndarray) -> None:
        np.ndarray(array.shape, array.dtype, storage.memory)[...] = array

    def read(self, storage: Storage, count: int, dtype: np.dtype) -> np.ndarray:
        return np.ndarray(count, dtype, storage.memory).copy()

    def copy(self, target: Storage, source: Storage, size: int) -> None:
        target.memory[:size] = source.memory[:size]

    def submit(self) -> None:
        """Every call has finished by the time that it returns."""

    wait = submit

    def key_value_memory(self, groups: int, size: int) -> Any:
        from micrograd_lesson.lazy.cpu.attention import KeyValueMemory  # importing it compiles it

        return KeyValueMemory(self, groups, size)

    def bind(self, schedule: Schedule, storages: list[Storage]) -> Bound:
        binder = _Binder(len(schedule.scalars))
        steps = []
        for launch in schedule.launches:
            own = [storages[place] for place in launch.buffers]
            instruction = schedule.program[launch.instructions[0]]
            if launch.kernel:
                steps.append(binder.loops(launch, launch.kernel, own))
            elif instruction.op == "packed_matmul":
                steps.append(binder.packed_product(launch, own, *instruction.arg))
            elif instruction.op == "attend":
                steps.append(binder.attention(launch, own))
            else:
                a, b, out = (
                    v.of(s.memory.view(instruction.dtype)) for v, s in zip(launch.views, own)
                )
                steps.append(binder.step(then=functools.partial(np.matmul, a, b, out)))

        rows: list[_Step] = []  # neighbouring kernels run in one call
        for step in steps:
            if rows and not rows[-1].then:
                earlier = rows.pop()
                step = step._replace(first=earlier.first, work=earlier.work + step.work)
            rows.append(step)
        parts = np.array(binder.parts, np.int64)

        def run(steps: list[_Step]) -> None:
            for first, last, work, then in steps:
                if last > first:
                    thread_team.run(parts, first, last, with_help=work > WORTH_WAKING)
                if then:
                    then()

        calls: list[Any] = [functools.partial(run, [step]) for step in steps]
        return Bound(binder.set_scalars, calls, functools.partial(run, rows))


class _Step(NamedTuple):
    """A range of parts, the work in those that threads can share, and some Python to follow."""

    first: int
    last: int
    work: int
    then: Callable[[], object] | None


class _Binder:
    """Turns launches into parts, and keeps alive the tables that those point to."""

    def __init__(self, scalars: int) -> None:
        self.scalars = np.zeros(scalars)
        self.parts: list[Part] = []
        self.tables: list[Any] = []
        self.rooms: dict[tuple[int, int], Storage] = {}

    def set_scalars(self, values: Sequence[float]) -> None:
        self.scalars[:] = values

    def table(self, numbers: list[int]) -> Any:
        self.tables.append((ctypes.c_int64 * len(numbers))(*numbers))
        return self.tables[-1]

    def room(self, floats: int, thread: int = -1) -> int:
        """The address of memory for a kernel's own use. Kernels take turns, so they share it."""
        if (floats, thread) not in self.rooms:
            self.rooms[floats, thread] = storage = Cpu().allocate(4 * floats)
            storage.memory[:] = 0  # what is left in new memory can make arithmetic very slow
        return self.rooms[floats, thread].address

    def step(
        self,
        function: Any = None,
        tables: Sequence[list[int]] = (),
        turns: int = 0,
        work: int = 0,
        then: Callable[[], object] | None = None,
    ) -> _Step:
        """Divide `turns` of a loop into one part for each table."""
        first, count, scalars = len(self.parts), len(tables), self.scalars.ctypes.data
        for n, numbers in enumerate(tables):
            table, span = (
                ctypes.addressof(self.table(numbers)),
                [turns * k // count for k in (n, n + 1)],
            )
            self.parts.append(
                Part(function.address, table, scalars, span[0], span[1], first, count > 1)
            )
        return _Step(first, len(self.parts), work if count > 1 else 0, then)

    def loops(self, launch: Launch, kernel: Kernel, storages: list[Storage]) -> _Step:
        turns = launch.sizes[cpu_source.shared_loop(kernel)]
        op, dtype, (out, *_) = kernel.body[-1]
        work = math.prod(launch.sizes) * len(kernel.body)
        # Two threads must not scatter to one address, or add to one total.
        alone = op.startswith("put") or (all(kernel.loops) and work < WORTH_WAKING)
        count = 1 if alone else _threads_for(work, turns)
        addresses = [storage.address for storage in storages]
        tables = [cpu_source.table(launch, addresses) for _ in range(count)]
        if count == 1 or not all(kernel.loops):
            return self.step(compile_kernel(kernel), tables, turns, work)

        totals = np.zeros(count, dtype)
        for n, table in enumerate(tables):
            table[out] = totals[n:].ctypes.data

        def combine() -> None:
            with np.errstate(all="ignore"):
                storages[out].memory.view(dtype)[0] = getattr(totals, op)()

        return self.step(compile_kernel(kernel), tables, turns, work, combine)

    def packed_product(
        self, launch: Launch, storages: list[Storage], bits: int, transposed: bool
    ) -> _Step:
        from micrograd_lesson.lazy.cpu import packed_products  # importing it compiles it

        x, out = (launch.views[n].of(storages[n].memory.view(np.float32)) for n in (0, -1))
        outputs, inputs = (out.shape[1], x.shape[1])[:: 1 if transposed else -1]
        weights = [storage.address for storage in storages[1:-1]] + [0, 0] * (bits == 16)
        table = [x.ctypes.data, *weights, out.ctypes.data, len(x), outputs, inputs]
        work = len(x) * outputs * inputs
        threads = range(_threads_for(work, outputs))
        if transposed and len(x) <= FEW_ROWS and inputs % 64 == 0:
            function = getattr(packed_products, f"product_{bits}")
            return self.step(function, [table for _ in threads], outputs, work)
        if transposed:
            width, tile = packed_products.WIDTH, packed_products.TILE
            table.append(self.room(-(-len(x) // width) * width * inputs))
            tables = [[*table, self.room(tile * (width + inputs), n)] for n in threads]
            first = self.step(packed_products.turn, tables, inputs).first
            step = self.step(packed_products.product_in_tiles, tables, outputs, work)
            return step._replace(first=first)

        rows, expand = max(1, BLOCK // inputs), packed_products.expand.ctypes
        held = self.table(table)

        def block_by_block() -> None:
            room = _room(rows * inputs)
            held[4] = room.ctypes.data
            for start in range(0, outputs, rows):
                stop = min(start + rows, outputs)
                expand(held, None, start, stop)
                block = room[: (stop - start) * inputs].reshape(-1, inputs)
                out[...] = x[:, start:stop] @ block + (out if start else 0)

        return self.step(then=block_by_block)

    def attention(self, launch: Launch, storages: list[Storage]) -> _Step:
        from micrograd_lesson.lazy.cpu import attention

        groups, heads, count, size = launch.sizes
        table = [*(storage.address for storage in storages), *launch.sizes]
        tiles = groups * -(-heads * count // attention.TILE)
        work = math.prod(launch.sizes) * attention.USUAL_LENGTH
        tables = [[*table, n] for n in range(_threads_for(work, tiles))]
        first = self.step(attention.remember, tables, groups).first
        return self.step(attention.attend, tables, tiles, work)._replace(first=first)


def _threads_for(work: int, turns: int) -> int:
    return max(1, min(thread_team.THREADS, turns, work // WORTH_SHARING))


@functools.lru_cache(8)
def _room(size: int) -> np.ndarray:
    return np.empty(size, np.float32)


start = Cpu
