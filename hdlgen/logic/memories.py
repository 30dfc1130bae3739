"""Compiled, cycle-by-cycle simulation of an AIG with latches and memories, in many lanes at once.

A memory is an array here and not gates, so a cycle costs the same whatever its size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdlgen.logic.aig import Aig
from hdlgen.logic.simulate import Integers, Words, aligned_rows, allocate, row_and

WORDS = 8
LANES = 64 * WORDS
ONES, ONE = ~np.uint64(0), np.uint64(1)

Bits = NDArray[np.uint8]

_and_rows = row_and(WORDS)


class Memory(NamedTuple):
    """A memory with a read port, whose word comes a cycle later, and perhaps a write port.

    `contents` has the starting bits, by address and bit. A read in the cycle of a write gets the
    old word.
    """

    contents: Bits
    address_bits: int
    writable: bool


class Design(NamedTuple):
    """An AIG and its memories.

    The inputs are the design's own, each memory's word, and the latches. The outputs are its own,
    each memory's pins, and the latches' next values. The pins are the read address and, if it is
    writable, the enable, address and word of a write.
    """

    aig: Aig
    inputs: int
    outputs: int
    memories: Sequence[Memory]


class MemorySimulator:
    """Runs `LANES` copies of a design from its starting state, which is kept between calls."""

    def __init__(self, design: Design) -> None:
        aig, self._outputs = design.aig, design.outputs
        outputs = np.array(aig.outputs, np.int64)
        program, slots = allocate(np.ascontiguousarray(aig.gates), aig.first_gate, outputs)
        self._gates = program.astype(np.int32), 2 * slots[outputs >> 1] + (outputs & 1)
        self._values = aligned_rows(int(slots.max()) + 1, WORDS)
        starts = np.array(aig.starts, np.uint64)[:, None]
        self._values[aig.first_gate - aig.latches : aig.first_gate] = starts * ONES
        layout, word, pin = [], 1 + design.inputs, design.outputs
        contents: list[list[Bits]] = [[np.zeros(0, np.uint8)], [np.zeros(0, np.uint8)]]
        for bits, address_bits, writable in design.memories:
            (depth, width), start = bits.shape, sum(map(len, contents[writable]))
            layout.append((word, pin, start, depth, width, address_bits, writable))
            contents[writable].append(bits.ravel())
            word, pin = word + width, pin + address_bits + writable * (1 + address_bits + width)
        fixed, changing = map(np.concatenate, contents)
        lanes = np.repeat(changing * ONES, WORDS).reshape(-1, WORDS)
        self._memories = np.array(layout, np.int64).reshape(-1, 7), fixed, lanes
        self._latches = word, pin

    def run(self, inputs: Words, cycles: Integers) -> Words:
        """Hold each set of inputs, by input and word, for its number of cycles.

        Gives, for each set, output and lane, whether the output was 1 in any of those cycles.
        """
        seen = np.zeros((len(inputs), self._outputs, WORDS), np.uint64)
        _run(inputs, cycles, seen, self._values, *self._gates, *self._memories, *self._latches)
        return seen


@njit(inline="always")
def _common_address(pins: Words, first: int, bits: int) -> int:
    """The address that every lane gives, or -1."""
    address = 0
    for bit in range(bits):
        common, differs = pins[first + bit, 0] & ONE, np.uint64(0)
        for word in range(WORDS):
            differs |= pins[first + bit, word] ^ common * ONES
        if differs:
            return -1
        address |= int(np.int64(common)) << bit
    return address


@njit(inline="always")
def _lane_address(pins: Words, first: int, bits: int, word: int, lane: int) -> int:
    address = 0
    for bit in range(bits):
        address |= int(np.int64(pins[first + bit, word] >> np.uint64(lane) & ONE)) << bit
    return address


@njit(inline="always")
def _read(values: Words, pins: Words, memory: Integers, fixed: Bits, lanes: Words) -> None:
    data, pin, start, depth, width, address_bits, writable = memory
    address = _common_address(pins, pin, address_bits)
    if address >= 0:
        at = start + min(address, depth - 1) * width
        for bit in range(width):
            for word in range(WORDS):
                values[data + bit, word] = (
                    lanes[at + bit, word] if writable else fixed[at + bit] * ONES
                )
        return
    for word in range(WORDS):
        for bit in range(width):
            values[data + bit, word] = 0
        for lane in range(64):
            at = start + min(_lane_address(pins, pin, address_bits, word, lane), depth - 1) * width
            for bit in range(width):
                stored = lanes[at + bit, word] if writable else fixed[at + bit] * ONES
                values[data + bit, word] |= stored & ONE << np.uint64(lane)


@njit(inline="always")
def _write(pins: Words, memory: Integers, lanes: Words) -> None:
    _, pin, start, depth, width, address_bits, _ = memory
    enable, data = pin + address_bits, pin + 2 * address_bits + 1
    common = _common_address(pins, enable + 1, address_bits)
    for word in range(WORDS):
        for lane in range(0 if pins[enable, word] == 0 else 1 if common >= 0 else 64):
            address, mask = common, pins[enable, word]
            if common < 0:
                address = _lane_address(pins, enable + 1, address_bits, word, lane)
                mask &= ONE << np.uint64(lane)
            for bit in range(width if address < depth else 0):
                at = start + address * width + bit
                lanes[at, word] ^= (lanes[at, word] ^ pins[data + bit, word]) & mask


@njit(cache=True, nogil=True)
def _run(
    inputs: Words,
    cycles: Integers,
    seen: Words,
    values: Words,
    program: NDArray[np.int32],
    outputs: Integers,
    memories: Integers,
    fixed: Bits,
    lanes: Words,
    first_latch: int,
    first_next: int,
) -> None:
    pins = np.empty((len(outputs), WORDS), np.uint64)
    for step in range(len(inputs)):
        values[1 : 1 + inputs.shape[1]] = inputs[step]
        for _ in range(cycles[step]):
            for gate in range(len(program)):
                _and_rows(values, program[gate, 0], program[gate, 1], program[gate, 2])
            for index in range(len(outputs)):
                node, mask = np.uint64(outputs[index] >> 1), np.uint64(-(outputs[index] & 1))
                for word in range(WORDS):
                    pins[index, word] = values[node, word] ^ mask
            for index in range(seen.shape[1]):
                for word in range(WORDS):
                    seen[step, index, word] |= pins[index, word]
            for index in range(len(memories)):
                _read(values, pins, memories[index], fixed, lanes)
                if memories[index, 6]:
                    _write(pins, memories[index], lanes)
            latches, following = values[first_latch:].ravel(), pins[first_next:].ravel()
            for index in range(len(following)):
                latches[index] = following[index]
