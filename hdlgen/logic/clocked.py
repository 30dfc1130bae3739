"""Compiled, cycle-by-cycle simulation of an AIG with latches.

Each node is a 64-bit word, whose bits are independent lanes. A design is driven either at its pins,
or through a `valid` and `ready` handshake with a run of samples in each lane.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hdlgen.errors import CheckError, InputError
from hdlgen.logic.aig import Aig
from hdlgen.progress import track

LANES = 64
# At the pins, gates are skipped in blocks of this many while nothing that they read has changed.
BLOCK = 16
MOST_WAITING_CYCLES = 4096
TRIGGER, STUCK = -1, -2

Bits = NDArray[np.uint8]
Indices = NDArray[np.uint32]
Integers = NDArray[np.int64]


class Answers(NamedTuple):
    """The cycles in which `done` or `triggered` was 1, in order within each run.

    `taken` counts the run's samples that were taken before that cycle. `labels` has the label that
    came with a `done`, or TRIGGER.
    """

    runs: Integers
    taken: Integers
    labels: Integers


class ClockedSimulator:
    """Runs an AIG from its latches' starting values."""

    def __init__(self, aig: Aig) -> None:
        self._aig = aig
        wires = (aig.gates >> 1).ravel(), np.arange(2 * aig.ands) // (2 * BLOCK)
        shape = aig.first_gate + aig.ands, aig.ands // BLOCK + 1
        readers = csr_array((np.ones(2 * aig.ands), wires), shape=shape)
        self._design = _indices(aig.gates.ravel(), aig.next_values)
        self._readers = _indices(readers.indptr, readers.indices)
        self._values, self._stale = self._start(), np.ones(shape[1], np.uint8)

    def run(self, levels: Bits) -> Bits:
        """The first output in each cycle, for the one input's level in each. The state is kept."""
        output = self._aig.outputs[0]
        return _run(levels, output, self._values, self._stale, *self._design, *self._readers)

    def play(
        self,
        samples: NDArray[Any],
        runs: Integers,
        taps: Sequence[tuple[int, int]],
        idle_seed: int | None = None,
    ) -> Answers:
        """Offer each run of samples, (start, stop), to the design from reset, and let it finish.

        `taps` gives the (column, bit) that feeds each input but `valid[0]`. With `idle_seed`, one
        cycle in eight is idle, and has random bits on those inputs.
        """
        aig, outputs = self._aig, self._aig.port_outputs
        valid = 1 + aig.port_inputs.index("valid[0]")
        nodes = [node for node in range(1, 1 + len(aig.port_inputs)) if node != valid]
        feeds = np.column_stack([2 * np.array(nodes), taps])
        # The compiled loop checks no index.
        if samples.shape[1] <= feeds[:, 1].max() or runs.max(initial=0) > len(samples):
            raise InputError(f"samples of shape {samples.shape} lack a channel or end too soon")
        handshake = outputs["ready[0]"], outputs["done[0]"], outputs.get("triggered[0]", 0)
        label = [literal for name, literal in outputs.items() if name.startswith("label[")]
        ports = feeds, np.array([2 * valid, *handshake]), np.array(label)
        seed = -1 if idle_seed is None else idle_seed
        # Runs of like length share a word, so that few lanes wait for the others.
        order = np.argsort(runs[:, 0] - runs[:, 1], kind="stable")
        parts = [np.zeros((0, 3), np.int64)]
        for first in track(range(0, len(runs), LANES), "simulating"):
            lanes = order[first : first + LANES]
            found = _play(samples, runs[lanes], seed, self._start(), *self._design, *ports)
            parts.append(np.column_stack([lanes[found[:, 0]], found[:, 1:]]))
        found = np.concatenate(parts)
        if (found[:, 2] == STUCK).any():
            raise CheckError(f"the circuit took no sample for {MOST_WAITING_CYCLES:,} cycles")
        return Answers(*found[np.argsort(found[:, 0], kind="stable")].T)

    def _start(self) -> Integers:
        """The word of every literal."""
        aig = self._aig
        nodes = np.zeros(aig.first_gate + aig.ands, np.int64)
        nodes[aig.first_gate - aig.latches : aig.first_gate] = np.negative(aig.starts)
        return np.column_stack([nodes, ~nodes]).ravel()


