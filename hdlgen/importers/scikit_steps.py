"""scikit-learn's preprocessing, as steps that each column takes, or as sums of the columns."""

import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache, partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import cross_decomposition, decomposition, preprocessing, random_projection
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import check_array

from hdlgen.importers.features import Feature, alike
from hdlgen.importers.mixtures import features_in, tensor_of
from hdlgen.importers.model import UnsupportedError
from hdlgen.importers.tensors import Tensor

Features = Sequence[Feature]


def transformed(step: Any, features: Features) -> Features:
    """The features that a fitted transformer makes of these."""
    if step is None or step == "passthrough":
        return features
    if isinstance(step, SelectorMixin):
        return [features[index] for index in step.get_support(indices=True)]
    if (steps := pipeline_steps(step)) is not None:
        return reduce(lambda given, inner: transformed(inner, given), steps, features)
    # By exact type: a subclass may transform in some other way.
    if type(step) not in _STEPS:
        raise UnsupportedError(f"the preprocessing step {type(step).__name__}")
    return _STEPS[type(step)](step, features)


def pipeline_steps(step: Any) -> list[Any] | None:
    """Those that a pipeline takes when it predicts: imbalanced-learn's samplers only train."""
    kind = type(step)
    if kind is not Pipeline and (kind.__module__, kind.__name__) != (
        "imblearn.pipeline",
        "Pipeline",
    ):
        return None
    steps = (inner for _, inner in step.steps if inner not in (None, "passthrough"))
    return [inner for inner in steps if kind is Pipeline or not hasattr(inner, "fit_resample")]


def gives_sparse(step: Any, is_sparse: bool) -> bool:
    """Whether a step puts out a sparse matrix, if it is or isn't given one."""
    if (steps := pipeline_steps(step)) is not None:
        return reduce(lambda given, inner: gives_sparse(inner, given), steps, is_sparse)
    if type(step) is FeatureUnion:
        return any(gives_sparse(inner, is_sparse) for _, inner in step.transformer_list)
    stays = is_sparse and _STEPS.get(type(step)) is not _projection
    return bool(getattr(step, "sparse_output_", getattr(step, "sparse_output", stays)))


def affine_map(method: Callable[[Any], Any], features: Features) -> Tensor:
    """What an affine method gives, from its results for the origin and for each unit vector."""
    with warnings.catch_warnings(action="ignore"):  # of absent names
        results = method(np.eye(len(features) + 1)[:, 1:])
    results = np.asarray(results, np.float64).reshape(len(features) + 1, -1)
    return tensor_of(alike(features)).dense((results[1:] - results[0]).T, results[0])


def _projection(step: Any, features: Features) -> Features:
    return features_in(affine_map(step.transform, features), features[0])


def inverse_of(step: Any, value: Feature) -> Feature:
    """A prediction, back through the transformer of its target."""
    if not type(step).__module__.startswith("sklearn.preprocessing."):
        raise UnsupportedError(f"a target that went through {type(step).__name__}")

    def inverse(values: Any) -> Any:
        with warnings.catch_warnings(action="ignore"):
            column = step.inverse_transform(values.reshape(-1, 1)) if values.size else values
        return np.asarray(column, np.float64).reshape(values.shape)

    return value.then(inverse)


def _side_by_side(step: Any, parts: Sequence[tuple[str, Any, Features]]) -> Features:
    joined: list[Feature] = []
    for name, inner, features in parts:
        if inner != "drop" and features:
            outputs = transformed(inner, features)
            if (weight := (step.transformer_weights or {}).get(name)) is not None:
                outputs = [feature.apply(np.multiply, weight) for feature in outputs]
            joined += outputs
    return joined


def _column_transformer(step: ColumnTransformer, features: Features) -> Features:
    # Columns are chosen by name, number, mask, slice or function; only this map resolves them all.
    chosen = step._transformer_to_input_indices
    parts = [
        (name, inner, [features[index] for index in chosen[name]])
        for name, inner, _ in step.transformers_
    ]
    return _side_by_side(step, parts)


def _union(step: FeatureUnion, features: Features) -> Features:
    return _side_by_side(step, [(name, inner, features) for name, inner in step.transformer_list])


def _each(features: Features, operation: np.ufunc, operands: Any) -> Features:
    if operands is None:
        return features
    pairs = zip(alike(features), np.broadcast_to(operands, len(features)), strict=True)
    return [feature.apply(operation, operand) for feature, operand in pairs]


def _clipped(features: Features, low: float, high: float) -> Features:
    return _each(_each(features, np.maximum, low), np.minimum, high)


@cache
def _rounds_constants() -> bool:
    scaler = preprocessing.StandardScaler(with_std=False).fit([[0.1]])
    return bool(scaler.transform(np.full((1, 1), 0.1, np.float32)).item() == 0)


