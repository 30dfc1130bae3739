"""Small logistic regressions, which a search fits by the thousand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[Any]  # counts may be whole numbers


def fit_logistic(design: Floats, positive: Floats, negative: Floats, ridge: Floats) -> Floats:
    """Newton's method on rows that have a weight in each class, with a penalty for each column."""
    weights, mass = np.zeros(design.shape[1]), positive + negative
    for _ in range(30):
        risks = expit(design @ weights)
        hessian = (design.T * (mass * risks * (1 - risks))) @ design + np.diag(ridge + 1e-9)
        step = np.linalg.solve(hessian, design.T @ (positive - mass * risks) - ridge * weights)
        weights += step
        if np.abs(step).max() < 1e-2:
            break
    return weights
