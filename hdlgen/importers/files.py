"""Open a saved model. Nothing is unpickled unless the user says so: a pickle can run any code."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib

from hdlgen.errors import HdlgenError, InputError, listed
from hdlgen.importers.tree_bounds import has_valid_trees
from hdlgen.tools.finding import import_extra

# skops trusts scikit-learn's estimators by itself. These are the other types in supported models.
_ALSO_TRUSTED = {
    "collections.OrderedDict",
    "functools.partial",
    "numpy.dtype",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRegressor",
    "xgboost.sklearn.XGBRFClassifier",
    "xgboost.sklearn.XGBRFRegressor",
}


def load_model(path: Path, *, allow_pickle: bool = False) -> Any:
    """The model in a file, whose kind its suffix tells."""
    if not path.is_file():
        raise InputError(f"there is no model file {str(path)!r}")
    suffix = path.suffix.lower()
    if suffix in _PICKLES and not allow_pickle:
        raise InputError(
            f"{str(path)!r} is a pickle, and loading one runs whatever code it holds; if you "
            "trust it, give --allow-pickle, or else save the model with skops or as ONNX"
        )
    if suffix not in _FORMATS | _PICKLES:
        raise InputError(
            f"{str(path)!r} has no suffix that names a model format; use .skops, .onnx, "
            ".json or .ubj (XGBoost), .txt (LightGBM) or, with --allow-pickle, .pkl, .joblib or .pt"
        )
    kind, load = (_FORMATS | _PICKLES)[suffix]
    try:
        return load(path, allow_pickle) if load is _skops else load(path)
    except HdlgenError:
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"can't read {str(path)!r} as {kind} ({type(error).__name__}: {reason}); "
            "check its suffix, or save the model again"
        ) from None


def _skops(path: Path, trust_all: bool) -> Any:
    skops = import_extra("skops.io", "skops")
    types = skops.get_untrusted_types(file=path)
    if not trust_all and (unknown := sorted(set(types) - _ALSO_TRUSTED)):
        raise InputError(
            f"{str(path)!r} holds types that could run code of their own: {listed(unknown)}; "
            "if you trust it, give --allow-pickle"
        )
    for library in {name.partition(".")[0] for name in types} & {"xgboost", "lightgbm"}:
        import_extra(library, library)
    model = skops.load(path, trusted=types)
    if not has_valid_trees(model):
        raise InputError(f"a tree in {str(path)!r} points outside itself; save the model again")
    return model


def _onnx(path: Path) -> Any:
    return import_extra("onnx", "onnx").load(path, format="protobuf")


def _xgboost(path: Path) -> Any:
    """As the class that saved it, because only the scikit-learn classes stop at the best round."""
    xgboost = import_extra("xgboost", "xgboost")
    booster = xgboost.Booster(model_file=path)
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if kind not in ("classifier", "regressor"):
        return booster
    estimator = xgboost.XGBClassifier() if kind == "classifier" else xgboost.XGBRegressor()
    estimator.load_model(path)
    return estimator


def _lightgbm(path: Path) -> Any:
    """As text: LightGBM ends the process at Windows line ends, and at a file that is cut short."""
    lightgbm, text = import_extra("lightgbm", "lightgbm"), path.read_text("utf-8-sig")
    if "\nend of trees" not in text:
        raise ValueError("it has no line 'end of trees'")
    return lightgbm.Booster(model_str=text)


def _torch(path: Path) -> Any:
    import torch

    module = torch.load(path, map_location="cpu", weights_only=False)
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"{str(path)!r} holds weights, but not the network that they belong to; export the "
            "module to ONNX, or load it in Python and call hdlgen.convert"
        )
    return module


_Formats = dict[str, tuple[str, Callable[..., Any]]]
_FORMATS: _Formats = {
    ".skops": ("a skops file", _skops),
    ".onnx": ("an ONNX model", _onnx),
    **dict.fromkeys([".json", ".ubj"], ("an XGBoost model", _xgboost)),
    **dict.fromkeys([".txt", ".lgb"], ("a LightGBM model", _lightgbm)),
}
_PICKLES: _Formats = {
    **dict.fromkeys([".pkl", ".pickle", ".joblib"], ("a pickle", joblib.load)),
    **dict.fromkeys([".pt", ".pth"], ("a PyTorch module", _torch)),
}
