"""The few operations that numba's vectoriser won't find, written as portable LLVM vectors.

LLVM maps them onto whatever the processor has: one instruction each with AVX-512, several with
AVX2 or NEON.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

Words = NDArray[np.uint64]

WORD = 64
VECTOR_WORDS = 8
VECTOR_BYTES = 64

# Kernels allocate nothing, so they can do without reference counts, which threads would fight over.
kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
inlined = njit(nogil=True, error_model="numpy", _nrt=False, forceinline=True)

_I1, _I8, _I64 = ir.IntType(1), ir.IntType(8), ir.IntType(64)
_FLAGS, _COUNTERS = ir.VectorType(_I1, WORD), ir.VectorType(_I8, WORD)
_VECTOR = ir.VectorType(_I64, VECTOR_WORDS)


def words_for(bits: int) -> int:
    return -(-bits // WORD)


def pack(bits: NDArray[Any]) -> Words:
    """Each row of bits as words, lowest bit first, with a spare word so that reads may overrun."""
    packed = np.zeros((len(bits), 8 * (words_for(bits.shape[1]) + 1)), np.uint8)
    packed[:, : -(-bits.shape[1] // 8)] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view(np.uint64)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % VECTOR_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def _data(context: Any, builder: Any, kind: Any, array: Any, element: Any) -> Any:
    """A pointer to a contiguous array's memory, seen as these elements."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, element.as_pointer())


@intrinsic
def lowest_one(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.cttz(args[0], _I1(0))


@intrinsic
def count(_: Any, counters: Any, index: Any, up: Any, down: Any) -> Any:
    """Step the `index`th run of 64 saturating counters, and return which top bits flipped."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _data(context, builder, signature.args[0], args[0], _COUNTERS)
        place = builder.gep(start, [args[1]])
        before = after = builder.load(place, align=1)
        for name, flags in (("uadd", args[2]), ("usub", args[3])):
            kind = ir.FunctionType(_COUNTERS, [_COUNTERS, _COUNTERS])
            step = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.sat.v64i8")
            stepped = builder.call(step, [after, _COUNTERS([1] * WORD)])
            after = builder.select(builder.bitcast(flags, _FLAGS), stepped, after)
        builder.store(after, place, align=1)
        flipped = builder.icmp_signed("<", builder.xor(before, after), _COUNTERS([0] * WORD))
        return builder.bitcast(flipped, _I64)

    return types.uint64(counters, types.int64, types.uint64, types.uint64), generate


@intrinsic
def intersect(_: Any, planes: Any, members: Any, length: Any, start: Any, result: Any) -> Any:
    """Whether `start`, ANDed with the first `length` `planes[members]`, has a bit left.

    All are vectors of eight words, and `result` receives the AND.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table, indices, first, last = (
            _data(context, builder, signature.args[at], args[at], element)
            for at, element in ((0, _VECTOR), (1, ir.IntType(32)), (3, _VECTOR), (4, _VECTOR))
        )
        left = cgutils.alloca_once_value(builder, builder.load(first, align=8))
        with cgutils.for_range(builder, args[2]) as loop:
            member = builder.load(builder.gep(indices, [loop.index]))
            plane = builder.load(builder.gep(table, [member]), align=8)
            builder.store(builder.and_(builder.load(left), plane), left)
        builder.store(builder.load(left), last, align=8)
        filled = builder.icmp_unsigned("!=", builder.load(left), _VECTOR([0] * VECTOR_WORDS))
        return builder.icmp_unsigned("!=", builder.bitcast(filled, _I8), _I8(0))

    return types.boolean(planes, members, types.int64, start, result), generate
