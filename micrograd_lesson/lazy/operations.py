"""The arithmetic that a lazy array knows. Each function here adds nodes and computes nothing."""

import functools
import math
from operator import index
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from micrograd_lesson.lazy import devices
from micrograd_lesson.lazy.lazy_array import (
    ANSWERS,
    LARGEST_SCALAR,
    NUMBER,
    READ_ONLY,
    LazyArray,
    answers,
    full,
    is_row_by_row,
    supported,
    together,
)
from micrograd_lesson.lazy.nodes import Node
from micrograd_lesson.lazy.replaying.changing_numbers import Varying
from micrograd_lesson.lazy.views import Shape, View, dense, remembered

COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
ENTRYWISE = [
    *(np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum),
    *(np.negative, np.absolute, np.sign, np.sqrt, np.exp, np.log, np.tanh, np.sin, np.cos),
    *COMPARISONS,
    *(np.isfinite, np.isnan, np.bitwise_and, np.bitwise_or, np.invert),
    *(np.left_shift, np.right_shift),
]
PYTHON_NUMBERS = (int, float, Varying)
FEW_ROWS = 8
INDEX = np.dtype(np.int64)

common_shape = remembered(np.broadcast_shapes)
_met_before: Any = remembered(lambda *forms: [])  # for `_apply_and_note` to fill


@functools.lru_cache(None, typed=True)  # since np.dtype(float) == float
def _loop_types(ufunc: Any, *types: Any) -> list[np.dtype]:
    """The types that NumPy gives to the operands, and then that of the result."""
    if ufunc is np.where:
        dtype = np.result_type(*(t() if type(t) is type else t for t in types[1:]))
        return [np.dtype(bool), dtype, dtype, dtype]
    return list(map(supported, ufunc.resolve_dtypes((*types, None))))


def entrywise(op: str, dtype: np.dtype, *operands: LazyArray) -> LazyArray:
    shape, first = common_shape(*[x.view.shape for x in operands]), operands[0]
    if 0 in shape:
        return first.like(0, shape, dtype)
    if all(map(_is_constant, operands)):  # no need for a kernel
        with np.errstate(all="ignore"):
            value = getattr(np, op)(*(x.dtype.type(x.node.arg) for x in operands))
        return _laid_out_as(first.like(value.item(), shape, dtype), *operands)
    sources = tuple([(x.node, x.view.broadcast(shape)) for x in operands])
    return _laid_out_as(LazyArray(first.device, Node(op, shape, dtype, sources)), *operands)


def _laid_out_as(new: LazyArray, *operands: LazyArray, repeats: bool = True) -> LazyArray:
    if len(new.view.shape) > 1:
        new.strip.order_unknown = not all(is_row_by_row(x, repeats) for x in operands)
    return new


def _is_constant(x: LazyArray) -> bool:
    return x.node.op == "scalar" and type(x.node.arg) is not Varying


def _typed(ufunc: Any, things: Any) -> tuple[list[LazyArray], Any]:
    """The operands, converted as NumPy would convert them, and the type of the result."""
    arrays = together(*[x for x in things if type(x) not in PYTHON_NUMBERS])
    device = arrays[0].device
    things = [x if type(x) in PYTHON_NUMBERS else arrays.pop(0) for x in things]
    # A Python number is just an int or a float, and takes on the type of the array beside it.
    given = [x.dtype if type(x) is LazyArray else x.__class__ for x in things]
    *types, result = _loop_types(ufunc, *given)
    return [as_operand(device, x, dtype) for x, dtype in zip(things, types)], result


def as_operand(device: devices.Device, value: Any, dtype: np.dtype) -> LazyArray:
    """An array or a Python number as `dtype`, with NumPy's own error if a number does not fit."""
    if type(value) is LazyArray:
        return astype(value, dtype, copy=False)
    if dtype.kind == "f" and type(value) is int:
        value = float(value)  # with an error now if it is too large, and not at the launch
    elif dtype.kind != "f":
        limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
        low, high = max(limits.min, -LARGEST_SCALAR), min(limits.max, LARGEST_SCALAR)
        if not (isinstance(value, int) and dtype.kind != "b" and low <= value <= high):
            value = np.array(+value, dtype).item()
    return full(device, value, (), dtype)


