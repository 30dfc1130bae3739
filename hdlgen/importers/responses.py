"""What a scikit-learn estimator is given, and what its `predict` and other methods respond."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from hdlgen.importers.features import Feature, Floats
from hdlgen.importers.mixtures import scores_of, votes
from hdlgen.importers.model import Model, UnsupportedError
from hdlgen.importers.operators import activated, normalised, softmax
from hdlgen.importers.tensors import Tensor

# From scores to probabilities: one for each class, or only that of the second of two.
Link = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Given:
    """An estimator's input features, whether they are in a sparse matrix, and the user's table."""

    features: Sequence[Feature]
    sparse: bool
    table: pd.DataFrame

    def pick(self, indices: Iterable[int]) -> "Given":
        return replace(self, features=[self.features[index] for index in indices])


@dataclass(frozen=True)
class Responses:
    """`scores` and `tie` give `predict`, as a `Model`'s do.

    They are `decision_function` too, unless `decision` is set. `link` gives `predict_proba`.
    """

    scores: Tensor
    link: Link | None = None
    tie: int = 0
    decision: Tensor | None = None
    name: str = ""

    @classmethod
    def of(cls, model: Model, link: Link | None = None) -> "Responses":
        return cls(scores_of(model), link, model.tie)

    @classmethod
    def likeliest(cls, probabilities: Tensor) -> "Responses":
        """Of a classifier that predicts its likeliest class."""
        if probabilities.size == 2:
            probabilities = probabilities[1]
        scores = crossing(probabilities, 0.5) if probabilities.size == 1 else probabilities
        return cls(scores, lambda _: probabilities)

    @property
    def votes(self) -> Tensor:
        return votes(self.scores, self.tie)

    @property
    def decision_function(self) -> Tensor:
        return self.decision or self.scores

    @property
    def probabilities(self) -> Tensor:
        """One for each class, or only that of the second of two."""
        if self.link is None:
            raise UnsupportedError(f"the probabilities of {self.name}")
        return self.link(self.scores)


def each_class(probabilities: Tensor) -> Tensor:
    if probabilities.size > 1:
        return probabilities
    return Tensor.joined([1 - probabilities, probabilities])


def lone(scores: Tensor) -> Tensor:
    """Two scores as their difference."""
    return scores.mapped([[-1, 1]]) if scores.size == 2 else scores


def logistic(scores: Tensor) -> Tensor:
    return activated(scores, expit) if scores.size == 1 else softmax(scores)


def one_against_rest(scores: Tensor) -> Tensor:
    return in_proportion(activated(scores, expit))


def in_proportion(shares: Tensor) -> Tensor:
    return shares if shares.size == 1 else normalised(shares)


def as_shares(scores: Tensor) -> Tensor:
    """A forest's scores are its probabilities, or the difference of two."""
    return (scores + 1) * 0.5 if scores.size == 1 else scores


def crossing(value: Tensor, threshold: float, tie: int = 0) -> Tensor:
    """A score that is above zero where the value is above the threshold, or with `tie` at it.

    A rising or falling function of one number needs no table: that number is compared instead.
    """
    base, function, is_straight = value.source
    far = np.exp2(np.arange(-400, 401) / 10)
    points = np.concatenate([-far[::-1], [0], far])

    def is_above(points: Floats) -> NDArray[np.bool_]:
        with np.errstate(all="ignore"):
            return function(points) >= threshold if tie else function(points) > threshold

    above = is_above(points)
    if is_straight or (above[1:] != above[:-1]).sum() != 1:
        return value - threshold
    for _ in range(8):
        after = np.argmax(is_above(points) == above[-1])
        points = np.linspace(points[after - 1], points[after], 33)
    return (base - points.mean()) * (1 if above[-1] else -1)


def pairwise_totals(pairs: Tensor, classes: int) -> Tensor:
    """For each class, the sum over its pairs. A pair counts for its later class and against the
    earlier. They are in the order (0, 1), (0, 2), ..., (1, 2), ...
    """
    earlier, later = np.triu_indices(classes, 1)
    return pairs.mapped((np.eye(classes)[later] - np.eye(classes)[earlier]).T)


def pairwise_scores(later_wins: Tensor, margins: Tensor | None, classes: int) -> Tensor:
    """Each class's votes from classifiers of pairs. Margins, if given, part the tied classes."""
    scores = pairwise_totals(later_wins, classes) + np.arange(classes)[::-1]
    if margins is None:
        return scores
    return scores + activated(pairwise_totals(margins, classes), lambda x: x / (3 * (abs(x) + 1)))
