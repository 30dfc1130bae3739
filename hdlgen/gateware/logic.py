"""Components from bits to bits: clauses and look-up tables."""

from collections.abc import Sequence
from functools import cache
from operator import and_

from amaranth import Cat, Const, Module, Mux, Value

from hdlgen import circuit
from hdlgen.circuit.conjunctions import share_literals
from hdlgen.gateware.base import BlockComponent, balanced, named


class ClauseBank(BlockComponent[circuit.Clauses]):
    """An AND of literals for each clause. Pairs of literals that recur are built once."""

    def compute(self, m: Module) -> list[Value]:
        bits: list[Value] = list(self.inputs)

        @cache
        def literal(code: int) -> Value:
            return ~bits[code >> 1] if code & 1 else bits[code >> 1]

        pairs, clauses = share_literals(self.block.clauses, len(bits))
        for index, (one, other) in enumerate(pairs):
            bits.append(named(m, f"shared{index}", literal(one) & literal(other)))
        return [Cat(map(literal, clause)).all() for clause in clauses]


class PatchClauseBank(BlockComponent[circuit.PatchClauses]):
    """Convolutional clauses. Each literal is one vector, with a bit for each place of the patch."""

    def compute(self, m: Module) -> list[Value]:
        _, width, channels = self.block.image
        planes = [named(m, f"plane{c}", Cat(self.inputs[c::channels])) for c in range(channels)]

        def window(clause: circuit.PatchClause, literal: int) -> Value:
            row, column, channel = self.block.place(literal)
            (top, bottom), (left, right) = clause.rows, clause.columns
            starts = ((row + place) * width + column for place in range(top, bottom + 1))
            bits = Cat(planes[channel][start + left : start + right + 1] for start in starts)
            return ~bits if literal & 1 else bits

        return [
            balanced([window(clause, literal) for literal in clause.literals], and_).any()
            if clause.literals
            else Const(1)
            for clause in self.block.clauses
        ]


class LutLayer(BlockComponent[circuit.LutLayer]):
    """Look-up tables. A small one is a few multiplexers, and a large one a shifted constant."""

    def compute(self, m: Module) -> list[Value]:
        pairs = zip(self.block.tables, self.block.taps, strict=True)
        return [_look_up(table, [self.inputs[tap] for tap in taps]) for table, taps in pairs]


def _look_up(table: int, address: Sequence[Value]) -> Value:
    if not address:
        return Const(table, 1)
    if len(address) > 3 and table:
        return Const(table, 1 << len(address)).bit_select(Cat(address), 1)
    high, low = divmod(table, 1 << (1 << len(address) - 1))
    if high == low:
        return _look_up(low, address[:-1])
    if len(address) == 1:
        return address[0] if high else ~address[0]
    return Mux(address[-1], _look_up(high, address[:-1]), _look_up(low, address[:-1]))
