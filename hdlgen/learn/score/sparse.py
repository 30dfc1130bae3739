"""Choose a few conditions for a logistic model: a beam search, and then swaps.

The outline is FasterRisk's (Liu, Zhong, Li, Seltzer and Rudin, 2022). Here a swap also moves a
threshold, since every threshold of every column is a candidate.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from hdlgen.learn.logistic import Floats, fit_logistic
from hdlgen.learn.score.problem import ScoreProblem
from hdlgen.parallel import stop_if_cancelled

RIDGE = 0.1
# A line must gain this much log-likelihood, or it is not worth a reader's time.
LEAST_GAIN = 0.25
CHILDREN, SWAPS, SWEEPS = 4, 2, 3


class Model(NamedTuple):
    """`weights` holds the intercept, and then a weight for each line."""

    loss: float
    lines: tuple[int, ...]
    weights: Floats


class SparseSearch:
    """`width` is that of the beam."""

    def __init__(self, problem: ScoreProblem, width: int) -> None:
        self.problem, self.width = problem, width
        self._fitted: dict[tuple[int, ...], Model] = {}
        self._beams = [[self._fit(())]]

    def best(self, most_lines: int) -> list[Model]:
        """A few good models, the best first."""
        while len(self._beams) <= most_lines:
            stop_if_cancelled()
            beam = self._beams[-1]
            grown = _ranked(child for model in beam for child in self._children(model, CHILDREN))
            if not grown or grown[0].loss > beam[0].loss - LEAST_GAIN:
                break
            self._beams.append(grown[: self.width])
        beam = self._beams[: most_lines + 1][-1]
        return _ranked(map(self._swapped, beam[: (self.width + 1) // 2]))

    def _swapped(self, model: Model) -> Model:
        for _ in range(SWEEPS):
            before = model
            for line in before.lines:
                rest = self._fit(other for other in model.lines if other != line)
                model = _ranked([model, *self._children(rest, SWAPS)])[0]
            if model is before:
                break
        return model

    def _children(self, model: Model, count: int) -> Iterator[Model]:
        """The model with one more line, from each of the columns that a score test puts first."""
        problem = self.problem
        design = np.vstack([np.ones(len(problem.positive)), problem.truth(model.lines)]).T
        risks, mass = expit(design @ model.weights), problem.positive + problem.negative
        weighted = design * (mass * risks * (1 - risks))[:, None]
        sums = problem.sums(np.column_stack([problem.positive - mass * risks, weighted]))
        slopes, overlaps = sums[:, 0], sums[:, 1:]
        inverse = np.linalg.inv(weighted.T @ design + 1e-6 * np.eye(design.shape[1]))
        curvatures = overlaps[:, 0] - ((overlaps @ inverse) * overlaps).sum(axis=1)
        # A condition that the others imply adds no curvature.
        is_open = problem.may_join(model.lines) & (slopes > 0) & (curvatures > 1e-4)
        order = np.argsort(-np.where(is_open, slopes**2 / (curvatures + RIDGE), 0), kind="stable")
        order = order[is_open[order]]
        firsts = np.sort(np.unique(problem.feature_of[order], return_index=True)[1])
        for line in order[firsts[:count]].tolist():
            if ((child := self._fit((*model.lines, line))).weights[1:] > 0).all():
                yield child

    def _fit(self, chosen: Iterable[int]) -> Model:
        """Rows on which the same lines hold are fitted as one."""
        lines, problem = tuple(sorted(chosen)), self.problem
        if lines not in self._fitted:
            places = np.arange(len(lines))
            cells, patterns = pd.factorize((problem.truth(lines) << places[:, None]).sum(axis=0))
            design = np.column_stack([np.ones(len(patterns)), patterns[:, None] >> places & 1])
            positive, negative = (
                np.bincount(cells, m) for m in (problem.positive, problem.negative)
            )
            ridge = np.array([0, *[RIDGE] * len(lines)])
            weights = fit_logistic(design, positive, negative, ridge)
            logits = design @ weights
            loss = positive @ np.logaddexp(0, -logits) + negative @ np.logaddexp(0, logits)
            self._fitted[lines] = Model(loss + ridge @ weights**2 / 2, lines, weights)
        return self._fitted[lines]


def _ranked(models: Iterable[Model]) -> list[Model]:
    return sorted({model.lines: model for model in models}.values(), key=lambda model: model[:2])
