"""Still pictures of digits, and of which digits are taken for which."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from micrograd_lesson.show.pictures import Picture, new_figure, picture
from micrograd_lesson.show.plots import FAINT, INK
from micrograd_lesson.tensor import Tensor
from micrograd_lesson.tensor.arrays import to_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST, ACROSS = 64, 8


def plot_digits(images: Any, titles: Iterable[Any] = (), *, alt: str | None = None) -> Picture:
    """Up to 64 images of 28 by 28 or 784 pixels each. The largest value of all is drawn black."""
    pixels = np.asarray(images.data if isinstance(images, Tensor) else images)
    if not pixels.size or (pixels.shape[-1:] != (784,) and pixels.shape[-2:] != (28, 28)):
        raise ValueError(f"Give images of shape (n, 28, 28) or (n, 784), not {pixels.shape}.")
    pixels, names = pixels.reshape(-1, 28, 28), [str(title) for title in titles]
    count = len(pixels)
    if count > MOST:
        raise ValueError(f"{count:,} images are too many to see. Take a slice of {MOST} or fewer.")
    if names and len(names) != count:
        raise ValueError(f"There are {count} images and {len(names)} titles. Give one for each.")
    rows, columns = math.ceil(count / ACROSS), min(count, ACROSS)
    side = 1.9 if count <= 4 else 1.05
    figure = new_figure(figsize=(side * columns, (side + 0.4) * rows))
    lightest = min(float(pixels.min()), 0)  # weights and gradients go below 0
    darkest = float(pixels.max()) if pixels.max() > lightest else lightest + 1
    for i, image in enumerate(pixels):
        axes = figure.add_subplot(rows, columns, i + 1)
        draw_digit(axes, image, darkest=darkest, lightest=lightest)
        axes.set_title(names[i] if names else "", fontsize=9, parse_math=False)
    return picture(figure, alt or f"{count} handwritten digit{'s' * (count > 1)}.")


def draw_digit(axes: "Axes", image: np.ndarray, darkest: float, lightest: float = 0) -> None:
    axes.imshow(image, cmap="gray_r", vmin=lightest, vmax=darkest, interpolation="nearest")
    axes.set(xticks=[], yticks=[])


def plot_confusion(labels: Any, predictions: Any, *, alt: str | None = None) -> Picture:
    """How often each digit was read as each digit. Only the mistakes are shaded by their count."""
    if np.ndim(labels) != 1 or np.shape(labels) != np.shape(predictions) or not len(labels):
        raise ValueError(
            f"Give one predicted digit for each label, not shapes {np.shape(labels)} and "
            f"{np.shape(predictions)}. For logits, take .data.argmax(axis=1) first."
        )
    counts = np.zeros((10, 10), int)
    cells = to_indices(labels, 10, "The labels"), to_indices(predictions, 10, "The predictions")
    np.add.at(counts, cells, 1)
    mistakes = np.ma.masked_array(counts, np.eye(10, dtype=bool))
    worst, right = max(mistakes.max(), 1), counts.trace()

    figure = new_figure(figsize=(5.4, 5.2))
    axes = figure.add_subplot(facecolor=FAINT, xlabel="predicted digit", ylabel="true digit")
    axes.pcolormesh(range(10), range(10), mistakes, cmap="Oranges", vmin=0, vmax=worst)
    axes.set(xticks=range(10), yticks=range(10), ylim=(9.5, -0.5), aspect="equal")
    axes.set_title(f"{right:,} of {len(labels):,} right: {right / len(labels):.2%}")
    for true, read in zip(*counts.nonzero()):
        colour = "white" if true != read and counts[true, read] > 0.65 * worst else INK
        axes.text(read, true, counts[true, read], color=colour, ha="center", va="center", size=9)
    return picture(figure, alt or "A table that counts each true digit against each predicted one.")
