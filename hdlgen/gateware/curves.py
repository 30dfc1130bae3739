"""Components that take each word through the same function."""

from collections.abc import Sequence
from itertools import combinations

from amaranth import Cat, Module, Mux, Value

from hdlgen.circuit import PiecewiseLinear, Range, Squares
from hdlgen.circuit.blocks.curves import Segment
from hdlgen.circuit.ranges import BIT
from hdlgen.gateware.base import BlockComponent, constant, named
from hdlgen.gateware.compressor import Column, Word, compress, heap
from hdlgen.gateware.words import at_least


def _sign(span: Range, bit: int) -> int:
    """The top bit of a signed word has a negative weight."""
    return -1 if span.signed and bit == span.width - 1 else 1


class LineTable(BlockComponent[PiecewiseLinear]):
    """For each input: comparators that choose a slope and an intercept, and a multiplier."""

    def compute(self, m: Module) -> list[Value]:
        heaps, totals = [], []
        for index, word in enumerate(map(Word, self.inputs, self.input_ranges)):
            lines = self.block.segments(word.span)
            totals.append(Range.union(line.values for line in lines))
            heaps.append(_line_heap(m, f"line{index}", word, lines, totals[-1].width))
        return [
            (total.as_signed() if span.signed else total).shift_right(self.block.shift)
            for total, span in zip(compress(m, "add", heaps), totals, strict=True)
        ]


def _line_heap(m: Module, name: str, word: Word, lines: list[Segment], width: int) -> list[Column]:
    slopes = Range.spanning(line.slope for line in lines)
    intercepts = Range.spanning(line.intercept for line in lines)

    def chosen(among: Sequence[Segment]) -> Value:
        if len(among) == 1:
            return Cat(constant(among[0].slope, slopes), constant(among[0].intercept, intercepts))
        half = len(among) // 2
        is_above = at_least(word.value, word.span, among[half].span.low)
        return Mux(is_above, chosen(among[half:]), chosen(among[:half]))

    entry, gated = named(m, name, chosen(lines)), Range.union([word.span, Range(0, 0)])
    addends = [
        (Word(named(m, f"{name}_{bit}", Mux(entry[bit], word.value, 0), gated), gated), bit, sign)
        for bit in range(slopes.width)
        for sign in [_sign(slopes, bit)]
        if any(line.slope >> bit & 1 for line in lines)
    ]
    return heap([*addends, (Word(entry[slopes.width :], intercepts), 0, 1)], 0, width)


class Squarer(BlockComponent[Squares]):
    """Each product of two bits occurs twice in a square, so it is added once, one place up."""

    def compute(self, m: Module) -> list[Value]:
        heaps = []
        for word, span, square in zip(
            self.inputs, self.input_ranges, self.output_ranges, strict=True
        ):
            addends = [(Word(word[bit], BIT), 2 * bit, 1) for bit in range(span.width)]
            addends += [
                (Word(word[low] & word[high], BIT), low + high + 1, _sign(span, high))
                for low, high in combinations(range(span.width), 2)
            ]
            heaps.append(heap(addends, 0, square.width))
        return compress(m, "add", heaps)
