"""Components that slide a window over an image, unrolled: each place has logic of its own."""

from itertools import count

from amaranth import Module, Mux, Value

from hdlgen.circuit import Convolution, MaxPool, Range
from hdlgen.gateware.arithmetic import SumNetwork, requantise
from hdlgen.gateware.base import BlockComponent, balanced, constant, named
from hdlgen.gateware.compressor import Word


class Convolver(BlockComponent[Convolution]):
    """For each place of the window: the filters' sums, a shift and saturation."""

    def compute(self, m: Module) -> list[Value]:
        (sums, clip), outputs = self.block.at_one_place(), list[Value]()
        fills = [Range(fill, fill) for fill in self.block.fills]
        words = [*self.inputs, *(constant(span.low, span) for span in fills)]
        spans = [*self.input_ranges, *fills]
        for place, patch in enumerate(self.block.patches()):
            m.submodules[f"place{place}"] = adders = SumNetwork(sums, [spans[at] for at in patch])
            m.d.comb += [port.eq(words[at]) for port, at in zip(adders.inputs, patch, strict=True)]
            outputs += map(
                requantise, adders.outputs, adders.output_ranges, clip.shifts, clip.limits
            )
        return outputs


class MaxPooler(BlockComponent[MaxPool]):
    """A tree of comparators and multiplexers for each output."""

    def compute(self, m: Module) -> list[Value]:
        words, numbers = list(map(Word, self.inputs, self.input_ranges)), count()

        def larger(one: Word, other: Word) -> Word:
            span = Range(*map(max, one.span, other.span))
            value = Mux(other.value > one.value, other.value, one.value)
            return Word(named(m, f"larger{next(numbers)}", value, span), span)

        contenders = ([words[at] for at in each] for each in self.block.contenders())
        return [balanced(each, larger).value for each in contenders]
