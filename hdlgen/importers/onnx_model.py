"""An ONNX model: its inputs, its labels, and onnxruntime to run it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx
import pandas as pd
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from hdlgen.circuit.columns import category_text
from hdlgen.errors import InputError
from hdlgen.importers.features import Feature, Floats, cells_of
from hdlgen.importers.model import Model, Source, UnsupportedError, running
from hdlgen.importers.network_outputs import network_source
from hdlgen.importers.onnx_graph import GraphReader, settings_of
from hdlgen.importers.tables import Wanted, features_of, matched
from hdlgen.tools.finding import import_extra

NAME = "the ONNX model"


@dataclass(frozen=True)
class _Input:
    """`batch` is the number of rows that it must be given at once, or 0 if any will do."""

    name: str
    dtype: np.dtype[Any]
    batch: int
    shape: tuple[int, ...]

    @classmethod
    def of(cls, value: onnx.ValueInfoProto) -> "_Input":
        tensor = value.type.tensor_type
        if not tensor.elem_type:
            raise InputError(f"the ONNX input {value.name!r} is not a tensor; export it as one")
        batch, *shape = [axis.dim_value for axis in tensor.shape.dim] or [0, 0]
        return cls(value.name, helper.tensor_dtype_to_np_dtype(tensor.elem_type), batch, (*shape,))

    @property
    def width(self) -> int:
        """How many columns it takes, or 0 if the file doesn't say."""
        return int(np.prod(self.shape))

    def features(self, columns: pd.DataFrame) -> list[Feature]:
        if self.dtype == object:
            return features_of(columns)
        if self.dtype.kind == "f":
            return [feature.cast(self.dtype) for feature in features_of(columns)]
        return [f.cast(np.float64).then(np.trunc, plain=True) for f in features_of(columns)]

    def tensor(self, columns: pd.DataFrame) -> NDArray[Any]:
        cells = np.column_stack([cells_of(column) for _, column in columns.items()])
        if self.dtype == object:
            cells = np.where(pd.isna(cells), "", np.frompyfunc(category_text, 1, 1)(cells))
        elif self.dtype.kind != "f" and np.isnan(cells).any():
            raise InputError(f"the ONNX input {self.name!r} takes whole numbers, and none missing")
        return cells.astype(self.dtype).reshape(len(cells), *(self.shape if self.width else [-1]))


def _inputs(graph: onnx.GraphProto) -> list[_Input]:
    constants = {item.name for item in graph.initializer}
    inputs = [_Input.of(value) for value in graph.input if value.name not in constants]
    if len(inputs) == 1 and inputs[0].batch > 1 and not inputs[0].shape:
        raise InputError(
            f"the ONNX input {inputs[0].name!r} has no axis for rows; export the model again, "
            f"with an example of the shape (1, {inputs[0].batch})"
        )
    return inputs


def wanted(model: onnx.ModelProto) -> Wanted:
    inputs = _inputs(model.graph)
    named = len(inputs) > 1 and all(item.width == 1 for item in inputs)
    count = sum(item.width for item in inputs) or None
    return [item.name for item in inputs] if named else None, count


def source(model: onnx.ModelProto, table: pd.DataFrame, task: str | None) -> Source:
    graph, session = model.graph, _session(model)
    inputs, (stated, count) = _inputs(graph), wanted(model)
    table, named = matched(table, stated, count), stated is not None
    groups = np.split(table.columns.to_numpy(), np.cumsum([item.width for item in inputs[:-1]]))
    columns = dict(zip(inputs, groups, strict=True))
    features = {item.name: item.features(table[names]) for item, names in columns.items()}

    def run(rows: pd.DataFrame, output: int = 0) -> NDArray[Any]:
        feeds = {item.name: item.tensor(rows[names]) for item, names in columns.items()}
        size, parts = inputs[0].batch or len(rows), []
        for start in range(0, len(rows), size):
            at = np.arange(start, start + size).clip(max=len(rows) - 1)
            batch = {name: tensor[at] for name, tensor in feeds.items()}
            (result,) = session.run([graph.output[output].name], batch)
            if isinstance(result, list):  # ZipMap gives each row as a dict.
                result = [[row[label] for label in classes or row] for row in result]
            parts.append(np.reshape(result, (size, -1)))
        return np.concatenate(parts)[: len(rows)]

    @cache
    def read() -> tuple[Model, str | None]:
        return GraphReader(graph, features).read(graph.output[0].name)

    classes = _stated_classes(graph)
    with running(NAME, table):
        gives_labels = run(table[:1]).dtype.kind != "f"
    if not gives_labels:
        is_regressor = model.producer_name == "skl2onnx" or any(
            node.op_type.endswith("Regressor") for node in graph.node
        )
        task = task or ("regression" if is_regressor and classes is None else None)
        return network_source(NAME, table, named, lambda rows: run(rows).astype(float), read, task)
    if classes is None:
        count = int(run(table).max()) + 1
        with suppress(UnsupportedError):
            count = read()[0].width
        classes = tuple(range(max(2, count)))

    def predict(rows: pd.DataFrame) -> NDArray[Any]:
        labels = run(rows)[:, 0]
        return pd.Index(classes).get_indexer(labels.astype(int) if labels.dtype == bool else labels)

    def probabilities(rows: pd.DataFrame) -> Floats:
        return run(rows, 1).astype(np.float64)

    with running(NAME, table):
        second = probabilities(table[:100]) if len(graph.output) > 1 else np.zeros((1, 0))
    can_teach = second.shape[1] == len(classes) and np.allclose(np.abs(second).sum(axis=1), 1, 1e-3)
    teach = probabilities if can_teach else None
    return Source(NAME, table, named, classes, predict, teach, lambda: read()[0])


def _session(model: onnx.ModelProto) -> Any:
    runtime = import_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    # With more threads, the order of a float sum, and so the fate of a tie, would vary.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return runtime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
    except Exception as error:  # Its errors have no common base.
        raise InputError(f"onnxruntime can't run this model ({error}); export it again") from None


def _stated_classes(graph: onnx.GraphProto) -> tuple[Any, ...] | None:
    """The labels in a classifier's settings, or in the table that an ArgMax indexes."""
    constants = {item.name: item for item in graph.initializer}
    choices = {node.output[0] for node in graph.node if node.op_type == "ArgMax"}
    for node in graph.node:
        for item in node.attribute:
            if item.name.startswith("classlabels_"):
                return tuple(settings_of(node)[item.name])
        if len(node.input) == 2 and node.input[1] in choices and node.input[0] in constants:
            return tuple(numpy_helper.to_array(constants[node.input[0]]).ravel().tolist())
    return None
