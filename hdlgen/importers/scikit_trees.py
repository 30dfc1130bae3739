"""scikit-learn's trees, forests and gradient boosting."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble._iforest import _average_path_length

from hdlgen.importers.ensemble import Ensemble, FloatTree
from hdlgen.importers.features import Feature, Floats
from hdlgen.importers.mixtures import scores_of
from hdlgen.importers.model import Model, UnsupportedError
from hdlgen.importers.responses import Responses, as_shares, logistic
from hdlgen.importers.scikit_steps import transformed
from hdlgen.importers.tensors import Tensor

Features = Sequence[Feature]


def forest(model: Any, features: Features) -> Responses:
    """A forest averages its leaves' probabilities; it does not count votes."""
    members = getattr(model, "estimators_", [model])
    values = [member.tree_.value[:, 0] / len(members) for member in members]
    if is_classifier(model) and len(model.classes_) == 2:
        values = [leaves[:, 1:] - leaves[:, :1] for leaves in values]
    return Responses(sum_of_leaves(members, values, features), as_shares)


def sum_of_leaves(members: Sequence[Any], values: Sequence[Floats], features: Features) -> Tensor:
    """The scores of these fitted trees, if their nodes held these rows of values."""
    trees = tuple(map(_tree, (member.tree_ for member in members), values))
    counts = [member.tree_.n_node_samples for member in members]
    single = [feature.cast(np.float32) for feature in features]
    model = Model(single, Ensemble(trees, np.zeros(values[0].shape[1])))
    return scores_of(model.expecting_missing(_learned_missing(trees, counts)))


def _isolation_forest(model: Any, features: Features) -> Responses:
    """A row is an inlier if its paths are long enough, on average."""
    total = Tensor({}, np.zeros(1))
    for member, read in zip(model.estimators_, model.estimators_features_, strict=True):
        # With every feature in use, the trees were not given them in the order of `read`.
        own = features if len(read) == len(features) else [features[index] for index in read]
        fitted = member.tree_
        lengths = fitted.compute_node_depths() - 1 + _average_path_length(fitted.n_node_samples)
        total += sum_of_leaves([member], [lengths[:, None]], own)
    usual = len(model.estimators_) * _average_path_length([model.max_samples_])
    return Responses(total + usual * np.log2(-model.offset_), tie=1)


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


def _boosting(model: Any, features: Features) -> Responses:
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
    read = Model([f.cast(np.float32) for f in features], Ensemble(trees, biases), tie=1)
    return Responses.of(read, lambda scores: logistic(scores * (1 + (model.loss == "exponential"))))


def _histogram_boosting(model: Any, features: Features) -> Responses:
    if not is_classifier(model) and type(model._loss.link).__name__ != "IdentityLink":
        raise UnsupportedError(f"{type(model).__name__} with loss={model.loss!r}")
    # With categories, this encodes them and moves them to the front.
    features = [f.cast(np.float64) for f in transformed(model._preprocessor, features)]
    members = [(score, each) for stage in model._predictors for score, each in enumerate(stage)]
    trees = tuple(_histogram_tree(member, score) for score, member in members)
    counts = [member.nodes["count"] for _, member in members]
    core = Ensemble(trees, model._baseline_prediction.ravel())
    read = Model(features, core).expecting_missing(_learned_missing(trees, counts))
    return Responses.of(read, logistic)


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


READERS: dict[type, Callable[[Any, Features], Responses]] = {
    tree.DecisionTreeClassifier: forest,
    tree.DecisionTreeRegressor: forest,
    tree.ExtraTreeClassifier: forest,
    tree.ExtraTreeRegressor: forest,
    ensemble.RandomForestClassifier: forest,
    ensemble.RandomForestRegressor: forest,
    ensemble.ExtraTreesClassifier: forest,
    ensemble.ExtraTreesRegressor: forest,
    ensemble.GradientBoostingClassifier: _boosting,
    ensemble.GradientBoostingRegressor: _boosting,
    ensemble.HistGradientBoostingClassifier: _histogram_boosting,
    ensemble.HistGradientBoostingRegressor: _histogram_boosting,
    ensemble.IsolationForest: _isolation_forest,
}
