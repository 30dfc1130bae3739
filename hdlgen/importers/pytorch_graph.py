"""Follow a traced PyTorch module, operator by operator.

Wherever it can, torch itself runs an operator on a few made-up tensors, and the results say what
it does. Every option of those operators then means what torch says that it means.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import fx, nn
from torch.nn import functional

from hdlgen.errors import InputError
from hdlgen.importers import operators
from hdlgen.importers.features import Floats
from hdlgen.importers.model import UnsupportedError
from hdlgen.importers.tensors import Ending, Tensor, combined, have_one_base

# The rows of a made-up batch.
ROWS = 2

_SHAPE_QUESTIONS = {"size", "dim", "shape", "ndim", "dtype", "device", "numel"}


def traced(module: nn.Module, inputs: Tensor) -> Tensor:
    """What a module in float64 makes of these inputs."""
    tracer = _Tracer(inputs)
    with torch.no_grad():
        try:
            # Wrapped, so that a lone layer is a step and further arguments keep their defaults.
            *_, last = tracer.trace(nn.Sequential(module)).nodes
        except InputError:
            raise
        except Exception as error:  # The user's own `forward` can raise anything.
            raise UnsupportedError(f"a `forward` that torch.fx can't trace ({error})") from None
        outputs = tracer.value_of(last)
    if not isinstance(outputs, Tensor):
        raise UnsupportedError("a module whose output doesn't depend on its inputs")
    return outputs


class _Tracer(fx.Tracer):
    """Runs the graph so far when `forward` branches or loops on a shape, which fx alone refuses."""

    def __init__(self, inputs: Tensor) -> None:
        super().__init__()
        self.inputs, self.is_running = inputs, False

    @cached_property
    def interpreter(self) -> "_Interpreter":
        return _Interpreter(self.root, self.graph, self.inputs)

    def value_of(self, wanted: fx.Node) -> Any:
        self.is_running, known = True, self.interpreter.env
        for node in self.graph.nodes:
            if node not in known:
                known[node] = self.interpreter.run_node(node)
        self.is_running = False
        return known[wanted]

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)

    def to_bool(self, obj: fx.Proxy) -> bool:
        if _reads_values(obj.node):
            raise ValueError("it branches on the rows' values")
        return bool(self.value_of(obj.node))

    def iter(self, obj: fx.Proxy) -> Iterator[Any]:
        return (obj[at] for at in range(len(obj)))

    # While it traces, fx catches every use of a layer or a parameter, the interpreter's too.
    def call_module(self, m: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        if self.is_running:
            return forward(*args, **kwargs)
        return super().call_module(m, forward, args, kwargs)

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: Any) -> Any:
        if self.is_running:
            return attr_val
        return super().getattr(attr, attr_val, parameter_proxy_cache)


def _reads_values(wanted: fx.Node) -> bool:
    """Whether a node depends on more of the rows than their shape."""
    varying: set[fx.Node] = set()
    for node in wanted.graph.nodes:
        name = node.args[1] if node.target is getattr else node.target
        is_reached = node.op == "placeholder" or varying.intersection(node.all_input_nodes)
        if is_reached and name not in _SHAPE_QUESTIONS:
            varying.add(node)
    return wanted in varying


class _Proxy(fx.Proxy):
    tracer: _Tracer

    def __getattr__(self, name: str) -> Any:
        return _Attribute(self, name)

    def __len__(self) -> int:
        value = self.tracer.value_of(self.node)
        return ROWS if isinstance(value, Tensor) else len(value)

    def __int__(self) -> int:
        return int(self.tracer.value_of(self.node))


class _Attribute(_Proxy, fx.proxy.Attribute):
    pass


class _Interpreter(fx.Interpreter):
    """A value that depends on the rows is a neutral `Tensor`, or a tuple of them.

    `types` has those that don't hold floats, such as the result of a comparison.
    """

    def __init__(self, module: nn.Module, graph: fx.Graph, inputs: Tensor) -> None:
        super().__init__(module, garbage_collect_values=False, graph=graph)
        self.env[next(iter(graph.nodes))] = inputs
        self.types: dict[Tensor, torch.dtype] = {}

    def run_node(self, node: fx.Node) -> Any:
        call = _Call(self, node)
        try:
            if node.op == "output" or not call.tensors:
                return super().run_node(node)
            result = call.result()
        except InputError:
            raise
        except Exception:  # Torch has errors of many types for tensors that an operator won't take.
            raise UnsupportedError(call.shown) from None
        if call.is_in_place:
            self.env.update({n: result for n, value in self.env.items() if value is call.args[0]})
        return result


class _Call:
    """One use of an operator. `tensors` are its arguments that depend on the rows."""

    def __init__(self, interpreter: _Interpreter, node: fx.Node) -> None:
        self.interpreter, self.node, self.tensors = interpreter, node, list[Tensor]()
        self.args, self.kwargs = interpreter.fetch_args_kwargs_from_env(node)
        self.with_tensors(self.tensors.append)
        self.module = interpreter.fetch_attr(node.target) if node.op == "call_module" else None
        name = getattr(node.target, "__name__", node.target)
        name = name if self.module is None else type(self.module).__name__
        name = self.args[1] if name == "getattr" else name.removeprefix("Parametrized")
        self.name, self.shown = name.lower().replace("_", ""), f"PyTorch's {name}"
        self.is_in_place = name.endswith("_") or self.setting(None, "inplace", False)

    def with_tensors(self, change: Callable[[Tensor], Any]) -> Any:
        arguments = (self.args, self.kwargs)
        return fx.node.map_aggregate(arguments, lambda a: change(a) if isinstance(a, Tensor) else a)

    def run(self, values: Sequence[Any]) -> Any:
        """The operator's own result, with these in place of the `tensors`."""
        given, types = iter(values), self.interpreter.types
        args, kwargs = self.with_tensors(
            lambda tensor: torch.tensor(next(given), dtype=types.get(tensor, torch.float64))
        )
        return getattr(self.interpreter, self.node.op)(self.node.target, args, kwargs)

    def on(self, *fills: float) -> Any:
        """Its result for a batch in which each of the `tensors` holds one number."""
        pairs = zip(self.tensors, fills, strict=True)
        return self.run([np.full((ROWS, *tensor.shape), fill) for tensor, fill in pairs])

    def setting(self, place: int | None, name: str, default: Any = None) -> Any:
        """A module's attribute, or a function's argument."""
        if self.module is not None:
            return getattr(self.module, name, default)
        is_placed = place is not None and place < len(self.args)
        return self.args[place] if is_placed else self.kwargs.get(name, default)

    def result(self) -> Any:
        if self.name in ("getitem", "values") and isinstance(self.args[0], tuple):
            return self.args[0][self.args[1] if self.name == "getitem" else 0]
        if self.name in _SHAPE_QUESTIONS:
            return self.on(0)
        return _OPERATORS.get(self.name, _pointwise)(self)


