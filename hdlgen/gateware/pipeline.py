"""An AIG with registers between its stages."""

from collections import defaultdict
from collections.abc import Iterator

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdlgen.logic.stages import Staged

# Gates go in vectors, which elaborate far faster than single bits. Simulators dislike long ones.
VECTOR_WIDTH = 64


class Pipeline(wiring.Component):
    """Takes a `row` (the AIG's inputs) every cycle, and gives its `answer` `stages` cycles later.

    The registers have no reset: whoever uses this keeps track of which answers count.
    """

    def __init__(self, staged: Staged) -> None:
        self._staged = staged
        aig = staged.aig
        super().__init__({"row": In(len(aig.input_names)), "answer": Out(len(aig.outputs))})

    def elaborate(self, platform: object) -> Module:
        m, staged, aig = Module(), self._staged, self._staged.aig
        bits: dict[int, Value] = {0: Const(0, 1), **dict(enumerate(self.row, 1))}
        for stage in range(staged.stages):
            for number, nodes in enumerate(self._vectors(stage)):
                left, right = aig.gates[[node - aig.first_gate for node in nodes]].T.tolist()
                gates = Signal(len(nodes), name=f"stage{stage}_gates{number}")
                m.d.comb += gates.eq(_literals(left, bits) & _literals(right, bits))
                bits.update(zip(nodes, gates, strict=True))
            carried: dict[int, Value] = {0: bits[0]}
            for number, nodes in enumerate(_pieces(staged.held_after(stage))):
                held = Signal(len(nodes), name=f"stage{stage}_held{number}", reset_less=True)
                m.d.sync += held.eq(Cat(bits[node] for node in nodes))
                carried.update(zip(nodes, held, strict=True))
            # A later stage can reach nothing but these, so every path has the same latency.
            bits = carried
        m.d.comb += self.answer.eq(_literals(list(aig.outputs), bits))
        return m

    def _vectors(self, stage: int) -> Iterator[list[int]]:
        """A stage's gates in groups, each of which reads only earlier groups."""
        by_depth = defaultdict(list)
        for node in self._staged.gates_in(stage):
            by_depth[self._staged.aig.depths[node]].append(node)
        for depth in sorted(by_depth):
            yield from _pieces(by_depth[depth])


def _pieces(nodes: list[int]) -> list[list[int]]:
    return [nodes[at : at + VECTOR_WIDTH] for at in range(0, len(nodes), VECTOR_WIDTH)]


def _literals(literals: list[int], bits: dict[int, Value]) -> Value:
    plain = Cat(bits[literal >> 1] for literal in literals)
    negated = sum((literal & 1) << place for place, literal in enumerate(literals))
    return plain ^ Const(negated, len(literals)) if negated else plain
