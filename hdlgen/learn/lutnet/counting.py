"""Count votes with counters that are shaped for the LUT, such as six bits to three."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from hdlgen.circuit import Builder, LutLayer, WeightedSums
from hdlgen.circuit.cost import CostModel


class Bit(NamedTuple):
    """An input, or an output of a counter. It is worth `1 << place`."""

    depth: int
    number: int
    place: int


class CounterBit(NamedTuple):
    """A table that gives one bit of the sum of some others."""

    bit: Bit
    reads: tuple[Bit, ...]
    entries: int


@cache
def plan_count(votes: int, lut_inputs: int) -> tuple[list[CounterBit], list[Bit]]:
    """The tables that add this many bits, and the bits of their sum. Each table is one LUT."""
    columns: list[list[Bit]] = [[] for _ in range(votes.bit_length())]
    columns[0] += (Bit(0, number, 0) for number in range(votes))
    tables: list[CounterBit] = []
    for place, column in enumerate(columns):
        while len(column) > 1:
            heights = [len(later) for later in columns[place:]]
            shape = max(_shapes(heights, lut_inputs), key=lambda s: _merit(s, heights))
            taken = [columns[place + up] for up, count in enumerate(shape) for _ in range(count)]
            reads = tuple(bits.pop(0) for bits in taken)
            sums = [
                sum((address >> at & 1) << bit.place for at, bit in enumerate(reads))
                for address in range(1 << len(reads))
            ]
            for own in range(place, place + _width(shape, heights)):
                bit = Bit(1 + max(reads).depth, votes + len(tables), own)
                entries = sum((total >> own & 1) << at for at, total in enumerate(sums))
                tables.append(CounterBit(bit, reads, entries))
                columns[own].append(bit)
                columns[own].sort()  # the earliest bits are added first, which keeps it shallow
    return tables, [bit for column in columns for bit in column]


def _shapes(heights: Sequence[int], lut_inputs: int) -> Iterator[tuple[int, ...]]:
    """How many bits a counter may take from the lowest column and from the next two."""
    shapes = product(*(range(min(height, lut_inputs) + 1) for height in heights[:3]))
    return (shape for shape in shapes if shape[0] > 1 and sum(shape) <= lut_inputs)


def _width(shape: Sequence[int], heights: Sequence[int]) -> int:
    return min(sum(n << up for up, n in enumerate(shape)).bit_length(), len(heights))


def _merit(shape: Sequence[int], heights: Sequence[int]) -> tuple[float, int]:
    """The bits that go in for each LUT, and then as many as can be from the lowest column."""
    return sum(shape) / _width(shape, heights), shape[0]


def add_counts(builder: Builder, groups: Sequence[Sequence[int]], costs: CostModel) -> list[int]:
    """A wire with the number of ones in each group. The groups are of one size."""
    votes = len(groups[0])
    wires = [dict(enumerate(group)) for group in groups]
    if costs.lut_inputs:
        tables, bits = plan_count(votes, costs.lut_inputs)
    else:  # the full adders of a weighted sum take the fewest ANDs
        tables, bits = [], [Bit(0, number, 0) for number in range(votes)]
    for depth in sorted({table.bit.depth for table in tables}):
        layer = [(own, table) for own in wires for table in tables if table.bit.depth == depth]
        reads = [[own[bit.number] for bit in table.reads] for own, table in layer]
        inputs = {wire: at for at, wire in enumerate(sorted({w for row in reads for w in row}))}
        taps = tuple(tuple(inputs[wire] for wire in row) for row in reads)
        block = LutLayer(taps, tuple(table.entries for _, table in layer))
        for (own, table), wire in zip(layer, builder.add("count", block, inputs), strict=True):
            own[table.bit.number] = wire
    terms = tuple(
        tuple((group * len(bits) + at, 1 << bit.place) for at, bit in enumerate(bits))
        for group in range(len(groups))
    )
    sums = WeightedSums(terms, (0,) * len(groups))
    return builder.add("scores", sums, [own[bit.number] for own in wires for bit in bits])
