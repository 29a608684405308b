"""Views: a shape, strides and an offset make one flat strip of memory look like an array.

Entry (i, j) lives at address `offset + i * strides[0] + j * strides[1]`, counted in entries.
"""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]
remembered = functools.lru_cache(4096)  # a loop asks about the same shapes again and again


class View(NamedTuple):
    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @property
    @remembered
    def is_dense(self) -> bool:
        """Whether the entries lie at addresses 0, 1, 2, ... in reading order."""
        steps = zip(self.shape, self.strides, dense(self.shape).strides)
        return self.offset == 0 and all(n == 1 or s == d for n, s, d in steps)

    @property
    @remembered
    def is_row_by_row(self) -> bool:
        """Whether each axis takes longer steps than the next. Gaps and repeats are allowed."""
        steps = [abs(stride) for n, stride in zip(self.shape, self.strides) if n > 1 and stride]
        return steps == sorted(steps, reverse=True)

    def of(self, flat: np.ndarray) -> np.ndarray:
        """A NumPy array that looks at the strip `flat` in this way."""
        strides = [stride * flat.itemsize for stride in self.strides]
        return np.ndarray(self.shape, flat.dtype, flat, self.offset * flat.itemsize, strides)

    def transpose(self, order: Sequence[int]) -> "View":
        shape, strides = ([part[axis] for axis in order] for part in (self.shape, self.strides))
        return View(tuple(shape), tuple(strides), self.offset)

    @remembered
    def broadcast(self, shape: Shape) -> "View":
        """A stride of 0 reads the same entries again and again."""
        if shape == self.shape:
            return self
        added = len(shape) - len(self.shape)
        if added < 0 or any(old not in (1, new) for old, new in zip(self.shape, shape[added:])):
            raise ValueError(f"Shape {self.shape} cannot be broadcast to {shape}.")
        strides = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides)]
        return View(shape, (0,) * added + tuple(strides), self.offset)

    def index(self, key: Sequence[Any]) -> "View":  # type: ignore[override]
        """Apply a whole number or a slice to each axis in turn. None adds an axis."""
        axes, offset = [], self.offset
        remaining = zip(self.shape, self.strides)
        for part in key:
            size, stride, part = (1, 0, slice(None)) if part is None else (*next(remaining), part)
            if isinstance(part, slice):
                picked = range(size)[part]
                offset += picked.start * stride
                axes.append((len(picked), picked.step * stride))
            elif -size <= operator.index(part) < size:
                offset += operator.index(part) % size * stride
            else:
                raise IndexError(f"index {part} is out of bounds for an axis of size {size}")
        axes += remaining
        shape = tuple(size for size, _ in axes)
        return dense(shape) if 0 in shape else View(shape, tuple(s for _, s in axes), offset)

    @remembered
    def reshape(self, shape: Shape) -> "View | None":
        """The same entries in a new shape, or None if no strides can reach them in order."""
        if 0 in shape:
            return dense(shape)
        runs: list[tuple[int, int]] = []  # stretches of axes that walk memory in even steps
        for size, stride in zip(self.shape, self.strides):
            if size > 1 and runs and runs[-1][1] == size * stride:
                runs[-1] = (runs[-1][0] * size, stride)
            elif size > 1:
                runs.append((size, stride))
        strides, left, stride = [], 1, 1
        for size in reversed(shape):  # each new axis must be cut from a single run
            if left == 1 and size > 1:
                left, stride = runs.pop()
            if left % size:
                return None
            strides.append(stride)
            left, stride = left // size, stride * size
        return View(shape, tuple(reversed(strides)), self.offset)


@remembered
def dense(shape: Shape) -> View:
    """The view of a new array: the last axis moves fastest."""
    return View(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))
