"""Cycle-by-cycle simulation of a design with one clock, one input pin and one output pin."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hdlgen.logic.aig import Aig

# Gates are skipped in blocks of this many while nothing that they read has changed.
BLOCK = 16

Bits = NDArray[np.uint8]
Indices = NDArray[np.uint32]


class ClockedSimulator:
    """Runs an AIG whose inputs are the pin and then the registers, which all start at 0.

    Its outputs are the registers' next values and then the output pin.
    """

    def __init__(self, aig: Aig) -> None:
        nodes = aig.first_gate + aig.ands
        wires = (aig.gates >> 1).ravel(), np.arange(2 * aig.ands) // (2 * BLOCK)
        blocks = aig.ands // BLOCK + 1
        readers = csr_array((np.ones(2 * aig.ands), wires), shape=(nodes, blocks))
        parts = aig.gates.ravel(), aig.outputs, readers.indptr, readers.indices
        self._design = tuple(np.array(part, np.uint32) for part in parts)
        self._values = np.zeros(nodes, np.uint8)
        self._stale = np.ones(blocks, np.uint8)

    def run(self, levels: Bits) -> Bits:
        """The output pin in each cycle, for the input pin's level in each."""
        return _run(levels, self._values, self._stale, *self._design)


@njit(cache=True, nogil=True)
def _run(
    levels: Bits,
    values: Bits,
    stale: Bits,
    gates: Indices,
    outputs: Indices,
    starts: Indices,
    readers: Indices,
) -> Bits:
    first_gate = len(values) - len(gates) // 2
    seen, following = np.empty_like(levels), np.empty(len(outputs), np.uint8)

    def read(literal: int) -> int:
        return values[literal >> 1] ^ (literal & 1)

    def put(node: int, value: int) -> None:
        if values[node] != value:
            values[node] = value
            for reader in range(starts[node], starts[node + 1]):
                stale[readers[reader]] = 1

    for cycle in range(len(levels)):
        put(1, levels[cycle])
        for block in range(len(stale)):
            if stale[block]:
                for gate in range(BLOCK * block, min(BLOCK * (block + 1), len(gates) // 2)):
                    put(first_gate + gate, read(gates[2 * gate]) & read(gates[2 * gate + 1]))
                stale[block] = 0
        for index in range(len(outputs)):
            following[index] = read(outputs[index])
        for index in range(len(outputs) - 1):
            put(2 + index, following[index])
        seen[cycle] = following[-1]
    return seen
