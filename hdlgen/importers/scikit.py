"""Anything with scikit-learn's interface: its models and pipelines, and others' wrappers."""

import sys
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from hdlgen.errors import InputError
from hdlgen.importers import light_gbm, xg_boost
from hdlgen.importers.features import Feature, Floats
from hdlgen.importers.model import (
    Model,
    Source,
    UnsupportedError,
    running,
    several_outputs,
    two_columns,
)
from hdlgen.importers.scikit_models import read_estimator
from hdlgen.importers.scikit_steps import transformed
from hdlgen.importers.tables import Wanted, as_trained, features_of, matched


def wanted(estimator: Any) -> Wanted:
    first = _steps(estimator)[0]
    names, places = _names(first), _kept_places(first)
    kept = names if names is None or places is None else [names[place] for place in places]
    return kept, getattr(first, "n_features_in_", None)


def source(estimator: Any, table: pd.DataFrame, _task: str | None) -> Source:
    *steps, last = _steps(estimator)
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
    def preprocessed() -> Sequence[Feature]:
        features: Sequence[Feature] = features_of(table)
        if places is not None:
            # Any feature can hold the place of a dropped column, as no step reads it.
            kept = dict(zip(places, features, strict=True))
            features = [kept.get(at, features[0]) for at in range(first.n_features_in_)]
        for step in steps:
            features = transformed(step, features)
        return features

    @cache
    def read() -> Model:
        if _is_a(last, "xgboost", "XGBModel"):
            with running(type(last).__name__, table):
                # With categories that the steps know, as a file may spell them otherwise.
                cells = {f.column: f.categories[0] for f in preprocessed() if f.categories}
                sample = native(table[:1].assign(**cells), preprocessed())
                for step in steps:
                    sample = step.transform(sample)
            return xg_boost.read_estimator(last, preprocessed(), sparse=issparse(sample))
        if _is_a(last, "lightgbm", "LGBMModel"):
            return light_gbm.read_estimator(last, preprocessed(), table)
        return read_estimator(last, preprocessed())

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
        known = preprocessed()
        known = read().features
    except UnsupportedError:
        # A user's own class may pick columns by name without saying which.
        if names is None and _fails(estimator, native(table[:1], known)):
            names = None if _fails(estimator, table[:1]) else list(table.columns)

    def probabilities(rows: pd.DataFrame) -> Floats:
        return two_columns(estimator.predict_proba(native(rows, known)))

    def predict(rows: pd.DataFrame) -> NDArray[Any]:
        if not hasattr(estimator, "predict") or (not hasattr(estimator, "classes_") and classes):
            return probabilities(rows).argmax(axis=1)
        predictions = np.asarray(estimator.predict(native(rows, known)))
        if predictions.size != len(rows):
            raise several_outputs(name, predictions.size // len(rows))
        if classes is None:
            return predictions.ravel().astype(np.float64)
        return pd.Index(classes).get_indexer(predictions.ravel())

    name, has_probabilities = type(last).__name__, hasattr(estimator, "predict_proba")
    classes = None
    if hasattr(estimator, "classes_"):
        classes = _labels(name, estimator.classes_)
    elif has_probabilities:
        with running(name, table):
            classes = tuple(range(probabilities(table[:1]).shape[1]))
    teach = probabilities if has_probabilities else None
    return Source(name, table, names is not None, classes, predict, teach, read, known=known)


def _steps(estimator: Any) -> list[Any]:
    """The transformers and then the model, out of any pipelines and searches around them."""
    if isinstance(estimator, BaseSearchCV) and hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if isinstance(estimator, FrozenEstimator):
        return _steps(estimator.estimator)
    if type(estimator) is Pipeline:
        steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return [inner for step in steps for inner in _steps(step)]
    return [estimator]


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
            ("sklearn.", "xgboost.", "lightgbm.")
        ):
            check_is_fitted(estimator)
    except NotFittedError:
        raise InputError(
            f"this {type(estimator).__name__} is not trained; call fit first"
        ) from None


def _is_a(estimator: Any, library: str, kind: str) -> bool:
    """Whether it is one of a library's own classes, without importing a library not in use."""
    in_library = type(estimator).__module__.startswith(f"{library}.")
    return in_library and isinstance(estimator, getattr(sys.modules[library], kind))


def _labels(name: str, classes: Any) -> tuple[Any, ...]:
    if any(np.ndim(label) for label in classes):
        raise several_outputs(name, len(classes))
    return tuple(label.item() if isinstance(label, np.generic) else label for label in classes)
