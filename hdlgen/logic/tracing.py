"""Every output of an AIG, with or without latches, in every cycle."""

from collections.abc import Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdlgen.logic.aig import Aig

Bits = NDArray[np.uint8]
Indices = NDArray[np.uint32]

CYCLES_AT_ONCE = 1024


def trace(aig: Aig, inputs: Bits, resets: Bits) -> Iterator[Bits]:
    """Chunks of rows, one for each row of `inputs`. A reset acts at the end of its cycle."""
    values, starts = np.zeros(aig.first_gate + aig.ands, np.uint8), np.array(aig.starts, np.uint8)
    values[aig.first_gate - aig.latches : aig.first_gate] = starts
    gates, outputs = aig.gates.astype(np.uint32), np.array(aig.outputs, np.uint32)
    for first in range(0, len(inputs), CYCLES_AT_ONCE):
        part = slice(first, first + CYCLES_AT_ONCE)
        rows, cleared = (np.ascontiguousarray(bits[part], np.uint8) for bits in (inputs, resets))
        yield _run(rows, cleared, values, starts, gates, outputs)[:, : len(outputs) - aig.latches]


@njit(cache=True, nogil=True)
def _run(
    rows: Bits, resets: Bits, values: Bits, starts: Bits, gates: Indices, outputs: Indices
) -> Bits:
    seen, first_gate = np.empty((len(rows), len(outputs)), np.uint8), len(values) - len(gates)
    for cycle in range(len(rows)):
        for index in range(rows.shape[1]):
            values[1 + index] = rows[cycle, index]
        for gate in range(len(gates)):
            left, right = gates[gate, 0], gates[gate, 1]
            values[first_gate + gate] = (
                (values[left >> 1] ^ left) & (values[right >> 1] ^ right) & 1
            )
        for index in range(len(outputs)):
            seen[cycle, index] = (values[outputs[index] >> 1] ^ outputs[index]) & 1
        for latch in range(-len(starts), 0):
            values[first_gate + latch] = starts[latch] if resets[cycle] else seen[cycle, latch]
    return seen
