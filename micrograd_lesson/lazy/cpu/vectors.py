"""A type for Numba that is two registers of floats, for loops that it cannot vectorise unaided.

LLVM splits it further on a processor with narrower registers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.registry import cpu_target

from micrograd_lesson.lazy.cpu.kernel_math import inlined, intrinsic, pointer

WIDTH = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
TILE = 6  # rows in a tile. That many vectors fit in the registers, with a few to spare
FLOATS, WORDS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)


class Vector(types.Type):
    pass


@extending.register_model(Vector)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


vector = Vector("vector")


def _emitted(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _context, builder, _signature, args: emit(builder, *args)


def _call(builder: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), args, **options)


def _at(builder: Any, pointer: Any, index: Any) -> Any:
    entries = ir.VectorType(pointer.type.pointee, WIDTH)
    return builder.bitcast(builder.gep(pointer, [index]), entries.as_pointer())


@intrinsic
def load(_: Any, pointer: Any, index: Any) -> Any:
    """WIDTH entries as floats: from float32, from bytes, or from uint16 that are bf16."""

    def emit(builder: Any, *place: Any) -> Any:
        entries = builder.load(_at(builder, *place), align=1)
        if pointer.dtype == types.uint8:
            return builder.sitofp(builder.zext(entries, WORDS), FLOATS)
        if pointer.dtype == types.uint16:
            entries = builder.shl(builder.zext(entries, WORDS), WORDS([16] * WIDTH))
        return builder.bitcast(entries, FLOATS)

    return vector(pointer, types.int64), _emitted(emit)


@intrinsic
def store(_: Any, pointer: Any, index: Any, a: Any) -> Any:
    def emit(builder: Any, base: Any, i: Any, x: Any) -> Any:
        builder.store(x, _at(builder, base, i), align=1)

    return types.void(pointer, types.int64, a), _emitted(emit)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        first = builder.insert_element(FLOATS(None), x, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, WORDS(None))

    return vector(types.float32), _emitted(emit)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    name = f"llvm.fmuladd.v{WIDTH}f32"
    return vector(a, b, c), _emitted(lambda builder, *abc: _call(builder, name, FLOATS, *abc))


@intrinsic
def total(_: Any, a: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{WIDTH}f32", ir.FloatType()(0)
        return _call(builder, name, zero.type, zero, x, fastmath=["reassoc"])

    return types.float32(a), _emitted(emit)


@intrinsic
def prefetch(_: Any, pointer: Any, index: Any) -> Any:
    """Ask for memory ahead of its use. An address past the end does no harm."""

    def emit(builder: Any, base: Any, i: Any) -> Any:
        address = builder.bitcast(builder.gep(base, [i]), ir.IntType(8).as_pointer())
        read, keep_close, data = map(ir.IntType(32), (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep_close, data)

    return types.void(pointer, types.int64), _emitted(emit)


@inlined
def tile(out: int, out_stride: int, a: int, a_stride: int, b: int, depth: int, ahead: int) -> None:
    """out = a @ b, for shapes (TILE, depth) and (depth, WIDTH), given as addresses.

    Meanwhile it asks for the memory from `ahead` on, which the next tile will want.
    """
    sums, left, right = pointer(out, np.float32), pointer(a, np.float32), pointer(b, np.float32)
    s0 = s1 = s2 = s3 = s4 = s5 = splat(0)
    for k in range(depth):
        prefetch(pointer(ahead, np.uint8), 2 * TILE * k)
        row = load(right, k * WIDTH)
        s0 = multiply_add(splat(left[k]), row, s0)
        s1 = multiply_add(splat(left[k + a_stride]), row, s1)
        s2 = multiply_add(splat(left[k + 2 * a_stride]), row, s2)
        s3 = multiply_add(splat(left[k + 3 * a_stride]), row, s3)
        s4 = multiply_add(splat(left[k + 4 * a_stride]), row, s4)
        s5 = multiply_add(splat(left[k + 5 * a_stride]), row, s5)
    for n, finished in enumerate((s0, s1, s2, s3, s4, s5)):
        store(sums, n * out_stride, finished)
