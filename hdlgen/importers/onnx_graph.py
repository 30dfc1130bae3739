"""Follow an ONNX graph back from an output. Only the operators that it needs are visited.

A value is a constant, `Columns`, a neutral `Tensor`, or a `Label`. onnxruntime itself runs the
operators that read only constants, that only move entries, or that act on one value.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, inliner, numpy_helper

from hdlgen.errors import InputError
from hdlgen.importers import onnx_layers, onnx_tables, operators
from hdlgen.importers.features import Floats
from hdlgen.importers.model import UnsupportedError
from hdlgen.importers.onnx_nodes import Call, Columns, Label, settings_of
from hdlgen.importers.responses import crossing
from hdlgen.importers.tensors import Ending, Tensor, have_one_base

_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_MOVES = (
    "ArrayFeatureExtractor Concat Expand Flatten Gather Pad Reshape Slice SpaceToDepth Split "
    "Squeeze Tile Transpose Unsqueeze"
)
_POINTWISE = (
    "Abs And Asinh Atan Binarizer Ceil Celu Clip Cos Cosh Elu Equal Erf Exp Floor Gelu Greater "
    "GreaterOrEqual HardSigmoid HardSwish IsNaN LeakyRelu Less LessOrEqual Log Max Min Mish Not Or "
    "Pow Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tanh "
    "ThresholdedRelu"
)


class GraphReader:
    """`rows` is the size of the batches that the graph takes."""

    def __init__(self, model: onnx.ModelProto, inputs: dict[str, Columns], rows: int) -> None:
        self.model = inliner.inline_local_functions(model) if model.functions else model
        self.rows, self.values = rows, dict[str, Any](inputs)
        self.makers: dict[str, onnx.NodeProto] = {}
        self.truths: set[Tensor] = set()
        self.add(self.model.graph)

    def add(self, graph: onnx.GraphProto) -> None:
        self.makers |= {name: node for node in graph.node for name in node.output}
        self.values |= {item.name: numpy_helper.to_array(item) for item in graph.initializer}

    def read(self, output: str) -> Tensor:
        value = self.value(output)
        if isinstance(value, Label):
            return replace(value.scores, ending=Ending("argmax", value.scores))
        if not isinstance(value, Columns | Tensor):
            raise UnsupportedError("an ONNX output that doesn't depend on the inputs")
        return value.tensor if isinstance(value, Columns) else value

    def value(self, name: str) -> Any:
        # Without recursion, as exporters write hundreds of small operators in a row.
        pending = [name]
        while pending:
            if not pending[-1] or pending[-1] in self.values:
                pending.pop()
                continue
            node = self.makers[pending[-1]]
            if unknown := [each for each in node.input if each and each not in self.values]:
                pending += unknown
            else:
                self.values.update(zip(node.output, self.computed(node), strict=False))
                if pending[-1] not in self.values:
                    raise UnsupportedError(f"a further output of the ONNX operator {node.op_type}")
        return self.values[name]

    def computed(self, node: onnx.NodeProto) -> Sequence[Any]:
        call = Call(self.model, node, [self.values.get(name) for name in node.input], self.rows)
        if call.kind == "If" and not call.varying:
            self.add(
                branch := settings_of(node)["then_branch" if call.inputs[0] else "else_branch"]
            )
            return [self.value(output.name) for output in branch.output]
        is_standard = node.domain in ("", "ai.onnx", "ai.onnx.ml")
        if not is_standard or "Random" in call.kind or (call.varying and call.kind not in _KNOWN):
            raise UnsupportedError(f"the ONNX operator {call.kind}")
        try:
            result = self.operated(call) if call.varying else call.run([])
        except UnsupportedError:
            raise
        except Exception as error:  # onnxruntime's errors have no common base.
            if isinstance(error, InputError) and "onnxruntime" not in str(error):
                raise
            place = node.output[0]
            raise UnsupportedError(
                f"the ONNX operator {call.kind} as it is used at {place!r}"
            ) from None
        return result if isinstance(result, list) else [result]

    def operated(self, call: Call) -> Any:
        """Each operator's reader gives None for a use that is one on single values."""
        result = _OPERATORS[call.kind](call) if call.kind in _OPERATORS else None
        if call.kind in ("Cast", "CastLike") and call.inputs[0] is result and result in self.truths:
            result = replace(result)
        return self.pointwise(call) if result is None else result

    def pointwise(self, call: Call) -> Tensor:
        tensors = call.tensors
        inputs = [
            _one_number(each) if isinstance(each, np.ndarray) else each for each in call.inputs
        ]
        kinds = [np.bool_ if tensor in self.truths else np.float32 for tensor in tensors]

        def run(values: Sequence[Floats]) -> Any:
            flat: list[Any] = [np.ravel(v).astype(k) for v, k in zip(values, kinds, strict=True)]
            return call.run(flat, inputs)[0].reshape(np.shape(values[0]))

        result = operators.pointwise(tensors, lambda *values: run(values).astype(np.float64))
        if run([np.zeros(1)] * len(tensors)).dtype == bool:
            self.truths.add(result)
        ending = tensors[0].ending
        if call.kind == "Log" and ending and ending.name in ("softmax", "sigmoid"):
            return replace(result, ending=Ending(f"log{ending.name}", ending.logits))
        is_ending = call.kind == "Sigmoid"
        return replace(result, ending=Ending("sigmoid", tensors[0])) if is_ending else result


