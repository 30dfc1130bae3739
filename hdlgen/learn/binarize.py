"""Tests that turn a column into bits: their type, the candidates for them, and their blocks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Builder, CategoryColumn, Codes, Encoding, Members, Range, Thresholds
from hdlgen.circuit.cost import CostModel

# Pairs of codes (below, above), between each of which one threshold is wanted.
Gaps = Iterable[tuple[int, int]]


class ColumnTest(NamedTuple):
    """Whether the code on a port is at least `code` or, with `equals`, is exactly that."""

    port: int
    code: int
    equals: bool = False

    def evaluate(self, codes: Codes) -> NDArray[np.bool_]:
        """The result for each of the port's codes."""
        return codes == self.code if self.equals else codes >= self.code

    def cost(self, encoding: Encoding, costs: CostModel) -> float:
        span = encoding.ports[self.port].span
        return costs.conjunction(span.width) if self.equals else costs.threshold(span, self.code)


def add_tests(builder: Builder, tests: Sequence[ColumnTest]) -> list[int]:
    """Add a block for the thresholds and one for the categories, and return each test's wire."""
    compared, matched = [t for t in tests if not t.equals], [t for t in tests if t.equals]
    thresholds = Thresholds(tuple(test.code for test in compared))
    members = Members(tuple((test.code,) for test in matched))
    wires = builder.add("tests", thresholds, [test.port for test in compared])
    wires += builder.add("categories", members, [test.port for test in matched])
    wire_of = dict(zip(compared + matched, wires, strict=True))
    return [wire_of[test] for test in tests]


@dataclass(frozen=True)
class Binarizer:
    """Proposes tests: the cheapest threshold in each gap, or one for each common category.

    `gaps(codes, max_thresholds)` places the thresholds. A category needs `min_rows` rows.
    """

    gaps: Callable[[Codes, int], Gaps]
    max_thresholds: int
    max_categories: int | None = None
    min_rows: float = 0

    def candidates(self, encoding: Encoding, port: int, codes: Codes) -> list[ColumnTest]:
        """The tests on one port, in rising order, given its code in each training row."""
        span = encoding.ports[port].span
        if isinstance(encoding.owners[port], CategoryColumn) and span.width > 1:
            counts = np.bincount(codes)
            common = np.argsort(-counts, kind="stable")[: self.max_categories].tolist()
            return [ColumnTest(port, c, True) for c in sorted(common) if counts[c] >= self.min_rows]
        gaps = self.gaps(codes, self.max_thresholds)
        cuts = {roundest_threshold(span, below + 1, above) for below, above in gaps}
        return [ColumnTest(port, cut) for cut in sorted(cuts)]


def roundest_threshold(span: Range, low: int, high: int) -> int:
    """The threshold from `low` to `high` with the most trailing zeros, which is the cheapest."""
    floor = span.full.low
    if low <= floor:
        return low
    shared_bits = ((low - floor - 1) ^ (high - floor)).bit_length() - 1
    return ((high - floor) >> shared_bits << shared_bits) + floor


def between_values(codes: Codes, most: int) -> Gaps:
    """Between neighbouring values, or between quantiles where there are too many."""
    values, counts = np.unique(codes, return_counts=True)
    if len(values) > most + 1:
        shares = np.cumsum(counts) / counts.sum()
        # Half go by quantile and half by rank, so that thin tails keep some thresholds.
        places = (shares + np.arange(len(values)) / len(values)) / 2
        inner = np.searchsorted(places, np.arange(1, most) / most)
        values = values[np.unique([0, *inner, len(values) - 1])]
    return pairwise(values.tolist())


def between_quantiles(codes: Codes, most: int, weights: NDArray[Any] | None = None) -> Gaps:
    """Slices of equal weight. They are wide, so each holds a very round threshold."""
    shares = np.linspace(0.02, 0.98, most + 1)
    edges = np.quantile(codes, shares, weights=weights, method="inverted_cdf")
    return pairwise(np.unique(edges).tolist())


def near_quantiles(codes: Codes, most: int) -> Gaps:
    """A quarter step to either side of evenly spaced quantiles, for a thermometer code."""
    values, counts = np.unique(codes, return_counts=True)
    if len(values) <= most + 1:
        return pairwise(values.tolist())
    # A value that many rows share counts as one level's worth, so it can't use up the others.
    below = np.cumsum(np.minimum(counts, max(1, len(codes) // most)))
    spacing = below[-1] / (most + 1)
    aims = spacing * np.arange(1, most + 1)
    firsts, lasts = (
        np.abs(below[:-1] - (aims + side * spacing)[:, None]).argmin(axis=1)
        for side in (-0.25, 0.25)
    )
    return zip(values[firsts].tolist(), values[lasts + 1].tolist(), strict=True)
