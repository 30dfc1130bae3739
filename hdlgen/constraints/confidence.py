"""How sure a count of misses makes a floor on recall (Tong, Feng and Li, 2018).

A cut-off that lets m of n unseen rows slip has a true recall below the floor no more often than n
rows would show m misses or fewer at exactly that floor.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from hdlgen.data.dataset import Dataset
from hdlgen.report.intervals import Sample


class Evidence(NamedTuple):
    """A class's rows, and how many independent ones they are worth if a group's are all alike."""

    rows: int
    worth: float

    @classmethod
    def of(cls, data: Dataset, index: int) -> "Evidence":
        own = data.targets == index
        worth = Sample(len(data), data.groups).effective_rows(own) if own.any() else 0.0
        return cls(int(np.count_nonzero(own)), worth)

    def confidence(self, misses: int, floor: float) -> float:
        """The probability that recall on new rows is at least the floor."""
        if misses >= self.rows:
            return 0.0
        missed = self.worth * misses / self.rows
        return float(1 - betainc(self.worth - missed, missed + 1, floor))


def rows_needed(floor: float, confidence: float) -> int:
    """The fewest rows that can give this confidence, which they do if none is missed."""
    return math.ceil(math.log1p(-confidence) / math.log(floor) - 1e-9)
