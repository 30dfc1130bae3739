"""How well some class scores fit a dataset, and what changing them would gain."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdlgen.learn.distillation.soft_dataset import Floats, Indices

# Scores further apart than this are as good as certain, and float32 still holds their ratio.
FURTHEST = 40


class SoftmaxFit:
    """The log-likelihood of scores, by class and row, against `mass`: weight times probability."""

    def __init__(self, mass: Floats) -> None:
        self.mass, self.weights = mass, mass.sum(axis=0)
        self.reset(np.zeros_like(mass))

    def reset(self, scores: Floats) -> None:
        self.shares = np.exp(np.maximum(scores - scores.max(axis=0), -FURTHEST))
        self.shares /= self.shares.sum(axis=0)

    def slopes(self, index: int) -> tuple[Floats, Floats]:
        """Each row's gradient and curvature in one class's score."""
        expected = self.weights * self.shares[index]
        return self.mass[index] - expected, expected * (1 - self.shares[index])

    def moments(self, truth: Floats) -> NDArray[np.float64]:
        """For each class, a quadratic model of voting by a rule, with the best shift of its bias.

        The rows are the slope, the curvature, and the shift needed for each unit added.
        """
        slope, all_slope, curvature, all_curvature = _moments(
            self.mass, self.weights, self.shares, truth
        )
        centre = curvature / (all_curvature + 1e-12)
        return np.array([slope - centre * all_slope, curvature * (1 - centre) + 1e-9, -centre])

    def payoffs(self, classes: Indices, votes: Floats, truth: Floats) -> Floats:
        """What each row gains by getting these votes. Rows where the rule holds have them now."""
        signs = 1 - 2 * truth
        ratios = self._ratios(classes, np.exp(votes[:, None] * signs))
        return votes @ self.mass[classes] - signs * self.weights * np.log(ratios)

    def try_change(self, classes: Indices, change: Floats, charge: float) -> bool:
        """Add `change` to these classes' scores if that gains more than the charge."""
        factors = np.exp(np.clip(change, -FURTHEST, FURTHEST))
        ratios = self._ratios(classes, factors)
        gains = np.einsum("cr,cr->r", change, self.mass[classes]) - self.weights * np.log(ratios)
        if gains.sum(dtype=np.float64) <= charge:
            return False
        self.shares[classes] *= factors
        self.shares *= 1 / ratios
        np.maximum(self.shares, np.exp(np.float32(-FURTHEST)), out=self.shares)
        return True

    def _ratios(self, classes: Indices, factors: Floats) -> Floats:
        """Each row's total once these classes' shares are scaled. `1 - share` would round to 0."""
        others = np.ones(len(self.shares), np.float32)
        others[classes] = 0
        return others @ self.shares + np.einsum("cr,cr->r", self.shares[classes], factors)


@njit(cache=True, fastmath=True, nogil=True)
def _moments(mass: Floats, weights: Floats, shares: Floats, truth: Floats) -> NDArray[np.float64]:
    sums = np.empty((4, len(mass)))
    for index in range(len(mass)):
        slope = all_slope = true_curvature = all_curvature = np.float32(0)
        own_mass, own_shares = mass[index], shares[index]
        for row in range(len(weights)):
            expected = weights[row] * own_shares[row]
            gradient, curvature = (
                own_mass[row] - expected,
                expected * (np.float32(1) - own_shares[row]),
            )
            slope += gradient * truth[row]
            all_slope += gradient
            true_curvature += curvature * truth[row]
            all_curvature += curvature
        sums[:, index] = slope, all_slope, true_curvature, all_curvature
    return sums
