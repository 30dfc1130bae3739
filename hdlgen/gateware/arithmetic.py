"""Components that add, multiply and rescale."""

from collections.abc import Sequence
from itertools import groupby
from operator import add

from amaranth import Const, Module, Mux, Value
from amaranth.hdl import ShapeLike

from hdlgen.circuit import Neurons, Range, Requantise, WeightedSums
from hdlgen.circuit.adders import Addend, plan_adders
from hdlgen.gateware.base import BlockComponent, balanced, constant, named
from hdlgen.gateware.compressor import Column, Word, compress, heap
from hdlgen.gateware.words import at_least


def requantise(word: Value, span: Range, shift: int, limits: Range) -> Value:
    """Shift right and clip, with no logic for a limit that the word can't pass."""
    shifted, span = word.shift_right(shift), Range(span.low >> shift, span.high >> shift)
    result = Range(limits.clip(span.low), limits.clip(span.high))
    if result.low == result.high:
        return constant(result.low, result)
    clipped = shifted
    if span.high > limits.high:
        clipped = Mux(
            at_least(shifted, span, limits.high + 1), constant(limits.high, result), clipped
        )
    if span.low < limits.low:
        clipped = Mux(at_least(shifted, span, limits.low), clipped, constant(limits.low, result))
    return clipped


class Requantiser(BlockComponent[Requantise]):
    """A right shift and saturation for each input."""

    def compute(self, m: Module) -> list[Value]:
        block = self.block
        return list(map(requantise, self.inputs, self.input_ranges, block.shifts, block.limits))


class NeuronLayer(BlockComponent[Neurons]):
    """For each neuron: constant multipliers, an accumulator, a shift, and ReLU with saturation."""

    def compute(self, m: Module) -> list[Value]:
        block, outputs = self.block, []
        for index, span in enumerate(block.accumulator_ranges(self.input_ranges)):
            pairs = zip(self.inputs, block.weights[index], strict=True)
            products = [word * weight for word, weight in pairs if weight]
            total = balanced([*products, Const(block.biases[index])], add)
            accumulator = named(m, f"accumulator{index}", total, span)
            outputs.append(requantise(accumulator, span, block.shift, Range(block.low, block.high)))
        return outputs


class Neuron(NeuronLayer):
    """One neuron: `outputs[0]` is `(weights . inputs + bias) >> shift`, clipped to `low..high`."""

    def __init__(
        self,
        weights: Sequence[int],
        bias: int,
        inputs: Sequence[Range | ShapeLike],
        *,
        shift: int,
        high: int,
        low: int = 0,
    ) -> None:
        super().__init__(
            Neurons((tuple(map(int, weights)),), (int(bias),), shift, low, high), inputs
        )


class SumNetwork(BlockComponent[WeightedSums]):
    """Weighted sums from shifts, shared subexpressions and compressor trees."""

    def compute(self, m: Module) -> list[Value]:
        plan = plan_adders(self.block.terms, tuple(self.input_ranges))
        words = dict(enumerate(map(Word, self.inputs, self.input_ranges)))

        def heap_of(addends: Sequence[Addend], bias: int, span: Range) -> list[Column]:
            shifted = [(words[word], shift, sign) for word, shift, sign in addends]
            return heap(shifted, bias, span.width)

        # Shared sums of one depth don't read each other, so they are compressed together.
        depths = [0] * len(words)
        for addends in plan.shared:
            depths.append(1 + max(depths[addend.word] for addend in addends))
        shared = dict(enumerate(plan.shared, len(words)))
        for depth, group in groupby(sorted(shared, key=depths.__getitem__), depths.__getitem__):
            members = list(group)
            heaps = [heap_of(shared[word], 0, plan.ranges[word]) for word in members]
            for word, total in zip(members, compress(m, f"share{depth}_", heaps), strict=True):
                span = plan.ranges[word]
                words[word] = Word(named(m, f"shared{word}", total, span), span)
        heaps = list(map(heap_of, plan.sums, self.block.biases, self.output_ranges))
        return compress(m, "add", heaps)
