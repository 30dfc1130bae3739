"""The ONNX operators TreeEnsembleClassifier and TreeEnsembleRegressor."""

from typing import Any

import numpy as np
import pandas as pd

from hdlgen.importers.ensemble import Ensemble, FloatTree
from hdlgen.importers.features import Floats
from hdlgen.importers.model import UnsupportedError


def classifier(settings: dict[str, Any]) -> Ensemble:
    classes = len(settings.get("classlabels_strings") or settings["classlabels_int64s"])
    base = np.array(settings.get("base_values", [0.0]), np.float64)
    if classes == 2 and len(set(settings["class_ids"])) == 1:
        # One score for two classes. With no negative weight it counts as a probability.
        cut = 0.5 if min(settings["class_weights"]) >= 0 else 0.0
        lone = {**settings, "class_ids": np.zeros(len(settings["class_ids"]), np.int64)}
        return _ensemble(lone, "class", base[:1] - cut)
    return _ensemble(settings, "class", np.zeros(classes) + base)


def regressor(settings: dict[str, Any]) -> Ensemble:
    for option, known in ("post_transform", ["NONE"]), ("aggregate_function", ["SUM", "AVERAGE"]):
        if settings.get(option, known[0]) not in known:
            raise UnsupportedError(f"TreeEnsembleRegressor with {option}={settings[option]}")
    if settings.get("aggregate_function") == "AVERAGE":
        shares = np.array(settings["target_weights"]) / len(set(settings["nodes_treeids"]))
        settings = {**settings, "target_weights": shares}
    base = np.zeros(settings["n_targets"]) + settings.get("base_values", 0.0)
    return _ensemble(settings, "target", base)


def _ensemble(settings: dict[str, Any], prefix: str, biases: Floats) -> Ensemble:
    fields = ("treeids", "nodeids", "featureids", "modes", "values", "truenodeids", "falsenodeids")
    nodes = pd.DataFrame({name: settings[f"nodes_{name}"] for name in fields})
    nodes["missing"] = settings.get("nodes_missing_value_tracks_true") or 0
    parts = ("treeids", "nodeids", "ids", "weights")
    leaves = pd.DataFrame({name: settings[f"{prefix}_{name}"] for name in parts})
    leaves_of = dict(list(leaves.groupby("treeids")))
    trees = [
        _tree(group, leaves_of[at]) for at, group in nodes.groupby("treeids") if at in leaves_of
    ]
    return Ensemble(tuple(trees), biases)


def _tree(nodes: pd.DataFrame, leaves: pd.DataFrame) -> FloatTree:
    place = pd.Index(nodes["nodeids"]).get_indexer
    modes, numbers = nodes["modes"].to_numpy(), nodes["values"].to_numpy(np.float64)
    true, false = place(nodes["truenodeids"]), place(nodes["falsenodeids"])
    is_equality = np.isin(modes, ["BRANCH_EQ", "BRANCH_NEQ"])
    if (numbers[is_equality] % 1 != 0).any():
        raise UnsupportedError("a TreeEnsemble that tests for equality with a fraction")
    # A neutral node goes left at "<=", so "<" moves the threshold, and ">" swaps the children.
    below = np.isin(modes, ["BRANCH_LT", "BRANCH_GTE"])
    swapped = np.isin(modes, ["BRANCH_GT", "BRANCH_GTE", "BRANCH_NEQ"])
    missing_true = (nodes["missing"].to_numpy() != 0) | (modes == "BRANCH_NEQ")
    first = int(leaves["ids"].min())
    values = np.zeros((len(nodes), leaves["ids"].max() - first + 1))
    np.add.at(values, (place(leaves["nodeids"]), leaves["ids"] - first), leaves["weights"])
    return FloatTree(
        nodes["featureids"].to_numpy(),
        np.where(below, np.nextafter(numbers, -np.inf), numbers),
        np.where(modes == "LEAF", -1, np.where(swapped, false, true)),
        np.where(swapped, true, false),
        missing_true ^ swapped,
        values,
        first,
        {int(node): (int(numbers[node]),) for node in np.flatnonzero(is_equality)},
    )
