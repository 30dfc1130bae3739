"""Divide gates or LUTs among pipeline stages of equal depth, with few registers between them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from math import ceil
from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from hdlgen.errors import InputError, option
from hdlgen.logic.aig import Aig
from hdlgen.logic.luts import LutNetwork
from hdlgen.progress import track

MOST_STAGES = 100
_SOURCE, _SINK = 0, 1

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class _Graph:
    """The nodes that each node reads, and those that are outputs. Gates start at `first`."""

    first: int
    fanins: list[list[int]]
    outputs: Integers

    @classmethod
    def of(cls, aig: Aig, luts: LutNetwork | None) -> "_Graph":
        reads = [list(t.inputs) for t in luts.tables] if luts else (aig.gates >> 1).tolist()
        outputs = np.array(luts.outputs) if luts else np.array(aig.outputs) >> 1
        return cls(aig.first_gate, [[]] * aig.first_gate + reads, outputs)

    @cached_property
    def edges(self) -> tuple[Integers, Integers]:
        """Each wire as the node that drives it and the gate that reads it."""
        readers = np.repeat(np.arange(len(self.fanins)), list(map(len, self.fanins)))
        return np.fromiter(chain.from_iterable(self.fanins), np.int64), readers

    @cached_property
    def heights(self) -> Integers:
        """The most gates on a path from each node to an output, the node included."""
        heights = np.isin(np.arange(len(self.fanins)), self.outputs).astype(int).tolist()
        for node in reversed(range(self.first, len(heights))):
            for fanin in self.fanins[node]:
                heights[fanin] = max(heights[fanin], heights[node] + 1)
        return np.array(heights)

    @property
    def levels(self) -> int:
        return int(self.heights[self.first :].max(initial=0))

    def arrivals(self, done: Mask) -> Integers:
        """The most gates on a path from the latest registers to each node."""
        arrivals = [0] * len(done)
        for node in np.flatnonzero(~done).tolist():
            arrivals[node] = 1 + max((arrivals[fanin] for fanin in self.fanins[node]), default=0)
        return np.array(arrivals)


@dataclass(frozen=True, eq=False)
class Staged:
    """An AIG, and the stage from 0 in which each node is computed. Registers end every stage.

    If it is built from the equal network `luts`, the nodes are that network's.
    """

    aig: Aig
    stages: int
    stage_of: Integers
    luts: LutNetwork | None = None

    @cached_property
    def _graph(self) -> _Graph:
        return _Graph.of(self.aig, self.luts)

    @cached_property
    def _last_read(self) -> Integers:
        last_read = np.zeros_like(self.stage_of)
        nodes, readers = self._graph.edges
        np.maximum.at(last_read, nodes, self.stage_of[readers])
        last_read[self._graph.outputs] = self.stages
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
        return ceil(self._graph.levels / self.stages)


def cut(aig: Aig, stages: int, luts: LutNetwork | None = None) -> Staged:
    """Place each boundary in turn where the fewest wires cross it, within the depth allowed."""
    if not isinstance(stages, Integral) or not 1 <= stages <= MOST_STAGES:
        raise InputError(
            f"{option('stages')} is {stages}, but must be a whole number from 1 to {MOST_STAGES}"
        )
    aig = _without_dead_gates(aig)
    graph = _Graph.of(aig, luts)
    depth, heights = ceil(graph.levels / stages), graph.heights
    done = np.arange(len(heights)) < aig.first_gate
    stage_of = np.zeros(len(heights), np.int64)
    for stage in track(range(stages - 1), "placing registers"):
        urgent = done | (heights > (stages - 1 - stage) * depth)
        done = _narrowest_cut(graph, urgent, graph.arrivals(done) > depth)
        stage_of += ~done
    return Staged(aig, int(stages), stage_of, luts)


def _without_dead_gates(aig: Aig) -> Aig:
    kept = aig.cone(aig.outputs)
    kept[: aig.first_gate] = True
    literals = (2 * (kept.cumsum() - 1)[:, None] + np.arange(2)).ravel()
    gates = literals[aig.gates[kept[aig.first_gate :]]]
    return replace(aig, gates=gates, outputs=tuple(literals[list(aig.outputs)].tolist()))


def _narrowest_cut(logic: _Graph, before: Mask, after: Mask) -> Mask:
    """The nodes before the boundary that has the fewest registers, and is the latest of those.

    A node reaches all its readers through one edge of capacity 1, which is its register. Endless
    edges back from the readers keep every gate at or after the gates that it reads.
    """
    count = len(before)
    vertex = np.select([before, after], [_SOURCE, _SINK], 2 + np.arange(count))
    register = 2 + count + np.arange(count)
    (nodes, readers), outputs = logic.edges, logic.outputs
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
