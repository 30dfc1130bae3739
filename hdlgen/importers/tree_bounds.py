"""Check the trees in a loaded scikit-learn object, whose `predict` follows their indices blindly.

skops won't vouch for trees for that reason: a bad index reads memory that isn't the tree's.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.tree._tree import Tree


def has_valid_trees(model: Any) -> bool:
    pending, seen = [(model, np.inf)], set()
    while pending:
        item, features = pending.pop()
        if (id(item), features) in seen:
            continue
        seen.add((id(item), features))
        if isinstance(item, Tree | TreePredictor) and not _is_valid(item, features):
            return False
        if not isinstance(item, type):
            features = min(features, getattr(item, "__dict__", {}).get("n_features_in_", np.inf))
            pending += [(part, features) for part in _parts(item)]
    return True


def _parts(item: Any) -> Iterable[Any]:
    if isinstance(item, np.ndarray):
        return item.flat if item.dtype == object else ()
    if isinstance(item, list | tuple | set):
        return item
    return (item if isinstance(item, dict) else getattr(item, "__dict__", {})).values()


def _is_valid(tree: Any, features: float) -> bool:
    if isinstance(tree, Tree):
        if tree.node_count != tree.capacity:
            return False
        left, right, feature = tree.children_left, tree.children_right, tree.feature
        splits = np.flatnonzero(left != -1)
    else:
        left, right, feature = (tree.nodes[name] for name in ("left", "right", "feature_idx"))
        splits = np.flatnonzero(tree.nodes["is_leaf"] == 0)
        sets = tree.nodes["bitset_idx"][tree.nodes["is_categorical"] != 0]
        if (sets >= len(tree.raw_left_cat_bitsets)).any():
            return False
    # Children come after their parent, which also rules out a loop.
    children = np.array([left[splits], right[splits]])
    return bool(
        len(left)
        and np.isfinite(features)
        and ((splits < children) & (children < len(left))).all()
        and ((feature[splits] >= 0) & (feature[splits] < features)).all()
    )
