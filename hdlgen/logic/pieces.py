"""Cut a large AIG into pieces that don't read each other, and join them again.

A solver that sees one piece at a time needs time in proportion to the number of pieces. If every
piece keeps its function, for any values on the cuts, then so does the whole.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hdlgen.logic.aig import Aig


def cut_apart(aig: Aig, size: int) -> Aig:
    """A gate that a later piece reads becomes one more output, and one more input for its readers.

    Each piece is `size` consecutive gates. The new inputs and outputs come last, in one order.
    """
    nodes = aig.gates >> 1
    own_piece = np.arange(aig.ands)[:, None] // size
    crosses = (nodes >= aig.first_gate) & ((nodes - aig.first_gate) // size < own_piece)
    cuts = np.unique(nodes[crosses])

    def moved(literals: NDArray[np.int64]) -> NDArray[np.int64]:
        return literals + 2 * len(cuts) * (literals >= 2 * aig.first_gate)

    from_input = 2 * (aig.first_gate + np.searchsorted(cuts, nodes)) + (aig.gates & 1)
    outputs = moved(np.concatenate([aig.outputs, 2 * cuts]))
    blanks = ("",) * len(cuts)
    return Aig(
        aig.input_names + blanks,
        np.where(crosses, from_input, moved(aig.gates)),
        tuple(outputs.tolist()),
        aig.output_names + blanks,
    )


def joined(pieces: Aig, whole: Aig) -> Aig:
    """Feed each cut's output back to its input. `whole` gives the ports that are to remain."""
    kept, fanins = len(whole.outputs), pieces.gates.tolist()
    # What each node reads: a gate two literals, and a cut's input the one on its output.
    sources = [*[[]] * whole.first_gate, *([cut] for cut in pieces.outputs[kept:]), *fanins]
    placed = {node: 2 * node for node in range(whole.first_gate)}
    gates: dict[tuple[int, int], int] = {}
    stack = [literal >> 1 for literal in pieces.outputs[:kept]]
    while stack:
        node = stack[-1]
        if node in placed:
            stack.pop()
        elif waiting := [source >> 1 for source in sources[node] if source >> 1 not in placed]:
            stack += waiting
        else:
            literals = sorted(placed[source >> 1] ^ source & 1 for source in sources[node])
            placed[node] = _and(literals[0], literals[-1], gates, whole.first_gate)
    outputs = tuple(placed[literal >> 1] ^ literal & 1 for literal in pieces.outputs[:kept])
    return replace(whole, gates=np.array(list(gates), np.int64).reshape(-1, 2), outputs=outputs)


def _and(low: int, high: int, gates: dict[tuple[int, int], int], first_gate: int) -> int:
    """The literal of an AND, with a new gate only if no constant or existing gate will do."""
    if low in (1, high):
        return high
    if low in (0, high ^ 1):
        return 0
    return gates.setdefault((low, high), 2 * (first_gate + len(gates)))
