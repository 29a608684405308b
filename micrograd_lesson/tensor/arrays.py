"""NumPy chores behind the rules: reading input, undoing a broadcast, wording shape errors."""

import numbers
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
Axis: TypeAlias = int | Sequence[int] | None
Pullback: TypeAlias = Callable[[Array], Array]

WORTH_SHARING = 2**14  # entries. Fewer are copied sooner than they are looked up.


def as_array(x: Any) -> Array:
    """NumPy gives a bare number where an array of shape () is due."""
    if type(x) is np.ndarray:
        return x
    return x.as_array() if is_lazy(x) else np.asarray(x)


def is_lazy(x: Any) -> bool:
    """Part III's arrays answer to NumPy's names, but np.array() would make them compute."""
    return hasattr(x, "realise")


def own_copy(data: Any) -> Array:
    return np.copy(data) if is_lazy(data) else np.array(data)


_snapshots: dict[Any, weakref.ref[np.ndarray]] = {}  # each leaves when no graph needs it


def snapshot(array: Array) -> Array:
    """The array as it is now, whatever is written in it later."""
    if type(array) is not np.ndarray:
        return array.snapshot() if is_lazy(array) else np.array(array)
    if not array.flags.writeable and never_changes(array):
        return array
    if array.size < WORTH_SHARING:
        return array.copy("K")
    # A loop may use one matrix a thousand times, and should not keep a thousand copies.
    glimpse = id(owner(array)), array.strides, array.dtype, array.item(0), array.item(-1)
    earlier = ref() if (ref := _snapshots.get(glimpse)) else None
    if earlier is None or not np.array_equal(earlier, array):
        earlier = array.copy("K")
        _snapshots[glimpse] = weakref.ref(earlier, partial(_snapshots.pop, glimpse))
    return earlier


def owner(array: np.ndarray) -> np.ndarray:
    """The array that this one is a view of, or else itself."""
    return array.base if isinstance(array.base, np.ndarray) else array


def never_changes(array: np.ndarray) -> bool:
    return not (array.flags.writeable or owner(array).flags.writeable)


def same_memory(a: Array, b: Array) -> bool:
    return a.shares_memory(b) if is_lazy(a) else owner(a) is owner(b)


def to_floats(data: Any, dtype: Any = None) -> Array:
    """A private copy of `data`. NumPy floats keep their type; all else becomes `dtype`."""
    if hasattr(data, "as_lazy_array"):  # a changing number that lazy.replay is following
        return data.as_lazy_array(dtype or np.float64)
    try:
        array = own_copy(data)
    except ValueError:
        raise ValueError("A Tensor's rows must all be the same length, and these differ.") from None
    if array.dtype.kind == "O" and all(isinstance(x, (int, float)) for x in array.flat):
        return array.astype(dtype or np.float64)  # 2**70 fits none of NumPy's whole types
    if array.dtype.kind not in "biuf":
        if data is ...:
            raise TypeError("An 'ellipsis' (...) is not a number. It marks a gap for you to fill.")
        raise TypeError(
            f"A Tensor holds real numbers, and this {type(data).__name__} has something else. "
            "Convert text with float(), and take the .data of a Value."
        )
    # Beside a float32 tensor, a NumPy scalar such as np.sqrt(2) counts as a plain number.
    typed = dtype is None or isinstance(data, np.ndarray) or is_lazy(data)
    return array if typed and array.dtype.kind == "f" else array.astype(dtype or np.float64)


def constant(data: Any, dtype: Any) -> Array:
    """A private copy that is read-only, so that it needs no snapshot."""
    array = to_floats(data, dtype)
    if type(array) is np.ndarray:
        array.setflags(write=False)
    return array


def to_indices(data: Any, count: int, what: str) -> Array:
    """Whole numbers from 0 to count - 1. NumPy would let a negative one count from the end."""
    data = data.data if hasattr(data, "_prev") else data
    if is_lazy(data) and data.dtype.kind in "iu":
        return data.snapshot().require_within(0, count, what)
    array = np.array(data)
    if array.dtype.kind not in "iuf" or (array.dtype.kind == "f" and (array % 1 != 0).any()):
        raise TypeError(f"{what} must be whole numbers, from 0 to {count - 1}.")
    # On a batch of targets, these take a quarter of the time of min and max.
    if array.size and (array.item(array.argmin()) < 0 or array.item(array.argmax()) >= count):
        found = f"{array.min():g} to {array.max():g}"
        raise IndexError(f"{what} must be from 0 to {count - 1}, but these run from {found}.")
    return array.astype(np.intp, copy=False)


