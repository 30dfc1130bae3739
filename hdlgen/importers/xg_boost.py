"""XGBoost, read from the JSON form of its booster."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import logit, softmax

from hdlgen.circuit.columns import category_text
from hdlgen.errors import InputError, listed
from hdlgen.importers.ensemble import Ensemble, FloatTree
from hdlgen.importers.features import Feature, Floats
from hdlgen.importers.mixtures import model_of, tensor_of
from hdlgen.importers.model import (
    Model,
    Source,
    UnsupportedError,
    several_outputs,
    two_columns,
)
from hdlgen.importers.responses import Given, Responses, logistic
from hdlgen.importers.tables import Wanted, as_trained, features_of, matched
from hdlgen.tools.finding import import_extra

# An attribute for a booster whose file was saved by XGBoost 3.1 or later.
RECENT = "hdlgen_recent"
# The margin above which a two-class objective gives class 1. XGBClassifier.predict compares
# whatever the objective puts out with 0.5, even a raw margin.
_CUTS = {"binary:logistic": 0.0, "reg:logistic": 0.0, "binary:hinge": 0.0, "binary:logitraw": 0.5}
_MANY_CLASSES = ("multi:softprob", "multi:softmax")
_PLAIN_VALUES = (
    "reg:squarederror",
    "reg:squaredlogerror",
    "reg:pseudohubererror",
    "reg:absoluteerror",
    "reg:quantileerror",
)


def wanted(booster: Any) -> Wanted:
    try:
        return booster.feature_names, booster.num_features()
    except import_extra("xgboost", "xgboost").core.XGBoostError:
        raise InputError("this Booster is not trained; give one from xgboost.train") from None


def source(booster: Any, table: pd.DataFrame, _task: str | None) -> Source:
    """A `Booster`, which predicts with every tree, even after early stopping."""
    xgboost = import_extra("xgboost", "xgboost")
    names, width = wanted(booster)
    learner = _learner(booster)
    objective = learner["objective"]["name"]
    table = matched(table, names, width)
    features = _coded(booster, learner, features_of(table), table)
    if table.attrs.get("sparse"):
        features = _missing_as(0, features)
    if (outputs := int(learner["learner_model_param"].get("num_target", 1))) > 1:
        raise several_outputs("XGBoost", outputs)
    is_classifier = objective.startswith(("binary:", "multi:"))
    count = max(2, int(learner["learner_model_param"]["num_class"]))

    def run(rows: pd.DataFrame, margin: bool = False) -> NDArray[Any]:
        frame = as_trained(rows, table, features)
        data = frame if any(feature.categorical for feature in features) else frame.to_numpy()
        matrix = xgboost.DMatrix(
            csr_matrix(data) if table.attrs.get("sparse") else data, enable_categorical=True
        )
        return np.asarray(booster.predict(matrix, output_margin=margin, validate_features=False))

    def probabilities(rows: pd.DataFrame) -> Floats:
        if objective == "binary:logistic":
            return two_columns(run(rows))
        margins = run(rows, margin=True).reshape(len(rows), -1).astype(np.float64)
        padded = np.hstack([0 * margins, margins]) if margins.shape[1] == 1 else margins
        return np.asarray(softmax(padded, axis=1))

    def predict(rows: pd.DataFrame) -> NDArray[Any]:
        return probabilities(rows).argmax(axis=1) if is_classifier else run(rows).astype(float)

    @cache
    def read() -> Model:
        # A booster gives no class of its own, so its raw margin is cut where the odds are even.
        cuts = dict.fromkeys(_CUTS, 0.0) if is_classifier else None
        return _read(learner, features, cuts, rounds=None)

    classes = tuple(range(count)) if is_classifier else None
    teach = probabilities if is_classifier else None
    notes: tuple[str, ...] = ()
    if (best := booster.attr("best_iteration")) and int(best) + 1 < booster.num_boosted_rounds():
        notes = (
            f"Like Booster.predict, the circuit uses all {booster.num_boosted_rounds()} rounds; "
            f"to stop at the best, convert booster[:{int(best) + 1}].",
        )
    return Source("XGBoost", table, names is not None, classes, predict, teach, read, notes)


def respond(estimator: Any, given: Given) -> Responses:
    """An `XGBClassifier` or its kin, which stop at the best round and have a `missing` mark."""
    booster = estimator.get_booster()
    learner = _learner(booster)
    features = _coded(booster, learner, given.features, given.table)
    features = _missing_as(estimator.missing, features)
    features = _missing_as(0, features) if given.sparse else features
    best = booster.attr("best_iteration")
    cuts = _CUTS if hasattr(estimator, "classes_") else None
    model = _read(learner, features, cuts, rounds=None if best is None else int(best) + 1)
    has_odds = learner["objective"]["name"] in ("binary:logistic", "reg:logistic", *_MANY_CLASSES)
    return Responses.of(model, logistic if has_odds else None)


def _missing_as(marker: float | None, features: list[Feature]) -> list[Feature]:
    """XGBoost takes its `missing` mark as missing, and so too the zeros of a sparse matrix."""
    if marker is None or np.isnan(marker):
        return features
    return [feature.filled(np.float32(marker), np.nan) for feature in features]


def _learner(booster: Any) -> dict[str, Any]:
    return dict(json.loads(booster.save_raw("json"))["learner"])


def _trees_model(learner: dict[str, Any]) -> dict[str, Any]:
    booster = learner["gradient_booster"]
    return dict(booster.get("gbtree", booster)["model"])


def _coded(
    booster: Any, learner: dict[str, Any], features: Sequence[Feature], table: pd.DataFrame
) -> list[Feature]:
    """In float32, as XGBoost compares them, and with the category codes that it uses."""
    stored = _trees_model(learner).get("cats", {}).get("enc") or [{"values": []}] * len(features)
    # A model without names was given an array, and so the codes themselves.
    kinds = (learner.get("feature_names") and learner.get("feature_types")) or [""] * len(features)
    coded = []
    for feature, entry, kind in zip(features, stored, kinds, strict=True):
        if entry["values"]:
            feature = feature.coded(_categories(entry))
        elif kind == "c" and feature.plain:
            feature = _coded_by_user(feature, table[feature.column], _is_recent(booster, learner))
        coded.append(feature.cast(np.float32))
    return coded


def _is_recent(booster: Any, learner: dict[str, Any]) -> bool:
    """Whether XGBoost 3.1 or later trained it. Loading forgets the version, and any metrics."""
    is_trained_here = json.loads(booster.save_config())["learner"]["metrics"]
    return bool(booster.attr(RECENT) or (is_trained_here and "cats" in _trees_model(learner)))


def _coded_by_user(feature: Feature, column: pd.Series, is_recent: bool) -> Feature:
    """Before 3.1, XGBoost took a Categorical's codes and did not save what they stood for.

    A later one saves none only if it was given the codes themselves.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return feature.coded(list(column.dtype.categories))
    # The numbers from 0 up, with none left out, are their own codes.
    found = sorted(column.dropna().unique().tolist(), key=None if feature.dtype != object else str)
    if found == list(range(len(found))) or (is_recent and feature.dtype != object):
        return feature
    example = ",".join([*map(category_text, found[:8]), *["..."] * (len(found) > 8)])
    raise InputError(
        f"the model reads {feature.column!r} as categories, but XGBoost before 3.1 did not save "
        f"them, so hdlgen can't tell the codes of {listed(map(category_text, found), 5)}. "
        f"Give all of the training categories in their order, as in --categories "
        f"{feature.column}={example}, or in Python give the column as the same pandas Categorical"
        + ". If it was trained on these numbers as codes, list every number from 0 to the largest"
        * (feature.dtype != object)
    )


