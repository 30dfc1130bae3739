"""PyTorch, by tracing.

Between two ReLUs a supported network is an affine map, so torch itself runs each such stretch on
the origin and the unit vectors, and the results are the weights. Every option of those operators
then means what torch says that it means.
"""

import math
from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import fx, nn

from hdlgen.errors import InputError
from hdlgen.importers.features import Floats
from hdlgen.importers.model import Layers, Model, Source, UnsupportedError, running
from hdlgen.importers.network_outputs import network_source
from hdlgen.importers.tables import Wanted, as_trained, features_of, matched

# Operators by their name in lower case without underscores, for modules, functions and methods.
_MOVES = {"identity", "flatten", "unflatten", "view", "reshape", "squeeze", "unsqueeze"}
_COPIES = {"contiguous", "clone", "detach", "float", "double", "to", "typeas"}
_DROPOUTS = {"dropout", "dropout1d", "dropout2d", "alphadropout"}
_AFFINE = {"linear", "matmul", "mm", "addmm", "batchnorm1d", "batchnorm2d", "neg", "getitem"}
_SUMS = {"add", "sub", "rsub", "iadd", "isub"}
_PRODUCTS = {"mul", "div", "truediv", "imul", "itruediv"}
_ENDINGS = {"softmax", "logsoftmax", "sigmoid", "logsigmoid"}


def wanted(module: nn.Module) -> Wanted:
    """Only a guess, as `forward` may do anything to a row before its first layer."""
    layers = (layer for layer in module.modules() if isinstance(layer, nn.Linear))
    return None, next((layer.in_features for layer in layers), None)


def source(module: nn.Module, table: pd.DataFrame, task: str | None) -> Source:
    with running(type(module).__name__, table):
        module = _copy(module).cpu().eval()
    table = matched(table, None, None)
    dtype = next((parameter.dtype for parameter in module.parameters()), torch.float32)
    width = np.float64 if dtype == torch.float64 else np.float32
    features = [feature.cast(width) for feature in features_of(table)]

    shape = table.attrs.get("shape") or (len(features),)

    def run(rows: pd.DataFrame) -> NDArray[Any]:
        inputs = torch.tensor(as_trained(rows, table, features).to_numpy(np.float64), dtype=dtype)
        with torch.no_grad():
            outputs = module(inputs.reshape(-1, *shape))
        if not isinstance(outputs, torch.Tensor):
            raise InputError(f"the module returns a {type(outputs).__name__}; return one tensor")
        if not outputs.is_floating_point():
            raise InputError(f"the module returns {outputs.dtype}; return its scores, as floats")
        return np.asarray(outputs.double().numpy()).reshape(len(rows), -1)

    @cache
    def trace() -> tuple[Model, str | None]:
        layers, ending = _traced(module, shape)
        return Model(features, layers), ending

    return network_source(type(module).__name__, table, False, run, trace, task)


def _copy(module: nn.Module) -> nn.Module:
    """Pruning and weight norm keep a computed tensor on a layer, which `deepcopy` refuses."""
    if isinstance(module, torch.jit.ScriptModule):
        return module
    kept = (value for part in module.modules() for value in vars(part).values())
    computed = (value for value in kept if isinstance(value, torch.Tensor) and not value.is_leaf)
    return deepcopy(module, {id(value): value.detach().clone() for value in computed})


def _traced(module: nn.Module, shape: Sequence[int]) -> tuple[Layers, str | None]:
    if isinstance(module, torch.jit.ScriptModule):
        raise UnsupportedError("a TorchScript module (export it to ONNX)")
    try:
        # Wrapped, so that a lone layer is a step of the graph and further arguments keep defaults.
        tracer = _Tracer(fx.symbolic_trace(nn.Sequential(_copy(module).double())))
        return tracer.layers(shape), tracer.ending
    except InputError:
        raise
    except Exception as error:  # The user's own `forward` can raise anything.
        raise UnsupportedError(f"a `forward` that torch.fx can't trace ({error})") from None


