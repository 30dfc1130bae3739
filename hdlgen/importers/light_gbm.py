"""LightGBM, read from the dump of its booster, which stops at the best round as `predict` does."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from hdlgen.errors import InputError, listed
from hdlgen.importers.ensemble import Ensemble, FloatTree
from hdlgen.importers.features import CategoryFinder, Cells, Feature, Floats, alike, cells_of
from hdlgen.importers.model import Model, Source, UnsupportedError, two_columns
from hdlgen.importers.operators import activated
from hdlgen.importers.responses import Given, Responses, logistic
from hdlgen.importers.tables import Wanted, as_trained, features_of, matched

_CLASSES = ("binary", "cross_entropy", "multiclass", "multiclassova")
_PLAIN_VALUES = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")

# LightGBM reads a value this small as zero.
_ZERO = float(np.float32(1e-35))


def given_names(names: Sequence[str]) -> list[str] | None:
    """The names, unless they are those that LightGBM makes up for an array."""
    made_up = all(name in (f"Column_{index}", str(index)) for index, name in enumerate(names))
    return None if made_up else list(map(str, names))


def wanted(booster: Any) -> Wanted:
    return given_names(booster.feature_name()), booster.num_feature()


def source(booster: Any, table: pd.DataFrame, _task: str | None) -> Source:
    dump = booster.dump_model()
    names, width = wanted(booster)
    table = matched(table, names, width)
    features = _coded(dump, features_of(table), table)
    is_classifier = _objective(dump).split()[0] in _CLASSES

    def run(rows: pd.DataFrame) -> NDArray[Any]:
        return np.asarray(booster.predict(as_trained(rows, table, features)))

    def probabilities(rows: pd.DataFrame) -> Floats:
        each = two_columns(run(rows))
        return np.asarray(each / each.sum(axis=1, keepdims=True))

    def predict(rows: pd.DataFrame) -> NDArray[Any]:
        return probabilities(rows).argmax(axis=1) if is_classifier else run(rows)

    classes = tuple(range(max(2, dump["num_class"]))) if is_classifier else None
    teach = probabilities if is_classifier else None
    read = cache(lambda: _read(dump, features, is_classifier))
    return Source("LightGBM", table, names is not None, classes, predict, teach, read)


def respond(estimator: Any, given: Given) -> Responses:
    """An `LGBMClassifier` or an `LGBMRegressor`."""
    if estimator.get_params().get("pred_early_stop"):
        raise UnsupportedError("LightGBM's option pred_early_stop")
    dump = estimator.booster_.dump_model()
    model = _read(dump, _coded(dump, given.features, given.table), hasattr(estimator, "classes_"))
    name, *options = _objective(dump).split()
    gain = float(dict(option.partition(":")[::2] for option in options).get("sigmoid", 1))
    if name == "multiclassova":
        return Responses.of(model, lambda scores: activated(scores * gain, expit))
    return Responses.of(model, lambda scores: logistic(scores * gain))


def _objective(dump: dict[str, Any]) -> str:
    return str(dump.get("objective", "custom"))


def _coded(dump: dict[str, Any], features: Sequence[Feature], table: pd.DataFrame) -> list[Feature]:
    """LightGBM stores the categories of each pandas Categorical, but not which column it was."""
    stored = dump["pandas_categorical"] or []
    declared = {
        index
        for index, feature in enumerate(features)
        if feature.dtype == object or isinstance(table[feature.column].dtype, pd.CategoricalDtype)
        if feature.plain
    }
    infos = [dump["feature_infos"].get(name, {}) for name in dump["feature_names"]]
    unordered = {index for index, info in enumerate(infos) if info.get("values")}
    for indices in (declared, declared | unordered) if stored else (set(),):
        lists = dict(zip(sorted(indices), stored, strict=False))
        if len(indices) == len(stored) and all(
            (CategoryFinder(categories).find(cells_of(table[features[at].column])) >= 0).any()
            for at, categories in lists.items()
            if features[at].dtype != object  # Text can only have been a Categorical.
        ):
            return alike(
                [f.coded(lists[at]) if at in lists else f for at, f in enumerate(features)]
            )
    raise InputError(
        f"the model was trained on {len(stored)} Categorical columns, the first with the "
        f"categories {listed(stored[0], 5)}, and hdlgen can't tell which they are; name "
        "each with --categories, or in Python give exactly those the dtype 'category'"
    )


def _read(dump: dict[str, Any], features: Sequence[Feature], is_classifier: bool) -> Model:
    name, *options = _objective(dump).split()
    if name not in (_CLASSES if is_classifier else _PLAIN_VALUES):
        raise UnsupportedError(f"LightGBM's objective {name!r}")
    if "sqrt" in options:
        raise UnsupportedError("LightGBM's option reg_sqrt")
    width = dump["num_tree_per_iteration"]
    trees = [_flattened(entry["tree_structure"]) for entry in dump["tree_info"]]
    share = width / len(trees) if dump["average_output"] else 1.0
    kinds = {(n["split_feature"], n["missing_type"]) for t in trees for n in t if "threshold" in n}
    features = [
        feature.then(_zero_as_missing, plain=True) if (index, "Zero") in kinds else feature
        for index, feature in enumerate(features)
    ]
    members = tuple(_tree(nodes, index % width, share) for index, nodes in enumerate(trees))
    model = Model(features, Ensemble(members, np.zeros(width)))
    return model.expecting_missing(index for index, kind in kinds if kind == "NaN")


def _zero_as_missing(cells: Cells) -> Cells:
    return np.where(np.abs(cells) <= _ZERO, np.nan, cells)


def _flattened(root: dict[str, Any]) -> list[dict[str, Any]]:
    nodes = [root]
    for node in nodes:
        if "leaf_coeff" in node:
            raise UnsupportedError("LightGBM's option linear_tree")
        if "threshold" in node:
            node["left"] = len(nodes)
            nodes += [node["left_child"], node["right_child"]]
    return nodes


def _tree(nodes: list[dict[str, Any]], score: int, share: float) -> FloatTree:
    thresholds, missing_left, members = np.zeros(len(nodes)), np.zeros(len(nodes), bool), {}
    for at, node in enumerate(nodes):
        if node.get("decision_type") == "==":
            # A missing category always goes right.
            members[at] = tuple(map(int, str(node["threshold"]).split("||")))
        elif "threshold" in node:
            thresholds[at] = node["threshold"]
            # A feature that never was missing in training reads a missing cell as zero.
            as_zero = node["missing_type"] == "None"
            missing_left[at] = thresholds[at] >= 0 if as_zero else node["default_left"]
    left = np.array([node.get("left", -1) for node in nodes])
    features = np.array([node.get("split_feature", 0) for node in nodes])
    values = np.array([[node.get("leaf_value", 0.0) * share] for node in nodes])
    return FloatTree(features, thresholds, left, left + 1, missing_left, values, score, members)