def _pointwise(call: _Call) -> Tensor:
    """Any operator whose result for a value is the same wherever that value stands."""

    def operation(*values: Floats) -> Floats:
        flat = call.run([np.ravel(each) for each in values])
        return np.asarray(flat.double().numpy()).reshape(np.shape(values[0]))

    if not have_one_base(call.tensors):
        raise UnsupportedError(f"{call.shown} of values that depend on the row in different ways")
    rng, shape = np.random.default_rng(0), (ROWS, *call.tensors[0].shape)
    values = [rng.normal(0, 2, shape) for _ in call.tensors]
    whole, some = call.run(values), rng.integers(values[0].size, size=37)
    apart = operation(*(each.ravel()[some] for each in values))
    if whole.shape != shape or not np.allclose(whole.ravel()[some], apart, equal_nan=True):
        raise UnsupportedError(call.shown)
    result = operators.pointwise(call.tensors, operation)
    if call.name in ("sigmoid", "logsigmoid"):
        result = replace(result, ending=Ending(call.name, call.tensors[0]))
    if not whole.is_floating_point():
        call.interpreter.types[result] = whole.dtype
    return result


def _copied(call: _Call) -> Tensor:
    dtype, tensor = call.on(*[0] * len(call.tensors)).dtype, call.tensors[0]
    if not dtype.is_floating_point:
        return _pointwise(call)
    return replace(tensor) if tensor in call.interpreter.types else tensor


