"""Calibrate a circuit's probabilities, so that they hold on rows that it has not seen.

A circuit does better on its training rows than on new ones, so probabilities fitted to those are
too sure. Trials measure by how much: each is a circuit learned without some rows, which the final
one has seen. The probabilities are then shrunk until they admit to that much more log loss.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit, Codes
from hdlgen.circuit.calibration import Calibration, LeafTable, VoteLink
from hdlgen.circuit.points import is_score
from hdlgen.circuit.probabilities import calibrated, leaves, votes
from hdlgen.data.dataset import Dataset
from hdlgen.learn.api import Trial
from hdlgen.learn.logistic import Floats
from hdlgen.learn.score.risks import risk_table

MOST_ROWS, MOST_CELLS = 20_000, 4_000_000
# A leaf's shares start from this many rows' worth of the whole table's.
PRIOR_ROWS = 2.0
LEAST_SHRINKAGE = 0.01
DIGITS = 6


def calibrate(circuit: Circuit, training: Dataset, trials: Sequence[Trial]) -> Calibration:
    positive = int((training.targets == 1).sum() <= (training.targets == 0).sum())
    with threadpool_limits(1):  # sums split among threads round differently
        if trials[0].circuit is None:
            fit = Fit(circuit, _sample(trials[0].held), trials[0].teacher)
            shrinkage = 1.0
        else:
            fit = Fit(circuit, training if is_score(circuit) else _sample(training))
            shrinkage = fit.shrinkage(_optimism(fit, trials))
        if is_score(circuit):
            return risk_table(circuit, fit.rows, fit.codes, fit.labels, shrinkage)
        return fit.calibration(shrinkage, positive)


@dataclass
class Fit:
    """Probabilities fitted to these rows' labels, or to a teacher's probabilities for them."""

    circuit: Circuit
    rows: Dataset
    teacher: Callable[..., Floats] | None = None

    @cached_property
    def codes(self) -> Codes:
        return self.circuit.encode_read(self.rows.features)

    @cached_property
    def labels(self) -> Floats:
        """A probability for each row and class."""
        if self.teacher:
            return np.asarray(self.teacher(self.rows.features), np.float64)
        return np.eye(len(self.circuit.class_output("a probability").classes))[self.rows.targets]

    @cached_property
    def plain(self) -> Calibration:
        return self.calibration(1.0, 1)

    def calibration(self, shrinkage: float, positive: int) -> VoteLink | LeafTable:
        if self._votes is None:
            reached, count = self._leaves
            table = self._leaf_logits * shrinkage
            table += _fit_link(table[reached], self.labels, slope=1.0)[1] if shrinkage < 1 else 0
            shares = softmax(table, axis=1)
            return LeafTable(probabilities=tuple(map(_tidy, shares[:count])), positive=positive)
        slope, biases = self._link(self._free_slope * shrinkage if shrinkage < 1 else None)
        return VoteLink(slope=_tidy([slope])[0], biases=_tidy(biases), positive=positive)

    def logits(self, rows: Dataset) -> Floats:
        codes = self.circuit.encode_read(rows.features)
        return np.log(calibrated(self.circuit, self.plain, codes).clip(1e-300))

    def shrinkage(self, optimism: float) -> float:
        """The factor on the logits at which they expect this much more log loss in each row."""
        logits = self.logits(self.rows)

        def entropy(factor: float) -> float:
            biases = _fit_link(logits, self.labels, slope=factor)[1]
            logs = log_softmax(factor * logits + biases, axis=1)
            return float(-(np.exp(logs) * logs).sum(axis=1).mean())

        expected = entropy(1.0) + optimism
        if optimism <= 0 or entropy(LEAST_SHRINKAGE) <= expected:
            return 1.0 if optimism <= 0 else LEAST_SHRINKAGE
        return float(brentq(lambda f: entropy(f) - expected, LEAST_SHRINKAGE, 1.0, xtol=2e-3))

    @cached_property
    def _votes(self) -> Floats | None:
        return votes(self.circuit, self.codes)

    @cached_property
    def _leaves(self) -> tuple[Codes, int]:
        return leaves(self.circuit, self.codes)

    @cached_property
    def _leaf_logits(self) -> Floats:
        reached, count = self._leaves
        counts = np.array([np.bincount(reached, own, count) for own in self.labels.T]).T
        return np.log(counts + PRIOR_ROWS * (counts.sum(axis=0) + 0.5) / (counts.sum() + 1))

    @cached_property
    def _free_slope(self) -> float:
        return self._link(None)[0]

    def _link(self, slope: float | None) -> tuple[float, Floats]:
        """With even classes, the likeliest stays the circuit's answer unless the rows object."""
        assert self._votes is not None
        found, labels = self._votes, self.labels if self.teacher else _smoothed(self.labels)
        free, tied = (_fit_link(found, labels, slope, biased) for biased in (True, False))
        losses = [_loss(own * found + biases, labels) for own, biases in (free, tied)]
        margin = (labels.shape[1] - 1) * np.log(len(labels)) / 2  # Schwarz's criterion
        is_even = np.ptp(labels.mean(axis=0)) < 0.1 / labels.shape[1]
        is_tied = is_even and losses[1] - losses[0] < margin and not is_score(self.circuit)
        return tied if is_tied else free


