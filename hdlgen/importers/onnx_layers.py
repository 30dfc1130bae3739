"""The ONNX operators of networks: dense layers, convolutions, pooling and normalisation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Window
from hdlgen.importers import operators
from hdlgen.importers.onnx_nodes import Call
from hdlgen.importers.tensors import Tensor


def for_one_row(constant: NDArray[Any], rank: int) -> NDArray[Any]:
    """A constant without any axis for rows, beside a tensor whose rows have this many axes."""
    if constant.ndim <= rank:
        return constant
    if constant.ndim > rank + 1 or (constant != constant[0]).any():
        raise ValueError("it differs from row to row")
    return np.asarray(constant[0])


def _gemm(call: Call) -> Tensor:
    settings, matrix = call.settings, call.constant(1).astype(np.float64)
    if settings.get("transA") or matrix.ndim > 2:
        raise ValueError("it is no dense layer")
    weights = settings.get("alpha", 1) * (matrix if settings.get("transB") else matrix.T)
    biases = settings.get("beta", 1) * for_one_row(call.constant(2, np.zeros(1)), 1)
    result = call.tensors[0].dense(weights, biases)
    return result if matrix.ndim == 2 else result.reshape(*result.shape[:-1])


def _batch_norm(call: Call) -> Tensor:
    if call.settings.get("training_mode"):
        raise ValueError("it is in training mode")
    (tensor,) = call.tensors
    shape = (-1, *[1] * (len(tensor.shape) - 1))
    scale, shift, mean, variance = (np.float64(call.constant(at)) for at in range(1, 5))
    gain = scale / np.sqrt(variance + call.settings.get("epsilon", 1e-5))
    return tensor * gain.reshape(shape) + (shift - gain * mean).reshape(shape)


def _prelu(call: Call) -> Tensor | None:
    (tensor,) = call.tensors
    slopes = for_one_row(call.constant(1), len(tensor.shape))
    return operators.leaking(tensor, slopes) if np.ptp(slopes) else None


def _softmax(call: Call) -> Tensor:
    (tensor,) = call.tensors
    logits = np.arange(call.rows * tensor.size).reshape(call.rows, *tensor.shape) % 5.0
    shares = call.run([logits])[0] if call.kind == "Softmax" else np.exp(call.run([logits])[0])
    if not np.allclose(shares.reshape(call.rows, -1).sum(axis=1), 1, 1e-3):
        raise ValueError("it is not over the classes")
    return operators.ending_in(call.kind.lower(), tensor)


def _window(call: Call, size: Sequence[int], shape: Sequence[int]) -> Window:
    """`shape` is that of the output."""
    (tensor,), settings = call.tensors, call.settings
    stride, dilation = (np.array(settings.get(name, 1)) for name in ("strides", "dilations"))
    before, after = np.reshape(settings.get("pads", [0, 0]), (2, -1))
    if (mode := settings.get("auto_pad", "")).startswith("SAME"):
        reach = np.subtract(shape[1:], 1) * stride + np.subtract(size, 1) * dilation + 1
        total = np.maximum(reach - tensor.shape[1:], 0)
        before = (total + (mode == "SAME_LOWER")) // 2
        after = total - before
    window = operators.window_over(tensor, size, stride, before, after, dilation)
    return operators.padded_for(window, shape)


def _convolution(call: Call) -> Tensor:
    weights, biases = call.constant(1), call.constant(2, 0)
    window = _window(call, weights.shape[2:], call.on(0)[0].shape[1:])
    groups = call.settings.get("group", 1)
    return operators.convolved(call.tensors[0], window, weights, biases, groups)


def _pooling(call: Call) -> Tensor:
    (tensor,), of_ones = call.tensors, call.on(1)[0][0]
    window = _window(call, call.settings.get("kernel_shape", tensor.shape[1:]), of_ones.shape)
    if "Max" in call.kind:
        return operators.max_pooled(tensor, window)
    return operators.average_pooled(tensor, window, of_ones)


def _reduced(call: Call) -> Tensor:
    axes = call.settings.get("axes") or call.constant(1, [0])
    of_ones = call.on(1)[0][0]
    return operators.reduced(call.tensors[0], axes, of_ones, call.kind == "ReduceMax")


OPERATORS: dict[str, Callable[[Call], Any]] = {
    "BatchNormalization": _batch_norm,
    "Conv": _convolution,
    "PRelu": _prelu,
    **dict.fromkeys(["Gemm", "MatMul"], _gemm),
    **dict.fromkeys(["Softmax", "LogSoftmax"], _softmax),
    **dict.fromkeys(["MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"], _pooling),
    **dict.fromkeys(["ReduceMax", "ReduceMean", "ReduceSum"], _reduced),
}
