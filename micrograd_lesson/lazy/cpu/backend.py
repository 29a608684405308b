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
        plan = _Plan(schedule)
        addresses = np.array([storage.address for storage in storages], np.int64)[plan.fillers]

        def set_scalars(values: Sequence[float]) -> None:
            plan.scalars[:], plan.tables[plan.gaps] = values, addresses  # all runs share the plan

        def run(steps: list[_Step]) -> None:
            for first, last, work, then in steps:
                if last > first:
                    thread_team.run(plan.parts, first, last, with_help=work > WORTH_WAKING)
                if then:
                    then(storages)

        calls: list[Any] = [functools.partial(run, [step]) for step in plan.steps]
        return Bound(set_scalars, calls, functools.partial(run, plan.rows))


class _Step(NamedTuple):
    """A range of parts, the work in those that threads can share, and some Python to follow."""

    first: int
    last: int
    work: int
    then: Callable[[list[Storage]], object] | None


class _AddressOf(int):
    """In a table: the gap for the address of the schedule's buffer with this number."""


@functools.lru_cache(128)
class _Plan:
    """A schedule's launches as parts and tables. Only the addresses differ from run to run."""

    def __init__(self, schedule: Schedule) -> None:
        self._parts: list[Part] = []
        self._numbers: list[int] = []
        self.steps = []
        for launch in schedule.launches:
            instruction = schedule.program[launch.instructions[0]]
            if launch.kernel:
                self.steps.append(self.loops(launch, launch.kernel))
            elif instruction.op == "packed_matmul":
                self.steps.append(self.packed_product(launch, *instruction.arg))
            elif instruction.op == "attend":
                self.steps.append(self.attention(launch))
            else:
                self.steps.append(self.product(launch, instruction.dtype))

        self.rows: list[_Step] = []  # neighbouring kernels run in one call
        for step in self.steps:
            if self.rows and not self.rows[-1].then:
                earlier = self.rows.pop()
                step = step._replace(first=earlier.first, work=earlier.work + step.work)
            self.rows.append(step)
        self.parts = np.array(self._parts, np.int64).reshape(-1, len(Part._fields))
        self.tables = np.array(self._numbers, np.int64)
        self.gaps = np.flatnonzero([type(number) is _AddressOf for number in self._numbers])
        self.fillers, self.scalars = self.tables[self.gaps], np.zeros(len(schedule.scalars))
        self.parts[:, 1] += self.tables.ctypes.data
        self.parts[:, 2] = self.scalars.ctypes.data

    def step(
        self,
        function: Any = None,
        tables: Sequence[list[int]] = (),
        turns: int = 0,
        work: int = 0,
        then: Callable[[list[Storage]], object] | None = None,
    ) -> _Step:
        """Divide `turns` of a loop into one part for each table."""
        first, count = len(self._parts), len(tables)
        for n, numbers in enumerate(tables):
            start, stop = turns * n // count, turns * (n + 1) // count
            table = 8 * len(self._numbers)  # in bytes from the first
            self._parts.append(Part(function.address, table, 0, start, stop, first, count > 1))
            self._numbers += numbers
        return _Step(first, len(self._parts), work if count > 1 else 0, then)

    def loops(self, launch: Launch, kernel: Kernel) -> _Step:
        turns = launch.sizes[cpu_source.shared_loop(kernel)]
        op, dtype, (out, *_) = kernel.body[-1]
        work = math.prod(launch.sizes) * len(kernel.body)
        # Two threads must not scatter to one address, or add to one total.
        alone = op.startswith("put") or (all(kernel.loops) and work < WORTH_WAKING)
        count = 1 if alone else _threads_for(work, turns)
        addresses: list[int] = list(map(_AddressOf, launch.buffers))
        tables = [cpu_source.table(launch, addresses) for _ in range(count)]
        if count == 1 or not all(kernel.loops):
            return self.step(compile_kernel(kernel), tables, turns, work)

        totals = np.zeros(count, dtype)
        for n, table in enumerate(tables):
            table[out] = totals[n:].ctypes.data

        def combine(storages: list[Storage]) -> None:
            with np.errstate(all="ignore"):
                storages[launch.buffers[out]].memory.view(dtype)[0] = getattr(totals, op)()

        return self.step(compile_kernel(kernel), tables, turns, work, combine)

    def product(self, launch: Launch, dtype: np.dtype) -> _Step:
        a, b, out = (_finder(launch, n, dtype) for n in range(3))
        return self.step(then=lambda storages: np.matmul(a(storages), b(storages), out(storages)))

    def packed_product(self, launch: Launch, bits: int, transposed: bool) -> _Step:
        from micrograd_lesson.lazy.cpu import packed_products  # importing it compiles it

        find_x, find_out = (_finder(launch, n, np.dtype(np.float32)) for n in (0, -1))
        (count, given), (_, made) = launch.views[0].shape, launch.views[-1].shape
        outputs, inputs = (made, given) if transposed else (given, made)
        *read, written = map(_AddressOf, launch.buffers)
        table = [*read, *[0, 0] * (bits == 16), written, count, outputs, inputs]
        work = count * outputs * inputs
        threads = range(_threads_for(work, outputs))
        if transposed and count <= FEW_ROWS and inputs % 64 == 0:
            function = getattr(packed_products, f"product_{bits}")
            return self.step(function, [table for _ in threads], outputs, work)
        if transposed:
            width, tile = packed_products.WIDTH, packed_products.TILE
            table.append(_room(-(-count // width) * width * inputs).address)
            tables = [[*table, _room(tile * (width + inputs), n).address] for n in threads]
            first = self.step(packed_products.turn, tables, inputs).first
            step = self.step(packed_products.product_in_tiles, tables, outputs, work)
            return step._replace(first=first)

        rows, expand = max(1, BLOCK // inputs), packed_products.expand.ctypes
        room = _room(rows * inputs)

        def block_by_block(storages: list[Storage]) -> None:
            x, out = find_x(storages), find_out(storages)
            numbers = [storages[n].address if type(n) is _AddressOf else n for n in table]
            held = (ctypes.c_int64 * len(table))(*numbers)
            held[4] = room.address
            for start in range(0, outputs, rows):
                stop = min(start + rows, outputs)
                expand(held, None, start, stop)
                block = np.ndarray((stop - start, inputs), np.float32, room.memory)
                out[...] = x[:, start:stop] @ block + (out if start else 0)

        return self.step(then=block_by_block)

    def attention(self, launch: Launch) -> _Step:
        from micrograd_lesson.lazy.cpu import attention

        groups, heads, count, size = launch.sizes
        table = [*map(_AddressOf, launch.buffers), *launch.sizes]
        tiles = groups * -(-heads * count // attention.TILE)
        work = math.prod(launch.sizes) * attention.USUAL_LENGTH
        tables = [[*table, n] for n in range(_threads_for(work, tiles))]
        first = self.step(attention.remember, tables, groups).first
        return self.step(attention.attend, tables, tiles, work)._replace(first=first)


def _finder(launch: Launch, n: int, dtype: np.dtype) -> Callable[[list[Storage]], np.ndarray]:
    """A function that gives a product's nth operand as a NumPy array."""
    (shape, strides, offset), place = launch.views[n], launch.buffers[n]
    offset, strides = offset * dtype.itemsize, tuple(s * dtype.itemsize for s in strides)
    return lambda storages: np.ndarray(shape, dtype, storages[place].memory, offset, strides)


def _threads_for(work: int, turns: int) -> int:
    return max(1, min(thread_team.THREADS, turns, work // WORTH_SHARING))


def _room(floats: int, thread: int = -1) -> Storage:
    """Memory for a kernel's own use. Kernels take turns, so all that need this much share it."""
    return _cleared(4 << (floats - 1).bit_length(), thread)


@functools.cache
def _cleared(size: int, _thread: int) -> Storage:
    storage = Cpu().allocate(size)
    storage.memory[:] = 0  # what is left in new memory can make arithmetic very slow
    return storage


start = Cpu