def _dropout(call: _Call) -> Tensor:
    if call.module is None and call.setting(2, "training", call.kwargs.get("train", True)):
        raise UnsupportedError(f"{call.shown} with training=True (pass training=self.training)")
    return call.tensors[0]


def _moved(call: _Call) -> Any:
    def operation(values: Sequence[Any]) -> list[Any]:
        results = call.run(values)
        return [each.numpy() for each in (results if is_several else [results])]

    is_several = call.name in ("chunk", "split", "unbind")
    results = operators.rearranged(call.tensors, ROWS, operation)
    return tuple(results) if is_several else results[0]


def _scaled(call: _Call) -> Tensor:
    """An operator that scales and adds, entry by entry."""
    zero, *ones = (call.on(*fills).numpy() for fills in np.eye(len(call.tensors) + 1)[:, 1:])
    return combined(call.tensors, [(each - zero)[0] for each in ones], zero[0])


def _product(call: _Call) -> Tensor:
    is_scaled = call.name == "mul" or isinstance(call.args[0], Tensor)
    is_plain = len(call.tensors) == 1 and is_scaled and not call.kwargs.get("rounding_mode")
    return _scaled(call) if is_plain else _pointwise(call)


def _batch_norm(call: _Call) -> Tensor:
    if not call.setting(None, "track_running_stats", True) or call.setting(5, "training", False):
        raise UnsupportedError(f"{call.shown} with track_running_stats=False")
    return _scaled(call)


def _prelu(call: _Call) -> Tensor:
    slopes, tensor = -call.on(-1)[0].numpy(), call.tensors[0]
    return _pointwise(call) if np.ptp(slopes) == 0 else operators.leaking(tensor, slopes)


def _numbers(value: Any) -> Floats:
    return np.zeros(()) if value is None else np.asarray(value.detach().double().numpy())


def _linear(call: _Call) -> Tensor:
    call.on(0)  # A pruned layer works out its weights when it runs.
    weights, biases = call.setting(1, "weight"), call.setting(2, "bias")
    return call.tensors[0].dense(_numbers(weights), _numbers(biases))


def _matrix_product(call: _Call) -> Tensor:
    (tensor,) = call.tensors
    if call.args[call.name == "addmm"] is not tensor:
        raise UnsupportedError(f"{call.shown} with the rows on the right")
    results = call.run([np.eye(tensor.shape[-1] + 1)[:, 1:]]).numpy()
    return tensor.dense((results[1:] - results[0]).T, results[0])


def _softmax(call: _Call) -> Tensor:
    (tensor,) = call.tensors
    result = call.run([np.arange(ROWS * tensor.size).reshape(ROWS, *tensor.shape) % 5])
    shares = result if call.name == "softmax" else result.exp()
    if not np.allclose(shares.reshape(ROWS, -1).sum(dim=1), 1):
        raise UnsupportedError(f"{call.shown} over rows, not over classes")
    return operators.ending_in(call.name, tensor)


def _convolution(call: _Call) -> Tensor:
    call.on(0)
    (tensor,), weights = call.tensors, _numbers(call.setting(1, "weight"))
    padding, dilation = call.setting(4, "padding", 0), call.setting(5, "dilation", 1)
    reach = np.subtract(weights.shape[2:], 1) * dilation
    before = after = reach * 0 + (0 if isinstance(padding, str) else padding)
    if padding == "same":
        before, after = reach // 2, reach - reach // 2
    if (mode := call.setting(None, "padding_mode", "zeros")) != "zeros":
        sides = np.column_stack([before, after])[::-1].ravel().tolist()
        (tensor,) = operators.rearranged(
            [tensor], ROWS, lambda x: [functional.pad(torch.tensor(x[0]), sides, mode).numpy()]
        )
        before = after = 0 * reach
    stride, biases = call.setting(3, "stride", 1), _numbers(call.setting(2, "bias"))
    window = operators.window_over(tensor, weights.shape[2:], stride, before, after, dilation)
    return operators.convolved(tensor, window, weights, biases, call.setting(6, "groups", 1))


