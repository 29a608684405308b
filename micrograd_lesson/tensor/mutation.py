"""Changing a tensor in place: allowed where it is safe, and explained where it is not."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from micrograd_lesson.tensor import arrays
from micrograd_lesson.tensor.arrays import Array
from micrograd_lesson.tensor.grad_mode import recording

ASSIGNMENT = """\
Assignment would overwrite numbers without the graph knowing, and the gradients would be wrong.
There are three ways out:
  1. Rewrite it without mutation: build a new tensor with where, concat or stack.
  2. Stop the gradient, if none is wanted here: use .detach(), or `with no_grad():`.
  3. Write a rule: mutate plain arrays inside a @custom_rule function, and give its pullback."""

UPDATE = """\
`p {op}= ...` would change a parameter without the graph knowing.
To update it, write `p.data {op}= ...`, or do it inside `with no_grad():`.
To compute with it, write `q = p {op} ...`."""

OUT_OF_DATE = """\
`t {op}= ...` was used on this tensor, or on a part of it, under another name. That had to make a
new tensor, so this one is out of date.
To keep both, write `t = t {op} ...`.
To change the numbers where they lie, with no gradient, write `t.data {op}= an array`."""


class Floats:
    """Whatever is assigned to a tensor's `data` becomes an array of floats."""

    def __set__(self, tensor: Any, data: Any) -> None:
        if type(data) is not np.ndarray or data.dtype.kind != "f":
            old = tensor.__dict__.get("data")
            if data is old and old is not None:  # as after p.data -= ...
                return
            data = data.data if isinstance(data, GuardedMutation) else data
            if not ((type(data) is np.ndarray or arrays.is_lazy(data)) and data.dtype.kind == "f"):
                data = arrays.to_floats(data, getattr(old, "dtype", None))
            data = arrays.as_array(data)
        tensor.__dict__["data"] = data


def _in_place(op: str, function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        whole, new = self._whole(), function(self, other)
        if recording.get() and whole.requires_grad and not whole._prev:
            raise RuntimeError(UPDATE.format(op=op))
        if new._prev or whole._prev or new.shape != self.shape:
            # A new node, as with Value. Whoever holds the old one must not miss the change.
            self._replaced_by = whole._replaced_by = op
            return new
        self._write((...,), new)
        return self

    return method


class GuardedMutation:
    data: Array
    requires_grad: bool
    _prev: tuple[Any, ...]
    _op: str
    _base: Any = None  # for a view: a weak reference to the tensor whose numbers it shares,
    _look: Any = None  # and the function that made it from its input's array
    _replaced_by = ""
    # For module_checks.py and optimiser_checks.py: when it was made, the id of a module
    # that holds it, and whether parameters() has ever left it out.
    _born, _owner, _was_frozen = -1, 0, False

    __iadd__ = _in_place("+", operator.add)
    __isub__ = _in_place("-", operator.sub)
    __imul__ = _in_place("*", operator.mul)
    __itruediv__ = _in_place("/", operator.truediv)
    __ipow__ = _in_place("**", operator.pow)

    def __setitem__(self: Any, key: Any, value: Any) -> None:
        value, whole = self._wrap(value), self._whole()
        if whole._prev or (recording.get() and (whole.requires_grad or value.requires_grad)):
            raise RuntimeError(ASSIGNMENT)
        if self._op in ("index", "reshape") and not self._base:
            raise RuntimeError(
                f"This tensor is a copy, made by {self._op}, so assigning to it would not change "
                "the original. Write x[rows, j] = ... for x[rows][j] = ..., or .detach() it."
            )
        self._write(arrays.to_key(key), value)

    def _whole(self) -> "GuardedMutation":
        whole = self._base() if self._base else None
        return self if whole is None else whole

    def _write(self, key: tuple[Any, ...], value: Any) -> None:
        self._require_current()
        whole = self._whole()
        if not arrays.same_memory(self.data, whole.data):
            raise RuntimeError(
                "This is a part of a tensor that has been given new data since, by an optimiser "
                "perhaps, so the change would not reach it. Take the part again."
            )
        if whole is self and type(self.data) is np.ndarray and not self.data.flags.writeable:
            self.data = self.data.copy()
        try:
            self.data[key] = value.data
        except ValueError as error:
            if "broadcast" not in str(error):
                raise
            rule = "The new numbers must broadcast to the part that they replace."
            shapes = [self.data[key].shape, value.shape]
            raise arrays.shape_error("Assignment", shapes, rule) from None

    def _require_current(self) -> None:
        if self._replaced_by:
            raise RuntimeError(OUT_OF_DATE.format(op=self._replaced_by))