class _Tracer(fx.Interpreter):
    def __init__(self, graph: fx.GraphModule) -> None:
        super().__init__(graph)
        self.extra_traceback = False
        self.found: list[tuple[Floats, Floats]] = []
        self.ending: str | None = None
        # For each value that depends on the rows, how many ReLUs lie before it.
        self.depths: dict[fx.Node, int] = {}

    def layers(self, shape: Sequence[int]) -> Layers:
        with torch.no_grad():
            self.close(self.run(self.probes(shape)))
        return Layers.of(self.found)

    def probes(self, shape: Sequence[int]) -> torch.Tensor:
        """The rows that start a stretch: the origin, and then each unit vector."""
        self.rows = math.prod(shape) + 1
        return torch.eye(self.rows, dtype=torch.float64)[:, 1:].contiguous().reshape(-1, *shape)

    def close(self, values: torch.Tensor) -> None:
        flat = values.reshape(self.rows, -1).numpy()
        self.found.append(((flat[1:] - flat[0]).T, flat[0].copy()))

    def run_node(self, node: fx.Node) -> Any:
        varying = [source for source in node.all_input_nodes if source in self.depths]
        if node.op == "placeholder":
            self.depths[node] = 0
        if not varying:
            return super().run_node(node)
        name, shown = self.names(node)
        if name in ("size", "dim") or (name == "getattr" and node.args[1] in ("shape", "ndim")):
            return super().run_node(node)
        if any(self.depths[source] != len(self.found) for source in varying):
            raise UnsupportedError(f"a connection that skips a layer, at {shown}")
        value = self.step(node, name, shown, varying)
        self.depths[node] = len(self.found)
        return value

    def step(self, node: fx.Node, name: str, shown: str, varying: list[fx.Node]) -> Any:
        value = self.env[varying[0]]
        if node.op == "output" or name in _COPIES:
            self.require_float(node, shown)
            return value
        if self.ending and name not in _MOVES:
            raise UnsupportedError(f"PyTorch's {self.ending} anywhere but at the end")
        if name == "relu":
            self.close(value)
            return self.probes(value.shape[1:])
        if name in _ENDINGS:
            if "softmax" in name and not self.over_classes(node):
                raise UnsupportedError(f"{shown} over rows, not over classes")
            self.ending = name
            return value
        self.require_affine(node, name, shown, varying)
        if name in ("view", "reshape"):
            return self.reshaped(node, value)
        return super().run_node(node)

    def reshaped(self, node: fx.Node, value: torch.Tensor) -> torch.Tensor:
        """Each stretch has its own number of rows, so one that was measured earlier is stale."""
        (_, *sizes), _ = self.fetch_args_kwargs_from_env(node)
        shape = sizes[0] if len(sizes) == 1 and not isinstance(sizes[0], int) else sizes
        return value.reshape(self.rows, *shape[1:])

    def over_classes(self, node: fx.Node) -> bool:
        result = super().run_node(node).reshape(self.rows, -1)
        shares = result.exp() if result.min() < 0 else result
        return bool(torch.allclose(shares.sum(dim=1), torch.ones_like(shares[:, 0])))

    def require_float(self, node: fx.Node, shown: str) -> None:
        for argument in [*node.args, *node.kwargs.values()]:
            if isinstance(argument, torch.dtype) and not argument.is_floating_point:
                raise UnsupportedError(f"{shown} with {argument}")

    def require_affine(self, node: fx.Node, name: str, shown: str, varying: list[fx.Node]) -> None:
        if name not in _MOVES | _DROPOUTS | _AFFINE | _SUMS | _PRODUCTS:
            raise UnsupportedError(shown)
        operands = [argument for argument in node.args if argument in varying]
        divides = "div" in name and (
            node.args[0] not in varying or node.kwargs.get("rounding_mode")
        )
        if divides or (len(operands) > 1 and name not in _SUMS):
            raise UnsupportedError(f"{shown} of values that depend on the row")
        if node.op == "call_module":
            if not getattr(self.fetch_attr(node.target), "track_running_stats", True):
                raise UnsupportedError(f"{shown} with track_running_stats=False")
        elif name in _DROPOUTS and node.kwargs.get("training", node.kwargs.get("train", True)):
            raise UnsupportedError(f"{shown} with training=True (pass training=self.training)")

    def names(self, node: fx.Node) -> tuple[str, str]:
        """An operator's name for looking up, and for showing."""
        if node.op == "call_module":
            name = type(self.fetch_attr(node.target)).__name__
        else:
            name = getattr(node.target, "__name__", node.target)
        return name.lower().replace("_", ""), f"PyTorch's {name}"
