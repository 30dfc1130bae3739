"""How well some class scores fit a lesson, and what changing them would gain."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdlgen.learn.lesson import Floats, Indices

# Keeps logarithms finite where float32 has rounded a probability to 0 or 1.
TINY = np.float32(1e-7)


class SoftmaxFit:
    """The log-likelihood of scores, by class and row, against `mass`: weight times probability."""

    def __init__(self, mass: Floats) -> None:
        self.mass, self.weights = mass, mass.sum(axis=0)
        self.reset(np.zeros_like(mass))

    def reset(self, scores: Floats) -> None:
        self.shares = np.exp(np.maximum(scores - scores.max(axis=0), -60))
        self.shares /= self.shares.sum(axis=0)

    def slopes(self, index: int) -> tuple[Floats, Floats]:
        """Each row's gradient and curvature in one class's score."""
        expected = self.weights * self.shares[index]
        return self.mass[index] - expected, expected * (1 - self.shares[index])

    def moments(self, values: Floats) -> NDArray[np.float64]:
        """For each class, a quadratic model of adding `values` to its score with the best shift.

        The rows are the slope, the curvature, and the shift needed for each unit added.
        """
        slope, all_slope, second, first, all_curvature = _moments(
            self.mass, self.weights, self.shares, values
        )
        centre = first / (all_curvature + 1e-12)
        return np.array([slope - centre * all_slope, second - centre * first + 1e-9, -centre])

    def payoffs(self, classes: Indices, votes: Floats, values: Floats) -> Floats:
        """What each row gains by getting these votes. Rows with a value of 1 have them now."""
        signs = 1 - 2 * values
        ratios = _ratios(self.shares[classes], np.expm1(votes[:, None] * signs))
        return np.einsum("c,cr->r", votes, self.mass[classes]) - signs * self.weights * np.log(
            ratios
        )

    def try_change(self, classes: Indices, change: Floats, charge: float) -> bool:
        """Add `change` to these classes' scores if that gains more than the charge."""
        growth = np.expm1(np.clip(change, -30, 30))
        ratios = _ratios(self.shares[classes], growth)
        gains = np.einsum("cr,cr->r", change, self.mass[classes]) - self.weights * np.log(ratios)
        if gains.sum(dtype=np.float64) <= charge:
            return False
        self.shares[classes] *= np.maximum(1 + growth, TINY)
        self.shares *= 1 / self.shares.sum(axis=0)
        return True


def _ratios(shares: Floats, growth: Floats) -> Floats:
    return np.maximum(1 + np.einsum("cr,cr->r", shares, growth), TINY)


@njit(cache=True, fastmath=True, nogil=True)
def _moments(mass: Floats, weights: Floats, shares: Floats, values: Floats) -> NDArray[np.float64]:
    sums = np.empty((5, len(mass)))
    for index in range(len(mass)):
        slope = all_slope = second = first = all_curvature = np.float32(0)
        own_mass, own_shares = mass[index], shares[index]
        for row in range(len(weights)):
            expected = weights[row] * own_shares[row]
            gradient, curvature = (
                own_mass[row] - expected,
                expected * (np.float32(1) - own_shares[row]),
            )
            slope += gradient * values[row]
            all_slope += gradient
            second += curvature * values[row] * values[row]
            first += curvature * values[row]
            all_curvature += curvature
        sums[:, index] = slope, all_slope, second, first, all_curvature
    return sums
