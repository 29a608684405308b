"""Tensor: an array that remembers how it was made.

Where Value stores a local derivative, Tensor stores a pullback: a function from the upstream
gradient, `g`, to one input's share of it.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from micrograd_lesson.graph import backward_order
from micrograd_lesson.tensor import arrays, habits
from micrograd_lesson.tensor.array_methods import ArrayMethods
from micrograd_lesson.tensor.arrays import Array, Axis, Pullback, elementwise, reduction
from micrograd_lesson.tensor.axes import along
from micrograd_lesson.tensor.grad_mode import clock, recording
from micrograd_lesson.tensor.methods import MoreMethods
from micrograd_lesson.tensor.mutation import Floats, GuardedMutation
from micrograd_lesson.tensor.picking import PutBack, added_in_place


class Tensor(ArrayMethods, GuardedMutation, MoreMethods, habits.Signposts):
    """An array of floats. With `requires_grad`, `backward` fills in a `grad` of the same shape."""

    data: Array = Floats()
    grad: Array = None
    requires_grad = False
    label = ""
    _op = ""
    _prev: tuple[Tensor, ...] = ()
    _pullbacks: tuple[Pullback, ...] = ()  # one for each input in _prev

    def __init__(self, data: Any, requires_grad: bool = False, label: str = "", **no: Any) -> None:
        if no or type(requires_grad) is not bool:
            habits.check_creation(data, requires_grad, no)
        if isinstance(data, Tensor):
            raise TypeError("This is already a Tensor. Use it as it is, or copy it with .detach().")
        self.data = arrays.to_floats(data)
        self.requires_grad = requires_grad
        self.label = label
        self._born = next(clock)

    def _backward(self) -> None:
        """The chain rule, for every operation."""
        upstream = arrays.as_array(self.grad)
        for child, pullback in zip(self._prev, self._pullbacks):
            if child.requires_grad:
                share, data = pullback(upstream), child.data
                if share.shape != data.shape:
                    share = arrays.unbroadcast(share, data.shape)
                borrowed = share is upstream or share.base is not None
                if share.dtype != data.dtype or (borrowed and not child._prev):
                    share = share.astype(data.dtype)  # a leaf's gradient is its own
                child.grad = share if child.grad is None else child.grad + share

    def backward(self, gradient: Any = None, **no: Any) -> None:
        """Add d(self)/d(leaf) to every leaf's `grad`. `gradient` weights the entries of self."""
        habits.refuse("backward", no)
        upstream = self._upstream(gradient)
        computed = backward_order(self)
        for node in computed:
            node.grad = None  # left over from an earlier pass, it would be sent down a second time
        self.grad = upstream if self.grad is None else self.grad + upstream
        private: dict[int, Array] = {}
        for node in computed:
            if not (node._op == "index" and added_in_place(node, private)):
                node._backward()

    def _upstream(self, gradient: Any) -> Array:
        self._require_current()
        if not self.requires_grad:
            raise RuntimeError(
                "Nothing that this tensor was made from needs a gradient. Create the inputs with "
                "requires_grad=True, and compute outside no_grad()."
            )
        if gradient is None and self.data.size == 1:
            return arrays.ones_like_number(self.data)
        if gradient is None:
            raise ValueError(
                f"backward starts from one number, but this tensor has shape {self.shape}. "
                "Take its .sum() or .mean() first."
            )
        upstream = self._wrap(gradient).data.astype(self.dtype)
        if upstream.shape != self.shape:
            rule = "A tensor and its gradient have the same shape."
            raise arrays.shape_error("backward", [self.shape, upstream.shape], rule)
        return upstream

    def _wrap(self, other: Any) -> Tensor:
        if isinstance(other, Tensor):
            return other
        return result(arrays.constant(other, self.data.dtype), "", (), ())

    def detach(self) -> Tensor:
        """The same numbers with no history, so that no gradient flows back through them."""
        self._require_current()
        return Tensor(self.data)

    # Each operation states its result, its name, its inputs and their pullbacks.

    def __add__(self, other: Any) -> Tensor:
        other = self._wrap(other)
        total = elementwise("+", np.add, self.data, other.data)
        return result(total, "+", (self, other), (lambda g: g, lambda g: g))

    def __sub__(self, other: Any) -> Tensor:
        other = self._wrap(other)
        difference = elementwise("-", np.subtract, self.data, other.data)
        return result(difference, "-", (self, other), (lambda g: g, lambda g: -g))

    def __mul__(self, other: Any) -> Tensor:
        other = self._wrap(other)
        a, b = kept(self.data, other), kept(other.data, self)
        product = elementwise("*", np.multiply, a, b)
        return result(product, "*", (self, other), (lambda g: g * b, lambda g: g * a))

    def __truediv__(self, other: Any) -> Tensor:
        other = self._wrap(other)
        quotient = elementwise("/", np.divide, self.data, other.data)
        b, q = kept(other.data, self, other), kept(quotient, other)
        return result(quotient, "/", (self, other), (lambda g: g / b, lambda g: -g * q / b))

    def __pow__(self, other: Any) -> Tensor:
        other = self._wrap(other)
        x, n = kept(self.data, self, other), kept(other.data, self, other)
        power = elementwise("**", np.power, x, n)
        p = kept(power, other)

        # x**0 and 0**n are flat, where the formulas would give 0 * inf.
        def by_base(g: Array) -> Array:
            return g * n * x ** np.where(n == 0, n, n - 1)

        def by_exponent(g: Array) -> Array:
            return g * p * np.log(np.where((x == 0) & (n >= 0), 1, x))

        return result(power, "**", (self, other), (by_base, by_exponent))

    def __matmul__(self, other: Any) -> Tensor:
        other = self._wrap(other)
        product = arrays.matmul(self.data, other.data)
        return result(product, "@", (self, other), self._product_pullbacks(other))

    def _product_pullbacks(self, other: Tensor) -> tuple[Pullback, Pullback]:
        a, b = kept(self.data, other), kept(other.data, self)
        if b.ndim == 1:  # the same as (a * b).sum(-1)
            return lambda g: g[..., None] * b, lambda g: g[..., None] * a
        if a.ndim == 1:  # the same as (a[:, None] * b).sum(-2)
            return lambda g: (b @ g[..., None])[..., 0], lambda g: a[:, None] * g[..., None, :]
        # .mT swaps the last two axes: the transpose of each matrix in a batch
        return lambda g: g @ b.mT, lambda g: a.mT @ g

    def __neg__(self) -> Tensor:
        return result(-self.data, "neg", (self,), (lambda g: -g,))

    def __abs__(self) -> Tensor:
        x = kept(self.data, self)
        return result(abs(x), "abs", (self,), (lambda g: g * np.sign(x),))

    def exp(self) -> Tensor:
        out = np.exp(self.data)
        e = kept(out, self)
        return result(out, "exp", (self,), (lambda g: g * e,))

    def log(self) -> Tensor:
        x = kept(self.data, self)
        return result(np.log(x), "log", (self,), (lambda g: g / x,))

    def sqrt(self) -> Tensor:
        out = np.sqrt(self.data)
        root = kept(out, self)
        return result(out, "sqrt", (self,), (lambda g: g / (2 * root),))

    def tanh(self) -> Tensor:
        out = np.tanh(self.data)
        t = kept(out, self)
        return result(out, "tanh", (self,), (lambda g: g * (1 - t * t),))

    def sigmoid(self) -> Tensor:
        small = np.exp(-abs(self.data))  # never above 1, so it cannot overflow
        out = np.where(self.data >= 0, 1, small) / (1 + small)
        s = kept(out, self)
        return result(out, "sigmoid", (self,), (lambda g: g * s * (1 - s),))

    def relu(self) -> Tensor:
        out, is_on = np.maximum(self.data, 0), self.data > 0
        return result(out, "ReLU", (self,), (lambda g: arrays.keep(g, is_on),))

    # `names` takes PyTorch's words for axis and keepdims: dim and keepdim.

    def sum(self, axis: Axis = None, keepdims: bool = False, **names: Any) -> Tensor:
        axis, keepdims = along("sum", self.shape, axis, keepdims, names)
        shape = self.shape

        def spread(g: Array) -> Array:
            return np.broadcast_to(arrays.restore_axes(g, axis, keepdims), shape)

        return result(reduction("sum", self.data, axis, keepdims), "sum", (self,), (spread,))

    def mean(self, axis: Axis = None, keepdims: bool = False, **names: Any) -> Tensor:
        axis, keepdims = along("mean", self.shape, axis, keepdims, names)
        mean, shape = reduction("mean", self.data, axis, keepdims), self.shape
        share = mean.size / max(self.data.size, 1)

        def spread(g: Array) -> Array:
            return np.broadcast_to(arrays.restore_axes(g * share, axis, keepdims), shape)

        return result(mean, "mean", (self,), (spread,))

    def max(self, axis: Axis = None, keepdims: bool = False, **names: Any) -> Tensor:
        habits.require_values_alone("max", axis, names)
        return self._extreme("max", axis, keepdims, names)

    def _extreme(self, op: str, axis: Axis, keepdims: bool, names: dict[str, Any]) -> Tensor:
        axis, keepdims = along(op, self.shape, axis, keepdims, names)
        out = reduction(op, self.data, axis, keepdims)
        x, top = kept(self.data, self), kept(out, self)

        def to_winners(g: Array) -> Array:  # a tie is shared equally
            won = (x == arrays.restore_axes(top, axis, keepdims)).astype(x.dtype)
            return arrays.restore_axes(g, axis, keepdims) * won / won.sum(axis, keepdims=True)

        return result(out, op, (self,), (to_winners,))

    def reshape(self, *shape: Any) -> Tensor:
        old, new = self.shape, shape[0] if len(shape) == 1 else shape
        try:
            return view(self, "reshape", lambda x: x.reshape(new), lambda g: g.reshape(old))
        except ValueError:
            raise ValueError(
                f"reshape cannot turn shape {old} into {new}. The number of entries must stay "
                f"{self.data.size}; one size may be -1, to have it worked out."
            ) from None

    def transpose(self, *axes: Any) -> Tensor:
        """Reverse the axes; or swap two of them, as PyTorch does; or put all in a new order."""
        order = arrays.axis_order(self.shape, axes)
        back = np.argsort(order).tolist()
        return view(self, "transpose", lambda x: x.transpose(order), lambda g: g.transpose(back))

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def __getitem__(self, key: Any) -> Tensor:
        key, shape = arrays.to_key(key), self.shape
        try:
            return view(self, "index", lambda x: x[key], PutBack(key, shape))
        except IndexError as error:
            raise IndexError(f"Indexing a tensor of shape {shape}: {error}") from None

    def __rmatmul__(self, other: Any) -> Tensor:
        return self._wrap(other) @ self