def _optimism(final: Fit, trials: Sequence[Trial]) -> float:
    """How much more log loss a row has, on average, under a circuit that has not seen it."""
    unseen, seen, labels = [], [], []
    for held, circuit, training, _ in trials:
        assert circuit and training
        rows = _sample(held)
        unseen.append(Fit(circuit, _sample(training)).logits(rows))
        seen.append(final.logits(rows))
        labels.append(Fit(circuit, rows).labels)
    logits, truth = np.concatenate(unseen), np.concatenate(labels)
    centre = np.log(final.labels.mean(axis=0).clip(1e-9))

    def loss(factor: float) -> float:
        return _loss(factor * logits + (1 - factor) * centre, truth)

    least = minimize_scalar(loss, bounds=(0, 1), options={"xatol": 0.01}).fun
    return (min(least, loss(1)) - _loss(np.concatenate(seen), truth)) / len(truth)


def _fit_link(
    scores: Floats, labels: Floats, slope: float | None = None, biased: bool = True
) -> tuple[float, Floats]:
    """The slope, unless it is given, and the biases under which a softmax of scores fits best."""
    unit = float(np.abs(scores).mean()) or 1.0
    scaled = scores / unit

    def loss(values: Floats) -> tuple[float, Floats]:
        logs = log_softmax(values[0] * scaled + values[1:], axis=1)
        errors = np.exp(logs) - labels
        return -(labels * logs).sum(), np.append((errors * scaled).sum(), errors.sum(axis=0))

    start = np.append(1.0 if slope is None else slope * unit, np.zeros(labels.shape[1]))
    bounds = [(1e-3, 1e3) if slope is None else (start[0], start[0])]
    bounds += [(-50.0, 50.0) if biased else (0.0, 0.0)] * labels.shape[1]
    best = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-7).x
    return float(best[0] / unit), best[1:]


def _loss(logits: Floats, labels: Floats) -> float:
    return float(-(labels * log_softmax(logits, axis=1)).sum())


def _smoothed(labels: Floats) -> Floats:
    """Platt's targets: n rows that are all right only show that about 1 in n + 2 is wrong."""
    doubt = (labels @ (1 / (labels.sum(axis=0) + 2)))[:, None]
    return labels * (1 - doubt) + (1 - labels) * doubt / (labels.shape[1] - 1)


def _sample(rows: Dataset) -> Dataset:
    most = max(2_000, min(MOST_ROWS, MOST_CELLS // rows.features.shape[1]))
    if len(rows) <= most:
        return rows
    return rows.take(np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False)))


def _tidy(values: Sequence[float] | Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.{DIGITS}g}") + 0.0 for value in values)
