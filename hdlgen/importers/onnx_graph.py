"""Follow an ONNX graph back from its first output, to features and a core.

A tensor is a constant, a list of features while each entry still depends on one column, or else
`Scores`. Only operators that the output needs are visited, and shapes are left to the check
against onnxruntime: every tensor is taken as one flat row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from hdlgen.errors import HdlgenError
from hdlgen.importers import onnx_trees
from hdlgen.importers.ensemble import Ensemble
from hdlgen.importers.features import Feature, Floats
from hdlgen.importers.model import Layers, Model, UnsupportedError

Features = list[Feature]
Settings = dict[str, Any]

_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_SHAPES = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Dropout", "ZipMap"}


@dataclass(frozen=True)
class Scores:
    """A tensor of a model's scores, with any later step that keeps their order."""

    model: Model
    ending: str | None = None


@dataclass(frozen=True)
class Complement:
    """One minus a probability, which skl2onnx sets beside it."""

    of: Scores


@dataclass(frozen=True)
class MissingMarker:
    """Where a feature holds a mark, which skl2onnx's imputer for text then replaces."""

    marker: str


def settings_of(node: onnx.NodeProto) -> Settings:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return value.decode() if isinstance(value, bytes) else value

    pairs = ((item.name, helper.get_attribute_value(item)) for item in node.attribute)
    return {name.removesuffix("_as_tensor"): plain(value) for name, value in pairs}


class GraphReader:
    def __init__(self, graph: onnx.GraphProto, inputs: dict[str, Features]) -> None:
        self.makers = {name: node for node in graph.node for name in node.output}
        self.tensors: dict[str, Any] = dict(inputs)
        self.tensors |= {item.name: numpy_helper.to_array(item) for item in graph.initializer}

    def read(self, output: str) -> tuple[Model, str | None]:
        scores = _as_scores(self.tensor(output))
        return scores.model, scores.ending

    def tensor(self, name: str) -> Any:
        if name and name not in self.tensors:
            self.tensors[name] = self.computed(self.makers[name], name)
        return self.tensors.get(name)

    def computed(self, node: onnx.NodeProto, output: str) -> Any:
        kind, settings = node.op_type, settings_of(node)
        is_standard = node.domain in ("", "ai.onnx", "ai.onnx.ml")
        if not is_standard or kind not in {*_OPERATORS, *_SHAPES, *_ARITHMETIC, "Constant"}:
            raise UnsupportedError(f"the ONNX operator {kind}")
        if kind == "Constant":
            return np.asarray(next(iter(settings.values())))
        if kind == "Dropout" and len(node.input) > 2 and self.tensor(node.input[2]):
            raise UnsupportedError("the ONNX operator Dropout in training mode")
        if kind in _SHAPES:
            return self.tensor(node.input[0])
        inputs = [self.tensor(name) for name in node.input]
        try:
            result = (
                _arithmetic(kind, *inputs)
                if kind in _ARITHMETIC
                else _OPERATORS[kind](settings, *inputs)
            )
        except HdlgenError:
            raise
        except (ValueError, LookupError):  # Its tensors are no flat rows, or it lacks a setting.
            result = None
        if result is None:
            raise UnsupportedError(f"the ONNX operator {kind} as it is used at {output!r}")
        return result


def _as_scores(value: Any) -> Scores:
    if isinstance(value, Scores):
        return value
    if not isinstance(value, list):
        raise UnsupportedError("an ONNX output that doesn't depend on the inputs")
    return Scores(Model(value, Layers.of([(np.eye(len(value)), 0)])))


def _open_layers(value: Any) -> tuple[Model, Layers]:
    """A network that more layers can still be added to."""
    scores = _as_scores(value)
    if scores.ending or isinstance(scores.model.core, Ensemble):
        after = f"{scores.ending} anywhere" if scores.ending else "TreeEnsemble anywhere"
        raise UnsupportedError(f"the ONNX operator {after} but at the end")
    return scores.model, scores.model.core


def _affine(value: Any, weights: Any, biases: Any) -> Scores:
    """`weights @ value + biases`, folded into the last layer. A vector of weights is diagonal."""
    model, layers = _open_layers(value)
    weights, last = np.asarray(weights, np.float64), layers.weights[-1]
    if weights.ndim < 2:
        weights = np.diag(np.zeros(len(last)) + weights)
    folded = weights @ last, weights @ layers.biases[-1] + np.ravel(biases)
    earlier = zip(layers.weights[:-1], layers.biases[:-1], strict=True)
    return Scores(replace(model, core=Layers.of([*earlier, folded])))


