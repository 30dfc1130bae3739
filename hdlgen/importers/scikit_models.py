"""scikit-learn's trees, forests, gradient boosting, perceptrons and linear models."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import ensemble, neural_network, svm, tree
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import SGDRegressor
from sklearn.linear_model._base import LinearClassifierMixin, LinearModel

from hdlgen.importers.ensemble import Ensemble, FloatTree
from hdlgen.importers.features import Feature, Floats, alike
from hdlgen.importers.model import Layers, Model, UnsupportedError
from hdlgen.importers.scikit_steps import transformed

Features = Sequence[Feature]

_LINEAR = (
    LinearClassifierMixin,
    LinearDiscriminantAnalysis,
    LinearModel,
    SGDRegressor,
    svm.LinearSVR,
)


def read_estimator(estimator: Any, features: Features) -> Model:
    kind = type(estimator)
    if kind in _READERS:
        return _READERS[kind](estimator, features)
    # A user's subclass may predict in some other way.
    if isinstance(estimator, _LINEAR) and kind.__module__.startswith("sklearn."):
        weights = estimator.coef_.toarray() if issparse(estimator.coef_) else estimator.coef_
        return Model(alike(features), Layers.of([(weights, estimator.intercept_)]))
    raise UnsupportedError(f"a model of the class {kind.__name__}")


def _perceptron(model: Any, features: Features) -> Model:
    layers = [
        (weights.T, biases) for weights, biases in zip(model.coefs_, model.intercepts_, strict=True)
    ]
    if model.out_activation_ == "exp":
        raise UnsupportedError(f"{type(model).__name__} with loss={model.loss!r}")
    if model.activation == "identity":
        weights, biases = layers[0]
        for later_weights, later_biases in layers[1:]:
            weights, biases = later_weights @ weights, later_weights @ biases + later_biases
        layers = [(weights, biases)]
    elif model.activation != "relu" and len(layers) > 1:
        raise UnsupportedError(f"{type(model).__name__} with activation={model.activation!r}")
    return Model(alike(features), Layers.of(layers))


def _forest(model: Any, features: Features) -> Model:
    """A forest averages its leaves' probabilities; it does not count votes."""
    members = [member.tree_ for member in getattr(model, "estimators_", [model])]
    values = [member.value[:, 0] / len(members) for member in members]
    if is_classifier(model) and len(model.classes_) == 2:
        values = [leaves[:, 1:] - leaves[:, :1] for leaves in values]
    trees = tuple(map(_tree, members, values))
    core = Ensemble(trees, np.zeros(values[0].shape[1]))
    counts = [member.n_node_samples for member in members]
    single = [feature.cast(np.float32) for feature in features]
    return Model(single, core).expecting_missing(_learned_missing(trees, counts))


def _tree(fitted: Any, values: Floats, first_score: int = 0) -> FloatTree:
    return FloatTree(
        fitted.feature,
        fitted.threshold,
        fitted.children_left,
        fitted.children_right,
        fitted.missing_go_to_left,
        values,
        first_score,
    )


def _learned_missing(trees: Sequence[FloatTree], counts: Sequence[Any]) -> set[int]:
    """The features with a direction for missing cells that isn't the default, the larger child."""
    features: set[int] = set()
    for each, rows in zip(trees, counts, strict=True):
        at = each.splits
        learned = (each.missing_left[at] != 0) != (rows[each.left[at]] > rows[each.right[at]])
        features.update(each.feature[at][learned])
    return features


def _boosting(model: Any, features: Features) -> Model:
    start = model.init_
    is_random = getattr(start, "strategy", None) in ("stratified", "uniform")
    if is_random or not (start == "zero" or type(start) in (DummyClassifier, DummyRegressor)):
        raise UnsupportedError(f"{type(model).__name__} with init={start!r}")
    trees = tuple(
        _tree(member.tree_, member.tree_.value[:, 0] * model.learning_rate, score)
        for stage in model.estimators_
        for score, member in enumerate(stage)
    )
    biases = model._raw_predict_init(np.zeros((1, len(features)), np.float32))[0]
    # Unlike the other classifiers, this one gives the second class to a score of zero.
    return Model([f.cast(np.float32) for f in features], Ensemble(trees, biases), tie=1)


def _histogram_boosting(model: Any, features: Features) -> Model:
    if not is_classifier(model) and type(model._loss.link).__name__ != "IdentityLink":
        raise UnsupportedError(f"{type(model).__name__} with loss={model.loss!r}")
    # With categories, this encodes them and moves them to the front.
    features = [f.cast(np.float64) for f in transformed(model._preprocessor, features)]
    members = [(score, each) for stage in model._predictors for score, each in enumerate(stage)]
    trees = tuple(_histogram_tree(member, score) for score, member in members)
    counts = [member.nodes["count"] for _, member in members]
    core = Ensemble(trees, model._baseline_prediction.ravel())
    return Model(features, core).expecting_missing(_learned_missing(trees, counts))


def _histogram_tree(predictor: Any, score: int) -> FloatTree:
    nodes = predictor.nodes
    members = {}
    for node in np.flatnonzero(nodes["is_categorical"] & (nodes["is_leaf"] == 0)):
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4")
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")
        members[int(node)] = tuple(np.flatnonzero(bits).tolist())
    return FloatTree(
        nodes["feature_idx"],
        np.where(nodes["is_categorical"], -np.inf, nodes["num_threshold"]),
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        nodes["right"].astype(np.int64),
        nodes["missing_go_to_left"],
        nodes["value"][:, None],
        score,
        {node: categories for node, categories in members.items() if categories},
    )


_READERS: dict[type, Callable[[Any, Features], Model]] = {
    tree.DecisionTreeClassifier: _forest,
    tree.DecisionTreeRegressor: _forest,
    tree.ExtraTreeClassifier: _forest,
    tree.ExtraTreeRegressor: _forest,
    ensemble.RandomForestClassifier: _forest,
    ensemble.RandomForestRegressor: _forest,
    ensemble.ExtraTreesClassifier: _forest,
    ensemble.ExtraTreesRegressor: _forest,
    ensemble.GradientBoostingClassifier: _boosting,
    ensemble.GradientBoostingRegressor: _boosting,
    ensemble.HistGradientBoostingClassifier: _histogram_boosting,
    ensemble.HistGradientBoostingRegressor: _histogram_boosting,
    neural_network.MLPClassifier: _perceptron,
    neural_network.MLPRegressor: _perceptron,
}
