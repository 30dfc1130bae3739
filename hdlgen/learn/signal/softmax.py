"""The linear model by which features are judged, and what a further column would gain it."""

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve

from hdlgen.learn.signal.kernels import Array

# The penalty on squared weights, for a total row weight of 1: this, plus so much for each row.
RIDGE, RIDGE_ROWS = 2e-3, 1.0
# The best of thousands of candidates looks better than it is. So a gain is discounted unless it is
# well over this many times its scatter between groups, and so many more for each choice in it.
DOUBT, DOUBT_A_CHOICE = 2.0, 2.0
MOST_CLUSTERS, FEWEST_GROUPS = 32, 3
CURVATURE_ROWS = 1500
NEWTON_STEPS = 6


def row_weights(targets: Array, groups: Array | None, shares: Array | None) -> Array:
    """Weights that sum to 1, by which each class has its share, or else all have the same.

    Many rows of one class from one group say less than their number.
    """
    weights = np.ones(len(targets))
    if groups is not None:
        cells = pd.factorize(pd.factorize(groups)[0] * (targets.max() + 1) + targets)[0]
        sizes = np.bincount(cells)
        weights /= np.sqrt(sizes[cells] + np.median(sizes) / 4)
    weights *= (1 if shares is None else shares[targets]) / np.bincount(targets, weights)[targets]
    return (weights / weights.sum()).astype(np.float32)


def clusters_of(targets: Array, groups: Array | None, seed: int) -> Array:
    """A few sets of whole groups. A class with too few groups to compare is dealt out by rows."""
    rng = np.random.default_rng(seed)
    dealt = rng.integers(MOST_CLUSTERS, size=len(targets))
    if groups is None:
        return dealt
    numbers = pd.factorize(groups)[0]
    clusters = (rng.permutation(numbers.max() + 1) % MOST_CLUSTERS)[numbers]
    counts = pd.Series(clusters).groupby(targets).transform("nunique").to_numpy()
    return np.where(counts < FEWEST_GROUPS, dealt, clusters)


