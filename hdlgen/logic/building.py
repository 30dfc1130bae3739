"""Build an AIG gate by gate, with structural hashing and constant folding."""

from collections.abc import Container, Iterable, Sequence

import numpy as np

from hdlgen.logic.aig import Aig

FALSE, TRUE = 0, 1


def negate(literal: int) -> int:
    return literal ^ 1


class AigBuilder:
    """Literals are as in `Aig`, but inputs may come at any time. `fanins` is None for an input."""

    def __init__(self) -> None:
        self.fanins: list[tuple[int, int] | None] = [None]
        self.inputs: list[int] = []
        self._gates: dict[tuple[int, int], int] = {}

    def new_input(self) -> int:
        self.inputs.append(2 * len(self.fanins))
        self.fanins.append(None)
        return self.inputs[-1]

    def both(self, one: int, other: int) -> int:
        pair = (one, other) if one < other else (other, one)
        if pair[0] == FALSE or one ^ other == 1:
            return FALSE
        if pair[0] == TRUE or one == other:
            return pair[1]
        literal = self._gates.setdefault(pair, 2 * len(self.fanins))
        if literal == 2 * len(self.fanins):
            self.fanins.append(pair)
        return literal

    def either(self, one: int, other: int) -> int:
        return negate(self.both(negate(one), negate(other)))

    def implies(self, one: int, other: int) -> int:
        return self.either(negate(one), other)

    def choose(self, select: int, then: int, otherwise: int) -> int:
        if then == otherwise:
            return then
        return self.either(self.both(select, then), self.both(negate(select), otherwise))

    def differ(self, one: int, other: int) -> int:
        return self.choose(one, negate(other), other)

    def all_of(self, literals: Iterable[int]) -> int:
        result = TRUE
        for literal in literals:
            result = self.both(result, literal)
        return result

    def any_of(self, literals: Iterable[int]) -> int:
        return negate(self.all_of(map(negate, literals)))

    def at_most(self, count: int, literals: Iterable[int]) -> int:
        reached = [TRUE] + [FALSE] * (count + 1)
        for literal in literals:
            for total in range(count + 1, 0, -1):
                reached[total] = self.either(reached[total], self.both(reached[total - 1], literal))
        return negate(reached[-1])

    def insert(self, aig: Aig, inputs: Sequence[int]) -> list[int]:
        """Copy an AIG in, fed by these literals, and return its outputs."""
        nodes, both = [FALSE, *inputs], self.both
        for left, right in aig.gates.tolist():
            nodes.append(both(nodes[left >> 1] ^ left & 1, nodes[right >> 1] ^ right & 1))
        return [nodes[literal >> 1] ^ literal & 1 for literal in aig.outputs]

    def cone(self, literals: Iterable[int], known: Container[int] = ()) -> list[int]:
        """The nodes that these literals depend on, in order, stopping at the `known` ones."""
        found, waiting = set(), [literal >> 1 for literal in literals]
        while waiting:
            node = waiting.pop()
            if node not in found and node not in known:
                found.add(node)
                if pair := self.fanins[node]:
                    waiting += (pair[0] >> 1, pair[1] >> 1)
        return sorted(found)

    def finish(
        self, outputs: Sequence[int], input_names: Sequence[str] = (), names: Sequence[str] = ()
    ) -> Aig:
        """The AIG with every input so far, and the gates that these outputs need."""
        kept = [node for node in self.cone(outputs) if self.fanins[node]]
        order = [0, *(literal >> 1 for literal in self.inputs), *kept]
        place = np.zeros(len(self.fanins), np.int64)
        place[order] = np.arange(len(order))
        gates = np.array([self.fanins[node] for node in kept], np.int64).reshape(-1, 2)
        return Aig(
            tuple(input_names) or ("",) * len(self.inputs),
            2 * place[gates >> 1] + (gates & 1),
            tuple(int(2 * place[literal >> 1] + (literal & 1)) for literal in outputs),
            tuple(names) or ("",) * len(outputs),
        )
