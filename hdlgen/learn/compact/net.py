"""A sparse network in training, and the rows that it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import rel_entr, softmax

from hdlgen.circuit.cost import CostModel
from hdlgen.learn.compact import kernels
from hdlgen.learn.compact.inputs import Bit, Gate, Input
from hdlgen.learn.compact.kernels import BATCH, Array

# A link adds `weight * (top bits of its source - centre)` to its target. Rate 0 fixes its weight.
LINK = np.dtype(
    [(name, np.int32) for name in ("source", "target", "bits", "most_bits")]
    + [(name, np.float32) for name in ("weight", "centre", "rate")]
)
RATE = 0.02
SHRINK = 0.02  # a steady pull toward zero, which gathers alike inputs' weight on one of them
HIDDEN_BITS = 6
FIRST_BITS = 4
MOST_FIRST_LINKS = 200
SCORE_RATE = 4  # scores span several nats, where a hidden neuron spans 1
FREE_BITS = 3.5


def sum_cost(bits: Array, costs: CostModel) -> Array:
    """A fit to synthesised neurons: a full adder for each bit, though the first few cost less."""
    return costs.full_adder * (bits + FREE_BITS * np.expm1(-bits / (FREE_BITS + 0.5)))


@dataclass(frozen=True)
class Rows:
    """Whole batches of shuffled rows: their soft labels, and a weight that averages about 1.

    `picks` says which of the inputs' rows these are.
    """

    inputs: list[Input]
    picks: Array
    labels: Array
    weights: Array
    known: dict[int, Array] = field(default_factory=dict)

    def take(self, rows: Array, factors: Array | float = 1.0) -> "Rows":
        weights = (self.weights[rows] * factors).astype(np.float32)
        return Rows(self.inputs, self.picks[rows], self.labels.take(rows, axis=1), weights)

    def code(self, index: int) -> Array:
        if index not in self.known:
            if isinstance(item := self.inputs[index], Gate):
                first, second = (self.code(at >> 1) ^ (at & 1) << 7 for at in item.literals)
                self.known[index] = first & second
            else:
                self.known[index] = item.codes[self.picks]
        return self.known[index]

    def forget_from(self, count: int) -> None:
        """Drop the newest gates, which nothing has come to read."""
        while len(self.inputs) > count:
            self.inputs.pop()
            self.known.pop(len(self.inputs), None)

    def codes(self, inputs: Array) -> Array:
        codes = [self.code(index) for index in inputs.tolist()]
        return np.array(codes, np.uint8).reshape(len(inputs), len(self.picks))


@dataclass(frozen=True)
class Derivatives:
    """From a forward and a backward pass. `links` number only the inputs that are in `codes`."""

    links: Array
    codes: Array
    values: Array
    slopes: Array
    curvatures: Array


@dataclass
class SparseNet:
    """Nodes are the hidden neurons, then the class scores, then the inputs of `rows`.

    A link may skip layers, so a linear model is a network whose neurons were all pruned.
    """

    rows: Rows
    layers: Array  # each neuron's, from 1
    biases: Array
    links: Array
    costs: CostModel

    @classmethod
    def dense(
        cls, rows: Rows, hidden: Sequence[int], rng: np.random.Generator, costs: CostModel
    ) -> "SparseNet":
        layers = np.repeat(np.arange(len(hidden) + 1) + 1, [*hidden, len(rows.labels)])
        biases = np.where(layers <= len(hidden), 0.3, 0).astype(np.float32)
        net = cls(rows, layers, biases, np.zeros(0, LINK), costs)
        # Thresholds start unconnected, since their column's window says nearly as much.
        inputs = len(layers) + np.flatnonzero(
            [not isinstance(item, Bit) or item.test.equals for item in rows.inputs]
        )
        scaled = (rows.code(index) / np.float32(256) for index in range(len(rows.inputs)))
        centres = np.array([*net.biases, *(rows.weights @ x / len(x) for x in scaled)])
        parts = [net.links]
        for target in net.targets:
            read = rng.permutation(inputs)[:MOST_FIRST_LINKS]
            links = net.new_links(np.append(np.flatnonzero(layers < layers[target]), read), target)
            links["bits"] = np.minimum(links["most_bits"], FIRST_BITS)
            links["centre"] = centres[links["source"]]
            links["weight"] = rng.normal(0, 1, len(links)) / np.sqrt(max(len(links), 1))
            parts.append(links)
        net.set_links(np.concatenate(parts))
        return net

    def on(self, rows: Rows) -> "SparseNet":
        """A copy that learns from these rows."""
        return replace(self, rows=rows, biases=self.biases.copy(), links=self.links.copy())

    @property
    def neurons(self) -> int:
        return len(self.layers)

    @property
    def hidden(self) -> int:
        return self.neurons - len(self.rows.labels)

    @property
    def targets(self) -> Array:
        """The neurons that may have links. Of two classes, the first needs no score."""
        nodes = np.arange(self.neurons)
        return np.delete(nodes, self.hidden) if len(self.rows.labels) == 2 else nodes

    def rates(self, targets: Array | int) -> Array:
        return np.where(targets < self.hidden, 1, SCORE_RATE).astype(np.float32)

    def new_links(self, sources: Array, targets: Array | int) -> Array:
        links = np.zeros(len(sources), LINK)
        links["source"], links["target"], links["rate"] = sources, targets, self.rates(targets)
        links["most_bits"] = [
            self.rows.inputs[source - self.neurons].bits if source >= self.neurons else HIDDEN_BITS
            for source in sources
        ]
        return links

    def set_links(self, links: Array) -> None:
        """Keep those that lie on a path from an input to a score."""
        while True:
            sources, targets = links["source"], links["target"]
            fed = (sources >= self.neurons) | np.isin(sources, targets)
            used = (targets >= self.hidden) | np.isin(targets, sources)
            live = (links["bits"] > 0) & fed & used
            if live.all():
                self.links = links[np.lexsort((sources, targets))]
                return
            links = links[live]

    def read_inputs(self) -> Array:
        sources = np.unique(self.links["source"])
        return sources[sources >= self.neurons] - self.neurons

    def fan_in(self) -> Array:
        """The bits that enter each neuron's sum."""
        return np.bincount(self.links["target"], self.links["bits"], self.neurons)

    def rough_cost(self) -> float:
        inputs = sum(self.rows.inputs[index].cost for index in self.read_inputs())
        adders = int(sum_cost(self.fan_in(), self.costs).sum())
        return inputs + adders + self.costs.decision(len(self.rows.labels))

    def _compacted(self) -> tuple[Array, Array]:
        """The links renumbered for just the inputs that they read, and those inputs' codes."""
        read, links = self.read_inputs(), self.links.copy()
        outer = links["source"] >= self.neurons
        places = np.searchsorted(read, links["source"][outer] - self.neurons)
        links["source"][outer] = self.neurons + places
        return links, self.rows.codes(read)

    def train(self, steps: int, rng: np.random.Generator, shrink: float = SHRINK) -> None:
        rows, (links, codes) = self.rows, self._compacted()
        batches = len(rows.weights) // BATCH
        order = np.concatenate([rng.permutation(batches) for _ in range(-(-steps // batches))])
        rates = self.rates(np.arange(self.neurons))
        data = codes, rows.labels, rows.weights, order[:steps] * BATCH
        kernels.descend(links, self.biases, rates, self.hidden, *data, RATE, shrink)
        self.links["weight"] = links["weight"]

    def derivatives(self, rng: np.random.Generator) -> Derivatives:
        rows, (links, codes) = self.rows, self._compacted()
        data = codes, rows.labels, rows.weights / np.float32(len(rows.weights))
        found = kernels.derivatives(links, self.biases, self.hidden, *data, rng.integers(1 << 31))
        return Derivatives(links, codes, *found)

    def loss(self, derivatives: Derivatives) -> float:
        """The divergence from the soft labels, in nats a row."""
        shares = softmax(derivatives.values[self.hidden :], axis=0) + np.float32(1e-20)
        return float(np.mean(rel_entr(self.rows.labels, shares).sum(axis=0) * self.rows.weights))

    def on_hard_rows(self, rows: Rows, count: int, rng: np.random.Generator) -> "SparseNet":
        """A copy that learns from a sample of the rows, weighted so as to stand for them all.

        Most rows soon become easy and teach nothing, so the sample favours uncertain ones.
        """
        if len(rows.picks) <= count:
            return self.on(rows.take(np.arange(len(rows.picks))))
        chances = np.empty(len(rows.picks))
        for start in range(0, len(chances), count):
            part = np.arange(start, min(start + count, len(chances)))
            net = self.on(rows.take(part))
            shares = softmax(net.derivatives(rng).values[self.hidden :], axis=0)
            chances[part] = np.sqrt(1.0001 - (shares * net.rows.labels).sum(axis=0)) + 0.03
        chances *= rows.weights / (chances @ rows.weights)
        points = (np.arange(count) + rng.random()) / count
        picks = rng.permutation(np.searchsorted(np.cumsum(chances)[:-1], points))
        return self.on(rows.take(picks, 1 / (chances[picks] * len(chances))))
