"""The conditions that a score may use: round thresholds, and sets of categories."""

import math
from collections.abc import Mapping
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from hdlgen.circuit import CategoryColumn, Codes, Encoding, NumberColumn
from hdlgen.circuit.cost import CostModel

# A set of a port's levels is the bits of one word, and the top level is that of a missing cell.
MISSING = 62
FEW_VALUES, FEW_CATEGORIES = 12, 7
# Each window of the rows, in log-odds of their rank, offers its roundest value as a threshold.
WINDOW, STRIDE, REACH = 0.5, 0.125, 4.5
# A condition must hold on this share of the rows, and fail on as many.
LEAST_SHARE = 0.01
# Where cells are often missing, a condition that most values meet would score being measured.
OFTEN_MISSING, MOST_IF_OFTEN_MISSING = 0.02, 0.6


class Condition(NamedTuple):
    """A port's code is one of `members` or, with none, is at least `threshold` or `below` it."""

    port: int
    threshold: int = 0
    below: bool = False
    members: tuple[int, ...] = ()

    def holds(self, codes: Codes) -> NDArray[np.bool_]:
        if self.members:
            return np.isin(codes, self.members)
        return (codes >= self.threshold) != self.below

    def cost(self, encoding: Encoding, costs: CostModel) -> float:
        span = encoding.ports[self.port].span
        if self.members:
            return min(costs.conjunction(span.width * len(self.members)), costs.table(span.width))
        return costs.threshold(span, self.threshold)


class Feature(NamedTuple):
    """A port cut into levels, each of which starts at one of the codes `starts`.

    No condition holds where the port `flag` says that the cell is missing.
    """

    port: int
    flag: int | None
    starts: Codes
    conditions: list[Condition]
    # Whether every value may earn points, as it takes to score a peak in the middle.
    may_peak: bool = False

    def levels(self, codes: Codes) -> NDArray[np.int64]:
        levels = np.searchsorted(self.starts[1:], codes[:, self.port], "right")
        return levels if self.flag is None else np.where(codes[:, self.flag], MISSING, levels)

    def level_set(self, condition: Condition) -> int:
        return sum(1 << int(level) for level in np.flatnonzero(condition.holds(self.starts)))


def propose(
    encoding: Encoding,
    codes: Codes,
    is_positive: NDArray[np.bool_],
    rising: Mapping[str, set[bool]],
    score_missing: bool,
) -> list[Feature]:
    """The candidates. `rising` holds the directions that the risk must keep along a column."""
    features, least = [], max(1, math.ceil(LEAST_SHARE * len(codes)))
    for column in encoding.columns:
        assert isinstance(column, NumberColumn | CategoryColumn)
        port = encoding.wires[column.port]
        flag = encoding.wires[column.flag] if column.flag else None
        present = np.ones(len(codes), bool) if flag is None else codes[:, flag] == 0
        own = codes[present, port]
        if len(np.unique(own)) > 1:
            if isinstance(column, NumberColumn):
                cuts = round_thresholds(column, own)
                sides = [b for b in (False, True) if b not in rising.get(column.name, ())]
                starts = np.array([column.low, *cuts])
                conditions = [Condition(port, cut, below) for cut in cuts for below in sides]
            else:
                starts, sets = _category_sets(own, is_positive[present])
                conditions = [Condition(port, members=members) for members in sets]
            is_patchy = present.mean() < 1 - OFTEN_MISSING and not score_missing
            most = MOST_IF_OFTEN_MISSING * len(own) if is_patchy else len(own) - least
            kept = [c for c in conditions if least <= c.holds(own).sum() <= most]
            may_peak = flag is None and isinstance(column, NumberColumn)
            features += [Feature(port, flag, starts, kept, may_peak)] * bool(kept)
        if score_missing and flag is not None and least <= present.sum() <= len(codes) - least:
            features.append(Feature(flag, None, np.arange(2), [Condition(flag, 1)]))
    return features


def round_thresholds(column: NumberColumn, codes: Codes) -> list[int]:
    """Codes that begin at a round value in the column's own units, spread over the rows."""
    values = np.unique(codes)
    if len(values) <= FEW_VALUES:
        gaps = list(pairwise(values.tolist()))
    else:
        ranks = expit(np.arange(-REACH, REACH, STRIDE) + np.array([[-WINDOW / 2], [WINDOW / 2]]))
        lows, highs = np.quantile(codes, ranks, method="inverted_cdf")
        # A window that one common value fills stands for the gaps to either side of that value.
        places = np.searchsorted(values, lows[lows == highs])
        beside = np.unique(np.concatenate([places - 1, places]).clip(0, len(values) - 2))
        gaps = [(low, high) for low, high in zip(lows, highs, strict=True) if low < high]
        gaps += zip(values[beside], values[beside + 1], strict=True)
    lows, highs = np.array(sorted(set(gaps))).T
    cuts = np.unique(_roundest(column, lows + 1, highs)).tolist()
    return cuts if len(cuts) < MISSING else cuts[::2]


def _roundest(column: NumberColumn, lows: Codes, highs: Codes) -> Codes:
    """For each run of codes, one that starts at a multiple of the largest of 10, 5, 1, 0.5 ..."""
    middles = column.offset + column.step * (lows + highs) / 2
    top = math.ceil(math.log10(2 * np.abs(middles).max() + column.step * (highs - lows + 1).max()))
    exponents = range(top, math.floor(math.log10(column.step)) - 2, -1)
    units = np.array([float(f"{digit}e{power}") for power in exponents for digit in (5, 1)])
    values = np.rint(middles / units[:, None]) * units[:, None]
    codes = column.steps(values)
    # A value is a threshold only if a hair less has a lower code.
    fits = (lows <= codes) & (codes <= highs) & (column.steps(values - column.step / 1000) < codes)
    first = codes[fits.argmax(axis=0), np.arange(len(lows))]
    return np.where(fits.any(axis=0), first, (lows + highs) // 2).astype(np.int64)


def _category_sets(
    codes: Codes, is_positive: NDArray[np.bool_]
) -> tuple[Codes, list[tuple[int, ...]]]:
    """The levels, and every set of a few categories; of many, each alone and the riskiest ones."""
    counts = np.bincount(codes)
    common, starts = np.flatnonzero(counts), np.arange(len(counts))
    if len(counts) >= MISSING:
        # Only the commonest get a level each. Those between them share levels that never score.
        common = np.sort(common[np.argsort(-counts[common], kind="stable")[: MISSING // 2 - 1]])
        starts = np.unique([0, *common, *common + 1])
    members = common.tolist()
    if len(members) <= FEW_CATEGORIES:
        sizes = range(1, len(members))
        return starts, [chosen for size in sizes for chosen in combinations(members, size)]
    prior_rows = 10
    risks = (np.bincount(codes, is_positive) + prior_rows * is_positive.mean()) / (
        counts + prior_rows
    )
    ranked = sorted(members, key=lambda code: -risks[code])
    riskiest = [tuple(sorted(ranked[:size])) for size in range(2, len(ranked))]
    return starts, [(code,) for code in members] + riskiest
