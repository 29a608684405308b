"""A device collects pending work, and has its back end run it when a value is needed."""

import functools
import importlib
import math
import operator
import threading
import weakref
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from micrograd_lesson._support.published_lessons import GET_SYSTEMS
from micrograd_lesson.lazy.arena import Buffer, Pool
from micrograd_lesson.lazy.backend import Backend, Bound
from micrograd_lesson.lazy.nodes import LEAVES, Node, listing
from micrograd_lesson.lazy.scheduling import Schedule, schedule
from micrograd_lesson.tensor.arrays import never_changes

MOST_UNREAD = 10_000  # a loop that never reads a value must not grow its graph for ever
WORTH_HANDING_OVER = 2**20  # entries

current: ContextVar["Device | None"] = ContextVar("device", default=None)
recorder: ContextVar[Any] = ContextVar("recorder", default=None)  # set while `replay` records
mirrors: ContextVar[Any] = ContextVar("mirrors", default=None)  # those in use: see strips.py
profiler: ContextVar[Any] = ContextVar("profiler", default=None)

READS = "reads a value (item, if, a mask or a computed array as an index, a custom rule)"


def cannot_replay(obstacle: str) -> None:
    if recording := recorder.get():
        recording.give_up(obstacle)


class Device:
    def __init__(self, name: str, backend: Backend) -> None:
        self.name, self.backend = name, backend
        self.is_narrow = backend.limits.stored_as(np.dtype(np.float64)).itemsize < 8
        self.index_type = backend.limits.stored_as(np.dtype(np.int64))
        self.pool = Pool(backend.allocate)
        self.lock = threading.RLock()
        self._pending: list[weakref.ref[Any]] = []  # strips that somebody may yet ask for
        self._unread = 0
        self._handed_over: weakref.WeakSet[Node] = weakref.WeakSet()

    def __repr__(self) -> str:
        return self.name

    def buffer(self, shape: Sequence[int], dtype: np.dtype) -> Buffer:
        return self.pool.take(math.prod(shape) * self.backend.limits.stored_as(dtype).itemsize)

    def holds_exactly(self, array: np.ndarray) -> bool:
        if not self.is_narrow or array.itemsize < 8:
            return True
        with np.errstate(all="ignore"):
            narrowed = array.astype(self.backend.limits.stored_as(array.dtype))
        return np.array_equal(narrowed, array, equal_nan=True)

    def holds_node(self, node: Node) -> bool:
        if node.op == "scalar" and node.dtype.itemsize == 8:
            return self.holds_exactly(np.array(node.arg, node.dtype))
        return node.op != "input" or node.buffer is not None

    def upload(self, array: np.ndarray) -> Node:
        if not self.holds_exactly(array):  # it stays on the host: see gpu/cpu_fallback.py
            return Node("input", array.shape, array.dtype, (), np.array(array, order="C"))
        frozen = array.flags.c_contiguous and array.flags.aligned and never_changes(array)
        with self.lock:
            if frozen and (storage := self.backend.borrow(array)) is not None:
                return Node(
                    "input", array.shape, array.dtype, (), array, Buffer(storage, array.nbytes)
                )
            buffer = self.buffer(array.shape, array.dtype)
            self.backend.write(buffer.storage, array)
        # Signed whole numbers may be indices, which are checked without asking the device.
        known = np.array(array, order="C") if array.dtype.kind == "i" else None
        return Node("input", array.shape, array.dtype, (), known, buffer)

    def download(self, node: Node) -> np.ndarray:
        """A node's entries, as a new flat array."""
        with self.lock:
            if (flat := self._hand_over(node)) is not None:
                return flat
            self.flush([node])
            if node.op == "scalar":
                return np.full(math.prod(node.shape), np.array(node.arg, node.dtype))
            if node.arg is not None:
                return np.array(node.arg, node.dtype).ravel()
            return self.backend.read(node.buffer.storage, math.prod(node.shape), node.dtype)

    def _hand_over(self, node: Node) -> np.ndarray | None:
        """Give away a large, quick result's buffer. Its node stays pending, safe from writes."""
        count = math.prod(node.shape)
        if count < WORTH_HANDING_OVER or self.is_narrow or not node.sources:
            return None
        program, nodes = listing([node], [strip.node for strip in self.pending()])
        plan = schedule(program, self.backend.limits)
        if not (plan.is_like_a_copy and all(nodes[i].buffer.pool for i in plan.inputs)):
            return None  # borrowed memory is not ours to rely on for longer than we must
        if any(each in self._handed_over for each in nodes if each.sources):
            return None  # or a loop that reads each result would go back to its start each time
        self._handed_over.add(node)
        buffer = self._compute(plan, nodes)[plan.outputs[len(nodes) - 1]]
        flat = np.frombuffer(buffer.storage.memory.data, node.dtype, count)
        weakref.finalize(flat, lambda _: self.pool.trim(), buffer)  # held while any view of it is
        return flat

    def expect(self, strip: Any) -> None:
        self._pending.append(weakref.ref(strip))
        self._unread += 1
        if self._unread > 2 * MOST_UNREAD and recorder.get() is None:
            self.flush()

    def pending(self) -> list[Any]:
        """The strips that are still in use, and not yet computed."""
        with self.lock:
            refs = self._pending.copy()  # another thread may add to it meanwhile
            alive = dict.fromkeys(filter(None, map(operator.call, refs)))
            strips = [strip for strip in alive if strip.node.op not in LEAVES]
            self._pending[: len(refs)] = map(weakref.ref, strips)
            return strips

    def flush(self, targets: Iterable[Node] | None = None) -> None:
        """Compute the targets, or else all that is pending. Results still in use are kept."""
        if targets is not None and not (targets := [t for t in targets if t.op not in LEAVES]):
            return
        with self.lock:
            in_use = [strip.node for strip in self.pending()]
            # Better now than between any two operations: a loop reads at the same point each time.
            if targets is None or self._unread > MOST_UNREAD:
                handed, self._unread = self._handed_over, 0
                targets = [*(targets or ()), *(node for node in in_use if node not in handed)]
                # If one of those fails, it must not fail every later scope too.
                self._pending = [weakref.ref(s) for s in self.pending() if s.node in handed]
            if not targets:
                return
            program, nodes = listing(targets, in_use)
            plan = schedule(program, self.backend.limits)
            buffers = self._compute(plan, nodes)
            for i, place in plan.outputs.items():
                nodes[i].settle(buffers[place])

    def _compute(self, plan: Schedule, nodes: list[Node]) -> list[Buffer]:
        cannot_replay(READS)
        buffers = [nodes[i].buffer for i in plan.inputs]
        buffers += map(self.pool.take, plan.sizes[len(buffers) :])
        self.run(plan, self.bind(plan, buffers), [nodes[i].arg for i in plan.scalars])
        return buffers

    def bind(self, plan: Schedule, buffers: list[Buffer]) -> Bound:
        return self.backend.bind(plan, [buffer.storage for buffer in buffers])

    def run(self, plan: Schedule, bound: Bound, scalars: Sequence[float]) -> None:
        bound.set_scalars(scalars)
        if watching := profiler.get():
            watching(self, plan, bound.calls)
        elif bound.all_calls:
            bound.all_calls()
        else:
            for call in bound.calls:
                call()


@functools.cache
def named(name: str) -> Device:
    try:
        module = importlib.import_module(f"micrograd_lesson.lazy.{name}.backend")
        return Device(name, module.start())
    except ModuleNotFoundError as error:
        raise NoDevice(f"{error.name} is not installed. {GET_SYSTEMS}") from None


def key_value_memory() -> Any:
    """What makes a memory for attention on the device in use, or None if it has no such kernel."""
    device = current.get()
    return getattr(device and device.backend, "key_value_memory", None)


class NoDevice(RuntimeError):
    """The device cannot be used on this computer."""
