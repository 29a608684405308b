"""Frozen weights in 16 or 8 bits each, which are expanded to float32 only while they are used."""

from __future__ import annotations

from typing import Any

import numpy as np

from micrograd_lesson.tensor import arrays
from micrograd_lesson.tensor.arrays import Array
from micrograd_lesson.tensor.core import Tensor, as_tensors, result

GROUP = 64  # 8-bit weights that share a scale and a bias
BLOCK = 2**18  # weights that are worked on at a time, so that few are ever expanded at once


class _Part(Tensor):
    """A tensor, so that it follows the device. Read-only, so that the CPU needs no copy."""

    def __init__(self, array: Array) -> None:
        vars(self)["data"] = np.asarray(np.ascontiguousarray(array).data.toreadonly())

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Packed weights never change. Make a new Packed matrix.")


class Packed:
    """A matrix of shape (outputs, inputs). `words` is uint32, each with its first weight lowest.

    Given alone, each word holds two bf16 weights: the top halves of their float32s. With `scales`
    and `biases`, each holds four bytes, and a weight is scale * byte + bias, as in MLX.
    """

    seen_by_replay = ()  # it never changes, and a model has hundreds to look at for every token

    def __init__(self, words: Array, scales: Array = None, biases: Array = None) -> None:
        if words.dtype != np.uint32 or words.ndim != 2 or not words.size:
            raise TypeError(f"words must be a matrix of uint32, not {words.dtype} {words.shape}.")
        self.bits = 16 if scales is None else 8
        self.shape = (len(words), words.shape[1] * 32 // self.bits)
        extras = [] if scales is None else [np.asarray(x, np.float32) for x in (scales, biases)]
        if any(x.shape != (self.shape[0], self.shape[1] / GROUP) for x in extras):
            rule = f"There is one scale and one bias for every {GROUP} weights of a row."
            raise arrays.shape_error("Packed", [self.shape, *(x.shape for x in extras)], rule)
        self._parts = tuple(_Part(part) for part in (words, *extras))

    @property
    def parts(self) -> tuple[Tensor, ...]:
        return self._parts

    @classmethod
    def quantise(cls, matrix: Any) -> Packed:
        """The nearest 8-bit matrix. `matrix` is an array of floats, or a Packed one."""
        outputs, inputs = matrix.shape
        if inputs % GROUP:
            raise ValueError(f"8-bit rows come in groups of {GROUP}, but these have {inputs}.")
        codes = np.empty((outputs, inputs // GROUP, GROUP), np.uint8)
        scales, biases = np.empty((2, outputs, inputs // GROUP, 1), np.float32)
        for rows in _blocks(matrix.shape):
            block = matrix.expand(rows) if isinstance(matrix, Packed) else matrix[rows]
            groups = np.asarray(block, np.float32).reshape(codes[rows].shape)
            biases[rows] = groups.min(-1, keepdims=True)
            scales[rows] = (groups.max(-1, keepdims=True) - biases[rows]) / 255
            codes[rows] = np.rint((groups - biases[rows]) / np.maximum(scales[rows], 1e-30))
        return cls(codes.reshape(outputs, inputs).view(np.uint32), scales[..., 0], biases[..., 0])

    def expand(self, rows: Any = slice(None)) -> Array:
        """The float32 weights of some rows: a slice, or an array of row numbers."""
        words, *extras = (part.data for part in self.parts)
        groups = self.shape[1] // GROUP if extras else 1
        shape = (self.shape[0], groups, words.shape[1] // groups, 32 // self.bits)

        def picked(part: Array) -> Array:  # spread out first, so that all of this is one kernel
            return np.broadcast_to(part.reshape(shape[0], groups, -1, 1), shape)[rows]

        codes = np.right_shift(picked(words), np.arange(0, 32, self.bits, dtype=np.uint32))
        if extras:
            weights = picked(extras[0]) * (codes & 255).astype(np.float32) + picked(extras[1])
        else:
            bits: Array = np.left_shift(codes, 16)
            weights = bits.bitcast() if arrays.is_lazy(bits) else bits.view(np.float32)
        return weights.reshape(*weights.shape[:-3], self.shape[1])

    def rows(self, indices: Any) -> Tensor:  # (...) -> (..., inputs)
        """Look up rows, as an Embedding does."""
        indices = arrays.to_indices(indices, self.shape[0], "An Embedding's indices")
        return result(self.expand(indices), "rows", (), ())

    def __call__(self, x: Any) -> Tensor:  # (..., inputs) -> (..., outputs)
        """x @ weights.T, in float32. The gradient flows to x alone."""
        (x,) = as_tensors(x)
        if x.shape[-1:] != self.shape[1:]:
            rule = "x has one entry for each column of the packed matrix."
            raise arrays.shape_error("A packed product", [x.shape, self.shape], rule)
        out = self._product(x.data, transposed=True)
        return result(out, "packed @", (x,), (lambda g: self._product(g, transposed=False),))

    def _product(self, x: Array, transposed: bool) -> Array:
        parts = [part.data for part in self.parts]
        flat = x.reshape(-1, x.shape[-1]).astype(np.float32)
        if arrays.is_lazy(parts[0]):
            out = parts[0].packed_product(flat, parts[1:], transposed)
        elif transposed:
            out = np.concatenate([flat @ self.expand(rows).T for rows in _blocks(self.shape)], 1)
        else:
            out = sum(flat[:, rows] @ self.expand(rows) for rows in _blocks(self.shape))
        return out.reshape(*x.shape[:-1], out.shape[-1])

    def __repr__(self) -> str:
        return f"Packed({self.shape[0]}, {self.shape[1]}, {self.bits} bits)"


def _blocks(shape: tuple[int, int]) -> list[slice]:
    rows = max(1, BLOCK // shape[1])
    return [slice(start, start + rows) for start in range(0, shape[0], rows)]
