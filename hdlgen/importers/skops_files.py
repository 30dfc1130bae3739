"""Load a skops file, if it holds only the types that supported models need.

skops won't vouch for scikit-learn's trees, whose `predict` follows their indices blindly: a bad
index reads memory that isn't the tree's. So each is checked before the model runs.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics, model_selection
from sklearn.base import BaseEstimator
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.neighbors import KDTree
from sklearn.tree._tree import Tree

from hdlgen.errors import InputError, listed
from hdlgen.importers.scikit_wrappers import WRAPPERS
from hdlgen.tools.finding import import_extra

_SAMPLER_MODULES = ("combine", "ensemble", "over_sampling", "pipeline", "under_sampling")
# skops trusts scikit-learn's estimators by itself. These are the other types in supported models.
_ALSO_TRUSTED = {
    "collections.OrderedDict",
    "functools.partial",
    "numpy.dtype",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.multiclass._ConstantPredictor",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRegressor",
    "xgboost.sklearn.XGBRFClassifier",
    "xgboost.sklearn.XGBRFRegressor",
}


def load_skops(path: Path, trust_all: bool) -> Any:
    skops = import_extra("skops.io", "skops")
    types = set(skops.get_untrusted_types(file=path))
    libraries = {name.partition(".")[0] for name in types}
    if not trust_all:
        _refuse(path, types - _ALSO_TRUSTED - _training_tools("imblearn" in libraries))
    for library in libraries & {"xgboost", "lightgbm"}:
        import_extra(library, library)
    model = skops.load(path, trusted=list(types))
    for item, features in _parts_in_use(model):
        if isinstance(item, Tree | TreePredictor) and not _is_valid(item, features):
            raise InputError(f"a tree in {str(path)!r} points outside itself; save the model again")
        if isinstance(item, KDTree) and not trust_all:
            _refuse(path, {"sklearn.neighbors._kd_tree.KDTree"})
    return model


def _refuse(path: Path, types: set[str]) -> None:
    if types:
        raise InputError(
            f"{str(path)!r} holds types that could run code of their own: {listed(sorted(types))}; "
            "if you trust it, give --allow-pickle"
        )


def _training_tools(with_samplers: bool) -> set[str]:
    """The names of the scores, splitters and imbalanced-learn estimators that a model may keep."""
    tools = [
        getattr(metrics, n) for n in metrics.__all__ if n.endswith(("_score", "_error", "_loss"))
    ]
    tools += [
        getattr(model_selection, n)
        for n in model_selection.__all__
        if n.endswith(("Fold", "Split"))
    ]
    for name in _SAMPLER_MODULES if with_samplers else ():
        module = import_extra(f"imblearn.{name}", "imblearn")
        kinds = (getattr(module, each) for each in module.__all__)
        tools += [
            kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseEstimator)
        ]
    return {f"{tool.__module__}.{tool.__name__}" for tool in tools}


def _parts_in_use(model: Any) -> Iterator[tuple[Any, float]]:
    """Each object that `predict` could reach, and the most features that it could be given."""
    pending, seen = [(model, np.inf)], set()
    while pending:
        item, features = pending.pop()
        if (id(item), features) in seen or isinstance(item, type):
            continue
        seen.add((id(item), features))
        yield item, features
        # A wrapper's members check their own rows, which preprocessing may have made wider.
        if type(item) not in WRAPPERS:
            features = min(features, getattr(item, "__dict__", {}).get("n_features_in_", np.inf))
        if not _is_sampler(item):
            pending += [(part, features) for part in _parts(item)]


def _is_sampler(item: Any) -> bool:
    """A sampler only trains, so its search trees are never run."""
    is_idle = not any(hasattr(item, name) for name in ("predict", "predict_proba", "transform"))
    return type(item).__module__.startswith("imblearn.") and is_idle


def _parts(item: Any) -> Iterable[Any]:
    if isinstance(item, np.ndarray):
        return item.flat if item.dtype == object else ()
    if isinstance(item, partial):  # A scorer that is given a model runs it.
        return item.func, item.args, item.keywords, vars(item)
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
