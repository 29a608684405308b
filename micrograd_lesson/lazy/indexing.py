"""Square brackets. Slices make a view; index arrays make addresses, to read or to write at."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from micrograd_lesson.lazy.gpu import cpu_fallback
from micrograd_lesson.lazy.lazy_array import (
    NUMBER,
    READ_ONLY,
    LazyArray,
    answers,
    is_row_by_row,
    place,
    together,
)
from micrograd_lesson.lazy.nodes import Node
from micrograd_lesson.lazy.operations import addresses, as_operand, astype, common_shape, where
from micrograd_lesson.lazy.replaying.changing_numbers import Varying
from micrograd_lesson.lazy.views import View

PLAIN, ARRAYS = {int, slice, type(None)}, {np.ndarray, LazyArray}
PICKS = {int, *ARRAYS}


@answers("getitem")
def getitem(x: LazyArray, key: Any) -> LazyArray:
    found, _ = _locate(x, key)
    has_dots = any(part is ... for part in (key if isinstance(key, tuple) else [key]))
    if isinstance(found, View):
        return x.seen_as(found) if has_dots else x.seen_as(found).as_number()
    if x.node.op == "scalar" or not found.size:
        out = x.like(x.node.arg if found.size else 0, found.shape)
    else:
        sources = ((x.node, None), (found.node, found.view))
        out = LazyArray(x.device, Node("take", found.shape, x.dtype, sources))
    out.strip.order_unknown = out.ndim > 1
    return out if has_dots else out.as_number()


@answers("setitem")
def setitem(x: LazyArray, key: Any, value: Any, op: str = "put") -> None:
    if x.access in (READ_ONLY, NUMBER):
        raise ValueError("This array is read-only, as it would be in NumPy. Write to a .copy().")
    found, picks = _locate(x, key)
    value, whole = _as_type_of(x, value), x.whole()
    while value.ndim > len(found.shape) and len(value) == 1:
        value = value[0]
    spread = value.view.broadcast(found.shape)
    if 0 in found.shape:
        return
    if (
        op == "put"
        and isinstance(found, View)
        and found.is_dense
        and math.prod(found.shape) == whole.size
    ):
        x.strip.write(x.device, value.seen_as(spread).copy().node)  # nothing old is left
        return
    found = addresses(x, found, x.device.index_type) if isinstance(found, View) else found
    # The kernel writes into a copy. The scheduler skips that if the original is not needed.
    sources = ((whole.copied().node, None), (found.node, found.view), (value.node, spread))
    node = Node(op, whole.shape, x.dtype, sources)
    if x.device.is_narrow:  # a GPU, whose threads write in any order. In NumPy the last one wins.
        is_race = op == "put" and picks and value.size > 1 and not _distinct(x, picks)
        node = (cpu_fallback.on_the_cpu if is_race else cpu_fallback.exact)(x.device, node)
    x.strip.write(x.device, node)


def _as_type_of(x: LazyArray, value: Any) -> LazyArray:
    if type(value) not in (LazyArray, Varying):
        array = np.empty(np.shape(value), x.dtype)
        array[...] = value  # NumPy's own error, if a number does not fit
        value = array
    value = value if type(value) is Varying else place(value, x.device)
    return as_operand(x.device, value, x.dtype)


def _distinct(x: LazyArray, picks: list[tuple[Any, int]]) -> bool:
    """Whether one of the index arrays is enough to tell all the picked places apart."""
    count = math.prod(common_shape(*(index.shape for index, _ in picks)))

    def has_no_repeat(index: LazyArray, size: int) -> bool:
        return index.satisfies(lambda x: len(np.unique(x.astype(int) % size)) == count)

    return any(has_no_repeat(place(index, x.device), size) for index, size in picks)


@answers((np.add, "at"))
def add_at(x: LazyArray, key: Any, value: Any) -> None:
    if not isinstance(x, LazyArray):
        raise TypeError("np.add.at cannot write lazy numbers into a NumPy array. Use np.asarray().")
    if x.dtype.kind != "f" and place(value, x.device).dtype.kind == "f":
        raise TypeError(f"np.add.at cannot add fractions to {x.dtype}. Make the array floats.")
    setitem(x, key, value, "put_add")


@answers(np.concatenate)
def concatenate(arrays: Any, axis: int = 0) -> LazyArray:
    parts = together(*arrays)
    axis = normalize_axis_index(axis, parts[0].ndim)
    if len({(part.ndim, part.shape[:axis], part.shape[axis + 1 :]) for part in parts}) > 1:
        raise ValueError(f"Shapes {[part.shape for part in parts]} differ off axis {axis}.")
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    joined = parts[0].like(0, tuple(shape), np.result_type(*(part.dtype for part in parts)))
    start = 0
    for part in parts:
        joined[(slice(None),) * axis + (slice(start, start + part.shape[axis]),)] = part
        start += part.shape[axis]
    joined.strip.order_unknown = not all(is_row_by_row(part, repeats=False) for part in parts)
    return joined


@answers(np.stack)
def stack(arrays: Any, axis: int = 0) -> LazyArray:
    return concatenate([np.expand_dims(part, axis) for part in together(*arrays)], axis)


def _locate(x: LazyArray, key: Any) -> tuple[View | LazyArray, list[tuple[Any, int]]]:
    """The view that `key` picks out of x, or, if no view can, the address of each entry.

    With those come the index arrays, and the size of the axis that each picks from.
    """
    view, parts = _parts(x.view, key)
    spelt_out = [part for part in parts if part is not ...]
    if ARRAYS.isdisjoint(map(type, parts)):
        return view.index(spelt_out), []

    # Beside an index array, NumPy counts a whole number as one too.
    picks, axes = ([i for i, p in enumerate(of) if type(p) in PICKS] for of in (parts, spelt_out))
    view = view.index([slice(None) if i in axes else part for i, part in enumerate(spelt_out)])
    indices = [np.asarray(p) if type(p := spelt_out[i]) is int else p for i in axes]
    try:
        picked = common_shape(*[index.shape for index in indices])
    except ValueError:
        shapes = [index.shape for index in indices]
        raise IndexError(f"index arrays of shapes {shapes} cannot be broadcast together") from None

    # The picked axes stay in place if they are neighbours, and otherwise go first.
    at = axes[0] if picks[-1] - picks[0] == len(picks) - 1 else 0
    rest = view.transpose([axis for axis in range(len(view.shape)) if axis not in axes])
    shape = (*rest.shape[:at], *picked, *rest.shape[at:])
    strides = (*rest.strides[:at], *(0 for _ in picked), *rest.strides[at:])
    dtype, after = x.device.index_type, (1,) * (len(rest.shape) - at)
    known, terms = np.zeros(picked, dtype), list[Any]()  # NumPy's indices need no kernel
    for axis, index in zip(axes, indices):
        if index.shape and not known.size:  # NumPy checks only whole numbers then
            continue
        size, on_host = view.shape[axis], type(index) is np.ndarray and index.dtype.kind in "iu"
        if on_host and -size <= index.item(index.argmin()) and index.item(index.argmax()) < size:
            known += index.astype(dtype) % size * view.strides[axis]
        else:
            index = place(index, x.device).require_within(-size, size, "Indices")
            index = index.reshape(index.shape + after)
            index = astype(index.seen_as(index.view.broadcast(shape)), dtype, copy=False)
            terms.append(where(index < 0, index + size, index) * view.strides[axis])
    picks_made = [(index, view.shape[axis]) for axis, index in zip(axes, indices)]
    if not (rest.shape or terms):
        return place(known + view.offset, x.device), picks_made
    if len(terms) < len(axes):
        terms.append(known.reshape(picked + after))
    return sum(terms, addresses(x, View(shape, strides, view.offset), dtype)), picks_made


def _parts(view: View, key: Any) -> tuple[View, list[Any]]:
    """The key, with masks turned into index arrays, and each ... followed by its slices."""
    given, shape = list(key) if isinstance(key, tuple) else [key], view.shape
    if {*map(type, given)} <= PLAIN and len(given) - given.count(None) <= len(shape):
        return view, given
    given = list(map(_part, given))
    masks = [type(part) in ARRAYS and part.dtype.kind == "b" for part in given]
    widths = [
        p.ndim if mask else int(p is not None and p is not ...) for p, mask in zip(given, masks)
    ]
    spare = len(shape) - sum(widths)
    if spare < 0 or sum(part is ... for part in given) > 1:
        raise IndexError(f"too many indices for an array of shape {shape}")
    parts, axis = [], 0
    for part, mask, width in zip(given, masks, widths):
        if mask and not width:  # a single True or False picks from a new axis of size 1
            view, part, width = view.index([*[slice(None)] * axis, None]), part[None], 1
        if part is ...:
            parts += [..., *[slice(None)] * spare]
            width = spare
        elif mask and part.shape != view.shape[axis : axis + width]:
            raise IndexError(f"a mask of shape {part.shape} does not fit shape {shape}")
        elif mask:  # the result's shape depends on it, so it has to be read
            parts += np.nonzero(np.asarray(part))
        else:
            parts.append(part)
        axis += width
    return view, parts


def _part(part: Any) -> Any:
    if part is None or part is ... or isinstance(part, (slice, LazyArray)):
        return part
    if isinstance(part, (numbers.Integral, Varying)) and not isinstance(part, bool):
        return int(part)
    return np.asarray(part, None if np.size(part) else int)
