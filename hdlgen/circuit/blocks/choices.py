"""Blocks that choose among their inputs."""

from collections.abc import Sequence

import numpy as np

from hdlgen.circuit.arrays import Values, magnitude, narrowed
from hdlgen.circuit.blocks.base import Block
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import BIT, Range


class _Voting(Block, frozen=True):
    """The base of the voting blocks: each output reads `voters` pairs of inputs."""

    voters: int

    def groups(self, input_count: int) -> list[slice]:
        """The inputs that decide each output."""
        size = 2 * self.voters
        self.require(size > 0 and input_count % size == 0, "each voter needs two inputs")
        return [slice(start, start + size) for start in range(0, input_count, size)]

    def pairs(self, inputs: Values) -> tuple[Values, Values]:
        """The first and the second of every pair, by output, voter and table row."""
        grouped = inputs.reshape(-1, self.voters, 2, inputs.shape[1])
        return grouped[:, :, 0], grouped[:, :, 1]


class MajorityVote(_Voting, frozen=True, tag="majority_vote"):
    """Each voter gives (p0, p1). An output is 1 where the p1 sum to more, and `tie` on a tie."""

    tie: int = 1

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require(self.tie in (0, 1), "a tie gives 0 or 1")
        return [BIT] * len(self.groups(len(inputs)))

    def evaluate(self, inputs: Values) -> Values:
        fits = magnitude(inputs) * self.voters < 2**62
        against, favour = self.pairs(inputs.astype(np.int64 if fits else object))
        return (favour.sum(axis=1) + self.tie > against.sum(axis=1)).astype(np.uint8)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return costs.full_adder * sum(span.width for span in inputs)


class WinnerTakesAll(_Voting, frozen=True, tag="winner_takes_all"):
    """Each voter gives (value, certainty). The most certain value wins, the first on a tie."""

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        return [Range.union(inputs[group][::2]) for group in self.groups(len(inputs))]

    def evaluate(self, inputs: Values) -> Values:
        values, certainties = self.pairs(inputs)
        return np.take_along_axis(values, certainties.argmax(axis=1)[:, None], axis=1)[:, 0]

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        bits = sum(span.width for span in inputs)
        return bits * (costs.multiplexer + costs.comparator / 2) * (self.voters - 1) // self.voters


class Argmax(Block, frozen=True, tag="argmax"):
    """The index of the largest input, the lowest on a tie."""

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require(inputs, "it needs an input")
        return [Range(0, len(inputs) - 1)]

    def evaluate(self, inputs: Values) -> Values:
        return inputs.argmax(axis=0)[None]

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        constants = sum(span.low == span.high for span in inputs)
        return costs.argmax(len(inputs), Range.union(inputs).width, constants)


class Override(Block, frozen=True, tag="override"):
    """Input 0, unless a later input is 1: the first such, input k + 1, gives `values[k]`."""

    values: tuple[int, ...]

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require(len(inputs) == len(self.values) + 1, "one value for each condition")
        self.require_bits(inputs[1:])
        return [Range.spanning([*inputs[0], *self.values])]

    def evaluate(self, inputs: Values) -> Values:
        chosen = inputs[:1]
        for condition, value in reversed(list(zip(inputs[1:], self.values, strict=True))):
            chosen = np.where(condition == 1, narrowed([value]), chosen)
        return chosen

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return costs.selection(constants=1) * len(self.values) * self.ranges(inputs)[0].width
