"""Anything with scikit-learn's interface: its models and pipelines, and others' wrappers."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, is_outlier_detector
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from hdlgen.errors import InputError
from hdlgen.importers import light_gbm
from hdlgen.importers.features import Feature, Floats
from hdlgen.importers.mixtures import columns_behind, model_of
from hdlgen.importers.model import (
    Model,
    Source,
    UnsupportedError,
    running,
    several_outputs,
    two_columns,
)
from hdlgen.importers.responses import Given
from hdlgen.importers.scikit_wrappers import preprocessed, respond, steps_of
from hdlgen.importers.tables import Wanted, as_trained, features_of, matched


def wanted(estimator: Any) -> Wanted:
    first = steps_of(estimator)[0]
    names, places = _names(first), _kept_places(first)
    kept = names if names is None or places is None else [names[place] for place in places]
    return kept, getattr(first, "n_features_in_", None)


def source(estimator: Any, table: pd.DataFrame, _task: str | None) -> Source:
    *steps, last = steps_of(estimator)
    _require_fitted(last)
    first = steps[0] if steps else last
    names, count = wanted(estimator)
    places = None
    if names and any(isinstance(name, str) for name in table.columns):
        places = _kept_places(first)
    else:
        names = _names(first)  # Rows without names hold the dropped columns too.
    table = matched(table, names, count)

    @cache
    def given() -> Given:
        features: Sequence[Feature] = features_of(table)
        if places is not None:
            # Any feature can hold the place of a dropped column, as no step reads it.
            kept = dict(zip(places, features, strict=True))
            features = [kept.get(at, features[0]) for at in range(first.n_features_in_)]
        return preprocessed(steps, Given(features, bool(table.attrs.get("sparse")), table))

    @cache
    def read() -> Model:
        responses = respond(last, given())
        return model_of(responses.scores, responses.tie)

    def native(rows: pd.DataFrame, features: Sequence[Feature]) -> Any:
        frame = as_trained(rows, table, features)
        if names is not None:
            return frame.set_axis(names, axis=1)
        # Without names, only a table that holds a Categorical has to stay a table.
        if any(isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes):
            return frame.set_axis(range(frame.shape[1]), axis=1)
        return csr_matrix(frame.to_numpy()) if table.attrs.get("sparse") else frame.to_numpy()

    known: Sequence[Feature] = []
    try:
        known = columns_behind(given().features)
        known = read().features
    except UnsupportedError:
        # A user's own class may pick columns by name without saying which.
        if names is None and _fails(estimator, native(table[:1], known)):
            names = None if _fails(estimator, table[:1]) else list(table.columns)

    def probabilities(rows: pd.DataFrame) -> Floats:
        return two_columns(estimator.predict_proba(native(rows, known)))

    def predict(rows: pd.DataFrame) -> NDArray[Any]:
        if not hasattr(estimator, "predict") or (has_probabilities and not has_classes):
            return probabilities(rows).argmax(axis=1)
        predictions = np.asarray(estimator.predict(native(rows, known)))
        if predictions.size != len(rows):
            raise several_outputs(name, predictions.size // len(rows))
        if classes is None:
            return predictions.ravel().astype(np.float64)
        return pd.Index(classes).get_indexer(predictions.ravel())

    name, has_probabilities = type(last).__name__, hasattr(estimator, "predict_proba")
    classes = None
    if has_classes := hasattr(estimator, "classes_"):
        classes = _labels(name, estimator.classes_)
    elif isinstance(last, BaseEstimator) and is_outlier_detector(last):
        classes = (-1, 1)
    elif has_probabilities:
        with running(name, table):
            classes = tuple(range(probabilities(table[:1]).shape[1]))
    teach = probabilities if has_probabilities else None
    return Source(name, table, names is not None, classes, predict, teach, read, known=known)


def _names(first: Any) -> list[str] | None:
    """scikit-learn keeps only the user's own names, but the boosters also make some up."""
    if (names := getattr(first, "feature_names_in_", None)) is None:
        return None
    is_own = type(first).__module__.startswith("sklearn.")
    return list(names) if is_own else light_gbm.given_names(names)


def _fails(estimator: Any, rows: Any) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            (getattr(estimator, "predict", None) or estimator.predict_proba)(rows)
    except Exception:  # The user's own code can raise anything.
        return True
    return False


def _kept_places(first: Any) -> list[int] | None:
    """The columns that a leading ColumnTransformer reads. It doesn't ask for those it drops."""
    if type(first) is not ColumnTransformer or not hasattr(first, "transformers_"):
        return None
    chosen = first._transformer_to_input_indices
    kept = (name for name, inner, _ in first.transformers_ if inner != "drop")
    return sorted({int(place) % first.n_features_in_ for name in kept for place in chosen[name]})


def _require_fitted(estimator: Any) -> None:
    try:
        if isinstance(estimator, BaseEstimator) and type(estimator).__module__.startswith(
            ("sklearn.", "xgboost.", "lightgbm.", "imblearn.")
        ):
            check_is_fitted(estimator)
    except NotFittedError:
        raise InputError(
            f"this {type(estimator).__name__} is not trained; call fit first"
        ) from None


def _labels(name: str, classes: Any) -> tuple[Any, ...]:
    if any(np.ndim(label) for label in classes):
        raise several_outputs(name, len(classes))
    return tuple(label.item() if isinstance(label, np.generic) else label for label in classes)
