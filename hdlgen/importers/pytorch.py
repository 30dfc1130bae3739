"""A PyTorch module: the shape that it takes its rows in, and torch to run it."""

from copy import deepcopy
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from hdlgen.errors import InputError, listed
from hdlgen.importers.mixtures import tensor_of
from hdlgen.importers.model import Source, UnsupportedError, running
from hdlgen.importers.network_outputs import BATCH_ROWS, network_source
from hdlgen.importers.pytorch_graph import traced
from hdlgen.importers.tables import Wanted, as_trained, features_of, layouts, matched
from hdlgen.importers.tensors import Tensor


def wanted(module: nn.Module) -> Wanted:
    """Only a guess, as `forward` may do anything to a row before its first layer."""
    layers = (layer for layer in module.modules() if isinstance(layer, nn.Linear))
    first = next((layer.in_features for layer in layers), 0)
    return None, None if _convolves(module) else first or None


def source(module: nn.Module, table: pd.DataFrame, task: str | None) -> Source:
    name = type(module).__name__
    values = [*module.named_parameters(), *module.named_buffers()]
    if lazy := [part for part, value in values if nn.parameter.is_lazy(value)]:
        raise InputError(
            f"{name} is not trained: {listed(lazy, 3)} of a lazy layer were never initialised, "
            "and running it would fill them at random; train it, or load its state_dict"
        )
    with running(name, table):
        module = _copy(module).cpu().eval()
    table = matched(table, None, None)
    dtype = next((parameter.dtype for parameter in module.parameters()), torch.float32)
    width = np.float64 if dtype == torch.float64 else np.float32
    features = [feature.cast(width) for feature in features_of(table)]
    offered = layouts(table, channels_first=_convolves(module))
    layout = next((each for each in offered if _takes(module, each.shape, dtype)), offered[0])

    def run(rows: pd.DataFrame) -> NDArray[Any]:
        cells = as_trained(rows, table, features).to_numpy(width)
        batches = (cells[at : at + BATCH_ROWS, layout] for at in range(0, len(rows), BATCH_ROWS))
        return np.concatenate([_outputs(module, torch.tensor(b, dtype=dtype)) for b in batches])

    @cache
    def trace() -> Tensor:
        if isinstance(module, torch.jit.ScriptModule):
            raise UnsupportedError("a TorchScript module (export it to ONNX)")
        return traced(_copy(module).double(), tensor_of(features).take(layout))

    return network_source(name, table, False, run, trace, task)


def _outputs(module: nn.Module, inputs: torch.Tensor) -> NDArray[Any]:
    with torch.no_grad():
        outputs = module(inputs)
    if not isinstance(outputs, torch.Tensor):
        raise InputError(f"the module returns a {type(outputs).__name__}; return one tensor")
    if not outputs.is_floating_point():
        raise InputError(f"the module returns {outputs.dtype}; return its scores, as floats")
    return np.asarray(outputs.double().numpy()).reshape(len(inputs), -1)


def _takes(module: nn.Module, shape: tuple[int, ...], dtype: torch.dtype) -> bool:
    try:
        for rows in (2, 3):  # A convolution may take one number of rows for its channels.
            _outputs(module, torch.zeros(rows, *shape, dtype=dtype))
    except Exception:  # The user's own `forward` can raise anything.
        return False
    return True


def _convolves(module: nn.Module) -> bool:
    return any(isinstance(layer, nn.Conv1d | nn.Conv2d) for layer in module.modules())


def _copy(module: nn.Module) -> nn.Module:
    """Pruning and weight norm keep a computed tensor on a layer, which `deepcopy` refuses."""
    if isinstance(module, torch.jit.ScriptModule):
        return module
    kept = (value for part in module.modules() for value in vars(part).values())
    computed = (value for value in kept if isinstance(value, torch.Tensor) and not value.is_leaf)
    return deepcopy(module, {id(value): value.detach().clone() for value in computed})
