"""CPU kernels for packed weights. Reading them from memory is most of a language model's time.

Each takes a table of: x, words, scales, biases, out, rows of x, outputs, inputs. Unless it
says otherwise, it does the weight rows from `start` to `stop`.
"""

from typing import Any

import numpy as np

from micrograd_lesson.lazy.cpu.kernel_math import compiled, inlined, pointer
from micrograd_lesson.lazy.cpu.vectors import (
    TILE,
    WIDTH,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
    tile,
    total,
)

GROUP = 64
AHEAD = 4096  # bytes; the processor's own guesses stop at the end of every page


@compiled
def product_8(table: Any, _: Any, start: int, stop: int) -> None:
    x, out = pointer(table[0], np.float32), pointer(table[4], np.float32)
    codes = pointer(table[1], np.uint8)
    scales, biases = pointer(table[2], np.float32), pointer(table[3], np.float32)
    count, outputs, groups = table[5], table[6], table[7] // GROUP
    for row in range(start, stop):
        for n in range(count):
            even = odd = splat(0)  # two sums, so that neither waits for the other
            for g in range(groups):
                group = row * groups + g
                w, i = group * GROUP, (n * groups + g) * GROUP
                prefetch(codes, w + AHEAD)
                scale, bias = splat(scales[group]), splat(biases[group])
                for k in range(0, GROUP, 2 * WIDTH):
                    first = multiply_add(scale, load(codes, w + k), bias)
                    second = multiply_add(scale, load(codes, w + k + WIDTH), bias)
                    even = multiply_add(first, load(x, i + k), even)
                    odd = multiply_add(second, load(x, i + k + WIDTH), odd)
            out[n * outputs + row] = total(multiply_add(even, splat(1), odd))


@compiled
def product_16(table: Any, _: Any, start: int, stop: int) -> None:
    """For rows of a multiple of 64 weights."""
    x, out = pointer(table[0], np.float32), pointer(table[4], np.float32)
    halves, count, outputs, inputs = pointer(table[1], np.uint16), table[5], table[6], table[7]
    for row in range(start, stop):
        for n in range(count):
            even = odd = splat(0)
            for k in range(0, inputs, 2 * WIDTH):
                w, i = row * inputs + k, n * inputs + k
                prefetch(halves, w + AHEAD // 2)
                even = multiply_add(load(halves, w), load(x, i), even)
                odd = multiply_add(load(halves, w + WIDTH), load(x, i + WIDTH), odd)
            out[n * outputs + row] = total(multiply_add(even, splat(1), odd))


# With many rows of x, it pays to expand some weights once, and use them for every row.


@inlined
def _expand(table: Any, address: int, start: int, stop: int) -> None:
    first, count = start * table[7], (stop - start) * table[7]
    if not table[2]:  # no scales
        halves, bits = pointer(table[1], np.uint16), pointer(address, np.uint32)
        for i in range(count):
            bits[i] = halves[first + i] << 16
        return
    codes, out = pointer(table[1], np.uint8), pointer(address, np.float32)
    scales, biases = pointer(table[2], np.float32), pointer(table[3], np.float32)
    for group in range(first // GROUP, (first + count) // GROUP):
        scale, bias = splat(scales[group]), splat(biases[group])
        for k in range(0, GROUP, WIDTH):
            w = group * GROUP + k
            store(out, w - first, multiply_add(scale, load(codes, w), bias))


@compiled
def expand(table: Any, _: Any, start: int, stop: int) -> None:
    _expand(table, table[4], start, stop)


@compiled
def turn(table: Any, _: Any, start: int, stop: int) -> None:
    """Copy x's columns to table[8], as panels of shape (inputs, WIDTH): a row in each lane."""
    x, panels = pointer(table[0], np.float32), pointer(table[8], np.float32)
    count, inputs = table[5], table[7]
    for first in range(0, count, WIDTH):
        for k in range(start, stop):
            for lane in range(WIDTH):
                row = min(first + lane, count - 1)
                panels[first * inputs + k * WIDTH + lane] = x[row * inputs + k]


@compiled
def product_in_tiles(table: Any, _: Any, start: int, stop: int) -> None:
    """After `turn`. table[9] is this thread's room for a tile's sums and its weights."""
    out, sums = pointer(table[4], np.float32), pointer(table[9], np.float32)
    count, outputs, inputs = table[5], table[6], table[7]
    weights, row_bytes = table[9] + 4 * TILE * WIDTH, inputs if table[2] else 2 * inputs
    for row in range(start, stop, TILE):
        rows = min(TILE, stop - row)
        _expand(table, weights, row, row + rows)
        for first in range(0, count, WIDTH):
            panel, ahead = table[8] + 4 * first * inputs, table[1] + (row + TILE) * row_bytes
            tile(table[9], WIDTH, weights, inputs, panel, inputs, ahead)
            for lane in range(min(WIDTH, count - first)):
                for r in range(rows):
                    out[(first + lane) * outputs + row + r] = sums[r * WIDTH + lane]