def _answer_to(ufunc: np.ufunc) -> Any:
    """`_apply`, but quicker when it has met operands of the same forms before."""

    def apply(a: Any, b: Any = None) -> LazyArray:
        if not (known := _met_before(ufunc, devices.current.get(), _form(a), _form(b))):
            return _apply_and_note(known, ufunc, *(a, b)[: ufunc.nin])
        device, op, shape, given, dtype, order_unknown, views = known
        a = a.strip.node if type(a) is LazyArray else Node("scalar", (), given, (), float(a))
        if b is not None:
            b = b.strip.node if type(b) is LazyArray else Node("scalar", (), given, (), float(b))
        sources = ((a, views[0]),) if b is None else ((a, views[0]), (b, views[1]))
        out = LazyArray(device, Node(op, shape, dtype, sources), order_unknown)
        return out if shape else out.as_number()

    return apply


def _form(x: Any) -> Any:
    """All that matters about an operand, but for its numbers."""
    if type(x) is not LazyArray:
        return type(x)
    number = (node := x.node).op == "scalar" and type(node.arg)
    return x.device, x.view, node.dtype, x.strip.order_unknown, number


def _apply_and_note(known: list[Any], ufunc: np.ufunc, *things: Any) -> LazyArray:
    """Note the result's form, if it is one node that reads the operands just as they are."""
    node = (out := _apply(ufunc, *things)).node
    if node.op == ufunc.__name__ and all(
        s is x.node if type(x) is LazyArray else type(x) in (int, float) and s.dtype.kind == "f"
        for x, (s, _) in zip(things, node.sources)
    ):
        ((first, *_), views), order_unknown = zip(*node.sources), out.strip.order_unknown
        known[:] = out.device, node.op, node.shape, first.dtype, node.dtype, order_unknown, views
    return out


def _apply(ufunc: np.ufunc, *things: Any) -> LazyArray:
    try:
        operands, dtype = _typed(ufunc, things)
    except OverflowError:
        if ufunc not in COMPARISONS:
            raise
        # The number lies beyond the array's type, so every entry compares with it as 0 does.
        (array,) = (x for x in things if type(x) is LazyArray)
        stand_ins: list[Any] = [0 if x is array else +x for x in things]
        answer = ufunc(*stand_ins)
        return array.like(bool(answer), array.shape, np.dtype(bool)).as_number()
    x, n = operands[0], operands[-1]
    if {x.dtype.kind, n.dtype.kind} == {"i", "u"}:  # comparing int64 with uint64
        x, n = (where(each < 0, 0, each) for each in operands)
        by_sign = ufunc(*(astype(each >= 0, np.int8) for each in operands))
        by_size = ufunc(astype(x, np.uint64), astype(n, np.uint64))
        return where((operands[0] < 0) | (operands[1] < 0), by_sign, by_size).as_number()
    return entrywise(ufunc.__name__, dtype, *operands).as_number()


# A general power is some twenty times as slow as these.
POWERS: dict[float, Any] = {
    -1: lambda x: 1 / x,
    0.5: np.sqrt,
    1: np.copy,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
}
ANSWERS.update({ufunc: _answer_to(ufunc) for ufunc in ENTRYWISE})


@answers(np.power)
def power(x: Any, n: Any) -> LazyArray:
    if type(n) in (int, float) and n in POWERS and x.dtype.kind == "f":
        return POWERS[n](together(x)[0]).as_number()
    (x, n), dtype = _typed(np.power, (x, n))
    if dtype.kind == "i" and x.size and n.size and n.satisfies(lambda n: n.min() < 0):
        raise ValueError("A whole number has no negative power. Convert it to a float first.")
    if dtype.kind == "f" and _is_constant(n) and not n.shape and n.node.arg in POWERS:
        return POWERS[n.node.arg](x).as_number()
    return entrywise("power", dtype, x, n).as_number()


@answers(np.astype)
def astype(x: LazyArray, dtype: Any, copy: bool = True) -> LazyArray:
    if dtype == x.dtype:
        return x.copy("K") if copy else x
    if _is_constant(x):
        out = x.like(x.dtype.type(x.node.arg).astype(dtype).item(), x.shape, supported(dtype))
    else:
        out = x.copied(supported(dtype))
    return out.as_number() if x.access == NUMBER else _laid_out_as(out, x, repeats=False)


@answers(np.where)
def where(condition: Any, a: Any, b: Any) -> LazyArray:
    operands, dtype = _typed(np.where, (condition, a, b))
    return entrywise("where", dtype, *operands)


