"""Skewed columns by rank, since distances mean nothing in a column that spans decades."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Encoding, NumberColumn

# A column is skewed if some fifth of its different values lies within this many deviations.
NARROWEST_FIFTH = 0.1
KNOTS = 256


@dataclass(frozen=True)
class RankScale:
    """For each skewed column's wire, some of its codes in order. A position is a rank."""

    knots: dict[int, NDArray[np.float64]]

    @classmethod
    def fitted(cls, encoding: Encoding, codes: NDArray[Any]) -> "RankScale":
        knots = {}
        for column in encoding.columns:
            # A byte is too narrow to span decades.
            if isinstance(column, NumberColumn) and (
                column.domain.width > 8 or not column.unscaled
            ):
                own = codes[:, wire := encoding.wires[column.port]].astype(np.float64)
                values = np.unique(own)
                fifth = max(2, len(values) // 5)
                spans = values[fifth:] - values[:-fifth]
                if spans.min(initial=np.inf) < NARROWEST_FIFTH * own.std():
                    places = np.linspace(0, len(values) - 1, min(len(values), KNOTS))
                    knots[wire] = values[places.round().astype(int)]
        return cls(knots)

    def ranks(self, wire: int, codes: NDArray[Any]) -> NDArray[Any]:
        """Any other wire's codes stay as they are."""
        knots = self.knots.get(wire)
        return codes if knots is None else np.interp(codes, knots, np.arange(len(knots)))

    def codes(self, wire: int, ranks: NDArray[Any]) -> NDArray[Any]:
        knots = self.knots.get(wire)
        return ranks if knots is None else np.interp(ranks, np.arange(len(knots)), knots)


UNRANKED = RankScale({})
