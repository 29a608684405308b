"""LazyArray: answers to NumPy's names, but only notes down what was asked until it is read."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from micrograd_lesson.lazy import devices
from micrograd_lesson.lazy.gpu import cpu_fallback
from micrograd_lesson.lazy.nodes import LEAVES, Node
from micrograd_lesson.lazy.strips import Strip
from micrograd_lesson.lazy.views import Shape, View, dense

# NumPy's function -> ours. operations.py and indexing.py fill this in.
ANSWERS: dict[Any, Callable[..., Any]] = {}

# What may be done with an array. A NUMBER stands for one of NumPy's scalars, such as x.sum().
OWNER, VIEW, READ_ONLY, NUMBER = "owner", "view", "read-only", "number"
LARGEST_SCALAR = 2**53  # a launch's plain numbers travel as float64


def _method(function: Any) -> Any:
    return lambda self, *args, **options: ANSWERS[function](self, *args, **options)


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Any:
    def method(self: LazyArray, other: Any) -> Any:
        if getattr(other, "_prev", None) is not None:
            return NotImplemented  # a Tensor, which will handle it
        return ANSWERS[ufunc](other, self) if reflected else ANSWERS[ufunc](self, other)

    return method


def _in_place(ufunc: np.ufunc) -> Any:
    def method(self: LazyArray, other: Any) -> Any:
        if hasattr(other, "_prev"):
            raise TypeError("An array cannot be updated with a Tensor. Use the Tensor's .data.")
        return ufunc(self, other) if self.access == NUMBER else ufunc(self, other, out=(self,))

    return method


class LazyArray:
    """A view of a strip. As in NumPy, writing to it changes the strip's other views too."""

    __slots__ = ("device", "strip", "view", "access", "__weakref__")

    def __init__(self, device: devices.Device, node: Node, order_unknown: bool = False) -> None:
        node = cpu_fallback.exact(device, node) if device.is_narrow and node.sources else node
        self.device, self.strip = device, Strip(device, node, order_unknown)
        self.view, self.access = dense(node.shape), OWNER

    @classmethod
    def on(cls, device: devices.Device, strip: Strip, view: View, access: str) -> LazyArray:
        array = cls.__new__(cls)
        array.device, array.strip, array.view, array.access = device, strip, view, access
        return array

    @property
    def node(self) -> Node:
        strip = self.strip
        if strip.mirror:
            strip.mirror.refresh(self.device, strip)
        return strip.node

    @property
    def base(self) -> Strip | None:
        return None if self.access in (OWNER, NUMBER) else self.strip

    @property
    def shape(self) -> Shape:
        return self.view.shape

    @property
    def dtype(self) -> np.dtype:
        return self.strip.node.dtype

    @property
    def ndim(self) -> int:
        return len(self.view.shape)

    @property
    def size(self) -> int:
        return math.prod(self.view.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("An array of shape () has no length.")
        return self.shape[0]

    def __repr__(self) -> str:
        state = "computed" if self.node.op in LEAVES else f"pending {self.node.op}"
        return f"LazyArray(shape={self.shape}, {self.dtype}, on {self.device}, {state})"

    # Views: the same strip, seen another way.

    def seen_as(self, view: View) -> LazyArray:
        if self.access == NUMBER:
            return self.as_array().seen_as(view)
        access = READ_ONLY if self.access == READ_ONLY else VIEW
        return LazyArray.on(self.device, self.strip, view, access)

    def whole(self) -> LazyArray:
        return LazyArray.on(self.device, self.strip, dense(self.node.shape), VIEW)

    def shares_memory(self, other: LazyArray) -> bool:
        return self.strip.memory() is other.strip.memory()

    def contiguous(self) -> LazyArray:
        """The same entries, dense and at offset 0. They are copied only if they must be."""
        return self.seen_as(dense(self.shape)) if self.view.is_dense else self.copied()

    def hollow(self) -> np.ndarray:
        """A NumPy array of this shape, with no numbers, to ask NumPy about shapes."""
        return np.ndarray(self.shape, bool, b"\0", 0, (0,) * self.ndim)

    def reshape(self, *shape: Any) -> LazyArray:
        new = self.hollow().reshape(*shape).shape  # NumPy checks it, and works out a -1
        if self.access == NUMBER and not new:
            return self
        view = self.view.reshape(new)
        out = self.seen_as(view) if view else self.copied().seen_as(dense(new))
        by_columns = self.strip.order_unknown and dense(self.shape[::-1])
        joins_axes = by_columns and not by_columns.transpose(range(self.ndim)[::-1]).reshape(new)
        return self.twin(out) if joins_axes else out

    def twin(self, out: LazyArray) -> LazyArray:
        """`out`, where NumPy might have given either a view of this array or a copy."""
        strip = Strip(self.device, out.node, order_unknown=True)
        if self.strip.twins is None:
            self.strip.twins = weakref.WeakSet([self.strip])
        strip.twins = self.strip.twins
        strip.twins.add(strip)
        return LazyArray.on(self.device, strip, out.view, out.access)

    def transpose(self, *axes: Any) -> LazyArray:
        return ANSWERS[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> LazyArray:
        return self.transpose()

    @property
    def mT(self) -> LazyArray:
        return self.swapaxes(-1, -2)

    def __iter__(self) -> Iterator[LazyArray]:
        return (self[i] for i in range(len(self)))

    # Copies: a new strip. Where it can begin with the same node, nothing is moved.

    def snapshot(self, access: str = READ_ONLY) -> LazyArray:
        strip = Strip(self.device, self.node, not is_row_by_row(self))
        return LazyArray.on(self.device, strip, self.view, access)

    def copy(self, order: str = "C") -> LazyArray:
        if self.access == NUMBER:
            return self
        node = self.node
        if node.op == "scalar":
            out = self.like(node.arg, self.shape)
        elif self.view.is_dense and self.size == math.prod(node.shape):
            out = LazyArray.on(self.device, Strip(self.device, node), dense(self.shape), OWNER)
        else:
            out = self.copied()
        out.strip.order_unknown = order != "C" and not is_row_by_row(self, repeats=False)
        return out

    def as_array(self) -> LazyArray:
        return self.snapshot(OWNER) if self.access == NUMBER else self

    def as_number(self) -> LazyArray:
        """Where NumPy's result would have shape (), it is a number, which cannot be changed."""
        return self if self.view.shape or self.access == NUMBER else self.snapshot(NUMBER)

    def copied(self, dtype: Any = None) -> LazyArray:
        node = Node("cast", self.shape, dtype or self.dtype, ((self.node, self.view),))
        return LazyArray(self.device, node) if self.size else self.like(0, self.shape, dtype)

    def like(self, value: Any, shape: Shape = (), dtype: Any = None) -> LazyArray:
        return full(self.device, value, shape, dtype or self.dtype)

    # Reading: the only things that make the work happen.

    def realise(self) -> LazyArray:
        """Compute it now, and leave it on its device. The result is dense, at offset 0."""
        out = self.copied() if self.node.op == "scalar" else self.contiguous()
        self.device.flush([out.node])
        return out

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if recording := devices.recorder.get():
            recording.note_reading(self.node)
        return self.peek().astype(dtype or self.dtype, copy=False)

    def peek(self) -> np.ndarray:
        node = self.node
        if node.op == "scalar" or not self.size:
            return np.full(self.shape, np.array(node.arg if self.size else 0, node.dtype))
        flat = self.device.download(node)
        seen = self.view.of(flat)
        return seen if self.view.is_dense and self.size == flat.size else seen.copy()

    def satisfies(self, test: Callable[[np.ndarray], bool]) -> bool:
        """Ask something of the numbers on the host. A replay asks again each time."""
        answer = test(self.peek())
        if recording := devices.recorder.get():
            recording.note_condition(self, test, answer)
        return answer

    def require_within(self, low: int, high: int, what: str) -> LazyArray:
        """Check indices on the host, since a kernel would read or write out of bounds."""
        if self.dtype.kind not in "iu":
            raise TypeError(f"{what} must be whole numbers, from {low} to {high - 1}.")
        if self.size and not self.satisfies(lambda x: low <= x.min() <= x.max() < high):
            span = f"{self.peek().min()} to {self.peek().max()}"
            raise IndexError(f"{what} must be from {low} to {high - 1}, but these run from {span}.")
        return self

    def item(self) -> Any:
        return np.asarray(self).item()

    def tolist(self) -> Any:
        return np.asarray(self).tolist()

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __format__(self, spec: str) -> str:
        return format(np.asarray(self), spec)

    def __str__(self) -> str:
        return str(np.asarray(self))

    def __reduce__(self) -> Any:
        return np.asarray(self).__reduce__()  # pickled and deep-copied as a NumPy array

    # Everything else is one of NumPy's functions under another name.

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        key, out = ufunc if method == "__call__" else (ufunc, method), options.pop("out", [None])[0]
        result = (ANSWERS.get(key) or _refuse(key))(*args, **options)
        if out is None:
            return result
        if not np.can_cast(result.dtype, out.dtype, "same_kind"):
            raise TypeError(
                f"A result of {result.dtype} cannot be written into an array of {out.dtype}. "
                "Write a = a + b for a += b, to get a new array."
            )
        if np.broadcast_shapes(result.shape, out.shape) != out.shape:
            raise ValueError(f"A result of shape {result.shape} does not fit in {out.shape}.")
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return (ANSWERS.get(function) or _refuse(function))(*args, **options)

    def __pow__(self, n: Any) -> LazyArray:
        if type(n) is int and n == 2 and self.dtype.kind == "b" and self.access != NUMBER:
            return self.astype(np.int8).as_number()  # as NumPy's own shortcut does
        return self._power(n)

    __getitem__, __setitem__ = _method("getitem"), _method("setitem")
    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    _power, __rpow__ = _operator(np.power), _operator(np.power, True)
    __matmul__, __rmatmul__ = _operator(np.matmul), _operator(np.matmul, True)
    __and__, __rand__ = _operator(np.bitwise_and), _operator(np.bitwise_and, True)
    __or__, __ror__ = _operator(np.bitwise_or), _operator(np.bitwise_or, True)
    __iadd__, __isub__ = _in_place(np.add), _in_place(np.subtract)
    __imul__, __itruediv__ = _in_place(np.multiply), _in_place(np.divide)
    __ipow__, __imatmul__ = _in_place(np.power), _in_place(np.matmul)
    __iand__, __ior__ = _in_place(np.bitwise_and), _in_place(np.bitwise_or)
    __neg__, __abs__, __invert__ = _method(np.negative), _method(np.absolute), _method(np.invert)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    sum, mean, max, min = _method(np.sum), _method(np.mean), _method(np.max), _method(np.min)
    any, all, argmax = _method(np.any), _method(np.all), _method(np.argmax)
    bitcast, packed_product = _method("bitcast"), _method("packed_product")
    squeeze, flatten = _method(np.squeeze), _method("flatten")
    astype, ravel, swapaxes = _method(np.astype), _method(np.ravel), _method(np.swapaxes)


def _refuse(key: Any) -> NoReturn:
    name = f"{key[0].__name__}.{key[1]}" if type(key) is tuple else key.__name__
    raise TypeError(
        f"A lazy array has no np.{name}. Read its numbers first, with np.asarray(x), or "
        "use the operations listed in docs/lazy.md."
    )


def answers(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Have the decorated function stand in for these of NumPy's."""

    def register(ours: Callable[..., Any]) -> Callable[..., Any]:
        ANSWERS.update(dict.fromkeys(functions, ours))
        return ours

    return register


def is_row_by_row(array: Any, repeats: bool = True) -> bool:
    """Whether NumPy would lay out a result from this array in reading order, as we always do."""
    is_lazy = type(array) is LazyArray
    view = array.view if is_lazy else View(array.shape, array.strides)
    if len(view.shape) < 2:
        return True
    if (is_lazy and array.strip.order_unknown) or not (repeats or all(view.strides)):
        return False
    return view.is_row_by_row


def is_supported(dtype: np.dtype) -> bool:
    return (dtype.kind in "biu" or dtype in (np.float32, np.float64)) and dtype.isnative


def supported(dtype: Any) -> np.dtype:
    if not is_supported(dtype := np.dtype(dtype)):
        raise TypeError(
            f"A lazy array holds float32, float64, whole numbers or booleans, not {dtype}. "
            "Convert it first, with .astype(np.float32)."
        )
    return dtype


def place(data: Any, device: devices.Device) -> LazyArray:
    """`data` as an array on `device`."""
    if isinstance(data, LazyArray) and data.device is device:
        return data
    array = np.asarray(data)
    dtype = supported(array.dtype)
    if array.ndim and array.size:
        return LazyArray(device, device.upload(array), not array.flags.c_contiguous)
    return full(device, array.item() if array.size else 0, array.shape, dtype)


def full(device: devices.Device, value: Any, shape: Shape, dtype: np.dtype) -> LazyArray:
    """An array full of one number, which takes no memory."""
    if type(value) is int and abs(value) > LARGEST_SCALAR and dtype.kind in "iu" and 0 not in shape:
        one = LazyArray(device, device.upload(np.array(value, dtype)))
        return one.seen_as(one.view.broadcast(shape)).copy()
    return LazyArray(device, Node("scalar", shape, dtype, (), value))


def together(*things: Any) -> list[LazyArray]:
    """Put all on one device: that of the scope, or outside any, that of the first lazy one."""
    device = devices.current.get() or next(x.device for x in things if isinstance(x, LazyArray))
    return [place(thing, device) for thing in things]
