"""What a circuit's measurements cost: choose the columns that a budget can pay for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hdlgen.circuit import CategoryColumn, ClassOutput
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding
from hdlgen.errors import CheckError, InputError, listed, option, unknown_name
from hdlgen.progress import log

Columns = frozenset[str]

MOST_ROWS, MOST_TERMS = 5_000, 1_500
BEAM = 16
# A forest's error is noisy, so another set must cut it by this share to beat the additive choice.
CLEAR_GAIN = 0.08
KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
MOST_CATEGORIES = 30
# Prices are decimals, so a sum that is the budget exactly may come out a hair above it.
SLACK = 1e-9


@dataclass(frozen=True)
class Prices:
    """The price of measuring each column, and the `most` that a circuit's columns may cost.

    A column with no price is free, and one that is read many times is paid for once.
    """

    by_column: Mapping[str, float]
    most: float | None

    def total(self, columns: Collection[str]) -> float:
        return float(f"{sum(self.by_column.get(name, 0) for name in sorted(columns)):.12g}")

    def unaffordable(self, data: Dataset, needed: Collection[str], seed: int) -> Columns:
        """The columns to do without, so that the rest, with those `needed`, predict best."""
        for name in self.by_column:
            if name not in data.features:
                raise unknown_name("column", name, data.features.columns)
        priced = frozenset(name for name, price in self.by_column.items() if price)
        if self._affords(priced):
            return frozenset()
        if not isinstance(data.output, ClassOutput):
            raise InputError(f"{option('max_cost')} needs classes; leave it out for regression")
        if not self._affords(needed):
            raise InputError(
                f"the {option('rules')} columns {listed(sorted(priced & {*needed}))} cost "
                f"{self.total(needed):g}, beyond {option('max_cost', self.most)}; raise that, or "
                "drop a rule"
            )
        free = frozenset(data.features.columns) - priced | {*needed}
        if not (free or any(self._affords([name]) for name in priced)):
            raise InputError(
                f"{option('max_cost', self.most)} pays for no column: the cheapest costs "
                f"{min(self.by_column.values()):g}"
            )
        log.info("choosing the columns that %s pays for", option("max_cost", self.most))
        with threadpool_limits(1):  # sums split among threads round differently
            return priced - self._best(_Predictors(data, seed), free, sorted(priced - free))

    def summary(self, columns: Collection[str]) -> dict[str, Any]:
        """What the columns that the AIG reads cost."""
        if not self._affords(columns):
            raise CheckError(
                "the circuit reads a column beyond its budget; this is a fault in hdlgen"
            )
        priced = {name: price for name, price in self.by_column.items() if name in columns}
        return {"cost": self.total(columns), "max_cost": self.most, "priced_columns": priced}

    def _affords(self, columns: Collection[str]) -> bool:
        return self.most is None or self.total(columns) <= self.most + SLACK

    def _best(self, predictors: "_Predictors", free: Columns, priced: list[str]) -> Columns:
        """A beam search on an additive model proposes a set. A forest proposes more, and judges."""
        beam, full = [free], set[Columns]()
        while beam:
            grown = {
                chosen: [
                    chosen | {n} for n in priced if n not in chosen and self._affords(chosen | {n})
                ]
                for chosen in beam
            }
            full |= {chosen for chosen, larger in grown.items() if not larger}
            sets = sorted({each for larger in grown.values() for each in larger}, key=sorted)
            error = {each: predictors.additive_error(each) for each in (free, *sets)}
            # Half go by gain and half by gain for the price, so that cheap columns add up too.
            by_value = sorted(sets, key=lambda s: (error[s] - error[free]) / self.total(s - free))
            beam = list(
                dict.fromkeys(
                    sorted(sets, key=error.__getitem__)[: BEAM // 2] + by_value[: BEAM // 2]
                )
            )
        additive = min(sorted(full, key=sorted), key=predictors.additive_error)
        # An additive model can't see columns that only matter together.
        importance, weights = predictors.importances(), {additive: 1 - CLEAR_GAIN}
        for power in (0, 1):
            chosen = free
            for name in sorted(priced, key=lambda n: -importance[n] / self.by_column[n] ** power):
                chosen = chosen | {name} if self._affords(chosen | {name}) else chosen
            weights.setdefault(chosen, 1)
        if len(weights) == 1:
            return additive
        return min(weights, key=lambda chosen: weights[chosen] * predictors.forest_error(chosen))


class _Predictors:
    """Quick float models of the labels from any set of columns. Every class weighs the same."""

    def __init__(self, data: Dataset, seed: int) -> None:
        counts = np.bincount(data.targets)[data.targets]
        rng, self.seed = np.random.default_rng(seed), seed
        rows = rng.choice(
            len(data), min(MOST_ROWS, len(data)), replace=False, p=_shares(1 / counts)
        )
        data = data.take(np.sort(rows))
        classes, self.targets, counts = np.unique(data.targets, False, True, True)
        self.weights = len(data) * _shares(1 / counts[self.targets])
        self.truth = np.eye(len(classes))[self.targets]
        encoding = fit_encoding(data.features)
        codes, self.names = encoding.encode(data.features), [c.name for c in encoding.owners]
        self.codes = codes.astype(np.float32)
        knots = KNOTS if len(KNOTS) * len(self.names) <= MOST_TERMS else ()
        terms = [
            _terms(own, knots, isinstance(column, CategoryColumn))
            for own, column in zip(codes.T, encoding.owners, strict=True)
        ]
        self.owners = np.repeat(self.names, list(map(len, terms)))
        design = np.concatenate(terms).T
        design = (design - _shares(self.weights) @ design) * np.sqrt(self.weights)[:, None]
        labels = (self.truth - _shares(self.weights) @ self.truth) * np.sqrt(self.weights)[:, None]
        self.gram, self.overlaps, self.spread = (
            design.T @ design,
            design.T @ labels,
            (labels**2).sum(),
        )

    def additive_error(self, columns: Columns) -> float:
        """Generalised cross-validation's estimate of the squared error on new rows."""
        own = np.flatnonzero(np.isin(self.owners, list(columns)))
        gram, overlaps = self.gram[np.ix_(own, own)] + np.eye(len(own)), self.overlaps[own]
        explained = (np.linalg.solve(gram, overlaps) * overlaps).sum()
        return float((self.spread - explained) / max(0.1, 1 - len(own) / len(self.truth)) ** 2)

    def importances(self) -> dict[str, float]:
        found = dict.fromkeys(self.names, 0.0)
        forest = self._forest(frozenset(self.names))
        for name, share in zip(self.names, forest.feature_importances_, strict=True):
            found[name] += share
        return found

    def forest_error(self, columns: Columns) -> float:
        """The squared error on the rows that each tree left out."""
        shares = self._forest(columns).oob_decision_function_ / self.truth.mean(axis=0)
        shares /= shares.sum(axis=1, keepdims=True)
        return float(self.weights @ ((shares - self.truth) ** 2).sum(axis=1))

    def _forest(self, columns: Columns) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            60, min_samples_leaf=5, oob_score=True, random_state=self.seed
        )
        own = np.isin(self.names, list(columns))
        # With weights, a rare class's rows would be drawn for every tree, and never left out.
        return forest.fit(self.codes[:, own], self.targets)


def _shares(weights: NDArray[Any]) -> NDArray[np.float64]:
    return weights / weights.sum()


def _terms(codes: NDArray[Any], knots: tuple[float, ...], is_category: bool) -> NDArray[np.float64]:
    """For a category, whether it is each of the common ones; for a number, its rank and steps."""
    if is_category:
        common = np.argsort(-np.bincount(codes), kind="stable")[:MOST_CATEGORIES]
        return (codes == common[:, None]).astype(np.float64)
    ranks = np.searchsorted(np.sort(codes), codes) / len(codes)
    edges = np.unique(np.quantile(codes, knots, method="lower"))
    return np.vstack([ranks, codes > edges[edges < codes.max(), None]])