def _standard_scaler(step: Any, features: Features) -> Features:
    # Newer releases round this scaler's constants to the width of the rows first, so ask it.
    width = alike(features)[0].dtype if _rounds_constants() else np.float64
    if step.with_mean:
        features = _each(features, np.subtract, step.mean_.astype(width))
    return _each(features, np.divide, step.scale_.astype(width) if step.with_std else None)


def _robust_scaler(step: Any, features: Features) -> Features:
    return _each(_each(features, np.subtract, step.center_), np.divide, step.scale_)


def _min_max_scaler(step: Any, features: Features) -> Features:
    features = _each(_each(features, np.multiply, step.scale_), np.add, step.min_)
    return _clipped(features, *step.feature_range) if step.clip else features


def _max_abs_scaler(step: Any, features: Features) -> Features:
    features = _each(features, np.divide, step.scale_)
    return _clipped(features, -1, 1) if getattr(step, "clip", False) else features


def _binarizer(step: Any, features: Features) -> Features:
    return _each(features, np.greater, step.threshold)


def _function(step: Any, features: Features) -> Features:
    # Gradient boosting passes its numeric columns through `check_array`, which only casts them.
    if step.func is None or (isinstance(step.func, partial) and step.func.func is check_array):
        return features
    if not isinstance(step.func, np.ufunc) or step.func.nin != 1 or step.kw_args:
        name = getattr(step.func, "__name__", step.func)
        raise UnsupportedError(f"the preprocessing step FunctionTransformer({name})")
    return [feature.then(step.func) for feature in alike(features)]


def _indicator(step: MissingIndicator, features: Features) -> Features:
    return [features[index].is_marked(step.missing_values) for index in step.features_]


def _imputer(step: SimpleImputer, features: Features) -> Features:
    filled = [
        feature.filled(step.missing_values, fill)
        for feature, fill in zip(features, step.statistics_, strict=True)
        if step.keep_empty_features or not pd.isna(fill)
    ]
    return [*filled, *(_indicator(step.indicator_, features) if step.add_indicator else [])]


def _encoder(step: Any, features: Features) -> Features:
    """Ask the encoder itself, which knows of dropped, infrequent and missing categories."""
    encoder = deepcopy(step).set_output(transform="default")
    owners = _owners(encoder)
    known = _encoded(encoder, [list(categories) for categories in encoder.categories_])
    unseen_cells = [[_unseen_category(categories)] for categories in encoder.categories_]
    others = [None] * len(owners)
    if encoder.handle_unknown != "error":
        others = _encoded(encoder, unseen_cells)[0]
    return [
        features[owner].recoded(categories, known[: len(categories), output], others[output])
        for output, owner in enumerate(owners)
        for categories in [encoder.categories_[owner]]
    ]


def _owners(encoder: Any) -> list[int]:
    """The input behind each of an encoder's outputs."""
    is_one_hot = isinstance(encoder, preprocessing.OneHotEncoder)
    outputs_each = encoder._n_features_outs if is_one_hot else 1
    return list(np.repeat(range(len(encoder.categories_)), outputs_each))


def _unseen_category(categories: Any) -> Any:
    if categories.dtype.kind in "OUS":
        return "\0unknown"
    return np.nanmax(np.append(categories.astype(float), 0)) + 1


def _encoded(encoder: Any, columns: list[list[Any]]) -> Any:
    """The encoder's outputs for these cells, with short columns padded by their first."""
    length = max(map(len, columns))
    cells = np.array([[*c, *c[:1] * (length - len(c))] for c in columns], object).T
    if all(categories.dtype.kind in "iuf" for categories in encoder.categories_):
        cells = cells.astype(np.float64)
    with warnings.catch_warnings(action="ignore"):  # of absent names, and of unknown categories
        outputs = encoder.transform(cells)
    return outputs.toarray() if issparse(outputs) else outputs


_PROJECTIONS = (
    LinearDiscriminantAnalysis,
    cross_decomposition.PLSRegression,
    cross_decomposition.PLSSVD,
    decomposition.FactorAnalysis,
    decomposition.FastICA,
    decomposition.IncrementalPCA,
    decomposition.PCA,
    decomposition.SparsePCA,
    decomposition.TruncatedSVD,
    random_projection.GaussianRandomProjection,
    random_projection.SparseRandomProjection,
)
_STEPS: dict[type, Callable[[Any, Features], Features]] = {
    ColumnTransformer: _column_transformer,
    FeatureUnion: _union,
    SimpleImputer: _imputer,
    MissingIndicator: _indicator,
    preprocessing.StandardScaler: _standard_scaler,
    preprocessing.RobustScaler: _robust_scaler,
    preprocessing.MinMaxScaler: _min_max_scaler,
    preprocessing.MaxAbsScaler: _max_abs_scaler,
    preprocessing.Binarizer: _binarizer,
    preprocessing.FunctionTransformer: _function,
    preprocessing.OneHotEncoder: _encoder,
    preprocessing.OrdinalEncoder: _encoder,
    **dict.fromkeys(_PROJECTIONS, _projection),
}
