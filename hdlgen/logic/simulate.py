"""Compiled, bit-parallel simulation of an AIG.

Each 64-bit word carries 64 table rows. The gates run over a block of words at a time, and a
node's storage is reused once its last reader has run, so the working set stays in the cache.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig

BLOCK_WORDS = 64

Integers = NDArray[np.int64]
Words = NDArray[np.uint64]


class Simulator:
    """Runs an AIG on rows of integers. `taps` gives the (column, bit) that feeds each input."""

    def __init__(self, aig: Aig, taps: Sequence[tuple[int, int]]) -> None:
        outputs = np.array(aig.outputs, np.int64)
        self._program, slots = allocate(np.ascontiguousarray(aig.gates), aig.first_gate, outputs)
        self._outputs = 2 * slots[outputs >> 1] + (outputs & 1)
        self._slot_count = int(slots.max()) + 1
        fed = [(1 + position, *taps[position]) for position in aig.read_inputs]
        self._feeds = np.array(fed, np.int64).reshape(-1, 3)

    def run(self, codes: Integers) -> NDArray[np.uint8]:
        """The output bits, with a row for each output and a column for each row of codes."""
        columns = np.ascontiguousarray(np.asarray(codes, np.int64).T)
        # The compiled loop checks no index.
        if columns.ndim != 2 or len(columns) <= self._feeds[:, 1].max(initial=-1):
            raise InputError(f"codes of shape {columns.T.shape} lack a column for some port")
        words = _run(columns, self._feeds, self._program, self._outputs, self._slot_count)
        return np.unpackbits(words.view(np.uint8), axis=1, count=len(codes), bitorder="little")


@njit(cache=True)
def allocate(gates: Integers, first_gate: int, outputs: Integers) -> tuple[Integers, Integers]:
    """Give each node a slot. Returns (slot, left literal, right literal) steps, and the slots."""
    nodes = first_gate + len(gates)
    last_reader = np.zeros(nodes, np.int64)
    for gate in range(len(gates)):
        last_reader[gates[gate, 0] >> 1] = last_reader[gates[gate, 1] >> 1] = gate
    for kept in outputs:
        last_reader[kept >> 1] = -1
    slots, free = np.arange(nodes), np.empty(nodes, np.int64)
    program = np.empty((len(gates), 3), np.int64)
    used, free_count = first_gate, 0
    for gate in range(len(gates)):
        if free_count:
            free_count -= 1
            slot = free[free_count]
        else:
            slot = used
            used += 1
        program[gate, 0] = slots[first_gate + gate] = slot
        for side in range(2):
            node = gates[gate, side] >> 1
            program[gate, 1 + side] = 2 * slots[node] + (gates[gate, side] & 1)
            if node >= first_gate and last_reader[node] == gate:
                last_reader[node] = -1
                free[free_count] = slots[node]
                free_count += 1
    return program, slots


@njit(cache=True)
def _pack(column: Integers, bit: int, words: Words) -> None:
    whole = len(column) // 64
    for word in range(whole):
        rows, packed = column[64 * word : 64 * word + 64], 0
        for row in range(64):
            packed |= (rows[row] >> bit & 1) << row
        words[word] = packed
    if whole < len(words):
        packed = 0
        for row in range(len(column) - 64 * whole):
            packed |= (column[64 * whole + row] >> bit & 1) << row
        words[whole] = packed


def row_and(words: int) -> Any:
    """A function that sets a row of `values` to the AND of two literals' rows, of so many words.

    It is one LLVM vector operation. A loop over so few words would spend longer on checking for
    overlap than on the work.
    """

    @intrinsic
    def and_rows(context: Any, values: Any, slot: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            array, slot, *literals = arguments
            row, one = ir.VectorType(slot.type, words), slot.type(1)
            data = context.make_array(signature.args[0])(context, builder, array).data
            rows, operands = builder.bitcast(data, row.as_pointer()), []
            for literal in literals:
                loaded = builder.load(builder.gep(rows, [builder.lshr(literal, one)]), align=8)
                mask = builder.insert_element(
                    row(None), builder.neg(builder.and_(literal, one)), one
                )
                spread = builder.shuffle_vector(mask, mask, ir.VectorType(ir.IntType(32), words)(1))
                operands.append(builder.xor(loaded, spread))
            builder.store(builder.and_(*operands), builder.gep(rows, [slot]), align=8)

        return types.void(values, types.int64, types.int64, types.int64), generate

    return and_rows


_and_rows = row_and(BLOCK_WORDS)


@njit(cache=True)
def aligned_rows(rows: int, words: int) -> Words:
    """Zeros. Rows that start on a cache line load twice as fast."""
    room = np.zeros(rows * words + 8, np.uint64)
    skip = -np.int64(room.ctypes.data) % 64 // 8
    return room[skip : skip + rows * words].reshape(rows, words)


@njit(cache=True, nogil=True)
def _run(
    columns: Integers, feeds: Integers, program: Integers, outputs: Integers, slots: int
) -> Words:
    word_count = (columns.shape[1] + 63) // 64
    results = np.empty((len(outputs), word_count), np.uint64)
    values = aligned_rows(slots, BLOCK_WORDS)
    for start in range(0, word_count, BLOCK_WORDS):
        count = min(BLOCK_WORDS, word_count - start)
        for slot, column, bit in feeds:
            _pack(columns[column, 64 * start : 64 * (start + count)], bit, values[slot])
        for step in range(len(program)):
            _and_rows(values, program[step, 0], program[step, 1], program[step, 2])
        for index, literal in enumerate(outputs):
            mask = np.uint64(-(literal & 1))
            for word in range(count):
                results[index, start + word] = values[literal >> 1, word] ^ mask
    return results