def _pooling(call: _Call) -> Tensor:
    (tensor,), of_ones = call.tensors, call.on(1)[0].numpy()
    if len(tensor.shape) != int(call.name[-2]) + 1:
        raise UnsupportedError(f"{call.shown} of a tensor without channels")
    size, padding = call.setting(1, "kernel_size"), call.setting(3, "padding", 0)
    stride, is_max = call.setting(2, "stride") or size, "max" in call.name
    dilation = call.setting(4, "dilation", 1) if is_max else 1
    if call.name.startswith("adaptive"):
        sides, places = tensor.shape[1:], of_ones.shape[1:]
        if np.mod(sides, places).any():
            return _uneven_means(call, places)
        size = stride = np.floor_divide(sides, places)
    window = operators.window_over(tensor, size, stride, padding, padding, dilation)
    window = operators.padded_for(window, of_ones.shape)
    if is_max:
        return operators.max_pooled(tensor, window)
    return operators.average_pooled(tensor, window, of_ones)


def _uneven_means(call: _Call, places: tuple[int, ...]) -> Tensor:
    if "max" in call.name:
        raise UnsupportedError(f"{call.shown} to a size that doesn't divide its input's")
    (tensor,) = call.tensors
    matrix = sparse.eye_array(tensor.shape[0])
    for side, count in zip(tensor.shape[1:], places, strict=True):
        means = functional.adaptive_avg_pool1d(torch.eye(side, dtype=torch.float64), count)
        matrix = sparse.kron(matrix, sparse.csr_array(means.numpy().T))
    return operators.held(tensor.mapped(matrix)).reshape(tensor.shape[0], *places)


def _reduced(call: _Call) -> Any:
    axes, tensor = call.setting(1, "dim"), call.tensors[0]
    if call.name == "max" and not isinstance(axes, int):
        return _pointwise(call)
    of_ones = call.on(1)[0] if call.name == "max" else call.on(1)
    result = operators.reduced(
        tensor, np.ravel(axes).tolist(), of_ones[0].numpy(), "max" in call.name
    )
    # `max` gives indices too, which are mostly unpacked and never read.
    return (result, None) if call.name == "max" else result


# By their names in lower case without underscores, for modules, functions and methods alike.
_OPERATORS: dict[str, Callable[[_Call], Any]] = {
    name: operator
    for operator, names in {
        _batch_norm: "batchnorm batchnorm1d batchnorm2d",
        _convolution: "conv1d conv2d",
        _copied: "identity contiguous clone detach float double to type typeas",
        _dropout: "dropout dropout1d dropout2d alphadropout featurealphadropout",
        _linear: "linear",
        _matrix_product: "matmul mm addmm",
        _moved: "flatten unflatten view reshape squeeze unsqueeze permute transpose movedim "
        "getitem narrow select cat concat concatenate stack chunk split unbind flip roll expand "
        "repeat pad zeropad1d zeropad2d constantpad1d constantpad2d reflectionpad1d "
        "reflectionpad2d replicationpad1d replicationpad2d circularpad1d circularpad2d "
        "channelshuffle pixelunshuffle",
        _pooling: "maxpool1d maxpool2d avgpool1d avgpool2d adaptiveavgpool1d adaptiveavgpool2d "
        "adaptivemaxpool1d adaptivemaxpool2d",
        _prelu: "prelu",
        _product: "mul div truediv",
        _reduced: "mean sum amax max",
        _scaled: "add sub rsub iadd isub neg",
        _softmax: "softmax logsoftmax",
    }.items()
    for name in names.split()
}
