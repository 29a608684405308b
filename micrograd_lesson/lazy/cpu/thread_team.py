"""Run a row of kernels on several threads, without returning to Python between them.

A kernel of a language model takes about as long as it takes to wake a thread. So the helpers
are woken once for the whole row, and watch two counters to know when there is work.
"""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types

from micrograd_lesson._support import container
from micrograd_lesson.lazy.cpu.kernel_math import cached, intrinsic

THREADS = vars(numba.config)["NUMBA_NUM_THREADS"]  # by default, every core
THREADS = min(THREADS, container.cores() or THREADS)
_helpers = ThreadPoolExecutor(max(1, THREADS - 1), "kernels")  # asleep when BLAS has the cores
GIVE_WAY: Any
if sys.platform == "win32":
    GIVE_WAY = ctypes.cast(ctypes.windll.kernel32.SwitchToThread, ctypes.c_void_p).value
else:
    GIVE_WAY = ctypes.cast(ctypes.CDLL(None).sched_yield, ctypes.c_void_p).value
TAKEN, DONE = 0, 16  # the counters' places, in different cache lines


class Part(NamedTuple):
    """A kernel's loop from `start` to `stop`. The first three are addresses."""

    kernel: int
    table: int
    scalars: int
    start: int
    stop: int
    after: int  # how many parts must be done first: all those of earlier kernels
    shared: bool  # whether a helper may take it


def run(parts: np.ndarray, first: int, last: int, with_help: bool) -> None:
    counters = np.empty(2 * DONE, np.int64)
    counters[TAKEN] = counters[DONE] = first
    if with_help:
        for _ in range(THREADS - 1):
            _helpers.submit(_work, parts, last, counters, True, GIVE_WAY)
    _work(parts, last, counters, False, GIVE_WAY)


@intrinsic
def _call(_: Any, address: Any, args: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, values: Any) -> None:
        each = [builder.extract_value(values[1], i) for i in range(len(args))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in each])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), each)

    return types.void(address, args), emit


def _counter(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, ir.IntType(64).as_pointer())


@intrinsic
def _read(_: Any, address: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load_atomic(_counter(builder, args[0]), "acquire", 8)

    return types.int64(types.int64), emit


@intrinsic
def _advance(_: Any, address: Any, old: Any) -> Any:
    """Add 1 to a counter if it is still at `old`. Of two threads that try, one succeeds."""

    def emit(_context: Any, builder: Any, _: Any, args: Any) -> Any:
        new = builder.add(args[1], args[1].type(1))
        outcome = builder.cmpxchg(_counter(builder, args[0]), args[1], new, "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(types.int64, types.int64), emit


@cached(numba.njit, "void(int64[:, ::1], int64, int64[::1], boolean, int64)", nogil=True)
def _work(parts: Any, last: int, counters: Any, helper: bool, give_way: int) -> None:
    """Nobody waits for a part that is not yet taken, so a helper that is late delays nothing."""
    taken, done, idle = counters.ctypes.data + 8 * TAKEN, counters.ctypes.data + 8 * DONE, 0
    while _read(done) < last:
        i = _read(taken)
        ready = i < last and _read(done) >= parts[i, 5] and (parts[i, 6] or not helper)
        if ready and _advance(taken, i):
            _call(parts[i, 0], (parts[i, 1], parts[i, 2], parts[i, 3], parts[i, 4]))
            while not _advance(done, _read(done)):
                pass
            idle = 0
        else:
            idle += 1
            if idle > 20_000:  # the thread that we wait for may need our core
                _call(give_way, ())