def _relu(_: Settings, value: Any) -> Scores:
    model, layers = _open_layers(value)
    pairs = [*zip(layers.weights, layers.biases, strict=True), (np.eye(len(layers.biases[-1])), 0)]
    return Scores(replace(model, core=Layers.of(pairs)))


def _gemm(settings: Settings, value: Any, matrix: Any, biases: Any = None) -> Scores | None:
    biases = np.zeros(1) if biases is None else biases
    if settings.get("transA") or not _are_constants(matrix, biases):
        return None
    matrix = matrix.reshape(len(matrix), -1).astype(np.float64)
    weights = matrix if settings.get("transB") else matrix.T
    return _affine(value, settings.get("alpha", 1) * weights, settings.get("beta", 1) * biases)


def _are_constants(*values: Any) -> bool:
    return all(isinstance(value, np.ndarray) for value in values)


def _transpose(settings: Settings, value: Any) -> NDArray[Any] | None:
    return value.transpose(settings.get("perm")) if _are_constants(value) else None


def _batch_norm(settings: Settings, value: Any, *constants: Floats) -> Scores | None:
    if settings.get("training_mode") or not _are_constants(*constants):
        return None
    scale, shift, mean, variance = (constant.astype(np.float64) for constant in constants)
    gain = scale / np.sqrt(variance + settings.get("epsilon", 1e-5))
    is_one_each = len(gain) == len(_open_layers(value)[1].biases[-1])
    return _affine(value, gain, shift - gain * mean) if is_one_each else None


def _arithmetic(kind: str, first: Any, second: Any) -> Any:
    operation = _ARITHMETIC[kind]
    if _are_constants(first, second):
        return operation(first, second)
    if _are_constants(first):
        if kind == "Sub" and isinstance(second, Scores) and second.ending == "sigmoid":
            return Complement(second) if (first == 1).all() else None
        if kind == "Sub":
            return _affine(second, -1, first)
        return None if kind == "Div" else _arithmetic(kind, second, first)
    if not _are_constants(second):
        return None
    operands = second.ravel()
    if isinstance(first, list):
        pairs = zip(first, np.broadcast_to(operands, len(first)), strict=True)
        return [feature.apply(operation, operand) for feature, operand in pairs]
    if kind in ("Add", "Sub"):
        return _affine(first, 1, operation(0, operands))
    return _affine(first, operation(1, operands.astype(np.float64)), 0)


def _ending(name: str) -> Callable[[Settings, Any], Scores | None]:
    def end(settings: Settings, value: Any) -> Scores | None:
        scores = _as_scores(value)
        is_over_rows = settings.get("axis", 0 if name == "argmax" else 1) == 0
        if is_over_rows or settings.get("select_last_index"):
            return None
        if name != "argmax":
            _open_layers(scores)
        return replace(scores, ending=name)

    return end


def _concat(settings: Settings, *parts: Any) -> Any:
    if all(isinstance(part, list) for part in parts) and settings["axis"] != 0:
        return [feature for part in parts for feature in part]
    is_pair = len(parts) == 2 and isinstance(parts[0], Complement) and parts[0].of is parts[1]
    return parts[1] if is_pair else None


def _pick(_: Settings, value: Any, indices: Any) -> Any:
    if _are_constants(value) and isinstance(indices, Scores) and indices.ending == "argmax":
        return indices  # The label of the best class.
    if isinstance(value, list) and _are_constants(indices):
        return [value[index] for index in indices.ravel()]
    return None


def _gather(settings: Settings, value: Any, indices: Any) -> Any:
    is_over_rows = isinstance(value, list) and settings.get("axis", 0) == 0
    return None if is_over_rows else _pick(settings, value, indices)


