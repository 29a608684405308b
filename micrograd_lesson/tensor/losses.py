"""Losses for classifying. They take logits, so a probability too small for a float does no harm."""

from typing import Any

import numpy as np

from micrograd_lesson._support.argument_checks import choose
from micrograd_lesson.tensor import arrays, habits
from micrograd_lesson.tensor.activations import softplus
from micrograd_lesson.tensor.arrays import Array
from micrograd_lesson.tensor.core import Tensor, as_tensors, result
from micrograd_lesson.tensor.functions import log_softmax, where


def cross_entropy(
    logits: Any, targets: Any, *, ignore_index: int = -100, reduction: str = "mean", **no: Any
) -> Tensor:
    """The mean of -log(probability of the right class), with classes along the last axis.

    A row whose target is `ignore_index` does not count. `reduction` may be "sum" or "none".
    """
    habits.refuse("cross_entropy", no)
    logits = logits if isinstance(logits, Tensor) else Tensor(logits)
    shape = logits.shape
    if not shape or not logits.data.size or np.shape(targets) != shape[:-1]:
        rule = "It takes one class number for each row of logits: shapes (n, classes) and (n,)."
        raise arrays.shape_error("cross_entropy", [shape, np.shape(targets)], rule)
    if ignore_index == -100 and reduction == "mean":
        try:
            return _as_one_node(logits, arrays.to_indices(targets, shape[-1], "The targets"))
        except IndexError:
            pass  # a target that is no class may be one to ignore
    targets = _checked(targets, shape[-1], ignore_index)
    counts = targets != ignore_index
    is_right = (targets[..., None] == np.arange(shape[-1])) & counts[..., None]
    losses = where(is_right, -log_softmax(logits), 0).sum(-1)
    count = counts.astype(logits.dtype).sum()
    return losses.sum() / count if reduction.lower() == "mean" else _reduced(losses, reduction)


def _checked(targets: Any, classes: int, ignored: int) -> Array:
    def all_fit(t: np.ndarray) -> bool:
        return bool(((t == ignored) | ((t >= 0) & (t < classes))).all())

    targets = targets.data if isinstance(targets, Tensor) else targets
    if arrays.is_lazy(targets) and targets.dtype.kind in "iu" and targets.satisfies(all_fit):
        return targets  # asked in a way that lazy.replay can repeat
    targets = np.asarray(targets)
    arrays.to_indices(targets[targets != ignored], classes, "The targets")
    return targets


def _as_one_node(logits: Tensor, classes: Array) -> Tensor:
    shape, classes = logits.shape, classes.ravel()
    right = (np.arange(len(classes)), classes)
    rows = logits.data.reshape(-1, shape[-1])  # (n, classes)
    # NumPy's max is slow along short rows, and its argmax is not.
    top = rows.max(1) if arrays.is_lazy(rows) else rows[right[0], rows.argmax(1)]
    shifted = rows - top[:, None]
    e = np.exp(shifted)
    total = e.sum(1)

    def pullback(g: Array) -> Array:  # the probabilities, minus 1 at the right class
        p = e / total[:, None] - (classes[:, None] == np.arange(shape[-1]))
        return (p * (g / len(classes))).reshape(shape)

    loss = (np.log(total) - shifted[right]).sum() / len(classes)
    return result(loss, "cross_entropy", (logits,), (pullback,))


def binary_cross_entropy_with_logits(
    logits: Any,
    targets: Any,
    weight: Any = None,
    *,
    reduction: str = "mean",
    pos_weight: Any = None,
) -> Tensor:
    """The mean of -log(probability of the right answer), where sigmoid(logit) is that of yes.

    A target is 1 for yes and 0 for no. `weight` scales each loss, and `pos_weight` that of a yes.
    """
    (logits,) = as_tensors(logits)

    def beside(x: Any) -> Tensor:  # float64 labels must not turn a float32 model's loss to float64
        return x if isinstance(x, Tensor) else Tensor(arrays.to_floats(x).astype(logits.dtype))

    targets = beside(targets)
    if targets.shape != logits.shape:
        rule = (
            "It takes one target for each logit. Write logits.squeeze(-1) to turn (n, 1) to (n,)."
        )
        shapes = [logits.shape, targets.shape]
        raise arrays.shape_error("binary_cross_entropy_with_logits", shapes, rule)
    yes = targets if pos_weight is None else targets * beside(pos_weight)
    losses = yes * softplus(-logits) + (1 - targets) * softplus(logits)
    losses = losses if weight is None else losses * beside(weight)
    if losses.shape != logits.shape:
        rule = "A weight must broadcast to the shape of the logits."
        raise arrays.shape_error("Weighting", [logits.shape, losses.shape], rule)
    return _reduced(losses, reduction)


def _reduced(losses: Tensor, reduction: str) -> Tensor:
    reduction = choose("reduction", reduction, ["mean", "sum", "none"])
    return losses if reduction == "none" else getattr(losses, reduction)()
