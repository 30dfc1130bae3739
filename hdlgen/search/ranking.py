"""Rank circuits on a validation fold, allowing for its sampling error."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2
from typing import NamedTuple

import numpy as np

from hdlgen.learn.distillation.distiller import KNEE_GAIN, Distiller
from hdlgen.learn.distillation.soft_dataset import Indices, SoftDataset

# How many standard errors a true difference may plausibly lie from the measured one.
ERROR_BARS = 2
# Circuits whose scores are this close can't be told apart.
TIE = 0.001
# Within a budget, doubling the size must gain this share of the validation score's standard error.
ERRORS_A_DOUBLING = 0.03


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


class Margins(NamedTuple):
    """How close two scores must be to count as equal, and what doubling the size must gain."""

    tie: float = TIE
    doubling: float = 0


def margins(evaluations: Sequence[Evaluation], distiller: Distiller, has_budget: bool) -> Margins:
    """The fewer the rows, the more of a larger circuit's gain is its teacher's noise.

    With a price on size, a larger budget gives the same circuit unless a clearly better one fits.
    """
    best = max(one.expected for one in evaluations)
    error = float(np.sqrt(max(0, best * (1 - best))) * np.linalg.norm(distiller.validation.weights))
    # Labels alone tell circuits apart less finely.
    tie = max(TIE, 0.7 * error * distiller.labels_decide)
    return Margins(tie, min(KNEE_GAIN, ERRORS_A_DOUBLING * error) if has_budget else KNEE_GAIN)


def merits(sizes: Sequence[int], scores: Sequence[float], doubling: float) -> list[float]:
    """Each score less the price of its size."""
    return [score - doubling * log2(16 + size) for size, score in zip(sizes, scores, strict=True)]


def choose(sizes: Sequence[int], scores: Sequence[float], margins: Margins) -> int:
    """The smallest whose merit ties with the best."""
    found = merits(sizes, scores, margins.doubling)
    tied = [index for index, merit in enumerate(found) if merit >= max(found) - margins.tie]
    return min(tied, key=lambda index: (sizes[index], -found[index]))