def to_key(key: Any) -> tuple[Any, ...]:
    """What stood in the square brackets, copied so that a later change cannot reach the graph."""
    parts = key if isinstance(key, tuple) else (key,)
    if any(hasattr(part, "_prev") for part in parts):
        raise TypeError("A Tensor holds floats, so it cannot be an index. Use a list or an array.")
    parts = tuple(
        (snapshot(p) if np.size(p) else np.array(p, int)) if picks(p) else p for p in parts
    )
    # Without the dots, NumPy would give a single entry as a number, and not as a view.
    return (*parts, ...) if all(isinstance(p, (int, np.integer)) for p in parts) else parts


def picks(part: Any) -> bool:
    return not (part is None or part is ... or isinstance(part, (slice, numbers.Integral)))


def unbroadcast(grad: Array, shape: Shape) -> Array:
    """Sum `grad` down to `shape`: an entry that was used many times collects from every use."""
    added = grad.ndim - len(shape)
    if added == 1 and grad.shape[1:] == shape:  # a bias, at every step of every network
        return np.add.reduce(grad)
    stretched = [added + axis for axis, size in enumerate(shape) if size == 1]
    return grad.sum((*range(added), *stretched)).reshape(shape)


def ones_like_number(x: Array) -> Array:
    """`np.ones_like` for an array of one entry, in a fifth of the time."""
    return np.array(1, x.dtype, ndmin=x.ndim) if type(x) is np.ndarray else np.ones_like(x)


def keep(grad: Array, mask: Array) -> Array:
    """`np.where(mask, grad, 0)`, which is slow when the processor cannot guess the mask."""
    if type(grad) is not np.ndarray or grad.itemsize > 8:
        return np.where(mask, grad, 0)
    # Multiplied as whole numbers, since as floats inf * 0 would be nan.
    return (grad.view(f"i{grad.itemsize}") * mask).view(grad.dtype)


def restore_axes(reduced: Array, axis: Axis, keepdims: bool) -> Array:
    """Put back, with size 1, the axes that a reduction removed."""
    return reduced if keepdims or axis is None else np.expand_dims(reduced, axis)


def axis_order(shape: Shape, axes: tuple[Any, ...]) -> list[int]:
    """The order that `transpose(*axes)` asks for."""
    order = list(range(len(shape)))
    listed = len(axes) == 1 and isinstance(axes[0], (tuple, list))
    named = [
        order[axis] for axis in (axes[0] if listed else axes) if -len(order) <= axis < len(order)
    ]
    if not axes:
        return order[::-1]
    if len(axes) == len(named) == 2:
        i, j = named
        order[i], order[j] = j, i
        return order
    if sorted(named) != order or len(named) != len(axes[0] if listed else axes):
        raise ValueError(
            f"transpose of shape {shape} cannot use axes {axes}. Give none, two to swap, "
            f"or each of {order} once."
        )
    return named


def shape_error(op: str, shapes: list[Shape], rule: str) -> ValueError:
    return ValueError(f"{op} cannot combine shapes {' and '.join(map(str, shapes))}. {rule}")


def elementwise(op: str, function: Callable[..., Array], *arrays: Array) -> Array:
    try:
        return function(*arrays)
    except ValueError:
        rule = "Lined up from the right, each pair of sizes must be equal or include a 1."
        raise shape_error(op, [a.shape for a in arrays], rule) from None


def matmul(a: Array, b: Array) -> Array:
    try:
        return a @ b
    except ValueError:
        rule = (
            "The pattern is (..., n, k) @ (..., k, m): the two k must match, and any axes "
            "before them must broadcast. Is a transpose missing?"
        )
        raise shape_error("@", [a.shape, b.shape], rule) from None


def reduction(op: str, array: Array, axis: Axis, keepdims: bool) -> Array:
    try:
        return getattr(array, op)(axis, keepdims=keepdims)
    except ValueError as error:
        raise ValueError(f"{op} of shape {array.shape} along axis {axis}: {error}.") from None