def _indices(*parts: Any) -> tuple[Indices, ...]:
    return tuple(np.array(part, np.uint32) for part in parts)


@njit(cache=True, nogil=True)
def _run(
    levels: Bits,
    output: int,
    values: Integers,
    stale: Bits,
    gates: Indices,
    next_values: Indices,
    starts: Indices,
    readers: Indices,
) -> Bits:
    first_gate = (len(values) - len(gates)) // 2
    seen, following = np.empty_like(levels), np.empty(len(next_values), np.int64)

    def put(node: int, word: int | np.int64) -> None:
        if values[2 * node] != word:
            values[2 * node], values[2 * node + 1] = word, ~word
            for reader in range(starts[node], starts[node + 1]):
                stale[readers[reader]] = 1

    for cycle in range(len(levels)):
        put(1, -np.int64(levels[cycle]))
        for block in range(len(stale)):
            if stale[block]:
                for gate in range(BLOCK * block, min(BLOCK * (block + 1), len(gates) // 2)):
                    put(first_gate + gate, values[gates[2 * gate]] & values[gates[2 * gate + 1]])
                stale[block] = 0
        seen[cycle] = values[output] & 1
        for latch in range(len(following)):
            following[latch] = values[next_values[latch]]
        for latch in range(len(following)):
            put(first_gate - len(following) + latch, following[latch])
    return seen


@njit(cache=True, nogil=True)
def _play(
    samples: NDArray[Any],
    runs: Integers,
    seed: int,
    values: Integers,
    gates: Indices,
    next_values: Indices,
    feeds: Integers,
    handshake: Integers,
    label: Integers,
) -> Integers:
    """Rows of (lane, samples taken, label). Nearly every gate changes in some lane, so all run."""
    valid, ready, done, triggered = handshake
    computed, following = values[len(values) - len(gates) :], np.empty(len(next_values), np.int64)
    latches = values[len(values) - len(gates) - 2 * len(following) :]
    offered = np.zeros((samples.shape[1], LANES), np.int64)
    at, waited = runs[:, 0].copy(), np.zeros(len(runs), np.int64)
    found, draining = [(0, 0, 0)], 0
    np.random.seed(max(seed, 0))

    def noise() -> int:
        return np.random.randint(0, 1 << 32) << 32 | np.random.randint(0, 1 << 32)

    while draining <= MOST_WAITING_CYCLES:
        unfinished = 0
        for lane in range(len(runs)):
            if at[lane] < runs[lane, 1]:
                unfinished |= 1 << lane
                for channel in range(len(offered)):
                    offered[channel, lane] = samples[at[lane], channel]
        offers = unfinished & (-1 if seed < 0 else noise() | noise() | noise())
        values[valid], values[valid + 1] = offers, ~offers
        for feed in range(len(feeds)):
            codes, bit, word = offered[feeds[feed, 1]], feeds[feed, 2], 0
            for lane in range(LANES):
                word |= (codes[lane] >> bit & 1) << lane
            word ^= 0 if seed < 0 else noise() & ~offers
            values[feeds[feed, 0]], values[feeds[feed, 0] + 1] = word, ~word
        for gate in range(len(gates) // 2):
            word = values[gates[2 * gate]] & values[gates[2 * gate + 1]]
            computed[2 * gate], computed[2 * gate + 1] = word, ~word
        for lane in range(len(runs)):
            if values[done] >> lane & 1:
                code = 0
                for bit in range(len(label)):
                    code |= (values[label[bit]] >> lane & 1) << bit
                found.append((lane, at[lane] - runs[lane, 0], code))
            if values[triggered] >> lane & 1:
                found.append((lane, at[lane] - runs[lane, 0], TRIGGER))
            taken = (offers & values[ready]) >> lane & 1
            at[lane] += taken
            waited[lane] = 0 if taken else waited[lane] + (offers >> lane & 1)
            if waited[lane] > MOST_WAITING_CYCLES:
                return np.array([(lane, 0, STUCK)])
        changed = 0
        for latch in range(len(following)):
            following[latch] = values[next_values[latch]]
        for latch in range(len(following)):
            changed |= latches[2 * latch] ^ following[latch]
            latches[2 * latch], latches[2 * latch + 1] = following[latch], ~following[latch]
        if not (unfinished or changed):
            break
        draining += not unfinished
    return np.array(found)[1:]
