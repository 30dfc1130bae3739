"""`forest --refine`: forests that are trained where they will sit, with a penalty on size.

Each neuron is a sum of regression trees on the signed codes that the circuit's previous layer
really gives. A squared error is weighted by how far it moves the network's answer, which puts
every neuron's loss in nats, so one penalty prunes all of them.
"""

from bisect import bisect_left
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit, Codes, ValueOutput, WeightedSums
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.network import Floats, Network
from hdlgen.learn.api import Learned, Task
from hdlgen.learn.paper.pruned_trees import TreeLayer
from hdlgen.learn.paper.translation import Translation
from hdlgen.progress import track

# The loss that a unit of cost must save, in nats a row, from the largest circuit to a constant.
PENALTIES = [1e-6 * 1.6**step for step in range(24)]
USUAL_PENALTY = PENALTIES[8]
SYNTHETIC_ROWS = 6000
SWAPPED_SHARE = 0.3
LAST_WEIGHT = 15


def refined(plain: Translation, task: Task, trees: int, depth: int) -> Learned:
    costs = task.costs
    with threadpool_limits(1):  # sums split over threads would round differently
        dataset = _TrainingSet(plain, np.random.default_rng(task.seed))

    @cache
    def circuit_at(penalty: float) -> Circuit:
        with threadpool_limits(1):
            return _circuit(dataset, trees, depth, penalty, costs)

    def within(budget: int) -> Circuit:
        fits = bisect_left(PENALTIES[:-1], True, key=lambda p: circuit_at(p).cost(costs) <= budget)
        return circuit_at(PENALTIES[fits])

    return plain.learned(circuit_at(USUAL_PENALTY), within)


class _TrainingSet:
    """Real and synthetic rows, with what the float network makes of them."""

    def __init__(self, plain: Translation, rng: np.random.Generator) -> None:
        self.plain, network = plain, plain.network
        self.is_value = isinstance(network.output, ValueOutput)
        classes = np.zeros(len(plain.rows), int) if self.is_value else network.predict(plain.rows)
        rows = pd.concat([plain.rows, _synthetic(plain.rows, classes, rng)], ignore_index=True)
        self.port_codes = plain.builder.encoding.encode(rows)
        *self.sums, self.scores = network.sums(network.inputs(rows))
        self.last_weights = network.weights[-1]
        self.weights = np.ones(len(rows))
        if not self.is_value:
            if self.scores.shape[1] == 1:
                self.scores = self.scores * [0, 1]
                self.last_weights = self.last_weights * [[0], [1]]
            winners = self.scores.argmax(axis=1)
            self.weights = 1 / np.maximum(np.bincount(winners), 50)[winners]
        self.weights /= self.weights.sum()
        self.scales = self._error_scales(network)

    def _error_scales(self, network: Network) -> list[Floats]:
        """For each layer, row and neuron, the loss that a squared error of 1 causes."""
        # Errors are not small, so rows some way from the boundary must count too.
        shares = softmax(self.scores / 2, axis=1)[:, :, None]
        slopes = np.broadcast_to(self.last_weights, (len(shares), *self.last_weights.shape))
        scales = []
        for layer in reversed(range(len(self.sums))):
            if self.is_value:
                curvature = slopes[:, 0] ** 2 / (self.scores.var() or 1)
            else:
                centred = slopes - (shares * slopes).sum(axis=1, keepdims=True)
                curvature = (shares * centred**2).sum(axis=1)
            curvature = 0.75 * curvature + 0.25 * self.weights @ curvature
            scales.append(self.weights[:, None] * curvature / 2)
            if layer:
                slopes = (slopes * (self.sums[layer] > 0)[:, None]) @ network.weights[layer]
        return scales[::-1]


def _synthetic(rows: pd.DataFrame, classes: Codes, rng: np.random.Generator) -> pd.DataFrame:
    """Rows of every class alike, with some cells from other rows. The network labels them."""
    chances = 1 / np.maximum(np.bincount(classes), 20)[classes]
    draw = partial(rng.choice, len(rows), SYNTHETIC_ROWS, p=chances / chances.sum())
    own, donors = draw(), draw()
    return pd.DataFrame(
        {
            name: cells.array.take(
                np.where(rng.random(SYNTHETIC_ROWS) < SWAPPED_SHARE, donors, own)
            )
            for name, cells in rows.items()
        }
    )


def _circuit(
    dataset: _TrainingSet, trees: int, depth: int, penalty: float, costs: CostModel
) -> Circuit:
    plain = dataset.plain
    circuit = Translation(plain.network, plain.rows, plain.scheme)
    circuit.port_codes = dataset.port_codes
    for layer, (sums, scales) in enumerate(zip(dataset.sums, dataset.scales, strict=True), 1):
        fitter = TreeLayer(circuit.builder, circuit.wires, circuit.codes(), penalty, costs)
        circuit.wires = [
            fitter.neuron(f"layer{layer}_neuron{n + 1}", sums[:, n], scales[:, n], trees, depth)
            for n in track(range(sums.shape[1]), f"refining layer {layer}, neuron")
        ]
    builder, output = circuit.builder, plain.network.output
    name = f"layer{len(dataset.sums) + 1}"
    weights, biases = _refit(dataset, circuit.codes())
    step = np.abs(weights).max() / (LAST_WEIGHT << 4 * dataset.is_value) or 1.0
    whole = np.round(weights / step)
    biases += (weights - whole * step) @ (dataset.weights @ circuit.codes())
    if isinstance(output, ValueOutput):
        scale, offset = float(output.scale * step), float(output.decode(biases)[0])
        value = builder.add(name, WeightedSums.dense(whole, [0]), circuit.wires)[0]
        output = ValueOutput(column=output.column, scale=scale, offset=offset)
        return builder.finish("forest", value, output)
    scores = WeightedSums.dense(whole, np.round(biases / step))
    return builder.finish(
        "forest", builder.decide(builder.add(name, scores, circuit.wires)), output
    )


def _refit(dataset: _TrainingSet, inputs: Codes) -> tuple[Floats, Floats]:
    """The last layer that best gives the float network's answers from these codes."""
    from sklearn.linear_model import LinearRegression, LogisticRegression

    centre, spread = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1)
    scaled, (rows, classes) = (inputs - centre) / spread, dataset.scores.shape
    if dataset.is_value:
        model = LinearRegression().fit(scaled, dataset.scores)
    else:
        shares = softmax(dataset.scores, axis=1) * dataset.weights[:, None] * rows
        labels = np.tile(np.arange(classes), rows)
        model = LogisticRegression(max_iter=1000)
        model.fit(np.repeat(scaled, classes, axis=0), labels, shares.ravel())
    weights = model.coef_ / spread
    return weights, model.intercept_ - weights @ centre
