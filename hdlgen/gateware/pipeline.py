"""An AIG, or a network of LUTs, with registers between its stages."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from amaranth import Cat, Const, Instance, Module, Mux, Signal, Value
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
            (self._add_luts if staged.luts else self._add_gates)(m, stage, bits)
            carried: dict[int, Value] = {0: bits[0]}
            for number, nodes in enumerate(_pieces(staged.held_after(stage))):
                held = Signal(len(nodes), name=f"stage{stage}_held{number}", reset_less=True)
                m.d.sync += held.eq(Cat(bits[node] for node in nodes))
                carried.update(zip(nodes, held, strict=True))
            # A later stage can reach nothing but these, so every path has the same latency.
            bits = carried
        outputs = [2 * node for node in staged.luts.outputs] if staged.luts else list(aig.outputs)
        m.d.comb += self.answer.eq(_literals(outputs, bits))
        return m

    def _add_gates(self, m: Module, stage: int, bits: dict[int, Value]) -> None:
        aig = self._staged.aig
        for number, nodes in enumerate(self._vectors(stage)):
            left, right = aig.gates[[node - aig.first_gate for node in nodes]].T.tolist()
            gates = Signal(len(nodes), name=f"stage{stage}_gates{number}")
            m.d.comb += gates.eq(_literals(left, bits) & _literals(right, bits))
            bits.update(zip(nodes, gates, strict=True))

    def _add_luts(self, m: Module, stage: int, bits: dict[int, Value]) -> None:
        """As the device's own cells, which synthesis leaves as they are."""
        luts = self._staged.luts
        assert luts and luts.cell
        for node in self._staged.gates_in(stage):
            table, cell = luts.tables[node - luts.first_table], luts.cell
            reads = [bits[fanin] for fanin in table.inputs]
            if not table.is_lut:
                address = reads[0] if reads else Const(0, 1)
                bits[node] = Mux(address, table.entries >> 1, table.entries & 1)
                continue
            bits[node] = Signal(name=f"lut{node}")
            pins = zip_longest(cell.inputs, reads, fillvalue=Const(0, 1))
            m.submodules += Instance(
                cell.name,
                ("p", cell.entries, Const(table.entries, 1 << len(cell.inputs))),
                *(("i", pin, value) for pin, value in pins),
                ("o", cell.output, bits[node]),
            )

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
