"""The rows and candidate conditions of a search, laid out to sum over all candidates at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hdlgen.circuit import Codes
from hdlgen.learn.logistic import Floats
from hdlgen.learn.score.conditions import MISSING, Feature

LEVELS = MISSING + 1


class ScoreProblem:
    """`positive` and `negative` are each row's weight in either class. A real row weighs about 1.

    A line is the number of one of the `conditions`.
    """

    def __init__(
        self, features: Sequence[Feature], codes: Codes, positive: Floats, negative: Floats
    ) -> None:
        self.positive, self.negative = positive, negative
        self.conditions = [c for feature in features for c in feature.conditions]
        self.feature_of = np.repeat(np.arange(len(features)), [len(f.conditions) for f in features])
        self._sets = np.array([f.level_set(c) for f in features for c in f.conditions], np.int64)
        self._levels = np.array([f.levels(codes) for f in features], np.int64).reshape(
            -1, len(codes)
        )
        seen = [np.unique(levels[levels < MISSING]) for levels in self._levels]
        self._all_levels = np.array([(1 << levels).sum() for levels in seen], np.int64)
        self._may_peak = np.array([feature.may_peak for feature in features], bool)[self.feature_of]
        bins = self._levels + LEVELS * np.arange(len(features))[:, None]
        rows = np.tile(np.arange(len(codes)), len(features))
        shape = (LEVELS * len(features), len(codes))
        self._rows_in_bins = csr_array((np.ones(bins.size), (bins.ravel(), rows)), shape)
        lines, levels = np.nonzero(self._sets[:, None] >> np.arange(LEVELS) & 1)
        places = (lines, LEVELS * self.feature_of[lines] + levels)
        self._bins_in_lines = csr_array((np.ones(len(lines)), places), (len(self._sets), shape[0]))

    def truth(self, lines: Sequence[int]) -> NDArray[np.int64]:
        """1 where a condition holds, by line and row."""
        chosen = np.array(lines, np.int64)
        return self._sets[chosen, None] >> self._levels[self.feature_of[chosen]] & 1

    def sums(self, values: Any) -> Floats:
        """For each condition, the sum of each column of `values` over the rows where it holds."""
        binned = self._rows_in_bins @ values
        return self._bins_in_lines @ (
            binned if isinstance(binned, np.ndarray) else binned.toarray()
        )

    def may_join(self, lines: Sequence[int]) -> NDArray[np.bool_]:
        """The new conditions that leave a value with no points, for missing cells to count as."""
        chosen, scoring = np.array(lines, np.int64), np.zeros_like(self._all_levels)
        np.bitwise_or.at(scoring, self.feature_of[chosen], self._sets[chosen])
        allowed = (self._all_levels & ~scoring)[self.feature_of] & ~self._sets != 0
        allowed |= self._may_peak
        # A line and its opposite would give every row points.
        opposite = self._all_levels[self.feature_of] & ~self._sets
        for line in lines:
            allowed &= (self.feature_of != self.feature_of[line]) | (opposite != self._sets[line])
        allowed[chosen] = False
        return allowed