def _reduce(op: str, x: LazyArray, axis: Any = None, keepdims: bool = False) -> LazyArray:
    if axis is not None:  # as plain numbers, which can be looked up
        axis = tuple(map(index, axis)) if type(axis) in (tuple, list) else index(axis)
    axes, shape, dtype = _reduced(op, x.view.shape, x.dtype, axis, bool(keepdims))
    if not (x := astype(x, dtype, copy=False)).size:
        out = x.like(0, shape)
    elif math.prod(shape) == x.size:
        out = x.as_array().copy().seen_as(dense(shape))
    else:
        out = LazyArray(x.device, Node(op, shape, dtype, ((x.node, x.view),), axes))
    return _laid_out_as(out, x).as_number()


@remembered
def _reduced(op: str, shape: Shape, dtype: np.dtype, axis: Any, keepdims: bool) -> Any:
    """A reduction's axes, and its result's shape and type."""
    axis = None if not shape and axis in (0, -1) else axis  # as NumPy allows
    axes = normalize_axis_tuple(range(len(shape)) if axis is None else axis, len(shape))
    if op != "sum" and any(shape[i] == 0 for i in axes):
        raise ValueError(f"an empty array has no {op}")
    left = tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)
    return tuple(sorted(axes)), left, np.zeros(0, dtype).sum().dtype if op == "sum" else dtype


def _count(x: LazyArray, axis: Any, keepdims: bool) -> LazyArray:
    """Near enough to tell none from some, and in a type that every device has."""
    return astype(x, np.float32).sum(axis, keepdims)


ANSWERS[np.sum] = functools.partial(_reduce, "sum")
ANSWERS[np.max] = functools.partial(_reduce, "max")
ANSWERS[np.min] = functools.partial(_reduce, "min")
ANSWERS[np.add, "reduce"] = lambda x, axis=0, keepdims=False: x.sum(axis, keepdims)
ANSWERS[np.any] = lambda x, axis=None, keepdims=False: _count(x != 0, axis, keepdims) > 0
ANSWERS[np.all] = lambda x, axis=None, keepdims=False: _count(x == 0, axis, keepdims) == 0


