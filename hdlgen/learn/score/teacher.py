"""Steady a small table's labels with a quick teacher's soft labels, on real and synthetic rows.

A search among thousands of conditions fits the noise in a few hundred labels. A smooth float model
fits less of it, and can label as many rows as the search needs.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from hdlgen.circuit import ClassOutput, Codes, Encoding
from hdlgen.learn.distillation.skew import RankScale
from hdlgen.learn.distillation.soft_dataset import (
    Teacher,
    design_matrix,
    distilled_dataset,
    labelled_dataset,
)
from hdlgen.learn.logistic import Floats, fit_logistic

# The soft labels together count as much as this many real ones.
TEACHER_WEIGHT = 1000
KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
LINE_RIDGE, BEND_RIDGE = 20.0, 20.0
MOST_TERMS = 400


def with_soft_labels(
    encoding: Encoding, codes: Codes, is_positive: NDArray[np.bool_], synthetic: int, seed: int
) -> tuple[Codes, Floats, Floats]:
    """Rows, the real ones first, and their weights in the positive and the negative class."""
    labels = is_positive.astype(np.int64)
    shares = np.bincount(labels) / len(labels)
    real = labelled_dataset(encoding, ClassOutput((0, 1)), codes, labels, shares)
    soft = distilled_dataset(real, additive_teacher(encoding, codes, labels), synthetic, seed)
    mass = TEACHER_WEIGHT * soft.weights[:, None] * soft.probabilities.astype(np.float64)
    mass[: len(codes)] += real.probabilities
    mass *= len(codes) / mass.sum()
    return soft.codes, mass[:, 1].copy(), mass[:, 0].copy()


def additive_teacher(encoding: Encoding, codes: Codes, labels: NDArray[np.int64]) -> Teacher:
    """A logistic model with a line for each column, which may bend where the labels insist."""
    scale = RankScale.fitted(encoding, codes)
    points = design_matrix(encoding, codes, scale).astype(np.float64)
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    is_graded = np.array([len(np.unique(column)) > 2 for column in points.T])
    low, high = np.where(is_graded, low, -np.inf), np.where(is_graded, high, np.inf)
    points = points.clip(low, high)
    centre, spread = points.mean(axis=0), np.maximum(points.std(axis=0), 0.5)
    # Of a very wide table, only the columns that say most alone are kept, or may bend.
    strength = np.abs((labels - labels.mean()) @ (points - centre) / spread)
    ranked = np.argsort(-strength, kind="stable")[:MOST_TERMS]
    bent = ranked[is_graded[ranked]][: MOST_TERMS // len(KNOTS)]
    knots = np.quantile((points - centre)[:, bent] / spread[bent], KNOTS, axis=0)

    def terms(rows: Codes) -> Floats:
        scaled = (design_matrix(encoding, rows, scale).clip(low, high) - centre) / spread
        bends = [np.tanh(2 * (scaled[:, bent] - knot)) for knot in knots]
        return np.column_stack([np.ones(len(rows)), scaled[:, ranked], *bends])

    ridge = np.array([0, *[LINE_RIDGE] * len(ranked), *[BEND_RIDGE] * knots.size])
    weights = fit_logistic(terms(codes), labels.astype(np.float64), 1.0 - labels, ridge)

    def teacher(rows: Codes) -> NDArray[np.float32]:
        risks = expit(terms(rows) @ weights)
        return np.column_stack([1 - risks, risks]).astype(np.float32)

    return teacher
