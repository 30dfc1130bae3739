"""Tsetlin machines as scikit-learn estimators."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from hdlgen.circuit import Circuit, ClassOutput, Output, ValueOutput
from hdlgen.data.arrays import features_from_array
from hdlgen.errors import InputError
from hdlgen.estimators.base import TableEstimator, by_position, label_name
from hdlgen.learn.settings import settings_of
from hdlgen.learn.tsetlin.clause_sums import clause_sums, to_circuit
from hdlgen.learn.tsetlin.inputs import Inputs, fit_inputs
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.settings import VOCABULARY, TsetlinSettings, thread_count
from hdlgen.learn.tsetlin.simd import Words, pack
from hdlgen.learn.tsetlin.training import train_machine

CLAUSES = 200


class _Tsetlin(TableEstimator):
    # Released pickles lack these.
    coalesced: bool = False
    weight_bits: int | None = None

    def __init__(
        self,
        clauses: int = CLAUSES,
        threshold: int | None = None,
        specificity: float | None = None,
        literal_budget: int | None = 8,
        epochs: int | None = None,
        weighted: bool = False,
        n_jobs: int | None = 1,
        random_state: Any = 0,
        *,
        boost: bool = True,
        levels: int | None = None,
        patch: Sequence[int] | None = None,
        text: Sequence[str] | str = (),
        vocabulary: int = VOCABULARY,
        coalesced: bool = False,
        weight_bits: int | None = None,
    ) -> None:
        self.clauses = clauses
        self.threshold = threshold
        self.specificity = specificity
        self.literal_budget = literal_budget
        self.epochs = epochs
        self.weighted = weighted
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.boost = boost
        self.levels = levels
        self.patch = patch
        self.text = text
        self.vocabulary = vocabulary
        self.coalesced = coalesced
        self.weight_bits = weight_bits

    def _checked_pair(self, X: Any, y: Any) -> tuple[Any, NDArray[Any]]:
        # If this fit fails, the last one's machine must not read rows of another width.
        for stale in ("_machine", "_inputs", "circuit_", "clause_lengths_"):
            self.__dict__.pop(stale, None)
        return super()._checked_pair(X, y)

    def _fit(self, X: Any, targets: NDArray[Any], output: Output) -> None:
        given = {
            name: getattr(self, name) for name in settings_of(TsetlinSettings).keys() - {"threads"}
        }
        settings = TsetlinSettings(**given).machine(CLAUSES)
        threads = thread_count(self.n_jobs)
        is_plain = self.patch is None and self.levels is None and self.vocabulary == VOCABULARY
        table = _packed_bits(X) if is_plain and not len(self.text) else None
        self._reads_bits = table is not None
        if table is None:
            self._inputs = self._fit_inputs(features_from_array(X), output)
            table = self._pack(X)
        geometry = Geometry.flat(X.shape[1]) if self._reads_bits else self._inputs.geometry
        kind = "table" if self._reads_bits else self._inputs.kind
        settings = settings.suited(kind, isinstance(output, ValueOutput))
        self._machine, self._output = train_machine(
            *(settings, geometry, table, targets, output),
            seed=self._seed(),
            epochs=self.epochs,
            threads=threads,
        )
        self.clause_lengths_ = self._machine.lengths

    def _fit_inputs(self, features: pd.DataFrame, output: Output) -> Inputs:
        return fit_inputs(
            features,
            image=features.attrs.get("image"),
            patch=self.patch,
            levels=self.levels,
            text=self.text,
            vocabulary=self.vocabulary,
            output_port=output.port,
        )

    @cached_property
    def _inputs(self) -> Inputs:
        """Rows of 0s and 1s need no encoding to train on, so theirs is made only on demand."""
        extremes = np.repeat([[0], [1]], self.n_features_in_, axis=1)
        return fit_inputs(features_from_array(extremes), output_port=self._output.port)

    def _pack(self, X: Any) -> Words:
        if self._reads_bits and (table := _packed_bits(X)) is not None:
            return table
        return self._inputs.pack(self._inputs.encoding.checked(by_position(X)))

    def _table(self, X: Any) -> Words:
        check_is_fitted(self)
        return self._pack(self._checked(X, reset=False))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_machine")

    @cached_property
    def circuit_(self) -> Circuit:
        """The circuit that equals the trained machine. It is made when first asked for."""
        check_is_fitted(self)
        return to_circuit(clause_sums(self._machine, self._inputs), self._inputs, self._output)


class TsetlinClassifier(ClassifierMixin, _Tsetlin):
    """A multi-class Tsetlin machine with a literal budget.

    X is an array of bits or numbers, a DataFrame that may also hold categories and text, or images
    as (rows, height, width) or (rows, height, width, channels).

    Parameters
    ----------
    clauses : For each class. Half vote for it and half against.
    threshold : The voting margin T. None is `clauses / 4`, or ten times that with weights.
    specificity : s; higher gives longer clauses. None is 10, 5 for images and 1 for text.
    literal_budget : A clause longer than this is pushed to shrink. None is no limit.
    epochs : Passes over the rows. None shows about 300,000 rows, in 10 to 1,000 passes.
    weighted : Learn a whole-number weight for each clause.
    n_jobs : Threads, up to one for each class. The machine does not depend on it.
    random_state : The seed.
    boost : Always reward a true clause's true literals.
    levels : Threshold tests for each number (16), grey pixel (1; 3 if tiny) or colour channel (8).
    patch : (height, width), to slide each clause over the images.
    text : The names of the columns that hold free text.
    vocabulary : The most words to keep of each.
    coalesced : The classes share one pool of `clauses`, each with a weight for every class.
    weight_bits : Refit a coalesced machine's weights by logistic regression, in this many bits.

    Attributes
    ----------
    classes_ : The labels, sorted.
    circuit_ : The `Circuit`, for `hdlgen.export` and `hdlgen.Core`.
    clause_lengths_ : The number of literals, by class and clause; one row if `coalesced`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        column = label_name(y)
        X, y = self._checked_pair(X, y)
        check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)
        labels = tuple(np.asarray(self.classes_.tolist()).tolist())
        self._fit(X, targets, ClassOutput(labels, not isinstance(labels[0], str), column=column))
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each class's vote; for two classes, the second one's lead."""
        table = self._table(X)
        votes = self._machine.votes(table, thread_count(self.n_jobs)).astype(np.float64)
        return votes[:, 1] - votes[:, 0] if len(self.classes_) == 2 else votes

    def predict(self, X: Any) -> NDArray[Any]:
        table = self._table(X)
        return self.classes_[self._machine.predict(table, thread_count(self.n_jobs))]


class TsetlinRegressor(RegressorMixin, _Tsetlin):
    """A regression Tsetlin machine with a literal budget: the clauses' votes add up to the value.

    It takes the parameters of `TsetlinClassifier`, and has `circuit_` and `clause_lengths_`. The
    range of y is cut into `threshold` steps; None is `clauses`, or ten times that with weights.
    A `specificity` of None is 2, and `epochs` of None is ten times the classifier's.
    """

    def fit(self, X: Any, y: Any) -> Self:
        column = label_name(y)
        X, y = self._checked_pair(X, y)
        try:
            values = y.astype(np.float64)
        except ValueError as error:
            raise InputError(f"regression needs numbers in y: {error}") from None
        self._fit(X, values, ValueOutput(column=column))
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        table = self._table(X)
        return self._output.decode(self._machine.predict(table))


def _packed_bits(X: Any) -> Words | None:
    """The rows as the machine reads them, if X is a plain matrix of 0s and 1s."""
    if not isinstance(X, np.ndarray) or X.ndim != 2:
        return None
    if X.dtype.kind in "bu":
        return pack(X if X.itemsize == 1 else X.astype(bool)) if X.max() <= 1 else None
    bits = X.astype(bool)
    return pack(bits) if (bits == X).all() else None