def result(
    data: Array, op: str, inputs: tuple[Tensor, ...], pullbacks: tuple[Pullback, ...]
) -> Tensor:
    """A new node. It holds on to its inputs only if one of them needs a gradient."""
    out = Tensor.__new__(Tensor)  # the constructor would copy the data
    out.__dict__ = {"data": arrays.as_array(data), "_op": op, "_born": next(clock)}
    needed = False
    for x in inputs:
        if x._replaced_by:
            x._require_current()
        needed = needed or x.requires_grad
    if needed and recording.get():
        out.requires_grad, out._prev, out._pullbacks = True, inputs, pullbacks
    return out


def kept(array: Array, *inputs: Tensor) -> Array:
    """`array` for the pullbacks of these inputs: a snapshot, since it may change before then."""
    for x in inputs:
        if x.requires_grad and recording.get():
            return arrays.snapshot(array)
    return array


def view(x: Tensor, op: str, look: Callable[[Array], Array], pullback: Pullback) -> Tensor:
    """A node that rearranges x. Where NumPy needs no copy for that, the two share their numbers."""
    out = result(look(x.data), op, (x,), (pullback,))
    if arrays.same_memory(out.data, x.data):
        out._base, out._look = x._base or weakref.ref(x), look
    return out


def as_tensors(*things: Any) -> tuple[Tensor, ...]:
    """Wrap whatever is not yet a Tensor, in the float type of the first thing that is."""
    first = next((thing for thing in things if isinstance(thing, Tensor)), None)
    return tuple(map(Tensor if first is None else first._wrap, things))
