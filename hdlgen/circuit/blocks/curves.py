"""Blocks that take each word through the same function, such as a network's activation."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hdlgen.circuit.arrays import Values, magnitude, narrowed
from hdlgen.circuit.blocks.base import Block
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import Range


class Segment(NamedTuple):
    """The line `slope * x + intercept`, for the x in `span`."""

    span: Range
    slope: int
    intercept: int

    @property
    def values(self) -> Range:
        first, last = (self.slope * end + self.intercept for end in self.span)
        return Range(min(first, last), max(first, last))


class PiecewiseLinear(Block, frozen=True, tag="piecewise_linear"):
    """A table of lines: output k is `(slopes[s] * input k + intercepts[s]) >> shift`.

    s is the number of the rising `starts` that input k is at or above, so there is one more line
    than there are starts. In hardware: comparators, a table, and one multiplier.
    """

    starts: tuple[int, ...]
    slopes: tuple[int, ...]
    intercepts: tuple[int, ...]
    shift: int

    def segments(self, span: Range) -> list[Segment]:
        """The lines that an input of this range can meet."""
        edges = pairwise([span.low, *self.starts, span.high + 1])
        spans = (Range(max(start, span.low), min(stop - 1, span.high)) for start, stop in edges)
        lines = map(Segment, spans, self.slopes, self.intercepts)
        return [line for line in lines if line.span.low <= line.span.high]

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require(len(self.slopes) == len(self.intercepts), "one intercept for each slope")
        self.require(len(self.slopes) == len(self.starts) + 1, "a start between each two lines")
        self.require(all(one < next for one, next in pairwise(self.starts)), "starts must rise")
        self.require_shifts([self.shift])

        @cache
        def reach(span: Range) -> Range:
            low, high = Range.union(line.values for line in self.segments(span))
            return Range(low >> self.shift, high >> self.shift)

        return list(map(reach, inputs))

    def evaluate(self, inputs: Values) -> Values:
        starts, slopes, intercepts = map(narrowed, (self.starts, self.slopes, self.intercepts))
        bound = max(1, magnitude(inputs)) * max(1, magnitude(slopes)) + magnitude(intercepts)
        words = inputs.astype(np.int64 if bound < 2**62 else object, copy=False)
        lines = np.searchsorted(starts, words, "right")
        return (slopes[lines] * words + intercepts[lines]) >> narrowed([self.shift])

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        @cache
        def one(span: Range) -> float:
            lines = self.segments(span)
            slopes = Range.spanning(line.slope for line in lines)
            intercepts = Range.spanning(line.intercept for line in lines)
            table_bits = (len(lines) - 1) * (slopes.width + intercepts.width) // 2
            digits = sum(any(line.slope >> at & 1 for line in lines) for at in range(slopes.width))
            tests = sum(costs.threshold(span, line.span.low) for line in lines[1:])
            products = digits * span.width * (span.low < span.high)
            return tests + costs.gate * table_bits + costs.full_adder * products

        return sum(map(one, inputs))


class Squares(Block, frozen=True, tag="squares"):
    """Output k is input k times itself."""

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        return [Range(span.clip(0) ** 2, max(span.low**2, span.high**2)) for span in inputs]

    def evaluate(self, inputs: Values) -> Values:
        words = inputs.astype(np.int64 if magnitude(inputs) < 2**31 else object, copy=False)
        return words * words

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        widths = ((span.high - span.low).bit_length() for span in inputs)
        return sum(width * (width - 1) // 2 for width in widths) * (costs.gate + costs.full_adder)
