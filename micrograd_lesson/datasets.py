"""Data to learn from.

The small sets are generated, as `(xs, ys)` with labels -1 and 1. The others are
downloaded on first use, into the folder that MICROGRAD_LESSON_DATA names or else a cache folder.
"""

import io
import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from micrograd_lesson._support import downloads
from micrograd_lesson._support.argument_checks import Seed, choose, generator, require_count
from micrograd_lesson._support.downloads import Unavailable

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "Unavailable",
    "circles",
    "four_points",
    "missing",
    "mnist",
    "moons",
    "names",
    "penguins",
    "shakespeare",
    "spiral",
    "xor",
]

Samples: TypeAlias = tuple[list[list[float]], list[float]]
DOWNLOADED = ("mnist", "names", "penguins", "shakespeare")


def mnist(split: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """Handwritten digits, by LeCun, Cortes and Burges: 60,000 to "train" on and 10,000 to "test".

    Returns images of shape (n, 28, 28), from 0 (paper) to 255 (ink), and labels of shape (n,).
    """
    prefix = "train" if choose("split", split, ["train", "test"]) == "train" else "t10k"
    # After a header of 16 or 8 bytes, each file has one byte for each pixel or label.
    images = np.frombuffer(downloads.read(f"mnist/{prefix}-images-idx3-ubyte.gz"), np.uint8)[16:]
    labels = np.frombuffer(downloads.read(f"mnist/{prefix}-labels-idx1-ubyte.gz"), np.uint8)[8:]
    return images.reshape(-1, 28, 28).copy(), labels.astype(int)


def names() -> list[str]:
    """32,033 first names from the US Social Security Administration, by way of makemore."""
    return downloads.read("names.txt").decode().splitlines()


def penguins() -> "pd.DataFrame":
    """344 penguins measured by Kristen Gorman and the Palmer Station LTER, with a few gaps."""
    import pandas as pd  # slow to import, and only tables need it

    return pd.read_csv(io.BytesIO(downloads.read("penguins.csv")))


def shakespeare() -> str:
    """About a million characters of Shakespeare's plays, by way of Karpathy's char-rnn."""
    return downloads.read("tinyshakespeare.txt").decode()


def missing(sets: Iterable[str] = DOWNLOADED) -> list[str]:
    """Those of the named data sets that would have to be downloaded."""
    absent = [name for name in downloads.FILES if not (downloads.folder() / name).exists()]
    sets = [sets] if isinstance(sets, str) else sets
    known = [choose("A data set", each, list(DOWNLOADED)) for each in sets]
    return [each for each in known if any(each in name for name in absent)]


def four_points() -> Samples:
    """The four samples of Karpathy's lecture."""
    xs = [[2.0, 3.0, -1.0], [3.0, -1.0, 0.5], [0.5, 1.0, 1.0], [1.0, 1.0, -1.0]]
    return xs, [1.0, -1.0, -1.0, 1.0]


def xor() -> Samples:
    """Exclusive or: 1 where the two inputs differ. No straight line separates the labels."""
    return [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [-1.0, 1.0, 1.0, -1.0]


def moons(n: int = 100, noise: float = 0.1, seed: Seed = 0) -> Samples:
    """Two half circles, each with an end inside the other."""

    def curve(t: float, label: float) -> tuple[float, float]:
        return label * (0.5 - math.cos(math.pi * t)), label * (0.25 - math.sin(math.pi * t))

    return _scatter(curve, n, noise, seed)


def circles(n: int = 100, noise: float = 0.1, seed: Seed = 0) -> Samples:
    """A small ring inside a large one."""

    def curve(t: float, label: float) -> tuple[float, float]:
        radius = 0.5 if label > 0 else 1.3
        return radius * math.cos(math.tau * t), radius * math.sin(math.tau * t)

    return _scatter(curve, n, noise, seed)


def spiral(n: int = 100, noise: float = 0.05, seed: Seed = 0) -> Samples:
    """Two arms that wind once around each other."""

    def curve(t: float, label: float) -> tuple[float, float]:
        radius = label * (0.25 + 1.25 * t)
        return radius * math.cos(math.tau * t), radius * math.sin(math.tau * t)

    return _scatter(curve, n, noise, seed)


def _scatter(
    curve: Callable[[float, float], tuple[float, float]], n: int, noise: float, seed: Seed
) -> Samples:
    """Space the points evenly along the two curves, labels taking turns, and shake them."""
    require_count("The number of points", n, least=2)
    if not 0 <= noise < math.inf:
        raise ValueError(f"noise is a standard deviation, such as 0.1, and cannot be {noise!r}.")
    rng = generator(seed)
    ys = [1.0 if i % 2 else -1.0 for i in range(n)]
    xs = [[c + rng.gauss(0, noise) for c in curve((i + 0.5) / n, y)] for i, y in enumerate(ys)]
    return xs, ys
