"""Blocks that add, multiply and rescale."""

from collections.abc import Iterable, Sequence

import numpy as np

from hdlgen.circuit.adders import plan_adders
from hdlgen.circuit.arrays import Values, exact_product, narrowed
from hdlgen.circuit.blocks.base import Block
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import Range

# With more of its weights in use than this, one matrix product is faster than a sum at a time.
DENSE_SHARE = 0.1


def sum_range(terms: Iterable[tuple[int, int]], bias: int, inputs: Sequence[Range]) -> Range:
    """The range of a bias plus (input, weight) terms."""
    ends = [sorted(end * weight for end in inputs[index]) for index, weight in terms]
    return Range(bias + sum(low for low, _ in ends), bias + sum(high for _, high in ends))


def _requantised(span: Range, shift: int, limits: Range) -> Range:
    return Range(limits.clip(span.low >> shift), limits.clip(span.high >> shift))


def _clipped_bits(span: Range, shift: int, limits: Range) -> int:
    sides = (span.low >> shift < limits.low) + (span.high >> shift > limits.high)
    return sides * max(1, span.width - shift)


class WeightedSums(Block, frozen=True, tag="weighted_sums"):
    """Output k is `biases[k]` plus the (input, weight) products in `terms[k]`, exactly.

    In hardware: shifts, shared subexpressions and compressor trees.
    """

    terms: tuple[tuple[tuple[int, int], ...], ...]
    biases: tuple[int, ...]

    @classmethod
    def dense(cls, weights: Iterable[Iterable[int]], biases: Iterable[int]) -> "WeightedSums":
        """From a matrix with a row for each output."""
        terms = [tuple((i, int(w)) for i, w in enumerate(row) if w) for row in weights]
        return cls(tuple(terms), tuple(map(int, biases)))

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require(len(self.terms) == len(self.biases), "one bias for each sum")
        self.require_indices((index for row in self.terms for index, _ in row), len(inputs))
        pairs = zip(self.terms, self.biases, strict=True)
        return [sum_range(row, bias, inputs) for row, bias in pairs]

    def evaluate(self, inputs: Values) -> Values:
        if DENSE_SHARE * len(self.terms) * len(inputs) < sum(map(len, self.terms)):
            matrix = [[0] * len(inputs) for _ in self.terms]
            for dense, row in zip(matrix, self.terms, strict=True):
                for index, weight in row:
                    dense[index] += weight
            return exact_product(narrowed(matrix), inputs, narrowed(self.biases))
        sums = []
        for row, bias in zip(self.terms, self.biases, strict=True):
            weights = narrowed([[weight for _, weight in row]])
            sums.append(exact_product(weights, inputs[[i for i, _ in row]], narrowed([bias])))
        return np.concatenate(sums)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return plan_adders(self.terms, tuple(inputs)).cost(costs)


class Requantise(Block, frozen=True, tag="requantise"):
    """Output k is input k shifted right (rounding down), then clipped to `lows[k]..highs[k]`.

    With a low of 0 this is a ReLU.
    """

    shifts: tuple[int, ...]
    lows: tuple[int, ...]
    highs: tuple[int, ...]

    @property
    def limits(self) -> list[Range]:
        return list(map(Range, self.lows, self.highs))

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require_one_each(inputs, self.shifts, self.lows, self.highs)
        self.require_shifts(self.shifts)
        self.require(all(low <= high for low, high in self.limits), "a low exceeds its high")
        return list(map(_requantised, inputs, self.shifts, self.limits))

    def evaluate(self, inputs: Values) -> Values:
        shifts, lows, highs = (narrowed(f)[:, None] for f in (self.shifts, self.lows, self.highs))
        return np.minimum(np.maximum(inputs >> shifts, lows), highs)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return costs.gate * sum(map(_clipped_bits, inputs, self.shifts, self.limits))


class Neurons(Block, frozen=True, tag="neurons"):
    """A layer of plain neurons: `(weights @ inputs + biases) >> shift`, clipped to `low..high`.

    In hardware: one constant multiplier for each weight, and an accumulator that can't overflow.
    """

    weights: tuple[tuple[int, ...], ...]
    biases: tuple[int, ...]
    shift: int
    low: int
    high: int

    def accumulator_ranges(self, inputs: Sequence[Range]) -> list[Range]:
        pairs = zip(self.weights, self.biases, strict=True)
        return [sum_range(enumerate(row), bias, inputs) for row, bias in pairs]

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require(len(self.weights) == len(self.biases), "one bias for each neuron")
        self.require_one_each(inputs, *self.weights)
        self.require_shifts([self.shift])
        self.require(self.low <= self.high, "low exceeds high")
        limits = Range(self.low, self.high)
        return [_requantised(span, self.shift, limits) for span in self.accumulator_ranges(inputs)]

    def evaluate(self, inputs: Values) -> Values:
        sums = exact_product(narrowed(self.weights), inputs, narrowed(self.biases))
        low, high = narrowed([[self.low], [self.high]])
        return np.minimum(np.maximum(sums >> self.shift, low), high)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        partial_bits = sum(
            abs(weight).bit_count() * span.width
            for row in self.weights
            for weight, span in zip(row, inputs, strict=True)
        )
        return costs.full_adder * partial_bits
