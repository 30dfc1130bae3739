"""The teacher: a stacked ensemble of float models, which circuits learn from and are held to."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neural_network import MLPClassifier

from hdlgen.circuit import Codes
from hdlgen.learn.distillation.skew import RankScale
from hdlgen.learn.distillation.soft_dataset import Floats, Indices, SoftDataset, design_matrix
from hdlgen.parallel import parallel_map, stop_if_cancelled
from hdlgen.progress import log

MEMBERS = ("forest", "extra trees", "boosting", "network", "kernel", "linear")
QUICK_MEMBERS = ("network", "kernel")
# How many validation rows it takes to outweigh the belief that the members are equally good.
PRIOR_ROWS = 6.0
LARGE_ROWS = ROWS_AT_ONCE = 20_000


class _KernelRidge:
    """Least squares on Gaussian features, with the width and penalty that predict best."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, points: Floats, targets: Indices, sample_weight: Floats) -> "_KernelRidge":
        self.classes_ = np.unique(targets)
        wanted = (targets[:, None] == self.classes_).astype(np.float32)
        sample = np.random.default_rng(self.seed).permutation(len(points))[:1500]

        def fitted(width: float, rows: Any, centres: int) -> tuple[Nystroem, RidgeCV]:
            gamma = width / max(float(points.var(axis=0).sum()), 1e-6)
            features = Nystroem(
                gamma=gamma, n_components=min(centres, len(rows)), random_state=self.seed
            )
            ridge = RidgeCV(np.logspace(-2, 1.5, 8))
            return features, ridge.fit(
                features.fit_transform(points[rows]), wanted[rows], sample_weight[rows]
            )

        width = max((0.25, 1, 3), key=lambda width: fitted(width, sample, 150)[1].best_score_)
        self.features, self.ridge = fitted(width, np.arange(len(points)), 500)
        return self

    def predict_proba(self, points: Floats) -> Floats:
        return softmax(5 * self.ridge.predict(self.features.transform(points)), axis=1)


class _Boosting(HistGradientBoostingClassifier):
    """Bins its columns beforehand: scikit-learn's weighted binning takes longer than the trees."""

    def fit(self, points: Floats, targets: Indices, sample_weight: Floats) -> "_Boosting":
        self.edges_ = []
        for column in points.T:
            values = np.unique(column)
            if len(values) > self.max_bins:
                values = values[np.linspace(0, len(values) - 1, self.max_bins).astype(int)]
            self.edges_.append((values[1:] + values[:-1]) / 2)
        return super().fit(self._binned(points), targets, sample_weight)

    def predict_proba(self, points: Floats) -> Floats:
        return super().predict_proba(self._binned(points))

    def _binned(self, points: Floats) -> Floats:
        return np.array(list(map(np.searchsorted, self.edges_, points.T)), np.float32).T