def _categories(entry: dict[str, Any]) -> list[Any]:
    if "offsets" not in entry:
        return list(entry["values"])
    if not all(0 <= byte < 128 for byte in entry["values"]):
        raise UnsupportedError("XGBoost categories beyond ASCII, whose names it stores cut short")
    text = bytes(entry["values"]).decode("ascii")
    return [text[start:stop] for start, stop in pairwise(entry["offsets"])]


def _read(
    learner: dict[str, Any],
    features: Sequence[Feature],
    cuts: dict[str, float] | None,
    rounds: int | None,
) -> Model:
    objective, settings = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in (_PLAIN_VALUES if cuts is None else (*cuts, *_MANY_CLASSES)):
        raise UnsupportedError(f"XGBoost's objective {objective!r}")
    # One number before XGBoost 3.1, and since then one for each score.
    base = np.array(json.loads(settings["base_score"]), np.float32).astype(np.float64)
    base = logit(base) if objective.endswith(":logistic") else base
    biases = np.zeros(max(1, int(settings["num_class"]))) + base - (cuts or {}).get(objective, 0)
    model, booster = _trees_model(learner), learner["gradient_booster"]
    if booster["name"] == "gblinear":
        # It adds the first base score to every class.
        biases = np.full(len(biases), biases[0])
        *weights, intercepts = _singles(model["weights"]).reshape(-1, len(biases))
        present = [feature.filled(np.nan, 0) for feature in features]
        return model_of(tensor_of(present).dense(np.transpose(weights), intercepts + biases))
    count = len(model["trees"]) if rounds is None else model["iteration_indptr"][rounds]
    # DART gives each tree a weight.
    shares = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * count
    trees = tuple(map(_tree, model["trees"][:count], model["tree_info"], shares))
    return Model(features, Ensemble(trees, biases)).expecting_missing(_learned_missing(trees))


