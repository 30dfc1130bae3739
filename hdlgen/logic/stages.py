"""Divide an AIG's gates among pipeline stages of equal depth, with few registers between them."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from hdlgen.errors import InputError, option
from hdlgen.logic.aig import Aig
from hdlgen.progress import track

MOST_STAGES = 100
_SOURCE, _SINK = 0, 1

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Staged:
    """An AIG, and the stage from 0 in which each node is computed. Registers end every stage."""

    aig: Aig
    stages: int
    stage_of: Integers

    @cached_property
    def _last_read(self) -> Integers:
        last_read = np.zeros_like(self.stage_of)
        nodes, readers = _edges(self.aig)
        np.maximum.at(last_read, nodes, self.stage_of[readers])
        last_read[np.array(self.aig.outputs) >> 1] = self.stages
        last_read[0] = 0  # a constant needs no register
        return last_read

    def gates_in(self, stage: int) -> list[int]:
        first = self.aig.first_gate
        return (first + np.flatnonzero(self.stage_of[first:] == stage)).tolist()

    def held_after(self, stage: int) -> list[int]:
        """The nodes that the registers at the end of a stage carry on."""
        return np.flatnonzero((self.stage_of <= stage) & (self._last_read > stage)).tolist()

    @property
    def registers(self) -> int:
        return sum(len(self.held_after(stage)) for stage in range(self.stages))

    @property
    def depth(self) -> int:
        """No path within a stage has more gates than this."""
        return ceil(self.aig.levels / self.stages)


def cut(aig: Aig, stages: int) -> Staged:
    """Place each boundary in turn where the fewest wires cross it, within the depth allowed."""
    if not isinstance(stages, Integral) or not 1 <= stages <= MOST_STAGES:
        raise InputError(
            f"{option('stages')} is {stages}, but must be a whole number from 1 to {MOST_STAGES}"
        )
    aig = _without_dead_gates(aig)
    depth, heights = ceil(aig.levels / stages), _heights(aig)
    done = np.arange(len(heights)) < aig.first_gate
    stage_of = np.zeros(len(heights), np.int64)
    for stage in track(range(stages - 1), "placing registers"):
        urgent = done | (heights > (stages - 1 - stage) * depth)
        done = _narrowest_cut(aig, urgent, _arrivals(aig, done) > depth)
        stage_of += ~done
    return Staged(aig, int(stages), stage_of)


def _without_dead_gates(aig: Aig) -> Aig:
    kept = aig.cone(aig.outputs)
    kept[: aig.first_gate] = True
    literals = (2 * (kept.cumsum() - 1)[:, None] + np.arange(2)).ravel()
    gates = literals[aig.gates[kept[aig.first_gate :]]]
    return replace(aig, gates=gates, outputs=tuple(literals[list(aig.outputs)].tolist()))


def _edges(aig: Aig) -> tuple[Integers, Integers]:
    """Each wire as the node that drives it and the gate that reads it."""
    return (aig.gates >> 1).ravel(), np.repeat(aig.first_gate + np.arange(aig.ands), 2)


def _heights(aig: Aig) -> Integers:
    """The most gates on a path from each node to an output, the node included."""
    heights = [0] * (aig.first_gate + aig.ands)
    for literal in aig.outputs:
        heights[literal >> 1] = 1
    for node, gate in reversed(list(enumerate((aig.gates >> 1).tolist(), aig.first_gate))):
        for fanin in gate:
            heights[fanin] = max(heights[fanin], heights[node] + 1)
    return np.array(heights)


def _arrivals(aig: Aig, done: Mask) -> Integers:
    """The most gates on a path from the latest registers to each node."""
    arrivals, waiting = [0] * len(done), np.flatnonzero(~done)
    fanins = (aig.gates[waiting - aig.first_gate] >> 1).tolist()
    for node, (left, right) in zip(waiting.tolist(), fanins, strict=True):
        arrivals[node] = 1 + max(arrivals[left], arrivals[right])
    return np.array(arrivals)


def _narrowest_cut(aig: Aig, before: Mask, after: Mask) -> Mask:
    """The nodes before the boundary that has the fewest registers, and is the latest of those.

    A node reaches all its readers through one edge of capacity 1, which is its register. Endless
    edges back from the readers keep every gate at or after the gates that it reads.
    """
    count = len(before)
    vertex = np.select([before, after], [_SOURCE, _SINK], 2 + np.arange(count))
    register = 2 + count + np.arange(count)
    nodes, readers = _edges(aig)
    outputs = np.array(aig.outputs) >> 1
    tails = np.concatenate([vertex, register[nodes], vertex[readers], register[outputs]])
    heads = np.concatenate([register, vertex[readers], vertex[nodes], np.full(len(outputs), _SINK)])
    endless = count + 1
    capacities = np.where(np.arange(len(tails)) < count, 1, endless)
    capacities[0] = 0  # a constant needs no register
    useful = (tails != heads) & (tails != _SINK) & (heads != _SOURCE)
    ends = tails[useful].astype(np.int32), heads[useful].astype(np.int32)
    graph = csr_array((capacities[useful], ends), shape=(2 + 2 * count,) * 2)
    graph = graph.minimum(endless).astype(np.int32)
    spare = (graph - maximum_flow(graph, _SOURCE, _SINK).flow) > 0
    late = breadth_first_order(spare.T, _SINK, return_predecessors=False)
    return ~np.isin(vertex, late)
