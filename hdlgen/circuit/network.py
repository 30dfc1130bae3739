"""A float network, before it becomes a circuit. The trainer and the importers both make one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit.columns import category_text
from hdlgen.circuit.outputs import Output, ValueOutput

Floats = NDArray[np.float64]

# An infinite cell counts as this many scale units, which saturates every quantisation scheme.
FARTHEST = 1e15


@dataclass(frozen=True)
class Feature:
    """One input of a network: `(raw - offset) / scale`, with a positive scale.

    The raw value is the column's number, or `fill` where it is missing. With a `category` it is
    1 where the cell holds that category, and with `missing` it is 1 where the cell is empty.
    A column gives at most one number.
    """

    column: str
    offset: float = 0.0
    scale: float = 1.0
    fill: float = 0.0
    category: str | None = None
    missing: bool = False

    @property
    def is_number(self) -> bool:
        return self.category is None and not self.missing

    def read(self, cells: pd.Series) -> Floats:
        if self.missing:
            raw = cells.isna().to_numpy()
        elif self.category is not None:
            positions, distinct = pd.factorize(cells)
            raw = np.array([*(category_text(c) == self.category for c in distinct), 0])[positions]
        else:
            raw = pd.to_numeric(cells).to_numpy(np.float64, na_value=np.nan)
            raw = np.where(np.isnan(raw), self.fill, raw)
        return np.clip((raw - self.offset) / self.scale, -FARTHEST, FARTHEST)


@dataclass(frozen=True)
class Network:
    """Fully connected layers with a ReLU after all but the last.

    `weights[l]` has a row for each neuron. The last layer gives a score for each class; or a lone
    score, above zero for the second of two classes; or the value, before the output's own scale.
    """

    features: tuple[Feature, ...]
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    output: Output

    @property
    def hidden(self) -> tuple[int, ...]:
        return tuple(len(biases) for biases in self.biases[:-1])

    def inputs(self, rows: pd.DataFrame) -> Floats:
        """The scaled features, with a row for each table row."""
        return np.column_stack([feature.read(rows[feature.column]) for feature in self.features])

    def sums(self, inputs: Floats) -> list[Floats]:
        """Each layer's sums, before any ReLU, for these scaled features."""
        layers = []
        for weights, biases in zip(self.weights, self.biases, strict=True):
            layers.append(inputs @ weights.T + biases)
            inputs = np.maximum(layers[-1], 0)
        return layers

    def activations(self, inputs: Floats) -> list[Floats]:
        """Each layer's outputs for these scaled features."""
        *hidden, last = self.sums(inputs)
        return [*(np.maximum(sums, 0) for sums in hidden), last]

    def predict(self, rows: pd.DataFrame) -> NDArray[Any]:
        """Class indices, or values."""
        scores = self.activations(self.inputs(rows))[-1]
        if isinstance(self.output, ValueOutput):
            return self.output.decode(scores[:, 0])
        return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.int64)
