"""Blocks that look at one word at a time."""

from collections.abc import Sequence

import numpy as np

from hdlgen.circuit.arrays import Values, narrowed
from hdlgen.circuit.blocks.base import Block
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import BIT, Range


class Thresholds(Block, frozen=True, tag="thresholds"):
    """Output k is 1 where input k is at least `thresholds[k]`."""

    thresholds: tuple[int, ...]

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require_one_each(inputs, self.thresholds)
        return [BIT] * len(inputs)

    def evaluate(self, inputs: Values) -> Values:
        return (inputs >= narrowed(self.thresholds)[:, None]).astype(np.uint8)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return sum(map(costs.threshold, inputs, self.thresholds))


class Members(Block, frozen=True, tag="members"):
    """Output k is 1 where input k is one of the codes in `sets[k]`."""

    sets: tuple[tuple[int, ...], ...]

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require_one_each(inputs, self.sets)
        return [BIT] * len(inputs)

    def evaluate(self, inputs: Values) -> Values:
        pairs = zip(inputs, self.sets, strict=True)
        return np.array([np.isin(row, narrowed(codes)) for row, codes in pairs], np.uint8)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        pairs = zip(inputs, self.sets, strict=True)
        return sum(costs.conjunction(span.width * len(codes)) for span, codes in pairs)


class BitFields(Block, frozen=True, tag="bit_fields"):
    """Output k is `widths[k]` bits of input k's two's complement from `starts[k]` up, unsigned."""

    starts: tuple[int, ...]
    widths: tuple[int, ...]

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require_one_each(inputs, self.starts, self.widths)
        self.require_shifts([*self.starts, *(width - 1 for width in self.widths)])
        return [Range.of_width(width) for width in self.widths]

    def evaluate(self, inputs: Values) -> Values:
        masks = narrowed([(1 << width) - 1 for width in self.widths])
        return (inputs >> narrowed(self.starts)[:, None]) & masks[:, None]

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return 0
