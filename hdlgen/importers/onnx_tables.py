"""The ONNX operators for tables: scalers, imputers, encoders, linear models and trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdlgen.importers import onnx_trees
from hdlgen.importers.features import Feature
from hdlgen.importers.mixtures import features_in, scores_of
from hdlgen.importers.model import Model
from hdlgen.importers.network import Network
from hdlgen.importers.onnx_nodes import Call, Columns, Label
from hdlgen.importers.tensors import Tensor


@dataclass(frozen=True)
class MissingMarker:
    """Where a feature holds a mark, which skl2onnx's imputer for text then replaces."""

    marker: str


def cast(features: Sequence[Feature], dtype: np.dtype[Any]) -> list[Feature]:
    if dtype.kind == "f":
        return [feature.cast(dtype) for feature in features]
    return [feature.cast(np.float64).then(np.trunc, plain=True) for feature in features]


def _columns(value: Columns | Tensor) -> Columns:
    if isinstance(value, Columns):
        return value
    return Columns(features_in(value, next(iter(Network(value).features))), value.shape)


def _scaler(call: Call) -> Columns:
    columns = _columns(call.inputs[0])
    features = cast(columns.features, np.dtype(np.float32))
    for name, operation in (("offset", np.subtract), ("scale", np.multiply)):
        operands = np.broadcast_to(np.array(call.settings[name], np.float32), len(features))
        features = [
            f.apply(operation, number) for f, number in zip(features, operands, strict=True)
        ]
    return replace(columns, features=features)


def _imputer(call: Call) -> Columns:
    settings, columns = call.settings, _columns(call.inputs[0])
    kind = "float" if "imputed_value_floats" in settings else "int64"
    fills = np.broadcast_to(settings[f"imputed_value_{kind}s"], len(columns.features))
    marker = settings.get(f"replaced_value_{kind}", 0)
    pairs = zip(columns.features, fills, strict=True)
    return replace(columns, features=[feature.filled(marker, fill) for feature, fill in pairs])


def _one_hot(call: Call) -> Columns:
    settings, columns = call.settings, _columns(call.inputs[0])
    categories = settings.get("cats_strings") or settings["cats_int64s"]
    other, rows = 0 if settings.get("zeros", 1) else None, np.eye(len(categories))
    bits = [feature.recoded(categories, row, other) for feature in columns.features for row in rows]
    return Columns(bits, (*columns.shape, len(categories)))


def _label_encoder(call: Call) -> Columns | MissingMarker:
    settings, columns = call.settings, _columns(call.inputs[0])
    (keys,) = (list(item) for name, item in settings.items() if name.startswith("keys_"))
    kind = "int64" if "values_int64s" in settings else "float"
    values = settings[f"values_{kind}s"]
    other = settings.get(f"default_{kind}", -1 if kind == "int64" else 0)
    if (kind, values, other) == ("int64", [1], 0):
        return MissingMarker(keys[0])
    return replace(columns, features=[f.recoded(keys, values, other) for f in columns.features])


def _where(call: Call) -> Columns | None:
    condition, _, value = call.inputs
    if not isinstance(condition, MissingMarker):
        return None
    fill = call.constant(1).item()
    return replace(value, features=[f.filled(condition.marker, fill) for f in value.features])


def _linear(call: Call) -> Tensor:
    return call.tensors[0].dense(call.settings["coefficients"], call.settings.get("intercepts", 0))


def _linear_regressor(call: Call) -> Tensor:
    if call.settings.get("post_transform", "NONE") != "NONE":
        raise ValueError("it has a link")
    return _linear(call)


def _trees(call: Call) -> Tensor:
    read = onnx_trees.classifier if call.kind.endswith("Classifier") else onnx_trees.regressor
    return scores_of(Model(_columns(call.inputs[0]).features, read(call.settings)))


# A classifier's second output, its probabilities, gives the same class as its first.
OPERATORS: dict[str, Callable[[Call], Any]] = {
    "Imputer": _imputer,
    "LabelEncoder": _label_encoder,
    "LinearClassifier": lambda call: [Label(_linear(call))] * 2,
    "LinearRegressor": _linear_regressor,
    "OneHotEncoder": _one_hot,
    "Scaler": _scaler,
    "TreeEnsembleClassifier": lambda call: [Label(_trees(call))] * 2,
    "TreeEnsembleRegressor": _trees,
    "Where": _where,
}
