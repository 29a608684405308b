"""A picture of a broadcast: copied on the way forward, summed on the way back."""

import math
import numbers
import string
from typing import TYPE_CHECKING, Any

import numpy as np

from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.tracing.array_formulas import axes_in_words, stretches, sum_back

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_broadcast"]

MOST_ROWS, MOST_COLUMNS = 12, 8
LETTERS = string.ascii_lowercase
CELL_WIDTH, SLICE_GAP, ARROW_WIDTH, HEADING = 1.35, 0.3, 5.0, 1.7  # a cell is 1 high
INCHES = 0.42  # to a cell's height


def plot_broadcast(small: Any, big: Any) -> Picture:
    """Show `small` being copied up to the shape of `big`, and the gradient being summed back.

    Each is a shape (a tuple) or an array, list or tensor. Numbers in `big` are the upstream
    gradient, and are 1, 2, 3, ... for a bare shape:

        plot_broadcast((3,), (2, 3))
        plot_broadcast(bias, total.grad)
    """
    (shape, values), (big_shape, upstream) = _read("small", small), _read("big", big)
    if not stretches(shape, big_shape):
        raise ValueError(
            f"Shape {shape} does not broadcast to {big_shape}. Lined up from the right, each size "
            "of the first must be 1 or equal that of the second."
        )
    size, (rows, columns) = math.prod(shape), _rows_and_columns(big_shape)
    is_empty = min(big_shape, default=1) < 1
    if is_empty or rows > MOST_ROWS or columns > MOST_COLUMNS or size > len(LETTERS):
        raise ValueError(
            f"Shapes {shape} and {big_shape} do not fit the picture. The small one can have 1 to "
            f"{len(LETTERS)} entries, and the big one {MOST_ROWS} rows (all axes but the last) "
            f"of {MOST_COLUMNS}. Smaller sizes show the same rule."
        )
    if upstream is None:
        upstream = np.arange(1.0, rows * columns + 1).reshape(big_shape)
    owners = np.arange(size).reshape(shape)
    copies = np.broadcast_to(owners, big_shape)
    gradient, summed = sum_back(upstream, shape)
    along = axes_in_words(summed) if summed else "no axis"

    left = max(_rows_and_columns(shape)[1] * CELL_WIDTH, 3.2)
    right = left + ARROW_WIDTH
    tall = _top_of_row(rows - 1, big_shape) + 1
    back = tall + HEADING + 0.5
    width, height = right + max(columns * CELL_WIDTH, 5.4), back + tall + HEADING
    figure = new_figure(figsize=(width * INCHES, height * INCHES))
    axes = figure.add_axes(
        (0, 0, 1, 1), xlim=(-0.1, width), ylim=(height - HEADING + 0.1, -HEADING)
    )
    axes.set_axis_off()
    copied = None if values is None else np.broadcast_to(values, big_shape)
    _grid(axes, 0, 0, "input", owners, values)
    _grid(axes, right, 0, "broadcast", copies, copied)
    _grid(axes, 0, back, "its gradient", owners, gradient)
    _grid(axes, right, back, "upstream gradient", copies, upstream)
    _arrow(axes, left + 0.3, right - 0.5, 0.5, "forward", f"copy along {along}")
    _arrow(axes, right - 0.5, left + 0.3, back + 0.5, "backward", f"sum over {along}")
    results = ", ".join(f"{x:.4g}" for x in gradient.flat)
    return picture(
        figure,
        f"Shape {shape} is copied along {along} to {big_shape}. Going back, the upstream "
        f"gradients of each entry's copies are summed, giving {results}.",
    )


def _read(name: str, thing: Any) -> tuple[tuple[int, ...], Any]:
    """A shape, and the numbers if there are any."""
    if isinstance(thing, tuple) and all(isinstance(n, numbers.Integral) for n in thing):
        return tuple(map(int, thing)), None
    array = np.asarray(thing.data if hasattr(thing, "_prev") else thing)
    if array.dtype.kind not in "biuf":
        advice = " A tensor's .grad is None until backward() has run." if thing is None else ""
        raise TypeError(f"{name} must be a shape such as (2, 3), or an array of numbers.{advice}")
    return array.shape, array.astype(float)


def _rows_and_columns(shape: tuple[int, ...]) -> tuple[int, int]:
    return math.prod(shape[:-1]), math.prod(shape[-1:])


def _top_of_row(row: int, shape: tuple[int, ...]) -> float:
    """The matrices of a batch lie one under another, with a gap between them."""
    return row + (SLICE_GAP * (row // shape[-2]) if len(shape) > 2 else 0)


def _grid(axes: "Axes", left: float, top: float, title: str, owners: Any, entries: Any) -> None:
    """An entry and its copies share a letter as well as a colour."""
    from matplotlib import colormaps
    from matplotlib.patches import Rectangle

    axes.text(left, top - 0.85, title, fontsize=10, weight="bold")
    axes.text(left, top - 0.25, f"shape {owners.shape}", fontsize=9, color="0.3")
    for k, owner in enumerate(owners.flat):
        row, column = divmod(k, _rows_and_columns(owners.shape)[1])
        x, y = left + column * CELL_WIDTH, top + _top_of_row(row, owners.shape)
        colour = colormaps["Pastel1"](owner % 8)
        axes.add_patch(Rectangle((x, y), CELL_WIDTH, 1, facecolor=colour, edgecolor="0.35"))
        middle = LETTERS[owner] if entries is None else f"{entries.flat[k]:.4g}"
        size = min(11, 50 / len(middle))
        axes.text(x + CELL_WIDTH / 2, y + 0.6, middle, ha="center", va="center", fontsize=size)
        if entries is not None:
            axes.text(x + 0.07, y + 0.04, LETTERS[owner], va="top", fontsize=8, style="italic")


def _arrow(axes: "Axes", start: float, end: float, y: float, above: str, below: str) -> None:
    axes.annotate("", (end, y), (start, y), arrowprops={"arrowstyle": "-|>", "color": "0.2"})
    axes.text((start + end) / 2, y - 0.2, above, ha="center", fontsize=10)
    axes.text((start + end) / 2, y + 0.2, below, ha="center", va="top", fontsize=9)
