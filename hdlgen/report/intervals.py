"""95 % confidence intervals that keep their coverage with few rows, rare errors and groups."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import betaincinv, ndtri, stdtrit

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Ends = tuple[float, float]

TAIL = 0.025
Z = float(ndtri(1 - TAIL))
# Groups beyond this many are resampled in random bundles, which vary just as much in sum.
DRAWS, MOST_BUNDLES = 2000, 400
FEW = 3


def score(key: str, value: float | None, ends: Sequence[float] | None) -> dict[str, Any]:
    """A score and its interval as plain data."""
    return {
        key: None if value is None else float(value),
        f"{key}_interval": None if ends is None else [float(end) for end in ends],
    }


class Sample:
    """Rows that were drawn one by one or, with `groups`, a group at a time.

    Resampling gives each group a random weight (the Bayesian bootstrap). Each end also counts one
    group more, as bad or as good as can be, which stands for what so few groups may have missed.
    For independent hits and misses, that is Clopper and Pearson's exact interval.
    """

    def __init__(self, rows: int, groups: NDArray[Any] | None = None) -> None:
        self.groups = (
            np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        self.count = int(self.groups.max(initial=-1)) + 1
        self.is_grouped = self.count < rows

    def rate(self, key: str, hits: Mask, among: Mask) -> dict[str, Any]:
        """The share of the rows `among` that are hits."""
        found, rows = int(np.count_nonzero(hits & among)), int(np.count_nonzero(among))
        if not rows:
            return score(key, None, None)
        return score(
            key, found / rows, self._with_groups(_rate_interval(found, rows), hits, [among])
        )

    def mean_rate(self, key: str, hits: Mask, classes: Sequence[Mask]) -> dict[str, Any]:
        """The mean of the classes' shares of hits.

        Their Wilson intervals join in quadrature. That falls short above where small classes have
        few misses, so it is widened to a Wald interval with two hits and two misses added in all.
        """
        if not classes:
            return score(key, None, None)
        found = np.array([np.count_nonzero(hits & among) for among in classes])
        rows = np.array([np.count_nonzero(among) for among in classes])
        shares, count = found / rows, len(rows)
        below, above = (np.linalg.norm(end - shares) / count for end in _wilson(found, rows))
        adjusted = (found + 2 / count) / (rows + 4 / count)
        reach = Z * np.sqrt((adjusted * (1 - adjusted) / (rows + 4 / count)).sum()) / count
        low = min(shares.mean() - below, adjusted.mean() - reach)
        high = max(shares.mean() + above, adjusted.mean() + reach)
        ends = max(low, 0), min(high, 1)
        return score(key, shares.mean(), self._with_groups(ends, hits, classes))

    def mean(self, key: str, values: Floats, most: float) -> dict[str, Any]:
        """The mean of values from 0 up, of which an unseen one may be as large as `most`."""
        if len(values) < 2:
            return score(key, values.mean() if len(values) else None, None)
        return score(
            key, values.mean(), self._resampled(values, [np.ones(len(values), bool)], most)
        )

    def variance(self, influences: Floats) -> float:
        """That of an estimate which each row moves by its influence."""
        by_group = np.bincount(self.groups, influences)
        spread = max(by_group @ by_group, influences @ influences)
        return float(spread * self.count / max(1, self.count - 1))

    @property
    def reach(self) -> float:
        """The number of standard errors to either side."""
        return float(stdtrit(max(1, self.count - 1), 1 - TAIL))

    def effective_rows(self, among: Mask) -> float:
        """How many independent rows these are worth, if a group's rows were all alike."""
        sizes = np.bincount(self.groups[among])
        return float(sizes.sum() ** 2 / (sizes @ sizes))

    def _with_groups(self, ends: Ends, hits: Mask, classes: Sequence[Mask]) -> Ends:
        if not self.is_grouped:
            return ends
        low, high = self._resampled(hits.astype(np.float64), classes, 1)
        return min(low, ends[0]), max(high, ends[1])

    def _resampled(self, values: Floats, classes: Sequence[Mask], most: float) -> Ends:
        """For the mean of the classes' means. The extra group joins the class with the fewest."""
        weights, bundles = _weights(), min(self.count, MOST_BUNDLES)
        sums, sizes = (
            np.array([np.bincount(self._bundles, own * among, bundles) for among in classes])
            @ weights[1 : bundles + 1]
            for own in (values, 1.0)
        )
        worth = [self.effective_rows(among) for among in classes]
        weakest = int(np.argmin(worth))
        extra = np.zeros_like(sizes)
        extra[weakest] = weights[0] * classes[weakest].sum() / worth[weakest]
        lows, highs = (((sums + end * extra) / (sizes + extra)).mean(axis=0) for end in (0, most))
        return float(np.quantile(lows, TAIL)), float(np.quantile(highs, 1 - TAIL))

    @cached_property
    def _bundles(self) -> NDArray[np.int64]:
        return (np.random.default_rng(0).permutation(self.count) % MOST_BUNDLES)[self.groups]


def auc_interval(
    auc: float, sizes: Sequence[tuple[float, float]], variance: float, reach: float
) -> Ends:
    """Newcombe's score interval for the mean AUC of some (positive, negative) numbers of rows.

    It assumes a shape for the ROC curve, so it is widened where the rows show more `variance`.
    """
    positive, negative = np.array(sizes).T
    pairs = (positive + negative) / 2 - 1

    def modelled(value: float) -> float:
        shape = 1 + pairs * ((1 - value) / (2 - value) + value / (1 + value))
        return float((value * (1 - value) * shape / (positive * negative)).sum() / len(sizes) ** 2)

    widening = max(1.0, variance / modelled(auc)) if 0 < auc < 1 else 1.0

    def excess(value: float) -> float:
        return (value - auc) ** 2 - reach**2 * widening * modelled(value)

    inner = float(np.clip(auc, 1e-12, 1 - 1e-12))
    return brentq(excess, 0, inner) if auc > 0 else 0, brentq(excess, inner, 1) if auc < 1 else 1


def _wilson(hits: Any, rows: Any) -> tuple[Any, Any]:
    centre = (hits + Z * Z / 2) / (rows + Z * Z)
    reach = Z * np.sqrt(hits * (rows - hits) / rows + Z * Z / 4) / (rows + Z * Z)
    return centre - reach, centre + reach


def _rate_interval(hits: int, rows: int) -> Ends:
    """Wilson's, except for an end beside a count of 0 to 3: it is too short there, so is exact."""
    low, high = _wilson(hits, rows)
    if hits <= FEW:
        low = betaincinv(hits, rows - hits + 1, TAIL) if hits else 0
    if rows - hits <= FEW:
        high = betaincinv(hits + 1, rows - hits, 1 - TAIL) if hits < rows else 1
    return low, high


@cache
def _weights() -> Floats:
    return np.random.default_rng(0).exponential(size=(MOST_BUNDLES + 1, DRAWS))