class Softmax:
    """A penalised multinomial logistic model. The rows must be sorted by class and cluster."""

    def __init__(self, targets: Array, weights: Array, clusters: Array, seed: int) -> None:
        self.targets, self.weights = np.unique(targets, return_inverse=True)[1], weights
        self.truth = np.eye(self.targets.max() + 1, dtype=np.float32)[self.targets]
        self.ridge = RIDGE + RIDGE_ROWS * float(weights @ weights)
        self._draws = np.random.default_rng(seed).random(len(targets))
        starts = np.flatnonzero(np.diff(self.targets * MOST_CLUSTERS + clusters, prepend=-1))
        self._cells = list(map(slice, starts, [*starts[1:], len(targets)]))
        # Takes the cells' sums to each cluster's departure from its share of its classes' sums.
        classes, masses = self.targets[starts], np.add.reduceat(weights, starts)
        shares = masses / np.bincount(classes, masses)[classes]
        departures = np.eye(len(starts)) - shares[:, None] * (classes[:, None] == classes)
        departures /= np.maximum(1 - shares, 0.3)[:, None]
        members = np.unique(clusters)[:, None] == clusters[starts]
        self._departures = (members @ departures).astype(np.float32)
        self.design = np.ones((1, len(targets)), np.float32)
        self.coefficients = np.zeros((1, self.truth.shape[1]), np.float32)
        self._fit()

    def add(self, column: Array) -> None:
        self.design = np.vstack([self.design, column])
        self.coefficients = np.pad(self.coefficients, ((0, 1), (0, 0)))
        self._fit()

    def remove(self, index: int) -> None:
        self.design = np.delete(self.design, index + 1, axis=0)
        self.coefficients = np.delete(self.coefficients, index + 1, axis=0)
        self._fit()

    def gains(self, columns: Array, complexities: Array) -> Array:
        """For each column, the fall in loss to expect in groups that were not seen.

        It is a score test for each class, of the part of the column that the model lacks, less
        the scatter of that score between the clusters.
        """
        hard = columns[:, self._hard]
        crossed = (hard @ self._weighted_design).reshape(len(columns), -1, len(self.design))
        crossed = crossed.transpose(1, 0, 2)
        slopes = crossed @ self._inverses
        curvatures = (np.square(hard) @ self._curvatures).T - (slopes * crossed).sum(axis=2)
        scores, departures = self._scores(columns)
        departures -= slopes @ self._design_departures
        scatter = np.square(departures).sum(axis=2)
        scatter *= DOUBT + DOUBT_A_CHOICE * complexities
        gains = scores**2 / 2
        gains *= np.square(gains / (gains + scatter + 1e-20))
        gains /= np.maximum(curvatures, 0) + self.ridge
        # Each class's score moves the others' too, so the classes count a gain about twice.
        return gains.sum(axis=0) / 2

    def hard_errors(self) -> tuple[Array, Array]:
        """A sample that favours doubtful rows, and their errors, weighted to stand for all."""
        errors = self._errors[self._hard] * (self._hard_weights / self.weights[self._hard])[:, None]
        return self._hard, errors - errors.mean(axis=0)

    def _scores(self, columns: Array) -> tuple[Array, Array]:
        """By class and column: the loss's slope, and each cluster's departure from its share."""
        sums = np.stack([columns[:, cell] @ self._errors[cell] for cell in self._cells])
        departures = np.tensordot(self._departures, sums, 1)
        return sums.sum(axis=0).T, departures.transpose(2, 1, 0).copy()

    def _loss(self, coefficients: Array) -> tuple[float, Array]:
        scores = coefficients.T @ self.design
        scores -= scores.max(axis=0)
        odds = np.exp(np.maximum(scores, -30))
        totals = odds.sum(axis=0)
        losses = np.log(totals) - scores[self.targets, np.arange(len(totals))]
        penalty = self.ridge / 2 * np.square(coefficients).sum()
        return float(self.weights @ losses + penalty), (odds / totals).T

    def _choose_hard_rows(self, shares: Array) -> Array:
        """Curvature is estimated on a sample that favours doubtful rows. Returns their weights."""
        self._errors = (self.truth - shares) * self.weights[:, None]
        need = np.abs(self._errors).sum(axis=1) + 0.02 * self.weights
        chances = np.minimum(1, need * (CURVATURE_ROWS / need.sum()))
        self._hard = np.flatnonzero((self._draws < chances) | (len(need) <= CURVATURE_ROWS))
        is_all = len(self._hard) == len(need)
        return self.weights if is_all else (self.weights / chances)[self._hard]

    def _fit(self) -> None:
        self.loss, shares = self._loss(self.coefficients)
        count, classes = self.coefficients.shape
        for step in range(NEWTON_STEPS + 1):
            weights = self._hard_weights = self._choose_hard_rows(shares)
            design, hard = self.design[:, self._hard], shares[self._hard]
            slope = (self.design @ self._errors - self.ridge * self.coefficients).T.reshape(-1)
            spread = ((hard * np.sqrt(weights)[:, None]).T[:, None] * design).reshape(
                len(slope), -1
            )
            hessian = self.ridge * np.eye(len(slope)) - spread @ spread.T
            for k in range(classes):
                own = slice(k * count, (k + 1) * count)
                hessian[own, own] += (design * (weights * hard[:, k])) @ design.T
            change = cho_solve(cho_factor(hessian, check_finite=False), slope)
            if step == NEWTON_STEPS or change @ slope < 1e-4 * self.loss:
                break
            for length in (1, 0.4, 0.1, 0.02):
                moved = self.coefficients + length * change.reshape(classes, -1).T.astype(
                    np.float32
                )
                if (tried := self._loss(moved))[0] < self.loss:
                    self.coefficients, (self.loss, shares) = moved, tried
                    break
        self._curvatures = hard * (1 - hard) * weights[:, None]
        weighted = self._curvatures.T[:, None] * design
        self._weighted_design = weighted.reshape(classes * count, -1).T
        own = weighted @ design.T + self.ridge * np.eye(count)
        self._inverses = np.linalg.inv(own).astype(np.float32)
        self._design_departures = self._scores(self.design)[1]