@answers(np.mean)
def mean(x: LazyArray, axis: Any = None, keepdims: bool = False) -> LazyArray:
    total = (x if x.dtype.kind == "f" else astype(x, np.float64)).sum(axis, keepdims)
    return total / (x.size // max(total.size, 1))


@answers(np.argmax)
def argmax(x: LazyArray, axis: int | None = None, keepdims: bool = False) -> LazyArray:
    if axis is None:
        return argmax(x.ravel(), 0).reshape((1,) * x.ndim * keepdims).as_number()
    axis = normalize_axis_index(axis, x.ndim)
    position = addresses(x, View(x.shape, tuple(int(i == axis) for i in range(x.ndim))))
    wins = (x == x.max(axis, True)) | (x != x)  # as in NumPy, the first nan wins
    return where(wins, position, x.shape[axis]).min(axis, keepdims)


def addresses(beside: LazyArray, view: View, dtype: np.dtype = INDEX) -> LazyArray:
    """An array of the address of each of the view's entries."""
    if 0 in view.shape:
        return beside.like(0, view.shape, dtype)
    return LazyArray(beside.device, Node("address", view.shape, dtype, (), view))


def in_memory(x: LazyArray) -> LazyArray:
    return x.copied() if x.node.op == "scalar" else x


@answers(np.matmul)
def matmul(left: Any, right: Any) -> LazyArray:
    a, b = together(left, right)
    here, there = a.view.shape, b.view.shape
    if not here or not there or here[-1] != there[-2:][0]:
        raise ValueError(f"matmul cannot combine shapes {here} and {there}.")
    if len(there) == 1:
        return matmul(a, b[:, None])[..., 0].as_number()
    if len(here) == 1:
        return matmul(a[None], b)[..., 0, :]
    dtype, batch = np.promote_types(a.dtype, b.dtype), common_shape(here[:-2], there[:-2])
    shape = (*batch, here[-2], there[-1])
    if dtype.kind != "f" or 0 in here or 0 in there:
        return astype((a[..., None] * b[..., None, :, :]).sum(-2), dtype)
    a, b = in_memory(astype(a, dtype, copy=False)), in_memory(astype(b, dtype, copy=False))
    if len(here) > 2 == len(there) and (rows := a.view.reshape((math.prod(here[:-1]), here[-1]))):
        return matmul(a.seen_as(rows), b).reshape(shape)  # one large product beats many small
    if here[-2] == 1 or (batch and here[-2] <= FEW_ROWS):  # BLAS has little to reuse
        if b.view.strides[-1] == 1:  # the last axis is the innermost loop, and should be dense
            return (a[..., None] * b[..., None, :, :]).sum(-2)
        return (a[..., None, :] * b.mT[..., None, :, :]).sum(-1)
    sources = tuple([(x.node, x.view.broadcast(batch + x.view.shape[-2:])) for x in (a, b)])
    order_unknown = len(batch) > 1 and not (is_row_by_row(a) and is_row_by_row(b))
    return LazyArray(a.device, Node("matmul", shape, dtype, sources), order_unknown)


@answers("packed_product")
def packed_product(
    words: LazyArray, x: Any, extras: list[LazyArray], transposed: bool
) -> LazyArray:
    """x @ weights, or x @ weights.T, for a float32 matrix x."""
    bits = 8 if extras else 16
    parts = [in_memory(part).contiguous() for part in together(x, words, *extras)]
    shape = (len(x), len(words) if transposed else words.shape[1] * 32 // bits)
    if not len(x):
        return parts[0].like(0, shape)
    sources = tuple((part.node, part.view) for part in parts)
    return LazyArray(
        parts[0].device, Node("packed_matmul", shape, x.dtype, sources, (bits, transposed))
    )


@answers("bitcast")
def bitcast(bits: LazyArray) -> LazyArray:
    """The float32s that these uint32s spell."""
    return entrywise("bitcast", np.dtype(np.float32), in_memory(bits))


# These only change the view.


@answers(np.transpose)
def transpose(x: LazyArray, axes: Any = None) -> LazyArray:
    order = normalize_axis_tuple(range(x.ndim)[::-1] if axes is None else axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"transpose of shape {x.shape} needs every axis once, not {axes}.")
    return x if x.access == NUMBER else x.seen_as(x.view.transpose(order))


@answers(np.swapaxes)
def swapaxes(x: LazyArray, i: int, j: int) -> LazyArray:
    order = list(range(x.ndim))
    i, j = normalize_axis_index(i, len(order)), normalize_axis_index(j, len(order))
    order[i], order[j] = j, i
    return x.seen_as(x.view.transpose(order))


@answers(np.broadcast_to)
def broadcast_to(x: LazyArray, shape: Any) -> LazyArray:
    spread = x.seen_as(x.view.broadcast(np.broadcast_shapes(shape)))
    spread.access = READ_ONLY
    return spread


@answers(np.ravel)
def ravel(x: LazyArray) -> LazyArray:
    """A view only if the entries lie side by side."""
    out = (x if x.view._replace(offset=0).is_dense or not x.size else x.copy()).reshape(x.size)
    return x.twin(out) if x.strip.order_unknown else out


ANSWERS["flatten"] = lambda x: x.copy().reshape(x.size)
ANSWERS[np.reshape] = LazyArray.reshape
ANSWERS[np.squeeze] = lambda x, axis=None: x.reshape(x.hollow().squeeze(axis).shape)
ANSWERS[np.expand_dims] = lambda x, axis: x.reshape(np.expand_dims(x.hollow(), axis).shape)
ANSWERS[np.copy] = lambda x, order="K": x.as_array().copy(order)
ANSWERS[np.shape] = lambda x: x.shape
ANSWERS[np.ndim] = lambda x: x.ndim
ANSWERS[np.size] = lambda x: x.size


@answers(np.full_like)
def full_like(
    x: LazyArray, fill_value: Any, dtype: Any = None, order: str = "K", shape: Any = None
) -> LazyArray:
    dtype = supported(dtype or x.dtype)
    shape = x.shape if shape is None else np.broadcast_shapes(shape)
    filled = x.like(np.array(fill_value, dtype).item(), shape, dtype)
    return _laid_out_as(filled, x, repeats=False) if order == "K" else filled


ANSWERS[np.zeros_like] = lambda x, *args, **options: full_like(x, 0, *args, **options)
ANSWERS[np.ones_like] = lambda x, *args, **options: full_like(x, 1, *args, **options)
