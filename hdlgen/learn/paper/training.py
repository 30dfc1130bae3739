"""Train the paper's float networks with PyTorch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import CategoryColumn
from hdlgen.circuit.network import Feature, Floats, Network
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding
from hdlgen.data.splits import hold_out
from hdlgen.learn.paper.settings import ArithmeticSettings
from hdlgen.progress import log, track

PATIENCE = 20
ATTEMPTS = 5
VALIDATION_SHARE = 0.15
LEARNING_RATE = 0.01
BATCHES_AN_EPOCH = 24
MAX_ACTIVATION = 24
# An input this far out, such as 999 for "not measured", saturates at its port. Scaling the network
# down to hold it would round every weight to zero.
OUTLIER = 512


def train_network(
    data: Dataset, settings: ArithmeticSettings, seed: int = 0, metric: str = "balanced_accuracy"
) -> Network:
    """A ReLU network, stopped early on validation rows and restarted if it dies."""
    output = data.class_output("arithmetic")
    blank = Network(tuple(_features(data.features, settings.scaling)), (), (), output)
    inputs = blank.inputs(data.features)
    counts = np.maximum(np.bincount(data.targets, minlength=len(output.classes)), 1)
    class_weights = 1 / counts if metric == "balanced_accuracy" else np.ones(len(counts))
    trainer = _Trainer(inputs, data.targets, class_weights, hold_out(data, VALIDATION_SHARE, seed))
    sizes = [inputs.shape[1], *settings.hidden, len(counts)]
    attempts = []
    for attempt in range(ATTEMPTS):
        rng = np.random.default_rng([seed, attempt])
        loss, layers = trainer.run(sizes, settings.optimiser, settings.epochs, rng)
        network = replace(blank, weights=tuple(layers[::2]), biases=tuple(layers[1::2]))
        attempts.append((loss, network))
        if not _has_collapsed(network, inputs):
            break
        log.info("the network died in attempt %d of %d", attempt + 1, ATTEMPTS)
    return _rescaled(min(attempts, key=lambda attempt: attempt[0])[1], inputs)


def _features(rows: pd.DataFrame, scaling: str) -> Iterator[Feature]:
    """Scaled numbers, one-hot categories, and a flag for each column that has missing cells."""
    for column in fit_encoding(rows).columns:
        cells = rows[column.name]
        if isinstance(column, CategoryColumn):
            yield from (Feature(column.name, category=name) for name in column.categories)
        else:
            yield _scaled_number(column.name, cells.to_numpy(np.float64, na_value=np.nan), scaling)
        if cells.isna().any():
            yield Feature(column.name, missing=True)


def _scaled_number(name: str, values: Floats, scaling: str) -> Feature:
    values = values[np.isfinite(values)]
    if not len(values) or values.min() == values.max():
        only = float(values[0]) if len(values) else 0.0
        return Feature(name, offset=only, fill=only)
    lower, median, upper = map(float, np.quantile(values, [0.25, 0.5, 0.75]))
    if scaling == "zscore":
        return Feature(name, float(values.mean()), float(values.std()), fill=median)
    # A mostly constant column has no interquartile range, and its raw unit could be anything.
    spread = upper - lower or float(np.abs(values[values != median] - median).mean())
    return Feature(name, median, spread, fill=median)


def _has_collapsed(network: Network, inputs: Floats) -> bool:
    """Whether a layer has lost half its neurons, or one class is always predicted."""
    *hidden, scores = network.activations(inputs)
    lost_half = any((np.ptp(layer, axis=0) == 0).mean() >= 0.5 for layer in hidden)
    return lost_half or len(np.unique(scores.argmax(axis=1))) == 1


def _rescaled(network: Network, inputs: Floats) -> Network:
    """The same classifier with each layer scaled down, if need be, so that (16,10) holds it."""
    inputs = np.where(np.abs(inputs) > OUTLIER, 0, inputs)
    weights, biases, before = [], [], 1.0
    for layer, values in enumerate(network.activations(inputs)):
        scale = MAX_ACTIVATION / max(MAX_ACTIVATION, float(np.quantile(values.max(axis=1), 0.99)))
        weights.append(network.weights[layer] * scale / before)
        biases.append(network.biases[layer] * scale)
        before = scale
    return replace(network, weights=tuple(weights), biases=tuple(biases))


class _Trainer:
    """The rows as tensors, and one training run at a time on them."""

    def __init__(
        self,
        inputs: Floats,
        targets: NDArray[Any],
        class_weights: Floats,
        split: tuple[NDArray[Any], NDArray[Any]],
    ) -> None:
        import torch

        self.inputs, self.targets = torch.tensor(inputs), torch.tensor(targets, dtype=torch.int64)
        self.class_weights = torch.tensor(class_weights)
        self.training, self.validation = split[0], split[1] if len(split[1]) else split[0]

    def run(
        self, sizes: Sequence[int], optimiser: str, epochs: int, rng: np.random.Generator
    ) -> tuple[float, list[Floats]]:
        """The least validation loss, and the weights and biases, in turn, that gave it."""
        import torch

        layers = []
        for before, after in pairwise(sizes):
            # A positive bias keeps a narrow layer's neurons firing at the start.
            layers += [rng.normal(0, before**-0.5, (after, before)), np.full(after, 0.2)]
        parameters = [torch.tensor(layer, requires_grad=True) for layer in layers]
        kind = torch.optim.RAdam if optimiser == "radam" else torch.optim.Adam
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # sums split over threads would round differently
        try:
            return self.descend(parameters, kind(parameters, LEARNING_RATE), epochs, rng)
        finally:
            torch.set_num_threads(threads)

    def descend(
        self, parameters: list[Any], optimiser: Any, epochs: int, rng: np.random.Generator
    ) -> tuple[float, list[Floats]]:
        batches = max(min(BATCHES_AN_EPOCH, len(self.training) // 16), len(self.training) // 512, 1)
        least, best_epoch, best = np.inf, 0, list[Floats]()
        for epoch in track(range(epochs), "training the network, epoch"):
            for batch in np.array_split(rng.permutation(self.training), batches):
                optimiser.zero_grad()
                self.loss(parameters, batch).backward()
                optimiser.step()
            loss = self.loss(parameters, self.validation).item()
            if loss < least or not best:
                least, best_epoch = loss, epoch
                best = [parameter.detach().numpy().copy() for parameter in parameters]
            elif epoch - best_epoch >= PATIENCE:
                break
        return least, best

    def loss(self, parameters: list[Any], rows: NDArray[Any]) -> Any:
        from torch.nn import functional

        values = functional.linear(self.inputs[rows], *parameters[:2])
        for weights, biases in zip(parameters[2::2], parameters[3::2], strict=True):
            values = functional.linear(values.relu(), weights, biases)
        return functional.cross_entropy(values, self.targets[rows], self.class_weights)