def _cast(settings: Settings, value: Any) -> Any:
    dtype = helper.tensor_dtype_to_np_dtype(settings["to"])
    if _are_constants(value):
        return value.astype(dtype)
    if isinstance(value, list) and dtype.kind in "fi":
        if dtype.kind == "i":
            return [feature.cast(np.float64).then(np.trunc, plain=True) for feature in value]
        return [feature.cast(dtype) for feature in value]
    is_label = isinstance(value, Scores) and value.ending == "argmax"
    keeps_scores = isinstance(value, Scores) and dtype in (np.float32, np.float64)
    return value if is_label or keeps_scores or isinstance(value, MissingMarker) else None


def _scaler(settings: Settings, value: Any) -> Any:
    offset, scale = (np.array(settings[name], np.float32) for name in ("offset", "scale"))
    single = _cast({"to": onnx.TensorProto.FLOAT}, value)
    return _arithmetic("Mul", _arithmetic("Sub", single, offset), scale)


def _imputer(settings: Settings, value: Any) -> Features | None:
    if not isinstance(value, list):
        return None
    kind = "float" if "imputed_value_floats" in settings else "int64"
    fills = np.broadcast_to(settings[f"imputed_value_{kind}s"], len(value))
    marker = settings.get(f"replaced_value_{kind}", 0)
    return [feature.filled(marker, fill) for feature, fill in zip(value, fills, strict=True)]


def _one_hot(settings: Settings, value: Any) -> Features | None:
    if not isinstance(value, list):
        return None
    categories = settings.get("cats_strings") or settings["cats_int64s"]
    other = 0 if settings.get("zeros", 1) else None
    rows = np.eye(len(categories))
    return [feature.recoded(categories, row, other) for feature in value for row in rows]


def _label_encoder(settings: Settings, value: Any) -> Any:
    (keys,) = (list(item) for name, item in settings.items() if name.startswith("keys_"))
    ((kind, values),) = ((n, list(item)) for n, item in settings.items() if n.startswith("values_"))
    if _are_constants(value) and kind == "values_strings":
        return np.array([values[keys.index(key)] for key in value.ravel()], object)
    if not isinstance(value, list) or kind not in ("values_int64s", "values_floats"):
        return None
    if kind == "values_int64s" and values == [1] and settings.get("default_int64") == 0:
        return MissingMarker(keys[0])
    other = settings.get("default_int64", -1) if "int" in kind else settings.get("default_float", 0)
    return [feature.recoded(keys, values, other) for feature in value]


def _where(_: Settings, condition: Any, fill: Any, value: Any) -> Features | None:
    if not (
        isinstance(condition, MissingMarker) and _are_constants(fill) and isinstance(value, list)
    ):
        return None
    return [feature.filled(condition.marker, fill.item()) for feature in value]


def _linear(settings: Settings, value: Any) -> Scores:
    inputs = len(_open_layers(value)[1].biases[-1])
    weights = np.reshape(settings["coefficients"], (-1, inputs))
    return _affine(value, weights, settings.get("intercepts", 0))


def _linear_regressor(settings: Settings, value: Any) -> Scores | None:
    return _linear(settings, value) if settings.get("post_transform", "NONE") == "NONE" else None


def _linear_classifier(settings: Settings, value: Any) -> Scores:
    return replace(_linear(settings, value), ending="argmax")


def _trees(read: Callable[[Settings], Ensemble], ending: str | None) -> Callable[..., Any]:
    def operator(settings: Settings, value: Sequence[Feature]) -> Scores | None:
        return Scores(Model(value, read(settings)), ending) if isinstance(value, list) else None

    return operator


# Each takes its settings and its inputs, and gives None for a use that it doesn't know.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Gemm": _gemm,
    "MatMul": _gemm,
    "Transpose": _transpose,
    "Relu": _relu,
    "BatchNormalization": _batch_norm,
    "Softmax": _ending("softmax"),
    "LogSoftmax": _ending("logsoftmax"),
    "Sigmoid": _ending("sigmoid"),
    "ArgMax": _ending("argmax"),
    "Concat": _concat,
    "ArrayFeatureExtractor": _pick,
    "Gather": _gather,
    "Cast": _cast,
    "Scaler": _scaler,
    "Imputer": _imputer,
    "OneHotEncoder": _one_hot,
    "LabelEncoder": _label_encoder,
    "Where": _where,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "TreeEnsembleClassifier": _trees(onnx_trees.classifier, "argmax"),
    "TreeEnsembleRegressor": _trees(onnx_trees.regressor, None),
}
