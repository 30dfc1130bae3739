"""Give each line whole points, and improve lines and points together for the AUC of the total."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hdlgen.learn.logistic import Floats
from hdlgen.learn.score.problem import ScoreProblem
from hdlgen.learn.score.sparse import Model

MULTIPLIERS, SWEEPS = 24, 4
# What each point costs in AUC, so that smaller points win unless larger ones rank better.
POINT_PRICE = 2e-5


class Score(NamedTuple):
    merit: float
    lines: tuple[int, ...]
    points: tuple[int, ...]


def auc(positive: Floats, negative: Floats) -> Floats:
    """From each class's weight at each total, along the last axis. A tie counts half."""
    beaten = np.cumsum(negative, axis=-1) - negative / 2
    return (positive * beaten).sum(axis=-1) / (positive.sum(axis=-1) * negative.sum(axis=-1))


class PointSearch:
    """`sizes[line, p - 1]` estimates the gates of a line with p points, up to the most allowed."""

    def __init__(self, problem: ScoreProblem, sizes: Floats, most_size: float = math.inf) -> None:
        self.problem, self.sizes, self.most_size = problem, sizes, most_size

    def rounded(self, model: Model) -> Score | None:
        """The best rounding of some multiple of the model's weights; None if none fits."""
        most, tried = self.sizes.shape[1], []
        weights, truth = model.weights[1:], self.problem.truth(model.lines)
        tops = np.linspace(1, most + 1.5, MULTIPLIERS)[:, None]
        roundings = np.rint(tops * weights / weights.max(initial=1e-9)).clip(1, most)
        for points in sorted(set(map(tuple, roundings.astype(int).tolist()))):
            if self._size(model.lines, points) <= self.most_size:
                masses = self._masses(np.array(points, np.int64) @ truth, sum(points) + 1)
                merit = float(auc(*masses)) - POINT_PRICE * sum(points)
                tried.append(Score(merit, model.lines, points))
        return max(tried, default=None)

    def polished(self, score: Score) -> Score:
        """Replace one line at a time by the best condition and points, or by nothing."""
        for _ in range(SWEEPS):
            before = score
            for line in before.lines:
                rest = [pair for pair in zip(*score[1:], strict=True) if pair[0] != line]
                best = self._completed(tuple(p[0] for p in rest), tuple(p[1] for p in rest))
                score = best if best.merit > score.merit + 1e-9 else score
            if score is before:
                break
        common = math.gcd(*score.points) or 1
        return score._replace(points=tuple(points // common for points in score.points))

    def _completed(self, lines: tuple[int, ...], points: tuple[int, ...]) -> Score:
        problem, most = self.problem, self.sizes.shape[1]
        totals, width = np.array(points, np.int64) @ problem.truth(lines), sum(points) + most + 1
        masses = self._masses(totals, width)
        places = np.column_stack([totals, totals + width]).ravel()
        weights = np.column_stack([problem.positive, problem.negative]).ravel()
        by_total = csr_array(
            (weights, places, 2 * np.arange(len(totals) + 1)), (len(totals), 2 * width)
        )
        # By class, candidate and total: the weight that the candidate would move up.
        moved = problem.sums(by_total).reshape(-1, 2, width).swapaxes(0, 1)
        staying = masses[:, None] - moved
        merits = np.column_stack(
            [auc(*staying + np.roll(moved, p, -1)) - POINT_PRICE * p for p in range(1, most + 1)]
        )
        fits = self.sizes + self._size(lines, points) <= self.most_size
        merits[~(fits & problem.may_join(lines)[:, None])] = -np.inf
        line, less = np.unravel_index(merits.argmax(), merits.shape)
        paid = POINT_PRICE * sum(points)
        longer = Score(merits[line, less] - paid, (*lines, int(line)), (*points, int(less) + 1))
        return max(Score(float(auc(*masses)) - paid, lines, points), longer)

    def _masses(self, totals: NDArray[np.int64], width: int) -> Floats:
        masses = (self.problem.positive, self.problem.negative)
        return np.array([np.bincount(totals, mass, width) for mass in masses])

    def _size(self, lines: tuple[int, ...], points: tuple[int, ...]) -> float:
        return float(sum(self.sizes[line, p - 1] for line, p in zip(lines, points, strict=True)))