def _one_number(constant: Any) -> Any:
    (number,) = np.unique(constant)
    return np.asarray(number)


def _moved(call: Call) -> Any:
    if isinstance(label := call.varying[0], Label) and call.kind != "Concat":
        return label  # Reshaped, or looked up among the labels.
    if all(isinstance(each, Columns) for each in call.varying):
        features = [feature for each in call.varying for feature in each.features]
        found = operators.traced_places([each.shape for each in call.varying], call.rows, call.run)
        if all((places >= 0).all() for places, _ in found):
            return [Columns([features[at] for at in p.ravel()], p.shape) for p, _ in found]
    results = operators.rearranged(call.tensors, call.rows, call.run)
    if len(call.varying) == results[0].size == 2 and have_one_base(call.tensors):
        # skl2onnx sets one minus a probability beside it.
        first, second = call.tensors
        if second.ending:
            return replace(results[0], ending=Ending("softmax", crossing(second - first, 0)))
    return results


def _kept(call: Call) -> Any:
    if call.kind == "Dropout" and call.constant(2, False):
        raise UnsupportedError("the ONNX operator Dropout in training mode")
    return call.inputs[0]


def _cast(call: Call) -> Any:
    value, like = call.inputs[0], call.inputs[-1]
    if call.kind == "Cast":
        dtype = helper.tensor_dtype_to_np_dtype(call.settings["to"])
    else:
        dtype = like.dtype if isinstance(like, np.ndarray) else np.dtype(np.float32)
    if isinstance(value, np.ndarray):
        return value.astype(dtype)
    if isinstance(value, Columns) and dtype.kind in "fi":
        return replace(value, features=onnx_tables.cast(value.features, dtype))
    if isinstance(value, Tensor | Columns) and dtype.kind != "b" and dtype not in ("f4", "f8"):
        raise UnsupportedError(f"the ONNX operator {call.kind} to {dtype}")
    return None if dtype.kind == "b" and isinstance(value, Tensor | Columns) else value


def _arithmetic(call: Call) -> Any:
    (first, second), operation = call.inputs, _ARITHMETIC[call.kind]
    if len(call.varying) == 2:
        one, other = call.tensors
        if len(one.shape) != len(other.shape):
            raise ValueError("it broadcasts across rows")
        return {"Add": one.__add__, "Sub": one.__sub__}.get(call.kind, lambda _: None)(other)
    (value,), is_first = call.varying, first is call.varying[0]
    operands = onnx_layers.for_one_row(second if is_first else first, len(value.shape))
    if not is_first and call.kind in ("Sub", "Div"):
        return operands - call.tensors[0] if call.kind == "Sub" else None
    if (
        isinstance(value, Columns)
        and np.broadcast_shapes(operands.shape, value.shape) == value.shape
    ):
        pairs = zip(value.features, np.broadcast_to(operands, value.shape).ravel(), strict=True)
        return replace(value, features=[f.apply(operation, operand) for f, operand in pairs])
    if call.kind in ("Add", "Sub"):
        return call.tensors[0] + operation(0, operands)
    return call.tensors[0] * operation(1, operands.astype(np.float64))


def _sum(call: Call) -> Tensor:
    first, *others = call.tensors
    constants = [each for each in call.inputs if isinstance(each, np.ndarray)]
    rank = len(first.shape)
    return sum(others, first) + sum(onnx_layers.for_one_row(each, rank) for each in constants)


def _argmax(call: Call) -> Label:
    (tensor,), axis = call.tensors, call.settings.get("axis", 0)
    if axis == 0 or call.settings.get("select_last_index") or call.on(0)[0].size != call.rows:
        raise ValueError("it is not over the classes")
    return Label(tensor.ending.logits if tensor.ending else tensor)


_OPERATORS: dict[str, Callable[[Call], Any]] = {
    **dict.fromkeys(_MOVES.split(), _moved),
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(["Identity", "Dropout", "ZipMap"], _kept),
    **dict.fromkeys(["Cast", "CastLike"], _cast),
    **dict.fromkeys(["Shape", "Size"], lambda call: call.on(0)),
    "ArgMax": _argmax,
    "Neg": lambda call: -call.tensors[0],
    "Sum": _sum,
    **onnx_layers.OPERATORS,
    **onnx_tables.OPERATORS,
}
_KNOWN = {*_OPERATORS, *_POINTWISE.split()}
