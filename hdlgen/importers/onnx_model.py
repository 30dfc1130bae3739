"""An ONNX model: its inputs, its labels, and onnxruntime to run it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import onnx
import pandas as pd
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from hdlgen.circuit.columns import category_text
from hdlgen.errors import InputError
from hdlgen.importers.features import Floats, cells_of
from hdlgen.importers.mixtures import model_of
from hdlgen.importers.model import Source, UnsupportedError, running
from hdlgen.importers.network_outputs import BATCH_ROWS, network_source
from hdlgen.importers.onnx_graph import GraphReader
from hdlgen.importers.onnx_nodes import Columns, session_of, settings_of
from hdlgen.importers.onnx_tables import cast
from hdlgen.importers.tables import Wanted, features_of, layouts, matched
from hdlgen.importers.tensors import Tensor

NAME = "the ONNX model"


@dataclass(frozen=True)
class _Input:
    """`batch` is the number of rows that it must be given at once, or 0 if any will do.

    `order` lists the table's columns as it takes them, if that is known to matter.
    """

    name: str
    dtype: np.dtype[Any]
    batch: int
    shape: tuple[int, ...]
    order: tuple[int, ...] = ()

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

    def columns(self, table: pd.DataFrame) -> Columns:
        features = features_of(table)
        typed = features if self.dtype == object else cast(features, self.dtype)
        return Columns(typed, self.shape if self.width else (len(features),))

    def layout(self, table: pd.DataFrame) -> "_Input":
        """With any sizes that the file leaves open taken from the rows."""
        for places in layouts(table, channels_first=True):
            if len(self.shape) == places.ndim and all(
                size in (0, other) for size, other in zip(self.shape, places.shape, strict=True)
            ):
                return replace(self, shape=places.shape, order=tuple(places.ravel().tolist()))
        return self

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
    graph, session = model.graph, session_of(model)
    inputs, (stated, count) = _inputs(graph), wanted(model)
    table, named = matched(table, stated, count), stated is not None
    groups = np.split(table.columns.to_numpy(), np.cumsum([item.width for item in inputs[:-1]]))
    if len(inputs) == 1 and (only := inputs[0].layout(table)).order:
        inputs, groups = [only], [groups[0][list(only.order)]]
    columns = dict(zip(inputs, groups, strict=True))
    features = {item.name: item.columns(table[names]) for item, names in columns.items()}

    def run(rows: pd.DataFrame, output: int = 0) -> NDArray[Any]:
        feeds = {item.name: item.tensor(rows[names]) for item, names in columns.items()}
        size, parts = inputs[0].batch or min(len(rows), BATCH_ROWS), []
        for start in range(0, len(rows), size):
            at = np.arange(start, start + size).clip(max=len(rows) - 1)
            batch = {name: tensor[at] for name, tensor in feeds.items()}
            (result,) = session.run([graph.output[output].name], batch)
            if isinstance(result, list):  # ZipMap gives each row as a dict.
                result = [[row[label] for label in classes or row] for row in result]
            parts.append(np.reshape(result, (size, -1)))
        return np.concatenate(parts)[: len(rows)]

    @cache
    def read() -> Tensor:
        return GraphReader(model, features, inputs[0].batch or 2).read(graph.output[0].name)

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
            count = read().size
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
    return Source(NAME, table, named, classes, predict, teach, cache(lambda: model_of(read())))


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
