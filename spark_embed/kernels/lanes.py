"""Eight-lane float32 vectors for Numba, as portable LLVM: AVX2 on x86, NEON pairs on Arm.

Memory is reached by byte address, so a row may lie in any matrix or in scratch space.
`load`, `store`, `fma` and their kin also take tuples, and then act on each member: that is how
a tile of several rows stays in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from spark_embed.kernels.jit import inline

WIDTH = 8
STEP = 4 * WIDTH  # bytes in one vector
CACHE_LINE = 64

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_MASK = ir.VectorType(_INT, WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x8")


_lanes = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def padded(dim: int) -> int:
    return -(-dim // WIDTH) * WIDTH


def aligned_zeros(rows: int, dim: int) -> np.ndarray:
    """A float32 matrix whose rows are whole vectors and whose start is a cache line's."""
    size = rows * padded(dim)
    raw = np.zeros(size + CACHE_LINE // 4, np.float32)
    skip = -raw.ctypes.data % CACHE_LINE // 4
    return raw[skip : skip + size].reshape(rows, padded(dim))


def aligned_copy(matrix: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy


@inline
def address(matrix: np.ndarray, row: int) -> int:
    return np.int64(matrix.ctypes.data) + row * matrix.strides[0]  # type: ignore[return-value]


def _broadcast(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    if value.type != ir.FloatType():
        value = builder.fptrunc(value, ir.FloatType())
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, _MASK([0] * WIDTH))


def _llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _pointer(builder: Any, address: Any, offset: Any, pointee: Any) -> Any:
    base = builder.inttoptr(address, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(base, [offset]), pointee.as_pointer())


def _each(emit: Callable[..., Any], result: Any, *argument_types: Any) -> tuple[Any, Any]:
    """Type and emit `emit` once, or once for each member where arguments are tuples."""
    sizes = [len(kind) if isinstance(kind, types.BaseTuple) else 0 for kind in argument_types]
    size = max(sizes)
    gathers = size > 0 and result != types.void

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        results = []
        for i in range(max(size, 1)):
            pairs = zip(args, sizes, strict=True)
            results.append(
                emit(builder, *(builder.extract_value(a, i) if n else a for a, n in pairs))
            )
        if result == types.void:
            return context.get_dummy_value()
        return context.make_tuple(builder, signature.return_type, results) if size else results[0]

    return (types.UniTuple(result, size) if gathers else result)(*argument_types), generate


def _arithmetic(emit: Callable[..., Any], *argument_types: Any) -> tuple[Any, Any]:
    """As `_each`, with plain floats spread over the lanes."""

    def spread(builder: Any, *args: Any) -> Any:
        return emit(builder, *(_broadcast(builder, arg) for arg in args))

    return _each(spread, _lanes, *argument_types)


@intrinsic
def load(_: Any, address: Any, offset: Any) -> Any:
    def emit(builder: Any, at: Any, skip: Any) -> Any:
        return builder.load(_pointer(builder, at, skip, _VECTOR), align=4)

    return _each(emit, _lanes, address, offset)


@intrinsic
def load_one(_: Any, address: Any, offset: Any) -> Any:
    """One float from memory, in every lane."""

    def emit(builder: Any, at: Any, skip: Any) -> Any:
        return _broadcast(builder, builder.load(_pointer(builder, at, skip, ir.FloatType())))

    return _each(emit, _lanes, address, offset)


@intrinsic
def store(_: Any, address: Any, offset: Any, value: Any) -> Any:
    def emit(builder: Any, at: Any, skip: Any, lanes: Any) -> None:
        builder.store(lanes, _pointer(builder, at, skip, _VECTOR), align=4)

    return _each(emit, types.void, address, offset, value)


@intrinsic
def add_to(_: Any, address: Any, offset: Any, value: Any) -> Any:
    """Add to memory, member after member, so that a row named twice gets both updates."""

    def emit(builder: Any, at: Any, skip: Any, lanes: Any) -> None:
        pointer = _pointer(builder, at, skip, _VECTOR)
        builder.store(builder.fadd(builder.load(pointer, align=4), lanes), pointer, align=4)

    return _each(emit, types.void, address, offset, value)


@intrinsic
def prefetch(_: Any, address: Any, offset: Any) -> Any:
    """For writing, so that a line which another thread holds is fetched once, not twice."""

    def emit(builder: Any, at: Any, skip: Any) -> None:
        pointer = _pointer(builder, at, skip, ir.IntType(8))
        _llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT(1), _INT(3), _INT(1))

    return _each(emit, types.void, address, offset)


@intrinsic
def opaque(_: Any, counter: Any) -> Any:
    """The same integer, hidden from LLVM, which would unroll its loop and spill the tile."""

    def emit(builder: Any, value: Any) -> Any:
        return builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], False)

    return _each(emit, counter, counter)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _arithmetic(lambda builder, lanes: lanes, value)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return _arithmetic(
        lambda builder, *x: _llvm(builder, "llvm.fmuladd.v8f32", _VECTOR, *x), a, b, c
    )


@intrinsic
def with_sign(_: Any, a: Any, b: Any) -> Any:
    """The magnitude of a with the sign of b."""
    return _arithmetic(lambda builder, *x: _llvm(builder, "llvm.copysign.v8f32", _VECTOR, *x), a, b)


def _minimum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", y, x), y, x)


@intrinsic
def at_most(_: Any, a: Any, b: Any) -> Any:
    """The smaller of the two; a NaN in `a` stays, so that divergence shows."""
    return _arithmetic(_minimum, a, b)


def _across_lanes(combine: Callable[..., Any], value: Any) -> tuple[Any, Any]:
    def emit(builder: Any, lanes: Any) -> Any:
        for half in (4, 2, 1):
            order = _MASK([(i + half) % WIDTH for i in range(WIDTH)])
            lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, order))
        return builder.extract_element(lanes, _INT(0))

    return _each(emit, types.float32, value)


@intrinsic
def total(_: Any, value: Any) -> Any:
    return _across_lanes(ir.IRBuilder.fadd, value)


@intrinsic
def smallest(_: Any, value: Any) -> Any:
    return _across_lanes(_minimum, value)


@intrinsic
def totals(_: Any, values: Any) -> Any:
    """Lane i is the sum over the lanes of values[i], for up to eight values."""
    neighbours = [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]
    halves = [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        level = cgutils.unpack_tuple(builder, args[0])
        level += [_VECTOR([0.0] * WIDTH)] * (WIDTH - len(level))
        for orders in (neighbours, neighbours, halves):
            level = [
                builder.fadd(*(builder.shuffle_vector(a, b, _MASK(order)) for order in orders))
                for a, b in zip(level[::2], level[1::2], strict=True)
            ]
        return level[0]

    return _lanes(values), generate


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _arithmetic(lambda builder, x, y: getattr(builder, instruction)(x, y), a, b)

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba compares the two signatures.
        return (lambda a, b: apply(a, b)) if _lanes in (a, b) else None

    overload(symbol, jit_options={"forceinline": True})(choose)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
