"""Choose among circuits by their validation rows, without being fooled by so few."""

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
class Marks:
    """A circuit's answers on the validation rows, its score there, and its score in the exam."""

    answers: Indices
    validation: float
    exam: float


def advantages(marks: Sequence[Marks], validation: SoftDataset) -> list[float]:
    """Each circuit's score less that of the exam's best.

    The labels decide as far as they can. Within their error bars, which on a small table are
    several points wide, the teacher's exam on thousands of rows gives the finer answer.
    """
    rows, best = np.arange(len(validation)), max(marks, key=lambda mark: mark.exam)
    found = []
    for mark in marks:
        wins = (
            validation.probabilities[rows, mark.answers]
            - validation.probabilities[rows, best.answers]
        )
        # The heaviest row is counted once more, so that agreeing on a few rows proves nothing.
        error = ERROR_BARS * np.hypot(
            np.linalg.norm(wins * validation.weights), validation.weights.max()
        )
        measured = mark.validation - best.validation
        found.append(float(np.clip(mark.exam - best.exam, measured - error, measured + error)))
    return found


def tie_margin(marks: Sequence[Marks], distiller: Distiller) -> float:
    """How close two scores must be to count as equal. Labels alone tell them apart less finely."""
    best = max(mark.validation for mark in marks)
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