def _singles(numbers: list[float]) -> Floats:
    """JSON gives the shortest decimal of each float32, which is not that number as a float64."""
    return np.array(numbers, np.float32).astype(np.float64)


def _tree(saved: dict[str, Any], score: int, share: float) -> FloatTree:
    left, right = np.array(saved["left_children"]), np.array(saved["right_children"])
    conditions = _singles(saved["split_conditions"])
    values = conditions[:, None]
    if (width := int(saved["tree_param"]["size_leaf_vector"])) > 1:
        if "leaf_weights" not in saved:
            raise UnsupportedError("multi_strategy='multi_output_tree' from XGBoost before 3.2")
        values = _singles(saved["leaf_weights"]).reshape(-1, width)[np.where(left < 0, right, 0)]
    # XGBoost goes left where the value is less than the condition, and not where it is equal.
    thresholds = np.nextafter(conditions, -np.inf)
    missing_left = np.array(saved["default_left"], bool)
    tree = FloatTree(
        np.array(saved["split_indices"]),
        thresholds,
        left,
        right,
        missing_left,
        values * share,
        score,
    )
    return _with_categories(tree, saved)


def _with_categories(tree: FloatTree, saved: dict[str, Any]) -> FloatTree:
    """XGBoost sends the listed categories right, so those nodes swap their children."""
    spans = zip(saved["categories_segments"], saved["categories_sizes"], strict=True)
    members = {
        node: tuple(saved["categories"][start : start + size])
        for node, (start, size) in zip(saved["categories_nodes"], spans, strict=True)
    }
    swapped = np.isin(np.arange(len(tree.left)), list(members)) & (tree.left >= 0)
    return replace(
        tree,
        threshold=np.where(swapped, -np.inf, tree.threshold),
        left=np.where(swapped, tree.right, tree.left),
        right=np.where(swapped, tree.left, tree.right),
        missing_left=tree.missing_left ^ swapped,
        members={node: categories for node, categories in members.items() if categories},
    )


def _learned_missing(trees: Sequence[FloatTree]) -> set[int]:
    """The features whose missing cells go both ways. Without any, all go the default way."""
    ways: tuple[set[int], set[int]] = set(), set()
    for tree in trees:
        for node in tree.splits:
            if node not in tree.members:
                ways[int(tree.missing_left[node])].add(tree.feature[node])
    return ways[0] & ways[1]
