"""One node of an ONNX graph, its values, and onnxruntime to run it alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from hdlgen.errors import InputError
from hdlgen.importers.features import Feature
from hdlgen.importers.mixtures import tensor_of
from hdlgen.importers.tensors import Tensor
from hdlgen.tools.finding import import_extra


@dataclass(frozen=True)
class Columns:
    """A tensor in which each entry still depends on one column. `shape` is that of one row."""

    features: Sequence[Feature]
    shape: tuple[int, ...]

    @cached_property
    def tensor(self) -> Tensor:
        return tensor_of(self.features).reshape(*self.shape)


@dataclass(frozen=True)
class Label:
    """The class that these scores give, in any spelling."""

    scores: Tensor


def settings_of(node: onnx.NodeProto) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return value.decode() if isinstance(value, bytes) else value

    pairs = ((item.name, helper.get_attribute_value(item)) for item in node.attribute)
    return {name.removesuffix("_as_tensor"): plain(value) for name, value in pairs}


def session_of(model: onnx.ModelProto) -> Any:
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


class Call:
    """A node with its inputs. Those that depend on the rows are `varying`, in batches of `rows`."""

    def __init__(
        self, model: onnx.ModelProto, node: onnx.NodeProto, inputs: list[Any], rows: int
    ) -> None:
        self.model, self.node, self.inputs, self.rows = model, node, inputs, rows
        self.kind, self.settings = node.op_type, settings_of(node)
        self.varying = [value for value in inputs if not isinstance(value, np.ndarray | None)]
        self._session: Any = None

    @property
    def tensors(self) -> list[Tensor]:
        tensors = [each.tensor if isinstance(each, Columns) else each for each in self.varying]
        if not all(isinstance(each, Tensor) for each in tensors):
            raise ValueError("it reads a label")
        return tensors

    def constant(self, place: int, default: Any = None) -> Any:
        value = self.inputs[place] if place < len(self.inputs) else None
        if not isinstance(value, np.ndarray | None):
            raise ValueError("it depends on the rows")
        return default if value is None else value

    def run(self, values: Sequence[NDArray[Any]], inputs: list[Any] | None = None) -> list[Any]:
        """Its outputs with these values for the varying inputs, beside which floats are float32."""
        given, feeds = iter(values), {}
        for place, value in enumerate(inputs or self.inputs):
            if value is not None:
                array = value if isinstance(value, np.ndarray) else np.asarray(next(given))
                is_float = bool(self.varying) and array.dtype.kind == "f"
                feeds[f"input{place}"] = np.asarray(
                    array, np.float32 if is_float else None, order="C"
                )
        self._session = self._session or session_of(self._alone(feeds))
        return list(self._session.run(None, feeds))

    def on(self, fill: float) -> list[Any]:
        return self.run([np.full((self.rows, *each.shape), float(fill)) for each in self.varying])

    def _alone(self, feeds: dict[str, NDArray[Any]]) -> onnx.ModelProto:
        node = onnx.NodeProto()
        node.CopyFrom(self.node)
        node.input[:] = [name and f"input{place}" for place, name in enumerate(self.node.input)]
        types = {
            name: helper.np_dtype_to_tensor_dtype(array.dtype) for name, array in feeds.items()
        }
        graph = helper.make_graph(
            [node],
            "node",
            [helper.make_tensor_value_info(name, kind, None) for name, kind in types.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        versions = self.model.opset_import
        return helper.make_model(graph, opset_imports=versions, ir_version=self.model.ir_version)
