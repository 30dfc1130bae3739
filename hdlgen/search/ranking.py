"""Rank circuits on a validation fold, allowing for its sampling error."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2

import numpy as np

from hdlgen.learn.distillation.distiller import KNEE_GAIN, Distiller
from hdlgen.learn.distillation.soft_dataset import Indices, SoftDataset

# The one-sided 90 % point: how far a true difference may plausibly lie from the measured one.
ERROR_BARS = 1.28
# Circuits whose scores are this close can't be told apart.
TIE = 0.001


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A circuit's predictions and score on the validation fold, and its score on soft labels."""

    predictions: Indices
    validation: float
    expected: float


def advantages(evaluations: Sequence[Evaluation], validation: SoftDataset) -> list[float]:
    """Each circuit's score less that of the best on soft labels.

    The labels decide as far as they can. Within their error bars, which on a small table are
    several points wide, the teacher's soft labels on thousands of rows give the finer answer.
    """
    rows, best = np.arange(len(validation)), max(evaluations, key=lambda one: one.expected)
    found = []
    for one in evaluations:
        wins = (
            validation.probabilities[rows, one.predictions]
            - validation.probabilities[rows, best.predictions]
        )
        # The heaviest row is counted once more, so that agreeing on a few rows proves nothing.
        error = ERROR_BARS * np.hypot(
            np.linalg.norm(wins * validation.weights), validation.weights.max()
        )
        measured = one.validation - best.validation
        found.append(
            float(np.clip(one.expected - best.expected, measured - error, measured + error))
        )
    return found


def tie_margin(evaluations: Sequence[Evaluation], distiller: Distiller) -> float:
    """How close two scores must be to count as equal. Labels alone tell them apart less finely."""
    best = max(one.validation for one in evaluations)
    error = np.sqrt(max(0, best * (1 - best))) * np.linalg.norm(distiller.validation.weights)
    return max(TIE, 0.7 * float(error) * distiller.labels_decide)


def choose(
    sizes: Sequence[int], scores: Sequence[float], has_budget: bool, tie: float = TIE
) -> int:
    """With a budget, the smallest that ties with the best. Without one, the knee of the curve."""
    if not has_budget:
        scores = [
            score - KNEE_GAIN * log2(16 + size) for size, score in zip(sizes, scores, strict=True)
        ]
    tied = [index for index, score in enumerate(scores) if score >= max(scores) - tie]
    return min(tied, key=lambda index: (sizes[index], -scores[index]))
