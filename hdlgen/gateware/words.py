"""Components that look at one word at a time."""

from amaranth import Cat, Const, Module, Value

from hdlgen.circuit import BitFields, Members, Range, Thresholds
from hdlgen.gateware.base import BlockComponent, constant


def at_least(word: Value, span: Range, threshold: int) -> Value:
    if not span.low < threshold <= span.high:
        return Const(int(threshold <= span.low), 1)
    return word if span == (0, 1) else word >= constant(threshold, span)


class ThresholdTests(BlockComponent[Thresholds]):
    """A comparator with a constant for each input."""

    def compute(self, m: Module) -> list[Value]:
        return list(map(at_least, self.inputs, self.input_ranges, self.block.thresholds))


class MemberTests(BlockComponent[Members]):
    """For each input, whether it is one of some codes."""

    def compute(self, m: Module) -> list[Value]:
        pairs = zip(self.inputs, self.block.sets, strict=True)
        return [Cat(word == code for code in codes).any() for word, codes in pairs]


class FieldSelect(BlockComponent[BitFields]):
    """Some bits of each input. Wires only."""

    def compute(self, m: Module) -> list[Value]:
        pairs = zip(self.inputs, self.block.starts, strict=True)
        return [word.shift_right(start) for word, start in pairs]
