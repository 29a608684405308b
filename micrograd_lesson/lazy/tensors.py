"""Where laziness meets Tensor: its `data` and `grad` move to whichever device is in use."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from micrograd_lesson._support.argument_checks import choose
from micrograd_lesson.lazy import devices
from micrograd_lesson.lazy.lazy_array import READ_ONLY, LazyArray, place
from micrograd_lesson.lazy.strips import Mirror, require_unchanged
from micrograd_lesson.lazy.views import View
from micrograd_lesson.tensor import Tensor
from micrograd_lesson.tensor.arrays import never_changes, owner
from micrograd_lesson.tensor.mutation import Floats


class FollowsTheDevice:
    """An attribute that reads as a lazy array inside a scope, and as a NumPy array outside."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: Any, _: type) -> Any:
        if tensor is None:
            return None
        attributes, device = tensor.__dict__, devices.current.get()
        if type(array := attributes.get(self.name)) is LazyArray and array.device is device:
            return array
        del array  # a second name would make it look shared, below
        if type(attributes.get(self.name)) is LazyArray:
            _to_numpy(attributes, self.name)
        if device is not None and attributes.get(self.name) is not None:
            _to_device(attributes, self.name, device)
        return attributes.get(self.name)

    def __set__(self, tensor: Any, array: Any) -> None:
        if self.name == "data":
            Floats().__set__(tensor, array)
        else:
            vars(tensor)[self.name] = array

    def __delete__(self, tensor: Any) -> None:
        del vars(tensor)[self.name]


# An array that moves may have a view, or another name. If so it outlives the move, which a weak
# reference shows, and the two must be kept equal.


def _to_device(attributes: dict[str, Any], name: str, device: devices.Device) -> None:
    old = attributes[name]
    new = attributes[name] = place(old, device)
    if type(old) is np.ndarray and never_changes(old):
        new.access = READ_ONLY
    elif type(old) is np.ndarray and old.size:
        survivor, part_of = weakref.ref(owner(old)), _part_of(old)
        del old
        if (whole := survivor()) is not None:
            new.strip.mirror = Mirror(part_of(whole))


def _part_of(array: np.ndarray) -> Any:
    """A function that gives this array again from its owner, without holding on to either."""
    whole, shape, dtype, strides = owner(array), array.shape, array.dtype, array.strides
    if array is whole:
        return lambda whole: whole
    offset = array.ctypes.data - whole.ctypes.data
    return lambda whole: np.ndarray(shape, dtype, whole.ravel("K"), offset, strides)


def _to_numpy(attributes: dict[str, Any], name: str) -> None:
    old = attributes[name]
    view, strip = old.view, old.strip
    if strip.mirror and type(strip.mirror.original) is np.ndarray:
        whole = strip.mirror.original
    elif type(old.node.arg) is np.ndarray and never_changes(old.node.arg):
        whole = old.node.arg  # read-only weights, which must not be copied
    else:
        whole = np.asarray(old.whole())
    is_whole = view == old.whole().view and view.shape == whole.shape
    attributes[name] = whole if is_whole else _seen_as(whole, view)
    survivor = weakref.ref(strip)
    del old, strip
    if (strip := survivor()) and not strip.mirror and whole.size and not never_changes(whole):
        strip.mirror = Mirror(whole)


def _seen_as(array: np.ndarray, view: View) -> np.ndarray:
    """A view of the array's own memory, though that may not lie as the strip does."""
    if array.flags.c_contiguous or 0 in view.shape:
        return view.of(array.ravel())

    def address(entry: int) -> int:
        return int(np.dot(np.unravel_index(entry, array.shape), array.strides))

    start, whole = address(view.offset), owner(array)
    steps = [address(view.offset + s * (n > 1)) - start for n, s in zip(view.shape, view.strides)]
    start += array.ctypes.data - whole.ctypes.data
    return np.ndarray(view.shape, array.dtype, whole.ravel("K"), start, steps)


@contextlib.contextmanager
def device(name: str) -> Iterator[None]:
    """Inside this `with` block, tensors are lazy and run on the "cpu" or the "gpu".

    Reading a value computes what it needs. All the rest is computed together as the block ends.
    """
    chosen = devices.named(choose("The device", name, ["cpu", "gpu"]))
    if type(vars(Tensor)["data"]) is Floats:  # only now, so that Parts I and II pay nothing for it
        Tensor.data, Tensor.grad = FollowsTheDevice("data"), FollowsTheDevice("grad")
    if chosen is not devices.current.get():
        devices.cannot_replay("uses a second device")
    mirrors: weakref.WeakSet[Mirror] = weakref.WeakSet()
    before, mirrors_before = devices.current.set(chosen), devices.mirrors.set(mirrors)
    try:
        yield
        require_unchanged(mirrors)
        if devices.recorder.get() is None:
            with chosen.lock:
                chosen.flush()
                chosen.backend.submit()
                chosen.pool.trim()
    finally:
        devices.current.reset(before)
        devices.mirrors.reset(mirrors_before)


def array(data: Any) -> LazyArray:
    """A lazy array of these numbers, on the device of the `with` block around it."""
    chosen = devices.current.get()
    if chosen is None:
        raise RuntimeError('lazy.array needs a device. Use it inside `with lazy.device("cpu"):`.')
    return place(data, chosen).as_array().copy("K")