def _member(name: str, rows: int, columns: int, classes: int, seed: int) -> Any:
    if name == "forest":
        return RandomForestClassifier(
            60, min_samples_leaf=3, max_samples=min(rows, 6000), random_state=seed
        )
    if name == "extra trees":
        features = min(columns, max(2, round(1.5 * columns**0.5)))
        return ExtraTreesClassifier(
            80, min_samples_split=4, max_features=features, random_state=seed
        )
    if name == "boosting":
        return _Boosting(
            max_iter=max(30, min(100, 400 // classes)),
            learning_rate=0.1 if classes < 5 else 0.2,
            max_leaf_nodes=6 if rows < 1000 else 16,
            min_samples_leaf=10,
            max_features=0.5,
            l2_regularization=1.0,
            max_bins=255 if columns < 100 else 32,
            early_stopping=False,
            random_state=seed,
        )
    if name == "network" and rows > LARGE_ROWS:
        return MLPClassifier(
            (256,),
            alpha=0.01,
            batch_size=128,
            learning_rate_init=0.002,
            max_iter=12,
            random_state=seed,
        )
    if name == "network":
        batch = min(rows, 128)
        epochs = int(np.clip(1500 * batch // rows, 15, 150))
        return MLPClassifier(
            (100,),
            alpha=min(1.0, 100 / rows),
            batch_size=batch,
            learning_rate_init=0.004,
            max_iter=epochs,
            random_state=seed,
        )
    return _KernelRidge(seed) if name == "kernel" else LogisticRegression(C=0.3, max_iter=100)


class TeacherEnsemble:
    """One float model for each of `names`, all trained on the same labelled rows."""

    def __init__(self, dataset: SoftDataset, seed: int, names: Sequence[str] = MEMBERS) -> None:
        self.encoding, self.class_count = dataset.encoding, len(dataset.output.classes)
        self.scale = RankScale.fitted(dataset.encoding, dataset.codes)
        points = design_matrix(dataset.encoding, dataset.codes, self.scale)
        # The floor keeps a rare 0/1 column from becoming the largest distance in the table.
        self.centre, self.spread = points.mean(axis=0), np.maximum(points.std(axis=0), 0.5)
        targets, weights = dataset.probabilities.argmax(axis=1), dataset.weights * len(dataset)
        points = (points - self.centre) / self.spread

        def trained(name: str) -> Any:
            stop_if_cancelled()
            if len(points) > LARGE_ROWS:
                log.info("training the teacher's %s model", name)
            model = _member(name, len(points), points.shape[1], self.class_count, seed)
            try:
                return model.fit(points, targets, sample_weight=weights)
            except UserWarning as warning:  # MLPClassifier turns Ctrl-C into a warning
                raise warning.__context__ or warning from None

        self.members = dict(zip(names, parallel_map(trained, names), strict=True))

    def log_probabilities(self, codes: Codes) -> Floats:
        """An array of shape (members, rows, classes)."""
        members = self.members.values()
        found = np.zeros((len(members), len(codes), self.class_count), np.float32)
        for start in range(0, len(codes), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            points = design_matrix(self.encoding, codes[rows], self.scale)
            points = (points - self.centre) / self.spread
            predicted = parallel_map(methodcaller("predict_proba", points), members)
            for own, member, probabilities in zip(found, members, predicted, strict=True):
                own[rows, member.classes_] = probabilities
        # The floor stops one overconfident member from vetoing the rest.
        return np.log(found + 0.01 / self.class_count)


@dataclass(frozen=True)
class Stacker:
    """Combines the members' log-probabilities: a weight for each member, a bias for each class."""

    shares: NDArray[np.float64]
    biases: NDArray[np.float64]

    @classmethod
    def fitted(cls, logits: Floats, targets: Indices, weights: Floats) -> "Stacker":
        """Maximum likelihood on rows that the members have not seen, shrunk to equal weights."""
        members, rows, classes = logits.shape
        weights = weights / weights.sum()
        prior = PRIOR_ROWS * float(weights @ weights)
        truth = np.eye(classes)[targets]

        def loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            shares, biases = values[:members], values[members:]
            logs = log_softmax(np.tensordot(shares, logits, 1) + biases, axis=1)
            errors = (np.exp(logs) - truth) * weights[:, None]
            shrinkage = np.concatenate([shares - shares.mean(), biases])
            shrinkage[:members] += 0.2 * (shares.mean() - 1 / members)
            gradient = np.concatenate([np.tensordot(logits, errors, 2), errors.sum(axis=0)])
            penalty = shrinkage[:members] @ (shares - 1 / members) + biases @ biases
            return -weights @ logs[
                np.arange(rows), targets
            ] + prior * penalty, gradient + 2 * prior * shrinkage

        start = np.concatenate([np.full(members, 1 / members), np.zeros(classes)])
        bounds = [(0, None)] * members + [(None, None)] * classes
        best = (
            minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x if rows else start
        )
        return cls(best[:members], best[members:])

    def probabilities(self, logits: Floats) -> Floats:
        return softmax(np.tensordot(self.shares, logits, 1) + self.biases, axis=1).astype(
            np.float32
        )
